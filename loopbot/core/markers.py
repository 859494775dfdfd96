"""The hidden line that lets a later run recognise a write that it may be about to repeat.

A marker carries no state. It counts only in text that the bot's own account wrote.
"""

import re

_ANYWHERE = re.compile(r"<!-- loopbot:1:([\w.-]{1,120}) -->\s*")
_MARKER = re.compile(_ANYWHERE.pattern + r"\Z")


def mark(body: str, key: str) -> str:
    return f"{body}\n\n<!-- loopbot:1:{key} -->"


def marker_of(body: str) -> str | None:
    found = _MARKER.search(body[-200:])
    return found[1] if found else None


def unmarked(body: str) -> str:
    return _ANYWHERE.sub("", body).rstrip()
