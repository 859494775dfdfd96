"""What every role is told."""

import posixpath
from collections.abc import Mapping
from functools import lru_cache

from loopbot.core.text import shorten, some_lines
from loopbot.git import guides
from loopbot.loop.work.background import background
from loopbot.loop.work.context import Context
from loopbot.render import briefs
from loopbot.studio.guidance import guides_for, some_paths

RECENT_COMMITS = 10


def brief(context: Context, parts: Mapping[str, str]) -> str:
    tree = context.collector.stage.work / "tree"
    own = {
        "Repository": str(tree),
        **parts,
        **background(context),
        "The task's own specification": _spec_files(context),
    }
    return f"{_orientation(context, _scope(context))}\n\n{briefs.sections(own)}"


def _scope(context: Context) -> tuple[str, ...]:
    item, contract = context.item, context.item.contract
    agreed = (*contract.scope, *contract.tests, *contract.changes_tests) if contract else ()
    noted = (f"/{note.path}" for note in item.notes if note.path)
    return (*(agreed or (context.task.scope if context.task else ())), *noted)


@lru_cache(maxsize=1)
def _orientation(context: Context, scope: tuple[str, ...]) -> str:
    config, base, tree = context.config, context.base.commit, context.base_tree
    read = guides_for(scope, tree, config)
    for sentence in read.skipped:
        context.say(context.services.as_prose(sentence))
    checked = context.services.ledger.state.checked
    failing = some_lines([f"- {test}" for test in checked.failing], 40) if checked else ""
    texts = {**read.texts, config.memory_path: _memory(context), "What fails on the base already": failing}
    stack = [each.delivery for each in context.services.ledger.state.below(context.item) if each.delivery]
    context.services.origin.deepen(base, RECENT_COMMITS)
    commits = [each.finish.subject for each in reversed(stack)]
    commits += context.store.subjects(base, most=RECENT_COMMITS)
    return briefs.orientation(config, texts, context.services.ledger.state.recent, commits)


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
    listed = some_paths(sorted(beside, key=lambda path: path.count("/")))
    return listed and f"The task is from {folder}/{name}. Read what bears on it in these:\n{listed}"
