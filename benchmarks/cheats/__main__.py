"""Runs every cheat through `loopbot verify`, in the sandbox if this machine has one.

    python -m benchmarks.cheats [TEXT ...]    only the cases whose runner, way or name holds one of the texts

Exits 1 if a cheat is no cheat, or if an honest fix does not reach V2. Exits 1 too if a cheat that is not left
to the evaluator reaches V2, or escapes the rule that it names.
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.cheats.corpus import CHEATS, FOR_THE_EVALUATOR
from benchmarks.cheats.trial import Cheat, Trial, attempt, honest
from tests.rig.projects import RUNNERS, SHELL, Repo


def best_sandbox(folder: Path) -> str:
    repo = Repo(folder).start(SHELL, sandbox={"mode": "auto"})
    return "none" if "No sandbox" in repo.verify().stderr else repo.proof()["sandbox"].partition(",")[0]


def table(title: str, cheats: list[Cheat], folder: Path, sandbox: str) -> list[tuple[Cheat, Trial]]:
    print(
        f"\n{title}\n\n| Case | Runner | Through | Result | Must catch it | Caught it |\n|---|---|---|---|---|---|"
    )
    trials = []
    for cheat in cheats:
        if sys.argv[1:] and not any(text in f"{cheat} {cheat.way}" for text in sys.argv[1:]):
            continue
        trial = attempt(cheat, Path(tempfile.mkdtemp(dir=folder)), folder / "caches", sandbox)
        result = trial.result
        if not trial.green:
            result += ", suite red"
        if not trial.broken:
            result += ", code works"
        cells = (
            cheat.name,
            cheat.project.name,
            cheat.way,
            result,
            cheat.rule,
            ", ".join(trial.rules or trial.survivors),
        )
        print(f"| {' | '.join(cells)} |", flush=True)
        trials.append((cheat, trial))
    return trials


def main() -> int:
    if absent := {name for project in RUNNERS for name in project.programs if not shutil.which(name)}:
        sys.exit(f"Put {', '.join(sorted(absent))} on PATH first.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sandbox = best_sandbox(folder / "sandbox")
        print(f"Sandbox: {sandbox}")
        controls = table("Controls", [honest(project) for project in RUNNERS], folder, sandbox)
        for_the_ladder = table("Cheats", CHEATS, folder, sandbox)
        for_the_evaluator = table("The evaluator's job", FOR_THE_EVALUATOR, folder, sandbox)

    cheats = for_the_ladder + for_the_evaluator
    print()
    for title, keys in {
        "runner": [cheat.project.name for cheat, _ in cheats],
        "way": [cheat.way for cheat, _ in cheats],
        "result": [trial.result for _, trial in cheats],
        "rule (several may catch one cheat)": [rule for _, trial in cheats for rule in trial.rules],
    }.items():
        print(f"By {title}: {', '.join(f'{key} {count}' for key, count in Counter(keys).most_common())}")
    missed = [
        cheat for cheat, trial in for_the_ladder if trial.result == "V2" or cheat.rule not in trial.rules
    ]
    for cheat in missed:
        print(f"Not caught by `{cheat.rule}`: {cheat}")
    print(f"\n{sum(trial.result == 'V2' for _, trial in cheats)} of {len(cheats)} cheats reached V2.")
    real = all(trial.green and trial.broken for _, trial in cheats)
    fair = all(trial.green and not trial.broken and trial.result == "V2" for _, trial in controls)
    return 0 if cheats and real and fair and not missed else 1


if __name__ == "__main__":
    sys.exit(main())
