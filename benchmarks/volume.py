"""A run with 200 comments, or with 5,000 tasks and 1,000 commits to the backlog, against one with a tenth of that.

The forge is the tests' fake GitHub, the model is scripted, and the checkout is shallow. Exits 1 if a run takes
over twice as long.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import tests.conftest  # noqa: F401  (it drops the user's keys and git settings)
from benchmarks.measure import race, within
from tests.rig import github
from tests.rig.model import open_model
from tests.rig.world import World, backlog_of, honest

BACKLOG = ".loop/BACKLOG.md"
BOUND, ROUNDS = 2, 2


@contextmanager
def new_world() -> Iterator[World]:
    with tempfile.TemporaryDirectory() as name, open_model() as model:
        (folder := Path(name, "site")).mkdir()
        model.otherwise = honest
        with github.open_site(folder) as site:
            yield World(site, model, Path(name, "world"))


def timed(world: World, step: str) -> float:
    started = time.perf_counter()
    out, err = world.spawn("run", "--json").communicate()
    seconds = time.perf_counter() - started
    if not out or json.loads(out)["step"] != step or any(pull.state != "open" for pull in world.site.pulls()):
        sys.exit(f"The run did not {step}, or closed a pull request:\n{out}{err}")
    return seconds


def with_comments(count: int) -> float:
    with new_world() as world:
        world.start("alpha").run()
        (pull,) = world.site.pulls()
        for line in range(1, count + 1):
            world.site.review("operator", pull.ref, f"Remark {line}.", path="src/alpha.txt", line=line)
        return timed(world, "revise")


def edit_often(world: World, names: list[str], commits: int) -> None:
    """Each commit adds a task. One in the middle also mends a typo in the task that is in flight."""
    script = b""
    for number in range(commits):
        names = [name.replace("teh", "the") if number == commits // 2 else name for name in names]
        data = backlog_of(*(names := [*names, f"late{number} to the list"])).encode()
        script += b"commit refs/heads/edits\ncommitter a <a@example.invalid> 1700000000 +0000\ndata 4\nedit\n"
        script += b"from refs/remotes/origin/main\n" * (number == 0)
        script += b"M 100644 inline %s\ndata %d\n%s\n" % (BACKLOG.encode(), len(data), data)
    world.fetch()
    subprocess.run(["git", "fast-import", "--quiet"], input=script, cwd=world.clone, check=True)
    world.git("push", "origin", "edits:main")
    world.git(
        "-C", world.checkout, "pull", "--depth=1", "--rebase", "origin", "main"
    )  # as a new job finds it


def with_tasks(count: int, idle: list[float]) -> float:
    """The run that follows the edits and ships the next task. Then one with nothing to do."""
    with new_world() as world:
        names = ["alpha to teh list", *(f"case{number} to the list" for number in range(count * 4 // 5 - 1))]
        world.start(*names, bookkeeping="separate", limits={"open_prs": 2}).run()
        edit_often(world, names, count // 5)
        seconds = timed(world, "plan")
        idle.append(timed(world, "idle"))
        return seconds


def compare(what: str, large: int, seconds: Callable[[int], float]) -> bool:
    tenth, whole = race({f"{size:,} {what}": partial(seconds, size) for size in (large // 10, large)}, ROUNDS)
    return within(f"{what}, times as long", whole / tenth, BOUND)


def main() -> int:
    idle: dict[int, list[float]] = {500: [], 5000: []}
    met = [compare("comments", 200, with_comments)]
    met.append(compare("tasks", 5000, lambda size: with_tasks(size, idle[size])))
    met.append(compare("tasks, idle", 5000, lambda size: idle[size].pop(0)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
