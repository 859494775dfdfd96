"""The files that record a change: a function of the base's files and the change's entry.

Applying it to its own output changes nothing, so it can be recomputed after any merge.
"""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from msgspec.structs import replace

from loopbot.backlog.files import Backlogs
from loopbot.backlog.read import parse
from loopbot.backlog.roadmap import render
from loopbot.backlog.roster import Roster
from loopbot.core.events import Delivery
from loopbot.core.events.entry import Entry
from loopbot.core.evidence import Proof
from loopbot.core.settings.config import BRANCH_PREFIX, Config
from loopbot.core.text import one_line
from loopbot.core.wording import says_the_same
from loopbot.render import queue
from loopbot.render.text import inline, money

MOST_LESSONS = 40


def journal_file(config: Config, delivery: Delivery) -> str:
    if config.journal_path.lower().endswith(".md"):
        return config.journal_path
    return f"{config.journal_path}/{delivery.day}-{delivery.branch.removeprefix(BRANCH_PREFIX)}.md"


def is_in_the_journal(entry: Entry, journal: bytes) -> bool:
    heading = rf"(?m)^## {entry.delivery.day}: .*\({re.escape(entry.delivery.branch)}\)"
    return bool(re.search(heading, journal.decode(errors="replace")))


def bookkeeping(
    config: Config, files: Mapping[str, bytes], entries: Sequence[Entry], roster: Roster | None
) -> dict[str, bytes]:
    """The files that change. With no roster, the backlog is left alone."""
    new = dict(files)
    for entry in entries:
        new |= _prose(config, new, entry)
    if roster and entries:
        new |= _backlog(config, new, entries, roster)
    return {path: content for path, content in new.items() if content != files.get(path)}


def _prose(config: Config, files: Mapping[str, bytes], entry: Entry) -> dict[str, bytes]:
    new, finish, proof = {}, entry.delivery.finish, entry.delivery.proof
    assert proof

    def rewrite(path: str, title: str, edit: Callable[[str], str]) -> None:
        """Edits see LF; the file keeps the line ends that it had."""
        old = files.get(path, b"").decode(errors="surrogateescape")
        start = old.replace("\r\n", "\n") or title
        if (text := edit(start)) != start:
            new[path] = text.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(errors="surrogateescape")

    if entry.kind != "sweep":
        path = journal_file(config, entry.delivery)
        title = "# Journal\n" if path == config.journal_path else ""
        rewrite(path, title, lambda text: _append(text, _journal_entry(entry, proof)))
    rewrite(config.memory_path, "# Memory\n", lambda text: curate(text, finish.lessons, finish.stale_lessons))
    rewrite(
        _queue_path(config, files),
        "# Checks for a person\n",
        lambda text: queue.with_steps(text, entry, proof),
    )
    return new


def _queue_path(config: Config, files: Mapping[str, bytes]) -> str:
    return next((path for path in config.queue_paths if path in files), config.queue_paths[0])


def _append(text: str, section: str) -> str:
    if not section or section.partition("\n")[0] + "\n" in text:
        return text
    return text.removesuffix("\n") + "\n\n" + section if text else section


def _journal_entry(entry: Entry, proof: Proof) -> str:
    delivery = entry.delivery
    facts = f"`{entry.item}` · {proof.headline} · attempt {delivery.attempt} · {money(delivery.usd)}"
    summary = inline(delivery.finish.summary, 600)
    head = f"## {delivery.day}: {inline(delivery.finish.subject)} ({delivery.branch})\n\n{facts}\n"
    return f"{head}\n> {summary}\n" if summary else head


def _backlog(
    config: Config, files: Mapping[str, bytes], entries: Sequence[Entry], roster: Roster
) -> dict[str, bytes]:
    own = {path: data for path, data in files.items() if config.is_backlog(path)}
    backlog = Backlogs(own or ({} if config.backlog else {config.backlog_path: b""}), config.backlog_path)
    roster = reduce(marked, entries, roster.onto(backlog).with_covered_ticked())
    backlog = roster.backlog
    pending = {task.id for task in backlog.tasks if "blocked:hw" in task.tags}
    for item in queue.checked_by_hand(files.get(_queue_path(config, files), b"")):
        if (name := roster.names.get(item, item)) in pending:
            backlog = backlog.tick(name)
    others, proposals = {}, [title for entry in entries for title in entry.delivery.finish.proposals]
    if proposals and (proposed := backlog.propose(proposals)) is not None:
        backlog = proposed
    elif proposals:
        aside = parse(files.get(config.proposals_path, b""), config.proposals_path)
        others[config.proposals_path] = aside.propose(proposals) or b""
    if config.roadmap:
        others[config.roadmap] = render(backlog).encode()
    return others | {path: data for path, data in backlog.files.items() if data}


def marked(roster: Roster, entry: Entry) -> Roster:
    """With the entry's task ticked, split or tagged, unless it has come to say something else."""
    proof = entry.delivery.proof
    if not proof or proof.complete:
        return completed(roster, entry)
    return _edited(roster, entry, tag="blocked:hw" if proof.pending == ["V3"] else "blocked:proof")


def completed(roster: Roster, entry: Entry) -> Roster:
    """Whatever its proof still lacks."""
    return _edited(roster, entry, tag="")


def _edited(roster: Roster, entry: Entry, tag: str) -> Roster:
    roster = roster.with_milestones({entry.item: entry.title})
    task, backlog = roster.task_of(entry.item), roster.backlog
    if not (entry.ticks and entry.delivery.proof and task and says_the_same(entry.title, task.title)):
        return roster
    if tag:
        return replace(roster, backlog=backlog.tag(task.id, tag))
    if entry.milestones:
        return roster.onto(backlog.split(task.id, entry.milestones))
    return replace(roster, backlog=backlog.tick(task.id))


def curate(memory: str, lessons: list[str], stale: list[str]) -> str:
    """A new lesson replaces one that it rewords, stale ones go, and past the bound the oldest go."""
    if not lessons and not stale:
        return memory
    entries = re.split(r"(?m)^(?=\S)", memory if memory.endswith("\n") else memory + "\n")

    def is_lesson(entry: str) -> bool:
        return entry.startswith(("- ", "* "))

    def without(text: str) -> list[str]:
        return [entry for entry in entries if not (is_lesson(entry) and _alike(entry, text))]

    for text in stale:
        entries = without(text)
    for text in lessons:
        line = f"- {one_line(text, 300)}\n"
        if line not in entries:
            entries = without(text)
            if not (is_lesson(entries[-1]) or entries[-1].endswith("\n\n")):
                entries.append("\n")
            entries.append(line)
    surplus = [at for at, entry in enumerate(entries) if is_lesson(entry)][:-MOST_LESSONS]
    return "".join(entry for at, entry in enumerate(entries) if at not in surplus).rstrip("\n") + "\n"


def _alike(one: str, other: str) -> bool:
    first, second = (re.findall(r"\w+", text.casefold())[:100] for text in (one, other))
    return difflib.SequenceMatcher(None, first, second).ratio() >= 0.9
