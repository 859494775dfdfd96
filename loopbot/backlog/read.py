"""From a backlog file's bytes to its tasks."""

import re

from loopbot.backlog.protocol import Backlog
from loopbot.backlog.source import Source
from loopbot.backlog.spec_tools import tool_of
from loopbot.core.settings.backlog_paths import require_within_limits

# Markdown may open with a bracket too, but as a link or a badge.
_JSON_START = re.compile(r'\s*(\{(?![{%])|\[\s*([{"]|\]\s*\Z))')
_MARKDOWN_LINE = re.compile(r"^(#+|[-*+]|\d+[.)]) ", re.M)


def parse(data: bytes, path: str, group: str = "", current_tag: str = "") -> Backlog:
    """Read a backlog in whichever format its content shows. `current_tag` is Task Master's."""
    require_within_limits(path, 1, len(data))
    source = Source.decode(data, path, group)
    # A .json file that does not even start as JSON is broken JSON, not Markdown.
    named_json = path.lower().endswith((".json", ".jsonl")) and not _MARKDOWN_LINE.search(source.text)
    if named_json or _JSON_START.match(source.text):
        from loopbot.backlog.json.schemas import read_json

        return read_json(source, current_tag)

    if tool := tool_of(path, source.text):
        from loopbot.backlog.markdown.spec import SpecList

        return SpecList(source, tool)

    from loopbot.backlog.markdown.backlog import MarkdownBacklog

    return MarkdownBacklog(source)
