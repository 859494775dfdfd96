"""What each `/loop` command does. Each returns its one answer."""

import difflib
from collections.abc import Callable

from msgspec import Struct

from loopbot.core.commands import Command
from loopbot.core.events import Approved, Confirmed, Note, Noted, Queued, Resumed, Waiting
from loopbot.core.item import Item
from loopbot.core.markers import marker_of
from loopbot.core.text import printable, shorten
from loopbot.core.threads import Comment, Thread
from loopbot.loop import transitions as endings
from loopbot.loop.job import Job
from loopbot.records import comments
from loopbot.records.text import code

CONFIDENTIAL = "This issue is confidential, and whoever can read the repository can read loopbot's ledger. It is not queued."


class Order(Struct, frozen=True):
    thread: Thread
    comments: list[Comment]  # the whole thread
    comment: Comment
    command: Command
    prose: str

    @property
    def text(self) -> str:
        return f"{self.command.text}\n{self.prose}".strip()


def obey(job: Job, order: Order) -> str:
    verb, item = order.command.verb, job.state.item_at(order.thread.ref)
    if verb == "go":
        return _go(job, order, item)
    if verb not in _ON_AN_ITEM:
        near = difflib.get_close_matches(verb, ["go", "approve", "help", *_ON_AN_ITEM], n=1)
        hint = f" Did you mean `/loop {near[0]}`?" if near else ""
        return comments.HELP if verb == "help" else f"{code(verb)} is not a command.{hint}\n\n{comments.HELP}"
    if item is None:
        return "loopbot is not working on this. `/loop go` starts it."
    if item.closed and verb != "status":
        return f"This is {item.closed}, so there is nothing to do.{' `/loop go` reopens it.' * (item.closed == 'abandoned')}"
    return _ON_AN_ITEM[verb](job, order, item)


def take_note(job: Job, thread: Thread, comment: Comment, text: str) -> None:
    item = job.state.item_at(thread.ref)
    if text and item and item.closed != "done" and not thread.confidential:
        note = Note(comment.author, shorten(printable(text), 8000), comment.path, comment.line)
        job.ledger.add(Noted(item=item.id, note=note))


def queue_issue(job: Job, issue: Thread) -> str:
    if issue.confidential:
        return CONFIDENTIAL
    title, text = printable(issue.title), shorten(printable(issue.body), 20_000)
    trusted = job.is_operator(issue.author)
    item = f"issue-{issue.ref.number}"
    job.ledger.add(
        Queued(
            item=item,
            kind="issue",
            title=title,
            text=text,
            author=issue.author,
            trusted=trusted,
            thread=issue.ref,
        )
    )
    return "Queued. A plan will follow here, and nothing is changed until you approve it."


def _go(job: Job, order: Order, item: Item | None) -> str:
    thread = order.thread
    if item is None or (item.closed and item.home == thread.ref and item.kind in ("issue", "request")):
        if not thread.open:
            return "This is closed. Reopen it, then `/loop go`."
        if thread.ref.kind == "pull":
            return _queue_request(job, order)
        answer = queue_issue(job, thread)
    elif item.closed:
        answer = _reopen(job, item)
    elif item.waiting and item.waiting.on != "answer":
        answer = f"This is {'stuck' if item.state == 'stuck' else 'stopped'}. `/loop retry` starts it afresh."
    elif item.waiting or item.delivery:
        job.ledger.add(Resumed(item=item.id))
        answer = "Going ahead." if not item.delivery else "Acting on any feedback and failing checks now."
    else:
        answer = _approve(job, order, item)
    take_note(job, thread, order.comment, order.text)
    return answer


