"""The file in which probes say that they ran. It is there only for a run that asks, so `setup` writes nothing."""

import re
from pathlib import Path

from loopbot.system.folders import is_reached_directly

PATH = "home/.loopbot/probes"  # from the folder above the tree
MOST_BYTES = 50_000_000


def read(layer: Path) -> dict[int, list[str]] | None:
    """For each probe, the words that it wrote. None if the code under test has spoilt the file."""
    file = layer / PATH
    is_plain = is_reached_directly(file) and not file.is_symlink() and file.is_file()
    if not is_plain or file.stat().st_size > MOST_BYTES:
        return None
    words: dict[int, set[str]] = {}
    for number, rest in set(re.findall(r"(?m)^([0-9]{1,9}) (.*)", file.read_text(errors="replace"))):
        words.setdefault(int(number), set()).update(re.findall(r"[^\s():]+", rest))
    return {number: sorted(each) for number, each in words.items()}
