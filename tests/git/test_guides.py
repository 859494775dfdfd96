"""Guides, with their links and imports."""

import subprocess

import pytest

from loopbot.core.settings.config import Config
from loopbot.git.checkout import Checkout
from loopbot.git.guides import read_guides
from loopbot.git.store import SYMLINK, Store


@pytest.fixture(scope="module")
def guides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guides")
    subprocess.run(["git", "init", "-q", folder / "checkout"], check=True)
    store = Store(folder / "store", Checkout(folder / "checkout"))

    def blob(text):
        return store.blob(text[3:].encode(), SYMLINK) if text.startswith("-> ") else text.encode()

    return lambda files: read_guides(
        store, store.commit(None, {p: blob(t) for p, t in files.items()}), Config()
    )


# fmt: off
CASES = {
    "an import": ({"CLAUDE.md": "See @docs/a.md.", "docs/a.md": "(@../b.md)", "b.md": "b"},
                  ["CLAUDE.md", "docs/a.md", "b.md"], []),
    "as Windows saves it": ({"AGENTS.md": "\ufeff@a.md\r\n@b\\ c.md#x\r\n", "a.md": "a", "b c.md": "b"},
                            ["AGENTS.md", "a.md", "b c.md"], []),
    "a link": ({"CLAUDE.md": "-> docs/a.md", "docs/a.md": "a"}, ["docs/a.md"], []),
    "a linked folder": ({".claude": "-> ai", "ai/CLAUDE.md": "@x.md", "ai/x.md": "x"}, ["ai/CLAUDE.md", "ai/x.md"], []),
    "a twin": ({"AGENTS.md": "a", "CLAUDE.md": "a", ".claude/CLAUDE.md": "@../AGENTS.md"},
               ["AGENTS.md", ".claude/CLAUDE.md"], []),
    "no imports": ({"AGENTS.md": "`@a.md` me@a.md @types/node @ada\n```\n@a.md\n```\n", "a.md": "a"}, ["AGENTS.md"], []),
    "a loop": ({"AGENTS.md": "@a.md", "a.md": "@AGENTS.md"}, ["AGENTS.md", "a.md"], ["@AGENTS.md in a.md", "loop"]),
    "a loop of links": ({"AGENTS.md": "-> a", "a": "-> AGENTS.md"}, [], ["AGENTS.md", "loop"]),
    "upwards": ({"AGENTS.md": "@../x.md"}, ["AGENTS.md"], ["@../x.md", "out of the repository"]),
    "the home": ({"AGENTS.md": "@~/x.md"}, ["AGENTS.md"], ["@~/x.md", "out of the repository"]),
    "a link outwards": ({"AGENTS.md": "-> /srv/x.md"}, [], ["AGENTS.md", "out of the repository"]),
    "missing": ({"AGENTS.md": "@gone.md"}, ["AGENTS.md"], ["@gone.md", "not in the repository"]),
    "binary": ({"AGENTS.md": "@a.png", "a.png": "\0"}, ["AGENTS.md"], ["@a.png", "not UTF-8 text"]),
    "long": ({"AGENTS.md": "word\n" * 4000}, ["AGENTS.md"], ["AGENTS.md", "16,000"]),
    "deep": ({"AGENTS.md": "@1"} | {str(n): f"@{n + 1}" for n in range(1, 9)}, ["AGENTS.md", *"12345"], ["@6", "deep"]),
}
# fmt: on


@pytest.mark.parametrize(("files", "read", "named"), CASES.values(), ids=CASES)
def test_what_is_read_and_what_is_named_as_skipped(guides, files, read, named):
    found = guides(files)
    assert (list(found.texts), len(found.skipped)) == (read, bool(named))
    assert all(words in found.skipped[0] for words in named)
