"""Planning: from a request to a contract, and to its go-ahead or the wait for one."""

import glob
from functools import partial

from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.core.commands import MAX_CHARACTERS
from loopbot.core.contract import Contract, Question
from loopbot.core.events import Approved, Planned
from loopbot.core.markers import marker_of
from loopbot.core.text import count, one_line, shorten
from loopbot.loop import transitions
from loopbot.loop.decide import needs_go_ahead
from loopbot.loop.intake.commands import is_operator
from loopbot.loop.posting import outbox
from loopbot.loop.results import Fail, Wait
from loopbot.loop.work.brief import brief
from loopbot.loop.work.context import Context
from loopbot.loop.work.prototype import keep_prototype
from loopbot.loop.work.rivals import rivals
from loopbot.loop.work.start import Start
from loopbot.proof import paths
from loopbot.render import briefs, comments
from loopbot.sandbox.install.installer import Recipe
from loopbot.studio.reinstalling import manifests_among
from loopbot.studio.vetting import FEWEST_CRITERIA, objection_to

MOST_STRANGERS = 20  # of their comments, the latest


def plan(context: Context, start: Start) -> Wait | Fail | None:
    """See that the item has an approved contract. None if it has; otherwise the step's result."""
    item, task = context.item, context.task
    if item.approved:
        return if_altered(context)
    notes_read = item.notes_due  # whatever comes meanwhile
    try:
        answer = _ask_planner(context, start)
    except NoResult as failure:
        return transitions.fail_attempt(item, str(failure), context.config.limits.attempts)
    if isinstance(answer, Question):
        return transitions.ask(item, answer, notes_read)
    # The task's own criteria stand. With several milestones, the last inherits them.
    if task and len(answer.milestones) <= 1:
        criteria = (*answer.criteria, *map(context.services.as_prose, task.accept))
        distinct = {_gist(each): each for each in criteria}
        answer = replace(answer, criteria=list(distinct.values()))
    if item.source:
        answer = _with_the_update(context, start, answer)
    planned = propose(context, answer, notes_read)
    must_wait = needs_go_ahead(item, context.config)
    text = comments.restatement(answer, planned.rev, item.contract, context.unseen_images, must_wait)
    posted = transitions.tell(item, text, planned.rev)
    if must_wait:
        return Wait(f"rev-{planned.rev} needs a go-ahead", [planned, posted])
    context.checkpoint([planned, approval(context, planned), *([posted] if item.kind == "issue" else [])])
    if item.kind == "issue":
        outbox.flush(context.services)  # while there is still time to stop it
    return None


def _with_the_update(context: Context, start: Start, contract: Contract) -> Contract:
    """Whatever the planner says, it is proved as an update, and the update's manifests are in scope."""
    changed = [each.path for each in context.store.changes(start.base, start.code)]
    theirs = [
        f"/{glob.escape(path)}" for path in changed if paths.is_manifest(path) and path not in contract.scope
    ]
    criteria = [*contract.criteria, "The update that was asked for is made, and not taken back or bypassed."]
    scope = list(dict.fromkeys([*contract.scope, *theirs]))
    return replace(contract, kind="deps", scope=scope, criteria=criteria, measures=[], covers=[])


def propose(context: Context, contract: Contract, notes_read: int = 0) -> Planned:
    """The item's next revision. Its text is attached to the ledger, for people."""
    item, rev = context.item.id, context.item.rev + 1
    title = f"Contract rev-{rev} ({contract.digest})"
    text = briefs.sections({title: briefs.contract_text(contract), "Budget": _budget(context)})
    context.services.ledger.attach(f"items/{item}/contract.md", text + "\n")
    context.say(f"Contract rev-{rev} ({contract.kind}): {contract.objective}")
    accept = [*map(context.services.as_prose, context.task.accept)] if context.task else None
    return Planned(item=item, rev=rev, contract=contract, notes_read=notes_read, accept=accept)


def approval(context: Context, planned: Planned) -> Approved:
    """For what needs no go-ahead: a task on the base branch, or an operator's own issue or request."""
    by = context.item.author if context.item.kind == "request" else ""
    return Approved(item=planned.item, rev=planned.rev, digest=planned.contract.digest, by=by)


def failing_gate(context: Context) -> str:
    checked = context.services.ledger.state.checked
    return briefs.data("gate output", checked.evidence) if checked and context.item.kind == "repair" else ""


def if_altered(context: Context) -> Fail | None:
    item = context.item
    if not item.is_altered:
        return None
    why = (
        f"rev-{item.rev} on the ledger is not the plan that {item.approved_by} approved, so it is not built. "
        "If a later release wrote it, upgrade loopbot. Otherwise restore its `planned` line, or abandon the item."
    )
    return Fail(why, transitions.stuck(item, why, []))


def _ask_planner(context: Context, start: Start) -> Contract | Question:
    item, task, base = context.item, context.task, start.base
    parts = {
        "Task": briefs.request(item, task),
        "The failing gate": failing_gate(context),
        "Others in the thread": _bystanders(context),
        "Open pull requests that may cover this task": rivals(context),
        f"Your last plan, rev-{item.rev}": briefs.contract_text(item.contract) if item.contract else "",
        **briefs.conversation(item),
        "Budget for the build": _budget(context),
    }
    studio, manifests = context.studio, manifests_among(context.base_tree.blobs, context.config)
    fewest = FEWEST_CRITERIA - (len(task.accept) if task else 0)
    vet = partial(objection_to, studio=studio, commit=base, fewest_criteria=fewest)
    with studio.lend(base, manifests=manifests) as (tools, workspace):
        # Now, while the SDK is still being imported, and before a broken `setup` could cost a turn.
        context.collector.installer.prepared(Recipe(base))
        answer = roles.plan(context.model, tools, brief(context, parts), vet)
        tools.close_shell()
        if isinstance(answer, Contract):
            keep_prototype(context, workspace, start)
        return answer


def _gist(criterion: str) -> str:
    """Two criteria that quote examples are the same only if those are, to the letter and the space."""
    has_an_example = any(mark in criterion for mark in "`\"'")
    return (criterion.strip() if has_an_example else one_line(criterion, 10_000).casefold()).rstrip(".")


def _budget(context: Context) -> str:
    limits = context.config.limits
    money = f" and ${limits.usd_per_run:g}" if limits.usd_per_run else ""
    return f"{limits.attempts} attempts of {limits.turns} turns; {limits.minutes:g} minutes{money} a run."


def _bystanders(context: Context) -> str:
    """What the ledger does not hold: strangers' comments, and anything from before the item was queued."""
    services, item, home = context.services, context.item, context.item.home
    thread = services.ledger.state.unheard(home, services.forge.comments(home)) if home else []
    said = [each for each in thread if not marker_of(each.body)]
    strangers = [each for each in said if not is_operator(services.forge, context.config, each.author)]
    # With no go-ahead, nobody would catch a misled plan.
    is_unwatched = item.kind == "issue" and not needs_go_ahead(item, context.config)
    left_out = {each.id for each in (strangers if is_unwatched else strangers[:-MOST_STRANGERS])}
    lines = [f"{count(len(left_out), 'comment')} by others than maintainers, left out."] if left_out else []
    for each in said:
        if each.id not in left_out:
            limit = 2000 if each in strangers[-MOST_STRANGERS:] else MAX_CHARACTERS
            lines.append(
                briefs.data(
                    f"comment by {each.author or 'a deleted user'}", services.as_prose(each.body), limit
                )
            )
    return shorten("\n".join(lines), MAX_CHARACTERS)
