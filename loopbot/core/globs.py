"""Globs, as in .gitignore: which of them could never match."""

import re

MOST_WILDCARDS = 6  # matching takes time exponential in their number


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
