"""Small backlogs of each format, and ways to look at them."""

import difflib
import json

from loopbot.backlog.read import parse

SECTIONS = """\
# Backlog

How this file works:
- the top task goes first

## LATER
- Translate the menu

## NOW
- [ ] Keep accents in slugs
  - Accept: `slugify("é")` is "é"
  - Scope: src/**/*.py, tests/__init__.py
  - Verify: `pytest -q tests/*_slug*.py`
- [x] Add a licence
- [ ] Rotate the keys [human]

## NEXT
- **Cache the index.** Building it takes
  a minute.
  - After: Keep accents in slugs

## PROPOSED
- Rewrite it all
"""

SPRINTS = """\
# Sprints

## Sprint 1: The door — done (2026-01-05)

- It opens

## Sprint 2: The roof — skipped (2026-01-06)

## Sprint 3: The wall — north side — pending

Bricks, not wood.

- It stands
- Verify: `make wall`

## Superseded

- Sprint: The moat — superseded
"""

PRD = {
    "project": "Café",
    "userStories": [
        {"id": "US-001", "title": "List drinks", "priority": 1, "passes": True},
        {"id": "US-002", "title": "Print a bill", "priority": 3, "passes": False},
        {
            "id": "US-003",
            "title": "Take an order",
            "description": "At the table.",
            "acceptanceCriteria": ["The kitchen sees it"],
            "priority": 2,
            "passes": False,
        },
    ],
}

HERMES = {
    "objective": "Count sheep",
    "verify": ["make test"],
    "items": [
        {"id": "T1", "title": "Open the gate", "status": "blocked"},
        {"id": "T2", "title": "Count lambs", "status": "pending"},
        {"id": "T3", "title": "Count rams", "acceptance": ["None is missed"], "status": "in_progress"},
        {"id": "T4", "title": "Buy a dog", "status": "done"},
    ],
}


def gormes(*items):
    return {"meta": {}, "phases": {"1": {"subphases": {"1.A": {"name": "Core", "items": list(items)}}}}}


def contracted(name, **fields):
    return {"name": name, "status": "planned", "contract": "It works", "contract_status": "draft", **fields}


GORMES = gormes(
    {"name": "Boot", "status": "complete", "blocked_by": ["Long gone"]},
    {"name": "Dream", "status": "planned"},
    contracted("Send", priority="P1", blocked_by=["1/1.A/connect"]),
    contracted(
        "Connect",
        blocked_by=["1.A/BOOT"],
        acceptance=["It connects"],
        write_scope=["net/", "go.mod"],
        test_commands=["go test ./net"],
    ),
)


def dump(value, **style):
    return json.dumps(value, **{"indent": 2, "ensure_ascii": False, **style}) + "\n"


EVERY_FORMAT = {
    "sections": SECTIONS,
    "sprints": SPRINTS,
    "prd": dump(PRD),
    "hermes": dump(HERMES),
    "gormes": dump(GORMES),
}


def read(content):
    if isinstance(content, dict):
        content = dump(content)
    return parse(content.encode() if isinstance(content, str) else content, "plan")


def actionable(content):
    return [task.title for task in read(content).tasks if task.actionable]


def by_title(content):
    return {task.title: task for task in read(content).tasks}


def edit(content, action, title, *arguments):
    return getattr(read(content), action)(by_title(content)[title].id, *arguments).decode()


def changes(before, after):
    lines = difflib.ndiff(before.splitlines(keepends=True), after.splitlines(keepends=True))
    return [line for line in lines if line[0] in "+-"]
