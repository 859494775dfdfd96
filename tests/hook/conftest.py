import pytest

from tests.hook.clone import Clone, settings


@pytest.fixture
def empty(tmp_path):
    """A repository with a remote, no commit and no hook."""
    return Clone.create(tmp_path)


@pytest.fixture
def unhooked(empty):
    """A pushed repository whose gate fails while a file named `broken` is there."""
    empty.commit({".loop/config.yml": settings("test ! -e broken"), "app.py": "x = 1\n"})
    empty.git("push", "origin", "main")
    return empty


@pytest.fixture
def clone(unhooked):
    assert unhooked.loopbot("hook", "install").returncode == 0
    return unhooked
