"""Running one gate on one tree, in a workspace that the builder never wrote to."""

import hashlib
import re
import secrets
import shlex
from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct

from loopbot.core.config import Config
from loopbot.core.progress import Progress
from loopbot.core.secrets import scrub
from loopbot.core.text import printable, shorten
from loopbot.proof.languages import LANGUAGES
from loopbot.proof.languages.language import Status
from loopbot.proof.reports import BadReport, read_report
from loopbot.repo.folders import remove
from loopbot.repo.sandbox import Sandbox
from loopbot.repo.work_folder import WorkFolder
from loopbot.repo.workspace import Workspace

Recall = Callable[[str], bytes | None]

CANNOT_RUN = (126, 127)
_NOT_INSTALLED = "|".join(pattern for language in LANGUAGES for pattern in language.not_installed)
_NO_TESTS_EXITS = {language.no_tests_exit for language in LANGUAGES}


class Outcome(Struct, omit_defaults=True):
    exit: int
    seconds: float
    output: str = ""
    tests: dict[str, Status] | None = None  # None without a readable report
    problem: str = ""  # why the result is neither red nor green
    timed_out: bool = False
    flaky: bool = False

    def named(self, status: Status) -> list[str]:
        return [name for name, ended in (self.tests or {}).items() if ended == status]

    @property
    def ok(self) -> bool:
        return self.exit == 0 and not self.problem and not self.named("failed")

    @property
    def ran_nothing(self) -> bool:
        all_skipped = self.tests is not None and not (self.named("passed") or self.named("failed"))
        return all_skipped and self.exit in _NO_TESTS_EXITS

    @property
    def fault(self) -> str:
        failed = self.named("failed")
        more = " and more" if len(failed) > 5 else ""
        names = f": {', '.join(failed[:5])}{more} failed" if failed else ""
        return self.problem or f"exited {self.exit}{names}"


Outcomes = Mapping[str, Outcome]  # by command


def is_missing_a_program(outcome: Outcome) -> bool:
    return outcome.exit in CANNOT_RUN or bool(re.search(_NOT_INSTALLED, outcome.output, re.M))


def fill(command: str, values: Mapping[str, str]) -> str:
    """The values come quoted, so quotes that a user put around a placeholder go."""
    return re.sub(r"""(['"]?)\{(\w+)\}\1""", lambda found: values.get(found[2], found[0]), command)


def has_report(command: str) -> bool:
    return "{report}" in command or "{report_dir}" in command


class Gates:
    """Remembers each result by tree and settings. `recall` reads a file that earlier jobs stored."""

    def __init__(self, workspace: Workspace, config: Config, progress: Progress, recall: Recall) -> None:
        self.workspace = workspace
        self._config, self._progress, self._recall = config, progress, recall
        self._keys: dict[str, str] = {}
        self._by_key: dict[str, dict[str, Outcome]] = {}

    def key(self, commit: str) -> str:
        if commit not in self._keys:
            config = self._config
            tree = self.workspace.store.fingerprint(commit, config.bookkeeping)
            settings = (tree, config.setup, config.sandbox, self.workspace.sandbox.description)
            self._keys[commit] = hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:24]
        return self._keys[commit]

    def _results(self, commit: str) -> dict[str, Outcome]:
        key = self.key(commit)
        if key not in self._by_key:
            try:
                stored = self._recall(f"gates/{key}.json") or b"{}"
                self._by_key[key] = msgspec.json.decode(stored, type=dict[str, Outcome])
            except ValueError:
                self._by_key[key] = {}  # only a cache: the gates can say it again
        return self._by_key[key]

    def passes(self, commit: str) -> tuple[str, bytes]:
        """The path and content of the file in which `recall` would find the tree's passing results."""
        passed = {command: outcome for command, outcome in self._results(commit).items() if outcome.ok}
        return f"gates/{self.key(commit)}.json", msgspec.json.encode(scrub(msgspec.to_builtins(passed), ()))

    def knows(self, commit: str, command: str) -> bool:
        return command in self._results(commit)

    def run(self, commit: str, command: str, trusted: bool = False) -> Outcome:
        """A failure gets one rerun; if that passes, the gate is flaky."""
        results = self._results(commit)
        if command not in results:
            outcome = self._once(commit, command, trusted)
            if not (outcome.ok or outcome.ran_nothing or outcome.timed_out or outcome.exit in CANNOT_RUN):
                again = self._once(commit, command, trusted)
                again.seconds = outcome.seconds = round(outcome.seconds + again.seconds, 2)
                if again.ok:
                    again.flaky, again.output = True, outcome.output
                    outcome = again
            if trusted:
                self.workspace.share_home()
            results[command] = outcome
        return results[command]

    def run_altered(self, commit: str, files: Mapping[str, bytes], command: str) -> Outcome:
        """Run once with some files replaced, without another `setup`."""
        with self.workspace.altered(commit, files):
            return self._once(commit, command, trusted=False)

    def _once(self, commit: str, command: str, trusted: bool) -> Outcome:
        self.workspace.enter(commit, trusted)
        self._progress.doing(f"gate: {command}")
        folder = self.workspace.scratch / secrets.token_hex(6)
        folder.mkdir()
        folder.chmod(0o777)
        places = {"report": shlex.quote(f"{folder}/report.xml"), "report_dir": shlex.quote(str(folder))}
        result = self.workspace.run(fill(command, places))
        outcome = Outcome(result.exit, result.seconds, printable(result.output), timed_out=result.timed_out)
        if result.timed_out:
            minutes = self._config.limits.gate_minutes
            outcome.problem = f"was ended after {minutes:g} minutes (`limits.gate_minutes`)"
        elif result.exit in CANNOT_RUN:
            outcome.problem = f"could not be run (exit {result.exit})"
        elif has_report(command):
            try:
                report = read_report(folder, self.workspace.tree)
                outcome.tests = report.tests
                if report.failures and not re.search(r"(?i)assert|expected|traceback", outcome.output):
                    outcome.output += "\n" + report.failures
            except BadReport as error:
                outcome.problem = f"exited {result.exit} and {error}"
        remove(folder)
        output = outcome.output.replace(f"{self.workspace.tree}/", "")
        outcome.output = "" if outcome.ok else shorten(output, 12_000)
        return outcome


def open_gates(
    folder: WorkFolder, config: Config, progress: Progress, recall: Recall = lambda _: None
) -> Gates:
    """In a new workspace. Raises UsageError if there is no sandbox to be had."""
    sandbox = Sandbox(config.sandbox, folder.checkout, [each.toolchain for each in LANGUAGES])
    return Gates(folder.new_workspace(sandbox, config, progress), config, progress, recall)
