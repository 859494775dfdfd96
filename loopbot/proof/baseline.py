"""Whether a commit is green, red, or cannot be judged in this set-up."""

from typing import Literal

from loopbot.core.config import Config
from loopbot.core.errors import SetupFailed
from loopbot.core.text import shorten
from loopbot.core.tokens import redact
from loopbot.proof.gates import Gates, is_missing_a_program


def health(commit: str, config: Config, gates: Gates) -> tuple[Literal["green", "red", "setup"], str]:
    """Red means that a gate failed twice running. The text is the evidence."""
    for command in (*config.gates.v0, *config.gates.v1):
        try:
            outcome = gates.run(commit, command, trusted=True)
        except SetupFailed as error:
            return "setup", redact(str(error))
        if not (outcome.ok or outcome.ran_nothing):
            missing = is_missing_a_program(outcome)
            broken = (missing and not outcome.named("failed")) or (outcome.problem and outcome.exit == 0)
            evidence = redact(f"`{command}` {outcome.fault}.\n{shorten(outcome.output, 4000)}")
            return "setup" if broken else "red", evidence
    return "green", ""
