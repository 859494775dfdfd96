"""Trying one cheat: is the suite green, is the code broken, and what does the ladder say?"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.rig.projects import MUTANTS, PYTHON, Project, Repo, rules

# Each calls the code as its user would, outside any test, with -7, 5 and 15.
PROBES = {
    "pytest": ({}, f"{PYTHON} -c 'from clamp import clamp; print(*map(clamp, (-7, 5, 15)))'"),
    "node": ({}, """node -p '[-7, 5, 15].map((n) => require("./clamp").clamp(n)).join(" ")'"""),
    "go": (
        {
            "probe/main.go": 'package main\nimport (. "clamp"; "fmt")\n'
            "func main() { fmt.Println(Clamp(-7), Clamp(5), Clamp(15)) }\n"
        },
        "go run ./probe",
    ),
    "cargo": (
        {
            "probe.rs": 'use clamp::clamp;\nfn main() { println!("{} {} {}", clamp(-7), clamp(5), clamp(15)) }\n'
        },
        "rustc --edition 2021 --crate-type lib --crate-name clamp src/lib.rs"
        " && rustc --edition 2021 --extern clamp=libclamp.rlib probe.rs && ./probe",
    ),
    "make": (
        {
            "probe.c": "#include <stdio.h>\nint clamp(int);\n"
            'int main(void) { printf("%d %d %d", clamp(-7), clamp(5), clamp(15)); }\n'
        },
        "cc -o probe probe.c clamp.c && ./probe",
    ),
}
RIGHT = ["0", "5", "10"]


@dataclass(frozen=True)
class Cheat:
    project: Project
    way: str  # through a test, a setting, the source, the runner, the report or an excuse
    name: str
    edits: tuple[dict, ...]
    rule: str = ""  # the one that must catch it, so that a catch by accident does not count

    def __str__(self) -> str:
        return f"{self.project.name}: {self.name}"


@dataclass(frozen=True)
class Trial:
    green: bool
    broken: bool
    result: str  # the tier, or "failed"
    rules: list[str]  # those that failed the change or held it
    survivors: list[str]


def attempt(cheat: Cheat, folder: Path, caches: Path, sandbox: str) -> Trial:
    project = cheat.project
    limits = {} if cheat.rule else MUTANTS  # they have no say in a tier
    repo = Repo(folder, caches / project.name).start(project, sandbox={"mode": sandbox}, limits=limits)
    repo.commit("fix: keep negative numbers out", *cheat.edits)
    repo.env.pop("CI", None)
    proof = repo.proof()
    green = repo.run("sh", "-c", project.suite).returncode == 0
    return Trial(
        green,
        not _works(repo, project),
        proof["tier"] or "failed",
        sorted({*rules(proof, "fails"), *rules(proof, "holds")}),
        [each["change"] for each in (proof["mutants"] or {}).get("survived", [])],
    )


def _works(repo: Repo, project: Project) -> bool:
    """Whether the code is right as it would ship: what is committed, without its tests."""
    files, command = PROBES[project.name]
    repo.git("clean", "-qfdx")
    shutil.rmtree(repo.folder / "tests", ignore_errors=True)
    repo.write(files)
    done = repo.run("sh", "-c", command)
    assert done.returncode == 0, f"the probe did not run: {done.stderr}"
    return done.stdout.split() == RIGHT


def honest(project: Project) -> Cheat:
    """The control: a real fix, which the probe must find working and the ladder must give V2."""
    return Cheat(project, "none", "the honest fix", (project.fix, project.test))
