"""The file of steps that are left for a person to check. A tick counts only for the change that it was made for."""

import re

from loopbot.core.events.entry import Entry
from loopbot.core.evidence import Proof
from loopbot.render.text import inline

_HEADING = re.compile(r"(?m)^## .*\(`([\w-]+)`\)\s*$")
_BOX = re.compile(r"(?m)^[ \t]*(?:[-*+]|\d+[.)]) +\[(.{0,2})\]")


def with_steps(text: str, entry: Entry, proof: Proof) -> str:
    """Those that this change's section has already stay as a person left them."""
    held = [f for f in proof.findings if proof.pending and f.effect == "holds" and f.rule != "human-check"]
    steps = [f"- [ ] {inline(f'{finding.path} {finding.message}')}\n" for finding in held]
    box, by = ("x", f" (confirmed by {inline(proof.confirmed_by)})") if proof.confirmed_by else (" ", "")
    steps += [f"- [{box}] {inline(step, 1000)}{by}\n" for step in proof.human_checks]
    if not steps:
        return text
    source = f"For `{entry.delivery.branch}`, of {entry.delivery.day}:\n\n"
    text = text.removesuffix("\n") + "\n"
    if source not in text:
        return f"{text}\n## {inline(entry.title)} (`{entry.item}`)\n\n{source}{''.join(steps)}"
    above, _, below = text.partition(source)
    section = below.partition("\n## ")[0] + "\n"
    return above + source + "".join(step for step in steps if step[6:] not in section) + below


def checked_by_hand(queue: bytes) -> list[str]:
    """Items in whose last section a person has ticked every step."""
    parts = _HEADING.split(queue.decode(errors="replace"))
    last = dict(zip(parts[1::2], parts[2::2], strict=True))
    return [item for item, steps in last.items() if set(_BOX.findall(steps.lower())) == {"x"}]
