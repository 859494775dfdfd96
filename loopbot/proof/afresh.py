"""A model's command, run in a clean tree. Nothing that one run writes reaches another."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import takewhile, zip_longest
from operator import eq
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import NoBrowser, SetupFailed
from loopbot.core.pages import BEGUN, ENDINGS, NOT_OPENED
from loopbot.core.secrets import scrub
from loopbot.core.settings.config import Config
from loopbot.core.settings.scripts import as_script
from loopbot.core.text import clipped, printable
from loopbot.core.verdict import Ending
from loopbot.proof import probe_log
from loopbot.proof.collect import Collector
from loopbot.proof.run import Tree
from loopbot.sandbox.access import Access
from loopbot.sandbox.work_tree import WorkTree

MOST_CHARACTERS = 8000  # of a command
_FOR_A_CHECK = Access(services=True, offline=True, most_bytes=1_000_000)
_FOR_ITS_OUTPUT = replace(_FOR_A_CHECK, most_bytes=10_000_000, keep_bytes=12_000_000)
# The two marks are timed from outside, so the time leaves out the sandbox's own and cannot be forged.
_BETWEEN_MARKS = (
    'printf "<"; "$BASH" -o pipefail -c "$LOOPBOT_SCRIPT" 2>/dev/null; code=$?; printf ">"; exit $code'
)


class Seen(Struct, frozen=True):
    ending: Ending
    output: str = ""
    exit: int = 0
    seconds: float = 0  # from its first output to its last
    reached: frozenset[int] = frozenset()  # the probes that ran
    digest: str = ""  # of its output's bytes
    looks: tuple[str, ...] = ()  # how each of its calls of `browser` ended


class Afresh:
    def __init__(self, collector: Collector, secrets: Iterable[str], seconds: float) -> None:
        self._collector, self._secrets, self._seconds = collector, tuple(secrets), seconds

    def run(self, command: str, tree: Tree, values: Mapping[str, str] = {}) -> Seen:
        """With both of its streams."""
        return self._run(command, command, tree, replace(_FOR_A_CHECK, values=values))

    def output_of(self, command: str, tree: Tree, values: Mapping[str, str] = {}) -> Seen:
        """Its standard output alone, since warnings and traces name lines that any edit moves."""
        access = replace(_FOR_ITS_OUTPUT, values={**values, "LOOPBOT_SCRIPT": as_script(command)})
        seen = self._run(command, _BETWEEN_MARKS, tree, access)
        return replace(seen, output=seen.output.removeprefix("<").removesuffix(">"))

    def _run(self, command: str, script: str, tree: Tree, access: Access) -> Seen:
        if len(command) > MOST_CHARACTERS or "\0" in command:
            return Seen("was not run", f"A check is text, of at most {MOST_CHARACTERS:,} characters.")
        installer, stage = self._collector.installer, self._collector.stage
        stage.progress.doing(f"check: {scrub(command, self._secrets)}")
        commit = self._collector.runner.commit_of(tree)
        access = replace(access, browser=may_drive_the_browser(command, stage.config))
        try:
            layers = installer.clean_tree(commit, tree.commit if tree.edits else "", tree.may_not_build)
            with closing(WorkTree(stage, layers)) as work_tree:
                work_tree.put({probe_log.PATH: b""})
                result = work_tree.run(script, access, self._seconds)
                reached = probe_log.read(work_tree.written()) if tree.edits else None
                looks = _looks_in(work_tree.room.scratch / ENDINGS)
        except (SetupFailed, NoBrowser) as error:
            return Seen("was not run", scrub(str(error), self._secrets))
        output = result.output.replace(f"{work_tree.room.tree}/", "")
        if result.timed_out or result.flooded:
            return Seen("does not finish" if result.timed_out else "floods its output", output)
        if any(each in NOT_OPENED for each in looks):
            return Seen("was not run", output)
        ending: Ending = "fails" if result.exit else "passes"
        return Seen(
            ending,
            output,
            result.exit,
            result.printing_seconds,
            frozenset(reached or ()),
            result.digest,
            looks,
        )


def may_drive_the_browser(command: str, config: Config) -> bool:
    return config.app is not None and "browser" in command


def _looks_in(file: Path) -> tuple[str, ...]:
    """A call that began and told no ending says nothing about the page."""
    is_plain = file.is_file() and not file.is_symlink() and file.stat().st_size < 10_000
    lines = file.read_text(errors="replace").splitlines() if is_plain else []
    ended = tuple(line for line in lines if line != BEGUN)
    return ended + ("no browser",) * (lines.count(BEGUN) - len(ended))


def first_difference(old: Seen, new: Seen, names: tuple[str, str] = ("the base", "the change")) -> str:
    """Empty if there is none."""
    pairs = zip_longest(old.output.splitlines(keepends=True), new.output.splitlines(keepends=True))
    for number, (before, after) in enumerate(pairs, 1):
        if before != after:
            column = len(list(takewhile(bool, map(eq, before or "", after or ""))))
            sides = [_excerpt(line, column) for line in (before, after)]
            return f"line {number:,} is {sides[0]} on {names[0]}, and {sides[1]} on {names[1]}"
    if old.exit != new.exit:
        return f"it exits {old.exit} on {names[0]}, and {new.exit} on {names[1]}"
    return (
        ""
        if old.digest == new.digest
        else f"bytes that are not text differ between {names[0]} and {names[1]}"
    )


def _excerpt(line: str | None, column: int) -> str:
    if line is None:
        return "missing"
    start = max(column - 60, 0)
    return printable(repr("…" * bool(start) + clipped(line[start:].removesuffix("\n"), 160)))
