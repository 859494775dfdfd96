"""Tells one JSON schema from another, and names those that loopbot does not read."""

from loopbot.backlog.json import gormes, hermes, ralph
from loopbot.backlog.json.backlog import JsonBacklog
from loopbot.backlog.json.document import Document
from loopbot.backlog.source import Source
from loopbot.core.errors import UsageError


def read_json(source: Source) -> JsonBacklog:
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
    raise UsageError(
        f"{source.path} is {_describe(document.value)}, which loopbot does not read.",
        'Use Markdown, Ralph\'s prd.json ("userStories"), a Hermes tasks.json ("items") '
        'or Gormes\' progress.json ("phases").',
    )


def _describe(value: object) -> str:
    if not isinstance(value, dict):
        return "a JSON list" if isinstance(value, list) else "a single JSON value"
    # Task Master keeps its tasks under a tag such as "master", or at the top in older files.
    for holder in (value, *value.values()):
        tasks = holder.get("tasks") if isinstance(holder, dict) else None
        first = tasks[0] if isinstance(tasks, list) and tasks else None
        typical = isinstance(first, dict) and first.keys() & {"dependencies", "subtasks", "testStrategy"}
        if typical or (tasks is not None and holder is value.get("master")):
            return "a Task Master tasks.json"
    names = ", ".join(f'"{key[:40]}"' for key in list(value)[:5])
    return f"JSON of another schema (with {names})" if value else "an empty JSON object"
