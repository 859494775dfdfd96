"""One task's file: front matter, a description and criteria."""

import re
from collections.abc import Iterator, Mapping

from loopbot.backlog.board.members import Members
from loopbot.backlog.source import Source
from loopbot.backlog.text import as_line
from loopbot.core.errors import UsageError

_REMEDY = (
    'Start it with "---", lines for `id`, `title` and `status`, and "---"; or move it out of this folder.'
)
_CRITERIA = re.compile(r"##+\s+acceptance criteria|<!--\s*AC:BEGIN", re.I)
_AFTER_CRITERIA = re.compile(r"##?\s|<!--\s*AC:END", re.I)
_CRITERION = re.compile(r"\s*[-*+]\s+(?:\[(?P<mark>[ xX])\]\s+)?(?:#\d+\s+)?(?P<text>\S.*)")
_MARKER = re.compile(r"<!--\s*[A-Z_:]+:(?:BEGIN|END)\s*-->")


class Card:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._source = Source.decode(data, path)
        self.newline = self._source.newline
        self._lines = lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", self._source.text)
        rules = [at for at, line in enumerate(lines) if line.rstrip() == "---"]
        if len(rules) < 2 or "".join(lines[: rules[0]]).strip():
            raise UsageError(f"{path}:1: this Backlog.md task has no front matter.", _REMEDY)
        self.members = members = Members(path, lines, rules[0] + 1, rules[1])
        self.id, self.title = as_line(members.text("id")), as_line(members.text("title"))
        if not self.id or not self.title:
            missing = "title" if self.id else "id"
            raise UsageError(f"{path}:1: this Backlog.md task has no `{missing}`.", _REMEDY)
        self.status, self.priority = members.text("status"), members.text("priority").lower()
        self.labels, self.dependencies = members.texts("labels"), members.texts("dependencies")
        self.parent, self.ordinal = members.text("parent_task_id"), members.text("ordinal")
        assignee = members.raw("assignee").partition(":")[2].replace("null", "")
        self.is_assigned = bool(re.search(r"\w", assignee))
        self._criteria = dict(self._find_criteria(rules[1] + 1))
        self.criteria = tuple(found["text"].strip() for found in self._criteria.values())
        text = (line.rstrip() for line in lines[rules[1] + 1 :] if not _MARKER.match(line))
        self.body = "\n".join(text).strip()

    def edited(self, values: Mapping[str, str | list[str]], tick_criteria: bool = False) -> bytes:
        lines = list(self._lines)
        for at, found in self._criteria.items():
            if tick_criteria and found["mark"] == " ":
                lines[at] = f"{lines[at][: found.start('mark')]}x{lines[at][found.end('mark') :]}"
        changes = [self.members.assigned(key, value, self.newline) for key, value in values.items()]
        for start, end, text in sorted(changes, reverse=True):
            lines[start:end] = [text]
        return self._source.encode("".join(lines))

    def _find_criteria(self, start: int) -> Iterator[tuple[int, re.Match[str]]]:
        is_inside = is_code = False
        for at, line in enumerate(self._lines[start:], start):
            is_code ^= line.lstrip().startswith("```")
            if is_code:
                continue
            if _CRITERIA.match(line) or _AFTER_CRITERIA.match(line):
                is_inside = bool(_CRITERIA.match(line))
            elif is_inside and (found := _CRITERION.match(line)) and (found["mark"] or not line[0].isspace()):
                yield at, found
