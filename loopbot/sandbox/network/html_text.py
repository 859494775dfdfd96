"""The words of an HTML page, with its lines, its code and where its links lead."""

import re
from html.parser import HTMLParser

_UNSEEN = ("script", "style", "template", "svg", "noscript")
_BEGINS_A_LINE = re.compile(r"p|div|br|li|tr|dt|dd|pre|h\d|title|section|article|blockquote")


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen, self._link, self._is_code = "", "", False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen = self._unseen or (tag if tag in _UNSEEN else "")
        self._is_code |= tag == "pre"
        self._link = dict(attrs).get("href") or "" if tag == "a" else self._link
        self.pieces.append("\n" if _BEGINS_A_LINE.fullmatch(tag) else " " * (tag in ("td", "th")))

    def handle_endtag(self, tag: str) -> None:
        self._unseen = "" if tag == self._unseen else self._unseen
        self._is_code &= tag != "pre"
        if tag == "a" and self._link and not self._link.startswith(("#", "data:", "javascript:")):
            self.pieces.append(f" <{self._link}>")
        self.pieces.append("\n" if _BEGINS_A_LINE.fullmatch(tag) else "")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.pieces.append(data if self._is_code else re.sub(r"\s+", " ", data))


def text_of(html: str) -> str:
    reader = _Reader()
    reader.feed(html.replace("<![", "<!-["))  # the parser raises on a marked section that it does not know
    reader.close()
    lines = (line.rstrip() for line in "".join(reader.pieces).split("\n"))
    return "\n".join(filter(None, lines))
