"""`doctor` on the settings for a team's ways."""

import base64

import pytest

from tests.onboard.test_doctor import start
from tests.rig.world import SETTINGS, backlog_of

QUICK = {"focused": None}


def test_a_key_in_base64_is_known_by_its_public_half(folder, doctor, make_key):
    start(folder, **QUICK)
    private, public = make_key()
    check = doctor(folder, LOOPBOT_SIGNING_KEY=base64.b64encode(private.encode()).decode())["signing key"]
    assert check["state"] == "ok" and public.split()[1] in check["detail"]


@pytest.mark.parametrize(("passphrase", "end", "said"), [("dummy", None, "passphrase"), ("", 200, "whole")])
def test_a_key_that_cannot_sign_fails_and_is_not_shown(folder, doctor, make_key, passphrase, end, said):
    start(folder, **QUICK)
    private = make_key(passphrase)[0][:end]
    checks = doctor(folder, code=1, LOOPBOT_SIGNING_KEY=private)
    assert said in checks["signing key"]["detail"]
    assert private.split("\n")[2] not in str(checks)


def test_each_setting_that_misses_is_named(folder, doctor):
    settings = {"base": "devlop", "backlog": "specs/*/tasks.md", "pull_request": {"template": "PR.md"}}
    start(folder, {"AGENTS.md": "Follow @../style.md\n", "specs/a/plan.md": ""}, **settings, **QUICK)
    folder.log(["Mend\n\nSigned-off-by: Ann <ann@example.invalid>"] * 9)
    checks = doctor(folder, code=1, LOOPBOT_SIGNING_KEY="")
    assert checks["base"]["state"] == checks["backlog"]["state"] == "failed"
    assert "no branch devlop, so the gates and the backlog were tried on this checkout" in str(checks["base"])
    assert checks["backlog"]["detail"] == "specs/*/tasks.md matches no task file"
    assert checks["template"]["detail"] == "there is no PR.md"
    assert "@../style.md in AGENTS.md is skipped" in checks["guides"]["detail"]
    assert "signoff: true" in checks["sign-off"]["remedy"]
    assert "signing key" not in checks


def test_a_backlog_of_several_files_is_counted_and_held_against_the_branch(folder, doctor):
    start(folder, {"specs/a/tasks.md": "- [ ] Add alpha\n"}, backlog="specs", **QUICK)
    folder.write({"specs/b/tasks.md": "- [ ] Add beta\n"})
    checks = doctor(folder)
    assert checks["backlog"]["detail"] == "specs has 2 tasks ready"
    assert checks["committed"]["detail"] == "main (this checkout) lacks this version of specs"


def test_the_gates_and_the_backlog_are_tried_on_a_base_that_only_the_forge_has(open_world, doctor):
    world = open_world("github")
    workflow = ".github/workflows/loopbot.yml"
    world.start(
        files={workflow: ""},
        base="develop",
        gates=SETTINGS["gates"] | {"v0": ["test -f newer"]},
        focused=None,
    )
    world.push({"newer": "", ".loop/BACKLOG.md": backlog_of("alpha", "beta"), workflow: None}, "develop")
    checks = doctor(world, ANTHROPIC_API_KEY="")
    assert "the gates and the backlog were tried there" in checks["base"]["detail"]
    assert checks["v0"]["state"] == checks["committed"]["state"] == "ok"
    assert checks["backlog"]["detail"] == ".loop/BACKLOG.md on develop has 2 tasks ready"
    assert f"develop lacks {workflow}" in checks["wake-ups"]["detail"]


def test_with_no_token_the_base_is_as_last_fetched(folder, doctor):
    start(folder, base="develop", forge="gitea", **QUICK)
    folder.git("remote", "add", "-t", "main", "origin", "http://127.0.0.1:1/acme/project")
    assert doctor(folder)["base"]["state"] == "warning"
    folder.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    folder.commit({".loop/BACKLOG.md": ""})
    assert doctor(folder)["backlog"]["detail"] == ".loop/BACKLOG.md on develop has 1 task ready"


@pytest.mark.parametrize(("ci", "state"), [("", "warning"), ("true", "failed")])
def test_a_signing_key_that_the_forge_requires_is_missed_only_in_ci(open_world, doctor, ci, state):
    world = open_world("github").start(**QUICK)
    world.site.server.rules["main"] = ["required_signatures"]
    check = doctor(world, code=int(state == "failed"), ANTHROPIC_API_KEY="", CI=ci)["signatures"]
    assert check["state"] == state and "LOOPBOT_SIGNING_KEY" in check["remedy"]
