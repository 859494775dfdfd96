"""A Markdown backlog, edited line by line so that every other byte stays."""

import re
from collections.abc import Iterator, Sequence

from loopbot.backlog.markdown.label import BOX, STATUS, read_label, write_label
from loopbot.backlog.markdown.layout import Layout, heads_a_task
from loopbot.backlog.markdown.outline import Block, outline, plain_spaces, split_lines
from loopbot.backlog.markdown.sections import is_loopbot_section
from loopbot.backlog.markdown.tasks import MarkdownTask, prose_blockers, read_task, with_blockers_split
from loopbot.backlog.markdown.unread import unread_work
from loopbot.backlog.protocol import Problem
from loopbot.backlog.schedule import PROOF_TAGS, Schedule, name_key
from loopbot.backlog.source import Source
from loopbot.backlog.text import as_line, without_tags


class MarkdownBacklog:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines = split_lines(source)
        self._layout = Layout(outline(source), self._heads_a_task)
        self._in_file_order = self._read_tasks()
        entries = with_blockers_split([found.entry for found in self._in_file_order])
        self._schedule = Schedule(entries, source.group)
        self.tasks = self._schedule.tasks
        self._unread_work = unread_work(source.path, self._layout, self.tasks)

    def problems(self) -> list[Problem]:
        return [
            *self._schedule.problems,
            *self._unread_work,
            *prose_blockers(self._schedule.entries),
        ]

    def tick(self, task_id: str) -> bytes:
        if not (found := self._open_task(task_id)):
            return self._source.encode()
        lines = list(self._lines)
        for block in sorted(self._done_with(found), key=lambda block: -block.text_start):
            lines[block.text_start : block.text_end] = [self._ticked(block)]
        return self._source.encode("".join(lines))

    def tag(self, task_id: str, tag: str) -> bytes:
        found = self._open_task(task_id)
        if not found or [held for held in found.label.tags if held in (*PROOF_TAGS, tag)] == [tag]:
            return self._source.encode()
        block = found.block
        prefix, text = self._prefix_and_text(block)
        text = without_tags(text, PROOF_TAGS).lstrip(" ")
        if "\n" in block.text:  # the end of a wrapped line may lie inside code or a link
            at = _box_end(text)
            text = f"{text[:at]}[{tag}] {text[at:]}"
        else:
            at = len(without_tags(block.text, PROOF_TAGS).lstrip(" "))
            text = f"{text[:at]} [{tag}]{text[at:]}"
        return self._replace(block.text_start, block.text_end, prefix + text)

    def split(self, task_id: str, milestones: Sequence[str]) -> bytes:
        """Write milestones in the task's place. The last keeps its text as `Part of:`, and answers to its name."""
        found = self._open_task(task_id)
        titles = [title for title in map(as_line, milestones) if title]
        if not found or not titles:
            return self._source.encode()
        if len(titles) == 1:
            return self.tick(task_id)
        block = found.block
        marker, bullet = self._markers(block)
        if block.level:  # a heading that reads "Next" would open a section
            clashing = {title for title in titles if is_loopbot_section(write_label(title))}
            titles = [f"Milestone {title}" if title in clashing else title for title in titles]
        titles = self._schedule.names.unused(self._milestone_titles(found, titles), _as_read)
        labels = [write_label(title) for title in titles]
        lines = list(_milestone_lines(found, labels, marker, bullet))
        newline = self._source.newline
        prefix, text = self._prefix_and_text(block)
        if block.level:
            text = STATUS.sub("", block.text) + newline * 2
        whole = without_tags(text[_box_end(text) :], PROOF_TAGS)
        lines.append(f"{bullet}Part of: {whole}")
        is_underlined = block.level and "#" not in prefix
        end = block.text_end + 1 if is_underlined else block.text_end
        return self._replace(block.start, end, newline.join(lines))

    def propose(self, titles: Sequence[str]) -> bytes | None:
        labels = self._new_labels(titles)
        if not labels or self._layout.unclosed is not None:
            return self._source.encode()
        section = next((heading for heading, s in self._layout.sections if s.name == "PROPOSED"), None)
        at = section.end if section else len(self._lines)
        while at and not self._lines[at - 1].strip():
            at -= 1
        lines = self._items_like_the_rest(labels, section)
        if not (section and section.items and section.items[-1].end >= at):
            lines.insert(0, "")
        if not section:
            heading = "#" * self._layout.section_level + " PROPOSED"
            lines = ["", heading, *lines] if at else [heading, *lines]
        if at < len(self._lines) and self._lines[at].strip():
            lines.append("")
        if at and not self._lines[at - 1].endswith(("\n", "\r")):
            lines.insert(0, "")  # ends the file's last line
        return self._replace(at, at, "".join(line + self._source.newline for line in lines))

    def _heads_a_task(self, parts: list[Block]) -> bool:
        return heads_a_task(parts)

    def _read_tasks(self) -> list[MarkdownTask]:
        candidates = (read_task(self._source.path, self._lines, *task) for task in self._layout.tasks)
        return [found for found in candidates if found.label.title]

    def _done_with(self, found: MarkdownTask) -> list[Block]:
        return [found.block]

    def _milestone_titles(self, found: MarkdownTask, titles: list[str]) -> list[str]:
        return titles

    def _ticked(self, block: Block) -> str:
        prefix, text = self._prefix_and_text(block)
        if box := BOX.match(text):
            text = "[x]" + text[box.end("mark") + 1 :]
        elif block.level and (status := STATUS.search(block.text)):
            text = text[: status.start("status")] + "done" + text[status.end("status") :]
        else:
            text = f"[x] {text}"
        return prefix + without_tags(text, PROOF_TAGS)

    def _new_labels(self, titles: Sequence[str]) -> list[str]:
        new: dict[str, str] = {}
        for label in map(write_label, titles):
            title = read_label(label).title
            if name_key(title) and self._schedule.names.find(title) is None:
                new.setdefault(name_key(title), label)
        return list(new.values())

    def _items_like_the_rest(self, labels: list[str], section: Block | None) -> list[str]:
        items = [found.block for found in self._in_file_order if not found.block.level]
        own = [item for item in section.items if item.text] if section else []
        model = own[-1] if own else next(iter(items), None)
        prefix = self._prefix_and_text(model)[0] if model else "- "
        # A tick gives any item a checkbox, so only an empty one shows the file's style.
        marks = [box["mark"] if (box := BOX.match(item.text)) else None for item in items]
        empty_box = "[ ] " if " " in marks or None not in marks else ""
        if numbered := re.match(r" *(\d{1,8})([.)])", prefix):
            first = int(numbered[1]) + 1 if own else 1
            return [f"{n}{numbered[2]} {empty_box}{label}" for n, label in enumerate(labels, first)]
        return [_bullet(prefix) + empty_box + label for label in labels]

    def _open_task(self, task_id: str) -> MarkdownTask | None:
        index = self._schedule.open_index(task_id)
        return None if index is None else self._in_file_order[index]

    def _prefix_and_text(self, block: Block) -> tuple[str, str]:
        """A label's lines, parted where the list marker or the hashes end."""
        lines = self._lines[block.text_start : block.text_end]
        column = plain_spaces(lines[0]).rfind(block.text.partition("\n")[0].strip())
        return lines[0][:column], "".join(lines)[column:]

    def _markers(self, block: Block) -> tuple[str, str]:
        """What starts a sibling of this task, and what starts one of its sub-bullets."""
        if block.level:
            marker = "#" * block.level + " "
        elif block.start == block.text_start:
            marker = self._prefix_and_text(block)[0]
        else:
            marker = self._lines[block.start].rstrip() + " "
        indent = "" if block.level else re.sub(r"\S", " ", marker)
        # Sub-bullets that were there must not end up under the new ones.
        child = self._lines[block.items[0].start] if block.items else indent
        return marker, child[: len(child) - len(child.lstrip())] + _bullet(marker)

    def _replace(self, start: int, end: int, text: str) -> bytes:
        return self._source.encode("".join([*self._lines[:start], text, *self._lines[end:]]))


