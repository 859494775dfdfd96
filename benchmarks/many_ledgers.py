"""`report` over 100 repositories against 10, each with 500 events. Exits 1 if it grows faster than their number."""

import json
import shutil
import sys
from functools import partial

from benchmarks.measure import Repository, Run, race, scratch_repository, within
from benchmarks.scale import with_events

FEW, MANY, EVENTS, ROUNDS = 10, 100, 500, 3


def report(repository: Repository, ledgers: int) -> Run:
    repos = [f"--repo=../copy-{number}" for number in range(ledgers)]
    run = repository.run(sys.executable, "-m", "loopbot", "report", "--json", "--forge=local", *repos)
    if json.loads(run.output)["totals"]["runs"] != ledgers * EVENTS // 5:
        sys.exit(f"The report did not count the runs of {ledgers} ledgers.")
    return run


def show() -> bool:
    megabytes = {}

    def seconds(repository: Repository, ledgers: int) -> float:
        run = report(repository, ledgers)
        megabytes[ledgers] = run.megabytes
        return run.seconds

    with scratch_repository() as repository:
        with_events(repository, EVENTS)
        for number in range(MANY):
            shutil.copytree(repository.root, repository.root.with_name(f"copy-{number}"))
        few, many = race({f"{n} ledgers": partial(seconds, repository, n) for n in (FEW, MANY)}, ROUNDS)
    in_time = within("time, as a ratio", many / few, MANY / FEW)
    return within("memory, as a ratio", megabytes[MANY] / megabytes[FEW], MANY / FEW) and in_time


if __name__ == "__main__":
    sys.exit(int(not show()))
