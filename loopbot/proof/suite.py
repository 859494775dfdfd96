"""The test side of a change, and the two trees that mix it with the other side's code."""

import copy
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from itertools import takewhile

from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate, is_within, relative, tested_by
from loopbot.git.store import Blob
from loopbot.proof import paths
from loopbot.proof.change import Change, File, text_of
from loopbot.proof.identity import in_words, name_of, place_of
from loopbot.proof.languages import is_code, language_of
from loopbot.proof.languages.language import Language, bare
from loopbot.proof.placeholders import SPECIAL, as_arguments, fill
from loopbot.proof.run import Tree


class Suite:
    def __init__(self, change: Change, config: Config) -> None:
        self.change, self._config = change, config
        self.base, self.head = Tree(change.base), Tree(change.head)
        self.files_on_base = cache(lambda: change.on_the_base(self._is_test_code))
        self.importers = cache(self._importers)
        files = [file for file in change.files if not config.is_bookkeeping(file.path)]
        self.whole = [file for file in files if paths.is_test(file.path, config)]  # tests and their fixtures
        self.source = [file for file in files if not paths.is_test(file.path, config)]
        self.inline = [file for file in self.source if _changes_inline_tests(file)]
        self.support = [file for file in self.whole if not paths.is_runnable(file.path)]
        runnable = [file for file in self.whole if paths.is_runnable(file.path)]
        self.runnable = [file for file in (*runnable, *self.inline) if file.after]
        self.edited = [file for file in (*self.whole, *self.inline) if file.before]

    def _is_test_code(self, path: str) -> bool:
        return paths.is_test(path, self._config) and is_code(path)

    def seen_from(self, package: str) -> "Suite":
        """Less other packages' tests, which cannot explain what happens in this one. Its trees are the same."""
        part = copy.copy(self)
        if package:
            sorts = (self.support, self.runnable, self.edited)
            own = [[f for f in files if tested_by(self._config, f.path) in (package, "")] for files in sorts]
            part.support, part.runnable, part.edited = own
        return part

    def by_package(self, files: Iterable[File]) -> dict[str, list[File]]:
        groups: dict[str, list[File]] = {}
        for file in files:
            groups.setdefault(tested_by(self._config, file.path), []).append(file)
        return groups

    def label(self, test: str, package: str, among: Iterable[str] = (), files: Iterable[File] = ()) -> str:
        """A report's test, as its users would name it."""
        name = name_of(test)
        for file in (*files, *self.seen_from(package).runnable):
            path = relative(file.path, package)
            if better := language_of(path).display(file.path, name):
                return better
            if better := language_of(path).display(path, name):
                return posixpath.join(package, better)
        return f"{package}: {in_words(test, among)}" if package else in_words(test, among)

    @cached_property
    def new_tests(self) -> Tree:
        """The base, with the change's tests."""
        if not self.source:
            return self.head
        written = {file.path: _with_tests_of(file, file.old, file.new) for file in self.inline if file.after}
        for file in self.inline:
            line = language_of(file.path).declaration(file.path).encode()
            for parent in self.source if line and not file.before else ():
                if parent.before and line in parent.new and line not in parent.old:
                    written[parent.path] = written.get(parent.path, parent.old) + b"\n" + line + b"\n"
        return self.base.with_files({**{file.path: file.after for file in self.whole}, **written})

    def old_tests(self, except_for: Collection[str] = ()) -> Tree:
        """The change, with the base's tests."""
        if not (self.source or except_for):
            return self.base
        edits: dict[str, bytes | Blob | None] = {file.path: file.before for file in self.whole}
        edits |= {file.path: _with_tests_of(file, file.new, file.old) for file in self.inline if file.after}
        return self.head.with_files({path: edits[path] for path in edits if path not in except_for})

    def test_files_in(self, tree: Tree, package: str) -> list[File]:
        """Those that a runner can be given."""
        files = {file.path: file for file in self.files_on_base()}
        if tree in (self.head, self.new_tests):
            files |= {file.path: file for file in self.whole}
        runnable = [file for file in files.values() if file.after and paths.is_runnable(file.path)]
        return [file for file in runnable if is_within(file.path, package)]

    def _importers(self, path: str) -> set[str]:
        """The base's test modules that import this one. A test may be inherited, or lean on a helper there."""
        return language_of(path).importers(self.files_on_base(), path)


def for_files(template: Gate, files: list[File], wildcard: str = "") -> Gate:
    """The command with `{tests}`, `{dirs}` and `{names}` filled in. A wildcard stands for each special character."""
    names = sorted({name for file in files for name in language_of(file.path).names_in(file)})
    languages = {language_of(file.path) for file in files}
    language = languages.pop() if len(languages) == 1 else Language()
    places = [relative(file.path, template.package) for file in files]
    values = {
        "tests": as_arguments(SPECIAL.sub(wildcard, path) if wildcard else path for path in places),
        "dirs": shlex.join(sorted({f"./{posixpath.dirname(path)}" for path in places})),
        "names": shlex.join(language.name_arguments(names)),
    }
    return Gate(fill(template.run, values), template.package)


def defines(file: File, content: bytes, test: str) -> bool:
    """Whether a report's test seems to come from this version of the file."""
    place = place_of(test)
    is_of_its_kind = posixpath.splitext(place)[1] == posixpath.splitext(file.path)[1]
    if place and is_of_its_kind and not f"/{file.path}".endswith(f"/{place}"):  # the report names another
        return False
    return language_of(file.path).defines(file.path, text_of(content), name_of(test))


def has_a_test_of(file: File, tests: Iterable[str]) -> bool:
    return any(defines(file, file.new, test) for test in tests)


def rewrites(file: File, test: str) -> bool:
    """Whether a line was added within this test, going by its name and the indentation. In doubt, not."""
    title = re.escape(bare(name_of(test)).rpartition(" > ")[2])
    start = re.compile(rf"""(\s*)(?:.*\b(?:def|func|fn)\s+{title}\b|(?:it|test)\(\s*["'`]{title}["'`])""")
    old, new = (_blocks(text_of(content), start) for content in (file.old, file.new))
    return len(old) == len(new) == 1 and bool(new[0] - old[0]) and defines(file, file.new, test)


def _blocks(source: str, start: re.Pattern[str]) -> list[set[str]]:
    """For each line that matches, the deeper ones that follow it."""
    lines = [line for line in source.splitlines() if line.strip()]
    blocks = []
    for number, found in enumerate(start.match(line[:500]) for line in lines):
        if found:
            deeper = takewhile(re.compile(found[1] + r"[\s)]").match, lines[number + 1 :])
            blocks.append({line.strip() for line in deeper})
    return blocks


def _changes_inline_tests(file: File) -> bool:
    language = language_of(file.path)
    return language.inline_tests(text_of(file.old)) != language.inline_tests(text_of(file.new))


def _with_tests_of(file: File, code: bytes, tests: bytes) -> bytes:
    text = language_of(file.path).with_tests_of(text_of(code), text_of(tests))
    return text.encode(errors="surrogateescape")
