"""What a task's first paragraph or heading says: its checkbox, title, id and priority."""

import re

from msgspec import Struct

from loopbot.backlog.doubt import as_plainly_open
from loopbot.backlog.markdown.fields import FIELD
from loopbot.backlog.text import as_line, bare, literal, tags_in, unstyled

BOX = re.compile(r"\[(?P<mark>[xX]|[^\w\[\]]?)\](?!\()[ \t]*")
# Kiro's star, also as formatters and models misplace it.
OPTIONAL = re.compile(r"\[.?\](?:\\?\*\s| \\?\* ?\d+\.\d+\s| \d+\.\d+\\?\*\s)")
_STATUSES = "pending|todo|in[ _-]progress|blocked|skipped|done"
STATUS = re.compile(rf" [—–-] (?P<status>{_STATUSES})(?: \([^()]*\))?(?= ?$| \[| <!--)", re.I)
_PRIORITY = re.compile(r"(?:\*\*)?(?:\(P(\d)(?:, ?\w+)*\)|\[P(\d)\]|P(\d)(?:\*\*)?:)(?:\*\*)? ?")
_LAST_PRIORITY = re.compile(r" [(\[]P(\d)[)\]]$")
_OWN_ID = re.compile(r"(?:\*\*)?\[?([A-Z][A-Z0-9]{0,9}-\d+(?:\.\d+)*|[A-Z]\d+(?:\.\d+)*)(?:\]|(?:\*\*)?:)")
_BOLD_LEAD = re.compile(r"\*\*((?:[^*\\]|\\.)+)\*\*")
_LONG = 100  # characters; a longer paragraph is a title and a description


class Label(Struct, frozen=True):
    title: str
    own_id: str
    priority: int | None
    tags: tuple[str, ...]
    struck: bool


def read_label(text: str) -> Label:
    """Read a label whose checkbox or status has been taken off."""
    line = as_line(bare(text))
    priority = None
    if found := _PRIORITY.match(line) or _LAST_PRIORITY.search(line):
        priority = int(next(filter(None, found.groups())))
        line = line[: found.start()] + line[found.end() :]
    title = unstyled(_title(line)).strip()
    own_id = found[1] if (found := _OWN_ID.match(line)) else ""
    return Label(title, own_id, priority, tags_in(text), struck=line.startswith("~~"))


def write_label(text: str) -> str:
    """A model's text as a label that is only a title, and claims no id, priority, state or field."""
    line = re.sub(r"(?i)(?<!\\)\((?=P\d\)$|blocked\b)", r"\\(", literal(text).lstrip("✅✔☑✓\ufe0f "))
    line = as_plainly_open(line)
    if any(pattern.match(line) for pattern in (FIELD, _OWN_ID, _PRIORITY)):
        return line.replace(":", "\\:", 1)
    return line


def _title(line: str) -> str:
    bold = _BOLD_LEAD.match(line)
    if bold and (bold[1].endswith((".", "!", "?")) or (len(line) > _LONG and " " in bold[1])):
        return bold[1].rstrip(".:")
    if len(line) <= _LONG:
        return line
    # Titles have dashes too, so the last dash in reach is taken to start the description.
    head = line[:_LONG]
    if stop := re.search(r"(?<=\w\w|.[`)])\. (?=[A-Z])", head):
        head = line = head[: stop.start()]
    return head.rpartition(" — ")[0] or line
