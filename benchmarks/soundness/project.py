"""A project's source and tests. Every module has the same bug: `clamp` lets a negative number through."""

from typing import NamedTuple

from benchmarks.soundness.features import Features
from benchmarks.soundness.languages import LANGUAGES

KNOWN_BAD = "known_bad"  # in the one line of a test that is red or flaky on the base
BANNER = "Made by a script."


class Package(NamedTuple):
    name: str
    folder: str  # these three are empty or end in a slash
    to_root: str
    to_core: str


class Project:
    def __init__(self, features: Features) -> None:
        self.features = features
        self.language = LANGUAGES[features.language]
        self.packages = [Package("core", "", "", "")]
        if features.packages != "none":
            self.packages = [
                Package("core", "packages/core/", "../../", ""),
                Package("web", "packages/web/", "../../", "../core/"),
            ]
        self.core = self.packages[0]

    def path(self, module: str, folder: str = "src") -> str:
        folder = "deps" if module == "vendored" else self.core.folder + folder
        return f"{folder}/{module}{self.language.suffix}"

    def test_path(self, name: str) -> str:
        return f"{self.core.folder}tests/{self.language.test_file(name)}"

    def source(self, module: str, fixed: bool = False, remark: str = "", **bodies: str) -> dict[str, str]:
        """The module's file, and its committed copy if it has one."""
        math = self.language.math
        clamp = f"{math}max(0, {math}min(n, 10))" if fixed else f"{math}min(n, 10)"
        functions = {"clamp": clamp, "twice": "n * 2", "after": "n + 1", "before": "n - 1", "same": "n"}
        text = self.language.module(functions | bodies)
        text += f"{self.language.comment} {remark}\n" if remark else ""
        files = {self.path(module): text}
        if module == "generated":
            files[self.path(module, "gen")] = f"{self.language.comment} {BANNER}\n{text}"
        return files

    def sources(self, fixed: bool = False) -> dict[str, str]:
        each = [self.source(module, fixed) for module in self.features.modules]
        return {path: text for files in each for path, text in files.items()}

    def tests(self) -> dict[str, str]:
        features, language = self.features, self.language
        files = {self.test_path("main"): self._main_tests()}
        if features.integ != "none":
            path = f"{self.core.folder}integ/{language.test_file('flow')}"
            files[path] = self.imports(self.core) + self._each_module("after", "after(1) == 2")
        for web in self.packages[1:]:
            text = language.header + language.test("page", "1 + 1 == 2")
            if features.packages != "apart":
                text = self.imports(web) + self._each_module("before", "before(2) == 1")
            files[f"{web.folder}tests/{language.test_file('main')}"] = text
        for package in self.packages:
            for name, text in language.package_files(package.to_root, package.to_core).items():
                files[package.folder + name] = text
        return files

    def imports(self, package: Package) -> str:
        features, language = self.features, self.language
        folders = {"direct": "src" * (features.install != "editable"), "built": "dist", "generated": "gen"}
        lines = [
            # A build of only what has changed leaves nothing for the base's tests to load.
            language.load_built_or_source(package.to_core)
            if module == "built" and features.build_since != "none"
            else language.load(module, folders.get(module, ""), package.to_core)
            for module in features.modules
        ]
        return language.header + "".join(lines) + "\n"

    def _main_tests(self) -> str:
        features, language = self.features, self.language
        tests = [self._each_module("high", "clamp(15) == 10"), self._each_module("twice", "twice(2) == 4")]
        if features.random_names:
            calls = " + ".join(f"{module}.same(1)" for module in features.modules)
            tests.append(language.test_with_random_name(f"{calls} == {len(features.modules)}"))
        if features.base != "green":
            bad = language.test(KNOWN_BAD, language.coin if features.base == "flaky" else "1 == 2")
            tests.insert(0 if features.bad_first else len(tests), bad)
        return self.imports(self.core) + "".join(tests)

    def _each_module(self, name: str, claim: str) -> str:
        return "".join(
            self.language.test(f"{module}_{name}", f"{module}.{claim}") for module in self.features.modules
        )
