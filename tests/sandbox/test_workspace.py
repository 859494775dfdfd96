from contextlib import suppress

import pytest

from loopbot.core.progress import Progress
from loopbot.core.settings.config import Config, Gates, SandboxSettings
from loopbot.core.settings.packages import Gate
from loopbot.git.checkout import Checkout
from loopbot.git.upstream import Upstream
from loopbot.git.work_folder import open_work_folder
from loopbot.proof.collect import open_gates


def test_nothing_that_ran_in_one_tree_is_left_in_the_next(open_world):
    checkout = Checkout(open_world("local").start().checkout)
    config = Config(Gates(), sandbox=SandboxSettings(mode="none"))
    with open_work_folder(checkout) as work_folder:
        workspace = open_gates(work_folder, config, Upstream(checkout.commit("main")), Progress()).workspace
        workspace.prepare(checkout.commit("main"))
        look = "find . ~ -mindepth 1 | sort; cat src/old.txt; ls -l run.sh | cut -c1-10"
        before = workspace.run(look).output
        same_size_and_time = "cp -p src/old.txt ~/was; echo no > src/old.txt; touch -r ~/was src/old.txt"
        litter = "chmod +x run.sh; mkdir -p a/b; touch a/b/c; chmod 500 a/b; git init -q nested; rm -r tests"
        assert workspace.run(f"{same_size_and_time} && {litter}").exit == 0
        workspace.prepare(checkout.commit("main"))
        assert workspace.run(look).output == before


@pytest.mark.parametrize("ending", [None, RuntimeError])
def test_no_gate_runs_in_a_tree_that_was_lent(open_world, ending):
    checkout = Checkout(open_world("local").start().checkout)
    commit, config = checkout.commit("main"), Config(Gates(), sandbox=SandboxSettings(mode="none"))
    with open_work_folder(checkout) as work_folder:
        gates = open_gates(work_folder, config, Upstream(checkout.commit("main")), Progress())
        with suppress(RuntimeError), gates.workspace.lend(commit) as shell:
            assert shell.run("touch planted ~/planted", 60).exit == 0
            if ending:
                raise ending
        assert gates.run(commit, Gate("test -e run.sh -a ! -e planted -a ! -e ~/planted"), commit).ok
