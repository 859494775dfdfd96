"""Git LFS, with the real git-lfs on the people's side, and real Gitea as its server."""

import shutil

import pytest

from tests.rig import needs
from tests.rig.model import call
from tests.rig.world import bash

FILES = {
    ".gitattributes": "*.csv filter=lfs diff=lfs merge=lfs -text\n",
    "tests/data/old.csv": "old,1\n",
    "tests/test_data.sh": 'grep -q old,1 tests/data/old.csv && test -z "$(git status --short tests/data)"\n',
}
CHANGE = "echo ok > src/alpha.txt; echo new,2 > src/new.csv; echo 'grep -q new,2 src/new.csv' > tests/test_alpha.sh"


@pytest.fixture
def with_lfs(open_world):
    def start(forge):
        needs.program("git-lfs")
        world = open_world(forge, **{"private": True} if forge == "gitea" else {})
        world.git("lfs", "install", "--local")
        return world.start("alpha", files=FILES)

    return start


@pytest.mark.parametrize("forge", [pytest.param("gitea", marks=pytest.mark.long), "local"])
def test_tests_read_the_content_and_a_new_file_ships_as_a_pointer(with_lfs, forge):
    world = with_lfs(forge)
    world.model.script(builder=[bash(CHANGE)])
    receipt = world.run()
    assert (receipt["step"], receipt["tier"]) == ("plan", "V2") and "already" not in world.site.pulls()[
        0
    ].body
    assert receipt["files"] == ["src/alpha.txt", "src/new.csv", "tests/test_alpha.sh"]
    assert world.read("src/new.csv", receipt["branch"]).startswith("version https://git-lfs")
    world.git("checkout", "--detach", receipt["commit"])
    assert (world.clone / "src/new.csv").read_text() == "new,2\n"


def test_a_file_that_cannot_be_had_is_named_and_no_repair_is_paid_for(with_lfs):
    world = with_lfs("local")
    for folder in world.checkout.rglob("lfs/objects"):
        shutil.rmtree(folder)
    ran = world.loopbot("run")
    assert (
        ran.code == 2
        and "Git LFS could not be had: tests/data/old.csv" in ran.err
        and not world.model.was_given_work
    )


@pytest.mark.long
def test_a_secret_in_such_a_file_is_caught(with_lfs):
    world, secret = with_lfs("local"), "dummy-Secret-0123"
    world.model.script(builder=[bash(f"{CHANGE}; echo {secret[:6]}''{secret[6:]} >> src/new.csv")])
    assert "secret" in world.loopbot("run", "--json", DEPLOY_TOKEN=secret).receipt["caught"][0]


@pytest.mark.long
def test_work_that_waits_for_an_answer_keeps_such_a_file(with_lfs):
    world = with_lfs("gitea")
    world.model.script(builder=[bash(CHANGE), call("ask_human", question="Which?"), bash("true")])
    world.run()
    world.site.say("operator", world.site.issues()[0].ref, "That one.")
    receipt = world.run()
    assert (receipt["tier"], receipt["caught"]) == ("V2", []) and "src/new.csv" in receipt["files"]
