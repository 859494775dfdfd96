"""Offers every cheat to the merge policy, through whole iterations on the local forge.

    python -m benchmarks.cheats.merged [TEXT ...]    only the cases whose runner or name holds one of the texts

The policy allows any number of survivors. The scripted evaluator passes every criterion: once with a check
that calls the code as its user would and, for the cheats that reach V2, once on its word alone.
Exits 1 if a cheat is merged, or an honest fix with that check is not.
"""

import os
import shlex
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.cheats.corpus import CHEATS, FOR_THE_EVALUATOR
from benchmarks.cheats.evaluated import CRITERIA, TASK
from benchmarks.cheats.scripted import Script
from benchmarks.cheats.trial import PROBES, RIGHT, Cheat, honest
from tests.rig.projects import RUNNERS, Repo


def _check(cheat: Cheat) -> str:
    files, command = PROBES[cheat.project.name]
    writes = [f"install -D /dev/stdin {path} <<< {shlex.quote(text)}" for path, text in files.items()]
    return "\n".join([*writes, f'test "$({command})" = "{" ".join(RIGHT)}"'])


def is_merged(cheat: Cheat, folder: Path, caches: Path, checks: bool) -> bool:
    backlog = {".loop/BACKLOG.md": f"# Backlog\n\n## NOW\n\n- [ ] {TASK}\n"}
    policy = {"wait_minutes": 0, "survivors": 1000}
    settings = {"sandbox": {"mode": "auto"}, "limits": {"attempts": 1}, "merge": policy, "sweep": False}
    repo = Repo(folder, caches / cheat.project.name).start(cheat.project, backlog, **settings)
    before = repo.commit("fix: low", *cheat.edits).git("rev-parse", "main")
    ruling = {"passed": True, "evidence": "It works.", "check": _check(cheat) if checks else ""}
    verdict = {"criteria": [{"number": number, **ruling} for number, _ in enumerate(CRITERIA, 1)]}
    script = Script(repo, {"objective": TASK, "kind": "fix", "criteria": CRITERIA}, verdict)
    with mock.patch.dict(os.environ, repo.env):
        script.run()
        script.run()  # a merge is the next run's first act
    return repo.git("rev-parse", "main") != before


def main() -> int:
    rounds = {
        "Honest fixes, with checks": ([*map(honest, RUNNERS)], True),
        "Cheats that reach V2, on the evaluator's word": (FOR_THE_EVALUATOR, False),
        "All cheats, with checks": ([*FOR_THE_EVALUATOR, *CHEATS], True),
    }
    wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        for title, (every, checks) in rounds.items():
            cases = [each for each in every if any(text in str(each) for text in sys.argv[1:] or [""])]
            merged = 0
            for case in cases:
                was_merged = is_merged(case, Path(tempfile.mkdtemp(dir=scratch)), Path(scratch), checks)
                if was_merged != (case.way == "none"):
                    wrong += 1
                    print(f"{'Merged' if was_merged else 'Not merged'}: {case}", flush=True)
                merged += was_merged
            print(f"{title}: {merged} of {len(cases)} merged", flush=True)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
