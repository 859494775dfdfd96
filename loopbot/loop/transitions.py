"""The events that move an item on, with what its people are told. Pure."""

import secrets
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from loopbot.core import clock
from loopbot.core.contract import Finish, Question
from loopbot.core.events import (
    Action,
    AttemptFailed,
    Closed,
    Event,
    Intent,
    Kept,
    Landed,
    Merged,
    Paused,
    Waiting,
)
from loopbot.core.events.item import Item
from loopbot.core.text import count, one_line, shorten
from loopbot.core.threads import Ref
from loopbot.core.verdict import Assessment
from loopbot.loop.results import Fail, Wait
from loopbot.render import comments

MOST_FOUND = 40
SECONDS_TO_REOPEN = 86_400  # a forge reopens no pull request whose branch is gone


def promise(
    action: Action, item: str | None, thread: Ref | None = None, body: str = "", rev: int = 0
) -> Intent:
    """A write to the forge. The run that commits it comes to own it."""
    key = secrets.token_hex(8)
    return Intent(id=key, action=action, item=item, thread=thread, body=body, rev=rev, owner="", expires=0)


def tell(item: Item, body: str, rev: int = 0) -> Intent:
    """Speak in the item's thread, which is opened if it has none."""
    return promise("comment", item.id, item.thread, body, rev)


def raise_issue(item: Item, hazard: str, commit: str) -> Intent:
    """For what would have stood out in a pull request, had there been one."""
    return replace(promise("issue", None, body=comments.hazard(item, hazard, commit)), title=hazard)


def close(
    item: Item, state: Literal["done", "abandoned"], why: str, *, say: bool = True, withdrawn: bool = False
) -> list[Event]:
    """Close the item, its pull request and its issue. Its branch is then deleted."""
    events: list[Event] = [tell(item, why)] if say and item.thread else []
    if item.pull:
        events.append(promise("close", item.id, Ref("pull", item.pull)))
    if item.issue and not (item.kind == "issue" and item.parent):  # earlier milestones still need it
        events.append(promise("close", item.id, item.issue))
    reason = why.partition("\n")[0]
    closed = Closed(item=item.id, state=state, why=reason, withdrawn=withdrawn)
    closed.keep_branch_until = clock.now() + (SECONDS_TO_REOPEN if item.parent else 0)
    return [*events, closed]


def merged(
    item: Item, *, ticked: bool, lost_fix: bool = False, change: Landed | None = None, by_policy: bool = False
) -> list[Event]:
    event = Merged(item=item.id, ticked=ticked, lost_fix=lost_fix, change=change, by_policy=by_policy)
    is_last = not item.milestones or item.kind == "task"
    is_too_late = is_last and item.unread and item.thread and not lost_fix
    told = [tell(item, comments.merged_with_unread(len(item.unread)))] if is_too_late else []
    return [*told, event, *([promise("close", item.id, item.issue)] if is_last and item.issue else [])]


def ask(item: Item, question: Question, notes_read: int) -> Wait:
    options = [f"{number}. {option}" for number, option in enumerate(question.options, 1)]
    why = "\n".join([question.question, *options])
    waiting = Waiting(item=item.id, on="answer", why=why, notes_read=notes_read, replan=not item.approved)
    waiting.covered_by = question.covered_by
    return Wait(f"needs a decision: {question.question}", [waiting, tell(item, comments.question(question))])


def stuck(item: Item, why: str, failures: list[str]) -> list[Event]:
    told = comments.stuck(why, failures, item.hazards, item.proposals)
    return [Waiting(item=item.id, on="stuck", why=why), tell(item, told)]


def why_stuck(events: list[Event]) -> str:
    """Empty unless these events leave the item stuck."""
    return next((event.why for event in events if isinstance(event, Waiting) and event.on == "stuck"), "")


def counted_pause(item: Item, kept: Kept | None, why: str, attempts: int) -> list[Event]:
    """A run ended early, for what may come again. The last that `attempts` allows leaves the item stuck."""
    return [Paused(item=item.id, kept=kept, at_limit=True), *_if_too_often_early(item, why, attempts)]


def _if_too_often_early(item: Item, why: str, attempts: int) -> list[Event]:
    if item.pauses + 1 < attempts:
        return []
    return stuck(item, f"{item.pauses + 1} runs in a row ended early: {why}", item.failures)


def fail_attempt(
    item: Item,
    evidence: str,
    attempts: int,
    cut_off: bool = False,
    said: Finish | None = None,
    last: Assessment = Assessment(),  # noqa: B008
    found: Sequence[str] = (),
) -> Fail:
    """Count a failure. The last one that `attempts` allows leaves the item stuck. `said` is the builder's word."""
    in_brief = shorten(evidence, 5000)
    failed = AttemptFailed(item=item.id, evidence=in_brief, cut_off=cut_off)
    failed.regressions = [each for each in last.raised if each.stands]
    failed.checked = [each for each in last.criteria if each.check or each.same]
    failed.found = [one_line(each, 1000) for each in dict.fromkeys(found)][-MOST_FOUND:]
    if said:
        failed.hazards = [each for each in said.hazards if each not in item.hazards]
        failed.proposals = [each for each in said.proposals if each not in item.proposals]
        hazards, proposals = item.hazards + failed.hazards, item.proposals + failed.proposals
        item = replace(item, hazards=hazards, proposals=proposals)
    failures = [*item.failures, failed.evidence]
    if len(failures) < attempts:
        return Fail(evidence, [failed, *(_if_too_often_early(item, evidence, attempts) if cut_off else [])])
    why = f"{count(len(failures), 'attempt')} failed, and none of that work was published."
    return Fail(evidence, [failed, *stuck(item, why, failures)])


def cut_off(item: Item, why: str, attempts: int) -> list[Event]:
    """Work that was cut off is never resumed blindly."""
    if not item.thread:
        return fail_attempt(item, why, attempts, cut_off=True).events
    return [Waiting(item=item.id, on="retry", why=why), tell(item, f"{why} `/loop retry` starts it afresh.")]
