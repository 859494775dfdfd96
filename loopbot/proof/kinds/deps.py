"""The proof of `deps`: the new versions break the old code, and the change mends that."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from loopbot.core.errors import SetupFailed, Unavailable
from loopbot.core.evidence import Finding, Update
from loopbot.core.settings.packages import Gate
from loopbot.core.text import one_line
from loopbot.proof.collect import Collector
from loopbot.proof.judge import loading
from loopbot.proof.judge.reruns import RUNS_TO_SEE_A_PASS
from loopbot.proof.judge.trial import Trial
from loopbot.proof.kinds.installed import Installed, updates
from loopbot.proof.languages import language_of
from loopbot.proof.outcome import WHOLE_GATE, Outcome
from loopbot.proof.paths import is_manifest
from loopbot.proof.run import Run, Tree
from loopbot.sandbox.install.installer import Recipe

MOST_NAMED = 20


def try_the_update(trial: Trial, collector: Collector) -> tuple[Update | None, list[Finding]]:
    is_input = collector.installer.ecosystem.is_input
    manifests = [file for file in trial.change.files if is_manifest(file.path) or is_input(file.path)]
    if not manifests:
        return None, [
            Finding("update", "", "No manifest or lock file changes, so nothing is updated.", "note")
        ]
    is_all = len(manifests) == len(trial.suite.source) + len(trial.suite.whole)
    mixed = trial.suite.head if is_all else trial.suite.base.with_files({f.path: f.after for f in manifests})
    old, new = (_installed(tree, collector) for tree in (trial.suite.base, trial.suite.head))
    versions = [one_line(each) for each in updates(old.versions, new.versions)]
    if new.versions and not versions:
        return None, [Finding("update", "", "The same versions are installed as on the base.", "note")]
    laid_over = tuple((file.path, file.new) for file in manifests if file.after)
    control = Run(trial.suite.base, Gate(""), trial.change.base, laid_over=laid_over)
    try:
        broke = [] if is_all else list(_broken(trial, mixed, control))
        is_loaded = bool(broke) or _is_loaded(trial, _installed(mixed, collector).code_that_differs_from(old))
    except SetupFailed as error:
        if isinstance(error, Unavailable) or not _sets_up(trial, control):
            message = "The old code cannot be made ready with the new manifests: neither red nor green."
            return Update(versions[:MOST_NAMED]), [Finding("update", "", message, "note")]
        broke, is_loaded = ["setup"], True
    return Update(versions[:MOST_NAMED], broke[:MOST_NAMED], len(broke), is_loaded), []


def _installed(tree: Tree, collector: Collector) -> Installed:
    recipe = Recipe(collector.runner.commit_of(tree), tree.commit if tree.edits else "")
    return Installed(collector.installer.prepared(recipe))


def _broken(trial: Trial, mixed: Tree, control: Run) -> Iterator[str]:
    """What passes on the base, fails steadily with the new versions, and passes on the new code."""
    for gate in trial.gates("v0", "v1"):
        run = replace(trial.run_of(gate, mixed), is_meant_to_fail=True)
        red = trial.observe("V2", run, "new versions on the base")
        if not red.failing or _fails_alike(trial, control, gate, red):
            continue
        # With the base's tests, since editing a test mends nothing.
        before, after = trial.on_base(gate), trial.seen.of(trial.run_of(gate, trial.suite.old_tests()))
        was, now = (each.results_as_in(red, loosely=True) for each in (before, after))
        lost = [test for test in red.named("failed") if was.get(test) == now.get(test) == "passed"]
        if not lost and WHOLE_GATE in red.failing - before.failing - after.failing:
            lost = [WHOLE_GATE]
        most = RUNS_TO_SEE_A_PASS if len(lost) <= 3 and not red.timed_out else 2
        for test in trial.reruns(run).until_passed(lost, most):
            yield trial.suite.label(test, gate.package) if test else gate.run


def _fails_alike(trial: Trial, control: Run, gate: Gate, red: Outcome) -> bool:
    """A manifest also holds scripts and settings. If the old versions fail alike under it, the new ones are not why."""
    seen = trial.seen.results[replace(trial.run_of(gate, control.tree), laid_over=control.laid_over)]
    if red.symptoms:
        return seen.symptoms == red.symptoms
    return not seen.ok and re.sub(r"[\d.]+", "", seen.output) == re.sub(r"[\d.]+", "", red.output)


def _sets_up(trial: Trial, control: Run) -> bool:
    """With the old versions under the new manifests."""
    return all(trial.seen.results[replace(control, gate=Gate(each))].ok for each in trial.config.setup)


def _is_loaded(trial: Trial, code: dict[str, bytes]) -> bool | None:
    if not code:
        return None
    files = tuple((path, language_of(path).failing_on_load(content)) for path, content in code.items())
    for gate in trial.gates("v1"):
        run = replace(trial.run_of(gate, trial.suite.head), laid_over=files, is_meant_to_fail=True)
        if loading.notices(trial.seen, run, trial.on_change("V1", gate), trial.suite):
            return True
    return False
