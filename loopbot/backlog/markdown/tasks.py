"""Which blocks of a Markdown file are tasks.

No rule here asks whether the file has checkboxes, since a tick adds one and must change no other task.
"""

import re
from collections.abc import Iterator
from textwrap import dedent

from msgspec import Struct
from msgspec.structs import replace

from loopbot.backlog.entries import Entry, Names, advice, warning
from loopbot.backlog.markdown import sections
from loopbot.backlog.markdown.fields import FIELD, lead, read_fields
from loopbot.backlog.markdown.label import BOX, STATUS, Label, read_label
from loopbot.backlog.markdown.outline import Block
from loopbot.backlog.markdown.sections import Kind, Section
from loopbot.backlog.protocol import Problem
from loopbot.backlog.text import bare
from loopbot.core.errors import UsageError
from loopbot.core.task import Task, task_id

_REMEDY = 'Write each task as "- [ ] title", or as a list item under "## NOW", "## NEXT" or "## LATER".'
_USUAL_PRIORITY = 2
_OPEN_MARKS = ("", " ", "\xa0", "/", "~")  # the last two mean "in progress"


class Found(Struct, frozen=True):
    block: Block
    label: Label
    entry: Entry


class Finder:
    """Walks an outline once, collecting the tasks and what else a reader might take for one."""

    def __init__(self, path: str, lines: list[str], headings: list[Block]) -> None:
        self._path, self._lines = path, lines
        self.found: list[Found] = []
        self.problems: list[Problem] = []
        self._unread: list[int] = []  # lines with content that may have been meant as tasks
        top, rest = _split_top(headings)
        # A list under the title alone is the backlog. With sections to work from, it is a preface.
        is_flat = all(Section().enter(heading.text).held for heading in rest if heading.level <= 2)
        is_flat = is_flat and not any(map(_is_task_heading, rest))
        for block in top:
            self._take_items(block, Section(kind=Kind.QUEUE if is_flat else Kind.OTHER))
        self._walk(rest)
        for block in headings:
            self._check_unclosed(block)
        if not any(sections.is_known(heading.text) for heading in rest):
            self._unread += (block.start for block in top if _has_content(block))
        if self._unread and not self.found:
            raise UsageError(f"{self._place(min(self._unread))}: no task can be recognised. {_REMEDY}")

    def entries(self) -> list[Entry]:
        """`After: a, b` names two tasks, unless one has that whole title."""
        entries = [found.entry for found in self.found]
        names = Names(entries)
        return [
            replace(entry, after=tuple(name for value in entry.after for name in _blockers(value, names)))
            for entry in entries
        ]

    def _walk(self, headings: list[Block]) -> None:
        stack = [(0, Section())]
        for heading, parts in _with_parts(headings):
            while stack[-1][0] >= heading.level:
                stack.pop()
            outer = stack[-1][1]
            if parts is not None:
                items = [item for part in parts for item in part.items]
                self._take(replace(heading, items=items, end=parts[-1].end), outer)
                continue
            section = outer.enter(heading.text)
            stack.append((heading.level, section))
            self._take_items(heading, section)
            self._check_unread(heading, section)

    def _take_items(self, parent: Block, section: Section) -> None:
        for item in parent.items:
            takes_plain = section.kind not in (Kind.OTHER, Kind.NOTES) and not FIELD.match(item.text)
            if item.text and (takes_plain or BOX.match(item.text)):
                self._take(item, section)
            elif FIELD.match(item.text) and section.kind is Kind.QUEUE:
                message = "this line belongs to no task. Indent it under the text of its task."
                self.problems.append(warning(self._place(item.start), message))
            else:
                self._take_items(item, section)

    def _take(self, block: Block, section: Section) -> None:
        text, done, held = _state(block, section)
        label = read_label(text)
        if not label.title:
            return
        fields = read_fields(block)
        if block.level:
            fields.accept += (" ".join(i.text.split()) for i in block.items if not FIELD.match(i.text))
        task = Task(
            id=task_id(label.title, label.own_id),
            title=label.title,
            section=section.name,
            line=block.text_start + 1,
            done=done,
            held=section.held or held or ("struck out" if label.struck else ""),
            tags=label.tags,
            body=self._body(block, text, label),
            accept=tuple(filter(None, fields.accept)),
            scope=tuple(fields.scope),
            verify=tuple(filter(None, fields.verify)),
        )
        wholes = map(read_label, fields.part_of)
        entry = Entry(
            task=task,
            place=self._place(block.text_start),
            own_id=label.own_id,
            aliases=tuple(name for w in wholes for name in (w.title, w.own_id, task_id(w.title, w.own_id))),
            after=tuple(fields.after),
            rank=(*section.rank, _USUAL_PRIORITY if label.priority is None else label.priority),
        )
        self.found.append(Found(block, label, entry))
        if not done and re.search(r"(?i)\b(depends on|blocked by):", task.body) and not fields.after:
            message = 'a dependency in prose holds nothing. To enforce it, add a sub-bullet "After: title".'
            self.problems.append(advice(entry.place, message))

    def _body(self, block: Block, text: str, label: Label) -> str:
        """All that the task says, unless the title says it all."""
        first = block.text_start + 1 if not block.level else block.text_end
        rest = dedent("".join(line.rstrip("\r\n") + "\n" for line in self._lines[first : block.end]))
        opening = "" if bare(text) == label.title and "\n" not in text else text.partition("\n")[0]
        return f"{opening.strip()}\n{rest}".strip()

    def _check_unread(self, heading: Block, section: Section) -> None:
        if section.kind is Kind.OTHER:
            self._unread.append(heading.start)
            plain = any(not BOX.match(item.text) for item in heading.items)
            if plain and sections.sounds_like_queue(heading.text):
                self._doubt(heading.start, f'the list without checkboxes under "{heading.text}"')
        elif section.kind is Kind.QUEUE:
            if not sections.is_known(heading.text) and not heading.items and _has_content(heading):
                self._doubt(heading.start, f'the heading "{heading.text}"')
            for leaf in heading.leaves:
                looks_listed = leaf.type != "fence" and re.match(
                    r"\s*(\||[-*•–] ?\[|[•–]|\[[ xX]\]|-\w)", leaf.content
                )
                if leaf.map and (looks_listed or leaf.type == "code_block"):
                    self._doubt(leaf.map[0], "this text, which is not a Markdown list,")

    def _check_unclosed(self, block: Block) -> None:
        """A fence or comment that is never closed hides the rest of the file."""
        for leaf in block.leaves:
            if not leaf.map:
                continue
            start, end = leaf.map
            open_fence = leaf.type == "fence" and end - start - 1 <= leaf.content.count("\n")
            open_comment = leaf.content.startswith("<!--") and "-->" not in leaf.content
            if open_fence or open_comment:
                self._unread.append(start)
                message = "this code fence or comment never ends, so it hides every task below. Close it."
                self.problems.append(warning(self._place(start), message))

    def _doubt(self, line: int, what: str) -> None:
        self._unread.append(line)
        message = f"it is ambiguous whether {what} names work, so it is not read as tasks. {_REMEDY}"
        self.problems.append(advice(self._place(line), message))

    def _place(self, line: int) -> str:
        return f"{self._path}:{line + 1}"


