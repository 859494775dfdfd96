"""Text that means something to GitLab: quick actions, draft titles, system notes and job logs."""

import re

LINE_CHARACTERS = 255  # the most that a title or a status description holds

# A command is a word that ends at a space or with its line, so paths in a quoted log are left alone.
_QUICK_ACTION = re.compile(r"^([^\S\n]*)/(?=[\w-]+(?:\s|$))", re.MULTILINE)
_DRAFT = re.compile(r"^(?:(?:draft:|\[draft\]|\(draft\))\s*)+", re.IGNORECASE)
_ASSIGNED = re.compile(r"assigned to (.+?)(?: and unassigned .*)?")
_LOG_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|section_(?:start|end):\d+:\S*\r")


def defused(text: str) -> str:
    """Escapes quick actions, which would run as the bot. Code fences too: text can close one."""
    return _QUICK_ACTION.sub(r"\1\\/", text.replace("\r", "").replace("\0", ""))


def one_line(text: str) -> str:
    line = defused(" ".join(text.split()))
    return line if len(line) <= LINE_CHARACTERS else line[: LINE_CHARACTERS - 1] + "…"


def without_draft(title: str) -> str:
    return _DRAFT.sub("", title.strip())


def pull_title(title: str, draft: bool) -> str:
    """The title's prefix is the API's only way to make a draft, or to end one."""
    return one_line(("Draft: " if draft else "") + without_draft(title))


def newly_assigned(system_note: str) -> list[str]:
    """The names in "assigned to @a and @b", which GitLab writes in English whatever the locale."""
    match = _ASSIGNED.fullmatch(system_note)
    return re.findall(r"@([\w.-]+)", match[1]) if match else []


def plain_log(trace: bytes) -> str:
    """A job's log without its colours and folding marks."""
    return _LOG_CONTROL.sub("", trace.decode(errors="replace"))
