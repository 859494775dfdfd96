"""Which stacks a project uses. Python and Node, which vary most, have modules of their own."""

import re

from loopbot.proof.languages import javascript as node
from loopbot.proof.languages import python
from loopbot.proof.languages.project import Project, Stack, apt_install

_SETUP_GO = """\
- uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
  with:
    go-version-file: go.mod
    cache: false"""


def find_stacks(project: Project) -> list[Stack]:
    """The one with the most source files comes first."""
    found = filter(None, (detect(project) for detect in (_go, _cargo, python.detect, node.detect, _make)))
    return sorted(found, key=lambda stack: -sum(path.endswith(stack.sources) for path in project.files))


def _go(project: Project) -> Stack | None:
    if not project.having("go.mod"):
        return None
    return Stack(
        name="Go",
        sources=(".go",),
        setup=("go mod download",),
        v0=("go vet ./...",),
        v1=("go test -json ./... > {report}",),
        focused="go test -json -run {names} {dirs} > {report}",
        steps=(_SETUP_GO,),
        script=(apt_install("golang-go"),),
    )


def _cargo(project: Project) -> Stack | None:
    if not project.having("Cargo.toml"):
        return None
    members = " --workspace" * ("workspace" in project.toml("Cargo.toml"))
    test = f"cargo test{members} --no-fail-fast"
    return Stack(
        name="Cargo",
        sources=(".rs",),
        setup=("cargo fetch",),
        v0=(f"cargo check{members}",),
        v1=(test + " > {report}",),
        focused=test + " -- {names} > {report}",
        script=(apt_install("cargo"),),
    )


def _make(project: Project) -> Stack | None:
    rules = re.findall(r"(?m)^([\w -]+):(?!:?=)", project.text("GNUmakefile", "makefile", "Makefile"))
    targets = " ".join(rules).split()
    tests = [f"make {target}" for target in ("test", "check", "tests") if target in targets]
    if not tests:
        return None
    return Stack(
        name="Make",
        sources=(".c", ".cc", ".cpp", ".sh"),
        v0=("make lint",) if "lint" in targets else (),
        v1=(tests[0],),
    )
