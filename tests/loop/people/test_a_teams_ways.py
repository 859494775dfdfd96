"""A team's commit rules, branches, templates, guides and screenshots."""

import base64
import json
import struct
import subprocess

import pytest

from tests.rig.model import Fault
from tests.rig.world import backlog_of, bash, finish, make, restate

HOSTED = ["github", "gitlab", "gitea"]
AUTHOR = "Bot <bot@example.org>"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1, 1)


def new_key(folder, passphrase="", kind=("-t", "ed25519")):
    subprocess.run(["ssh-keygen", "-q", *kind, "-N", passphrase, "-f", folder / "key"], check=True)
    return (folder / "key").read_text(), (folder / "key.pub").read_text()


def queue(world, user="operator", body=""):
    issue = world.site.open_issue(user, "Add alpha", body)
    world.site.label("operator", issue)
    return issue


def test_every_commit_is_the_authors_signed_off_signed_and_in_style(world, tmp_path):
    key, public = new_key(tmp_path, kind=("-t", "ecdsa", "-m", "PEM"))
    world.env["LOOPBOT_SIGNING_KEY"] = key.replace("\n", "\r\n").strip()
    world.start("alpha", commit={"author": AUTHOR, "signoff": True, "subject": "plain"})
    own_sign_off = finish(
        subject="SHOP-42: Add alpha", summary="Adds it.\n\nSigned-off-by: Else <e@example.org>"
    )
    world.model.script(
        builder=[bash("env"), make(), own_sign_off, bash("echo 2 >> src/alpha.txt"), own_sign_off]
    )
    assert world.run()["required"] == "V2"
    (pull,) = world.site.pulls()
    world.push({"other.txt": "moved\n"})
    world.site.say("operator", pull.ref, "One more line.")
    assert world.run()["required"] == "V2"

    world.fetch()
    (tmp_path / "signers").write_text(f"bot@example.org {public}")
    layout = "--format=%G? %an <%ae> %cn <%ce> %(trailers:key=Signed-off-by,valueonly,separator=;)"
    ours = (f"origin/{pull.branch}", "origin/loopbot-ledger", "^origin/main")
    seen = world.git("-c", f"gpg.ssh.allowedSignersFile={tmp_path}/signers", "log", layout, *ours)
    assert set(seen.splitlines()) == {f"G {AUTHOR} {AUTHOR} {AUTHOR}"}
    assert "Else" not in world.git("log", *ours)
    subjects = world.git("log", "--format=%s", ours[0], ours[2]).splitlines()
    assert subjects == ["SHOP-42: Add alpha", "SHOP-42: Add alpha (merge main)", pull.title]
    assert "SIGNING_KEY" not in world.model.asked("builder")[1].results[0]


def test_by_default_a_commit_is_the_tokens_and_is_not_signed_off(world):
    branch = world.start("alpha").run(LOOPBOT_SIGNING_KEY="")["branch"]
    world.fetch()
    shown = world.git("log", "-1", "--format=%an <%ae>|%G?|%B", f"origin/{branch}")
    assert shown.startswith(f"{world.site.forge().author()}|N|feat: add alpha") and "Signed-off" not in shown


BAD_KEYS = {
    "has a passphrase": lambda folder: new_key(folder, "a passphrase")[0],
    "holds a public key": lambda folder: new_key(folder)[1],
    "does not hold a whole": lambda folder: new_key(folder)[0][:200],
}


@pytest.mark.parametrize(
    ("fault", "settings"),
    [
        *((fault, {}) for fault in BAD_KEYS),
        ("has no such branch. Push that branch", {"base": "develop"}),
        ("matches no file on main. Commit", {"backlog": "specs/*/tasks.md"}),
        ("needs a name and an address", {"commit": {"author": "bot@example.org"}}),
        ("never enters the sandbox", {"sandbox": {"env": ["LOOPBOT_SIGNING_KEY"]}}),
    ],
)
def test_bad_input_is_exit_2_before_any_model_is_called(world, tmp_path, fault, settings):
    queue(world.start("alpha", **settings))
    ran = world.loopbot("run", LOOPBOT_SIGNING_KEY=BAD_KEYS[fault](tmp_path) if fault in BAD_KEYS else "")
    assert (ran.code, fault in ran.err, world.model.asked("planner")) == (2, True, [])


