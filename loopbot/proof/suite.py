"""The test side of a change, and the two trees that mix it with the other side's code."""

import posixpath
import re
import shlex
from collections.abc import Collection

from loopbot.core.config import Config
from loopbot.proof import paths
from loopbot.proof.change import Change, File
from loopbot.proof.languages import rust
from loopbot.repo.store import Blob

_TEST_NAME = re.compile(
    r"^func (Test\w*|Example\w*|Fuzz\w*)\(|test\b[^\]\n]*\]\s*(?:#.*\s*)*(?:async )?fn (\w+)|^\s*(?:async )?def (test\w*)",
    re.MULTILINE,
)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _grafted(code: bytes, tests: bytes) -> bytes:
    return rust.graft(_text(code), _text(tests)).encode(errors="surrogateescape")


class Suite:
    def __init__(self, change: Change, config: Config) -> None:
        self.change = change
        files = [file for file in change.files if not config.is_bookkeeping(file.path)]
        self.whole = [file for file in files if paths.matches(file.path, config.tests)]
        self.source = [file for file in files if not paths.matches(file.path, config.tests)]
        self.inline = [
            file
            for file in self.source
            if file.path.endswith(".rs")
            and rust.inline_tests(_text(file.old)) != rust.inline_tests(_text(file.new))
        ]
        runnable = [file for file in self.whole if paths.matches(file.path, paths.RUNNABLE)]
        self.runnable = [file for file in (*runnable, *self.inline) if file.after]
        self.support = [file for file in self.whole if not paths.matches(file.path, paths.RUNNABLE)]
        self.edited = [file for file in (*self.whole, *self.inline) if file.before]

    def new_tests_on_base(self) -> str:
        edits: dict[str, bytes | Blob | None] = {file.path: file.after for file in self.whole}
        edits |= {file.path: _grafted(file.old, file.new) for file in self.inline if file.after}
        for file in self.inline:
            if not file.before:
                edits |= self._declaration(file, edits)
        return self._commit(self.change.base, edits)

    def _declaration(self, new: File, edits: dict[str, bytes | Blob | None]) -> dict[str, bytes]:
        """Cargo builds a new file's tests only if its parent module names it."""
        name = posixpath.basename(new.path.removesuffix("/mod.rs")).removesuffix(".rs")
        line = f"mod {name};".encode()
        parents = (f for f in self.source if f.before and line in f.new and line not in f.old)
        return {
            parent.path: (held if isinstance(held := edits.get(parent.path), bytes) else parent.old)
            + b"\n"
            + line
            + b"\n"
            for parent in parents
        }

    def old_tests_on_change(self, except_for: Collection[str] = ()) -> str:
        edits: dict[str, bytes | Blob | None] = {file.path: file.before for file in self.whole}
        edits |= {file.path: _grafted(file.new, file.old) for file in self.inline if file.after}
        return self._commit(
            self.change.head, {path: blob for path, blob in edits.items() if path not in except_for}
        )

    def _commit(self, start: str, edits: dict[str, bytes | Blob | None]) -> str:
        return self.change.store.commit(start, edits, "work in progress") if edits else start


def placeholders(files: list[File]) -> dict[str, str]:
    """What `focused` may ask for, quoted for the shell."""
    names = sorted({"".join(found) for file in files for found in _TEST_NAME.findall(_text(file.new))})
    in_go = all(file.path.endswith(".go") for file in files)
    return {
        "tests": shlex.join(f"./{file.path}" if file.path[0] in "-@" else file.path for file in files),
        "dirs": shlex.join(sorted({f"./{posixpath.dirname(file.path)}" for file in files})),
        "names": shlex.quote(f"^({'|'.join(names)})$") if in_go else shlex.join(names),
    }


def bare(test: str) -> str:
    """A test's own name, without its file, its class, its parameters or its subtest."""
    name = test.partition("[")[0].rpartition("::")[2]
    return name.partition("/")[0] if name.startswith(("Test", "Fuzz")) else name


def defines(file: File, content: bytes, test: str) -> bool:
    """Whether a report's test seems to come from this file. Runners agree on no way to say."""
    if file.path.endswith(".py"):
        stem = posixpath.basename(file.path.removesuffix("/__init__.py")).removesuffix(".py")
        return stem in re.split(r"[.:/]", test.partition("[")[0])
    return file.path in test or any(
        re.search(rf"(?<!\w){re.escape(name)}(?!\w)", _text(content))
        for name in (bare(test), test.partition("::")[0])
    )


def display(test: str, files: list[File]) -> str:
    """Pytest's report says tests.test_slug::test_x; its users say tests/test_slug.py::test_x."""
    owner, _, name = test.partition("::")
    for file in files:
        module = file.path.removesuffix(".py").replace("/", ".")
        if name and (owner + ".").startswith(module + "."):
            return "::".join([file.path, *filter(None, owner[len(module) :].split(".")), name])
    return test
