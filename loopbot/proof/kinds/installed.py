"""How two installs differ. What is installed counts, and not what a manifest asks for."""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from loopbot.proof.languages import LANGUAGES, is_code
from loopbot.sandbox.install.installer import Prepared
from loopbot.sandbox.layers import GIT_DIR, is_the_same, merged

MOST_BYTES = 2_000_000  # of a file that is read
_MARKERS = [re.compile(f"{language.installed}$") for language in LANGUAGES]
_HOLDS_PACKAGES = re.compile("/(site-packages|node_modules)/")

Versions = set[tuple[str, str]]  # each with its package's name


class _Manifest(msgspec.Struct):
    version: str


class Installed:
    def __init__(self, prepared: Prepared) -> None:
        tracked, found = prepared.tracked(), merged(prepared.layers, lambda folder: folder != GIT_DIR)
        made = {path: found[path] for path in found.keys() - tracked.keys()}
        self._files = {path: entry for path, entry in made.items() if _is_readable(entry)}
        self.versions: Versions = set()
        for path, entry in self._files.items():
            marker = next(filter(None, (each.search(path) for each in _MARKERS)), None)
            if marker and not path.startswith("home/.cache/"):
                with suppress(ValueError):
                    version = marker.groupdict().get("version")
                    version = version or msgspec.json.decode(Path(entry).read_bytes(), type=_Manifest).version
                    self.versions.add((marker["name"], version))

    def code_that_differs_from(self, old: "Installed") -> dict[str, bytes]:
        """By its path in the tree."""
        inside = [path for path in self._files if path.startswith("tree/") and is_code(path)]
        paths = list(filter(_HOLDS_PACKAGES.search, inside)) or inside
        same = {
            path for path in paths if path in old._files and is_the_same(self._files[path], old._files[path])
        }
        return {
            path.removeprefix("tree/"): Path(self._files[path]).read_bytes() for path in set(paths) - same
        }


def updates(old: Versions, new: Versions) -> list[str]:
    """Packages that stay come first. A name's letter case may change with its version."""
    was, now = _by_name(old), _by_name(new)
    changes = []
    for name in sorted(was.keys() | now.keys(), key=lambda name: (name not in was or name not in now, name)):
        before, after = was.get(name, set()), now.get(name, set())
        if before != after:
            gone, come = (", ".join(sorted(each)) for each in (before - after or before, after - before))
            changes.append(f"{name} {gone or 'none'} → {come or 'none'}")
    return changes


def _by_name(versions: Versions) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name, version in versions:
        found.setdefault(name.lower(), set()).add(version)
    return found


def _is_readable(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False) and entry.stat().st_size <= MOST_BYTES
