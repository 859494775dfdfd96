"""Putting a role in front of a tree, with what every role is told."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

from loopbot.agent.tools import Harness, Notice, Tools
from loopbot.core.text import shorten, some_lines
from loopbot.git import guides
from loopbot.loop.work.context import Context
from loopbot.loop.work.reading import Reader
from loopbot.loop.work.reinstalling import Reinstaller, manifests_among
from loopbot.proof import paths
from loopbot.render import briefs
from loopbot.sandbox.workspace import Workspace, open_workspace

RECENT_COMMITS = 10
MOST_NAMED = 40


def brief(context: Context, parts: Mapping[str, str]) -> str:
    tree = context.collector.stage.work / "tree"
    own = {"Repository": str(tree), **parts, "The task's own specification": _spec_files(context)}
    return f"{_orientation(context, _scope(context))}\n\n{briefs.sections(own)}"


def _scope(context: Context) -> tuple[str, ...]:
    item, contract = context.item, context.item.contract
    agreed = (*contract.scope, *contract.tests, *contract.changes_tests) if contract else ()
    noted = (f"/{note.path}" for note in item.notes if note.path)
    return (*(agreed or (context.task.scope if context.task else ())), *noted)


@lru_cache(maxsize=1)
def _orientation(context: Context, scope: tuple[str, ...]) -> str:
    config, base, tree = context.config, context.base.commit, context.base_tree
    nested = guides.nested(tree)
    in_scope = _above(nested, scope, list(tree.blobs)) if nested else []
    read = guides.with_imports(tree, [*guides.at_the_top(config), *in_scope])
    for sentence in read.skipped:
        context.say(context.services.as_prose(sentence))
    others = [path for path in nested if path not in in_scope]
    texts = {
        **read.texts,
        "Guides that were not read": briefs.bullets(read.skipped),
        "Guides for other folders; read one before you plan or work there": _some(others),
        config.memory_path: _memory(context),
    }
    context.services.origin.deepen(base, RECENT_COMMITS)
    commits = context.store.subjects(base, most=RECENT_COMMITS)
    return briefs.orientation(config, texts, context.services.ledger.state.recent, commits)


def _some(paths: Sequence[str]) -> str:
    return some_lines([f"- {path}" for path in paths], MOST_NAMED)


def _above(nested: Sequence[str], scope: Sequence[str], files: Sequence[str]) -> list[str]:
    """The guides of the folders that hold a path in scope, which may not exist yet."""
    reached = [glob.removeprefix("./").lstrip("/") for glob in scope]
    reached += filter(paths.matcher(*scope), files)
    folders = {path[:at] for path in reached for at, letter in enumerate(path) if letter == "/"}
    return [guide for guide in nested if posixpath.dirname(guide) in folders]


def _memory(context: Context) -> str:
    """A model wrote it, so it imports nothing."""
    path, base = context.config.memory_path, context.base
    data = base.owed_files.get(path) or context.store.files(base.commit, [path]).get(path, b"")
    return shorten(data.decode("utf-8-sig", "replace"), guides.MOST_CHARACTERS)


def _spec_files(context: Context) -> str:
    folder, name = posixpath.split(context.task.path if context.task else "")
    if name.lower() != "tasks.md" or not folder or folder == context.config.dir:
        return ""
    inside = [path for path in context.base_tree.blobs if path.startswith(f"{folder}/")]
    beside = [path for path in inside if path != f"{folder}/{name}"]
    listed = _some(sorted(beside, key=lambda path: path.count("/")))
    return listed and f"The task is from {folder}/{name}. Read what bears on it in these:\n{listed}"


@contextmanager
def lend_tools(
    context: Context, commit: str, harness: Harness = lambda _: "", may_install: bool = False
) -> Iterator[Tools]:
    """On a tree of the role's own, which is thrown away afterwards."""
    with open_workspace(context.collector.installer, commit) as workspace:
        manifests = manifests_among(context.base_tree.blobs, context.config) if may_install else []
        yield tools_in(context, workspace, harness, Reinstaller(workspace, manifests))


def tools_in(context: Context, workspace: Workspace, harness: Harness, before_call: Notice) -> Tools:
    seconds = context.config.limits.gate_minutes * 60
    return Tools(workspace.shell, workspace.path, seconds, harness, before_call, Reader(context, workspace))
