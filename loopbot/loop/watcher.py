"""Looking for `/loop stop` during a step. No other job may be running to read the thread."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from loopbot.core.errors import NotFound, ServiceError, Stopped
from loopbot.core.settings.config import Config
from loopbot.core.threads import Ref
from loopbot.loop.claim import Claim
from loopbot.loop.intake.threads import from_operators
from loopbot.loop.services import Services

CLOCK_SKEW_SECONDS = 60


def look_for_stop(services: Services, config: Config, claim: Claim) -> None:
    """Raises Stopped if the work is no longer wanted."""
    with suppress(ServiceError):  # the work goes on, and the next look may do better
        services.origin.look()
        services.ledger.load()
        state = services.ledger.state
        claim.require(state)
        item, since = state.items[claim.item], claim.event.at - CLOCK_SKEW_SECONDS
        for thread in {ref for ref in (item.home, item.thread) if ref}:
            if _says_stop(services, config, thread, since):
                raise Stopped("an operator asked it to stop")


def _says_stop(services: Services, config: Config, thread: Ref, since: float) -> bool:
    try:
        new = services.ledger.state.unheard(thread, services.forge.comments(thread), since)
    except NotFound:  # the item's other thread may still be there
        return False
    said = from_operators(services, config, new, takes_feedback=True)
    return any(command.verb in ("stop", "abandon") for _, each in said for command in each.commands)


def watcher(services: Services, config: Config, claim: Claim) -> Callable[[], None]:
    """The same look, for a thread of its own. It connects on first use."""
    own_services = cache(services.for_another_thread)
    return lambda: look_for_stop(own_services(), config, claim)
