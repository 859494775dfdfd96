"""The test side of a change, and the two trees that mix it with the other side's code."""

import posixpath
import re
import shlex
from collections.abc import Collection

from loopbot.core.config import Config
from loopbot.proof import paths
from loopbot.proof.change import Change, File
from loopbot.proof.gates import fill
from loopbot.proof.languages import language_of
from loopbot.proof.languages.language import Language
from loopbot.repo.store import Blob


class Suite:
    def __init__(self, change: Change, config: Config) -> None:
        self.change = change
        files = [file for file in change.files if not config.is_bookkeeping(file.path)]
        self.whole = [file for file in files if paths.is_test(file.path, config)]  # tests and their fixtures
        self.source = [file for file in files if not paths.is_test(file.path, config)]
        self.inline = [file for file in self.source if _changes_inline_tests(file)]
        self.support = [file for file in self.whole if not paths.is_runnable(file.path)]
        self.runnable = [f for f in (*self.whole, *self.inline) if f.after and f not in self.support]
        self.edited = [file for file in (*self.whole, *self.inline) if file.before]
        self.focused = for_files(config.focused, self.runnable) if self.runnable else ""

    def new_tests_on_base(self) -> str:
        written = {file.path: _with_tests_of(file, file.old, file.new) for file in self.inline if file.after}
        for file in self.inline:
            line = language_of(file.path).declaration(file.path).encode()
            for parent in self.source if line and not file.before else ():
                if parent.before and line in parent.new and line not in parent.old:
                    written[parent.path] = written.get(parent.path, parent.old) + b"\n" + line + b"\n"
        return self._commit(self.change.base, {**{file.path: file.after for file in self.whole}, **written})

    def old_tests_on_change(self, except_for: Collection[str] = ()) -> str:
        edits: dict[str, bytes | Blob | None] = {file.path: file.before for file in self.whole}
        edits |= {file.path: _with_tests_of(file, file.new, file.old) for file in self.inline if file.after}
        return self._commit(self.change.head, {path: edits[path] for path in edits if path not in except_for})

    def _commit(self, start: str, edits: dict[str, bytes | Blob | None]) -> str:
        return self.change.store.commit(start, edits) if edits else start


def for_files(command: str, files: list[File]) -> str:
    """The command with `{tests}`, `{dirs}` and `{names}` filled in for these test files."""
    found = (re.findall(language_of(file.path).test_name, _text(file.new)) for file in files)
    names = sorted({name for each in found for name in each})
    languages = {language_of(file.path) for file in files}
    language = languages.pop() if len(languages) == 1 else Language()
    values = {
        "tests": shlex.join(f"./{file.path}" if file.path[0] in "-@" else file.path for file in files),
        "dirs": shlex.join(sorted({f"./{posixpath.dirname(file.path)}" for file in files})),
        "names": shlex.join(language.name_arguments(names)),
    }
    return fill(command, values)


def defines(file: File, content: bytes, test: str) -> bool:
    """Whether a report's test seems to come from this version of the file."""
    return language_of(file.path).defines(file.path, _text(content), test)


def display(test: str, files: list[File]) -> str:
    """A report's test, as its users would name it."""
    return next(filter(None, (language_of(file.path).display(file.path, test) for file in files)), test)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _changes_inline_tests(file: File) -> bool:
    language = language_of(file.path)
    return language.inline_tests(_text(file.old)) != language.inline_tests(_text(file.new))


def _with_tests_of(file: File, code: bytes, tests: bytes) -> bytes:
    return language_of(file.path).with_tests_of(_text(code), _text(tests)).encode(errors="surrogateescape")
