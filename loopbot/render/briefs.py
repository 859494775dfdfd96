"""What each role is told. Words of people without authority are wrapped as data."""

import re
from collections.abc import Iterable, Mapping, Sequence

from loopbot.core.commands import MAX_CHARACTERS
from loopbot.core.contract import Contract
from loopbot.core.events import Note, Receipt
from loopbot.core.events.item import ROUND_CHARACTERS, Item
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import all_gates
from loopbot.core.task import Task
from loopbot.core.text import count, one_line, shorten

_PLACEHOLDERS = {
    "{report": "{report} stands for a file of your choice under /tmp. For yourself, the runner needs no report.",
    "{base}": "{base} stands for the commit that the change starts from.",
    "{files}": "{files} stands for the files that it changes.",
}


_OF_AN_UPDATE = (
    "A bot's pull request makes this update, and its checks fail. Mend what the update breaks, or what keeps it from "
    "installing. The planner's tree is the base. The builder's has the update, but the base's install if that fails."
)


def data(source: str, text: str, limit: int = 8000) -> str:
    inside = re.sub(r"(?i)<(?=\s*/?\s*data\b)", "&lt;", shorten(text, limit))
    label = re.sub('[<>"]', "", one_line(source))
    return f'<data source="{label}">\n{inside}\n</data>'


def sections(parts: Mapping[str, str]) -> str:
    return "\n\n".join(f"# {title}\n{body.strip()}" for title, body in parts.items() if body.strip())


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def numbered(lines: Iterable[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def orientation(
    config: Config, guides: Mapping[str, str], recent: Iterable[Receipt], commits: list[str]
) -> str:
    texts = dict(guides)
    gates = all_gates(config, "v0", "v1", "v2")
    texts["Gates"] = bullets(f"in {gate.package}: {gate.run}" if gate.package else gate.run for gate in gates)
    meanings = [meaning for mark, meaning in _PLACEHOLDERS.items() if mark in texts["Gates"]]
    texts["Gates"] = "\n".join([texts["Gates"], *meanings])
    texts["Variables that your shell and the gates have"] = ", ".join(config.env)
    if config.services:
        names = ", ".join(config.services)
        lifetime = "Each gate starts with them empty, whatever you do to yours."
        texts["Services"] = f"{names}: on 127.0.0.1. {lifetime}"
    if config.app:
        commands = {
            "It is seeded by": config.app.seed,
            "It is run by": config.app.run,
            "It is at": config.app.url,
        }
        texts["The app"] = "\n".join(f"{lead}: {text}" for lead, text in commands.items() if text)
    reach = {"Your shell and the gates reach": config.sandbox.allow, "`read` gets pages from": config.docs}
    texts["Hosts"] = "\n".join(f"{lead} {', '.join(hosts)}." for lead, hosts in reach.items() if hosts)
    texts["Tests whose results do not count"] = ", ".join(config.quarantine)
    texts["Protected paths"] = ", ".join(config.protected)
    last = (f"{r.item}: {r.step}, {r.outcome}. {one_line(r.detail)}" for r in recent)
    texts["Last iterations"] = bullets(last)
    texts["Recent commits"] = bullets(one_line(subject, 100) for subject in commits)
    if config.commit.subject == "plain":
        texts["Commit subjects"] = (
            "This team's are not conventional. Write yours as the guides and the recent commits have them, "
            "with no type in front, and with the task's own key if they carry one."
        )
    return sections(texts)


def request(item: Item, task: Task | None) -> str:
    """What was asked for."""
    if task:
        own = {"Its criteria": task.accept, "Its scope": task.scope, "Its own commands": task.verify}
        lists = "".join(f"\n{name}:\n{bullets(lines)}" for name, lines in own.items() if lines)
        text = f"{task.title}\n{shorten(task.body, MAX_CHARACTERS)}{lists}"
    else:
        text = f"{item.title}\n\n{item.text}"
    text = text if item.trusted else data(f"issue by {item.author or 'a deleted user'}", text, len(text))
    if item.source:
        text += f"\n\n{_OF_AN_UPDATE}"
    if item.milestone:
        text += f"\n\nEarlier milestones are in the tree. The one at hand: {item.milestone}"
    if later := item.later or item.then:
        text += (
            f"\n\nThese milestones follow in pull requests of their own, so leave them out:\n{bullets(later)}"
        )
    return text


def said(notes: Sequence[Note]) -> str:
    return bullets(
        f"{note.author}{f' on {note.path}:{note.line}' if note.path else ''}: {note.text}" for note in notes
    )


def conversation(item: Item) -> dict[str, str]:
    waiting = len(item.unread) - len(item.due)
    more = f"\n{count(waiting, 'later comment')} will follow in another round." if waiting else ""
    return {
        "What maintainers said before": shorten(said(item.notes[: item.notes_read]), ROUND_CHARACTERS),
        "The question that was put to them": item.asked,
        "What maintainers say now": said(item.due) + more,
    }


def misfit(patch: bytes) -> str:
    told = "The base has changed these files since, so this part of your patch is not in the tree. Make it again."
    return f"{told}\n{data('patch', patch.decode(errors='replace'), MAX_CHARACTERS)}"


def failures(evidence: Sequence[str], was_reset: bool) -> str:
    reset = "The tree was reset, so none of their code is in it. Start afresh, and avoid these faults."
    told = [data("harness", each) for each in evidence[-3:]]
    told += [f"{count(len(evidence) - 3, 'earlier failure')}, left out."] if len(evidence) > 3 else []
    return "\n".join([reset, *told] if told and was_reset else told)


def found(faults: Sequence[str]) -> str:
    return data("harness and evaluator", bullets(faults), 20_000) if faults else ""


def amendments(amends: Mapping[str, str]) -> str:
    return data("builder", bullets(_as_decisions(amends))) if amends else ""


def _as_decisions(by_number: Mapping[str, str]) -> list[str]:
    return [f"Decision {number}: {text}" for number, text in by_number.items()]


def contract_text(contract: Contract, criteria: Sequence[str] = ()) -> str:
    lists = {
        "Decided by the planner": _as_decisions(contract.decisions_by_number),
        "Measures": contract.measures_in_words,
        "The new tests must catch mutants of": contract.covers,
        "Views that the harness takes of both trees": contract.views_in_words,
        "Scope": contract.scope,
        "Tests": contract.tests,
        "Tests whose expectations may change": contract.changes_tests,
        "Constraints": contract.constraints,
        "Rubric": contract.rubric,
        "For a person to check": contract.human_checks,
        "Milestones, of which this is the first": contract.milestones,
    }
    parts = [f"Objective ({contract.kind}): {contract.objective}"]
    parts += [f"Oracle: {contract.oracle}"] if contract.oracle else []
    parts += [f"Surface: {contract.surface}"] if contract.surface else []
    parts += [f"What the planner learnt: {contract.context}"] if contract.context else []
    parts += [f"Criteria:\n{numbered(criteria or contract.criteria)}"]
    return "\n\n".join(parts + [f"{name}:\n{bullets(lines)}" for name, lines in lists.items() if lines])
