"""What the sandbox's proxy adds to a cold install and to a model's request, and the memory that it streams in.

Each side runs in the sandbox: one through the proxy, the other with the network open. The installs use this
machine's own package indexes. Exits 1 if a bound is missed.
"""

import os
import resource
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.measure import race, scratch_repository, within
from loopbot.agent import providers
from loopbot.agent.meter import Meter
from loopbot.agent.outside.desk import Desk
from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.git.checkout import Checkout
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import open_work_folder
from loopbot.proof.collect import Collector
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Recipe
from loopbot.sandbox.install.steps import ON_THE_BASE
from loopbot.sandbox.work_tree import WorkTree
from tests.rig.listener import Listener, Page
from tests.rig.model import open_model, say

INSTALLS = {
    "pip": "pip install -q --target deps -r requirements.txt",
    "uv": "uv pip install -q --python python3 --target deps -r requirements.txt",
    "npm": "npm install --silent --no-audit --no-fund vitest@3 typescript@5",
    "pnpm": "pnpm add --silent vitest@3 typescript@5 --ignore-scripts",
}
CLIENT = """
import http.client, json, os, statistics, time
server = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
messages = [{"role": "user", "content": "Fifty kilobytes of history. " * 70}] * 25
body = json.dumps({"model": "claude-haiku-5-5", "max_tokens": 100, "stream": True, "messages": messages}).encode()
times = []
for _ in range(200):
    start = time.perf_counter()
    server.request("POST", "/v1/messages?beta=true", body, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
    assert b"message_stop" in server.getresponse().read()
    times.append(time.perf_counter() - start)
print(statistics.median(times))
"""


@contextmanager
def new_tree(collector: Collector) -> Iterator[WorkTree]:
    layers = collector.installer.prepared(Recipe(collector.stage.upstream.commit)).layers
    with closing(WorkTree(collector.stage, layers)) as tree:
        yield tree


def run(collector: Collector, command: str, access: Access) -> tuple[float, str]:
    with new_tree(collector) as tree:
        started = time.perf_counter()
        result = tree.run(command, access)
        if result.exit:
            sys.exit(f"{command} exited {result.exit}:\n{result.output}")
        return time.perf_counter() - started, result.output


def install_overhead(collector: Collector, name: str) -> float:
    direct = Access(network=True, env=list(collector.sandbox.indexes()))
    sides = {f"{name}, network open": direct, f"{name}, through the proxy": ON_THE_BASE}

    def seconds(access: Access) -> float:
        return run(collector, INSTALLS[name], access)[0]

    without, through = race({side: partial(seconds, access) for side, access in sides.items()}, 5)
    return through / without


def request_overhead(collector: Collector) -> float:
    with open_model() as model:
        model.otherwise = [say("Hello.")]
        os.environ.update(model.env)
        desk = Desk(partial(providers.make_client, "anthropic"), Meter(Config(), None), Progress())
        metered = Access(endpoint=desk, endpoint_variables=desk.variables)
        sides = {"straight": Access(network=True, env=list(model.env)), "through the proxy": metered}

        def milliseconds(access: Access) -> float:
            return float(run(collector, f"python3 -c {shlex.quote(CLIENT)}", access)[1]) * 1000

        straight, through = race(
            {f"1,000 requests, {side}": partial(milliseconds, access) for side, access in sides.items()}, 3
        )
    return through - straight


def growth_in_megabytes(collector: Collector) -> float:
    with Listener({"/": Page(lambda: [bytes(2**20)] * 1000)}) as listener:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for way in ("", "--proxytunnel"):
            run(collector, f"curl -fsS {way} -o /dev/null {listener.url}", ON_THE_BASE)
        return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000


def main() -> int:
    with scratch_repository() as repository:
        pins = (Path(__file__).parents[1] / "requirements.txt").read_text()
        repository.commit("start", {"requirements.txt": pins, "package.json": "{}"})
        checkout = Checkout(repository.root)
        with open_work_folder(checkout) as folder:
            collector = Collector(folder, Config(), Upstream(checkout.commit("HEAD") or ""), Progress())
            met = [within("MB more, streaming 1 GB twice", growth_in_megabytes(collector), 20)]
            met.append(within("ms more for a request", request_overhead(collector), 5))
            for name in filter(shutil.which, INSTALLS):
                met.append(within(f"{name}, times as long", install_overhead(collector, name), 1.1))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
