import pytest

from tests.rig import needs
from tests.rig.projects import GO, SHELL, Repo


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture
def start(tmp_path, caches):
    """Starts a project, by default the cheap one, with edits and settings that become part of its base."""

    def starter(*edits, project=SHELL, **settings):
        if settings.get("sandbox", {}) != {"mode": "none"}:
            needs.sandbox()
        for program in project.programs:
            needs.program(program)
        cache = caches / project.name if project.name == GO.name else None
        return Repo(tmp_path / "project", cache).start(project, *edits, **settings)

    return starter


@pytest.fixture
def fixed(start):
    """The cheap project with its honest fix committed."""
    return lambda *edits, **settings: start(*edits, **settings).commit("fix: low", SHELL.fix, SHELL.test)
