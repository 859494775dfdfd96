"""Whether an inline note fits a pull request, for the forges that do not check so themselves."""

import os
import re

from loopbot.core.errors import Refused
from loopbot.core.threads import Place

_START_OF_FILE = re.compile(rb"(?m)^diff --git ")
_NEW_NAME = re.compile(rb"(?m)^\+\+\+ ([^\t\n]+)")
_NEW_LINES = re.compile(rb"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")


def not_the_head(place: Place) -> Refused:
    return Refused(f"The pull request's diff is not at {place.commit[:12]}, so it takes no note there.")


def require_in_diff(diff: bytes, place: Place) -> None:
    for of_a_file in _START_OF_FILE.split(diff):
        name = _NEW_NAME.search(of_a_file)
        if name and _unquoted(name[1]) == os.fsencode(f"b/{place.path}"):
            hunks = _NEW_LINES.findall(of_a_file)
            if any(0 <= place.line - int(first) < int(count or 1) for first, count in hunks):
                return
    raise Refused(f"Line {place.line} of {place.path} is not in the pull request's diff.")


def _unquoted(name: bytes) -> bytes:
    """Git writes an unusual name as a string of C's."""
    return name[1:-1].decode("unicode_escape").encode("latin-1") if name.startswith(b'"') else name
