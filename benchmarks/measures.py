"""How often does a `perf` measure claim a gain that is not there, and miss one that is?

The measure counts in a shell, in the real sandbox. Against itself it is asked for the least gain that loopbot will
claim. Against a version that counts half as far, it is asked for 1.5. Exits 1 if more than one in 100 of the first
claims a gain, or more than one in 20 of the second does not.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress

from loopbot.check.verify import open_change
from loopbot.core.contract import Measure
from loopbot.core.progress import Progress
from loopbot.proof.afresh import Afresh
from loopbot.proof.kinds.stopwatch import LEAST_GAIN, ProvesNothing, Stopwatch
from loopbot.proof.run import Tree
from loopbot.proof.terms import Terms
from tests.rig.projects import SHELL, Repo

STEPS = 30_000


def counting(steps: int, remark: str = "") -> dict[str, str]:
    return {"count.sh": f"n=0\nwhile [ $n -lt {steps} ]; do n=$((n + 1)); done\necho $LOOPBOT_SEED\n{remark}"}


def claims(edit: dict[str, str], faster: float, times: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(folder).start(SHELL, counting(STEPS)).commit("perf: count", edit)
        with open_change(repo.folder, "main", "HEAD", Terms(), Progress()) as (change, _, collector):
            claimed, results = 0, []
            for _ in range(times):
                measure = Measure("sh count.sh", faster)
                stopwatch = Stopwatch(
                    Afresh(collector, (), 60), measure, Tree(change.base), Tree(change.head)
                )
                with suppress(ProvesNothing):
                    stopwatch.decide(900)
                    claimed += 1
                results.append(stopwatch.result)
    ratios, pairs = [each.ratio for each in results], statistics.median(each.pairs for each in results)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}, median {statistics.median(ratios):.2f}"
    print(
        f"{claimed} of {times} claim {faster:g} times as quick. Ratios: {spread}. Median pairs: {pairs:g}.",
        flush=True,
    )
    return claimed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.measures", description=__doc__)
    parser.add_argument(
        "--busy", type=int, default=1, metavar="N", help="cores to keep busy meanwhile (default: 1)"
    )
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(parser.parse_args().busy)
    ]
    try:
        false_gains = claims(counting(STEPS, "# The same.\n"), LEAST_GAIN, 100)
        true_gains = claims(counting(STEPS // 2), 1.5, 20)
    finally:
        for each in spinners:
            each.kill()
    return int(false_gains > 1 or true_gains < 19)


if __name__ == "__main__":
    sys.exit(main())
