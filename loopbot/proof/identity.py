"""What a test is known by within one gate: its name, its place, and a number if even those are shared.

The three are one string, so that results can be stored as JSON.
"""

from collections import defaultdict
from collections.abc import Iterable


def identify(name: str, place: str, number: int) -> str:
    """`place` is its file, or else the report that lists it."""
    parts = (name.replace("\t", " "), place.replace("\t", " "), str(number) if number > 1 else "")
    return "\t".join(parts).rstrip("\t")


def name_of(test: str) -> str:
    return test.partition("\t")[0]


def place_of(test: str) -> str:
    return test.partition("\t")[2].partition("\t")[0]


def in_words(test: str, among: Iterable[str] = ()) -> str:
    """Its name, and the rest only where that tells it from one of the others."""
    name, *rest = test.split("\t")
    has_a_namesake = any(other != test and name_of(other) == name for other in among)
    owner, _, title = name.partition("::")
    if owner.strip() == title.strip():  # jest-junit repeats the title as the class
        name = title.strip()
    return f"{name} ({', '.join(filter(None, rest))})" if has_a_namesake and any(rest) else name


def counterparts(tests: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """For each of one run's tests, the same test in another run, if it is there.

    A file may have moved, and a report's name may be random, so places decide only where names cannot.
    """
    by_name: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, each in enumerate((tests, others)):
        for test in each:
            by_name[name_of(test)][side].append(test)
    found: dict[str, str] = {}
    for ours, theirs in by_name.values():
        same = set(ours).intersection(theirs)
        found |= {test: test for test in same}
        if len(ours) == len(theirs):
            found |= zip(
                (t for t in ours if t not in same), (t for t in theirs if t not in same), strict=True
            )
    return found
