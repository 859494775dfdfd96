"""What a person did that could mean several things. loopbot asks, and closes, builds and pushes nothing."""

from msgspec.structs import replace

from loopbot.core.events import Event, Matter, Queued, Suspended, Unsuspended
from loopbot.core.events.item import Item
from loopbot.core.task import Task
from loopbot.core.wording import says_the_same
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.decide import is_red
from loopbot.loop.facts import PullFacts
from loopbot.loop.item_history import BY_PEOPLE, has_commits_by_people
from loopbot.loop.presence import is_still_there
from loopbot.loop.reverts import taken_back
from loopbot.loop.services import Services
from loopbot.render import comments

_ASKED_ONCE = ("revert", "done before")  # of what is past, so only a person ends the wait


def is_reworded(item: Item, task: Task) -> bool:
    return not task.done and not says_the_same(item.title, task.title)


def about_its_task(services: Services, base: Base, item: Item) -> Suspended | None:
    """Its task says something else now, or is missing for a reason that may not be its withdrawal."""
    if item.kind != "task" or item.following_up or item.reopened:
        return None
    if task := base.tasks.get(item.id):
        title = services.as_prose(task.title)
        why = f"Its task seems to have a new title: {title}"
        question = Suspended(item=item.id, about="reworded", why=why, target=task.name, title=title)
        return question if is_reworded(item, task) else None
    if item.parent:  # its task comes of that one's, and so does its fate
        return None
    path, delivery = base.config.backlog_path, item.delivery
    if base.may_hide_tasks or (item.thread is not None and base.mentions(item.title)):
        why = f"Its task can no longer be read from {path}. {base.backlog_fault}".strip()
        return Suspended(item=item.id, about="backlog", why=why)
    head = services.origin.heads.get(delivery.branch) if delivery else None
    if delivery and head and has_commits_by_people(services.origin, replace(delivery, head=head)):
        why = f"Its task has left {path}, but its branch holds a person's commit."
        return Suspended(item=item.id, about="backlog", why=why)
    return None


def ask_or_lift(services: Services, base: Base, item: Item, found: PullFacts | None) -> list[Event]:
    """Suspend the item while a question about it is open, and ask that once."""
    questions = _about_its_pull(services, base, item, found) if found else []
    questions += filter(None, [about_its_task(services, base, item)])
    question = next((each for each in questions if (each.about, each.target) not in item.waived), None)
    last = item.suspension
    if question is None:
        return [Unsuspended(item=item.id)] if last and last.about not in _ASKED_ONCE else []
    if last and (last.about in _ASKED_ONCE or (last.about, last.target) == (question.about, question.target)):
        return []
    return [question, transitions.tell(item, comments.suspended(question))] if item.thread else [question]


def _about_its_pull(services: Services, base: Base, item: Item, found: PullFacts) -> list[Suspended]:
    reasons: dict[Matter, str] = {}
    target = found.pull.base
    if found.pull.state == "merged":
        why = f"Its pull request was merged into {target}, and {base.branch} lacks it."
        reasons["merged elsewhere"] = why
    if found.is_retargeted and not (item.has_outgrown_its_stack and target == base.branch):
        reasons["target"] = f"Its pull request now goes into {target}, where it has not been proved."
    if found.is_uprooted:
        reasons["history"] = f"The history of {target} was rewritten, and its branch holds the old one."
    elif undone := _undone_on_its_branch(services, base, item, found):
        reasons["undone"] = f"A person took back its change to {undone[0]}, and now its checks fail."
    elif edited := _in_conflict_by_people(services, base, found):
        reasons["edited"] = f"A person edited {edited[0]} on its branch, which now conflicts with {target}."
    return [
        Suspended(item=item.id, about=about, why=why, target=target if about == "target" else "")
        for about, why in reasons.items()
    ]


def _undone_on_its_branch(services: Services, base: Base, item: Item, found: PullFacts) -> list[str]:
    """Only where the builder would be set to work on it unasked."""
    if not (found.target and is_red(item, found)) or item.unread:
        return []
    services.origin.merge_base(found.target, found.head)  # deepens a shallow history
    span = f"{found.target}..{found.head}"
    return taken_back(services.origin, span, lambda path: not base.config.is_bookkeeping(path))


def _in_conflict_by_people(services: Services, base: Base, found: PullFacts) -> list[str]:
    """Bookkeeping in conflict is made anew from the base's, which would drop what they wrote."""
    theirs = ("--no-merges", *BY_PEOPLE, f"{found.target}..{found.head}")
    bookkeeping = filter(base.config.is_bookkeeping, found.conflicts)
    return [path for path in bookkeeping if services.origin.store.finds_a_commit(*theirs, "--", path)]


def about_merged_work(services: Services, base: Base, item: Item, task: Task) -> list[Event]:
    """For an open task whose item was merged. One that a person only unticked is new work."""
    assert item.landed
    queued = Queued(item=item.id, kind="task", title=item.title, task=task.name)
    if not item.ticked and is_reworded(item, task):
        title = services.as_prose(task.title)
        why = f"“{item.title}” was merged and is not yet ticked, but its task is now “{title}”."
        question = Suspended(item=item.id, about="done before", why=why, title=title)
    elif (
        item.ticked
        and task.actionable
        and not is_still_there(services.origin, item.landed, base.commit, base.config)
    ):
        why = f"Its change was on {base.branch} and has been taken back or rewritten, and its task is open."
        question = Suspended(item=item.id, about="revert", why=why)
    else:
        return []
    return [queued, question, transitions.promise("comment", item.id, body=comments.suspended(question))]
