"""Globs: those for a check's name, and which of those for paths could never match."""

import re
from fnmatch import fnmatchcase

MOST_WILDCARDS = 6  # matching takes time exponential in their number


def names_check(pattern: str, check: str) -> bool:
    """In any letter case. Brackets stand for themselves, as many a check has them in its name."""
    return fnmatchcase(check.casefold(), pattern.casefold().replace("[", "[[]"))


def fault_of(glob: str) -> str:
    """Why it would match nothing; empty if it is well formed."""
    unescaped = re.sub(r"\\.", "x", glob)
    if len(re.findall(r"\*+", unescaped)) > MOST_WILDCARDS:
        return f"it has over {MOST_WILDCARDS} wildcards"
    if unescaped.endswith("\\"):
        return "it ends in a backslash"
    if ".." in glob.split("/"):
        return "it holds `..`"
    if re.search(r"\[[^\]]*$", unescaped):
        return "a `[` is never closed"
    return ""
