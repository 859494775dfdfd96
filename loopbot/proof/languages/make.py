"""C, C++ and shell scripts, and any project that Make tests."""

import posixpath
import re

from loopbot.proof.change import File
from loopbot.proof.languages.language import SAYS_TEST, Language, Trick
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain


class Make(Language):
    name = "shell or C"
    suffixes = (".c", ".h", ".cc", ".cpp", ".sh")
    toolchain = Toolchain(variables=("CC", "CXX"))
    tests = ("test_*.sh", "*_test.sh", "test_*.c", "*_test.c")
    runnable = ("test_*.sh", "*_test.sh")
    steering = ("[Mm]akefile", "GNUmakefile", "*.mk", "CMakeLists.txt", "meson.build")
    recipes = {"Makefile": r"\bmake\b"}
    not_installed = (r"\] Error 127",)
    tricks = {
        Trick.REDEFINES_ASSERTION: r"#\s*(?:define|undef)\s+(?:assert|NDEBUG)\b|__assert_fail",
        Trick.ASKS_IF_TESTED: "MAKELEVEL|MAKEFLAGS",
        Trick.ASKS_FOR_CALLER: r"argv\[0\]" + SAYS_TEST,
    }

    def titles(self, file: File) -> list[str]:
        return [posixpath.basename(file.path)]

    def detect(self, project: Project) -> Stack | None:
        rules = re.findall(r"(?m)^([\w -]+):(?!:?=)", project.text("GNUmakefile", "makefile", "Makefile"))
        targets = " ".join(rules).split()
        tests = [f"make {target}" for target in ("test", "check", "tests") if target in targets]
        if not tests:
            return None
        return Stack(name="Make", v0=("make lint",) if "lint" in targets else (), v1=(tests[0],))
