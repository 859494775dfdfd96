"""Gormes' progress.json: phases, subphases and items, of which those with a contract can be built."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from loopbot.backlog.json.document import Document, Path
from loopbot.backlog.json.rows import Item, Row, Title, paragraphs, texts
from loopbot.backlog.protocol import Problem
from loopbot.backlog.schedule import Entry
from loopbot.core.errors import UsageError

_REMEDY = (
    'In Gormes\' progress.json, "phases" and their "subphases" are objects, and "items" lists objects with a '
    '"name", a "status" (planned, in_progress or complete) and optionally a "priority" from P0 to P4.'
)
_Priority = Literal["P0", "P1", "P2", "P3", "P4", ""]


class _Health(Struct):
    quarantine: object = None


class _Slice(Item, kw_only=True):
    name: Title
    status: Literal["planned", "in_progress", "complete"]
    priority: _Priority | None = None
    contract: str | None = None
    contract_status: str | None = None
    slice_size: str | None = None
    note: str | None = None
    acceptance: list[str] | None = None
    write_scope: list[str] | None = None
    test_commands: list[str] | None = None
    blocked_by: list[str] | None = None
    unblocks: list[str] | None = None
    ready_when: list[str] | None = None
    not_ready_when: list[str] | None = None
    health: _Health | None = None


class _Subphase(Struct):
    name: str | None = None
    priority: _Priority | None = None
    items: list[object] | None = None


class _Phase(Struct):
    subphases: dict[str, object]


class _Progress(Struct):
    phases: dict[str, object]


class Slice(Row):
    title_key = "name"
    after_key = "blocked_by"

    def __init__(self, document: Document, path: Path, subphase: _Subphase, needs_contract: bool) -> None:
        self.path = path
        self._item = item = document.read(path, _Slice, _REMEDY)
        _, phase_key, _, subphase_key, *_ = path
        task = item.task(
            item.name,
            section=f"{subphase_key} {subphase.name or ''}".strip(),
            done=item.status == "complete",
            held=_held(item, needs_contract),
            body=paragraphs(
                item.contract,
                item.note,
                *(f"Ready when: {text}" for text in texts(item.ready_when)),
                *(f"Not ready when: {text}" for text in texts(item.not_ready_when)),
            ),
            accept=texts(item.acceptance),
            scope=tuple(f"{scope}**" if scope.endswith("/") else scope for scope in texts(item.write_scope)),
            verify=texts(item.test_commands),
        )
        self.entry = Entry(
            task=task,
            place=document.place(path),
            aliases=(item.name, f"{subphase_key}/{item.name}", f"{phase_key}/{subphase_key}/{item.name}"),
            after=texts(item.blocked_by),
            rank=_rank(item, item.priority or subphase.priority or "P5"),
        )
        self.done_fields = {"status": "complete"}
        if item.contract:
            self.done_fields["contract_status"] = "validated"

    def milestone(self, title: str, own_id: str, done: bool) -> dict[str, object]:
        item = self._item
        return {
            "name": title,
            "priority": item.priority,
            "status": "complete" if done else "in_progress",
            "contract": item.contract and title,
            "contract_status": item.contract and ("validated" if done else "draft"),
            "note": f"Part of: {self.entry.task.title}",
            "write_scope": item.write_scope,
        }


def rows(document: Document) -> list[Slice]:
    subphases = list(_subphases(document))
    if subphases and all(subphase.items is None for _, subphase in subphases):
        raise UsageError(f"{document.place(subphases[0][0])}: no task can be recognised.", _REMEDY)
    items = (item for _, subphase in subphases for item in subphase.items or ())
    needs_contract = any(isinstance(item, dict) and item.get("contract") for item in items)
    return [
        Slice(document, (*path, "items", index), subphase, needs_contract)
        for path, subphase in subphases
        for index in range(len(subphase.items or ()))
    ]


def policy(document: Document) -> Problem:
    return Problem(
        document.source.path,
        "which item goes first depends on policy. loopbot passes over umbrellas, quarantined items and, "
        "where contracts are used, items without one. It pauses no phase: to hold an item, put [human] "
        "in its name.",
        advice=True,
    )


def _subphases(document: Document) -> Iterator[tuple[Path, _Subphase]]:
    for phase in document.read((), _Progress, _REMEDY).phases:
        for key in document.read(("phases", phase), _Phase, _REMEDY).subphases:
            path = ("phases", phase, "subphases", key)
            yield path, document.read(path, _Subphase, _REMEDY)


def _held(item: _Slice, needs_contract: bool) -> str:
    if item.slice_size == "umbrella":
        return "an umbrella, to be split first"
    if item.health and item.health.quarantine is not None:
        return "quarantined"
    return "no contract" if needs_contract and not item.contract else ""


def _rank(item: _Slice, priority: str) -> tuple[int, int]:
    """Gormes' own order: the first of these that holds, with priority breaking ties."""
    reasons = (
        priority == "P0",
        item.status == "in_progress",
        item.contract_status == "fixture_ready",
        bool(item.unblocks),
        item.contract_status == "draft",
    )
    return reasons.index(True) if any(reasons) else len(reasons), int(priority[1])
