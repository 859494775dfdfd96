"""Small backlogs of each format, and ways to look at them."""

import difflib
import json

from loopbot.backlog.files import Backlogs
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


def several(files, setting=""):
    return Backlogs({path: text.encode() for path, text in files.items()}, setting)


def actionable(content):
    return [task.title for task in read(content).tasks if task.actionable]


def by_title(content):
    return {task.title: task for task in read(content).tasks}


def edit(content, action, title, *arguments):
    return getattr(read(content), action)(by_title(content)[title].id, *arguments).decode()


def changes(before, after):
    lines = difflib.ndiff(before.splitlines(keepends=True), after.splitlines(keepends=True))
    return [line for line in lines if line[0] in "+-"]


KIRO = """\
# Implementation Plan

## Tasks

- [x] 1. Set up the shop
  - _Requirements: 1.1_
- [ ] 2. Sell drinks
  - [x] 2.1 List them
  - [-] 2.2 Price them
    - [ ] in cents
    - _Requirements: 2.1_
  - [ ]* 2.3 Test the prices
- [ ] 3. Print a bill
  - With the tax
- [ ]\\* 3.1 Test the bill
- [ ] 3.2 Round it

## Notes

- Tasks marked with `*` are optional
"""

SPEC_KIT = """\
# Tasks: Orders

## Phase 1: Setup

- [X] T001 Create the project
- [ ] T002 [P] [US1] Model an order
- [ ] T003 [P] [US1] Model a table
- [ ] T004 [P] [US1] Seat an order (depends on T002, T003)

## Phase 2: Low priority

- [ ] T005 [P] Polish

## Notes

- [P] tasks = different files
"""

OPENSPEC = "## 1. Core\n- [x] 1.1 Brew\n- [ ] 1.2 Pour\n\n## 2. Urgent\n- [ ] 2.1 Serve\n"


def master_task(number, title, status="pending", needs=(), **fields):
    return {"id": number, "title": title, "status": status, "dependencies": list(needs), **fields}


TASK_MASTER = {
    "master": {
        "tasks": [
            master_task(1, "Boil", "done"),
            master_task(2, "Grind", needs=[1], priority="low"),
            master_task(
                3,
                "Brew",
                priority="high",
                testStrategy="It is hot",
                subtasks=[master_task(1, "Weigh", details="18 g"), master_task(2, "Sing", "cancelled")],
            ),
            master_task(4, "Serve", needs=["3.1"], priority="high"),
            master_task(5, "Sweep", "deferred"),
        ]
    },
    "tea": {"tasks": [master_task(1, "Boil")]},
}


def card(number, title, status="To Do", more="", folder="tasks"):
    text = f"""\
---
id: TASK-{number}
title: {title}
status: {status}
created_date: '2026-01-05'
{more}---

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 It works
<!-- AC:END -->

## Definition of Done
- [ ] #1 A person has read it
"""
    return {f"backlog/{folder}/task-{number} - {title.replace(' ', '-')}.md": text}


BOARD = {
    "backlog/config.yml": 'statuses: ["To Do", "In Progress", "Review", "Shipped"]\n',
    **card(1, "Boil", folder="completed"),
    **card(2, "Grind", more="dependencies:\n  - task-001\nlabels: [beans]\n"),
    **card(3, "Brew", more="priority: high\n"),
    **card("3.1", "Weigh", more="parent_task_id: task-3\npriority: low\n"),
    **card(4, "Serve", "In Progress", "assignee: @ann\n"),
    **card(5, "Sweep", "Review"),
    **card(10, "Open", "Shipped"),
}
