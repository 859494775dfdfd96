"""Packages may depend on each other in a circle, and `needs` may not."""

from collections.abc import Mapping

from msgspec.structs import replace

from loopbot.core.settings.config import Package


def without_cycles(packages: Mapping[str, Package]) -> tuple[dict[str, Package], list[str]]:
    """Also gives the packages that lost a link, which a change could now break without running their gates."""
    given = {
        folder: [each for each in package.needs if each in packages] for folder, package in packages.items()
    }
    kept: dict[str, list[str]] = {folder: [] for folder in packages}
    for folder, needs in given.items():
        for needed in needs:
            if folder not in _reached(kept, needed):
                kept[folder].append(needed)
    cut_off = []
    for folder in packages:
        for needed in sorted(_reached(given, folder) - _reached(kept, folder)):
            if folder not in _reached(kept, needed):
                kept[folder].append(needed)  # it was reached through a dropped link
            elif folder not in cut_off:
                cut_off.append(folder)
    return {folder: replace(each, needs=tuple(kept[folder])) for folder, each in packages.items()}, cut_off


def _reached(needs: Mapping[str, list[str]], start: str) -> set[str]:
    found, waiting = {start}, [start]
    while waiting:
        new = set(needs[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
