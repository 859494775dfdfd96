"""The repository's pull request template, filled in. Its own text is the repository's; the model's is quoted."""

import re
from collections.abc import Iterator, Mapping

from loopbot.records.text import closing_nothing, inline, quoted

MOST_CHARACTERS = 12_000
_FRONT_MATTER = re.compile(r"\A---\n(?:\w+:.*\n|[ \t-].*\n)+?---\n")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_QUICK_ACTION = re.compile(r"(?m)^[ \t]*/[a-z_-]+(?: .*)?$")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+\S.*|\*\*[^*]+\*\*[:?]?\s*")
_FENCE = re.compile(r"\s*(```|~~~)")
_BOX = re.compile(r"(?m)^([ \t]*(?:[-*+]|\d+[.)])[ \t]+\[)([ xX])(\] .*?)[ \t\r]*$")


def filled_in(template: str, answers: Mapping[str, str], summary: str) -> str:
    """The summary stands under the first heading that has no boxes, after any answer there."""
    sections = list(_sections(_as_shown(template)))
    headings = {_key(heading) for heading, _ in sections if heading}
    by_key = {_key(heading): answer.strip() for heading, answer in answers.items()}
    for_prose = [heading for heading, text in sections if heading and not _BOX.search(text)]
    parts = ["_The repository's template. What is quoted is the model's; the boxes are for you._"]
    if not for_prose:
        parts.append(summary and quoted(summary))
    for heading, text in sections:
        answer = by_key.pop(_key(heading), "") if heading else ""
        if summary and [heading] == for_prose[:1]:
            answer, summary = (summary if answer in summary else f"{answer}\n\n{summary}"), ""
        parts += [heading, text, answer and quoted(answer)]
    strays = {heading: answer for heading, answer in answers.items() if _key(heading) not in headings}
    parts += [quoted(f"{inline(heading)}: {answer}") for heading, answer in strays.items() if answer.strip()]
    return "\n\n".join(filter(None, parts))


def with_ticks(template: str, shown: str) -> str:
    """With each box as a person has left it in the pull request."""
    marks: dict[str, list[str]] = {}
    for _, mark, label in _BOX.findall(shown):
        marks.setdefault(label, []).append(mark)

    def as_left(box: re.Match[str]) -> str:
        return box[1] + (marks[box[3]].pop(0) if marks.get(box[3]) else box[2]) + box[3]

    return _BOX.sub(as_left, _as_shown(template))


def _as_shown(template: str) -> str:
    """An example such as "Fixes #123" must close nothing, and a quick action would run again at each update."""
    text = _QUICK_ACTION.sub("", _COMMENT.sub("", _FRONT_MATTER.sub("", template)))
    return re.sub(r"\n\s*\n", "\n\n", closing_nothing(text)).strip()


def _sections(text: str) -> Iterator[tuple[str, str]]:
    heading, is_code = "", False
    lines: list[str] = []
    for line in text.split("\n"):
        is_code ^= bool(_FENCE.match(line))
        if not is_code and _HEADING.fullmatch(line):
            yield heading, "\n".join(lines).strip("\n")
            heading, lines = line.strip(), []
        else:
            lines.append(line)
    yield heading, "\n".join([*lines, "```"] if is_code else lines).strip("\n")


def _key(heading: str) -> str:
    return " ".join(re.findall(r"\w+", re.sub(r":\w+:", "", heading).casefold()))
