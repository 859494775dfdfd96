"""Coverage rides on runs that the judge asks for anyway. A failure with probes never counts: it is run without."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.settings.packages import Gate
from loopbot.proof.coverage.probes import Probes
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import Results, Run


class Carriers:
    """Stands between the judge and its results. The suite on the change itself is never a carrier."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._probed: dict[Run, Run] = {}
        self._is_no_news: Callable[[Gate, Outcome], bool] = lambda gate, outcome: False

    def load(self, runs: list[Run], probes: Probes, is_no_news: Callable[[Gate, Outcome], bool]) -> None:
        self._probed, self._is_no_news = {run: probed(run, probes) for run in runs}, is_no_news

    def as_made(self, run: Run) -> Run:
        return self._probed.get(run, run)

    def __getitem__(self, run: Run) -> Outcome:
        if run in self._probed:
            with suppress(SetupFailed):
                outcome = self._results[self._probed[run]]
                if outcome.ok or self._is_no_news(run.gate, outcome):
                    return outcome
        return self._results[run]


def probed(run: Run, probes: Probes) -> Run:
    return replace(run, tree=probes.within(run.tree), is_probed=True)
