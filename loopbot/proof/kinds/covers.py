"""The proof of `test`: the change's tests catch mutants of `covers` that the base's tests miss."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle, islice
from typing import Literal

from msgspec.structs import astuple, replace

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Covered, Finding, Survivor
from loopbot.core.secrets import scrub
from loopbot.core.settings.config import Config
from loopbot.core.text import count, in_a_row
from loopbot.git.store import Changed, Store
from loopbot.proof import paths
from loopbot.proof.change import read_files, text_of
from loopbot.proof.collect import Collector
from loopbot.proof.coverage.carriers import probed
from loopbot.proof.coverage.probes import Probes
from loopbot.proof.identity import function_of, in_words
from loopbot.proof.judge.red_green import green_run
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.lines.edited import Edited
from loopbot.proof.mutants.hunt import Breakage, Fate, Hunt, Passes, passes_of
from loopbot.proof.mutants.mutant import Mutant
from loopbot.proof.mutants.plan import breakage_of, in_turns, mutants_in
from loopbot.proof.outcome import Outcome

MOST_FILES = 20
ENOUGH = 10  # mutants that only the new tests catch
LEAST_MINUTES = 2  # whatever `limits.mutant_minutes` says, since these are the proof
CONTROL_RUNS = 4

_Result = Literal["gained", "caught before", "missed", "not built", "not tried"]


class _Unfit(Exception):
    """No mutant could show anything."""


def sources_under(store: Store, commit: str, globs: list[str], config: Config) -> list[Changed]:
    return [
        Changed(path, None, blob)
        for path, blob in store.listing(commit).items()
        if blob.mode.startswith("100") and paths.matches(path, globs) and paths.is_source(path, config)
    ]


def as_wholly_new(store: Store, sources: list[Changed]) -> list[Edited]:
    """Those that can be parsed. All their lines count."""
    return [each for file in read_files(store, sources) if (each := Edited(store, file)).new.root]


def try_the_covers(trial: Trial, collector: Collector) -> tuple[Covered | None, list[Finding]]:
    if not trial.terms.covers:
        message = "The contract has no `covers`, so nothing shows that the new tests can fail."
        return None, [Finding("covers", "", message, "note")]
    try:
        covered = _Comparison(trial, collector).make()
    except _Unfit as why:
        return None, [Finding("covers", "", str(why), "holds")]
    if covered.gained:
        return covered, []
    tried = f"{count(len(covered.missed), 'mutant')} failed no assertion of theirs"
    tried += f", the old tests catch {covered.caught_before:,} too" if covered.caught_before else ""
    tried += f", and {covered.not_tried:,} were not tried in the time" if covered.not_tried else ""
    message = f"The new tests catch nothing in {in_a_row(covered.paths, 3)} that the old ones miss: {tried}."
    return covered, [Finding("covers", "", message, "holds")]


class _Comparison:
    def __init__(self, trial: Trial, collector: Collector) -> None:
        self._trial, self._stage, suite = trial, collector.stage, trial.suite
        minutes = max(trial.config.limits.mutant_minutes, LEAST_MINUTES)
        self._hunt = Hunt(trial, collector, min(minutes * 60, 2 * trial.terms.spare_seconds))
        whole = passes_of(trial, (trial.run_of(gate, suite.head) for gate in trial.gates("v1")))
        own = passes_of(trial, (green_run(trial, gate) for gate in trial.focused))
        self._new = own if own and not suite.support and all(each.ok for each in own.values()) else whole
        self._old = passes_of(trial, (trial.run_of(gate, suite.old_tests()) for gate in trial.gates("v1")))
        self._changed = {file.path: file for file in suite.source}
        self._in_the_suite = whole

    def make(self) -> Covered:
        files = {each.path: each for each in self._fit_files()}
        mutants = self._mutants(list(files.values()))
        found: defaultdict[_Result, list[Survivor]] = defaultdict(list)

        def work_for(mutant: Mutant) -> Callable[[], _Result]:
            return self._try(mutant, files[mutant.path])

        for mutant, result in self._hunt.in_order(mutants, lambda _: len(found["gained"]) < ENOUGH, work_for):
            found[result].append(
                Survivor(mutant.path, mutant.line, scrub(mutant.change, self._trial.terms.secrets))
            )
        untried = len(mutants) - sum(len(found[result]) for result in found if result != "not tried")
        gained, missed = (sorted(each, key=astuple) for each in (found["gained"], found["missed"]))
        return Covered(list(files), gained, len(found["caught before"]), missed, untried)

    def _fit_files(self) -> list[Edited]:
        trial, covers = self._trial, list(self._trial.terms.covers)
        if not (trial.suite.whole or trial.suite.inline):
            raise _Unfit("The change adds or edits no test.")
        sources = sources_under(trial.change.store, trial.change.head, covers, trial.config)
        if len(sources) > MOST_FILES:
            raise _Unfit(f"`covers` names {len(sources):,} files, and at most {MOST_FILES} can get mutants.")
        files = as_wholly_new(trial.change.store, sources)
        if not files:
            raise _Unfit(f"`covers` names no source that mutants can be made of: {in_a_row(covers, 5)}.")
        loaded = list(filter(self._may_be_loaded, files))
        if not loaded:
            raise _Unfit(f"No new test loads {in_a_row([each.path for each in files], 5)}.")
        for each in islice(cycle(loaded), max(len(loaded), CONTROL_RUNS)):
            fate = self._fate(each, each.file.new + _as_comments(each, ["a remark"]))
            if fate in (Fate.CAUGHT, Fate.NOT_BUILT):
                raise _Unfit(f"The tests fail when only a comment is added to {each.path}.")
        return loaded

    def _may_be_loaded(self, edited: Edited) -> bool:
        """If the time has run out, its mutants will be counted as not tried."""
        unloadable = language_of(edited.path).failing_on_load(edited.file.new)
        return self._fate(edited, unloadable) is not Fate.SURVIVED

    def _fate(self, edited: Edited, content: bytes) -> Fate:
        assert edited.file.after
        return self._hunt.under(self._new, Breakage(edited.path, content, edited.file.after.mode)).fate

    def _mutants(self, files: list[Edited]) -> list[Mutant]:
        """Of the base's lines that the new tests run. Those that the old ones do not run come first."""
        store, probes = self._trial.change.store, Probes(self._stage, files)
        changed = [self._changed[each.path] for each in files if each.path in self._changed]
        own_lines = {file.path: Edited(store, file).added for file in changed}
        mutants = in_turns(mutants_in(each, "no hunk") for each in files)
        mutants = [each for each in mutants if each.line not in own_lines.get(each.path, ())]
        with_new, with_old = (self._with_probes(probes, passes) for passes in (self._new, self._old))
        self._require_indifferent(with_new, files[0].path)
        by_new, by_old = _unrun(probes, with_new), _unrun(probes, with_old)
        mutants = [each for each in mutants if each.line not in by_new.get(each.path, ())]
        return sorted(mutants, key=lambda each: each.line not in by_old.get(each.path, ()))

    def _with_probes(self, probes: Probes, passes: Passes) -> list[Outcome]:
        with suppress(SetupFailed):
            runs = (replace(probed(run, probes), left_out=each.failed_names) for run, each in passes.items())
            return [self._trial.seen.results[run] for run in runs] if probes else []
        return []

    def _require_indifferent(self, with_probes: list[Outcome], path: str) -> None:
        """Probes change the source's shape and not what it does."""
        old = {function_of(test) for each in self._old.values() for test in each.tests or ()}
        for test, failure in (pair for each in with_probes for pair in each.failures.items()):
            if function_of(test) not in old and not re.search(language_of(path).crash, failure):
                raise _Unfit(f"{in_words(test)} fails on an edit that changes no behaviour.")

    def _try(self, mutant: Mutant, edited: Edited) -> Callable[[], _Result]:
        self._trial.progress.doing(f"mutant: {mutant.path}:{mutant.line} {mutant.change}")
        if self._hunt.seconds_left <= 0:
            return lambda: "not tried"
        broken = breakage_of(mutant, edited)
        if not broken or broken.content is None:
            return lambda: "not built"
        # A test that only looks for the line in the source still finds it.
        source = edited.new
        was = source.lines[source.line_at(mutant.start) - 1 : source.line_at(mutant.end - 1)]
        broken = replace(broken, content=broken.content + _as_comments(edited, was))
        return lambda: self._compare(broken)

    def _compare(self, broken: Breakage) -> _Result:
        language = language_of(broken.path)
        seen = self._hunt.under(self._new, broken)
        if seen.fate is Fate.NOT_TRIED:
            return "not tried"
        if not any(is_a_tests_assertion(failure, broken.path) for failure in seen.failures):
            return "not built" if seen.fate is Fate.NOT_BUILT else "missed"
        for_old = broken
        if file := self._changed.get(broken.path):
            text = language.with_tests_of(text_of(broken.content or b""), text_of(file.old))
            for_old = replace(broken, content=text.encode(errors="surrogateescape"))
        if (before := self._hunt.under(self._old, for_old).fate) is not Fate.SURVIVED:
            return "not tried" if before is Fate.NOT_TRIED else "caught before"
        # After the merge only the gates run. It is also a second catch, which a flake seldom gives.
        after = self._hunt.under(self._in_the_suite, broken).fate
        return "gained" if after is Fate.CAUGHT else "not tried" if after is Fate.NOT_TRIED else "missed"


def is_a_tests_assertion(failure: str, source: str) -> bool:
    """The source's own `assert` fails under any test that calls it."""
    language = language_of(source)
    frame = re.search(language.raised_in, failure)
    is_the_sources = frame and (f"/{frame[1]}".endswith(f"/{source}") or source.endswith(f"/{frame[1]}"))
    return not (is_the_sources or re.search(language.crash, failure))


def _unrun(probes: Probes, outcomes: list[Outcome]) -> dict[str, set[int]]:
    """In the files that are seen to be loaded."""
    hits = {number for each in outcomes for number in each.reached or ()}
    unhit = probes.unhit(hits) if all(each.ok for each in outcomes) else {}
    return {path: lines for path, lines in unhit.items() if hits & probes.of_file(path)}


def _as_comments(edited: Edited, lines: list[str]) -> bytes:
    assert edited.new.grammar
    comments = "".join(f"{edited.new.grammar.comment} {line.rstrip()}\n" for line in lines)
    return f"\n{comments}".encode(errors="surrogateescape")
