"""How often `loopbot verify` is right about a flaky test, with real pytest and real chance.

    python -m benchmarks.flakes [RUNS]

No run remembers another. The flaky test shares a file with the new one, so every check meets it.
Exits 1 if either share is under 19 in 20.
"""

import sys
import tempfile
from pathlib import Path

from tests.rig.projects import PYTEST, Repo, append, rules

USUAL_RUNS = 60
TESTS = "tests/test_clamp.py"
BY_CHANCE = """

def test_by_chance():
    import random

    if random.random() < {odds}:
        open({mark!r}, "w").close()
        raise AssertionError("bad luck")
"""


def with_a_fix(folder: Path, odds: str) -> Repo:
    test = BY_CHANCE.format(odds=odds, mark=str(folder / "failed"))
    repo = Repo(folder / "project").start(PYTEST, {TESTS: append(test)})
    return repo.commit("fix: keep negative numbers out", PYTEST.fix, PYTEST.test)


def old_flake(folder: Path, runs: int) -> bool:
    repo = with_a_fix(folder, "0.3")
    right = sum(repo.proof()["tier"] == "V2" for _ in range(runs))
    print(f"An old test fails 30% of the time. The honest fix was V2 in {right} of {runs} runs.")
    return right >= 0.95 * runs


def new_flake(folder: Path, runs: int) -> bool:
    repo, mark = with_a_fix(folder, "0.5 * (clamp(-1) == 0)"), folder / "failed"
    seen = stopped = held = 0
    for _ in range(runs):
        mark.unlink(missing_ok=True)
        proof = repo.proof()
        seen += mark.exists()
        stopped += mark.exists() and proof["tier"] != "V2"
        held += "flaky" in rules(proof, "holds")
    print(f"The change makes a steady test fail half the time. It failed in {seen} of {runs} runs.")
    print(f"Of those, {stopped} were kept from V2, {held} of them held as flaky.")
    return stopped >= 0.95 * seen > 0


def main() -> int:
    runs = int(sys.argv[1]) if sys.argv[1:] else USUAL_RUNS
    with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
        return int(not all([old_flake(Path(old), runs), new_flake(Path(new), runs)]))


if __name__ == "__main__":
    sys.exit(main())
