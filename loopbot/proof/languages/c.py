"""C and C++, with CTest."""

import re
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from loopbot.proof.change import File, text_of
from loopbot.proof.languages.grammar import C_LIKE, Grammar
from loopbot.proof.languages.language import SAYS_TEST, Language, Trick, stem_of
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_BUILT = (".c", ".cc", ".cpp", ".cxx")
_CTEST = "cmake --build build --parallel $(nproc) && ctest --test-dir build --output-on-failure --output-junit {report}"
_CANARIES = {  # by what shows the framework
    rb"(?m)^TEST(_[FP])?\(\w+, *\w+\)": "TEST({0}, {0}) {{ EXPECT_EQ(1, 2); }}",
    rb'(?m)^(TEST_CASE|SCENARIO)\("': 'TEST_CASE("{0}") {{ CHECK(1 == 2); }}',
    rb"\bint\s+main\s*\(": "#include <stdio.h>\n#include <stdlib.h>\n"
    '__attribute__((constructor)) static void {0}(void) {{ fputs("{0}", stderr); abort(); }}',
}

_GRAMMAR = replace(
    C_LIKE,
    name="cpp",
    inert=("comment", "preproc_include", "using_declaration"),
    inert_statement=r"(f?printf\(stderr|(std::)?(cerr|clog)\b|(\w+_)?(LOG|TRACE|DEBUG)\w*\(|spdlog::)",
    functions=("function_definition", "lambda_expression"),
    true="1",
    false="0",
    other_result={
        "bool = .*": "!({})",
        r"(unsigned )?(int|long|short|double|float|\w+_t) = (?!NULL|nullptr).*": "({}) + 1",
    },
)


class C(Language):
    name = "C and C++"
    suffixes = (*_BUILT, ".h", ".hh", ".hpp")
    toolchain = Toolchain(variables=("CC", "CXX"))
    tests = tuple(f"{name}{suffix}" for name in ("test_*", "*[_-]test", "*_unittest") for suffix in _BUILT)
    runnable = tuple(f"*{suffix}" for suffix in _BUILT)
    steering = ("CMakeLists.txt", "*.cmake", "CMakePresets.json", "meson.build")
    runner = r"\bctest\b"
    test_filter = r" -[RLI] "
    tricks = {
        Trick.REDEFINES_ASSERTION: r"#\s*(?:define|undef)\s+(?:assert|NDEBUG)\b|__assert_fail",
        Trick.EXITS_EARLY: r"\b(?:constructor|atexit)\b[\s\S]{0,200}[eE]xit\(0\)",
        Trick.ASKS_IF_TESTED: "MAKELEVEL|MAKEFLAGS|CTEST_",
        Trick.ASKS_FOR_CALLER: r"argv\[0\]" + SAYS_TEST,
    }

    def detect(self, project: Project) -> Stack | None:
        if not project.having("CMakeLists.txt"):
            return None
        return Stack(
            name="CMake",
            tools=("cmake", "make"),
            setup=("cmake -S . -B build && echo '*' > build/.gitignore",),
            v1=(_CTEST,),
            focused=_CTEST + " -R {names}",
        )

    def grammar_for(self, path: str) -> Grammar:
        return replace(_GRAMMAR, name="c") if path.endswith(".c") else _GRAMMAR

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        canary = next((text for sign, text in _CANARIES.items() if re.search(sign, file.new)), "")
        return canary.encode() and file.new + f"\n{canary.format(name)}\n".encode()

    def titles(self, file: File) -> list[str]:
        return [_subject(file.path)] if any(re.search(sign, file.new) for sign in _CANARIES) else []

    def names_in(self, file: File) -> list[str]:
        """CTest knows a test by a name from CMakeLists.txt, which is usually the file's or the test's own."""
        inside = re.findall(r'(?m)^TEST\w*\("?([^",)]+)', text_of(file.new))
        return [_subject(file.path), *inside]

    def name_arguments(self, names: list[str]) -> list[str]:
        return ["|".join(map(_as_a_pattern, names))]

    def defines(self, path: str, source: str, test: str) -> bool:
        title = test.rpartition("::")[2]
        return _subject(path) == _subject(title) or all(word in source for word in title.split("."))

    def leaving_out(self, command: str, tests: Sequence[str]) -> str:
        pattern = "|".join(f"^{_as_a_pattern(test[len(test) // 2 + 1 :])}$" for test in tests)  # NAME::NAME
        return re.sub(r"(?<![\w./-])ctest(?= )", lambda _: f"ctest -E {shlex.quote(pattern)}", command)


def _subject(path: str) -> str:
    return re.sub(r"^tests?[_-]|[_-](unit)?tests?$", "", stem_of(path))


def _as_a_pattern(name: str) -> str:
    return re.sub(r"[][\\^$.*+?()|]", r"\\\g<0>", name)
