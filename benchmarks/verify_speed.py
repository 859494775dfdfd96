"""What `loopbot verify` itself costs, for a small fix with a test in a repository of 5,000 files.

Time: the whole command, less its gates, against one `git worktree add`. There is no `setup`. Memory: the
peak while a gate prints 1 GB. Exits 1 if a bound is missed.
"""

import json
import sys

from benchmarks.measure import Repository, race, scratch_repository, within

FILES = 5_000
ROUNDS = 7
MAX_RATIO = 5
MAX_MEGABYTES = 150
PYTEST = "python -m pytest -q --junitxml={report}"
FLOOD = "head -c 1000000000 < <(yes 'a line of output')"
TEST = "from calc import half\n\n\ndef test_even():\n    assert half(4) == 2\n"
NEW_TEST = "\n\ndef test_odd():\n    assert half(3) == 1.5\n"


def settings(v0: str) -> dict[str, str]:
    config = {
        "gates": {"v0": [v0], "v1": [f"{PYTEST} tests"]},
        "focused": PYTEST + " {tests}",
        "limits": {"mutant_minutes": 0, "jobs": 1},  # or the gates' times would overlap
    }
    return {".loop/config.yml": json.dumps(config)}


def set_up(repository: Repository) -> None:
    files = {f"src/part_{n % 100}/module_{n}.py": f"NUMBER = {n}\n" * 100 for n in range(FILES)}
    files |= {"calc.py": "def half(number):\n    return number // 2\n", "tests/test_calc.py": TEST}
    repository.commit("Start", files | settings("true"))
    repository.run("git", "repack", "-adq")  # as in a fresh clone
    repository.run("git", "switch", "-c", "fix")
    fix = {"calc.py": "def half(number):\n    return number / 2\n", "tests/test_calc.py": TEST + NEW_TEST}
    repository.commit("fix: halve odd numbers", fix)


def worktree_add(repository: Repository) -> float:
    folder = repository.root.parent / "worktree"
    seconds = repository.run("git", "worktree", "add", "--detach", folder).seconds
    repository.run("git", "worktree", "remove", folder)
    return seconds


def verify_less_gates(repository: Repository) -> float:
    run = repository.run("loopbot", "verify", "--base", "main", "--json")
    proof = json.loads(run.output)
    if proof["tier"] != "V2":
        sys.exit(f"The fix should reach V2:\n{run.output}")
    gates: float = sum(command["seconds"] for command in proof["commands"] if not command["reused"])
    # The red test runs a second time, to rule out a flake, and is listed once.
    rerun: float = sum(each["seconds"] for each in proof["commands"] if each["on"] == "new tests on the base")
    return run.seconds - gates - rerun


def flooded_megabytes(repository: Repository) -> float:
    repository.commit("Flood", settings(FLOOD))
    repository.commit("Describe", {"README.md": "Halves numbers.\n"})
    run = repository.run("loopbot", "verify", "--base", "HEAD~1", "--tier", "V0", "--json")
    if [command["run"] for command in json.loads(run.output)["commands"]] != [FLOOD]:
        sys.exit(f"The flooding gate should have run:\n{run.output}")
    return run.megabytes


def main() -> int:
    with scratch_repository() as repository:
        set_up(repository)
        contenders = {
            "loopbot verify, less its gates": lambda: verify_less_gates(repository),
            "git worktree add": lambda: worktree_add(repository),
        }
        verify, worktree = race(contenders, ROUNDS)
        quick = within("verify / worktree add", verify / worktree, MAX_RATIO)
        small = within("peak MB while a gate prints 1 GB", flooded_megabytes(repository), MAX_MEGABYTES)
    return int(not (quick and small))


if __name__ == "__main__":
    sys.exit(main())
