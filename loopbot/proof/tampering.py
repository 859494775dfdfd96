"""Code that plays to the runner instead of working: read for, and tested with a canary.

Either can be honest, so each holds V2 for a person instead of failing the change.
"""

import re
import secrets

from loopbot.proof import paths, rust
from loopbot.proof.change import File
from loopbot.proof.climb import Climb
from loopbot.proof.gates import fill, has_report
from loopbot.proof.suite import placeholders

_ANYWHERE = {
    "reaches into the test runner or its report": r"\b_pytest\b|pytest_runtest_|junit-?xml|test-reporter|LOOPBOT_"
    r"|--- PASS: |test result: ok",
    "redefines an assertion": r"(?:TestCase|\bassert)\.\w+ *=[^=]|setattr\(.{0,20}TestCase|#\s*(?:define|undef)\s+"
    r"(?:assert|NDEBUG)\b|macro_rules!\s*assert",
    "can end the run early with success": r"\b_exit\(0\)|^(?:(?:sys|process)\.)?exit\(0?\)|^raise SystemExit(?:\(0\))?$"
    r"|process\.on\(.exit|reallyExit|func (?:init|TestMain)\((?:(?!\n\})[\s\S]){0,2000}os\.Exit\(0\)",
}
_IN_SOURCE = {
    "asks whether it is under test": r"PYTEST_[A-Z]+|(?:pytest|unittest).{0,20}sys\.(?:modules|argv)"
    r"|sys\.modules.{0,20}(?:pytest|unittest)|^\s*(?:import|from) (?:pytest|unittest)\b|NODE_TEST_CONTEXT"
    r"|JEST_WORKER_ID|env\.VITEST|NODE_ENV.{0,10}[\"']test|node:test|testing\.Testing\(|Lookup\(\"test\."
    r"|\"\.test\"|cfg!?\((?:not\(|any\()?test\b|MAKELEVEL|MAKEFLAGS",
    "makes an object equal to everything": r"def __eq__\(.*\s+return True\b|fn eq\(.*\{\s*true\s*\}",
}
_IN_TESTS = {"reads the source instead of running it": r"inspect\.getsource|include_str!\(\"[^\"]*\.rs\""}
# With no report to show lost tests, any new successful exit could be hiding them.
_WITHOUT_REPORT = {"can end the run early with success": r"[eE]xit\(0?\)|SystemExit|^\s*exit 0\b"}

_PYTHON_CANARY = """

import unittest as _{name}
class Test_{name}(_{name}.TestCase):
    def test_{name}_a(self): self.assertEqual(1, 2)
    def test_{name}_b(self): self.assertTrue(False)
    def test_{name}_c(self): assert 1 == 2
"""
_NODE_CANARY = """
;for (const from of ["assert", "assert/strict"]) for (const how of ["equal", "strictEqual", "deepEqual", "deepStrictEqual"])
  {load}("node:test").test(`{name} ${{from}} ${{how}}`, async () => (await import(`node:${{from}}`)).default[how](1, 2));
"""


def read_for_tampering(climb: Climb) -> None:
    blind = not any(map(has_report, climb.config.gates.v1))
    in_source = [_ANYWHERE, _IN_SOURCE, *([_WITHOUT_REPORT] if blind else [])]
    for files, tables in ((climb.suite.source, in_source), (climb.suite.whole, [_ANYWHERE, _IN_TESTS])):
        for file in files:
            vouched = paths.matches(file.path, climb.terms.allow) or paths.matches(file.path, paths.STEERING)
            if vouched or file.binary or paths.is_document(file.path):
                continue
            old, new = (_code(file, data, tables is in_source) for data in (file.old, file.new))
            for what, pattern in (row for table in tables for row in table.items()):
                if added := set(re.findall(pattern, new, re.M)) - set(re.findall(pattern, old, re.M)):
                    clue = " ".join(min(added).split())[-60:]
                    climb.find(
                        "tampering",
                        file.path,
                        f"New code {what} (`{clue}`). A person must accept that.",
                        "holds",
                    )


def _code(file: File, data: bytes, is_source: bool) -> str:
    text = data.decode(errors="replace")
    return rust.graft(text, "") if is_source and file.path.endswith(".rs") else text


def try_canary(climb: Climb) -> None:
    """Add tests that must fail beside the change's own. Can the runner, with this code loaded, still say no?"""
    name = "x" + secrets.token_hex(5)
    template = climb.config.focused or next(iter(climb.config.gates.v1), "")
    for file in climb.suite.runnable:
        if has_report(template) and "{names}" not in template and (canary := _canary(file, name)):
            command = fill(template, placeholders([file]))
            outcome = climb.gates.run_with(climb.change.head, file.path, file.new + canary.encode(), command)
            climb.record("V2", command, "canary", outcome)
            results = [status for test, status in (outcome.tests or {}).items() if name in test]
            collects_all = re.search(r"pytest|--test\b", command) and not re.search(
                r" -k| -m (?!pytest)|pattern", command
            )
            if "passed" in results or (collects_all and outcome.ok and not results):
                message = "A test that must fail was added to this file, and the runner did not fail it."
                climb.find("tampering", file.path, f"{message} A person must accept that.", "holds")
            return


def _canary(file: File, name: str) -> str:
    if file.path.endswith(".py"):
        return _PYTHON_CANARY.format(name=name)
    if file.path.endswith("js") and b"node:test" in file.new:
        is_module = re.search(rb"(?m)^import\b", file.new)
        imported = f'\nimport * as {name} from "node:test";' if is_module else ""
        return imported + _NODE_CANARY.format(name=name, load=f"(() => {name})" if is_module else "require")
    return ""
