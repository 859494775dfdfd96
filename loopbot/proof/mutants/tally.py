"""Which changed lines do the tests hold in place? Break each a little, and see whether a test notices."""

import time
from collections import defaultdict

from msgspec.structs import replace

from loopbot.core.evidence import Mutants, Survivor
from loopbot.core.secrets import scrub
from loopbot.core.tier import NEEDS_RED_THEN_GREEN
from loopbot.proof import paths
from loopbot.proof.change import File, text_of
from loopbot.proof.collect import Collector
from loopbot.proof.judge.red_green import green_run
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import is_code
from loopbot.proof.languages.language import RUBBISH
from loopbot.proof.mutants.hunt import Fate, Hunt
from loopbot.proof.mutants.mutant import Mutant
from loopbot.proof.mutants.plan import Undoes, in_turns, mutants_in, to_mutate
from loopbot.proof.mutants.source import Source
from loopbot.proof.run import Tree
from loopbot.proof.terms import Terms

QUICK_SUITE = 0.3  # of the time that is left; a slower one confirms survivors only at the end
PLANNING = 0.25  # of the time for mutants, at most
WHOLE_FILE = "with this whole file replaced by rubbish"
_TOOLS = ("/script/", "/scripts/", "/tools/", "/hack/", "/ci/", "/bench*/", "/fuzz*/", "/profiler/")
_SETTINGS = ("requirements/", "/*.in", "/*.toml", "/*.y*ml", "/*.json", "/*.cfg", "/*.ini", "/*.nix")


def try_mutants(trial: Trial, collector: Collector, seconds: float, went_red: bool) -> Mutants:
    deadline = time.monotonic() + seconds
    mutants, unread = _plan(trial, _undoes(trial.terms, went_red), time.monotonic() + seconds * PLANNING)
    tally = _Tally(trial, collector, deadline)
    while waiting := [mutant for mutant in mutants if tally.is_open(mutant)]:
        for mutant in filter(tally.is_open, waiting):
            tally.try_out(mutant)
        tally.confirm()  # which may open lines again
    return tally.result(unread)


def _undoes(terms: Terms, went_red: bool) -> Undoes:
    """Old code that is meant to pass says nothing by passing."""
    if terms.is_a_refactoring:
        return "no hunk"
    return "every hunk" if went_red or terms.kind in NEEDS_RED_THEN_GREEN else "no rewrite"


def _plan(trial: Trial, undoes: Undoes, deadline: float) -> tuple[list[Mutant], int]:
    """The files take turns, the pinned ones first, and then the smallest. Also how many there was no time to read."""
    files = to_mutate(trial.change, trial.suite.source, trial.config)
    pinned = {file.path for file in files if paths.matches(file.path, trial.config.pinned)}
    found = {}
    for file in sorted(files, key=lambda file: (file.path not in pinned, file.size)):
        if time.monotonic() < deadline:
            undone: Undoes = "every hunk" if file.path in pinned else undoes
            found[file.path] = mutants_in(trial.change.store, file, undone)
    first = in_turns(group for path, group in found.items() if path in pinned)
    rest = in_turns(group for path, group in found.items() if path not in pinned)
    return [*first, *rest], len(files) - len(found)


