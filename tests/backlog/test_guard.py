from loopbot.core.settings.config import Config
from loopbot.git.checkout import Checkout
from loopbot.git.store import Store
from loopbot.proof.guards.guards import backlog
from tests.rig.projects import SHELL, Repo


def test_only_a_new_fault_in_a_backlog_of_several_files_is_found(tmp_path):
    base = {"specs/a/tasks.md": "Prose.\n", "specs/b/tasks.md": "- [ ] Go\n"}
    edit = {"specs/a/tasks.md": "\nProse.\n", "specs/c/tasks.md": "Prose.\n"}
    repo = Repo(tmp_path / "project", None).start(SHELL, base).commit("Edit", edit)
    store, commits = Store(tmp_path / "store", Checkout(repo.folder)), repo.git("rev-parse", "main", "work")
    found = backlog(store, *commits.split(), Config(backlog="specs", roadmap="ROADMAP.md"), set(edit))
    assert [(each.rule, each.path) for each in found] == [
        ("backlog", "specs/c/tasks.md"),
        ("roadmap", "ROADMAP.md"),
    ]
