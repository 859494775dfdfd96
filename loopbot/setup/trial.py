"""The judge of the settings: everything is run where work would start, as a proof would run it."""

from collections.abc import Iterator

from loopbot.core.settings.packages import all_gates
from loopbot.core.threads import Diagnosis
from loopbot.proof.collect import Collector
from loopbot.setup import gates, languages, readiness
from loopbot.setup.canaries import try_canaries
from loopbot.setup.focused import try_focused
from loopbot.setup.inventory import Inventory
from loopbot.setup.litter import look_for_litter
from loopbot.setup.pages import try_the_app


def try_settings(head: str, collector: Collector) -> Iterator[Diagnosis]:
    for found in readiness.get_ready(head, collector):
        yield found
        if found.state == "failed":
            return
    has_failed = False
    for found in gates.try_gates(head, collector):
        yield found
        has_failed |= found.state == "failed" and found.name != "v0"
    if has_failed:  # the rest would only say the same again, and slowly
        return
    suites = {gate: collector.outcome(head, gate, head) for gate in all_gates(collector.config, "v1", "v2")}
    inventory = Inventory(collector.store, head, collector.config)
    yield from try_focused(head, suites, inventory, collector)
    yield from try_canaries(head, suites, inventory, collector)
    yield from languages.try_each(head, suites, inventory, collector)
    yield from look_for_litter(head, collector)
    yield from try_the_app(head, collector)