@pytest.mark.parametrize(
    "kept", [lambda key: base64.b64encode(key.encode()).decode(), lambda key: json.dumps(key)[1:-1]]
)
def test_a_key_on_one_line_will_do(tmp_path, kept):
    from loopbot.git.signing import SigningKey

    key, public = new_key(tmp_path)
    assert SigningKey(kept(key)).public.split() == public.split()[:2]


@pytest.mark.sampled
@pytest.mark.parametrize("deliver", ["pr", "push"])
def test_work_starts_and_lands_on_the_base_under_the_default_branchs_settings(world, deliver):
    world.start("stale", base="develop", deliver=deliver)
    world.push({".loop/config.yml": None, ".loop/BACKLOG.md": backlog_of("alpha")}, "develop")
    main = world.heads()["main"]
    receipt = world.run()
    if deliver == "pr":
        world.fetch()
        world.git("remote", "set-head", "origin", "main")
        world.checkout, ci = world.clone, world.checkout
        verified = world.loopbot("verify", "--json", "--head", f"origin/{receipt['branch']}")
        assert json.loads(verified.out)["files"] == receipt["files"]
        world.checkout = ci
        world.site.merge(world.site.pulls()[0].ref)
    assert (world.run()["step"], world.heads()["main"]) == ("idle", main)
    assert "[x] Add alpha" in world.read(".loop/BACKLOG.md", "develop")


@pytest.mark.sampled
@pytest.mark.parametrize("forge", HOSTED)
def test_an_operators_issue_becomes_a_pull_request_in_the_teams_form(open_world, forge):
    world, text = open_world(forge), "## What\n\n## Risk\n\n- [ ] I read the guide\n"
    site, wanted = world.site, {"labels": ["bot", "nonesuch"], "reviewers": ["operator", "nobody"]}
    templates = dict.fromkeys(
        (".github/pull_request_template.md", ".gitlab/merge_request_templates/Default.md"), text
    )
    world.start(files=templates, approval="strangers", pull_request=wanted)
    issue = queue(world)
    site.create_label("bot")
    site.create_label("bug")
    site.label("operator", issue, "bug")
    world.model.script(builder=[make(), finish(template={"Risk": "None.\n- [x] I read the guide"})])
    ran = world.loopbot("run")
    (pull,) = site.pulls()
    assert (ran.code, site.labels(pull.ref), site.reviewers(pull.ref)) == (0, ["bot", "bug"], ["operator"])
    assert [
        name in line for name in ("nonesuch", "nobody") for line in ran.err.splitlines() if "Warning" in line
    ].count(True) == 2
    assert "## What\n\n> Adds alpha.\n\n## Risk\n\n- [ ] I read the guide\n\n> None." in pull.body
    assert pull.body.startswith("**V2-verified**") and "- [x]" not in pull.body
    assert "## Risk" in world.model.asked("builder")[0].brief
    assert "It is being built" in world.bot_said(issue)[-1]
    for name in (str(issue.number), f"#{issue.number}", f"!{pull.ref.number}"):
        assert json.loads(world.loopbot("status", name, "--json").out)[0]["id"] == f"issue-{issue.number}"


def test_a_strangers_issue_still_waits_and_its_revision_says_what_changed(world):
    issue = queue(world.start(approval="strangers"), "stranger")
    world.model.script(planner=[restate(), restate(scope=["src/**", "docs/**"])])
    assert world.run()["outcome"] == "waiting"
    world.site.say("operator", issue, "Document it.")
    world.run()
    changed = (
        "rev-1**\n\n- May change, dropped: tests/\\*\\*\n- May change, added: docs/\\*\\*\n\n**May change**"
    )
    assert changed in world.bot_said(issue)[-1] and not world.model.asked("builder")


@pytest.mark.sampled
@pytest.mark.parametrize("forge", HOSTED)
@pytest.mark.parametrize("edits", [True, False])
@pytest.mark.long
def test_each_inline_note_is_answered_in_its_own_thread(open_world, forge, edits):
    world = open_world(forge).start("alpha")
    world.run()
    site, (pull,) = world.site, world.site.pulls()
    site.review("operator", pull.ref, "Why ok?", path="src/alpha.txt", line=1)
    site.review("operator", pull.ref, "Why grep?", path="tests/test_alpha.sh", line=1)
    answer = finish(replies={"4": "It is the word.", "5": "It is there."})
    world.model.script(builder=[bash("echo 2 >> src/alpha.txt" if edits else "true"), answer])
    world.run("--until-idle")
    first, second = ([body for _, body in thread] for thread in site.sub_threads(pull.ref))
    assert "It is the word." in first[1] and "It is there." in second[1] and "word" not in second[1]
    assert len([each for each in site.forge().comments(pull.ref) if each.author == site.bot]) == 2
    assert site.reviewers(pull.ref) == ["operator"] * edits