def _box_end(text: str) -> int:
    return box.end() if (box := BOX.match(text)) else 0


def _bullet(prefix: str) -> str:
    """The bullet that an item's prefix uses, or a dash."""
    found = re.search("[-*+]", prefix)
    return f"{found[0]} " if found else "- "


def _as_read(title: str) -> str:
    """The title that a text will have once it is written and read again. A long one is cut."""
    return read_label(write_label(title)).title


def _milestone_lines(found: MarkdownTask, labels: list[str], marker: str, bullet: str) -> Iterator[str]:
    task = found.entry.task
    priority = "" if found.label.priority is None else f"(P{found.label.priority}) "
    for number, label in enumerate(labels):
        yield marker + _with_state(found.block, priority + label, done=number == 0)
        if number:
            yield f"{bullet}After: {write_label(read_label(labels[number - 1]).title)}"
        if number < len(labels) - 1:
            yield f"{bullet}Part of: {write_label(task.title)}"
        if 0 < number < len(labels) - 1:
            yield from (f"{bullet}Scope: `{glob}`" for glob in task.scope)


def _with_state(like: Block, label: str, done: bool) -> str:
    if like.level and not BOX.match(like.text):
        return f"{label} — {'done' if done else 'pending'}"
    if done:
        return f"[x] {label}"
    return f"[ ] {label}" if BOX.match(like.text) else label
