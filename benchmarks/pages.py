"""What a look and the views cost, against the app's own start. It needs Chromium and the extra `browser`."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from benchmarks.measure import race, scratch_repository, within
from loopbot.check.verify import open_change
from loopbot.core.pages import View
from loopbot.core.progress import Progress
from loopbot.proof.pages.views import take_views
from loopbot.proof.terms import Terms
from loopbot.sandbox.visit import Visit

START_SECONDS, ROUNDS = 3, 3
APP = {
    "run": f"sleep {START_SECONDS}; python -m http.server 5077 -b 127.0.0.1",
    "url": "http://127.0.0.1:5077",
}
PAGE = (
    '<link rel="stylesheet" href="style.css"><h1>Orders</h1>' + "<p>An order <button>Open</button></p>" * 40
)
VIEWS = [View("/"), View("/", 375), View("/", 768), View("/", 375, ("click button",))]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> bool:
    with scratch_repository() as repository:
        settings = json.dumps({"gates": {"v0": ["true"]}, "app": APP})
        repository.commit("Start", {".loop/config.yml": settings, "index.html": PAGE, "style.css": ""})
        for branch, files in {
            "same": {"notes.txt": "a"},
            "changed": {"style.css": "h1 { color: red }"},
        }.items():
            repository.run("git", "switch", "-qc", branch, "main")
            repository.commit("chore: edit", files)

        def views(branch: str) -> float:
            with open_change(repository.root, "main", branch, Terms(views=VIEWS), Progress()) as opened:
                return timed(partial(take_views, *opened))

        same, changed = race(
            {f"4 views, {name}": partial(views, name) for name in ("same", "changed")}, ROUNDS
        )
        with open_change(repository.root, "main", "same", Terms(), Progress()) as (change, _, collector):
            layers = collector.installer.clean_tree(change.head)
            with closing(Visit(collector.stage, layers, ())) as visit:
                _, *looks = [timed(partial(visit.look, view, 2000)) for view in VIEWS * 3]
    allowed = 2 * START_SECONDS + 2 * len(VIEWS)
    return all(
        [
            within("a look with the app up, in seconds", statistics.median(looks), 2),
            within("same, over two starts and 2 s a view", same / allowed, 1),
            within("changed, over the same", changed / allowed, 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
