"""The rows, their targets, and how they are printed."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.peers.contenders import CLAUDE_CODE, FLOOR, LOOPBOT, MINI, Contender

CONTENDERS = (LOOPBOT, FLOOR, MINI, CLAUDE_CODE)

Figures = Mapping[Contender, float]


@dataclass(frozen=True)
class Target:
    """A bound on loopbot's figure, or on its ratio to another contender's."""

    bound: float
    of: Contender | None = None
    at_least: bool = False

    def judge(self, figures: Figures, unit: str) -> tuple[str, bool]:
        value = figures[LOOPBOT] / (figures[self.of] if self.of else 1)
        met = value >= self.bound if self.at_least else value <= self.bound
        said = f"{value:.2f} × {self.of.name}" if self.of else f"{value:.1f} {unit}"
        side = "at least" if self.at_least else "at most"
        return f"{said}, {side} {self.bound:g}: {'met' if met else 'MISSED'}", met


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    targets: tuple[Target, ...]


AHEAD_OF_BOTH = (Target(1, MINI), Target(1, CLAUDE_CODE))
ROWS = {
    "iteration": Row("An iteration of 8 turns", "s", (Target(1.5, FLOOR), Target(0.5, MINI))),
    "cold": Row("Cold job: install, then that", "s", AHEAD_OF_BOTH),
    "turn": Row("Each further turn", "ms", (Target(20), *AHEAD_OF_BOTH)),
    "memory": Row("Peak memory", "MB", (Target(1.3, FLOOR),)),
    "idle": Row("An idle run, beside the floor", "s", (Target(0.25, FLOOR),)),
    "bytes": Row("Sent in the 8 turns", "KB", (Target(0.2, CLAUDE_CODE),)),
    "prefix": Row("Repeated prefix in 50 turns", "%", (Target(90, at_least=True),)),
}


def show(results: Mapping[str, Figures]) -> bool:
    """True if every target is met."""
    heading = f"{'':30}" + "".join(f"{who.name:>15}" for who in CONTENDERS) + "   "
    print(f"{heading}loopbot's target")
    all_met = True
    for name, figures in results.items():
        row = ROWS[name]
        digits = 2 if row.unit == "s" else 1
        cells = (f"{figures[who]:.{digits}f} {row.unit:2}" if who in figures else "" for who in CONTENDERS)
        start = f"{row.title:30}" + "".join(f"{cell:>15}" for cell in cells)
        for target in row.targets:
            verdict, met = target.judge(figures, row.unit)
            print(f"{start:{len(heading)}}{verdict}", flush=True)
            start, all_met = "", all_met and met
    return all_met
