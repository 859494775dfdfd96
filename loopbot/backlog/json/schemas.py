"""Tells one JSON schema from another, and names those that loopbot does not read."""

from loopbot.backlog.json import gormes, hermes, ralph, task_master
from loopbot.backlog.json.backlog import JsonBacklog
from loopbot.backlog.json.document import Document
from loopbot.backlog.source import Source
from loopbot.core.errors import UsageError

_REMEDY = (
    "Use Markdown, Task Master's tasks.json, Ralph's prd.json (\"userStories\"), "
    'a Hermes tasks.json ("items") or Gormes\' progress.json ("phases").'
)


def read_json(source: Source, current_tag: str) -> JsonBacklog:
    _refuse_beads(source)
    document = Document(source)
    if not source.text.strip():
        return JsonBacklog(document, [])
    keys = document.value if isinstance(document.value, dict) else {}
    if "userStories" in keys:
        return JsonBacklog(document, ralph.rows(document))
    if "phases" in keys:
        return JsonBacklog(document, gormes.rows(document), [gormes.policy(document)])
    if "items" in keys:
        return JsonBacklog(document, hermes.rows(document))
    if task_master.tags_of(document.value):
        rows = task_master.rows(document, current_tag)
        return JsonBacklog(document, rows, task_master.notes(rows))
    raise UsageError(f"{source.path} is {_describe(document.value)}, which loopbot does not read.", _REMEDY)


def _describe(value: object) -> str:
    if not isinstance(value, dict):
        return "a JSON list" if isinstance(value, list) else "a single JSON value"
    names = ", ".join(f'"{key[:40]}"' for key in list(value)[:5])
    return f"JSON of another schema (with {names})" if value else "an empty JSON object"


def _refuse_beads(source: Source) -> None:
    """Its file is an export of its database, which a tick here would not reach."""
    first = source.text.lstrip().partition("\n")[0]
    is_an_issue = first.startswith("{") and '"issue_type"' in first and '"title"' in first
    is_named = source.path.lower().endswith(".jsonl")
    is_in_its_place = is_named and "/.beads/" in f"/{source.path}"
    if is_in_its_place or (is_an_issue and (is_named or first.startswith('{"id"'))):
        raise UsageError(f"{source.path} is an export of Beads, which loopbot does not read.", _REMEDY)
