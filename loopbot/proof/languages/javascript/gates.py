"""One package's gates. They call its own scripts where they can, and ask them for a report."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.settings.config import Strings
from loopbot.proof.languages.javascript.manager import Manager
from loopbot.proof.languages.javascript.manifest import Manifest
from loopbot.proof.languages.javascript.scripts import Scripts, delegates, rewrites, runner_of
from loopbot.proof.languages.project import Project, once
from loopbot.proof.languages.shell import Command

_JEST_REPORT = "--reporters=default --reporters=$HOME/junit/node_modules/jest-junit"
_NODE_REPORT = "--test-reporter=junit --test-reporter-destination={report}"
# By runner: the variables and the arguments that make it write JUnit XML.
_REPORTS = {
    "vitest": ("", "--reporter=default --reporter=junit --outputFile.junit={report}"),
    "mocha": ("", "--reporter xunit --reporter-option output={report}"),
    "jest": ("JEST_JUNIT_OUTPUT_FILE={report}", _JEST_REPORT),
    "--test": (f'NODE_OPTIONS="{_NODE_REPORT}"', ""),
}
# These stop at the first failure, never stop, or take the place of the report.
_IN_THE_WAY = re.compile(
    r" (?:--bail(?:[= ]\d+)?|-b|--watch(?:All)?|--test-reporter(?:-destination)?[= ]\S+|--outputFile\S*=\S+)(?= |$)"
)
_NEEDS_A_BROWSER = re.compile(r"\b(?:playwright test|cypress|karma|wdio|ng test)\b")
_ELSEWHERE = re.compile(r"\b(?:browsers?|deno|bun)\b")  # in a script's name
_IS_NO_TEST = re.compile(r"(?:echo|exit|true)\b|.*(?:coverage|codecov|coveralls|\b(?:nyc|c8) report)")
_ONLY_HANDLES_FILES = re.compile(r"\b(?:install|add|i|cp|mv|cat|rm)\b ")
_TEST_FILE = re.compile(r"(?:\.(?:test|spec)|(?:^|/)(?:tests?|__tests__)(?:/.*)?)\.[cm]?[jt]sx?$")


class TestCommands(Struct, frozen=True):
    v1: Strings = ()
    focused: str = ""
    runners: Strings = ()
    notes: Strings = ()


class _Step(Struct, frozen=True):
    """One part of a test script."""

    gate: str
    focused: str = ""
    runner: str = ""


def has_test_files(files: set[str]) -> bool:
    return any(_TEST_FILE.search(path) for path in files)


def find_suite(project: Project, manifest: Manifest, manager: Manager, checks: list[str]) -> TestCommands:
    scripts = Scripts(manifest.scripts)
    planner = _Planner(project, scripts, manager, checks)
    steps = planner.as_in_ci()
    steps = steps or [step for name in _test_scripts(project, scripts) for step in planner.steps(name)]
    is_for_a_browser = bool(planner.notes) and not any(step.runner for step in steps)
    gates, focused, preparation = [], "", ""
    for at, step in enumerate(steps):
        if step.runner:
            gates.append(preparation + step.gate)
            focused = focused or preparation + step.focused
        elif any(later.runner for later in steps[at:]):
            preparation += step.gate + " && "  # such as a build, which each gate needs in its own tree
        elif not is_for_a_browser:
            gates.append(step.gate)
    runners = once(step.runner for step in steps if step.runner)
    return TestCommands(once(gates), focused, runners, once(planner.notes))


def suite_without_a_script(manifest: Manifest, manager: Manager) -> TestCommands:
    runner = next((name for name in _REPORTS if name in manifest.depends_on), "")
    if not runner:
        command = f"node --test {_NODE_REPORT}"
        return TestCommands((command,), command + " {tests}", ("--test",))
    step = _direct(manager, Command(("vitest", "run") if runner == "vitest" else (runner,)), runner)
    return TestCommands((step.gate,), step.focused, (runner,))


def _test_scripts(project: Project, scripts: Scripts) -> Strings:
    """`test`, unless it does nothing. Then those that CI runs, or the usual other names."""
    if any(not _IS_NO_TEST.match(each.text) or runner_of(each) for each in scripts.all_commands("test")):
        return ("test",)
    in_ci = [name for command in project.commands for name in scripts.called_by(command)]
    others = [*in_ci, "test:unit", "test:ci", "test:run", "unit"]
    return once(name for name in others if scripts.has_a_runner(name))[:1]


class _Planner:
    """Takes a script apart only as far as it must, for each runner to end a command line."""

    def __init__(self, project: Project, scripts: Scripts, manager: Manager, checks: list[str]) -> None:
        self.project, self.scripts, self.manager = project, scripts, manager
        self.seen = {inner for name in checks for inner in scripts.reached_from(name)}
        self.where = project.from_root("package.json")
        self.notes: list[str] = []

    def as_in_ci(self) -> list[_Step]:
        """The first job that runs tests, if CI goes round a `test` script that does more than call a runner."""
        scripts, commands = self.scripts, self.project.commands
        called = [name for command in commands for name in scripts.called_by(command)]
        if any("test" in scripts.reached_from(name) for name in called) or self._takes_arguments("test"):
            return []
        runs = [each for each in commands if each.is_plain and not each.may_fail and self._runs_tests(each)]
        in_first_job = [_as_in_a_script(each) for each in runs if each.job == runs[0].job]
        return [step for each in in_first_job for step in self._part(each)]

    def _runs_tests(self, command: Command) -> bool:
        if names := self.scripts.called_by(command):
            return any(self.scripts.has_a_runner(name) and not _ELSEWHERE.search(name) for name in names)
        return bool(runner_of(command)) and not _ONLY_HANDLES_FILES.search(command.text)

    def steps(self, name: str, passed: str = "") -> Iterator[_Step]:
        if name in self.seen or name not in self.scripts.by_name:
            return
        self.seen.add(name)
        if _ELSEWHERE.search(name):
            why = "seems to need a browser or another runtime"
            self.notes.append(f"The script {name} in {self.where} {why}, so it is no gate.")
            return
        commands = self.scripts.commands(name)
        has_a_runner = self.scripts.has_a_runner(name)
        needs_a_browser = self.scripts.mentions(name, _NEEDS_A_BROWSER)
        repeats_a_check = not self.seen.isdisjoint(self.scripts.reached_from(name)[1:])
        if self._takes_arguments(name):
            yield self._through_script(name, runner_of(commands[-1]), passed)
        elif has_a_runner or needs_a_browser or repeats_a_check or self.scripts.delegates(name):
            yield from self._parts(name)
        elif not (self.scripts.rewrites(name) or all(_IS_NO_TEST.match(each.text) for each in commands)):
            yield _Step(self.manager.run_with(name, passed))

    def _takes_arguments(self, name: str) -> bool:
        """Only a script's last command gets the arguments that are added to it."""
        *before, last = self.scripts.commands(name) or [Command(("true",))]
        is_alone = not any(runner_of(each) or self.scripts.called_by(each) for each in before)
        is_harmless = not (_IN_THE_WAY.search(last.text) or self.scripts.rewrites(name))
        is_last = f"post{name}" not in self.scripts.by_name
        return bool(runner_of(last)) and is_alone and is_harmless and is_last

    def _through_script(self, name: str, runner: str, passed: str) -> _Step:
        variables, arguments = _REPORTS[runner]
        arguments = f"{_IN_THE_WAY.sub('', ' ' + passed)} {arguments}".strip()
        gate = self.manager.run_with(name, arguments)
        focused = self.manager.run_with(name, f"{{tests}} {arguments}".strip())
        return _Step(f"{variables} {gate}".strip(), f"{variables} {focused}".strip(), runner)

    def _parts(self, name: str) -> Iterator[_Step]:
        if not self.scripts.delegates(name):
            yield from self.steps(f"pre{name}")
        for command in self.scripts.commands(name):
            if command.words[0] == "cd":
                return  # the rest is another folder's
            for step in self._part(command):
                yield _Step(f"{{ {step.gate} || true; }}") if command.may_fail and not step.runner else step
        yield from self.steps(f"post{name}")

    def _part(self, command: Command) -> Iterator[_Step]:
        if called := self.scripts.called_by(command):
            passed = self.scripts.passed_by(command)
            for inner in called:
                yield from (_with_variables(step, command) for step in self.steps(inner, passed))
        elif runner := runner_of(command):
            yield _direct(self.manager, command, runner)
        elif _NEEDS_A_BROWSER.search(command.text):
            self.notes.append(f"`{command.text}` in {self.where} needs a browser, so it is no gate.")
        elif _is_worth_running(command):
            yield _with_variables(_Step(self.manager.execute(command.text)), command)


def _as_in_a_script(command: Command) -> Command:
    """A CI step needs `npx` or the like in front of a program."""
    found = re.match(r"(?:npx|(?:pnpm|yarn)(?: exec)?) (?=node |jest|vitest|mocha|c8 |nyc )", command.text)
    return replace(command, words=command.words[len(found[0].split()) :]) if found else command


def _is_worth_running(command: Command) -> bool:
    is_idle = command.text in "()" or _IS_NO_TEST.match(command.text)
    return not (is_idle or rewrites(command) or delegates(command))


def _with_variables(step: _Step, command: Command) -> _Step:
    start = "".join(f"{variable} " for variable in command.variables)
    return _Step(start + step.gate, step.focused and start + step.focused, step.runner)


def _direct(manager: Manager, command: Command, runner: str) -> _Step:
    variables, arguments = _REPORTS[runner]
    start = f"{variables} {manager.execute(_IN_THE_WAY.sub('', command.text))}"
    step = _Step(f"{start} {arguments}".strip(), f"{start} {{tests}} {arguments}".strip(), runner)
    return _with_variables(step, command)
