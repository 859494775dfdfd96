"""A backtest in words, for a terminal and as JSON."""

import textwrap
from collections import Counter
from statistics import median

from msgspec.structs import asdict

from loopbot.core.backtest import Backtest, LeftOut, Tried
from loopbot.core.text import count, one_line
from loopbot.render.report.plain import aligned
from loopbot.render.report.tables import Cell, Column, Headline, Table, duration
from loopbot.render.text import money

TITLE = "loopbot backtest"
_NOT_IN_JSON = ("real_diff", "own_diff", "offer")
_BIASES = (
    "A commit's message can give the fix away, as an issue would not. That flatters the figure.",
    "A model may have seen a public commit, and its fix, in training. That flatters it too.",
    "The real tests may demand what the task never said, such as a name or a message. That counts against it.",
    "Only commits that came with a test are tried, and those may be the tidier part of the work.",
)
_LIMITS_OF_THE_PROOF = (
    "These commits were accepted, so this shows what the proof refuses, and not what it catches.",
    "A held commit is not refused: it waits for a person, as with `verify --allow` or `/loop verified`.",
)


def as_json(backtest: Backtest) -> dict[str, object]:
    commits = map(asdict, backtest.commits)
    return {
        "commits": [{name: each[name] for name in each if name not in _NOT_IN_JSON} for each in commits],
        "tried": len(backtest.commits),
        "solved": backtest.solved,
        "verified": backtest.verified,
        "verified_but_unsolved": backtest.verified_but_unsolved,
        "would_merge": backtest.would_merge,
        "would_merge_unsolved": backtest.would_merge_unsolved,
        "usd": backtest.usd,
        "left_out": backtest.left_out,
        "not_reached": backtest.not_reached,
        "stopped": backtest.stopped or None,
        "caveats": caveats(backtest),
    }


def as_text(backtest: Backtest) -> str:
    summary = "\n".join(f"  {each.label:23}{each.value:10} {each.note}" for each in headlines(backtest))
    parts = [f"{TITLE}: {extent(backtest)}", summary]
    parts += [aligned(table(backtest))] if backtest.commits else []
    parts += _listed("WHY", [f"{each.commit[:7]}  {each.detail}" for each in backtest.commits if each.detail])
    left_out = [f"{e.commit[:7]}  {one_line(e.subject, 80)} — {e.reason}" for e in backtest.left_out]
    parts += _listed("LEFT OUT", left_out)
    parts += _listed("READ WITH CARE", caveats(backtest)) if backtest.commits else []
    return "\n\n".join(filter(None, parts))


def result_line(result: Tried | LeftOut) -> str:
    if isinstance(result, LeftOut):
        return f"left out: {one_line(result.reason, 160)}"
    return ", ".join(filter(None, (result.outcome, result.tier, grade(result))))


def grade(tried: Tried) -> str:
    return "" if tried.solved is None else "solved" if tried.solved else "unsolved"


def extent(backtest: Backtest) -> str:
    parts = [f"{count(len(backtest.commits), 'commit')} tried"]
    parts += [f"{len(backtest.left_out)} left out"] if backtest.left_out else []
    parts += [f"{len(backtest.not_reached)} not reached"] if backtest.not_reached else []
    return ", ".join(parts) + (" · the proof alone" if backtest.proof_only else "")


def caveats(backtest: Backtest) -> list[str]:
    return list(_LIMITS_OF_THE_PROOF if backtest.proof_only else _BIASES)


def headlines(backtest: Backtest) -> list[Headline]:
    commits, verified = backtest.commits, backtest.verified
    if not commits:
        return []
    at_v2 = sum((each.tier or "") >= "V2" for each in commits)
    proved = Headline("Verified", f"{verified} of {len(commits)}", f"{at_v2} at V2")
    if backtest.proof_only:
        outcomes = Counter(each.outcome for each in commits)
        others = sum(each.refused for each in backtest.left_out)
        also = f"; also {others} of those left out" if others else ""
        held = Headline("Held", f"{outcomes['held']} of {len(commits)}", "passed, with a tier pending")
        why_refused = f"a guard or a gate failed{also}"
        return [proved, held, Headline("Refused", f"{outcomes['refused']} of {len(commits)}", why_refused)]
    turns, seconds = median(each.turns for each in commits), median(each.seconds for each in commits)
    typical = f"the median commit took {turns:g} turns and {duration(seconds)}"
    wrong = f"{backtest.verified_but_unsolved} of {verified}"
    return [
        Headline("Solved", f"{backtest.solved} of {len(commits)}", "the real commit's tests pass"),
        proved,
        Headline("Verified but unsolved", wrong, "the proof passed, and the real tests do not"),
        Headline(
            "Would merge",
            f"{backtest.would_merge} of {len(commits)}",
            f"{backtest.would_merge_unsolved} of those unsolved",
        ),
        Headline("Cost", money(backtest.usd), typical),
    ]


def table(backtest: Backtest) -> Table:
    def row(tried: Tried) -> tuple[Cell, ...]:
        cost = "unknown" if tried.usd is None else money(tried.usd)
        model = () if backtest.proof_only else (grade(tried), str(tried.turns), cost)
        start = (tried.commit[:7], tried.outcome, tried.tier or "none")
        return (*start, *model, duration(tried.seconds), one_line(tried.subject, 80))

    model = (Column("Real tests"), Column("Turns", numeric=True), Column("Cost", numeric=True))
    columns = [Column("Commit"), Column("Outcome"), Column("Tier"), *(() if backtest.proof_only else model)]
    columns += [Column("Time", numeric=True), Column("Subject")]
    return Table("Commits", tuple(columns), list(map(row, backtest.commits)))


def _listed(title: str, lines: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(110, "  ", " " * 11, break_long_words=False, break_on_hyphens=False)
    return ["\n".join([title, *map(wrapper.fill, lines)])] if lines else []
