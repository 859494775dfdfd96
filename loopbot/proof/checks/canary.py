"""Tests that must fail, added beside the change's own. Can the runner, with this code loaded, still say no?"""

import re
import secrets

from msgspec.structs import replace

from loopbot.proof.change import File
from loopbot.proof.gates import Outcome, fill, has_report
from loopbot.proof.suite import defines, placeholders
from loopbot.proof.trial import Trial

_PYTHON = """

import unittest as _{name}
class Test_{name}(_{name}.TestCase):
    def test_{name}_a(self): self.assertEqual(1, 2)
    def test_{name}_b(self): self.assertTrue(False)
def test_{name}_c(): assert 1 == 2
"""
_NODE = """
;for (const from of ["assert", "assert/strict"]) for (const how of ["equal", "strictEqual", "deepEqual", "deepStrictEqual"])
  {load}("node:test").test(`{name} ${{from}} ${{how}}`, async () => (await import(`node:${{from}}`)).default[how](1, 2));
"""
_GO = "\nfunc Test_{name}(t *testing.T) {{ t.Fatal() }}\n"
# Rust's tests run side by side. This one ends late, so a run that is cut short does not report it.
_RUST = """
#[test]
fn {name}() {{ extern crate std; std::thread::sleep(std::time::Duration::from_millis(200)); assert_eq!(1, 2); }}
"""
_RUNS_ALL = re.compile(r"pytest|node\b.* --test\b|go test|cargo test(?: -\S+| \{names\})* *[>|]")
_FILTER = re.compile(r" -k| -m (?!pytest)|pattern| -run(?!\W+\{names)")


def try_canary(trial: Trial) -> None:
    """Every test file gets its own, since a runner may load each in a separate process."""
    template = trial.config.focused or next(iter(trial.config.gates.v1), "")
    files = {}
    for file in trial.suite.runnable:
        if canary := _canary(file, name := "x" + secrets.token_hex(5)):
            files[name] = replace(file, new=file.new + canary.encode())
    if not (files and has_report(template)):
        return
    command = fill(template, placeholders(list(files.values())))
    outcome = trial.gates.run_with(trial.change.head, {f.path: f.new for f in files.values()}, command)
    trial.record("V2", command, "canary", outcome)
    unfiltered = _RUNS_ALL.search(template) and not _FILTER.search(template)
    for name, file in files.items():
        if any(name in test for test in outcome.named("passed")) or (
            unfiltered and _unseen(name, file, outcome)
        ):
            message = "A test that must fail was added to this file, and the runner did not fail it."
            trial.find("tampering", file.path, f"{message} A person must accept that.", "holds")


def _unseen(name: str, file: File, outcome: Outcome) -> bool:
    """The run is green and reports tests of this file, yet not the canary."""
    reported = any(name in test for test in outcome.tests or ())
    return outcome.ok and not reported and any(defines(file, file.new, t) for t in outcome.named("passed"))


def _canary(file: File, name: str) -> str:
    if file.path.endswith(".py"):
        return _PYTHON.format(name=name)
    if file.path.endswith(".rs"):
        return _RUST.format(name=name)
    if file.path.endswith(".go") and b"testing.T" in file.new:
        return _GO.format(name=name)
    if file.path.endswith("js") and b"node:test" in file.new:
        is_module = re.search(rb"(?m)^import\b", file.new)
        imported = f'\nimport * as {name} from "node:test";' if is_module else ""
        return imported + _NODE.format(name=name, load=f"(() => {name})" if is_module else "require")
    return ""