def _split_top(headings: list[Block]) -> tuple[list[Block], list[Block]]:
    """What precedes the sections, the file's title included, and the sections."""
    first = headings[1] if len(headings) > 1 else None
    titled = first and first.level == 1 and sections.could_be_title(first.text)
    count = 2 if first and titled and not _is_task_heading(first) else 1
    return headings[:count], headings[count:]


def _with_parts(headings: list[Block]) -> Iterator[tuple[Block, list[Block] | None]]:
    """Each heading, and if it is a task, the headings that make it up: itself and those below it."""
    index = 0
    while index < len(headings):
        heading, end = headings[index], index + 1
        while end < len(headings) and headings[end].level > heading.level:
            end += 1
        parts = headings[index:end]
        # "Phase 1 — pending" over checkboxes or over other tasks only groups them.
        groups = any(BOX.match(item.text) for part in parts for item in part.items)
        groups = groups or any(map(_is_task_heading, parts[1:]))
        is_task = _is_task_heading(heading) and (bool(BOX.match(heading.text)) or not groups)
        yield heading, parts if is_task else None
        index = end if is_task else index + 1


def _is_task_heading(heading: Block) -> bool:
    if BOX.match(heading.text) or STATUS.search(heading.text):
        return True
    has_fields = bool(heading.items and FIELD.match(heading.items[0].text))
    return has_fields and heading.level > 1 and not sections.is_known(heading.text)


def _state(block: Block, section: Section) -> tuple[str, bool, str]:
    """A task's label without its checkbox or status, whether it is done, and what holds it."""
    text = lead(block.text)
    if box := BOX.match(text):
        mark = box["mark"]
        return (
            text[box.end() :],
            mark in ("x", "X", "✓", "✔"),
            "" if mark in _OPEN_MARKS else f"marked [{mark}]",
        )
    if block.level and (found := STATUS.search(text)):
        status = found["status"].lower()
        held = status if status in ("blocked", "skipped") else ""
        return text[: found.start()] + text[found.end() :], status == "done", held
    return text, section.kind is Kind.DONE, ""


def _blockers(value: str, names: Names) -> list[str]:
    if names.find(value) is not None:
        return [value]
    parts = (part.strip(' "“”') for part in value.split(","))
    return [part for part in parts if part and part.lower() != "none"]


def _has_content(block: Block) -> bool:
    return bool(block.items) or any(not leaf.content.lstrip().startswith("<!--") for leaf in block.leaves)
