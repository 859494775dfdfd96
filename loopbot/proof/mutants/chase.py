"""One mutant's way through the tests: first a few files that run its line, and then the whole suite."""

from msgspec.structs import replace

from loopbot.proof import paths
from loopbot.proof.coverage.reach import Reach
from loopbot.proof.judge.red_green import green_run
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import is_code, language_of
from loopbot.proof.mutants.hunt import Breakage, Fate, Hunt, Passes, passes_of, seconds_of
from loopbot.proof.mutants.mutant import Mutant
from loopbot.system.once import Once

SLOW_SUITE_SECONDS = 2  # below this, finding out whether a few files pass alone costs more than it saves
MOST_FILES = 3


class Chase:
    def __init__(self, trial: Trial, hunt: Hunt, reach: Reach) -> None:
        self._trial, self._hunt, self._reach = trial, hunt, reach
        gates = trial.gates("v1")
        self.suite = passes_of(trial, (trial.run_of(gate, trial.suite.head) for gate in gates))
        self._own = _passing(passes_of(trial, (green_run(trial, gate) for gate in trial.focused)))
        self._others: dict[tuple[str, ...], Passes] = {}
        self._sources = {file.path: file.new for file in trial.suite.source}
        self._in_place: Once[str, bool] = Once()

    def first_tests(self, mutant: Mutant) -> list[Passes]:
        """For the main thread, since it may have to see them pass."""
        trial, own = self._trial, {file.path for file in self._trial.suite.runnable}
        found = [] if self._reach.misses_own_tests(mutant.path, mutant.line) else [self._own]
        files = [file for file in self._reach.test_files(mutant.path, mutant.line) if file.path not in own]
        key = tuple(file.path for file in files[:MOST_FILES])
        if files and key not in self._others and seconds_of(self.suite) >= SLOW_SUITE_SECONDS:
            gates = trial.focused_on(files[:MOST_FILES], trial.suite.head)
            passes = _passing({(run := green_run(trial, gate)): trial.seen.results[run] for gate in gates})
            self._others[key] = passes if seconds_of(passes) < seconds_of(self.suite) / 2 else {}
        return list(filter(None, [*found, self._others.get(key)]))

    def under_some(self, tests: list[Passes], breakage: Breakage) -> Fate:
        fates = (self._in_place_if_possible(passes, breakage) for passes in tests)
        return next((fate for fate in fates if fate is not Fate.SURVIVED), Fate.SURVIVED)

    def under_all(self, breakage: Breakage) -> Fate:
        is_laid_over = breakage.can_be_laid_over and not self._hunt.may_build
        return self._fate(self.suite, replace(breakage, is_laid_over=is_laid_over))

    def _in_place_if_possible(self, passes: Passes, breakage: Breakage) -> Fate:
        path = breakage.path
        in_place = breakage.can_be_laid_over and self._in_place.get(
            path, lambda: self._is_read_in_place(passes, breakage)
        )
        return self._fate(passes, replace(breakage, is_laid_over=in_place))

    def _is_read_in_place(self, passes: Passes, like: Breakage) -> bool:
        """The tests may run what `setup` has built from the file, or mind that the two differ."""
        source = self._sources[like.path]
        harmless = replace(like, content=source + b"\n", is_laid_over=True)
        unloadable = replace(harmless, content=language_of(like.path).failing_on_load(source))
        return not self._hunt.may_build or (
            self._hunt.under(passes, harmless).fate is Fate.SURVIVED
            and self._hunt.under(passes, unloadable).fate is not Fate.SURVIVED
        )

    def _fate(self, passes: Passes, breakage: Breakage) -> Fate:
        fate = self._hunt.under(passes, breakage).fate
        if fate is Fate.CAUGHT and breakage.content is None and is_code(breakage.path):
            return Fate.NOT_BUILT  # whatever imports it must fail
        if fate is Fate.CAUGHT and paths.matches(breakage.path, self._trial.config.pinned):
            # It could lift a hold, and may have been a flake.
            return self._hunt.under(passes, replace(breakage, is_laid_over=False)).fate
        return fate


def _passing(passes: Passes) -> Passes:
    return {run: outcome for run, outcome in passes.items() if outcome.ok and outcome.named("passed")}
