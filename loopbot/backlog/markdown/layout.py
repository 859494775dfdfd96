"""Which blocks of a Markdown file are tasks, and in which sections they lie.

No rule here asks whether the file has checkboxes, since a tick adds one and must change no other task.
"""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from loopbot.backlog.markdown import sections
from loopbot.backlog.markdown.fields import FIELD
from loopbot.backlog.markdown.label import BOX, STATUS
from loopbot.backlog.markdown.outline import Block
from loopbot.backlog.markdown.sections import Kind, Section

_HEADS_A_LIST = re.compile(r"(?s)[^\n]{1,40}:\W*|\*\*[^\n]{1,40}\*\*|<details.*</summary>")


class Layout:
    def __init__(self, headings: list[Block], is_a_task: Callable[[list[Block]], bool]) -> None:
        """`is_a_task` is asked of each heading, with those below it."""
        count = 2 if len(headings) > 1 and _is_title(headings[1]) else 1
        below = list(_walk(headings[count:], is_a_task))
        # A list under the title alone is the backlog. With sections to work from, it is a preface.
        is_flat = all(section.held for _, section, _ in below)
        preface = Section(kind=Kind.QUEUE if is_flat else Kind.OTHER)
        top = [(block, preface, False) for block in headings[:count]]
        self.sections = [(block, section) for block, section, is_task in top + below if not is_task]
        self.tasks = [
            task
            for block, section, is_task in top + below
            for task in ([(block, section)] if is_task else _task_items(block, section))
        ]
        self.task_levels = {block.level for block, _, is_task in below if is_task}
        self.has_queue = any(section.kind is Kind.QUEUE for _, section, _ in below)
        self.section_level = min((heading.level for heading in headings[count:]), default=2)
        self.unclosed = _unclosed(headings[-1])


def _walk(
    headings: list[Block], is_a_task: Callable[[list[Block]], bool]
) -> Iterator[tuple[Block, Section, bool]]:
    """Each heading, its section, and whether it is a task. A task takes in the headings below it."""
    stack = [(0, Section())]
    index = 0
    while index < len(headings):
        heading, end = headings[index], index + 1
        while end < len(headings) and headings[end].level > heading.level:
            end += 1
        while stack[-1][0] >= heading.level:
            stack.pop()
        parts = headings[index:end]
        if is_a_task(parts):
            items = [item for part in parts for item in part.items]
            leaves = [leaf for part in parts for leaf in part.leaves]
            yield replace(heading, items=items, leaves=leaves, end=parts[-1].end), stack[-1][1], True
            index = end
        else:
            stack.append((heading.level, stack[-1][1].enter(heading.text)))
            yield heading, stack[-1][1], False
            index += 1


def _task_items(parent: Block, section: Section) -> Iterator[tuple[Block, Section]]:
    takes_plain = section.kind not in (Kind.OTHER, Kind.NOTES)
    leaves, led = parent.leaves[::-1], section
    for item in parent.items:
        while leaves and (leaves[-1].map or [0])[0] < item.start:
            lead = leaves.pop().content.strip()
            led = section.under(lead) if _HEADS_A_LIST.fullmatch(lead) else section
        if BOX.match(item.text) or (takes_plain and item.text and not FIELD.match(item.text)):
            yield item, led
        else:
            yield from _task_items(item, led.under(item.text))


def _is_title(heading: Block) -> bool:
    return heading.level == 1 and sections.could_be_title(heading.text) and not _reads_as_task(heading)


def heads_a_task(parts: list[Block]) -> bool:
    """Whether the first heading is a task. Over checkboxes or tasks, "Phase 1 — pending" only groups them."""
    groups = any(BOX.match(item.text) for part in parts for item in part.items)
    groups = groups or any(map(_reads_as_task, parts[1:]))
    return _reads_as_task(parts[0]) and (bool(BOX.match(parts[0].text)) or not groups)


def _reads_as_task(heading: Block) -> bool:
    if "\n" in heading.text:
        return False
    if BOX.match(heading.text):
        return True
    if STATUS.search(heading.text):
        return not sections.is_loopbot_section(heading.text)
    has_fields = bool(heading.items and FIELD.match(heading.items[0].text))
    return has_fields and heading.level > 1 and not sections.is_section_name(heading.text)


def _unclosed(last: Block) -> int | None:
    """The line of a fence or comment that runs to the end of the file."""
    leaf = last.leaves[-1] if last.leaves else None
    if not leaf or not leaf.map:
        return None
    start, end = leaf.map
    inner_lines = len(leaf.content.removesuffix("\n").split("\n"))
    open_fence = leaf.type == "fence" and end - start == inner_lines + 1
    open_comment = leaf.type == "html_block" and leaf.content.count("<!--") > leaf.content.count("-->")
    return start if open_fence or open_comment else None
