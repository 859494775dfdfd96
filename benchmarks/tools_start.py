"""How much later a job ends with `tools` in its cache than with none. It downloads them once, from conda-forge."""

import json
import sys
from functools import partial

from benchmarks.measure import Repository, race, scratch_repository, within

TOOLS = ["nodejs=22", "python=3.12", "openjdk=21", "maven"]
ROUNDS = 7
MAX_SECONDS = 2


def branch_with(repository: Repository, name: str, tools: list[str]) -> None:
    settings = {"tools": tools, "gates": {"v0": ["true"]}}
    repository.run("git", "switch", "-qc", name)
    repository.commit("Set up", {".loop/config.yml": json.dumps(settings)})
    repository.run("git", "switch", "-qc", f"{name}-change")
    repository.commit("docs: a word", {"README.md": name})


def verify(repository: Repository, name: str) -> float:
    return repository.run(
        "loopbot", "verify", "--base", name, "--head", f"{name}-change", "--tier", "V0"
    ).seconds


def main() -> bool:
    with scratch_repository() as repository:
        repository.env["XDG_CACHE_HOME"] = str(repository.root.parent / "cache")
        for name, tools in (("without", []), ("with", TOOLS)):
            branch_with(repository, name, tools)
        print(f"{'the first job, which installs them':40}{verify(repository, 'with'):8.3f} s")
        contenders = {f"{name} tools": partial(verify, repository, name) for name in ("without", "with")}
        without, cached = race(contenders, ROUNDS)
    print(f"{'ratio':40}{cached / without:8.2f}")
    return within("seconds more", cached - without, MAX_SECONDS)


if __name__ == "__main__":
    sys.exit(not main())
