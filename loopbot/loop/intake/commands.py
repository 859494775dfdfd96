"""What each `/loop` command does: a function from the order to its reply, and a row in `_ON_AN_ITEM`."""

import difflib
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core import events as e
from loopbot.core.commands import MAX_CHARACTERS, Command
from loopbot.core.events.item import Item
from loopbot.core.events.state import State
from loopbot.core.markers import marker_of
from loopbot.core.settings.config import Config
from loopbot.core.text import clipped, printable, shorten
from loopbot.core.threads import Comment, Ref, Thread
from loopbot.forge.protocol import Forge
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.services import Services
from loopbot.proof.rules import awaits_a_person
from loopbot.render import comments, dashboard
from loopbot.render.text import code, mention

CONFIDENTIAL = "This issue is confidential, and whoever can read the repository can read loopbot's ledger. It is not queued."
IN_A_FORK = "Refused: this branch is in a fork. Only `/loop review` runs code from outside this repository."
ONLY_RECORDS = "This holds only records, settings or a revert, and takes no feedback. Edit its files yourself, or merge it."
NOT_TAKEN = (
    "The rest of that comment reaches no role. If it should, put it after `/loop go`, on the same line."
)
OUTDATED = "Not confirmed: the change is no longer the one that was shown. Look again, then `/loop verified`."


class Order(Struct, frozen=True):
    """One command by an operator, and where it was given."""

    services: Services
    base: Base
    thread: Thread
    comments: list[Comment]  # the whole thread
    comment: Comment
    command: Command
    prose: str

    @property
    def text(self) -> str:
        return f"{self.command.text}\n{self.prose}".strip()


class Reply(Struct, frozen=True):
    text: str  # posted in the thread
    events: list[e.Event] = []
    feedback: str = ""  # the operator's words that go on to the model


def is_operator(forge: Forge, config: Config, user: str) -> bool:
    listed = [name.removeprefix("@").casefold() for name in config.operators]
    if listed and forge.name != "local":
        return user.casefold() in listed
    return bool(user) and user != forge.login() and forge.can_write(user)


def obey(order: Order, item: Item | None) -> Reply:
    """The words beside a command go on to the roles, or the reply says that they do not."""
    reply = _obey(order, item)
    verb, words = order.command.verb, order.text
    is_in_the_request = any(isinstance(each, e.Queued) and words in each.text for each in reply.events)
    if reply.feedback or not words or is_in_the_request:
        return reply
    is_ours = item and item.closed != "done" and item.takes_feedback and item.kind != "request"
    is_feedback = verb in ("go", "stop", "retry", "abandon") or (
        verb != "verified" and not order.command.text
    )
    if is_ours and is_feedback:
        return replace(reply, feedback=words)
    return replace(reply, text=f"{reply.text}\n\n{NOT_TAKEN}")


def _obey(order: Order, item: Item | None) -> Reply:
    verb = order.command.verb
    if verb == "go":
        return _go(order, item)
    if verb == "review":
        return _review(order, item)
    if verb == "help":
        return Reply(comments.HELP)
    if verb not in _ON_AN_ITEM:
        near = difflib.get_close_matches(verb, ["go", "approve", "review", "help", *_ON_AN_ITEM], n=1)
        hint = f" Did you mean `/loop {near[0]}`?" if near else ""
        return Reply(f"{code(verb)} is not a command.{hint}\n\n{comments.HELP}")
    if item is None:
        return Reply("loopbot is not working on this. `/loop go` starts it.")
    if item.closed and verb != "status":
        hint = " `/loop go` reopens it." if item.closed == "abandoned" else ""
        return Reply(f"This is {item.closed}, so there is nothing to do.{hint}")
    return _ON_AN_ITEM[verb](order, item)


def queue_issue(services: Services, config: Config, issue: Thread) -> Reply:
    if issue.confidential:
        return Reply(CONFIDENTIAL)
    queued = e.Queued(
        item=f"issue-{issue.ref.number}",
        kind="issue",
        title=services.as_prose(issue.title),
        text=services.as_prose(issue.body),
        author=issue.author,
        trusted=is_operator(services.forge, config, issue.author),
        thread=issue.ref,
    )
    text = "Queued. A plan will follow here, and nothing is changed until you approve it."
    if queued.trusted and config.approval == "strangers":
        text = "Queued. An operator wrote it, so its plan needs no go-ahead."
    if len(queued.text) > MAX_CHARACTERS:
        queued.text = shorten(queued.text, MAX_CHARACTERS)
        text += f" It is over {MAX_CHARACTERS:,} characters, so its middle is left out. Put what matters in comments."
    return Reply(text, [queued])


