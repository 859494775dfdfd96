"""`loopbot`, which then writes where its time went to the file named first."""

import cProfile
import pstats
import sys
import time
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

from loopbot.git.command import Git

FUNCTIONS_SHOWN = 45

real_raw = Git.raw
git_calls: defaultdict[str, list[float]] = defaultdict(list)


def timed_raw(git: Git, *args: str, **options: Any) -> bytes:
    start = time.perf_counter()
    try:
        return real_raw(git, *args, **options)
    finally:
        verb = next((word for word in args if not word.startswith("-") and "=" not in word), args[0])
        git_calls[verb].append(time.perf_counter() - start)


def write(file: Path, profile: cProfile.Profile) -> None:
    with file.open("w") as out:
        by_cost = sorted(git_calls.items(), key=lambda pair: -sum(pair[1]))
        for verb, each in [("in all", [*chain(*git_calls.values())]), *by_cost]:
            print(f"git {verb:16}{len(each):4} calls{sum(each) * 1000:7.0f} ms", file=out)
        stats = pstats.Stats(profile, stream=out).sort_stats("cumulative")
        stats.print_stats(r"loopbot[/\\]|_find_and_load\)", FUNCTIONS_SHOWN)


file, profile = Path(sys.argv.pop(1)), cProfile.Profile()
try:
    with mock.patch.object(Git, "raw", timed_raw), profile:
        from loopbot.cli.main import main

        main()
finally:
    write(file, profile)
