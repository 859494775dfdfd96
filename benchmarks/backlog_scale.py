"""Time and peak memory of `loopbot backlog next` on 1,000 and 10,000 tasks, for each format.

Each task waits for the next, so the answer is the last task of one long chain. Exits 1 if a bound is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SMALL, LARGE = 1_000, 10_000
MAX_RATIO = 12
MAX_MEGABYTES = 200
RUNS = 3


def title(number: int) -> str:
    return f"Handle case {number}"


def blockers(number: int, count: int) -> list[str]:
    return [title(number + 1)] if number < count else []


def markdown(count: int) -> str:
    lines = ["## NOW"]
    for n in range(1, count + 1):
        lines += [f"- [ ] {title(n)}", f"  - Accept: case {n} works", f"  - Scope: src/case{n}/**"]
        lines += [f"  - Verify: `make case{n}`", *(f"  - After: {name}" for name in blockers(n, count))]
    return "\n".join(lines)


def ralph(count: int) -> str:
    stories = [
        {"id": f"US-{n}", "title": title(n), "priority": n, "passes": False, "dependsOn": blockers(n, count)}
        for n in range(1, count + 1)
    ]
    return json.dumps({"userStories": stories}, indent=2)


def hermes(count: int) -> str:
    items = [
        {"id": f"T{n}", "title": title(n), "status": "pending", "dependsOn": blockers(n, count)}
        for n in range(1, count + 1)
    ]
    return json.dumps({"verify": ["make"], "items": items}, indent=2)


def gormes(count: int) -> str:
    items = [
        {"name": title(n), "status": "planned", "contract": "It works", "blocked_by": blockers(n, count)}
        for n in range(1, count + 1)
    ]
    return json.dumps({"phases": {"1": {"subphases": {"1.A": {"items": items}}}}}, indent=2)


def run(file: Path, count: int) -> tuple[float, float]:
    """Seconds and peak megabytes of one run, whose answer is checked."""
    command = [sys.executable, "-m", "loopbot", "backlog", "next", "--file", str(file), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status or json.loads(output)["title"] != title(count):
        sys.exit(f"{' '.join(command)} failed or named the wrong task: {output!r}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure(file: Path, text: str, count: int) -> tuple[float, float]:
    file.write_text(text)
    seconds, megabytes = zip(*(run(file, count) for _ in range(RUNS)), strict=True)
    return min(seconds), max(megabytes)


def main() -> int:
    print(f"{'format':10}{SMALL:>9,}{LARGE:>9,}{'ratio':>8}{'peak':>9}")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for write in (markdown, ralph, hermes, gormes):
            file = Path(folder, write.__name__)
            small, _ = measure(file, write(SMALL), SMALL)
            large, peak = measure(file, write(LARGE), LARGE)
            print(f"{write.__name__:10}{small:7.2f} s{large:7.2f} s{large / small:8.1f}{peak:6.0f} MB")
            missed |= large / small > MAX_RATIO or peak >= MAX_MEGABYTES
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
