"""Which of a repository's guides a role is given."""

import posixpath
from collections.abc import Sequence

from loopbot.core.settings.config import Config
from loopbot.core.text import some_lines
from loopbot.git import guides
from loopbot.git.files import Tree
from loopbot.proof import paths
from loopbot.render import briefs

MOST_NAMED = 40


def guides_for(scope: Sequence[str], tree: Tree, config: Config) -> guides.Guides:
    """Their texts are by title, and end with the names of the others."""
    nested = guides.nested(tree)
    in_scope = _above(nested, scope, list(tree.blobs)) if nested else []
    read = guides.with_imports(tree, [*guides.at_the_top(config), *in_scope])
    others = [path for path in nested if path not in in_scope]
    texts = {
        **read.texts,
        "Guides that were not read": briefs.bullets(read.skipped),
        "Guides for other folders; read one before you plan or work there": some_paths(others),
    }
    return guides.Guides(texts, read.skipped)


def some_paths(found: Sequence[str]) -> str:
    return some_lines([f"- {path}" for path in found], MOST_NAMED)


def _above(nested: Sequence[str], scope: Sequence[str], files: Sequence[str]) -> list[str]:
    """The guides of the folders that hold a path in scope, which may not exist yet."""
    reached = [glob.removeprefix("./").lstrip("/") for glob in scope]
    reached += filter(paths.matcher(*scope), files)
    folders = {path[:at] for path in reached for at, letter in enumerate(path) if letter == "/"}
    return [guide for guide in nested if posixpath.dirname(guide) in folders]
