"""The repository's pull request template, filled in. Its own text is the repository's; the model's is quoted."""

import re
from collections.abc import Iterator, Mapping

from loopbot.render.text import block, closing_nothing, quoted

MOST_CHARACTERS = 12_000
LEAD = "_The repository's template. What is quoted is the model's; the boxes are for you._"
_FRONT_MATTER = re.compile(r"\A---\n(?:\w+:.*\n|[ \t-].*\n)+?---\n")
_FENCED = r"(?P<code>^[ \t]*(?P<fence>```+|~~~+)(?s:.*?)(?:(?P<end>^[ \t]*(?P=fence)[ \t]*$)|\Z))"
_UNSHOWN = re.compile(rf"(?m){_FENCED}|<!--(?s:.*?)(?:-->|\Z)|^[ \t]*/[a-z_-]+(?: .*)?$")
_HEADING = re.compile(
    rf"(?m){_FENCED}|^ {{0,3}}#{{1,6}}[ \t]+\S.*|^\*\*[^*\n]+\*\*[:?]?[ \t]*$|^\w.*\n(?:=+|--+)[ \t]*$"
)
_EMPTY_FENCE = re.compile(r"(?m)^```([\w-]+)\s*^```[ \t]*$")  # as for a release note
# The surer first.
_ASKS_FOR_A_SUMMARY = (r"\b(summary|description|overview)\b", r"^(describe|what|(proposed )?changes)\b")
_ASKS_FOR_MORE = re.compile(r"\b(types?|kind|issues?|test\w*|review\w*|breaking)\b")
_BOX = re.compile(r"(?m)^([ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[)([ xX])(\][ \t].*?)[ \t\r]*$")


def filled_in(template: str, answers: Mapping[str, str], summary: str) -> str:
    """The summary stands under the heading that asks for one, or else on top."""
    sections = list(_sections(_as_shown(template)))
    by_key = {_key(heading): answer.strip() for heading, answer in answers.items()}
    unfenced = [heading for heading, text in sections if not _EMPTY_FENCE.search(text)]
    open_to_it = [heading for heading in unfenced if not _ASKS_FOR_MORE.search(_key(heading))]
    asking = (each for asks in _ASKS_FOR_A_SUMMARY for each in open_to_it if re.search(asks, _key(each)))
    place = next(asking, "")
    parts = [LEAD]
    if place:
        own = by_key.get(_key(place), "")
        by_key[_key(place)] = summary if own in summary else f"{own}\n\n{summary}"
    elif summary:
        parts.append(quoted(summary))
    for heading, text in sections:
        parts += [heading, _answered(text, by_key.pop(_key(heading), "") if heading else "")]
    strays = [(heading, answer) for heading, answer in answers.items() if by_key.get(_key(heading))]
    parts += [quoted(f"{heading}: {answer}") for heading, answer in strays]
    return "\n\n".join(filter(None, parts))


def _answered(text: str, answer: str) -> str:
    if answer and (fence := _EMPTY_FENCE.search(text)):
        unfenced = re.sub(r"(?m)^```.*", "", answer)
        return text[: fence.start()] + block(unfenced).replace("text", fence[1], 1) + text[fence.end() :]
    return f"{text}\n\n{quoted(answer)}".strip("\n") if answer else text


def with_ticks(template: str, shown: str) -> str:
    """With no box ticked but by a person, in the pull request."""
    marks: dict[str, list[str]] = {}
    for _, mark, label in _BOX.findall(shown):
        marks.setdefault(label, []).append(mark)

    def as_left(box: re.Match[str]) -> str:
        return box[1] + (marks[box[3]].pop(0) if marks.get(box[3]) else " ") + box[3]

    return _BOX.sub(as_left, _as_shown(template))


def _as_shown(template: str) -> str:
    """An example such as "Fixes #123" must close nothing, and a quick action would run again at each update."""

    def if_code(found: re.Match[str]) -> str:
        return found[0] if found["end"] else f"{found[0].rstrip()}\n{found['fence']}" if found["code"] else ""

    text = _UNSHOWN.sub(if_code, _FRONT_MATTER.sub("", template))
    return re.sub(r"\n\s*\n", "\n\n", closing_nothing(text)).strip()


def _sections(text: str) -> Iterator[tuple[str, str]]:
    heading, start = "", 0
    for found in _HEADING.finditer(text):
        if not found["code"]:
            yield heading, text[start : found.start()].strip("\n")
            heading, start = found[0].strip(), found.end()
    yield heading, text[start:].strip("\n")


def _key(heading: str) -> str:
    return " ".join(re.findall(r"\w+", re.sub(r":\w+:", "", heading).casefold()))