class _Tally:
    """The mutants' fates so far."""

    def __init__(self, trial: Trial, collector: Collector, deadline: float) -> None:
        self._trial, self._progress, self._deadline = trial, collector.progress, deadline
        self._files: dict[str, File] = {file.path: file for file in trial.change.files}
        runs = [green_run(trial, each) for each in trial.focused]
        greens = {run: trial.observe("V2", run, "change") for run in runs}
        focused = [run for run, outcome in greens.items() if outcome.ok and outcome.named("passed")]
        whole = [trial.run_of(gate, trial.suite.head) for gate in trial.gates("v1")]
        self._focused = Hunt(trial, collector.runner, focused, deadline)
        self._suite = Hunt(trial, collector.runner, whole, deadline)
        self._fates: dict[Mutant, Fate] = {}
        self._survivors: defaultdict[str, dict[Mutant, Survivor]] = defaultdict(dict)
        self._loaded: set[str] = set()  # files whose breaking the tests have noticed

    def is_open(self, mutant: Mutant) -> bool:
        is_settled = any(mutant.line in each.settles for each in self._survivors[mutant.path])
        return mutant not in self._fates and not is_settled

    def try_out(self, mutant: Mutant) -> None:
        if not self._focused.is_usable:
            self._note(mutant, self._fate_of(mutant, self._suite))
            return
        fate = self._fate_of(mutant, self._focused)
        self._note(mutant, fate, unconfirmed=True)
        left = self._deadline - time.monotonic()
        if fate is Fate.SURVIVED and self._suite.seconds <= left * QUICK_SUITE:
            self._confirm(mutant)

    def confirm(self) -> None:
        for survivors in list(self._survivors.values()):
            for mutant in [mutant for mutant, survivor in survivors.items() if survivor.unconfirmed]:
                if mutant in survivors:
                    self._confirm(mutant)

    def result(self, unread: int) -> Mutants:
        fates = list(self._fates.values())
        survived = [each for survivors in self._survivors.values() for each in survivors.values()]
        survived = [each for each in survived if not self._is_an_untested_tool(each)]
        return Mutants(
            caught=fates.count(Fate.CAUGHT),
            not_built=fates.count(Fate.NOT_BUILT),
            not_tried=fates.count(Fate.NOT_TRIED) + unread,
            survived=sorted(survived, key=lambda each: (each.path, each.line)),
        )

    def _is_an_untested_tool(self, survivor: Survivor) -> bool:
        """A project's own scripts, and the settings of its tools, seldom have tests. Its maintainers know that."""
        is_pinned = paths.matches(survivor.path, self._trial.config.pinned)
        is_a_tool = paths.matches(survivor.path, (*_TOOLS, *_SETTINGS))
        return is_a_tool and not is_pinned and survivor.change == WHOLE_FILE

    def _confirm(self, mutant: Mutant) -> None:
        if (fate := self._fate_of(mutant, self._suite)) is not Fate.NOT_TRIED:
            self._note(mutant, fate)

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
        path, size = survivor.path, len(self._files[survivor.path].new)
        rubbish = replace(survivor, start=0, end=size, text=RUBBISH, settles=range(size + 2))
        self._loaded.add(path)
        if self._fate_of(rubbish, self._suite, must_parse=False) is Fate.SURVIVED:
            self._survivors[path].clear()
            self._survivors[path][rubbish] = Survivor(path, survivor.line, WHOLE_FILE)

    def _fate_of(self, mutant: Mutant, hunt: Hunt, must_parse: bool = True) -> Fate:
        if time.monotonic() >= self._deadline:
            return Fate.NOT_TRIED
        change, file = self._trial.change, self._files[mutant.path]
        assert file.after
        original = text_of(file.new)
        text = mutant.applied_to(original)
        if must_parse and text and not Source(file.path, text).root and Source(file.path, original).root:
            return Fate.NOT_BUILT
        content = None
        if text is not None:
            content = change.store.blob(text.encode(errors="surrogateescape"), file.after.mode)
        tree = Tree(change.head, ((file.path, content),), is_a_mutant=True)
        self._progress.doing(f"mutant: {mutant.path}:{mutant.line} {mutant.change}")
        fate = hunt.fate_of(tree)
        if fate is Fate.CAUGHT and text is None and is_code(file.path):
            return Fate.NOT_BUILT  # whatever imports it must fail
        could_lift_a_hold = fate is Fate.CAUGHT and paths.matches(file.path, self._trial.config.pinned)
        return hunt.fate_of(tree) if could_lift_a_hold else fate  # it may have been a flake
