"""Commit messages. On the ledger a change's subject is always conventional, since it holds the agreed kind."""

import re
import textwrap
from collections.abc import Sequence

from loopbot.core.contract import Contract, Finish
from loopbot.core.settings.config import Config
from loopbot.core.text import one_line
from loopbot.core.tier import Kind, Tier
from loopbot.core.verdict import Assessed, Raised
from loopbot.render.text import plain

_KINDS = "feat|fix|refactor|test|docs|chore|perf|deps|build|ci|style"
_CONVENTIONAL = re.compile(rf"(?i)(?:{_KINDS})(\([^)]{{1,30}}\))?(!)?:\s*")
_SIGN_OFF = re.compile(r"(?i)\s*signed-off-by:")


def subject(proposed: str, kind: Kind) -> str:
    """A conventional subject whose type is the agreed one, whatever the builder called it."""
    line = one_line(proposed)
    found = _CONVENTIONAL.match(line)
    scope, breaking = found.groups("") if found else ("", "")
    start = "chore(deps)" if kind == "deps" else f"{kind}{scope}"
    return one_line(plain(f"{start}{breaking}: {line[found.end() if found else 0 :]}"), 100)


def styled(conventional: str, config: Config) -> str:
    found = _CONVENTIONAL.match(conventional) if config.commit.subject == "plain" else None
    return (found and plain(conventional[found.end() :])) or conventional


def of_the_harness(what: str, config: Config, after: str = "") -> str:
    """A plain one repeats the subject that it comes after, which has whatever the team's rule asks for."""
    lower = what[0].lower() + what[1:]
    if config.commit.subject == "conventional":
        return f"chore: {lower}"
    return f"{styled(after, config)} ({lower})" if after else what


def with_asides(
    words: Finish, contract: Contract, criteria: Sequence[Assessed], raised: Sequence[Raised]
) -> str:
    summary, amends, planned = words.summary, words.amends, contract.decisions_by_number
    asides = {
        "Nobody has tested:": [each.criterion for each in criteria if each.untested],
        "The planner decided:": [planned[number] for number in planned if number not in amends],
        "The builder decided otherwise:": list(amends.values()),
        "The evaluator found:": [each.text for each in raised],
    }
    lists = ("\n".join([lead, *(f"- {line}" for line in lines)]) for lead, lines in asides.items() if lines)
    return "\n\n".join([summary, *lists])


def message(title: str, summary: str, run: str, item: str = "", tier: Tier | None = None) -> str:
    """Only the harness signs off."""
    wrapper = textwrap.TextWrapper(72, break_long_words=False, break_on_hyphens=False)
    lines = [wrapper.fill(line) for line in summary.splitlines() if not _SIGN_OFF.match(line)]
    facts = {"Loop-Item": item, "Loop-Tier": tier, "Loop-Run": run}
    trailers = "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
    return "\n\n".join(filter(None, (title, plain("\n".join(lines)).strip(), trailers))) + "\n"
