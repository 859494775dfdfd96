"""Compares loopbot's tiers with a fresh clone, on generated cases. The package's docstring has the method.

    python -m benchmarks.soundness --seeds 0:500                   seeds 0 to 499
    python -m benchmarks.soundness --seeds 0:60 --source ../old    with the loopbot of another checkout
    python -m benchmarks.soundness --keep 17                       leave that case on disk, with loopbot's log

Exits 1 if a bound is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.soundness.features import draw
from benchmarks.soundness.subject import Subject
from benchmarks.soundness.summary import by_feature, meets_bounds
from benchmarks.soundness.trial import attempt
from benchmarks.soundness.verdict import REFUSED, RIGHT, Verdict


def seed_range(text: str) -> range:
    first, end = map(int, text.split(":"))
    return range(first, end)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=seed_range, default=(), metavar="A:B")
    parser.add_argument("--source", type=Path, default=Path(__file__).parents[2], metavar="DIR")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, metavar="N")
    parser.add_argument("--keep", type=int, action="append", default=[], metavar="SEED")
    options = parser.parse_args()
    options.seeds = sorted({*options.seeds, *options.keep})
    if not options.seeds or options.jobs < 1:
        parser.error("give at least one seed, and at least one job")
    return options


def try_seed(seed: int, subject: Subject, keep: bool) -> Verdict:
    if keep:
        folder = tempfile.mkdtemp(prefix=f"soundness-{seed}-")
        print(f"Seed {seed} is kept in {folder}", flush=True)
        return attempt(draw(seed), subject, Path(folder))
    with tempfile.TemporaryDirectory(prefix="soundness-") as folder:
        return attempt(draw(seed), subject, Path(folder))


def main() -> int:
    options = read_options()
    if absent := [name for name in ("git", "make", "node", "npm") if not shutil.which(name)]:
        sys.exit(f"Put {', '.join(absent)} on PATH first.")
    with tempfile.TemporaryDirectory() as folder:
        try:
            subject = Subject(options.source, Path(folder))
        except ValueError as error:
            sys.exit(str(error))
    print(f"Source: {subject.source}{'' if subject.knows_install_from else ', without install_from'}")
    print(f"Sandbox: {subject.sandbox}\n", flush=True)

    start, results = time.perf_counter(), []
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = pool.map(lambda seed: try_seed(seed, subject, seed in options.keep), options.seeds)
        for seed, verdict in zip(options.seeds, verdicts, strict=True):
            features = draw(seed)
            results.append((features, verdict))
            print(f"{seed:6}  {verdict.name:16} {verdict.why}", flush=True)
            if verdict.name not in (RIGHT, REFUSED) or seed in options.keep:
                print(f"{'':25}{', '.join(features.labels)}", flush=True)
    seconds = time.perf_counter() - start
    by_feature(results)
    print(f"\n{seconds:.0f} s with {options.jobs} jobs, or {seconds / len(results):.1f} s a case.")
    return 0 if meets_bounds(results) else 1


if __name__ == "__main__":
    sys.exit(main())
