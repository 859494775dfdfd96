"""What a commit holds that its gates should answer for. Protected paths are left out, since no change touches them."""

import math
import posixpath
import re
from functools import cached_property

from loopbot.core.settings.config import Config
from loopbot.git.store import Changed, Store
from loopbot.proof import paths
from loopbot.proof.change import File, read_files
from loopbot.proof.languages import is_code, language_of

MOST_FILES, MOST_BYTES = 4000, 30_000_000  # that are read at once; of more, an even sample is
MAIN_SHARE = 0.25  # of the source files

_NOT_ITS_OWN = (
    *(".*", "vendor/", "vendored/", "third[-_]party/", "3rdparty/", "external/", "node_modules/", "dist/"),
    *("/doc/", "/docs/", "/website/", "example/", "examples/", "samples/", "benchmarks/", "*.min.js"),
    *paths.FIXTURES,
)
_NOT_MAIN = ("static/", "public/", "assets/", "scripts/", "migrations/")
# loopbot knows nothing else of these, but a project in one of them must not pass on its web page's tests.
_OTHER_LANGUAGES = {
    ".swift": "Swift",
    ".scala": "Scala",
    ".ex": "Elixir",
    ".erl": "Erlang",
    ".hs": "Haskell",
    ".dart": "Dart",
    ".lua": "Lua",
    ".pm": "Perl",
    ".clj": "Clojure",
    ".ml": "OCaml",
    ".zig": "Zig",
    ".fs": "F#",
    ".jl": "Julia",
    ".R": "R",
    ".groovy": "Groovy",
    ".m": "Objective-C",
    ".nim": "Nim",
}


class Inventory:
    def __init__(self, store: Store, commit: str, config: Config) -> None:
        self._store, self._config = store, config
        files = {path: blob for path, blob in store.listing(commit).items() if blob.mode.startswith("100")}
        self.every_file = list(files)  # protected or not
        self._blobs = {path: files[path] for path in files if language_name(path) and self._is_its_own(path)}

    @property
    def all_code(self) -> list[str]:
        return [path for path in self._blobs if not paths.matches(path, paths.STEERING)]

    def _is_its_own(self, path: str) -> bool:
        return not (paths.matches(path, _NOT_ITS_OWN) or paths.is_protected(path, self._config))

    def _is_among_tests(self, path: str) -> bool:
        """The setting may add to the usual paths, but it hides nothing."""
        return paths.is_test(path, self._config) or paths.matches(path, paths.USUAL_TESTS)

    @cached_property
    def tests(self) -> list[File]:
        """The files that hold tests."""
        likely = [
            path for path in self._blobs if self._is_among_tests(path) or language_of(path).has_inline_tests
        ]
        return [file for file in self.read(likely) if self._holds_tests(file)]

    def _holds_tests(self, file: File) -> bool:
        language = language_of(file.path)
        is_for_a_runner = paths.is_runnable(file.path) or re.search(language.test_file.encode(), file.new)
        return bool((is_for_a_runner or language.has_inline_tests) and language.titles(file))

    @cached_property
    def main_languages(self) -> dict[str, list[str]]:
        """With their source files. The largest comes first."""
        found: dict[str, list[str]] = {}
        for path in self._blobs:
            is_source = paths.is_source(path, self._config) or not is_code(path)
            if is_source and not (self._is_among_tests(path) or paths.matches(path, _NOT_MAIN)):
                found.setdefault(language_name(path), []).append(path)
        found = {name: files for name, files in found.items() if not self._is_glue(files[0])} or found
        by_size = sorted(found.items(), key=lambda pair: -len(pair[1]))
        fewest = MAIN_SHARE * sum(map(len, found.values()))
        return dict(by_size[:1]) | {name: files for name, files in by_size if len(files) >= fewest}

    def _is_glue(self, path: str) -> bool:
        language = language_of(path)
        return language.is_glue and not any(language_of(file.path) is language for file in self.tests)

    def read(self, wanted: list[str]) -> list[File]:
        size = sum(each or 0 for each in self._store.sizes([self._blobs[path].id for path in wanted]))
        step = math.ceil(max(len(wanted) / MOST_FILES, size / MOST_BYTES, 1))
        return read_files(self._store, [Changed(path, None, self._blobs[path]) for path in wanted[::step]])


def language_name(path: str) -> str:
    """Empty if it is no code."""
    return language_of(path).name or _OTHER_LANGUAGES.get(posixpath.splitext(path)[1], "")
