"""What a run shows once it has been checked: its failure is real, hides no other, and is not the set-up's."""

from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from loopbot.core.errors import LACKS_A_FILE, BrokenSetUp, SetupFailed
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.packages import all_gates
from loopbot.proof.identity import counterparts, name_of, title_of
from loopbot.proof.outcome import CANNOT_RUN, WHOLE_GATE, Flake, Outcome, Tally
from loopbot.proof.run import Results, Run, Tree

MOST_ROUNDS = 10  # a runner that stops at its first failure shows one more each time
RUNS_TO_BLAME_THE_SET_UP = 3  # with and without, so that a flake does not


class Settled(Protocol):
    def get(self, run: Run, /) -> Outcome | None: ...

    def __setitem__(self, run: Run, outcome: Outcome, /) -> None: ...


class Observations:
    def __init__(self, config: Config, results: Results, settled: Settled, flakes: dict[str, Flake]) -> None:
        self.config, self.results, self.settled, self.flakes = config, results, settled, flakes

    def of(self, run: Run, is_no_news: Callable[[Outcome], bool] | None = None) -> Outcome:
        """Once for each run. A failure that is no news needs no confirming. Raises BrokenSetUp."""
        if outcome := self.settled.get(run):
            return outcome
        outcome = self.results[run].copy()
        if not (outcome.ok or outcome.ran_nothing or (is_no_news and is_no_news(outcome))):
            outcome = self._confirmed(run, outcome)
        if not run.is_meant_to_fail:
            if run.tree == Tree(run.base) and run.gate in all_gates(self.config, "v1"):
                self._require_sound_set_up(run, outcome)
            if outcome.names_its_failures:
                self._run_to_the_end(run, outcome)
        self.settled[run] = outcome
        return outcome

    def again(self, run: Run, first: Outcome) -> Outcome:
        """With nothing beside it, and on a plain copy if that has made a difference."""
        first.turns += 1
        return self.results[replace(run, turn=first.turns, plain=run.plain or bool(first.doubted))]

    def _confirmed(self, run: Run, first: Outcome) -> Outcome:
        was_ended = first.timed_out or first.out_of_memory
        is_final = first.names_its_failures or was_ended or first.exit in CANNOT_RUN
        if is_final and not (first.is_provisional and first.failing):
            return first
        second = self.again(replace(run, plain=run.plain or not run.is_meant_to_fail), first).copy()
        second.turns = first.turns
        if not first.is_provisional:
            return replace(second, flaky=True, output=first.output) if second.ok else second
        same = counterparts(first.named("failed"), second.tests or (), loosely=True)
        for earlier, test in same.items():
            if test in second.symptoms:
                second.tallies[test] = Tally(2, 2, first.symptoms[earlier] != second.symptoms[test])
        second.doubted = [test for test in same.values() if test not in second.symptoms]
        if second.ok and not (second.doubted or was_ended):
            second.doubted = [WHOLE_GATE]
        return second

    def _run_to_the_end(self, run: Run, outcome: Outcome) -> None:
        """Leave out what fails until the gate exits 0. What that brings to light is added to the outcome."""
        last = outcome
        for _ in range(MOST_ROUNDS):
            if last.exit == 0:
                outcome.explained = True
                return
            left_out = outcome.failed_names
            last = self.again(replace(run, left_out=left_out), outcome)
            is_ignored = any(name_of(test) in left_out for test in last.symptoms)
            if is_ignored or _skips_a_namesake(outcome, last):
                return
            outcome.add(last)
            if not (last.ok or last.names_its_failures):
                outcome.fails_without_them = True
                return

    def _require_sound_set_up(self, run: Run, outcome: Outcome) -> None:
        """Where the base's tests fail, try them as CI would run them: after every gate, and with a whole install."""
        if not outcome.failing or outcome.timed_out:
            return
        in_order = list(dict.fromkeys(all_gates(self.config, "v0", "v1")))
        as_in_ci = replace(run, after=tuple(in_order[: in_order.index(run.gate)]))
        if as_in_ci != run and self._mends(as_in_ci, run, outcome):
            others = ", ".join(str(gate) for gate in as_in_ci.after if gate not in run.after)
            reason = f"On the base, {run.gate} passes only after {others}, whose files are thrown away."
            remedy = f"Move the command that builds from `gates` to `setup` in {CONFIG_PATH}."
            raise BrokenSetUp(reason, remedy)
        if self.config.install_from and self._mends(replace(run, in_full=True), run, outcome):
            reason = f"On the base, {run.gate} fails for lack of what `install` makes."
            raise BrokenSetUp(reason, LACKS_A_FILE)

    def _mends(self, other: Run, run: Run, outcome: Outcome) -> bool:
        mended = outcome.failing
        for _ in range(RUNS_TO_BLAME_THE_SET_UP):
            try:
                still = self.again(other, outcome).failing
            except SetupFailed:
                return False
            mended = set() if WHOLE_GATE in still else mended - still
            if not (mended and (mended := mended & self.again(run, outcome).failing)):
                return False
        return True


def _skips_a_namesake(first: Outcome, last: Outcome) -> bool:
    """Some runners are told by title alone, and could leave out a test that no run has reached."""
    titles, reached = set(map(title_of, first.symptoms)), counterparts(last.tests or (), first.tests or ())
    skipped = [test for test in last.named("skipped") if title_of(test) in titles]
    return any(test not in reached for test in skipped)
