"""The sweep step: look for drift and propose work. It never implements, and runs once per state of the code."""

from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Contract, Finish
from loopbot.core.events import Closed, Swept
from loopbot.core.text import count, one_line, some_lines
from loopbot.loop.results import Close, Ship
from loopbot.loop.work.brief import brief
from loopbot.loop.work.context import Context
from loopbot.loop.work.plan import approval, propose
from loopbot.loop.work.prove import prove
from loopbot.loop.work.publish import commit, fit_to_publish, new_delivery, next_branch, ship
from loopbot.loop.work.start import Start
from loopbot.render import briefs, commits


def sweep(context: Context, fingerprint: str) -> Ship | Close:
    if context.item.contract is None:
        found, swept = _ask_sweeper(context), Swept(fingerprint=fingerprint)
        if not found:
            closed = Closed(item=context.item.id, state="done", why="found nothing")
            return Close("the sweep found nothing new", [swept, closed], is_idle=True)
        scope = [context.config.backlog_path]
        planned = propose(context, Contract("Propose these tasks, and do none.", "chore", scope, found))
        context.checkpoint([swept, planned, approval(context, planned)])

    assert context.item.contract
    base, titles = context.base.commit, context.item.contract.criteria
    start = Start(context.base.branch, base, base)
    subject = commits.of_the_harness(f"Propose {count(len(titles), 'task')}", context.config)
    finish = Finish(subject, briefs.bullets(titles), proposals=titles)
    branch, _ = next_branch(context, can_adopt=False)
    delivery = new_delivery(context, start, branch, finish, prove(context, start))
    head = commit(context, start, base, delivery, delivery.finish, [base])
    return ship(context, replace(delivery, head=head), expected=None)


def _ask_sweeper(context: Context) -> list[str]:
    tasks = context.base.tasks.values()
    listed = [task.title for task in tasks if not task.done] + sorted(context.services.ledger.state.proposed)
    parts = {"Listed or proposed already": some_lines([f"- {one_line(title, 120)}" for title in listed], 60)}
    try:
        with context.studio.lend(context.base.commit) as (tools, _):
            found = roles.sweep(context.model, tools, brief(context, parts)).proposals
    except NoResult:
        return []
    in_backlog = {task.title.casefold() for task in tasks}
    fresh = [title for title in found if one_line(title).casefold() not in in_backlog]
    return fit_to_publish(context, Finish("", "", proposals=fresh)).proposals
