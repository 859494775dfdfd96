"""Which changed lines do the tests hold in place? Break each a little, and see whether a test notices."""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from loopbot.core.evidence import Mutants, Survivor
from loopbot.core.secrets import scrub
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.proof import paths
from loopbot.proof.collect import Collector
from loopbot.proof.coverage.reach import Reach
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages.language import RUBBISH
from loopbot.proof.lines.edited import Edited, is_a_tool
from loopbot.proof.mutants.chase import Chase
from loopbot.proof.mutants.hunt import Breakage, Fate, Hunt, seconds_of
from loopbot.proof.mutants.mutant import Mutant
from loopbot.proof.mutants.plan import Undoes, breakage_of, in_turns, mutants_in
from loopbot.proof.terms import Terms

QUICK_SUITE = 0.3  # of the time that is left; a slower one confirms survivors only at the end
PLANNING = 0.25  # of the time for mutants, at most
WHOLE_FILE = "with this whole file replaced by rubbish"

_Found = tuple[Fate, bool]  # and whether the whole suite has yet to see it


def try_mutants(
    trial: Trial, collector: Collector, edited: list[Edited], reach: Reach, seconds: float, went_red: bool
) -> Mutants:
    unrun, hunt = reach.not_run, Hunt(trial, collector, seconds)
    undoes = _undoes(trial.terms, went_red)
    mutants, unread = _plan(trial, edited, undoes, lambda: hunt.seconds_left > seconds * (1 - PLANNING))
    mutants = [each for each in mutants if unrun.get(each.path, set()).isdisjoint(each.settles)]
    tally = _Tally(trial, hunt, edited, reach)
    while waiting := [mutant for mutant in mutants if tally.is_open(mutant)]:
        tally.try_out(waiting)
        tally.confirm()  # which may open lines again
    return tally.result(unread)


def _undoes(terms: Terms, went_red: bool) -> Undoes:
    """Old code that is meant to pass says nothing by passing."""
    if terms.is_a_refactoring:
        return "no hunk"
    return "every hunk" if went_red or terms.kind in NEEDS_RED_THEN_GREEN else "no rewrite"


def _plan(
    trial: Trial, files: list[Edited], undoes: Undoes, has_time: Callable[[], bool]
) -> tuple[list[Mutant], int]:
    """The files take turns, the pinned ones first, and then the smallest. Also how many there was no time to read."""
    pinned = {each.path for each in files if paths.matches(each.path, trial.config.pinned)}
    found = {}
    for each in sorted(files, key=lambda each: (each.path not in pinned, each.file.size)):
        if has_time():
            found[each.path] = mutants_in(each, "every hunk" if each.path in pinned else undoes)
    first = in_turns(group for path, group in found.items() if path in pinned)
    rest = in_turns(group for path, group in found.items() if path not in pinned)
    return [*first, *rest], len(files) - len(found)


class _Tally:
    """The mutants' fates so far."""

    def __init__(self, trial: Trial, hunt: Hunt, edited: list[Edited], reach: Reach) -> None:
        self._trial, self._hunt, self._chase = trial, hunt, Chase(trial, hunt, reach)
        self._edited = {each.path: each for each in edited}
        self._fates: dict[Mutant, Fate] = {}
        self._survivors: defaultdict[str, dict[Mutant, Survivor]] = defaultdict(dict)
        self._loaded = set(filter(reach.loads, self._edited))  # by probes, or since a breakage was noticed

    def is_open(self, mutant: Mutant) -> bool:
        is_settled = any(mutant.line in each.settles for each in self._survivors[mutant.path])
        return mutant not in self._fates and not is_settled

    def try_out(self, mutants: list[Mutant]) -> None:
        for mutant, (fate, unconfirmed) in self._hunt.in_order(mutants, self.is_open, self._first_try):
            self._note(mutant, fate, unconfirmed)

    def confirm(self) -> None:
        def is_unconfirmed(mutant: Mutant) -> bool:
            survivor = self._survivors[mutant.path].get(mutant)
            return bool(survivor and survivor.unconfirmed)

        survivors = [mutant for each in self._survivors.values() for mutant in each]
        for mutant, fate in self._hunt.in_order(survivors, is_unconfirmed, self._second_try):
            if fate is not Fate.NOT_TRIED:
                self._note(mutant, fate)

    def result(self, unread: int) -> Mutants:
        fates, config = list(self._fates.values()), self._trial.config
        survived = [each for survivors in self._survivors.values() for each in survivors.values()]
        survived = [
            each for each in survived if not (each.change == WHOLE_FILE and is_a_tool(each.path, config))
        ]
        return Mutants(
            caught=fates.count(Fate.CAUGHT),
            not_built=fates.count(Fate.NOT_BUILT),
            not_tried=fates.count(Fate.NOT_TRIED) + unread,
            survived=sorted(survived, key=lambda each: (each.path, each.line)),
        )

    def _first_try(self, mutant: Mutant) -> Callable[[], _Found]:
        chase, hunt = self._chase, self._hunt
        if hunt.seconds_left <= 0:
            return lambda: (Fate.NOT_TRIED, False)
        if not (breakage := self._breakage(mutant)):
            return lambda: (Fate.NOT_BUILT, False)
        tests = chase.first_tests(mutant)

        def work() -> _Found:
            fate = chase.under_some(tests, breakage)
            is_quick = seconds_of(chase.suite) <= hunt.seconds_left * QUICK_SUITE
            if fate is not Fate.SURVIVED or (tests and not is_quick):
                return fate, True
            confirmed = chase.under_all(breakage)
            return (fate, True) if tests and confirmed is Fate.NOT_TRIED else (confirmed, False)

        return work

    def _second_try(self, mutant: Mutant) -> Callable[[], Fate]:
        breakage = self._breakage(mutant)
        return lambda: self._chase.under_all(breakage) if breakage else Fate.NOT_BUILT

    def _breakage(self, mutant: Mutant) -> Breakage | None:
        self._trial.progress.doing(f"mutant: {mutant.path}:{mutant.line} {mutant.change}")
        return breakage_of(mutant, self._edited[mutant.path])

    def _note(self, mutant: Mutant, fate: Fate, unconfirmed: bool = False) -> None:
        self._fates[mutant], survivors = fate, self._survivors[mutant.path]
        survivors.pop(mutant, None)
        if fate is Fate.SURVIVED:
            change = scrub(mutant.change, self._trial.terms.secrets)
            survivors[mutant] = Survivor(mutant.path, mutant.line, change, unconfirmed)
            if not unconfirmed and mutant.path not in self._loaded:
                self._see_whether_loaded(mutant)
        elif fate is not Fate.NOT_TRIED:
            self._loaded.add(mutant.path)

    def _see_whether_loaded(self, survivor: Mutant) -> None:
        """The tests may run a copy of the file, or never reach it. Then one line says it all."""
        path, file = survivor.path, self._edited[survivor.path].file
        assert file.after
        self._loaded.add(path)
        if self._chase.under_all(Breakage(path, RUBBISH.encode(), file.after.mode)) is Fate.SURVIVED:
            whole = replace(survivor, settles=range(file.size + 2))
            self._survivors[path] = {whole: Survivor(path, survivor.line, WHOLE_FILE)}