def _go(order: Order, item: Item | None) -> Reply:
    thread, state = order.thread, order.services.ledger.state
    if state.brake and (thread.ref == state.dashboard or (item and item.id == state.brake.item)):
        return _release_the_brake(order, state.brake)
    if thread.ref == state.dashboard:
        return Reply(dashboard.NO_TASK)
    is_asked_here = item and item.home == thread.ref and item.kind in ("issue", "request")
    if item is None or (item.closed and is_asked_here):
        if not thread.open:
            return Reply("This is closed. Reopen it, then `/loop go`.")
        if item and _has_milestones_to_go_on_from(state, item):
            return replace(_reopen(order, item), feedback=order.text)
        if thread.ref.kind == "pull":
            return _queue_request(order)
        reply = queue_issue(order.services, order.base.config, thread)
    elif item.closed:
        reply = _reopen(order, item)
    elif item.suspension:
        reply = _lift(order, item, item.suspension)
    elif item.waiting and item.waiting.on != "answer":
        how = "stuck" if item.state == "stuck" else "stopped"
        reply = Reply(f"This is {how}. `/loop retry` starts it afresh.")
    elif not item.takes_feedback:
        reply = Reply(ONLY_RECORDS)
    elif item.waiting or item.delivery:
        text = "Acting on any feedback and failing checks now." if item.delivery else "Going ahead."
        reply = Reply(text, [e.Resumed(item=item.id)])
    else:
        reply = _approve(order, item)
    return replace(reply, feedback=order.text)


def _has_milestones_to_go_on_from(state: State, item: Item) -> bool:
    """Then its issue is not begun anew."""
    follows_a_merge = item.was_stacked and not item.parent and item.closed == "abandoned"
    return follows_a_merge or any(each.home == item.home for each in state.open_items)


def _release_the_brake(order: Order, brake: e.Braked) -> Reply:
    if order.comment.created < int(brake.at):
        return Reply("That was written before merging was paused. Read why, then `/loop go`.")
    return Reply("loopbot merges again.", [e.Braked(item=brake.item, why="")])


def _lift(order: Order, item: Item, question: e.Suspended) -> Reply:
    if question.about not in ("history", "merged elsewhere"):
        return Reply("Going ahead.", [e.Unsuspended(item=item.id, by=order.comment.author)])
    if order.comment.created < int(question.at):
        return Reply("That was written before loopbot asked its question. Read it, then `/loop go`.")
    was_merged = question.about == "merged elsewhere"
    closing = [] if was_merged else [transitions.promise("close", item.id, Ref("pull", item.pull))]
    set_aside = e.SetAside(item=item.id, was_merged=was_merged)
    return Reply("The change will be built anew, in another pull request.", [*closing, set_aside])


def _queue_request(order: Order) -> Reply:
    pull = order.services.forge.pull(order.thread.ref.number)
    if pull.fork:
        return Reply(IN_A_FORK)
    queued = e.Queued(
        item=f"pr-{pull.number}",
        kind="request",
        title=clipped(order.command.text or printable(f"Verify {pull.branch}"), 200),
        text=order.text if order.command.text else "",
        author=order.comment.author,
        thread=order.thread.ref,
        target=pull.branch,
    )
    if order.command.text:
        return Reply("Queued. The change will come as a pull request stacked on this one.", [queued])
    return Reply("Queued. Its tier will follow here.", [queued])


def _review(order: Order, item: Item | None) -> Reply:
    thread = order.thread
    if thread.ref.kind != "pull" or not thread.open:
        return Reply("`/loop review` is for an open pull request.")
    if item and item.home != thread.ref:
        return Reply("This is loopbot's own, and its description is its review.")
    if item and not item.closed:
        return Reply(
            f"loopbot has work to finish here first, unless you `/loop abandon` it. {_status(order, item).text}"
        )
    pull = order.services.forge.pull(thread.ref.number)
    title, author = clipped(printable(f"Review {pull.branch}"), 200), order.comment.author
    queued = e.Queued(item=f"pr-{pull.number}", kind="request", title=title, text=order.text, author=author)
    queued.thread, queued.review = thread.ref, pull.head
    how = f" It is in a fork, so {code(pull.head[:7])} runs as untrusted code." if pull.fork else ""
    return Reply(f"Queued. The review will follow here.{how}", [queued])


