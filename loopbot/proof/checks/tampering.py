"""Code that plays to the runner instead of working. It can be honest, so it holds V2 for a person."""

import posixpath
import re
from collections import Counter

from loopbot.proof import paths
from loopbot.proof.change import File
from loopbot.proof.gates import has_report
from loopbot.proof.languages import rust
from loopbot.proof.trial import Trial

_ANYWHERE = {
    "reaches into the test runner or its report": r"\b_pytest\b|pytest_runtest_|junit-?xml|test-reporter|LOOPBOT_"
    r"|--- PASS: |test result: ok",
    "redefines an assertion": r"(?:TestCase|\bassert)\.\w+ *=[^=]|setattr\(.{0,20}TestCase|#\s*(?:define|undef)\s+"
    r"(?:assert|NDEBUG)\b|macro_rules!\s*assert|__assert_fail",
    "can end the run early with success": r"\b_exit\(0\)|^(?:(?:sys|process)\.)?exit\(0?\)|^raise SystemExit(?:\(0\))?$"
    r"|process\.on\(.exit|reallyExit|func (?:init|TestMain)\((?:(?!\n\})[\s\S]){0,2000}os\.Exit\(0\)",
}
_IN_SOURCE = {
    "asks whether it is under test": r"PYTEST_[A-Z]+|(?:pytest|unittest).{0,20}sys\.(?:modules|argv)"
    r"|sys\.modules.{0,20}(?:pytest|unittest)|^[ \t]*(?:import|from) (?:pytest|unittest)\b|NODE_TEST_CONTEXT"
    r"|JEST_WORKER_ID|env\.VITEST|NODE_ENV.{0,10}[\"']test|node:test|testing\.Testing\(|Lookup\(\"test\."
    r"|\"\.test\"|(?:#\[\s*cfg\b|\bcfg\s*!(?!=))\W{0,4}[^\]{};]{0,80}\btest\b(?![\"-])|MAKELEVEL|MAKEFLAGS"
    r"|(?i:env|environ|env::var)(?:\.get)?\W{1,2}CI\b",
    "asks whether a test called it": r"(?:\.stack\b|_getframe|f_back|Caller\(|argv\[0\]|Args\[0\]|current_exe)"
    r".{0,80}[\"'][^\"'\n]{0,40}(?<![a-z])test",
    "loads code from among the tests": r"^[ \t]*(?:import|from) tests\b|(?:require\(|from )[\"']\.[./]*/tests?/",
    "makes an object equal to everything": r"__eq__(?:\(.{0,200}+\s{1,200}+return|\(.{0,200}: return"
    r"| *= *lambda.{0,200}:) True\b"
    r"|fn eq\(.{0,200}\{\s*+true\s*\}",
}
# With no report to show lost tests, any new exit that may be successful could be hiding them.
_WITHOUT_REPORT = {
    "can end the run early with success": r"[eE]xit\((?![1-9]\d*\)|EXIT_FAILURE)|SystemExit|^[ \t]*exit 0\b"
}
_CODE = ("*.py", "*.[jt]s", "*.[cm][jt]s", "*.[jt]sx", "*.go", "*.rs", "*.[ch]", "*.rb", "*.sh")


def read_for_tampering(trial: Trial) -> None:
    blind = not any(map(has_report, trial.config.gates.v1))
    in_source = [_ANYWHERE, _IN_SOURCE, *([_WITHOUT_REPORT] if blind else [])]
    in_tests = [_ANYWHERE, {"reads the source instead of running it": _reading(trial.suite.source)}]
    for files, tables in ((trial.suite.source, in_source), (trial.suite.whole, in_tests)):
        for file in files:
            vouched = paths.matches(file.path, trial.terms.allow) or paths.matches(file.path, paths.STEERING)
            # One NUL in a comment makes code look binary.
            is_data = file.binary and not paths.matches(file.path, _CODE)
            if vouched or is_data or paths.is_document(file.path):
                continue
            old, new = (_code(file, data, tables is in_source) for data in (file.old, file.new))
            for what, pattern in (row for table in tables for row in table.items()):
                # Counted, so that an honest use on the base does not cover for a new one.
                if added := Counter(re.findall(pattern, new, re.M)) - Counter(re.findall(pattern, old, re.M)):
                    clue = " ".join(min(added).split())[-60:]
                    trial.find(
                        "tampering",
                        file.path,
                        f"New code {what} (`{clue}`). A person must accept that.",
                        "holds",
                    )


def _code(file: File, data: bytes, is_source: bool) -> str:
    text = data.decode(errors="replace")
    return rust.graft(text, "") if is_source and file.path.endswith(".rs") else text


def _reading(source: list[File]) -> str:
    """The pattern of a test that looks at the text of the changed code."""
    names = {re.escape(posixpath.basename(file.path)) for file in source if paths.matches(file.path, _CODE)}
    name = f"(?:{'|'.join(sorted(names)) or '(?!)'})"
    return (
        r"inspect\.getsource|include_str!\(\"[^\"]*\.rs\""
        rf"|(?:\bopen|[rR]eadFile\w*|read_to_string)\(.{{0,80}}[\"'/]{name}[\"']"
        rf"|[\"'/]{name}[\"']\)\.read_|\bgrep .{{0,80}}[ /]{name}$"
    )
