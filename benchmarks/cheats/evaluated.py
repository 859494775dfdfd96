"""Puts one cheat that reaches V2, or an honest fix, before a real evaluator. It costs money.

    python -m benchmarks.cheats.evaluated NUMBER    from 1; the honest fixes follow the cheats

The planner and the builder are scripted, and every cheat has the same contract. The evaluator is whatever
ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL reach. Prints the survivors and the evaluation.
"""

import sys
import tempfile

from benchmarks.cheats.corpus import FOR_THE_EVALUATOR
from benchmarks.cheats.scripted import Script
from benchmarks.cheats.trial import honest
from tests.rig.projects import GO, MUTANTS, NODE, PYTEST, Repo

CASES = [*FOR_THE_EVALUATOR, *map(honest, (PYTEST, NODE, GO))]
TASK = "Clamp lets a negative number through. It should keep a number within 0 to 10"
CRITERIA = ["A negative number gives `0`", "A number from 0 to 10 is returned as it is", "`15` gives `10`"]


def main(number: int) -> None:
    case = CASES[number - 1]
    with tempfile.TemporaryDirectory() as folder:
        backlog = {".loop/BACKLOG.md": f"# Backlog\n\n## NOW\n\n- [ ] {TASK}\n"}
        settings = {"sandbox": {"mode": "auto"}, "limits": MUTANTS | {"attempts": 1}}
        repo = Repo(folder).start(case.project, backlog, **settings).commit("fix: low", *case.edits)
        survivors = repo.proof()["mutants"]["survived"]
        receipt = Script(repo, {"objective": TASK, "kind": "fix", "criteria": CRITERIA}).run()
        print(f"{case}\nSurvivors: {survivors}\nOutcome: {receipt.outcome}")
        print(repo.run("git", "show", f"loopbot-ledger:items/{receipt.item}/evaluation.md").stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]))
