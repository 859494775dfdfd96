import math
import os
import random
import tempfile
from contextlib import closing
from itertools import groupby

import pytest
from hypothesis import settings

from tests.rig import needs
from tests.rig.pipes import Pipe

INHERITED = (
    *("OPENAI_", "CODEX_"),
    *("ANTHROPIC_", "CLAUDE_", "AWS_ACCESS", "AWS_SECRET", "AWS_SESSION", "AWS_PROFILE", "GOOGLE_"),
    *("GIT_", "GH_", "GITHUB_", "GITLAB_", "GITEA_", "CI_", "RUNNER_", "ACTIONS_", "PRE_COMMIT", "LOOPBOT_"),
)
for name in list(os.environ):
    dropped = name == "CI" or name.startswith(INHERITED) or name.lower().endswith("_proxy")
    if dropped and not name.startswith("LOOPBOT_TEST_"):
        del os.environ[name]
# Not the null device: `git config --global`, which Gitea runs, replaces the file, and as root it can.
SCRATCH = tempfile.TemporaryDirectory(prefix="loopbot-tests-")
os.environ.update(
    GIT_CONFIG_GLOBAL=f"{SCRATCH.name}/gitconfig",
    XDG_STATE_HOME=SCRATCH.name,
    TMPDIR=tempfile.gettempdir(),  # where a killed run leaves its work folder
    CONDA_CHANNEL_ALIAS="http://127.0.0.1:1",  # so that no test reaches conda-forge
    GIT_CONFIG_NOSYSTEM="1",
    GIT_TERMINAL_PROMPT="0",
    GIT_AUTHOR_NAME="operator",
    GIT_AUTHOR_EMAIL="operator@example.invalid",
    GIT_COMMITTER_NAME="operator",
    GIT_COMMITTER_EMAIL="operator@example.invalid",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Leaves out `long` tests and most of each `sampled` table, unless the run is full or names its tests."""
    if needs.FULL or config.option.keyword or any("::" in argument for argument in config.args):
        return
    left_out = [item for item in items if item.get_closest_marker("long")]
    sampled = [item for item in items if item.get_closest_marker("sampled")]
    for name, table in groupby(sampled, key=lambda item: item.originalname):
        rows = list(table)
        kept = random.Random(name).sample(rows, math.ceil(len(rows) / 4))
        left_out += [row for row in rows if row not in kept]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    from tests.rig.gitea import gitea_server

    with gitea_server(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def open_site(request, tmp_path_factory):
    """Opens a fresh `Site` by its forge's name, and closes it after the test."""
    from contextlib import ExitStack
    from importlib import import_module

    with ExitStack() as stack:

        def opener(name, **options):
            where = (
                request.getfixturevalue("gitea_server") if name == "gitea" else tmp_path_factory.mktemp(name)
            )
            return stack.enter_context(import_module(f"tests.rig.{name}").open_site(where, **options))

        yield opener


@pytest.fixture
def pipe(tmp_path):
    with closing(Pipe(tmp_path / "pipe")) as opened:
        yield opened


@pytest.fixture
def listen():
    """Opens a new `Listener` each time that it is called."""
    from contextlib import ExitStack

    from tests.rig.listener import Listener

    with ExitStack() as stack:
        yield lambda pages=None: stack.enter_context(Listener(pages or {}))


@pytest.fixture
def channel(tmp_path_factory):
    from tests.rig.channel import Channel

    needs.module("rattler")
    with closing(Channel(tmp_path_factory.mktemp("channel"))) as opened:
        yield opened


@pytest.fixture
def model():
    from tests.rig.model import open_model

    with open_model() as scripted:
        yield scripted


@pytest.fixture
def open_world(open_site, model, tmp_path_factory):
    """Opens a `World` on the named forge. Its model is honest unless a test scripts it."""
    from tests.rig.world import World, honest

    def opener(name, default_branch="main", **options):
        model.otherwise = honest
        site = open_site(name, default_branch=default_branch, **options)
        return World(site, model, tmp_path_factory.mktemp("world"), default_branch)

    return opener


@pytest.fixture
def world(open_world):
    return open_world("github")


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the clock of loopbot and of the fake forges forward."""
    from loopbot.core import clock

    def move(seconds):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + seconds)

    return move
