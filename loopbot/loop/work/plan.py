"""The plan step: from a request to a contract, and to its go-ahead or the wait for one."""

from msgspec.structs import replace

from loopbot.agent import roles
from loopbot.agent.conversation import NoResult
from loopbot.core.contract import Contract, Question
from loopbot.core.events import Approved, Planned
from loopbot.core.markers import marker_of
from loopbot.core.text import one_line
from loopbot.loop import claim, outbox
from loopbot.loop import transitions as endings
from loopbot.loop.decide import needs_go_ahead
from loopbot.loop.job import Job
from loopbot.loop.work import brief as orient
from loopbot.records import briefs, comments


def plan(job: Job, base: str) -> bool:
    """True if the contract may be built now."""
    item, task = job.item, job.task
    notes_read = len(item.notes)
    parts = {
        "Task": briefs.request(item, task),
        "The failing gate": failing_gate(job),
        "Others in the thread": _bystanders(job),
        f"Your last plan, rev-{item.rev}": briefs.contract_text(item.contract) if item.contract else "",
        **briefs.conversation(item),
        "Budget for the build": _budget(job),
    }
    # Now, while the SDK is still being imported, and before a broken `setup` could cost a turn.
    job.workspace.prepare(base, trusted=base == job.base)
    try:
        with orient.open_tools(job, job.workspace, base, writable=False) as tools:
            answer = roles.plan(
                job.session, tools, orient.brief(job, job.workspace, parts), len(task.accept) if task else 0
            )
    except NoResult as failure:
        endings.fail_run(job, str(failure))
        return False
    if isinstance(answer, Question):
        endings.ask(job, answer, notes_read)
        return False

    if (
        task and not answer.milestones[1:]
    ):  # the task's own criteria stand; with milestones, the last inherits them
        criteria = {
            one_line(each, 10_000).casefold().rstrip("."): each for each in (*answer.criteria, *task.accept)
        }
        answer = replace(answer, criteria=list(criteria.values()))
    rev = agree(job, answer, notes_read)
    if needs_go_ahead(job.item, job.config):
        outbox.tell(job, job.item, comments.restatement(answer, rev), rev)
        job.end("waiting", f"rev-{rev} needs a go-ahead")
        return False
    approve(job)
    claim.save(job)
    return True


def agree(job: Job, contract: Contract, notes_read: int = 0) -> int:
    item = job.item
    job.ledger.add(Planned(item=item.id, rev=item.rev + 1, contract=contract, notes_read=notes_read))
    parts = {
        f"Contract rev-{item.rev} ({contract.digest})": briefs.contract_text(contract),
        "Budget": _budget(job),
    }
    job.ledger.write(job.item_file("contract.md"), briefs.sections(parts) + "\n")
    job.progress.say(f"Contract rev-{item.rev} ({contract.kind}): {contract.objective}")
    return item.rev


def approve(job: Job) -> None:
    """For what needs no go-ahead: a task on the default branch, or an operator's own request."""
    item = job.item
    assert item.contract
    by = item.author if item.kind == "request" else ""
    job.ledger.add(Approved(item=item.id, rev=item.rev, digest=item.contract.digest, by=by))


def failing_gate(job: Job) -> str:
    checked = job.state.checked
    return briefs.data("gate output", checked.evidence) if checked and job.item.kind == "repair" else ""


def _budget(job: Job) -> str:
    limits = job.config.limits
    money = f" and ${limits.usd_per_run:g}" if limits.usd_per_run else ""
    return f"{limits.attempts} attempts of {limits.turns} turns; {limits.minutes:g} minutes{money} a run."


def _bystanders(job: Job) -> str:
    """What the ledger does not hold: strangers' comments, and anything from before the item was queued."""
    home, heard = job.item.home, job.state.heard
    said = (
        [c for c in job.forge.comments(home) if c.id not in heard and not marker_of(c.body)] if home else []
    )
    return "\n".join(
        briefs.data(f"comment by {c.author or 'a deleted user'}", c.body, 2000) for c in said[-20:]
    )
