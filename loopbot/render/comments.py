"""What loopbot says in a thread."""

from collections.abc import Mapping, Sequence

from loopbot.core.contract import Contract, Finish, Question
from loopbot.core.events import Matter, Suspended, Waiting
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.settings.config import LEDGER_BRANCH
from loopbot.core.text import count, some_lines
from loopbot.core.verdict import Assessed
from loopbot.render import verdict
from loopbot.render.text import block, code, details, fit, inline, literal, money, quoted

HELP = """\
| Command | Effect |
|---|---|
| `/loop go [rev-N] [text]` | Queue an issue, approve its plan, or act on a review now. On your own pull request: \
do `text` in a stacked one, or with no text report the tier |
| `/loop review [text]` | On anyone's pull request: prove it, and have the evaluator try to break it |
| `/loop stop` | End the running iteration, keep its work and wait |
| `/loop retry` | Start a stuck, stopped or interrupted item afresh |
| `/loop abandon` | Close the item, its pull request and its issue, and delete its branch |
| `/loop verified` | Confirm the human checks and changed expectations on screen |
| `/loop status`, `/loop help` | Answer here |

Any other comment from an operator in an item's thread is feedback."""


_FIELDS = {
    "objective": "Objective",
    "kind": "Kind",
    "decisions": "Decision",
    "scope": "May change",
    "tests": "Test",
    "changes_tests": "Expectations that may change",
    "criteria": "Done when",
    "measures_in_words": "Measure",
    "covers": "Tested",
    "views_in_words": "View",
    "milestones": "Milestone",
    "human_checks": "Check by a person",
    "constraints": "Constraint",
    "oracle": "Assessed against",
    "surface": "Seen in",
    "rubric": "Scored on",
}


def _listed(title: str, lines: Sequence[str], bullet: str = "-") -> str:
    items = "\n".join(f"{bullet} {literal(line, 2000)}" for line in lines)
    return f"**{title}**\n\n{items}" if lines else ""


def contract_parts(contract: Contract) -> list[str]:
    """What an operator agrees to, most binding first."""
    return [
        f"**May change** {', '.join(map(code, dict.fromkeys((*contract.scope, *contract.tests))))}",
        _listed("May change what these tests expect", contract.changes_tests),
        _listed("Done when", contract.criteria, "1."),
        *(
            f"**Must become {each.faster:g} times as quick**\n\n{block(each.command, 8000)}"
            for each in contract.measures
        ),
        _listed("The new tests must catch mutants of", contract.covers),
        _listed("Shown before and after", contract.views_in_words),
        _listed("Milestones (this plan covers the first)", contract.milestones, "1."),
        _listed("A person will check", contract.human_checks),
        _listed("Constraints", contract.constraints),
        f"**Assessed against** {inline(contract.oracle, 2000)}" if contract.oracle else "",
        f"**Seen in** {inline(contract.surface, 2000)}" if contract.surface else "",
        _listed("Also scored on", contract.rubric),
    ]


def _what_changed(old: Contract, new: Contract, rev: int) -> str:
    """Computed from the two, so that it hides nothing."""
    lines = []
    for field, name in _FIELDS.items():
        before, after = (_as_lines(getattr(each, field)) for each in (old, new))
        lines += [f"- {name}, dropped: {literal(each, 1000)}" for each in before if each not in after]
        lines += [f"- {name}, added: {literal(each, 1000)}" for each in after if each not in before]
        if field == "milestones" and before != after and set(before) == set(after):
            lines.append("- The milestones are in another order.")
    if old.context != new.context:
        lines.append("- What the planner tells the builder is reworded.")
    return f"**Changed since rev-{rev - 1}**\n\n" + ("\n".join(lines) or "Nothing.")


def _as_lines(value: str | list[str]) -> list[str]:
    return [each for each in ([value] if isinstance(value, str) else value) if each.strip()]


def restatement(
    contract: Contract,
    rev: int,
    before: Contract | None = None,
    unseen: Mapping[str, str] = {},
    needs_go_ahead: bool = True,
) -> str:
    """`unseen` says of each image why the planner was not shown it."""
    objective = inline(contract.objective, 1000)
    head = f"### Plan, rev-{rev}\n\nThe planner proposes a `{contract.kind}`: {objective}"
    tail = f"Reply `/loop go` to build rev-{rev}, or say what should change."
    if not needs_go_ahead:
        tail = "It is being built. `/loop stop` ends that."
    changed = _what_changed(before, contract, rev) if before else ""
    decisions = _listed("Decided for you", contract.decisions)
    learnt = contract.context and details("What the planner tells the builder", quoted(contract.context))
    return fit(head, [changed, _not_seen(unseen), decisions, *contract_parts(contract), learnt], tail)


def question(asked: Question) -> str:
    head = f"### A decision is needed\n\nThe model asks:\n\n{quoted(asked.question)}"
    covered = (
        f"It waits for pull request {asked.covered_by} to end, and then goes on." if asked.covered_by else ""
    )
    return fit(
        head,
        [_listed("Options", asked.options, "1."), covered],
        "Reply with your answer, or `/loop abandon`.",
    )


def contract_wrong(reason: str) -> str:
    head = f"### The plan looks wrong\n\nThe evaluator says:\n\n{quoted(reason)}"
    return f"{head}\n\nNothing was published. Reply with what you want, or `/loop abandon`."


