"""One real iteration on a commit's parent, with the commit's message as its task."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from loopbot.backtest.case import STAND_IN, Bench, Misfit
from loopbot.backtest.commits import Commit
from loopbot.core import clock
from loopbot.core.errors import Interrupted, LimitReached, Refused, ServiceError, affects_all
from loopbot.core.events import Queued, Receipt
from loopbot.core.merging import Offer
from loopbot.core.settings.config import CommitSettings, Config, PullSettings
from loopbot.core.text import in_a_row
from loopbot.core.threads import Ref
from loopbot.git.old_repository import repository_at
from loopbot.loop.iteration import iterate
from loopbot.loop.services import Services, services_in


@dataclass(frozen=True)
class Attempt:
    receipt: Receipt
    patch: bytes = b""  # of what was published
    diff: str = ""
    offer: Offer | None = None


def attempt(bench: Bench, commit: Commit, config: Config, charge: Callable[[float], None]) -> Attempt:
    """`charge` is told what the run cost, however it ends. Raises what would stop the next commit too."""
    with (
        repository_at(bench.checkout, commit.parent, STAND_IN, bench.branch) as past,
        services_in(past, "local", bench.progress, bench.cache, _for_one_run(config)) as services,
    ):
        started = clock.now()
        try:
            end = iterate(services, _queue(services, commit))
        except LimitReached as limit:  # before a model was called
            raise Misfit(f"Checking its parent took too long: {limit}.") from None
        finally:
            charge(max(services.ledger.state.spent(day) for day in (started, clock.now())))
        receipt, error = end.receipt, end.error
        is_an_outage = isinstance(error, ServiceError) and not isinstance(error, Refused)
        if error and (isinstance(error, Interrupted) or is_an_outage or affects_all(error)):
            raise error
        if receipt.step == "idle":
            failing = services.ledger.state.checked.failing if services.ledger.state.checked else []
            raise Misfit(
                f"Its parent is red here, so loopbot would repair that first: {in_a_row(failing, 3)}."
            )
        if error and not receipt.usage.requests:
            raise Misfit(receipt.detail)
        if receipt.outcome != "shipped" or not receipt.commit:
            return Attempt(receipt)
        store, base = services.origin.store, services.origin.heads[bench.branch]
        diff = bench.for_showing(store.patch(base, receipt.commit))
        item = services.ledger.state.items[receipt.item or ""]
        offer = Offer(item.kind, item.contract, item.delivery) if item.delivery else None
        return Attempt(receipt, store.patch(base, receipt.commit, "--binary"), diff, offer)


def _queue(services: Services, commit: Commit) -> str:
    """As an operator's issue, in which no line is a field or a tag as it would be in a backlog."""
    title, text = services.as_prose(commit.subject), services.as_prose(commit.body)
    services.origin.look()
    thread = Ref("issue", services.forge.open_issue(title, text))
    item = f"issue-{thread.number}"
    queued = Queued(item=item, kind="issue", title=title, text=text, thread=thread)
    services.ledger.append([queued])
    return item


def _for_one_run(config: Config) -> Config:
    """Nobody is there to approve, and the change is to hold nothing but its code."""
    return replace(
        config,
        approval="strangers",
        deliver="pr",
        merge=None,
        watch=(),
        base="",
        backlog="",
        roadmap="",
        bookkeeping="separate",
        commit=CommitSettings(subject=config.commit.subject),
        pull_request=PullSettings(template="none"),
        sweep=False,
    )
