"""What came of mending the settings, in values that can be shown."""

import difflib

from msgspec import Struct

from loopbot.agent.conversation import NoResult
from loopbot.agent.meter import Meter
from loopbot.core.errors import describe
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.text import count, one_line
from loopbot.render.text import money
from loopbot.setup.limits import brings_new_steps
from loopbot.setup.mend import Mending


class Account(Struct, frozen=True):
    passed: bool
    written: list[str]
    difference: str
    notes: list[str]  # the model's
    tried: list[str]
    left: list[str]
    stopped: str
    turns: int
    usd: float | None

    @property
    def effort(self) -> str:
        if not self.turns:
            return "No model was asked."
        turns, answers = count(self.turns, "turn"), count(len(self.tried), "answer")
        return f"The model took {turns} and gave {answers}, for {money(self.usd)}."


def account_of(mending: Mending, meter: Meter, written: list[str]) -> Account:
    draft, accepted, cause = mending.draft, mending.accepted, mending.stopped
    old, new = (each.text.decode("utf-8-sig", "replace").splitlines() for each in (draft, accepted or draft))
    lacking = accepted.replay.doubts if accepted else mending.left
    left = [f"{each.name}: {one_line(each.detail, 400)}" for each in lacking]
    secrets = (*draft.config.install_env, *draft.config.sandbox.env)
    if accepted and secrets and brings_new_steps(draft.config, accepted.config):
        left.append(
            f"secrets: this ran without {', '.join(secrets)}. Read `install` and `setup` before they get that."
        )
    return Account(
        passed=accepted is not None,
        written=written,
        difference="\n".join(difflib.unified_diff(old, new, CONFIG_PATH, CONFIG_PATH, lineterm="")),
        notes=accepted.notes if accepted else [],
        tried=mending.tried,
        left=left,
        stopped=str(cause) if isinstance(cause, NoResult) else describe(cause) if cause else "",
        turns=meter.tokens.requests,
        usd=meter.usd,
    )
