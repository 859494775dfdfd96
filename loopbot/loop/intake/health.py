"""Before a build: is the default branch green, red, or is the set-up at fault?"""

from loopbot.core.errors import UsageError
from loopbot.core.events import Checked, Event, Queued
from loopbot.core.state import State
from loopbot.loop import outbox, transitions
from loopbot.loop.base import Base, gates_for
from loopbot.loop.facts import Facts
from loopbot.loop.services import Services
from loopbot.records.text import block

_REPAIR = "Make this gate pass again by mending the cause. It is the change's red, so no new test is needed."
_BROKEN = "The gates cannot judge {branch} in this set-up, so no model is called."
_REMEDY = "Install what is missing or mend the settings; `loopbot doctor` runs the same commands."


def check_base(services: Services, base: Base, facts: Facts) -> list[Event]:
    """Run the gates, and return what follows. A broken set-up is said on the forge, and raised."""
    from loopbot.proof.baseline import health  # an idle run needs none

    branch, config, gates = services.default_branch, base.config, gates_for(services, base)
    services.progress.say(f"Checking {branch} at {base.commit[:7]}.")
    with services.time_limit(config):
        found, evidence = health(base.commit, config, gates)
    if found == "red" and {check.state for check in services.forge.checks(base.commit)} == {"passed"}:
        found, evidence = "setup", f"The forge's own checks pass on this commit, but here {evidence}"
    services.ledger.attach(*gates.passes(base.commit))
    checked = Checked(fingerprint=facts.fingerprint, health=found, evidence=evidence)
    if found != "setup":
        return _consequences(services.ledger.state, checked, branch)
    services.ledger.transact(lambda draft: draft.add(*_consequences(draft.state, checked, branch)))
    outbox.flush(services)
    raise UsageError(_BROKEN.format(branch=branch), f"{_REMEDY}\n{evidence}")


def _consequences(state: State, checked: Checked, branch: str) -> list[Event]:
    last = state.checked
    is_news = not last or (last.fingerprint, last.health) != (checked.fingerprint, checked.health)
    events: list[Event] = [checked] if is_news else []
    moot_kinds = {"green": ("setup", "repair"), "red": ("setup",), "setup": ()}[checked.health]
    for item in state.open_items:
        if item.kind in moot_kinds and not item.claim and not item.following_up:
            why = f"The gates run on {branch} again, so this is no longer needed."
            events += transitions.close(item, "done", why)
    open_kinds = {item.kind for item in state.open_items}
    repair = f"repair-{checked.fingerprint[:7]}"
    if checked.health == "red" and "repair" not in open_kinds and repair not in state.items:
        events.append(Queued(item=repair, kind="repair", title=f"Repair {branch}", text=_REPAIR))
    if checked.health == "setup" and "setup" not in open_kinds and is_news:
        body = f"{_BROKEN.format(branch=branch)} {_REMEDY}\n\n{block(checked.evidence)}"
        events.append(Queued(item="setup", kind="setup", title="loopbot's set-up is broken"))
        events.append(transitions.promise("comment", "setup", body=body))
    return events
