"""The files that change along with the code: a function of the base's files and the delivery.

Applying it to its own output changes nothing, so it can be recomputed after any merge.
"""

import difflib
import re
from collections.abc import Callable, Mapping

from loopbot.backlog.read import parse
from loopbot.backlog.roadmap import render
from loopbot.core.config import BRANCH_PREFIX, Config
from loopbot.core.events import Delivery
from loopbot.core.evidence import Proof
from loopbot.core.item import Item
from loopbot.core.text import one_line
from loopbot.records.text import inline, money

MOST_LESSONS = 40


def journal_file(config: Config, delivery: Delivery) -> str:
    if config.journal_path.lower().endswith(".md"):
        return config.journal_path
    return f"{config.journal_path}/{delivery.day}-{delivery.branch.removeprefix(BRANCH_PREFIX)}.md"


def bookkeeping(
    config: Config,
    files: Mapping[str, bytes],
    item: Item,
    delivery: Delivery,
    proof: Proof,
    with_backlog: bool = True,
) -> dict[str, bytes]:
    new = dict(files)

    def rewrite(path: str, title: str, edit: Callable[[str], str]) -> None:
        """Edits see LF; the file keeps the line ends that it had."""
        old = new.get(path, b"").decode(errors="surrogateescape")
        start = old.replace("\r\n", "\n") or title
        if (text := edit(start)) != start:
            new[path] = text.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(errors="surrogateescape")

    if item.kind != "sweep":
        path = journal_file(config, delivery)
        title = "# Journal\n" if path == config.journal_path else ""
        rewrite(path, title, lambda text: _append(text, _entry(item, delivery, proof)))
    finish = delivery.finish
    rewrite(config.memory_path, "# Memory\n", lambda text: curate(text, finish.lessons, finish.stale_lessons))
    rewrite(config.queue_path, "# Checks for a person\n", lambda text: _append(text, _queued(item, proof)))
    if with_backlog:
        new |= _backlog(config, new, item, delivery, proof)
    return {path: content for path, content in new.items() if content != files.get(path)}


def _append(text: str, section: str) -> str:
    if not section or section.partition("\n")[0] + "\n" in text:
        return text
    return text.removesuffix("\n") + "\n\n" + section if text else section


def _entry(item: Item, delivery: Delivery, proof: Proof) -> str:
    facts = f"`{item.id}` · {proof.headline} · attempt {delivery.attempt} · {money(delivery.usd)}"
    summary = inline(delivery.finish.summary, 600)
    entry = f"## {delivery.day}: {inline(delivery.finish.subject)} ({delivery.branch})\n\n{facts}\n"
    return f"{entry}\n> {summary}\n" if summary else entry


def _queued(item: Item, proof: Proof) -> str:
    held = [f for f in proof.findings if proof.pending and f.effect == "holds" and f.rule != "human-check"]
    steps = [f"- [ ] {inline(f'{finding.path} {finding.message}')}\n" for finding in held[:20]]
    box, by = ("x", f" (confirmed by {inline(proof.confirmed_by)})") if proof.confirmed_by else (" ", "")
    steps += [f"- [{box}] {inline(step, 1000)}{by}\n" for step in proof.human_checks]
    return f"## {inline(item.title)} (`{item.task_id}`)\n\n{''.join(steps)}" if steps else ""


def _backlog(
    config: Config, files: Mapping[str, bytes], item: Item, delivery: Delivery, proof: Proof
) -> dict[str, bytes]:
    path, proposals = config.backlog_path, delivery.finish.proposals
    data, others = files.get(path, b""), {}
    if item.kind == "task" and not item.following_up:
        backlog = parse(data, path)
        if not proof.complete:
            data = backlog.tag(item.task_id, "blocked:hw" if proof.pending == ["V3"] else "blocked:proof")
        elif item.contract and item.milestones:
            data = backlog.split(item.task_id, item.contract.milestones)
        else:
            data = backlog.tick(item.task_id)
    for checked in _checked_by_hand(files.get(config.queue_path, b"")):
        backlog = parse(data, path)
        if any(task.id == checked and "blocked:hw" in task.tags for task in backlog.tasks):
            data = backlog.tick(checked)
    if proposals and (proposed := parse(data, path).propose(proposals)) is not None:
        data = proposed
    elif proposals:
        aside = parse(files.get(config.proposals_path, b""), config.proposals_path)
        others[config.proposals_path] = aside.propose(proposals) or b""
    if config.roadmap:
        others[config.roadmap] = render(parse(data, path)).encode()
    return others | ({path: data} if data else {})


def _checked_by_hand(queue: bytes) -> list[str]:
    """Items whose every queued step a person has ticked."""
    parts = re.split(r"(?m)^## .*\(`([\w-]+)`\)\s*$", queue.decode(errors="replace"))
    queued = zip(parts[1::2], parts[2::2], strict=True)
    return [item for item, steps in queued if "[x]" in steps.lower() and "[ ]" not in steps]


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