def _queue_request(job: Job, order: Order) -> str:
    pull = job.forge.pull(order.thread.ref.number)
    if pull.fork:
        return "Refused: this branch is in a fork, and loopbot runs no code from outside this repository."
    text = order.text if order.command.text else ""
    title = printable(order.command.text or f"Verify {pull.branch}")[:200]
    asked = Queued(
        item=f"pr-{pull.number}", kind="request", title=title, text=printable(text), target=pull.branch
    )
    asked.author, asked.thread = order.comment.author, order.thread.ref
    job.ledger.add(asked)
    return (
        "Queued. The change will come as a pull request stacked on this one."
        if text
        else "Queued. Its tier will follow here."
    )


def _reopen(job: Job, item: Item) -> str:
    task = job.tasks.get(item.id)
    if (
        item.closed == "done"
        or item.kind in ("sweep", "setup")
        or (item.kind == "task" and (not task or task.done))
    ):
        return "This is over, and cannot be reopened. Open an issue, or add a task to the backlog."
    again = Queued(item=item.id, kind=item.kind, title=item.title, text=item.text, author=item.author)
    again.trusted, again.target = item.trusted, item.target
    job.ledger.add(again)
    return "Reopened. It will be planned afresh."


def _approve(job: Job, order: Order, item: Item) -> str:
    if item.contract is None:
        return "There is no plan to approve yet. It will be posted here."
    if item.approved:
        return f"rev-{item.rev} is approved already."
    seen = _revision_on_screen(job, order, item)
    if seen != item.rev or order.command.rev not in (None, item.rev):
        meant = order.command.rev if order.command.rev is not None and order.command.rev != item.rev else seen
        stale = f"is for rev-{meant}" if meant else "was written before the plan was up"
        return f"Not approved: that go-ahead {stale}, and the current plan is rev-{item.rev}. Read it, then `/loop go`."
    job.ledger.add(Approved(item=item.id, rev=item.rev, digest=item.contract.digest, by=order.comment.author))
    return f"rev-{item.rev} is approved by {comments.mention(order.comment.author)}, and will be built."


def _revision_on_screen(job: Job, order: Order, item: Item) -> int:
    """By the order of the thread, which needs no two clocks to agree."""
    above = order.comments[: order.comments.index(order.comment)]
    posted = {marker_of(comment.body) for comment in above if comment.author == job.forge.login()}
    return max((rev for rev, key in item.posts.items() if key in posted), default=0)


def _stop(job: Job, order: Order, item: Item) -> str:
    if not (item.waiting and item.waiting.on == "stuck"):
        job.ledger.add(Waiting(item=item.id, on="retry", why=f"stopped by {order.comment.author}"))
    return "Stopped. Work under way is kept on the ledger; `/loop retry` starts afresh."


def _retry(job: Job, order: Order, item: Item) -> str:
    if not item.waiting or item.waiting.on == "answer":
        return f"There is nothing to retry. {comments.status(item)}"
    job.ledger.add(Resumed(item=item.id, afresh=True))
    take_note(job, order.thread, order.comment, order.text)
    return "Starting afresh."


def _abandon(job: Job, order: Order, item: Item) -> str:
    endings.close(job, item, "abandoned", f"abandoned by {order.comment.author}", say=False)
    return "Abandoned. `/loop go` reopens it; in an issue, reopen the issue first."


def _verified(job: Job, order: Order, item: Item) -> str:
    delivery = item.delivery
    if delivery and (
        order.comment.created < int(item.shown_at) or job.origin.heads.get(delivery.branch) != delivery.head
    ):
        return "Not confirmed: the change is no longer the one that was on screen. Look again, then `/loop verified`."
    if not delivery or not delivery.proof or not delivery.proof.awaits_a_person:
        return "Nothing here is waiting for a person's confirmation."
    job.ledger.add(Confirmed(item=item.id, by=order.comment.author, digest=delivery.proof.digest))
    return f"Confirmed in the name of {comments.mention(order.comment.author)}. The pull request will follow."


_ON_AN_ITEM: dict[str, Callable[[Job, Order, Item], str]] = {
    "stop": _stop,
    "retry": _retry,
    "abandon": _abandon,
    "verified": _verified,
    "status": lambda job, order, item: comments.status(item),
}
