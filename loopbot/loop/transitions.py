"""The ways in which an item stops, and what its people are told."""

from typing import Literal

from loopbot.core.contract import Question
from loopbot.core.events import AttemptFailed, Closed, Merged, Waiting
from loopbot.core.item import Item
from loopbot.core.text import count, shorten
from loopbot.core.threads import Ref
from loopbot.loop import outbox
from loopbot.loop.job import Job
from loopbot.records import comments


def close(
    job: Job,
    item: Item,
    state: Literal["done", "abandoned"],
    why: str,
    *,
    say: bool = True,
    and_threads: bool = True,
    withdrawn: bool = False,
) -> None:
    if say and item.thread:
        outbox.tell(job, item, why)
    own = [
        Ref("pull", item.pull) if item.pull else None,
        item.home if item.home and item.home.kind == "issue" else None,
    ]
    for thread in filter(None, own if and_threads else ()):
        outbox.promise(job, "close", item.id, thread=thread)
    job.ledger.add(Closed(item=item.id, state=state, why=why.partition("\n")[0], withdrawn=withdrawn))


def ask(job: Job, question: Question, notes_read: int) -> None:
    why = question.question + "".join(
        f"\n{number}. {option}" for number, option in enumerate(question.options, 1)
    )
    job.ledger.add(
        Waiting(item=job.item.id, on="answer", why=why, notes_read=notes_read, replan=not job.item.approved)
    )
    outbox.tell(job, job.item, comments.question(question))
    job.end("waiting", f"needs a decision: {question.question}")


def fail_attempt(job: Job, item: Item, evidence: str, cut_off: bool = False) -> bool:
    """Count a failure, and say whether the item is now stuck."""
    job.ledger.add(AttemptFailed(item=item.id, evidence=shorten(evidence, 5000), cut_off=cut_off))
    if len(item.failures) < job.config.limits.attempts:
        return False
    stick(job, item, f"{count(len(item.failures), 'attempt')} failed, and none of that work was published.")
    return True


def fail_run(job: Job, evidence: str) -> None:
    job.end("stuck" if fail_attempt(job, job.item, evidence) else "failed", evidence)


def stick(job: Job, item: Item, why: str) -> None:
    job.ledger.add(Waiting(item=item.id, on="stuck", why=why))
    outbox.tell(job, item, comments.stuck(why, item.failures))


def merged(job: Job, item: Item, event: Merged) -> None:
    is_last = not item.milestones or item.kind == "task"
    job.ledger.add(event)
    if is_last and item.home and item.home.kind == "issue":
        outbox.promise(job, "close", item.id, thread=item.home)


def cut_off(job: Job, item: Item, why: str) -> None:
    """Work that was cut off is never resumed blindly."""
    if item.thread:
        job.ledger.add(Waiting(item=item.id, on="retry", why=why))
        outbox.tell(job, item, f"{why} `/loop retry` starts it afresh.")
    else:
        fail_attempt(job, item, why, cut_off=True)
