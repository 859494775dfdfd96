"""How much memory there is, and how much a command uses. An rlimit would count what is only reserved."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_PAGE = os.sysconf("SC_PAGE_SIZE")
_OF_A_CONTAINER = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def in_all() -> int:
    sizes = [os.sysconf("SC_PHYS_PAGES") * _PAGE]
    for path in _OF_A_CONTAINER:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes)


def used_by(pids: Iterable[int], exactly: bool = False) -> int:
    """The quick count has a page once for each process that shares it."""
    name, field = ("smaps_rollup", "Pss_(?:Anon|Shmem)") if exactly else ("status", "Rss(?:Anon|Shmem)")
    total = 0
    for pid in pids:
        with suppress(OSError):
            text = Path(f"/proc/{pid}/{name}").read_text(errors="replace")
            total += sum(map(int, re.findall(rf"(?m)^{field}:\s*(\d+) kB", text))) * 1024
    return total


def end_first(pid: int) -> None:
    """Should the machine run out all the same, the kernel ends this process and its children before the harness."""
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
