"""Does any test load the source that the change edits? Make those files fail on load, and see."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed
from loopbot.core.evidence import Finding
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import tested_by
from loopbot.core.text import count
from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.judge.observations import Observations
from loopbot.proof.judge.reruns import RUNS_TO_SEE_A_PASS, Reruns
from loopbot.proof.judge.trial import Trial
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import Outcome
from loopbot.proof.run import Run, Tree
from loopbot.proof.suite import Suite

INSTALLED_COPY = "If the tests load an installed copy, install the project as editable, under `setup`."


def must_be_loaded(
    trial: Trial, went_red: bool, is_seen_loaded: Callable[[list[File]], bool]
) -> Iterator[Finding]:
    files = edited_code(trial)
    others = [file for file in trial.suite.source if file not in files and not paths.is_document(file.path)]
    if not files or (went_red and not others):  # then only these can have made the difference
        return
    if all(trial.on_change("V1", gate).ran_nothing for gate in trial.gates("v1")):
        return  # that has a hold of its own
    if not (is_seen_loaded(files) or loads_any(trial, files)):
        more = f", nor {count(len(files) - 1, 'other edited file')}" if len(files) > 1 else ""
        message = f"is loaded by no test{more}: they pass when it is made to fail on load. {INSTALLED_COPY}"
        yield Finding("not-loaded", files[0].path, message, "holds")


def loads_any(trial: Trial, files: list[File]) -> bool:
    passes = {run: trial.on_change("V1", run.gate) for run in runs(trial, files)}
    return any(notices(trial.seen, run, passed, trial.suite) for run, passed in passes.items())


def runs(trial: Trial, files: list[File]) -> list[Run]:
    """The gates of the edited packages come first."""
    tree = failing_on_load(trial.suite.head, files)
    edited = {tested_by(trial.config, file.path) for file in files}
    gates = sorted(trial.gates("v1"), key=lambda gate: gate.package not in edited)
    return [replace(trial.run_of(gate, tree), is_meant_to_fail=True) for gate in gates] if files else []


def failing_on_load(tree: Tree, files: list[File]) -> Tree:
    return tree.with_files({file.path: language_of(file.path).failing_on_load(file.new) for file in files})


def notices(seen: Observations, run: Run, passed: Outcome, suite: Suite) -> bool:
    """Whether the gate, which passed on the whole files, now does not. A flake is no sign of that."""
    run = replace(run, left_out=passed.failed_names)
    try:
        outcome = seen.results[run]
    except SetupFailed:
        return True  # the tests get what it builds
    if outcome.timed_out or outcome.out_of_memory:
        outcome = seen.of(run)
    results = outcome.results_as_in(passed, loosely=True)
    failed = [test for test in outcome.named("failed") if test not in passed.symptoms]
    is_lost = any(results.get(test, "skipped") == "skipped" for test in passed.named("passed"))
    if not outcome.names_its_failures:
        return is_lost or not (outcome.ok or outcome.ran_nothing)
    return bool(Reruns(seen, run, suite).until_passed(failed, 2 if len(failed) > 3 else RUNS_TO_SEE_A_PASS))


def edited_code(trial: Trial) -> list[File]:
    files = edited_code_in(trial.suite, trial.config)
    return [file for file in files if not paths.matches(file.path, trial.terms.allow)]


def edited_code_in(suite: Suite, config: Config) -> list[File]:
    files = [file for file in suite.source if file.after and file.after.mode.startswith("100")]
    return [file for file in files if paths.is_source(file.path, config) and file.new != file.old]
