"""What a person may have meant as tasks, though it was not read as any. Silence would pass for "all done"."""

import re
from collections.abc import Iterator, Sequence

from loopbot.backlog.markdown.fields import FIELD
from loopbot.backlog.markdown.label import BOX
from loopbot.backlog.markdown.layout import Layout
from loopbot.backlog.markdown.outline import Block
from loopbot.backlog.markdown.sections import Kind, Section, is_section_name
from loopbot.backlog.protocol import Problem
from loopbot.core.errors import UsageError
from loopbot.core.task import Task

_REMEDY = 'Write each task as "- [ ] title", or as a list item under "## NOW", "## NEXT" or "## LATER".'
_UNCLOSED = ("This code fence or comment never ends, so it hides every task below.", "Close it.")
_STRAY_FIELD = ("This line belongs to no task.", "Indent it under the text of its task.")
_ALMOST_A_LIST = re.compile(r"^\s*(\||[-*•–]\s?\[|[•–]|\[[ xX]\]|-\w)", re.M)


def unread_work(path: str, layout: Layout, tasks: Sequence[Task]) -> list[Problem]:
    """A problem for each part that may hide work. If there is one and no task at all, raises UsageError."""
    faults = dict(_faults(layout))
    all_done = all(task.done for task in tasks)
    unread = dict(pair for part in layout.sections for pair in _ambiguous(*part, layout, all_done))
    if not tasks and (lines := [*faults, *unread, *_unexplained(layout)]):
        line = min(lines)
        reason = f"{path}:{line + 1}: no task can be recognised."
        if line not in faults:
            raise UsageError(reason, _REMEDY)
        cause, remedy = faults[line]
        raise UsageError(f"{reason} {cause}", remedy)
    problems = [
        Problem(f"{path}:{line + 1}", " ".join(fault), hides_tasks=True) for line, fault in faults.items()
    ]
    # Each is said once. Read backwards, its first line is the one that stays.
    first_lines = {what: line for line, what in reversed(unread.items())}
    for what, line in reversed(first_lines.items()):
        fault = f"it is ambiguous whether {what} names work, so it is left out. {_REMEDY}"
        problems.append(Problem(f"{path}:{line + 1}", fault, advice=True, passes_over=True))
    return problems


def _faults(layout: Layout) -> Iterator[tuple[int, tuple[str, str]]]:
    """The line of each, with what is wrong and its remedy."""
    if layout.unclosed is not None:
        yield layout.unclosed, _UNCLOSED
    for heading, section in layout.sections:
        for item in heading.items:
            if section.kind is Kind.QUEUE and FIELD.match(item.text) and not BOX.match(item.text):
                yield item.start, _STRAY_FIELD


def _ambiguous(heading: Block, section: Section, layout: Layout, all_done: bool) -> Iterator[tuple[int, str]]:
    if section.kind is Kind.OTHER and not section.held:
        is_preface = not section.name and layout.has_queue
        suspect = section.sounds_like or (all_done and not is_preface)
        if heading.level in layout.task_levels and not any(BOX.match(item.text) for item in heading.items):
            yield heading.start, f'the heading "{heading.text}", which has no known status,'
        elif suspect and any(not BOX.match(item.text) for item in heading.items):
            name = section.sounds_like or heading.text
            yield heading.start, f'the list without checkboxes under "{name}"' if name else "the opening list"
    elif section.kind is Kind.QUEUE and section.name:
        if not is_section_name(heading.text) and not heading.items and _has_content(heading):
            yield heading.start, f'the heading "{heading.text}"'
        for leaf in heading.leaves:
            listed = leaf.type == "inline" and _ALMOST_A_LIST.search(leaf.content)
            if leaf.map and (listed or leaf.type == "code_block"):
                yield leaf.map[0], f"the text under {section.name} that is not a Markdown list"


def _unexplained(layout: Layout) -> list[int]:
    """The lines of headings whose prose may be the work, in a file with no known section to say otherwise."""
    if any(section.name and section.kind is not Kind.OTHER for _, section in layout.sections):
        return []
    return [heading.start for heading, section in layout.sections if section.name or _has_content(heading)]


def _has_content(block: Block) -> bool:
    return bool(block.items) or any(not leaf.content.lstrip().startswith("<!--") for leaf in block.leaves)
