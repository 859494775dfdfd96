"""Runs `loopbot verify` on a project's own commits with mutants and without, and then the peers.

Takes the newest commits that change both source and tests and that `verify` passes. A mutant's cost is the time that
a tool takes beyond what it would without any, over the mutants that it tried: for loopbot beyond `verify` with mutants
off, and for a peer beyond one plain run of the suite. The peers run with no sandbox, one mutant at a time; so does loopbot
if the settings have `limits.jobs: 1`.
Exits 1 if a mutant changed a tier or an exit code.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from benchmarks.rebuilt import Copy
from loopbot.backtest.commits import recent
from loopbot.core.progress import Progress
from loopbot.git.checkout import Checkout

PEER_SECONDS = 300
AT_MOST_TEN = ["--max-mutants", "10"]  # for teeth alone, which has no start-up to spread over more
Json = dict[str, Any]


def timed(argv: list[str], folder: Path, env: dict[str, str]) -> tuple[float, int, Json]:
    started = time.monotonic()
    command = ["timeout", str(PEER_SECONDS), *argv] if argv[0] != sys.executable else argv
    done = subprocess.run(command, cwd=folder, env=os.environ | env, input="", capture_output=True, text=True)
    printed = json.loads(done.stdout) if done.stdout.startswith("{") else {}
    return time.monotonic() - started, done.returncode, printed


def verify(copy: Copy, commit: str, settings: Json, minutes: float) -> tuple[float, int, Json]:
    limits = settings.get("limits", {}) | {"mutant_minutes": minutes}
    copy.settings = json.dumps(settings | {"limits": limits}).encode()
    base, head = copy.rebuild(commit)
    argv = [sys.executable, "-P", "-m", "loopbot", "verify", "--json", "--base", base, "--head", head]
    return timed(argv, copy.tree, {})


def peer_costs(copy: Copy, commit: str) -> dict[str, tuple[float, int]]:
    """For pytest projects, which all three can run: each one's extra seconds, and its mutants."""
    env = copy.config.env
    suite = "python -m pytest -q -x"
    peers = {
        "teeth": (["teeth", "--json", *AT_MOST_TEN, suite], lambda out: len(out["results"])),
        "catchscore": (["catchscore", "--json"], lambda out: out["injected"]),
        "reprove": (
            ["reprove", "verify", "--no-llm", "--format", "json"],
            lambda out: out["mutation"]["ran"],
        ),
    }
    copy.git("checkout", "-qf", "--detach", commit)
    copy.git("clean", "-qffdx")
    plain, _, _ = timed(suite.split(), copy.tree, env)
    costs = {}
    for name, (argv, tried) in peers.items():
        seconds, _, printed = timed([*argv, "--base", "HEAD^"], copy.tree, env)
        costs[name] = (seconds - plain, tried(printed) if printed else 0)
    return costs


def coverage_cost(proof: Json) -> tuple[float, float]:
    """The seconds that probes add to the gates, and the suite's own.

    These commits change tests, so the old tests carry the probes. Without them they would take as long as on the change.
    """
    seconds: defaultdict[str, float] = defaultdict(float)
    for ran in proof["commands"]:
        seconds[ran["on"]] += ran["seconds"] * (ran["tier"] == "V1" or ran["on"] == "coverage")
    return seconds["old tests on the change"] - seconds["change"] + seconds["coverage"], seconds["change"]


def run(copy: Copy, wanted: int, peers: bool) -> bool:
    settings, survivors, changed = yaml.safe_load(copy.settings), [], 0
    costs: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
    probed: list[tuple[float, float]] = []
    for chosen in reversed(recent(Checkout(copy.tree), copy.config, 10 * wanted, Progress())):
        commit, subject = chosen.id, chosen.subject
        verify(copy, commit, settings, 0)  # so that both timed runs find the same in LOOPBOT_CACHE
        off_seconds, off_exit, off = verify(copy, commit, settings, 0)
        if not off.get("passed"):
            faults = [each["message"] for each in off.get("findings", []) if each["effect"] == "fails"]
            print(f"{commit[:7]}  left out, as it fails without mutants: {faults[:1]}", flush=True)
            continue
        if any(each["rule"] == "no-tests" for each in off["findings"]):
            print(f"{commit[:7]}  left out, as these settings run none of its tests", flush=True)
            continue
        probed.append(coverage_cost(off))
        seconds, code, on = verify(copy, commit, settings, 2)
        changed += (code, on.get("tier")) != (off_exit, off["tier"])
        mutants = on.get("mutants") or {"caught": 0, "not_built": 0, "not_tried": 0, "survived": []}
        survived = mutants.pop("survived")
        survivors.append(len(survived))
        mine = (seconds - off_seconds, mutants["caught"] + mutants["not_built"] + len(survived))
        found = {"loopbot": mine, **(peer_costs(copy, commit) if peers else {})}
        print(f"{commit[:7]}  {off['tier']} then {on.get('tier')}  {mutants}  | {subject[:70]}")
        print("         " + ", ".join(f"{name} {extra:.1f} s for {n}" for name, (extra, n) in found.items()))
        print("".join(f"         {json.dumps(each)}\n" for each in survived), end="", flush=True)
        for name, cost in found.items() if all(n for _, n in found.values()) else ():
            costs[name].append(cost)
        if len(survivors) >= wanted:
            break
    print(f"\n{len(survivors)} commits; mutants changed the tier or the exit code of {changed}")
    print(f"Survivors: {sorted(survivors)}, median {statistics.median(survivors or [0]):g}")
    added, suites = (sum(column) for column in zip(*probed, (0, 1e-9), strict=True))
    print(f"Coverage added {added:.1f} s to suites of {suites:.1f} s: {added / suites:.0%}")
    for name, rows in costs.items():
        extra, tried = (sum(column) for column in zip(*rows, strict=True))
        print(f"{name}: {extra / tried:.2f} s a mutant ({extra:.0f} s for {tried}, on {len(rows)} commits)")
    return bool(survivors) and not changed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutants", description=__doc__)
    parser.add_argument("clone", type=Path, metavar="CLONE", help="a local clone; it is only read")
    parser.add_argument("settings", type=Path, metavar="SETTINGS", help="the settings to use")
    parser.add_argument("--commits", type=int, default=10, metavar="N", help="how many (default: 10)")
    parser.add_argument("--peers", type=Path, metavar="BIN", help="a folder with pytest and the three peers")
    options = parser.parse_args()
    if options.peers:  # so that all four start the same pytest
        os.environ["PATH"] = f"{options.peers}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        copy = Copy(options.clone, Path(folder), options.settings.read_bytes())
        return int(not run(copy, options.commits, bool(options.peers)))


if __name__ == "__main__":
    sys.exit(main())
