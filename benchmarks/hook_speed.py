"""loopbot's pre-push hook against pre-commit with the same gate and the detect-secrets hook.

Each is timed as a whole `git push --dry-run` of one new commit from a clean checkout. The gate does
nothing, so that only the hooks' own work is compared. Needs pre-commit. Exits 1 if loopbot's is slower.
"""

import json
import shutil
import sys
from functools import partial

from benchmarks.measure import Repository, race, scratch_repository, within

FILES, CHANGED = 500, 3
ROUNDS = 15
GATE = "test ! -e broken"
THEIR_HOOKS: list[dict[str, object]] = [
    {"id": "gate", "entry": GATE, "pass_filenames": False, "always_run": True},
    {"id": "detect-secrets", "entry": "detect-secrets-hook --no-verify"},
]
INSTALL = {"loopbot": ("hook", "install"), "pre-commit": ("install", "-t", "pre-push")}


def modules(count: int, functions: int) -> dict[str, str]:
    text = "\n\n".join(f"def add_{n}(value):\n    return value + {n}\n" for n in range(functions))
    return {f"src/module_{number}.py": text for number in range(count)}


def set_up(repository: Repository) -> None:
    scratch = repository.root.parent
    repository.env["PRE_COMMIT_HOME"] = str(scratch / "cache")
    hooks = [hook | {"name": hook["id"], "language": "system"} for hook in THEIR_HOOKS]
    settings = {
        ".loop/config.yml": json.dumps({"gates": {"v0": [GATE]}}),
        ".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}),
    }
    repository.commit("Start", modules(FILES, 20) | settings)
    repository.run("git", "init", "--bare", scratch / "remote")
    repository.run("git", "remote", "add", "origin", scratch / "remote")
    repository.run("git", "push", "origin", "main")
    for name, arguments in INSTALL.items():
        repository.run(name, *arguments)
        (repository.root / ".git/hooks").rename(scratch / name)


def push(repository: Repository, hook: str, expect: int = 0) -> float:
    hooks = f"core.hooksPath={repository.root.parent / hook}"
    return repository.run("git", "-c", hooks, "push", "--dry-run", "origin", "main", expect=expect).seconds


def main() -> int:
    with scratch_repository() as repository:
        if not shutil.which("pre-commit", path=repository.env["PATH"]):
            sys.exit("This benchmark needs pre-commit: pip install pre-commit")
        set_up(repository)
        # A hook that checked nothing would win, so each must first refuse a failing gate and a secret.
        for fault in ({"broken": ""}, {"leak.py": f'key = "ghp_{"a1B2" * 9}"\n'}):
            repository.commit("Break it", fault)
            for hook in INSTALL:
                push(repository, hook, expect=1)
            repository.run("git", "reset", "--hard", "HEAD~1")
        repository.commit("Add a function", modules(CHANGED, 21))
        ours, theirs = race({hook: partial(push, repository, hook) for hook in INSTALL}, ROUNDS)
    return int(not within("loopbot / pre-commit", ours / theirs, 1))


if __name__ == "__main__":
    sys.exit(main())
