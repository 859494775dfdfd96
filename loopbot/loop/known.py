"""Backlog tasks, marked with what the checkout's own copy of the ledger says. Needs no forge."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from loopbot.core.config import LEDGER_BRANCH
from loopbot.core.item import Item
from loopbot.core.task import Task
from loopbot.core.threads import Remote
from loopbot.loop.decide import is_unstarted
from loopbot.repo.checkout import Checkout
from loopbot.repo.ledger import Ledger
from loopbot.repo.origin import Origin
from loopbot.repo.work_folder import open_work_folder


def with_states(tasks: Sequence[Task], folder: Path) -> list[Task]:
    checkout = Checkout(folder)
    tip = checkout.commit(f"origin/{LEDGER_BRANCH}") or checkout.commit(LEDGER_BRANCH)
    if not tip or checkout.partial:
        return list(tasks)
    with open_work_folder(checkout) as work_folder:
        origin = Origin(work_folder.store, Remote(str(checkout.git_dir)))
        origin.heads[LEDGER_BRANCH] = tip
        ledger = Ledger(origin)
        ledger.load()
    return [_marked(task, ledger.state.items.get(task.id)) for task in tasks]


def _marked(task: Task, item: Item | None) -> Task:
    if item is None or is_unstarted(item) or not task.actionable or item.state == "queued":
        return task
    is_decision = item.waiting is not None and item.waiting.on == "answer"
    return replace(
        task, held=f"[{item.state}] {item.why}", section="DECISIONS" if is_decision else task.section
    )
