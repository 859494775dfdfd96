"""Runs the contenders side by side against a model that answers at once, so that only they are measured.

Needs uv, npm, bubblewrap and GNU time. Figures are medians. Exits 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import scale
from benchmarks.peers import table
from benchmarks.peers.contenders import CLAUDE_CODE, FLOOR, LOOPBOT, MINI, Contender, Installable
from benchmarks.peers.fix import LONG_TURNS
from benchmarks.peers.rounds import Sample, medians
from benchmarks.peers.table import CONTENDERS, ROWS, Figures
from benchmarks.peers.trial import attempt, idle, project, trial

ROUNDS, COLD_ROUNDS = 9, 3


def installation(peer: Installable, peers: Path) -> Path:
    folder = peers / peer.name.lower().replace(" ", "-")
    if not Path(peer.command(folder)[0]).exists():
        print(f"Installing {peer.name} in {folder}", file=sys.stderr)
        peer.install(folder)
    return folder


def cold(who: Installable) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        who.install(Path(folder, "new"))
        installing = time.perf_counter() - start
        running = trial(who, Path(folder, "new")).run.seconds
    print(f"{who.name}: {installing:.1f} s to install, {running:.1f} s to run", file=sys.stderr)
    return {"cold": installing + running}


def measure(rows: list[str], peers: Path, quick: bool) -> dict[str, Figures]:
    everyone = [LOOPBOT, FLOOR] if set(rows) <= {"idle", "memory", "prefix"} else [*CONTENDERS]
    installed: dict[Contender, Path] = {
        peer: installation(peer, peers) for peer in (MINI, CLAUDE_CODE) if peer in everyone
    }
    for who in everyone:  # warms the caches, and shows that nobody calls another host
        trial(who, installed.get(who), watched=True)

    def short(who: Contender) -> Sample:
        with project() as repository:
            made = attempt(who, repository, who.command(installed.get(who)))
            figures = {"iteration": made.run.seconds, "memory": made.run.megabytes, "bytes": made.kilobytes}
            if who in (LOOPBOT, FLOOR):
                figures["idle"] = (idle(repository) if who is LOOPBOT else made.run).seconds
        return figures

    def long(who: Contender) -> Sample:
        made = trial(who, installed.get(who), LONG_TURNS)
        return {"turn": made.further_turn_ms, "prefix": made.repeated_percent}

    rounds, results = 1 if quick else ROUNDS, dict[str, Figures]()
    if {"iteration", "memory", "bytes", "idle"} & {*rows}:
        results |= medians(everyone, short, rounds)
    if {"turn", "prefix"} & {*rows}:
        results |= medians(everyone, long, rounds)
    if "cold" in rows:
        racers: list[Installable] = [LOOPBOT, MINI, CLAUDE_CODE]
        results["cold"] = dict(medians(racers, cold, 1 if quick else COLD_ROUNDS)["cold"].items())
    return {name: results[name] for name in rows}


def profile() -> None:
    trial(LOOPBOT, None)
    with project() as repository:
        file = repository.root.with_name("profile")
        attempt(LOOPBOT, repository, [sys.executable, "-m", "benchmarks.peers.traced", file, "run", "--json"])
        print(file.read_text())


def main() -> int:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="one round, and a tenth of the sizes for `scale`"
    )
    parser.add_argument("--only", action="append", choices=[*ROWS, "scale"], help="this row; may be repeated")
    parser.add_argument(
        "--peers", type=Path, default=cache / "loopbot-peers", help="where the peers are kept"
    )
    parser.add_argument("--profile", action="store_true", help="instead, show where loopbot's time goes")
    options = parser.parse_args()
    with tempfile.TemporaryFile() as nothing:  # Claude Code waits for input that has not ended
        os.dup2(nothing.fileno(), 0)
    if options.profile:
        profile()
        return 0

    wanted, met = options.only or [*ROWS, "scale"], True
    if rows := [name for name in ROWS if name in wanted]:
        met = table.show(measure(rows, options.peers.resolve(), options.quick))
    if "scale" in wanted:
        met &= scale.show(options.quick)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
