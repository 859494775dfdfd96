"""A Markdown backlog, edited line by line so that every other byte stays."""

import re
from collections.abc import Sequence

from loopbot.backlog.entries import PROOF_TAGS, Board, name_key
from loopbot.backlog.markdown.label import BOX, STATUS, read_label, write_label
from loopbot.backlog.markdown.outline import Block, outline, split_lines
from loopbot.backlog.markdown.sections import heading_key
from loopbot.backlog.markdown.tasks import Finder, Found
from loopbot.backlog.protocol import Problem
from loopbot.backlog.source import Source
from loopbot.backlog.text import one_line, without_tags
from loopbot.core.task import Task


class MarkdownBacklog:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines = split_lines(source)
        self._headings = outline(source)
        self._finder = Finder(source.path, self._lines, self._headings)
        self._board = Board(self._finder.entries())

    @property
    def tasks(self) -> Sequence[Task]:
        return self._board.tasks

    def problems(self) -> list[Problem]:
        return self._board.problems + self._finder.problems

    def tick(self, task_id: str) -> bytes:
        if not (found := self._open(task_id)):
            return self._source.encode()
        block = found.block
        prefix, text = self._cut(block)
        if box := BOX.match(text):
            text = "[x]" + text[box.end("mark") + 1 :]
        elif block.level and (status := STATUS.search(text.rstrip())):
            text = text[: status.start("status")] + "done" + text[status.end("status") :]
        else:
            text = f"[x] {text}"
        return self._replace(block.text_start, block.text_end, prefix + without_tags(text, PROOF_TAGS))

    def tag(self, task_id: str, tag: str) -> bytes:
        found = self._open(task_id)
        if not found or [held for held in found.label.tags if held in (*PROOF_TAGS, tag)] == [tag]:
            return self._source.encode()
        block = found.block
        prefix, text = self._cut(block)
        text = without_tags(text, PROOF_TAGS).lstrip(" ")
        if "\n" in block.text:  # the end of a wrapped line may lie inside code or a link
            at = box.end() if (box := BOX.match(text)) else 0
            text = f"{text[:at]}[{tag}] {text[at:]}"
        else:
            at = len(without_tags(block.text, PROOF_TAGS).lstrip(" "))
            text = f"{text[:at]} [{tag}]{text[at:]}"
        return self._replace(block.text_start, block.text_end, prefix + text)

    def split(self, task_id: str, milestones: Sequence[str]) -> bytes:
        """The task's own text stays, as `Part of:` under the last milestone, and so answers to its name."""
        found = self._open(task_id)
        titles = [title for title in map(one_line, milestones) if title]
        if not found or not titles:
            return self._source.encode()
        if len(titles) == 1:
            return self.tick(task_id)
        block, task = found.block, found.entry.task
        prefix, text = self._cut(block)
        marker = "#" * block.level + " " if block.level else prefix
        bullet = "- " if block.level else re.sub(r"\S", " ", prefix) + _bullet(prefix)
        priority = "" if found.label.priority is None else f"(P{found.label.priority}) "
        labels = [write_label(title) for title in self._board.names.unused(titles)]
        lines = []
        for number, label in enumerate(labels):
            lines.append(marker + _with_state(block, priority + label, done=number == 0))
            if number:
                lines.append(f"{bullet}After: {write_label(read_label(labels[number - 1]).title)}")
            if number < len(labels) - 1:
                lines.append(f"{bullet}Part of: {write_label(task.title)}")
                lines += (f"{bullet}Scope: `{glob}`" for glob in task.scope if number)
        newline = self._source.newline
        if block.level:
            text = STATUS.sub("", " ".join(block.text.split())) + newline * 2
        whole = without_tags(text[box.end() :] if (box := BOX.match(text)) else text, PROOF_TAGS)
        lines.append(f"{bullet}Part of: {whole}")
        end = block.text_end + self._is_underlined(block)
        return self._replace(block.text_start, end, newline.join(lines))

    def propose(self, titles: Sequence[str]) -> bytes:
        labels = self._new_labels(titles)
        if not labels:
            return self._source.encode()
        section = next((h for h in self._headings if heading_key(h.text) == "proposed"), None)
        at = section.end if section else len(self._lines)
        while at and not self._lines[at - 1].strip():
            at -= 1
        lines = self._items_like_the_rest(labels, section)
        if not (section and section.items and section.items[-1].end >= at):
            lines.insert(0, "")
        if not section:
            level = min((h.level for h in self._headings if heading_key(h.text) == "now"), default=2)
            lines = [""] * bool(at) + ["#" * level + " PROPOSED", *lines]
        if at < len(self._lines) and self._lines[at].strip():
            lines.append("")
        newline = self._source.newline
        unended = at and not self._lines[at - 1].endswith(("\n", "\r"))
        return self._replace(at, at, newline * bool(unended) + newline.join(lines) + newline)

    def _new_labels(self, titles: Sequence[str]) -> list[str]:
        new: dict[str, str] = {}
        for label in map(write_label, titles):
            title = read_label(label).title
            if name_key(title) and self._board.names.find(title) is None:
                new.setdefault(name_key(title), label)
        return list(new.values())

    def _items_like_the_rest(self, labels: list[str], section: Block | None) -> list[str]:
        items = [found.block for found in self._finder.found if not found.block.level]
        own = [item for item in section.items if item.text] if section else []
        model = own[-1] if own else next(iter(items), None)
        prefix = self._cut(model)[0] if model else "- "
        # A tick gives any item a checkbox, so only an empty one shows the file's style.
        marks = [box["mark"] if (box := BOX.match(item.text)) else None for item in items]
        empty_box = "[ ] " if " " in marks or None not in marks else ""
        if numbered := re.match(r" *(\d{1,8})([.)])", prefix):
            first = int(numbered[1]) + 1 if own else 1
            return [f"{n}{numbered[2]} {empty_box}{label}" for n, label in enumerate(labels, first)]
        return [_bullet(prefix) + empty_box + label for label in labels]

    def _open(self, task_id: str) -> Found | None:
        index = self._board.open_index(task_id)
        return None if index is None else self._finder.found[index]

    def _cut(self, block: Block) -> tuple[str, str]:
        """A label's lines, parted where the list marker or the hashes end."""
        lines = self._lines[block.text_start : block.text_end]
        column = lines[0].rfind(block.text.partition("\n")[0].strip())
        return lines[0][:column], "".join(lines)[column:]

    def _is_underlined(self, block: Block) -> bool:
        return bool(block.level) and "#" not in self._cut(block)[0]

    def _replace(self, start: int, end: int, text: str) -> bytes:
        return self._source.encode("".join([*self._lines[:start], text, *self._lines[end:]]))


def _bullet(prefix: str) -> str:
    """The bullet that an item's prefix uses, or a dash."""
    return f"{found[0] if (found := re.search('[-*+]', prefix)) else '-'} "


def _with_state(like: Block, label: str, done: bool) -> str:
    if like.level and not BOX.match(like.text):
        return f"{label} — {'done' if done else 'pending'}"
    return f"[x] {label}" if done else f"[ ] {label}" if BOX.match(like.text) else label
