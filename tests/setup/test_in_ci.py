"""In CI, a broken set-up gets one pull request on the settings."""

import pytest
import yaml

from loopbot.core.settings.config import CONFIG_PATH
from tests.rig.model import Turn, call, say


@pytest.fixture
def broken(open_world):
    def opener(forge="github", **settings):
        world = open_world(forge).start("alpha", setup=["no-such-program"], **settings)
        mended = yaml.safe_load((world.clone / CONFIG_PATH).read_text()) | {"setup": ["true"]}
        world.mended = call("configure", settings=yaml.safe_dump(mended), notes=["@everyone, it was a typo."])
        return world

    return opener


@pytest.mark.parametrize(
    "forge",
    ["github", *(pytest.param(each, marks=pytest.mark.long) for each in ("gitlab", "gitea", "local"))],
)
@pytest.mark.long
def test_once_a_person_has_merged_it_the_work_goes_on(broken, model, forge):
    world = broken(forge, deliver="push")
    model.script(configurer=[world.mended])
    before = world.heads()["main"]
    receipt = world.run(code=2)
    assert (receipt["step"], receipt["outcome"], receipt["tier"]) == ("mend", "shipped", None) and receipt[
        "usd"
    ] > 0
    (pull,) = world.site.pulls()
    assert (
        "only a person merges this" in pull.body
        and "it was a typo" in pull.body
        and "@everyone" not in pull.body
    )
    world.fetch()
    assert world.git("diff", "--name-only", before, f"origin/{pull.branch}") == CONFIG_PATH

    world.site.say("operator", pull.ref, "Why this?")
    assert world.loopbot("run").code == 2
    assert (len(model.requests), world.heads()["main"]) == (1, before)
    assert "takes no feedback" in world.bot_said(pull.ref)[-1]

    world.site.merge(pull.ref)
    assert (world.run()["tier"], [each.state for each in world.site.issues()]) == ("V2", ["closed"])


@pytest.mark.long
def test_a_model_that_fails_is_asked_again_only_on_a_persons_word(broken, model):
    world = broken()
    assert world.run(code=2)["outcome"] == "stuck"
    (issue,), asked = world.site.issues(), len(model.requests)
    told = world.bot_said(issue.ref)[-1]
    assert "I find no settings that work." in told and "no-such-program" in told and "for $0." in told
    world.push({"README.md": "news"})
    assert (world.loopbot("run").code, len(model.requests)) == (2, asked)

    world.site.say("operator", issue.ref, "/loop retry Nothing needs building.")
    model.script(configurer=[world.mended])
    assert world.run(code=2)["outcome"] == "shipped"
    assert "Nothing needs building." in model.requests[-1].brief


@pytest.mark.long
def test_one_that_is_declined_is_not_made_again(broken, model):
    world = broken()
    model.script(configurer=[world.mended])
    world.run(code=2)
    world.site.close("operator", world.site.pulls()[0].ref)
    for news in ("a", "b"):
        assert world.loopbot("run").code == 2
        world.push({"README.md": news})
    assert (len(model.requests), len(world.site.pulls())) == (1, 1)


@pytest.mark.long
def test_a_lost_ledger_costs_one_more_and_not_one_for_every_run(broken, model):
    world = broken()
    model.script(configurer=[world.mended] * 3)
    world.run(code=2)
    world.git("push", "origin", ":loopbot-ledger")
    assert world.run(code=2)["outcome"] == "shipped"
    assert (world.loopbot("run").code, len(model.requests)) == (2, 2)


@pytest.mark.long
def test_it_is_closed_if_a_person_mends_the_settings_first(broken, model):
    world = broken()
    model.script(configurer=[world.mended])
    world.run(code=2)
    world.push({CONFIG_PATH: world.read(CONFIG_PATH).replace("no-such-program", "echo")})
    world.run()
    assert [each.state for each in world.site.pulls()] == ["closed", "open"]


@pytest.mark.long
@pytest.mark.parametrize(("were_green", "step"), [(False, "mend"), (True, "repair")])
def test_many_failing_tests_are_the_set_ups_fault_unless_a_recent_commit_broke_them(
    world, model, were_green, step
):
    failing = {f"tests/test_{number}.sh": "false\n" for number in range(3)}
    world.start("alpha", files={} if were_green else failing).push(failing)
    model.otherwise = lambda _: Turn([say("No.")], "end_turn")
    assert world.loopbot("run", "--json").receipt["step"] == step
