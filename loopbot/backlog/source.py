"""A backlog file's text, with what it takes to write the same bytes back."""

import codecs
import re
from typing import Self

from msgspec import Struct

from loopbot.core.errors import UsageError


class Source(Struct, frozen=True):
    path: str
    text: str  # line ends are as found
    bom: bytes
    group: str = ""  # see Task

    @classmethod
    def decode(cls, data: bytes, path: str, group: str = "") -> Self:
        bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        data = data.removeprefix(bom)
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            raise _not_text(path, data, error.start, "Save the file as UTF-8.") from None
        if "\0" in text:
            raise _not_text(path, data, data.index(0), "It has a NUL byte: remove that, or save it as UTF-8.")
        return cls(path, text, bom, group)

    @property
    def newline(self) -> str:
        found = re.search(r"\r\n?|\n", self.text)
        return found[0] if found else "\n"

    def encode(self, text: str | None = None) -> bytes:
        """The file's bytes with `text` in place of its own, or as they were."""
        return self.bom + (self.text if text is None else text).encode()


def _not_text(path: str, data: bytes, offset: int, remedy: str) -> UsageError:
    line = data.count(b"\n", 0, offset) + 1
    return UsageError(f"{path}:{line}: this is not UTF-8 text.", remedy)
