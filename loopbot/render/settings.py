"""What is said on the forge when a model has tried to mend the settings."""

from collections.abc import Sequence

from loopbot.core.events import Delivery
from loopbot.render.text import block, inline, quoted

HEADLINE = "New settings, which passed `doctor`"
_ABOUT = (
    "The gates could not judge the base, so a model proposed these, and loopbot ran them from nothing. "
    "They decide what every later proof means, so read them: only a person merges this. "
    "A `verify` job fails here, since it goes by the old settings."
)


def summary(checks: Sequence[str], notes: Sequence[str], left: Sequence[str], effort: str) -> str:
    parts = [block("\n".join(checks), 8000)]
    parts += ["**The model's notes**", quoted("\n".join(f"- {note}" for note in notes))] if notes else []
    parts += ["**Left**", _bullets(left)] if left else []
    return "\n\n".join([*parts, effort])


def body(delivery: Delivery) -> str:
    return "\n\n".join([f"**{HEADLINE}**, at `{delivery.head[:7]}`", _ABOUT, delivery.finish.summary])


def gave_up(tried: Sequence[str], left: Sequence[str], stopped: str, effort: str) -> str:
    parts = [
        "A model could not mend the settings, so they are as they were.",
        f"{inline(stopped)} {effort}".strip(),
    ]
    parts += ["**Tried**", _bullets(tried)] if tried else []
    parts += ["**Left**", _bullets(left)] if left else []
    return "\n\n".join([*parts, "Mend them yourself, or give it a hint here and comment `/loop retry`."])


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {inline(line)}" for line in lines)
