"""Draws demo.svg from what `loopbot demo` really prints in a terminal: `python docs/picture.py`."""

import io
import os
import pty
import re
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

WIDTH = 124
printed = bytearray()


def keep(terminal: int) -> bytes:
    printed.extend(chunk := os.read(terminal, 65536))
    return chunk


os.environ.pop("CI", None)
os.environ.update(COLUMNS=str(WIDTH), TERM="xterm-256color")
pty.spawn([sys.executable, "-m", "loopbot", "demo"], keep)

console = Console(record=True, width=WIDTH, file=io.StringIO())
for line in printed.decode().partition("Look around")[0].split("\r\n"):
    shown = line.rpartition("\x1b[2K")[2]
    if not re.search("[\u2800-\u28ff]", shown):  # the spinner's own line, which the terminal erases
        console.print(Text.from_ansi(shown))
picture = re.sub(r"(?s)@font-face \{.*?\}", "", console.export_svg(title="loopbot demo"))
Path(__file__).with_name("demo.svg").write_text(re.sub(r"(?m)[ \t]+$", "", picture), encoding="utf-8")
