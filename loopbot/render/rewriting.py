"""Writing a pull request's text anew, and keeping whatever others have written in it, where they wrote it."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from loopbot.core.markers import unmarked
from loopbot.render import rolling, template

_FIRST_LINE = re.compile(r"\*\*[^*\n]{1,500}\*\* at `[0-9a-f]{7}` · ")
_LAST_LINE = re.compile(rf"Attempt \d+ · .{{1,200}} · Check it yourself: .*|{re.escape(rolling.LAST_LINE)}")
_AFTER_THE_TEMPLATE = re.compile(
    r"<details><summary>(What was run|The findings|Criteria|Contract)|The builder replies:|Attempt \d+ · "
)
_DIGITS = 8
MOST_SEARCHED = 2000  # characters of a line


def digests(body: str) -> str:
    """By these, a later run tells loopbot's lines from other people's."""
    return "".join(_digest(line) for line in body.split("\n") if line.strip())


def rewritten(shown: str, written: str, body: str, its_template: str) -> str:
    """`shown` is what the pull request says now, and `written` the digests of what loopbot last put there."""
    text = unmarked(shown.replace("\r\n", "\n"))
    if first_line := _FIRST_LINE.search(text):  # somebody may have written in front of it
        text = f"{text[: first_line.start()].rstrip()}\n\n{text[first_line.start() :]}"
    old, new = _paragraphs(text), _paragraphs(body)
    wanted, of_the_template = [*map(_digest, new)], {*map(_digest, its_template.split("\n"))}
    last = re.findall(f".{{{_DIGITS}}}", written) or list(_as_probably_written(old, its_template))
    if len({*map(_digest, old)} - {*wanted}) < len({*map(_digest, old)} - {*last}):
        last = wanted  # a job wrote this, and died before it said so
    own = {*last} - of_the_template
    heads = [_own_part(line, own) for line in old]

    added: dict[int, list[str]] = defaultdict(list)  # by how many of the new lines stand above them
    places = _places(last, wanted)
    matcher = SequenceMatcher(None, last, [*map(_digest, heads)], autojunk=False)
    for edit, start, end, first, stop in matcher.get_opcodes():
        if edit == "equal":
            for at, line, head in zip(range(start, end), old[first:stop], heads[first:stop], strict=True):
                _append(new, places[at + 1] - 1, line.removeprefix(head).rstrip())
            continue
        added[places[end]] += map(_claiming_nothing, old[first:stop])
        for at in range(start, end):  # any other line that was struck out is a fact, and comes back
            if last[at] in of_the_template and wanted[places[at + 1] - 1] == last[at]:
                new[places[at + 1] - 1] = ""
    lines = [*added[0], ""] if added[0] else []
    for at, line in enumerate(new, 1):
        lines += [line] * bool(line) + _set_apart(added[at], at == len(new))
    return "\n".join(lines).strip("\n")


def _own_part(line: str, own: set[str]) -> str:
    """Somebody may have written on at the end of a line of loopbot's."""
    ends = (
        []
        if _digest(line) in own
        else [gap.start() for gap in re.finditer(r"(?<=\S)[ \t]", line[:MOST_SEARCHED])]
    )
    return next((line[:end] for end in reversed(ends) if _digest(line[:end]) in own), line)


def _append(lines: list[str], at: int, words: str) -> None:
    """A tag or a fence must keep its line to itself."""
    is_markup = lines[at].rstrip().endswith((">", "```"))
    lines[at] += f"\n\n{words.strip()}" if words and is_markup else words


def _paragraphs(text: str) -> list[str]:
    """The lines that are not blank, each with the blank ones above it."""
    return re.findall(r"(?m)^(?:[ \t]*\n)*[^\S\n]*\S.*", text.strip("\n"))


def _digest(line: str) -> str:
    """A box is the same line, ticked or not."""
    unticked = re.sub(r"\[[xX]\]", "[ ]", line.strip())
    return f"{zlib.crc32(unticked.encode(errors='replace')):08x}"


def _places(last: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """For each count of old lines, the count of new ones that stand for them."""
    places = [0]
    for _, start, end, first, stop in SequenceMatcher(None, last, wanted, autojunk=False).get_opcodes():
        places += [min(first + count, stop) for count in range(1, end - start)] + [stop] * (end > start)
    return [*places[:-1], len(wanted)]


def _claiming_nothing(line: str) -> str:
    """Somebody's own version of the first line must not pass for it."""
    return line.replace("** at `", "** was at `", 1) if _FIRST_LINE.match(line.strip()) else line


def _set_apart(lines: list[str], is_at_the_end: bool) -> list[str]:
    return ["\n" + lines[0].lstrip("\n"), *lines[1:]] if lines and is_at_the_end else lines


def _as_probably_written(lines: Sequence[str], its_template: str) -> Iterator[str]:
    """Where no digests were kept: all from its first line to its last, less what was put into the template."""
    bare = [line.strip() for line in lines]
    first = next((at for at, line in enumerate(bare) if _FIRST_LINE.match(line)), len(bare))
    last = max((at for at, line in enumerate(bare) if at > first and _LAST_LINE.match(line)), default=first)
    return map(_digest, _less_answers(bare[first : last + 1], its_template))


def _less_answers(lines: Iterable[str], its_template: str) -> Iterator[str]:
    own, is_inside = {_digest(line) for line in its_template.split("\n")}, False
    for line in lines:
        is_inside = is_inside and not _AFTER_THE_TEMPLATE.match(line)
        if not is_inside or line.startswith(">") or _digest(line) in own:
            yield line
        is_inside = is_inside or line == template.LEAD
