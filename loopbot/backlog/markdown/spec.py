"""The task lists of Kiro, spec-kit and OpenSpec: numbered checkboxes, each of which builds on those before."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from loopbot.backlog.markdown.backlog import MarkdownBacklog
from loopbot.backlog.markdown.label import BOX, OPTIONAL, STATUS
from loopbot.backlog.markdown.outline import Block
from loopbot.backlog.markdown.sections import Section
from loopbot.backlog.markdown.tasks import MarkdownTask, read_task
from loopbot.backlog.protocol import Problem
from loopbot.backlog.source import Source
from loopbot.backlog.spec_tools import Tool
from loopbot.backlog.text import bare, without_code

_NUMBER = re.compile(r"[ \\*\[]*(T\d+[a-z]*(?:\.\d+)*|\d+(?:\.\d+)+[a-z]?|\d+(?=\.))(?![\w-])", re.I)
_HEADING_NUMBER = re.compile(r"\W*(T\d{3,}[a-z]*(?:\.\d+)*)\b", re.I)
_DONE_HEADING = re.compile(r"✅|[\[(](?:x|done|completed?)[\])]", re.I)
_DONE_STATUS = re.compile(r"^[-* ]*Status[*: ]+(?:✅|\[x\]|done\b|completed?\b)", re.I | re.M)
_DEPENDS = re.compile(r"\bdepends on:?((?:[ ,&]|and\b|T\d+[a-z]*)+)", re.I)
_CODE_OR_COMMENT = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|<!--.*?(?:-->|\Z)", re.M | re.S)
_LIKE_A_TASK = re.compile(r"[ \t]*(?:[-*+•–][ \t]*)?\[ ?.? ?\][ \\*]*(?:T\d{3}|\d+\.)")


@dataclass(eq=False)
class _Step:
    found: MarkdownTask
    section: Section
    number: str
    parent: "_Step | None" = None
    children: list["_Step"] = field(default_factory=list)
    held: str = ""

    @property
    def is_due(self) -> bool:
        """Open, and not set aside. One that is only tagged is still to be done."""
        return not self.found.entry.task.done and not self.held

    @property
    def only_groups(self) -> bool:
        block = self.found.block
        has_details = bool(block.leaves) or any(not _number(item) for item in block.items)
        return not has_details and any(child.is_due or child.found.entry.task.done for child in self.children)

    @property
    def name(self) -> str:
        return self.number or f'"{self.found.entry.task.title}"'


class SpecList(MarkdownBacklog):
    def __init__(self, source: Source, tool: Tool) -> None:
        self._tool = tool
        super().__init__(source)

    def problems(self) -> list[Problem]:
        faults = [problem for problem in self._unread_work if not problem.advice]
        return [*self._schedule.problems, *faults, *self._lost_lines()]

    def propose(self, titles: Sequence[str]) -> None:
        """These tools take every checkbox for approved work."""

    def _heads_a_task(self, parts: list[Block]) -> bool:
        """Older spec-kit lists have "### T001: Title", and checkboxes for its criteria."""
        below = [*parts[1:], *(item for part in parts for item in part.items)]
        is_numbered = _number(parts[0]) and not any(_number(each)[:1].isalpha() for each in below)
        return bool(is_numbered) or super()._heads_a_task(parts)

    def _read_tasks(self) -> list[MarkdownTask]:
        self._steps = list(self._read_steps())
        waits = _waits(self._steps)
        return [_placed(step, waits.get(step, "")) for step in self._steps]

    def _read_steps(self) -> Iterator[_Step]:
        around: list[_Step] = []
        for top, section in self._layout.tasks:
            for block in [top, *filter(_number, _nested(top))] if BOX.match(top.text) or _number(top) else []:
                found = read_task(self._source.path, self._lines, block, section)
                if not found.label.title:
                    continue
                if block.level and _looks_done(found):
                    done = replace(found.entry.task, done=True)
                    found = replace(found, entry=replace(found.entry, task=done))
                step = _Step(found, section, _number(block), held=found.entry.task.held)
                if self._tool == "Kiro" and step.held == "marked [-]":  # in progress
                    step.held = ""
                while around and not _contains(around[-1], step):
                    around.pop()
                if around:
                    step.parent = around[-1]
                    step.parent.children.append(step)
                    step.held = step.held or step.parent.held
                around.append(step)
                yield step

    def _done_with(self, found: MarkdownTask) -> list[Block]:
        """Its own checklist too, and a group of which it is the last."""
        step = self._step(found)
        blocks = [found.block, *filter(_is_to_do, _nested(found.block))]
        while (group := step.parent) and group.is_due and group.only_groups:
            if any(child.is_due and child is not step for child in group.children):
                break
            blocks.append(group.found.block)
            step = group
        return blocks

    def _milestone_titles(self, found: MarkdownTask, titles: list[str]) -> list[str]:
        number = self._step(found).number
        taken = {step.number.lower() for step in self._steps}
        numbers = (f"{number}.{part}" for part in count(1))
        unused = (each for each in numbers if each.lower() not in taken)
        return [f"{next(unused)} {title}" for title in titles] if number else titles

    def _step(self, found: MarkdownTask) -> _Step:
        return next(step for step in self._steps if step.found.block is found.block)

    def _lost_lines(self) -> Iterator[Problem]:
        """A stray line break or indent takes a task out of its list."""
        text = "".join(line.rstrip("\r\n") + "\n" for line in self._lines)
        text = _CODE_OR_COMMENT.sub(lambda hidden: "\n" * hidden[0].count("\n"), text)
        read = {step.found.block.text_start for step in self._steps}
        for index, line in enumerate(text.split("\n")):
            if index not in read and _LIKE_A_TASK.match(line):
                fault = 'this task is not a list item, so it is left out. Start its line with "- [ ] ".'
                yield Problem(f"{self._source.path}:{index + 1}", fault, hides_tasks=True)


def _waits(steps: list[_Step]) -> dict[_Step, str]:
    """Why each must wait. A group comes after its subtasks, and neighbours marked [P] go side by side."""
    waits: dict[_Step, str] = {}
    due: dict[str, _Step] = {}
    last = before_run = previous = None
    for step in _subtasks_first([step for step in steps if not step.parent]):
        if not (
            previous and previous.section is step.section and _is_parallel(previous) and _is_parallel(step)
        ):
            before_run = last
        previous = step
        if not step.is_due:
            continue
        named = re.findall(r"t\d+[a-z]*", " ".join(_DEPENDS.findall(step.found.block.text)).lower())
        blockers = [child for child in step.children if child.is_due] + [due[n] for n in named if n in due]
        if step.only_groups and not blockers:
            waits[step] = "its required subtasks are done"
            continue
        if blocker := blockers[-1] if blockers else before_run:
            waits[step] = f"after {blocker.name}"
        last = due[step.number.lower()] = step
    return waits


def _subtasks_first(steps: list[_Step]) -> Iterator[_Step]:
    pending = [(step, False) for step in reversed(steps)]
    while pending:
        step, is_opened = pending.pop()
        if is_opened:
            yield step
        else:
            pending += [(step, True), *((child, False) for child in reversed(step.children))]


def _placed(step: _Step, wait: str) -> MarkdownTask:
    entry, body = step.found.entry, step.found.entry.task.body
    tags = entry.task.tags
    for group in _groups(step):
        body = f"{body}\n\nPart of: {group.found.entry.task.title}".strip()
        tags = tags or group.found.entry.task.tags
    held = step.held or (f"tagged [{tags[0]}]" if tags else wait)
    nested = tuple(
        item.text_start + 1
        for item in _nested(step.found.block)
        if _number(item) and not OPTIONAL.match(item.text)
    )
    task = replace(entry.task, held=held, body=body, parts=nested)
    aliases = (*entry.aliases, step.number)
    return replace(step.found, entry=replace(entry, task=task, rank=(), aliases=aliases))


def _groups(step: _Step) -> Iterator[_Step]:
    while step.parent:
        yield (step := step.parent)


def _contains(group: _Step, step: _Step) -> bool:
    """Kiro nests its subtasks, or else only numbers them."""
    is_nested = step.found.block.start < group.found.block.end
    return is_nested or bool(group.number and step.number.startswith(f"{group.number}."))


def _nested(block: Block) -> Iterator[Block]:
    for item in block.items:
        yield item
        yield from _nested(item)


def _number(block: Block) -> str:
    box = BOX.match(block.text)
    text = bare(block.text[box.end() if box else 0 :])
    number = _HEADING_NUMBER.match(text) if block.level else _NUMBER.match(text) if box else None
    return number[1] if number else ""


def _looks_done(found: MarkdownTask) -> bool:
    """A heading with no checkbox or status of its own."""
    block = found.block
    if BOX.match(block.text) or STATUS.search(block.text):
        return False
    marks = {box["mark"].lower() for item in block.items if (box := BOX.match(item.text))}
    says_so = _DONE_HEADING.search(block.text) or _DONE_STATUS.search(found.entry.task.body)
    return marks == {"x"} or bool(says_so)


def _is_to_do(block: Block) -> bool:
    return block.text.startswith("[ ]") and bool(BOX.match(block.text)) and not OPTIONAL.match(block.text)


def _is_parallel(step: _Step) -> bool:
    return "[P]" in without_code(step.found.block.text).upper()
