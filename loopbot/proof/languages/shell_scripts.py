"""Shell scripts, and any project that only Make knows how to test."""

import posixpath
import re

from loopbot.proof.change import File
from loopbot.proof.languages.language import Language, Trick
from loopbot.proof.languages.project import Project, Stack


class Shell(Language):
    name = "shell"
    suffixes = (".sh",)
    tests = runnable = ("test_*.sh", "*_test.sh")
    steering = ("[Mm]akefile", "GNUmakefile", "*.mk")
    recipes = {"Makefile": r"\bmake\b"}
    not_installed = (r"\] Error 127",)
    tricks = {Trick.ASKS_IF_TESTED: "MAKELEVEL|MAKEFLAGS"}
    is_glue = True

    def titles(self, file: File) -> list[str]:
        return [posixpath.basename(file.path)]

    def detect(self, project: Project) -> Stack | None:
        rules = re.findall(r"(?m)^([\w -]+):(?!:?=)", project.text("GNUmakefile", "makefile", "Makefile"))
        targets = " ".join(rules).split()
        tests = [f"make {target}" for target in ("test", "check", "tests") if target in targets]
        return Stack(name="Make", v1=(tests[0],), is_a_last_resort=True) if tests else None
