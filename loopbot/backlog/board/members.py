"""The top-level members of some YAML, read and written one at a time.

Backlog.md accepts members that are not YAML, such as `assignee: @ann`, so only those in use are parsed.
"""

import json
import re
from collections.abc import Sequence

import yaml

from loopbot.core.errors import UsageError

_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:""")
_PLAIN = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[^\W\d](?:[\w .,()/-]|:(?=\w))*(?<! )", re.I)
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Members:
    def __init__(self, path: str, lines: Sequence[str], start: int, end: int) -> None:
        """`lines` are the whole file's, with their ends. The YAML lies from `start` to `end`."""
        self._path, self._lines, self._end = path, lines, end
        self._spans: dict[str, tuple[int, int]] = {}
        key = ""
        for at in range(start, end):
            if found := _KEY.match(lines[at]):
                key = found[1].lower()
                if key in self._spans:
                    raise UsageError(f"{path}:{at + 1}: `{key}` stands twice.", "Remove one.")
                self._spans[key] = (at, at + 1)
            elif key and lines[at].strip() and not lines[at].startswith("#"):
                self._spans[key] = (self._spans[key][0], at + 1)

    def raw(self, key: str) -> str:
        return "".join(self._lines[slice(*self._spans.get(key, (0, 0)))])

    def texts(self, key: str) -> list[str]:
        """A member's value, or those in its list."""
        text = self.raw(key).replace("\xa0", " ")
        try:
            if not re.match(r"[^:]*:\s|$", text):
                raise yaml.YAMLError
            events = list(yaml.parse(text, _LOADER)) if text else []
            if sum(isinstance(event, yaml.MappingStartEvent | yaml.AliasEvent) for event in events) > 1:
                raise yaml.YAMLError
        except yaml.YAMLError:
            reason = f"{self._path}:{self._spans[key][0] + 1}: `{key}` is not a YAML text or list."
            raise UsageError(reason, "Put a space after its colon, and its text in quotes.") from None
        scalars = [event for event in events if isinstance(event, yaml.ScalarEvent)][1:]
        values = (each.value.strip() for each in scalars if each.style or each.value not in ("null", "~"))
        return list(filter(None, values))

    def text(self, key: str) -> str:
        return ", ".join(self.texts(key))

    def assigned(self, key: str, value: str | list[str], newline: str) -> tuple[int, int, str]:
        """The lines to replace, and with what."""
        old = self.raw(key)
        if isinstance(value, str):
            text = f" {scalar(value)}"
        elif not value or re.match(r"[^:]*:\s*\[\s*[^\s\]]", old):
            text = f" [{', '.join(json.dumps(each, ensure_ascii=False) if ',' in each else scalar(each) for each in value)}]"
        else:
            indent = found[1] if (found := re.search(r"[\r\n]([ \t]*)-", old)) else "  "
            text = "".join(f"{newline}{indent}- {scalar(each)}" for each in value)
        start, end = self._spans.get(key, (self._end, self._end))
        return start, end, f"{old.partition(':')[0] or key}:{text}{newline}"


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return "'" + "".join(filter(str.isprintable, text)).replace("'", "''") + "'"
