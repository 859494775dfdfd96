"""A task's block, read into an entry."""

import re
from collections.abc import Iterator
from textwrap import dedent

from msgspec import Struct
from msgspec.structs import replace

from loopbot.backlog.doubt import about_a_task
from loopbot.backlog.markdown.fields import FIELD, before_fields, read_fields
from loopbot.backlog.markdown.label import BOX, OPTIONAL, STATUS, Label, read_label
from loopbot.backlog.markdown.outline import Block
from loopbot.backlog.markdown.sections import Kind, Section
from loopbot.backlog.protocol import Problem
from loopbot.backlog.schedule import Entry, Names
from loopbot.backlog.text import bare, without_code
from loopbot.core.task import Task, task_id

_USUAL_PRIORITY = 2
_DONE_MARKS = ("x", "X", "✓", "✔")
_OPEN_MARKS = ("", " ", "/", "~")  # the last two mean "in progress"
_KNOWN_MARKS = (*_DONE_MARKS, *_OPEN_MARKS)
_CHECK_MARK = re.compile(r"[✅✔☑✓]\ufe0f?\s*(?=\S)")
_BLOCKED = re.compile(r"(?<![^\s*_])\((blocked(?:(?: ?:| by | on | until )[^()]*)?)(?:\)|\(|$)", re.I)
_PROSE_BLOCKER = re.compile(r"\b(depends on|blocked by):", re.I)


class MarkdownTask(Struct, frozen=True):
    block: Block
    label: Label
    entry: Entry


def read_task(path: str, lines: list[str], block: Block, section: Section) -> MarkdownTask:
    text, done, held = _state(block, section)
    label = read_label(text)
    fields = read_fields(block)
    if block.level:
        fields.accept += (" ".join(item.text.split()) for item in block.items if not FIELD.match(item.text))
    body = _body(lines[block.text_start + 1 : block.end], text, label)
    held = section.held or held or ("struck out" if label.struck else "") or _blocked(text)
    if not (done or held):
        held = about_a_task(text, bool(BOX.match(block.text)), body)
    task = Task(
        id=task_id(label.title, label.own_id),
        title=_without_mark(label.title, block),
        section=section.name,
        line=block.text_start + 1,
        done=done,
        held=held,
        tags=label.tags,
        body=body,
        accept=tuple(filter(None, fields.accept)),
        scope=tuple(filter(None, fields.scope)),
        verify=tuple(filter(None, fields.verify)),
    )
    entry = Entry(
        task=task,
        place=f"{path}:{task.line}",
        own_id=label.own_id,
        aliases=(label.title, *(name for whole in fields.part_of for name in _names(read_label(whole)))),
        after=tuple(fields.after),
        rank=(*section.rank, _USUAL_PRIORITY if label.priority is None else label.priority),
    )
    return MarkdownTask(block, label, entry)


def with_blockers_split(entries: list[Entry]) -> list[Entry]:
    """The entries with `After: a, b` read as two blockers, unless a task has that whole title."""
    names = Names(entries)

    def split(value: str) -> list[str]:
        if names.find(value) is not None:
            return [value]
        parts = (part.strip(' "“”') for part in value.split(","))
        return [part for part in parts if part and part.lower() != "none"]

    return [replace(e, after=tuple(name for value in e.after for name in split(value))) for e in entries]


def prose_blockers(entries: list[Entry]) -> Iterator[Problem]:
    for entry in entries:
        task = entry.task
        if not task.done and not entry.after and _PROSE_BLOCKER.search(f"{task.title} {task.body}"):
            fault = 'a dependency in prose holds nothing. Add a sub-bullet "After: title".'
            yield Problem(entry.place, fault, advice=True)


def _state(block: Block, section: Section) -> tuple[str, bool, str]:
    """A task's label without its checkbox or status, whether it is done, and what holds it."""
    text = before_fields(block.text)
    if box := BOX.match(text):
        mark = box["mark"]
        held = "optional" if OPTIONAL.match(text) else "" if mark in _KNOWN_MARKS else f"marked [{mark}]"
        return text[box.end() :], mark in _DONE_MARKS, held
    if block.level and (found := STATUS.search(text)):
        status = found["status"].lower()
        held = status if status in ("blocked", "skipped") else ""
        return text[: found.start()] + text[found.end() :], status == "done", held
    return text, section.kind is Kind.DONE or bool(_CHECK_MARK.match(text)), ""


def _without_mark(title: str, block: Block) -> str:
    if OPTIONAL.match(block.text):
        return title.removeprefix("*").strip() or title
    mark = _CHECK_MARK.match(title) if _CHECK_MARK.match(block.text) else None
    return title[mark.end() :] if mark else title


def _blocked(text: str) -> str:
    found = _BLOCKED.search(without_code(bare(text)))
    return found[1].strip() if found else ""


def _body(later_lines: list[str], text: str, label: Label) -> str:
    """All that the task says, less a first line that is only the title."""
    opening = "" if bare(text) == label.title and "\n" not in text else text.partition("\n")[0]
    rest = dedent("".join(line.rstrip("\r\n") + "\n" for line in later_lines))
    return f"{opening.strip()}\n{rest}".strip()


def _names(label: Label) -> tuple[str, ...]:
    return label.title, label.own_id, task_id(label.title, label.own_id)
