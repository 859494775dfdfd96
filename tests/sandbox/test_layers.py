"""A tree is the same stack of layers, whether it is shown by an overlay or by a copy."""

import random
from contextlib import closing, contextmanager

import pytest

from loopbot.core.errors import SetupFailed
from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate
from loopbot.git.checkout import Checkout
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import open_work_folder
from loopbot.proof.collect import Collector
from loopbot.sandbox.access import Access
from loopbot.sandbox.install.installer import Recipe
from loopbot.sandbox.work_tree import Conditions, WorkTree
from loopbot.sandbox.workspace import open_workspace
from tests.rig import needs
from tests.rig.projects import SHELL, Repo

LOOK = r"find . ~ -mindepth 1 -not -type d -printf '%p %m %l\n' -o -print | sort; "
LOOK += "find . ~ -type f ! -name index | sort | xargs cat"
FILES = {"lib/a": "1\n", "lib/deep/b": "3\n", "run": "true\n"}
DAMAGE = [
    "cp -p lib/a was; echo 2 > lib/a; touch -r was lib/a; rm was",
    "touch lib/deep/new ~/new",
    "rm -r lib",
    "rm -r lib; mkdir -p lib/deep; echo 4 > lib/c",
    "chmod +x run",
    "rm -r lib/deep; touch lib/deep",
    "rm -r lib; ln -s /etc lib",
    "rm run; mkdir run; touch run/inner",
    "mv lib/a x; mv lib/deep/b lib/a; mv x lib/deep/b",
    "mkdir -p shut/in; touch shut/in/c; chmod 500 shut/in",
]


@pytest.fixture
def repo(tmp_path):
    needs.sandbox()
    return Repo(tmp_path / "project").start(SHELL, FILES)


@contextmanager
def collector_in(repo, **settings):
    checkout = Checkout(repo.folder)
    with open_work_folder(checkout) as folder:
        yield Collector(folder, Config(**settings), Upstream(checkout.commit("main"), "main"), Progress())


def prepared(collector, commit=None):
    return collector.installer.prepared(Recipe(commit or collector.stage.upstream.commit)).layers


def seen(collector, layers, plain):
    with closing(WorkTree(collector.stage, layers, Conditions(plain=plain))) as tree:
        return tree.run(LOOK, Access()).output


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.sampled
def test_what_commands_write_is_a_layer_that_both_ways_show_alike_and_that_spoils_no_other(repo, seed):
    chance = random.Random(seed)
    with collector_in(repo) as collector:
        assert collector.stage.has_overlays
        layers = clean = prepared(collector)
        before = seen(collector, clean, plain=False)
        for _ in range(4):
            tree = WorkTree(collector.stage, layers, Conditions(plain=chance.random() < 0.5))
            for damage in chance.sample(DAMAGE, 2):
                wanted = tree.run(f"{{ {damage}; }} 2> /dev/null; {LOOK}", Access()).output
                tree.written()
            layers = (tree.written(), *layers)
            assert seen(collector, clean, plain=True) == before != wanted
            assert seen(collector, layers, plain=False) == seen(collector, layers, plain=True) == wanted


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("damage", [each for each in DAMAGE if "shut" not in each and "~" not in each])
@pytest.mark.sampled
def test_a_commit_laid_over_the_base_is_as_git_would_check_it_out(repo, damage, plain):
    repo.run("sh", "-ec", damage)
    head = repo.commit("Damage").git("rev-parse", "HEAD")
    with collector_in(repo) as collector:
        whole = collector.installer.checkouts.write_whole(head, collector.stage.new_folder())
        layers = collector.installer.prepared(Recipe(head, origin=collector.stage.upstream.commit)).layers
        assert len(layers) == 3
        assert seen(collector, layers, plain) == seen(collector, (whole, layers[-1]), plain)


@pytest.mark.parametrize("plain", [False, True])
def test_a_tree_that_was_replaced_by_a_link_is_not_used_again(repo, plain):
    with collector_in(repo) as collector:
        tree = WorkTree(collector.stage, prepared(collector), Conditions(plain=plain))
        tree.run("cd ..; rm -rf tree; ln -s /etc tree", Access())
        with pytest.raises(SetupFailed, match="replaced its whole tree"):
            tree.run("true", Access())


@pytest.mark.parametrize("has_overlays", [True, False])
def test_a_role_keeps_its_tree_while_gates_run_and_they_see_nothing_of_it(repo, has_overlays):
    base = repo.git("rev-parse", "main")
    makes = "mkdir env; echo '*' > env/.gitignore; echo made > made"
    with (
        collector_in(repo, setup=(makes,)) as collector,
        open_workspace(collector.installer, base) as workspace,
    ):
        collector.stage.has_overlays = has_overlays
        assert workspace.shell.run("touch planted ~/planted env/more; rm -r lib/deep", 60).exit == 0
        workspace.shell.close()
        assert collector.outcome(base, Gate("test -e lib/deep/b -a ! -e planted -a ! -e ~/planted"), base).ok
        assert workspace.shell.run("test -e planted -a -e made -a ! -e lib/deep", 60).exit == 0
        workspace.shell.close()
        changes = collector.store.changes(base, workspace.snapshot())
        assert [(each.path, bool(each.after)) for each in changes] == [
            ("lib/deep/b", False),
            ("planted", True),
        ]
