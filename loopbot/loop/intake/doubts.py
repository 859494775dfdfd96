"""What a person did that could mean several things. loopbot asks, and closes, builds and pushes nothing."""

from loopbot.core.events import Event, Matter, Queued, Suspended, Unsuspended
from loopbot.core.item import Item
from loopbot.core.task import Task
from loopbot.loop import transitions
from loopbot.loop.base import Base
from loopbot.loop.facts import PullFacts
from loopbot.loop.landings import how_it_reopened
from loopbot.loop.services import Services
from loopbot.records import comments


def may_be_hidden(base: Base, item: Item) -> bool:
    """Its task is not among those that were read, and may be there all the same."""
    if item.kind != "task" or item.id in base.tasks or item.following_up or item.reopened:
        return False
    return base.may_hide_tasks or (item.thread is not None and base.mentions(item.title))


def after_doubts(services: Services, base: Base, item: Item, found: PullFacts | None) -> list[Event]:
    """Suspend the item while there is one, and say so once."""
    doubts = _doubts(services.default_branch, base, item, found)
    doubt = next((each for each in doubts if (each.about, each.target) not in item.waived), None)
    last = item.suspension
    if doubt is None:
        return [Unsuspended(item=item.id)] if last and last.about != "revert" else []
    if last and (last.about == "revert" or (last.about, last.target) == (doubt.about, doubt.target)):
        return []
    return [doubt, transitions.tell(item, comments.doubt(doubt))] if item.thread else [doubt]


def _doubts(default_branch: str, base: Base, item: Item, found: PullFacts | None) -> list[Suspended]:
    reasons: dict[Matter, str] = {}
    target = found.pull.base if found else ""
    if found and found.pull.state == "merged":
        reasons["merged elsewhere"] = (
            f"Its pull request was merged into {target}, and {default_branch} lacks it."
        )
    if found and found.is_retargeted:
        reasons["target"] = f"Its pull request now goes into {target}, where it has not been proved."
    if found and found.is_uprooted:
        reasons["history"] = f"The history of {target} was rewritten, and its branch holds the old one."
    if may_be_hidden(base, item):
        reasons["backlog"] = (
            f"Its task can no longer be read from {base.config.backlog_path}. {base.backlog_fault}".strip()
        )
    return [
        Suspended(item=item.id, about=about, why=why, target=target if about == "target" else "")
        for about, why in reasons.items()
    ]


def after_revert(services: Services, base: Base, item: Item, task: Task) -> list[Event]:
    """For a task that was done and is open again. One that a person only unticked is new work."""
    backlog = base.config.backlog_path
    if how_it_reopened(services.origin, task.id, item.landed or [], backlog, base.commit) == "unticked":
        return []
    why = f"Its change was on {services.default_branch} and has been taken back, so its task is open again."
    doubt = Suspended(item=item.id, about="revert", why=why)
    queued = Queued(item=item.id, kind="task", title=item.title)
    return [queued, doubt, transitions.promise("comment", item.id, body=comments.doubt(doubt))]
