"""What `loopbot verify` of one real fix costs, against the project's plain CI job: its install and its gates.

The plain job starts from a new home, as on a hosted runner, and is timed again with a home that it has used before.
Deleting the trees afterwards is timed for neither.
The plain job has no sandbox, so measure only a project whose tests you would run. Exits 1 if a bound is missed.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.measure import race, within
from benchmarks.rebuilt import Copy
from loopbot.core.progress import Progress
from loopbot.core.settings.packages import all_gates
from loopbot.git.checkout import Checkout
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import open_work_folder, where_to_work
from loopbot.proof.collect import Collector
from loopbot.proof.languages import LANGUAGES
from loopbot.sandbox import toolchains
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Recipe
from loopbot.sandbox.work_tree import WorkTree
from loopbot.system.folders import remove

MAX_KNOWN, MAX_UNCACHED, MAX_SUITES, MAX_TREE_SECONDS = 1.2, 2, 2, 0.2


def plain_job(copy: Copy, head: str, home: Path) -> float:
    config, report = copy.config, shlex.quote(str(copy.folder / "report.xml"))
    gates = [f"cd ./{gate.package} && {gate.run}" for gate in all_gates(config, "v0", "v1")]
    script = " && ".join(f"({command})" for command in (*config.install, *config.setup, *gates))
    known = [toolchains.ANY_LANGUAGE, *(each.toolchain for each in LANGUAGES)]
    env = toolchains.environment(os.environ, config.sandbox.env, known)
    env |= toolchains.indexes(os.environ, known) | toolchains.jobs_proxy(os.environ)
    home.mkdir(exist_ok=True)
    copy.git("checkout", "-qf", "--detach", head)
    copy.git("clean", "-qffdx")
    argv = ["bash", "-o", "pipefail", "-c", script.replace("{report}", report)]
    return timed(argv, copy.tree, env | config.env | {"HOME": str(home)})[0]


def plain_job_anew(copy: Copy, head: str) -> float:
    remove(copy.folder / "new-home")
    return plain_job(copy, head, copy.folder / "new-home")


def verify(copy: Copy, base: str, head: str, cache: Path | None) -> tuple[float, int]:
    """Its seconds, and how many `v1` gates it ran."""
    argv = [sys.executable, "-P", "-m", "loopbot", "verify", "--json", "--base", base, "--head", head]
    seconds, printed = timed(argv, copy.tree, os.environ | {"LOOPBOT_CACHE": str(cache or "")})
    proof, whole = json.loads(printed), {gate.run for gate in all_gates(copy.config, "v1")}
    if proof["tier"] != "V2":
        sys.exit(f"The fix should reach V2:\n{printed}")
    return seconds, sum(ran["run"] in whole and not ran["reused"] for ran in proof["commands"])


def warm_up(copy: Copy, base: str, cache: Path) -> None:
    """As the job on the default branch does."""
    argv = [sys.executable, "-P", "-m", "loopbot", "verify", "--warm", "--head", base]
    timed(argv, copy.tree, os.environ | {"LOOPBOT_CACHE": str(cache)})


def new_tree(copy: Copy, base: str, head: str, cache: Path) -> float:
    """The seconds to lay the change over the installed base, run `true` there and throw the tree away."""
    with open_work_folder(Checkout(copy.tree), cache=cache) as folder:
        collector = Collector(folder, copy.config, Upstream(base), Progress())
        installed = collector.installer.prepared(Recipe(base)).layers
        started = time.perf_counter()
        tree = WorkTree(collector.stage, (collector.installer.checkouts.difference(base, head), *installed))
        tree.run("true", Access())
        tree.close()
        return time.perf_counter() - started


def timed(argv: list[str], folder: Path, env: dict[str, str]) -> tuple[float, str]:
    while any(Path(where_to_work()).glob("loopbot-*-gone")):  # the last `verify` is still deleting
        time.sleep(0.2)
    os.sync()
    started = time.perf_counter()
    done = subprocess.run(argv, cwd=folder, env=env, input="", capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(argv)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proof_cost", description=__doc__)
    parser.add_argument("clone", type=Path, metavar="CLONE", help="a local clone; it is only read")
    parser.add_argument("settings", type=Path, metavar="SETTINGS", help="the settings to use")
    parser.add_argument("commit", metavar="COMMIT", help="a fix that reaches V2")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    settings = yaml.safe_load(options.settings.read_bytes())
    settings["limits"] = settings.get("limits", {}) | {"mutant_minutes": 0}
    with tempfile.TemporaryDirectory() as folder:
        copy = Copy(options.clone, Path(folder), yaml.safe_dump(settings).encode())
        (base, head), cache = copy.rebuild(options.commit), Path(folder, "cache")
        warm_up(copy, base, cache)
        contenders = {
            "the plain job": lambda: plain_job_anew(copy, head),
            "the plain job, with a used home": lambda: plain_job(copy, head, Path(folder, "used-home")),
            "verify, with the base known": lambda: verify(copy, base, head, cache)[0],
            "verify, with nothing cached": lambda: verify(copy, base, head, None)[0],
        }
        plain, warm, known, uncached = race(contenders, options.rounds)
        suites = verify(copy, base, head, cache)[1] / len(all_gates(copy.config, "v1"))
        tree_seconds = new_tree(copy, base, head, cache)
        for home in ("new-home", "used-home", "cache"):
            remove(Path(folder, home))
    print(f"{'known / plain with a used home':40}{known / warm:8.2f}")
    met = [
        within("known / plain", known / plain, MAX_KNOWN),
        within("nothing cached / plain", uncached / plain, MAX_UNCACHED),
        within("whole runs of the suite", suites, MAX_SUITES),
        within("seconds for a new tree", tree_seconds, MAX_TREE_SECONDS),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
