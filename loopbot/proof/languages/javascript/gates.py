"""One package's gates. They call its own scripts where they can, and ask them for a report."""

import re

from msgspec import Struct

from loopbot.core.settings.config import Strings
from loopbot.proof.languages.javascript.manager import Manager
from loopbot.proof.languages.javascript.manifest import Manifest

_JEST_REPORT = "--reporters=default --reporters=$HOME/junit/node_modules/jest-junit"
_NODE_REPORT = "--test-reporter=junit --test-reporter-destination={report}"
# By how a runner is called: the variables and the arguments that make it write JUnit XML.
_RUNNERS = {
    "vitest": ("", "--reporter=default --reporter=junit --outputFile.junit={report}"),
    "mocha": ("", "--reporter xunit --reporter-option output={report}"),
    "jest": ("JEST_JUNIT_OUTPUT_FILE={report}", _JEST_REPORT),
    "bun test": ("", "--reporter=junit --reporter-outfile={report}"),
    "node --test": (f'NODE_OPTIONS="{_NODE_REPORT}"', ""),
}
# These stop at the first failure, never stop, or take the place of the report.
_IN_THE_WAY = re.compile(
    r" (?:--bail(?:[= ]\d+)?|-b|--watch(?:All)?|--test-reporter\S*[= ]\S+|--outputFile\S*=\S+)(?!\S)"
)
_FOR_OTHER_PACKAGES = re.compile(
    r"^cd |\b(?:turbo|lerna|nx|workspaces?)\b|\bp?npm\b.* (?:-r|-ws|--recursive|--filter)\b"
)
_NO_CHECK = re.compile(r"--fix(?![\w-])|--write\b|--apply\b|\bdlx\b|\bnpx -")
_TEST_FILE = re.compile(r"(?:\.(?:test|spec)|(?:^|/)(?:tests?|__tests__)(?:/.*)?)\.[cm]?[jt]sx?$")


class TestCommands(Struct, frozen=True):
    v1: Strings = ()
    focused: str = ""
    runner: str = ""


def has_test_files(files: set[str]) -> bool:
    return any(_TEST_FILE.search(path) for path in files)


def find_checks(manifest: Manifest) -> list[str]:
    """The usual scripts, if they only read, and not by calling other packages' scripts."""
    scripts = {
        name: manifest.scripts.get(name) for name in ("lint", "typecheck", "type-check", "check-types")
    }
    return [
        name
        for name, text in scripts.items()
        if text and not (_NO_CHECK.search(text) or _FOR_OTHER_PACKAGES.search(text))
    ]


def find_suite(manifest: Manifest, manager: Manager) -> TestCommands:
    """Of a script that does more than call a runner, only that call is kept."""
    script = manifest.scripts.get("test", "")
    if not script or re.match(r"(?:echo|exit|true)\b", script) or _FOR_OTHER_PACKAGES.search(script):
        return TestCommands()
    called = re.findall(r"\b(?:npm|pnpm|yarn|bun) (?:run )?([\w:-]+)", script)
    for name in ("test", *called):
        text = manifest.scripts.get(name, "")
        calls = [part.strip() for part in re.split(r"&&|[;|]", text) if _runner_in(part)]
        if calls and text.strip().endswith(calls[0]) and not _IN_THE_WAY.search(text):
            return _with_a_report(_runner_in(calls[0]), manager.run_with(name, "{}"))
        if calls and not re.match(r"\w+=", calls[0]):
            return _with_a_report(
                _runner_in(calls[0]), manager.execute(_IN_THE_WAY.sub("", calls[0])) + " {}"
            )
    runner = _runner_in(script) or _runner_among(manifest)
    return _direct(runner, manager) if runner else TestCommands((manager.run("test"),))


def suite_without_a_script(manifest: Manifest, manager: Manager) -> TestCommands:
    return _direct(
        _runner_among(manifest) or ("bun test" if manager.name == "bun" else "node --test"), manager
    )


def _runner_in(script: str) -> str:
    script = re.sub(r"\b(?:node|tsx)\b[^&]* --test(?!\S)", "node --test", script).replace(
        "react-scripts test", "jest"
    )
    return next(
        (runner for runner in _RUNNERS if re.search(rf"(?:^|[\s/]){runner}(?:\.js)?(?!\S)", script)), ""
    )


def _runner_among(manifest: Manifest) -> str:
    return next((runner for runner in _RUNNERS if runner in manifest.depends_on), "")


def _direct(runner: str, manager: Manager) -> TestCommands:
    return _with_a_report(runner, manager.execute("vitest run" if runner == "vitest" else runner) + " {}")


def _with_a_report(runner: str, call: str) -> TestCommands:
    """`call` has `{}` where arguments go."""
    variables, arguments = _RUNNERS[runner]
    gate, focused = (
        f"{variables} {call.replace('{}', more + arguments)}".strip() for more in ("", "{tests} ")
    )
    return TestCommands((gate.removesuffix(" --"),), focused, runner)
