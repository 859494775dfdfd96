"""What a test is known by within one gate: its name, its place, and a number if even those are shared.

The three are one string, so that results can be stored as JSON.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable


def identify(name: str, place: str, number: int) -> str:
    """`place` is its file, or else the report that lists it."""
    parts = (name.replace("\t", " "), place.replace("\t", " "), str(number) if number > 1 else "")
    return "\t".join(parts).rstrip("\t")


def name_of(test: str) -> str:
    return test.partition("\t")[0]


def place_of(test: str) -> str:
    return test.partition("\t")[2].partition("\t")[0]


def title_of(test: str) -> str:
    return name_of(test).rpartition("::")[2]


def without_parameters(name: str) -> str:
    """They start at a bracket, but not at one in the path that comes first, as in app/[id]/a.test.js::b[1]."""
    path = re.match(r"(?:(?!::).)*\.\w+(?:::|$)|[^\s:]*\]::", name)
    start = name.find("[", path.end() if path else 0)
    return name if start < 0 else name[:start]


def function_of(test: str) -> str:
    """Its name without its parameters, and without what may be a number or an id."""
    owner, separator, title = without_parameters(name_of(test)).rpartition("::")
    title = title.partition("/")[0] if title.startswith("Test") else title
    return owner + separator + re.sub(r"(?<!\w)[\da-fA-F-]*\d[\w.:-]*", "#", title)


def in_words(test: str, among: Iterable[str] = ()) -> str:
    """Its name, and the rest only where that tells it from one of the others."""
    name, *rest = test.split("\t")
    has_a_namesake = any(
        other.startswith(name) and other != test and name_of(other) == name for other in among
    )
    owner, _, title = name.partition("::")
    if owner.strip() == title.strip():  # jest-junit repeats the title as the class
        name = title.strip()
    return f"{name} ({', '.join(filter(None, rest))})" if has_a_namesake and any(rest) else name


def counterparts(tests: Iterable[str], others: Iterable[str], loosely: bool = False) -> dict[str, str]:
    """For each of one run's tests, the same test in another run, if it is there.

    A file may have moved, and a report's name may be random, so places decide only where names cannot.
    `loosely` is for runs of the same test files, where a test's own name may be random too.
    """
    tests, others = list(tests), list(others)
    found = _pairs(tests, others, name_of)
    if loosely:
        taken = set(found.values())
        found |= _pairs(_except(tests, found), _except(others, taken), function_of)
    return found


def _except(tests: list[str], taken: Container[str]) -> list[str]:
    return [test for test in tests if test not in taken]


def _pairs(tests: list[str], others: list[str], key: Callable[[str], str]) -> dict[str, str]:
    groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, each in enumerate((tests, others)):
        for test in each:
            groups[key(test)][side].append(test)
    found: dict[str, str] = {}
    for ours, theirs in groups.values():
        same = set(ours).intersection(theirs)
        found |= {test: test for test in same}
        if len(ours) == len(theirs):
            found |= zip(_except(ours, same), _except(theirs, same), strict=True)
    return found