def stuck(why: str, failures: list[str], hazards: Sequence[str] = (), proposals: Sequence[str] = ()) -> str:
    """Attempts that ended alike are told once."""
    attempts: dict[str, list[int]] = {}
    for number, failure in enumerate(failures, 1):
        attempts.setdefault(failure.partition("\n")[0], []).append(number)
    parts = [found_elsewhere(hazards)]
    for cause, numbers in attempts.items():
        which = f"Attempts {', '.join(map(str, numbers))}" if len(numbers) > 1 else f"Attempt {numbers[0]}"
        evidence = failures[numbers[-1] - 1].partition("\n")[2].strip()
        parts += [f"**{which}:** {inline(cause)}", details("Evidence", block(evidence)) if evidence else ""]
    parts.append(_listed("The builder also proposes", [each for each in proposals if each not in hazards]))
    where = f"Any patches are under `items/` on the branch `{LEDGER_BRANCH}`."
    answer = "Say what to do differently, then `/loop retry`; or `/loop abandon`."
    return fit(f"### Stuck\n\n{inline(why, 1000)}", parts, f"{answer} {where}")


_CHOICES: dict[Matter, str] = {
    "backlog": "It goes on by itself once the task can be read again. `/loop go` has it go on without.",
    "target": "`/loop go` merges that branch in and proves it there. Changing the base back also ends the wait.",
    "history": "`/loop go` closes this pull request and builds the change anew. Or rebase its branch yourself.",
    "merged elsewhere": "It is done once the change gets there. `/loop go` builds it again instead.",
    "revert": "Say what was wrong, then `/loop go` to have it built again. If it is done after all, tick it.",
    "done before": "If it is the same work, tick it. If not, `/loop go` has it built.",
    "reworded": "If it is the same work, `/loop go` keeps what is built. If not, end this, and it is built anew.",
    "edited": "Resolve the conflict yourself to keep that edit. `/loop go` drops it, and takes the base's file.",
    "undone": "Push a fix, or say what to do instead. `/loop go` leaves it to the builder, which may put it back.",
}


def suspended(suspension: Suspended) -> str:
    choices = f"{_CHOICES[suspension.about]} `/loop abandon` ends it."
    return f"### Waiting for you\n\n{inline(suspension.why, 1000)}\n\n{choices}"


def still_waiting(item: Item, waiting: Waiting) -> str:
    """For a new thread, when the one that held the question is gone."""
    if waiting.on == "stuck":
        return stuck(waiting.why, item.failures)
    answer = "Reply with your answer" if waiting.on == "answer" else "`/loop retry` starts it afresh"
    return f"### Waiting for you\n\n{quoted(waiting.why)}\n\n{answer}; `/loop abandon` ends it."


def found_elsewhere(hazards: Sequence[str]) -> str:
    return _listed("The builder says that these are urgent, and outside this task", hazards)


def hazard(item: Item, text: str, commit: str) -> str:
    lead = f"The builder of {code(item.id)}, which was pushed as {commit[:12]}, says that this is urgent:"
    return f"{lead}\n\n{quoted(text)}\n\nIt was outside that task, and nothing has checked it. `/loop go` queues it."


def reply(words: str) -> str:
    return f"The builder replies:\n\n{quoted(words)}" if words.strip() else ""


def revised(head: str, headline: str, words: Finish) -> str:
    parts = [quoted(words.summary) if words.summary.strip() else "", reply(words.reply)]
    return fit(f"Pushed `{head[:7]}`: **{headline}**.", parts)


def also_of_a_revision(superseded: Sequence[Assessed], unseen: Mapping[str, str]) -> str:
    return "\n\n".join(filter(None, [verdict.superseded(superseded), _not_seen(unseen)]))


def _not_seen(images: Mapping[str, str]) -> str:
    listed = some_lines([f"- {code(url)}: {inline(why)}" for url, why in images.items()], 20)
    return listed and f"**These images were not seen.** Say in words what matters in them.\n\n{listed}"


def too_late(item: Item) -> str:
    if item.closed == "abandoned":
        return "This is abandoned. What is said here is kept, and is acted on after `/loop go`."
    return (
        "This is over, so no role will act on what is said here. For more work, open an issue or add a task."
    )


def merged_with_unread(notes: int) -> str:
    late = f"This was merged before loopbot had acted on {count(notes, 'comment')}."
    return f"{late} For that work, open an issue or add a task."


def no_change(reason: str) -> str:
    return f"No change was made. The builder says:\n\n{quoted(reason)}"


def status(item: Item, state: State) -> str:
    facts = [f"{code(item.id)} is **{item.state}**: {inline(item.why)}"]
    if progress := state.progress(item):
        merged = f"**{progress}** milestones merged"
        facts = [f"{code(item.id)} has {merged}"] if item.state == "done" else [*facts, merged]
    if item.rev:
        facts.append(f"rev-{item.rev} approved" if item.approved else f"rev-{item.rev}")
    if item.delivery and item.delivery.proof:
        facts.append(item.delivery.proof.headline)
    return " · ".join([*facts, f"{money(item.usd)} so far"])


def thread_opener(item: Item) -> str:
    return f"loopbot needs a person for {code(item.id)}. The conversation about it is here; `/loop help` lists the commands."
