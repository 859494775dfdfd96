from loopbot.core.config import Config, Gates, SandboxSettings
from loopbot.core.progress import Silent
from loopbot.repo.checkout import Checkout
from loopbot.repo.work_folder import open_work_folder


def test_nothing_that_ran_in_one_tree_is_left_in_the_next(open_world):
    checkout = Checkout(open_world("local").start().checkout)
    config = Config(Gates(), sandbox=SandboxSettings(mode="none"))
    with open_work_folder(checkout) as work_folder:
        workspace = work_folder.workspace("gates", config, Silent())
        workspace.prepare(checkout.commit("main"))
        look = "find . ~ -mindepth 1 | sort; cat src/old.txt; ls -l run.sh | cut -c1-10"
        before = workspace.run(look).output
        same_size_and_time = "cp -p src/old.txt ~/was; echo no > src/old.txt; touch -r ~/was src/old.txt"
        litter = "chmod +x run.sh; mkdir -p a/b; touch a/b/c; chmod 500 a/b; git init -q nested; rm -r tests"
        assert workspace.run(f"{same_size_and_time} && {litter}").exit == 0
        workspace.prepare(checkout.commit("main"))
        assert workspace.run(look).output == before
