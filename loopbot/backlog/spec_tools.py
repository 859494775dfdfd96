"""Tells the task lists of Kiro, spec-kit and OpenSpec from plain Markdown, which they also are."""

import re
from typing import Literal

Tool = Literal["Kiro", "spec-kit", "OpenSpec"]

_ITEM = r"^[ \t]*(?:[-*+]|\d+[.)]) +\[.?\][ \\*\[]*"
_NUMBERED = re.compile(rf"{_ITEM}\d+\.", re.M)
_T_NUMBERED = re.compile(rf"{_ITEM}T\d{{3}}", re.M | re.I)
_T_HEADING = re.compile(r"^##+ +(?:\[.\] )?[^\w\n]*T\d{3}", re.M | re.I)
_OWN_SECTION = re.compile(r"^#+ \W*(?:now|next|later)\W*?$", re.M | re.I)
_REQUIREMENTS = re.compile(r"^[ \t]*(?:[-*+] +)?[_*]Requirements:", re.M | re.I)
_NUMBERED_HEADING = re.compile(r"^#+ +\d+\. ", re.M)
_PHASE = re.compile(r"^#+ +Phase \d", re.M | re.I)


def tool_of(path: str, text: str) -> Tool | None:
    path, text = f"/{path.lower()}", text.replace("\r", "\n").replace("\xa0", " ")
    has_the_name = path.endswith("/tasks.md")
    if _OWN_SECTION.search(text):
        return None
    if _T_NUMBERED.search(text) and (has_the_name or (_PHASE.search(text) and "[P]" in text)):
        return "spec-kit"
    if has_the_name and _T_HEADING.search(text):
        return "spec-kit"
    is_numbered = bool(_NUMBERED.search(text))
    is_in_its_place = has_the_name and bool(re.search(_ITEM, text, re.M))
    if (is_in_its_place and "/.kiro/" in path) or (is_numbered and _REQUIREMENTS.search(text)):
        return "Kiro"
    if is_in_its_place and ("/openspec/" in path or (is_numbered and _NUMBERED_HEADING.search(text))):
        return "OpenSpec"
    return None
