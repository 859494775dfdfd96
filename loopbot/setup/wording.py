"""Words that several checks of the settings share."""

from loopbot.core.text import shorten
from loopbot.core.tokens import redact

OUTPUT_CHARACTERS = 2000
OR_PROTECT = "If loopbot is to leave that part alone, list it under `protected`."
TOOLCHAINS = "The sandbox has what `tools` lists, and the toolchains on PATH."


def with_output(fault: str, output: str) -> str:
    return redact(f"{fault}\n{shorten(output.strip(), OUTPUT_CHARACTERS)}".strip())