def _reopen(order: Order, item: Item) -> Reply:
    task = order.base.tasks.get(item.id)
    is_unlisted = not (order.base.may_hide_tasks or item.parent)
    has_lost_its_task = item.kind == "task" and (task.done if task else is_unlisted)
    if item.closed == "done" or item.kind in ("sweep", "setup", "revert") or has_lost_its_task:
        return Reply("This is over, and cannot be reopened. Open an issue, or add a task to the backlog.")
    title = order.services.as_prose(task.title) if task else item.title
    queued = e.Queued(item=item.id, kind=item.kind, title=title, text=item.text, author=item.author)
    queued.trusted, queued.source = item.trusted, item.source
    queued.milestones = (
        [item.milestone or title, *item.later, *item.then] if item.milestone or item.then else []
    )
    if order.services.ledger.state.below(item) or not item.parent:
        queued.target, queued.parent = item.target, item.parent
    else:
        return Reply("The milestone that this builds on is gone. `/loop go` there starts them afresh.")
    queued.task = task.name if task else item.task_name
    what = "A new pull request will follow" if item.kind == "bookkeeping" else "It will be planned afresh"
    return Reply(f"Reopened. {what}.", [queued])


def _approve(order: Order, item: Item) -> Reply:
    if item.contract is None:
        return Reply("There is no plan to approve yet. It will be posted here.")
    if item.approved:
        return Reply(f"rev-{item.rev} is approved already.")
    meant = _revision_on_screen(order, item) if order.command.rev in (None, item.rev) else order.command.rev
    if meant != item.rev:
        stale = f"is for rev-{meant}" if meant else "was written before the plan was up"
        current = f"the current plan is rev-{item.rev}"
        return Reply(f"Not approved: that go-ahead {stale}, and {current}. Read it, then `/loop go`.")
    by = order.comment.author
    approved = e.Approved(item=item.id, rev=item.rev, digest=item.contract.digest, by=by)
    return Reply(f"rev-{item.rev} is approved by {mention(by)}, and will be built.", [approved])


def _revision_on_screen(order: Order, item: Item) -> int:
    """The plan that stood above the comment. The thread's order needs no two clocks to agree."""
    above = order.comments[: order.comments.index(order.comment)]
    posted = {marker_of(comment.body) for comment in above if comment.author == order.services.forge.login()}
    return max((rev for rev, key in item.posts.items() if key in posted), default=0)


def _status(order: Order, item: Item) -> Reply:
    return Reply(comments.status(item, order.services.ledger.state))


def _stop(order: Order, item: Item) -> Reply:
    text = "Stopped. Work under way is kept on the ledger; `/loop retry` starts afresh."
    if item.kind == "bookkeeping":
        text = "Stopped. Merged work still counts, and is added here again after `/loop retry`."
    if item.is_stuck:
        return Reply(text)
    return Reply(text, [e.Waiting(item=item.id, on="retry", why=f"stopped by {order.comment.author}")])


def _retry(order: Order, item: Item) -> Reply:
    if not item.waiting or item.waiting.on == "answer":
        if item.suspension:
            return _go(order, item)
        return Reply(f"There is nothing to retry. {_status(order, item).text}")
    events: list[e.Event] = [e.Resumed(item=item.id, afresh=True)]
    if item.pull and item.is_stuck:  # the forge may have refused its last text
        events.append(transitions.promise("pull", item.id))
    return Reply("Starting afresh.", events, feedback=order.text)


def _abandon(order: Order, item: Item) -> Reply:
    events = transitions.close(item, "abandoned", f"abandoned by {order.comment.author}", say=False)
    first = "" if item.parent else "; in an issue, reopen the issue first"
    return Reply(f"Abandoned. `/loop go` reopens it{first}.", events)


def _verified(order: Order, item: Item) -> Reply:
    delivery, by = item.delivery, order.comment.author
    has_moved = delivery and order.services.origin.heads.get(delivery.branch) != delivery.head
    if has_moved or (delivery and order.comment.created < int(item.shown_at)):
        return Reply(OUTDATED)
    if not delivery or not delivery.proof or not awaits_a_person(delivery.proof):
        return Reply("Nothing here is waiting for a person's confirmation.")
    text = f"Confirmed in the name of {mention(by)}. The pull request will follow."
    return Reply(text, [e.Confirmed(item=item.id, by=by, digest=delivery.proof.digest)])


_ON_AN_ITEM: dict[str, Callable[[Order, Item], Reply]] = {
    "stop": _stop,
    "retry": _retry,
    "abandon": _abandon,
    "verified": _verified,
    "status": _status,
}
