"""Reading `/loop` commands out of a comment."""

import re

from msgspec import Struct

MAX_CHARACTERS = 200_000  # of a comment or an issue
MAX_COMMANDS = 5

_COMMAND = re.compile(r" {0,3}/loop(?:\s+(\S+)\s*(.*))?$", re.IGNORECASE)
_REVISION = re.compile(r"rev[- ]?([0-9]{1,9})\b[\s,.:]*", re.IGNORECASE)
_SIGNATURE = re.compile(r"--$|Sent from my |On .{1,200} wrote:$")
# What a mail program adds at the very end: a signature, and the message that is answered.
_MAIL_FOOTER = re.compile(
    r"(?m)(?:^Sent from my [\w ]{1,30}\n*|^-- \n(?:.{0,80}\n){0,8}?.{0,80}\n*)?"
    r"(?:^On .{0,100}(?:\d:\d\d|\b20\d\d\b).{0,200}\s?wrote:\n*(?:^>.*\n*)*)?\Z"
)
_BARE = ("go", "approve", "abandon")


class Command(Struct, frozen=True):
    verb: str
    rev: int | None = None
    text: str = ""


class Said(Struct, frozen=True):
    commands: list[Command]
    prose: str  # the rest of the comment


def read_comment(body: str, in_item_thread: bool) -> Said:
    lines = re.split(r"\r\n|\r|\n", body[:MAX_CHARACTERS].removeprefix("\ufeff").replace("\xa0", " "))
    signed = next((at for at, line in enumerate(lines) if _SIGNATURE.match(line.strip())), len(lines))
    word = "\n".join(lines[:signed]).strip().rstrip(".!").lower()
    if in_item_thread and word in _BARE:
        return Said([_command(word, "")], "")
    found = {at: match for at, line in enumerate(lines) if (match := _COMMAND.match(line.rstrip()))}
    for at in _lines_in_code(lines) if found else ():
        found.pop(at, None)
    if not found:
        return Said([], "\n".join(lines).strip())
    commands = [_command(match[1] or "help", match[2] or "") for match in found.values()]
    rest = [line for at, line in enumerate(lines) if at not in found]
    prose = _MAIL_FOOTER.sub("", "\n".join(rest)).strip()
    is_only_a_quote = all(line.startswith(">") for line in prose.split("\n") if line.strip())
    return Said(commands, "" if is_only_a_quote else prose)


def _command(verb: str, text: str) -> Command:
    verb = verb.lower().rstrip(".,:!")
    revision = _REVISION.match(text)
    rev, rest = (int(revision[1]), text[revision.end() :]) if revision else (None, text)
    return Command("go" if verb == "approve" else verb, rev, rest.strip())


def _lines_in_code(lines: list[str]) -> set[int]:
    """Lines that a reader sees as code or raw HTML, or does not see at all."""
    from markdown_it import MarkdownIt

    hidden: set[int] = set()
    for token in MarkdownIt("commonmark").disable("inline").parse("\n".join(lines)):
        if token.map and token.type in ("fence", "code_block", "html_block"):
            hidden.update(range(*token.map))
        elif token.map and token.type == "inline":
            ticks = 0
            for at in range(*token.map):
                if ticks % 2:  # inside a code span that began on an earlier line
                    hidden.add(at)
                ticks += len(re.findall("`+", lines[at]))
    return hidden
