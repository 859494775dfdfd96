"""Before a build: is the base branch green, red, or is the set-up at fault?"""

import re
from contextlib import suppress

from msgspec.structs import replace

from loopbot.core.errors import BrokenBase, LimitReached
from loopbot.core.events import Checked, Event, Queued, Waiting
from loopbot.core.events.entry import SETUP
from loopbot.core.events.state import State
from loopbot.core.text import one_line
from loopbot.core.threads import Check
from loopbot.ledger.ledger import Draft
from loopbot.loop import transitions
from loopbot.loop.base import Base, collector_for, remember
from loopbot.loop.decide import suspects
from loopbot.loop.facts import Facts
from loopbot.loop.intake.pulls import heeded_checks
from loopbot.loop.intake.undo import offer_a_revert
from loopbot.loop.posting import outbox
from loopbot.loop.services import Services
from loopbot.render.text import block
from loopbot.system.signals import watched

MOST_FAILING, MOST_LOGS = 200, 20
_ONLY_HERE = (
    "The check {check} ran the same on this commit, and passed. Give the sandbox what it has, with `env` or `services`, "
    "or list the tests under `quarantine`. Here,"
)
_REPAIR = "Make this gate pass again by mending the cause. It is the change's red, so no new test is needed."
_BROKEN = "The gates cannot judge {branch} in this set-up, so no task is started."
_REMEDY = "`loopbot doctor` runs the same commands, and with `--fix` has a model mend the settings."


def check_base(services: Services, base: Base, facts: Facts, draft: Draft) -> None:
    """Run the gates, and add what follows. A broken set-up is said on the forge, and raised."""
    from loopbot.proof.baseline import Health, health  # an idle run needs none

    branch, config, collector = base.branch, base.config, collector_for(services, base)
    services.progress.say(f"Checking {branch} at {base.commit[:7]}.")
    with services.time_limit(config):
        found = health(base.commit, collector)
    checks = heeded_checks(services, config, base.commit) if found.state == "red" else []
    if witness := _one_that_ran(services, checks, found.failing):
        found = Health("setup", f"{_ONLY_HERE.format(check=witness.name)} {found.evidence}")
    remember(services, base, base.commit)
    checked = Checked(
        fingerprint=facts.fingerprint,
        health=found.state,
        evidence=found.evidence,
        failing=[one_line(test, 300) for test in found.failing[:MOST_FAILING]],
        others_go_on=found.others_go_on,
    )
    if _is_newly_red(draft.state, checked) and facts.can_branch and suspects(draft.state, facts.now):
        in_time = watched(services.seconds_left(config) / 2)
        with suppress(LimitReached), in_time:  # a repair follows if none is found
            offer_a_revert(
                services, base, found.evidence, lambda tree: health(tree, collector).state == "green", draft
            )
    if found.state != "setup":
        return draft.add(*_consequences(draft.state, checked, branch))
    services.ledger.transact(lambda draft: draft.add(*_consequences(draft.state, checked, branch)))
    outbox.flush(services)
    raise BrokenBase(_BROKEN.format(branch=branch), f"{_REMEDY}\n{found.evidence}")


def _is_newly_red(state: State, checked: Checked) -> bool:
    last = state.checked
    was_red = last and last.health == "red" and last.fingerprint == checked.fingerprint
    return checked.health == "red" and not was_red


def _one_that_ran(services: Services, checks: list[Check], failing: list[str]) -> Check | None:
    """A green check may be of the docs. It speaks for what fails here only if its log names all of that."""
    names = [re.split(r": |::| > ", each)[-1] for each in failing]
    if not names or any(check.state != "passed" for check in checks):
        return None
    logs = ((check, services.forge.log_tail(check)) for check in checks[:MOST_LOGS])
    return next((check for check, log in logs if all(name in log for name in names)), None)


def _consequences(state: State, checked: Checked, branch: str) -> list[Event]:
    last = state.checked
    is_news = not last or replace(last, at=0, evidence="") != replace(checked, at=0, evidence="")
    events: list[Event] = [checked] if is_news else []
    moot_kinds = {"green": ("setup", "repair", "revert"), "red": ("setup",), "setup": ()}[checked.health]
    for item in state.open_items:
        if item.kind in moot_kinds and not (item.claim or item.following_up or item.reopened):
            why = f"The gates run on {branch} again, so this is no longer needed."
            events += transitions.close(item, "done", why)
    open_kinds = {item.kind for item in state.open_items}
    repair = f"repair-{checked.fingerprint[:7]}"
    is_new = checked.health == "red" and not state.given_up.issuperset(checked.failing)
    if is_new and open_kinds.isdisjoint(("repair", "revert")) and repair not in state.items:
        events.append(Queued(item=repair, kind="repair", title=f"Repair {branch}", text=_REPAIR))
    if checked.health == "setup" and "setup" not in open_kinds and is_news:
        body = f"{_BROKEN.format(branch=branch)} {_REMEDY}\n\n{block(checked.evidence)}"
        events.append(Queued(item=SETUP, kind="setup", title="loopbot's set-up is broken"))
        events.append(transitions.promise("comment", SETUP, body=body))
        if SETUP in state.items and state.items[SETUP].closed == "abandoned":
            events.append(
                Waiting(item=SETUP, on="retry", why="the last settings that it proposed were declined")
            )
    return events
