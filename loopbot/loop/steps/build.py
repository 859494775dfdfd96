"""The build step: from a task, an issue or a red default branch to a new pull request."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from loopbot.core.contract import Contract, Finish, NoChange
from loopbot.core.events import Event, Performed, Published
from loopbot.core.evidence import Proof
from loopbot.core.threads import Pull
from loopbot.core.tier import kind_of
from loopbot.loop import transitions
from loopbot.loop.results import Close, Fail, Result, Ship, Wait
from loopbot.loop.unpublished import Judged
from loopbot.loop.watcher import look_for_stop
from loopbot.loop.work.attempt import ENDS_AN_ATTEMPT, end_attempt, open_attempt
from loopbot.loop.work.context import Context
from loopbot.loop.work.land import land
from loopbot.loop.work.plan import approval, failing_gate, plan, propose
from loopbot.loop.work.publish import first_commit, new_delivery, next_branch, ship
from loopbot.loop.work.rounds import see_through
from loopbot.loop.work.start import Start, for_new_branch
from loopbot.render import comments


def make_change(
    context: Context, start: Start, briefing: Mapping[str, str], publish: Callable[[Judged, Proof], Ship]
) -> Result | NoChange:
    """Plan, build, prove, evaluate, publish. A failed attempt starts afresh, until the item is stuck."""
    if held_up := plan(context, start):
        return held_up
    while True:
        try:
            with open_attempt(context, start, briefing) as attempt:
                judged, proof = see_through(context, start, attempt)
        except ENDS_AN_ATTEMPT as ending:
            if result := end_attempt(context, start, ending):
                return result
        else:
            look_for_stop(context.services, context.config, context.claim)
            return publish(judged, proof)


def build(context: Context) -> Result:
    start = for_new_branch(context)
    if start is None:
        events = transitions.close(context.item, "abandoned", "The branch that this builds on is gone.")
        return Close("the branch that it builds on is gone", events)
    branch, open_already = next_branch(context)
    if open_already:
        return _adopt(context, start, open_already)

    def publish(work: Judged, proof: Proof) -> Ship:
        delivery = first_commit(context, start, branch, work, proof)
        had_feedback = any(each.is_feedback for each in work.criteria)
        reply = comments.reply(work.finish.all_replies) if had_feedback else ""
        told = [transitions.tell(context.item, reply)] if reply and context.item.thread else []
        as_pull = ship(context, delivery, None, *told, notes_read=work.notes_read)
        return land(context, start, work, proof, as_pull) if context.config.deliver == "push" else as_pull

    result = make_change(context, start, {"The failing gate": failing_gate(context)}, publish)
    return _unchanged(context, result.reason) if isinstance(result, NoChange) else result


def _unchanged(context: Context, reason: str) -> Close | Fail:
    """Nothing about "no change" can be proved, so a task stays unticked and gets an issue that says why."""
    item = context.item
    if item.kind == "repair":  # the gate has just said otherwise
        evidence = f"The gate still fails, and the builder changed nothing: {reason}"
        return transitions.fail_attempt(item, evidence, context.config.limits.attempts)
    text = comments.no_change(reason)
    if item.kind == "task" and not item.following_up:
        text += "\n\nThe task is left unticked. Tick it if you agree, or reword it to have it tried again."
    events: list[Event] = [transitions.tell(item, text)]
    if item.home is None:
        events.append(transitions.promise("close", item.id))  # the issue that telling opens
    events += transitions.close(item, "done", "needed no change, says the builder", say=False)
    return Close(f"closed with no change: {reason}", events)


def _adopt(context: Context, start: Start, found: Pull) -> Wait:
    """Take on a pull request that the ledger does not know. It has no tier until a refresh proves it."""
    item, task, origin = context.item, context.task, context.services.origin
    head, as_prose = origin.heads[found.branch], context.services.as_prose
    events: list[Event] = []
    if not item.approved:
        fork_point = origin.merge_base(start.base, head) or start.base
        paths = [change.path for change in context.store.changes(fork_point, head)]
        criteria = [*map(as_prose, task.accept)] if task and task.accept else [item.title]
        contract = Contract(item.title, kind_of([found.title]) or "chore", paths or ["/"], criteria)
        planned = propose(context, contract)
        events += [planned, approval(context, planned)]
    delivery = new_delivery(context, start, found.branch, Finish(as_prose(found.title), ""), None)
    events.append(Published(item=item.id, delivery=replace(delivery, head=head)))
    events.append(Performed(item=item.id, id="", pull=found.number, url=found.url))  # no promise, so no id
    return Wait(f"adopted {found.url}", events, run_again=True)