def test_a_comment_gets_its_numbered_answer_and_word_of_an_image_that_was_not_seen(world):
    world.start("alpha").run()
    (pull,) = world.site.pulls()
    world.site.say("operator", pull.ref, "Why so? ![](http://127.0.0.1:1/b.png)")
    world.model.script(builder=[bash("echo 2 >> src/alpha.txt"), finish(replies={"4": "It is the word."})])
    world.run()
    (said,) = world.bot_said(pull.ref)
    assert "> It is the word." in said and "were not seen" in said


def test_an_ignored_check_costs_no_revision(world):
    commit = world.start("alpha", ignore_checks=["vercel*", "e2e [flaky]"]).run()["commit"]
    world.site.set_check(commit, "Vercel – shop", "failed")
    world.site.set_check(commit, "e2e [flaky]", "failed")
    assert world.run("--dry-run")["step"] == "idle"
    world.site.set_check(commit, "e2e f", "failed")
    assert world.run("--dry-run")["step"] == "revise"


def test_the_roles_get_the_guides_in_scope_and_the_specs_and_the_tasks_own_file_is_ticked(world):
    files = {
        "CLAUDE.md": "@docs/style.md @../out.md",
        "docs/style.md": "Use tabs.",
        "tests/AGENTS.md": "Name tests well.",
        "web/AGENTS.md": "Use hooks.",
        "specs/1-a/tasks.md": "- [x] Add alpha\n",
        "specs/2-b/tasks.md": "- [ ] Add alpha\n",
        "specs/2-b/plan.md": "A plan.",
    }
    ran = world.start(files=files, backlog="specs/*/tasks.md").loopbot("run", "--json")
    assert "@../out.md in CLAUDE.md is skipped" in ran.err
    assert world.read("specs/2-b/tasks.md", ran.receipt["branch"]) == "- [x] Add alpha"
    for role in ("planner", "builder", "evaluator"):
        brief = world.model.asked(role)[0].brief
        assert all(words in brief for words in ("Use tabs.", "- specs/2-b/plan.md", "- web/AGENTS.md"))
        assert ("Name tests well." in brief, "Use hooks." in brief) == (role != "planner", False)


def images_in(request):
    blocks = request.body["messages"][0]["content"]
    return [base64.b64decode(each["source"]["data"]) for each in blocks if each["type"] == "image"]


def with_screenshots(world):
    issue = world.start().site.open_issue("operator", "Add alpha")
    shot, text = (world.site.upload("operator", issue, data) for data in (PNG, b"no image"))
    body = f'![a]({shot})\n<img width=9 src="{text}">\n![b](http://127.0.0.1:1/b.png) `![c](code.png)`'
    world.site.edit_issue("operator", issue, body)
    world.site.label("operator", issue)
    return issue


@pytest.mark.sampled
@pytest.mark.parametrize("forge", HOSTED)
def test_the_model_sees_an_image_that_the_forge_hosts_and_the_plan_names_the_rest(open_world, forge):
    issue = with_screenshots(world := open_world(forge))
    world.run()
    assert images_in(world.model.asked("planner")[0]) == [PNG]
    not_seen = world.bot_said(issue)[-1].split("were not seen")[1].split("\n\n")[1]
    assert len(not_seen.splitlines()) == 2 and "no PNG" in not_seen and "127.0.0.1:1/b.png" in not_seen


def test_an_image_that_the_service_refuses_does_not_cost_the_task(world):
    issue = with_screenshots(world)
    world.model.script(
        planner=[Fault(400, "invalid_request_error", message="Could not process image"), restate()]
    )
    assert world.run()["outcome"] == "waiting"
    assert [images_in(each) for each in world.model.asked("planner")] == [[PNG], []]
    assert "would not take it" in world.bot_said(issue)[-1]
