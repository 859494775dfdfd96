"""The views that the harness takes of both trees, and checks that drive the browser."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from io import BytesIO
from pathlib import Path

import pytest
import requests

from loopbot.loop.work import pictures
from loopbot.sandbox.browser import kit
from tests.rig import needs, shop
from tests.rig.modes import AS_IN_DOCKER, MODES
from tests.rig.shop import FITS, PHONE, WRAP, picture_urls
from tests.rig.world import backlog_of, bash, finish

pytestmark = pytest.mark.long


def body(world):
    return world.site.pulls()[-1].body


def opened(data):
    return needs.module("PIL.Image").open(BytesIO(data))


def test_a_layout_fix_is_shown_and_proved_by_a_check_in_the_browser(open_world):
    world = shop.script(shop.start(open_world("local")))
    receipt = world.run()
    assert receipt["tier"] == "V2" and receipt["files"] == ["src/site/style.css"]
    assert receipt["views"] == [{"path": "/", "changed": each, "new_errors": []} for each in (True, False)]
    text = body(world)
    assert "fails in a browser on `main`, and passes here" in text and "not a test in the repository" in text
    assert "Check it yourself: `loopbot review --base main`" in text
    assert "**`/` at 375 px** has changed." in text and "The same as on `main`: `/` at 1280 px." in text
    picture = Path(re.search(r"<file://(.+?)>", text)[1]).read_bytes()
    assert (0xE5, 0x00, 0x7D) in {colour for _, colour in opened(picture).getcolors(1 << 20)}
    shown = [
        each for each in world.model.asked("evaluator")[0].body["messages"][0]["content"] if "source" in each
    ]
    assert [base64.b64decode(each["source"]["data"]) for each in shown] == [picture]

    page = world.loopbot("report", "--format", "html").out
    assert base64.b64encode(picture).decode() in page
    assert re.search(r"/ at 375 px +has changed", world.loopbot("report").out)


@pytest.fixture
def own_python(monkeypatch):
    """The folder of the Python that runs loopbot. Any user may enter it."""
    original = needs.python(sysconfig.get_python_version()).parent
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(original, Path(folder, "python"), symlinks=True)
        monkeypatch.setattr(sys, "executable", f"{folder}/python/bin/python3")
        yield folder


PACKAGES = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), sysconfig.get_path("purelib")])}


@pytest.mark.parametrize("mode", MODES[1:], ids=str)
def test_in_the_other_sandboxes(open_world, own_python, mode):
    world = shop.script(shop.start(open_world("local"), sandbox={"mode": mode.setting}))
    receipt, log = mode.run(world, **PACKAGES)
    assert (receipt["tier"], [each["changed"] for each in receipt["views"]]) == ("V2", [True, False]), log


def test_a_browser_that_the_sandbox_cannot_run_fails_no_criterion(world, own_python):
    os.chmod(own_python, 0o700)
    receipt, _ = AS_IN_DOCKER.run(shop.script(shop.start(world, sandbox={"mode": "auto"})), **PACKAGES)
    assert (receipt["tier"], receipt["required"], receipt["views"]) == ("V1", "V2", [])
    assert "the browser does not run in the sandbox" in body(world) and "Permission denied" in body(world)


def test_a_large_page_behind_a_login_is_named_by_where_its_steps_lead(world):
    noise = "<canvas id=c width=900 height=900></canvas><script>p = c.getContext('2d'); d = p.createImageData(900, 900);"
    noise += "d.data.forEach((_, i) => d.data[i] = Math.random() * 256); p.putImageData(d, 0, 0)</script>"
    shop.start(world, {"src/site/big.html": f"<link rel=stylesheet href=style.css><h1>Big</h1>{noise}"})
    views = [{"path": "/account", "steps": ["fill [name=user] = ada", "press Enter", "go /big.html"]}]
    shop.script(world, "echo 'h1 { color: red; }' >> src/site/style.css", views, "true", "chore").run()
    assert "**`/account → /big.html` at 1280 px** has changed." in body(world)
    assert "Taken after 3 steps</summary>\n\n```text\ngo /account\nfill" in body(world)


def test_on_gitea_a_picture_needs_a_login(open_world):
    world = shop.script(shop.start(open_world("gitea", private=True)))
    world.run()
    (url,) = picture_urls(body(world))
    signed_in = requests.get(url, auth=("loopbot", world.env["LOOPBOT_TOKEN"]))
    assert signed_in.headers["content-type"] == "image/png" and opened(signed_in.content).width > 750
    assert requests.get(url, allow_redirects=False).status_code in (303, 404)
    assert not any("png" in path for path in world.ledger_files())
    assert set(world.heads()) == {"main", "loopbot-ledger", world.site.pulls()[0].branch}


@pytest.mark.parametrize(
    ("forge", "address"),
    [("github", r"/blob/(\w{40})/(\w+\.png)\?raw=true$"), ("gitlab", r"/-/raw/(\w{40})/(\w+\.png)$")],
)
def test_elsewhere_a_picture_is_a_file_of_the_repository(open_world, forge, address):
    world = shop.script(shop.start(open_world(forge)), check="true", kind="chore")
    receipt = world.run()
    commit, name = re.search(address, *picture_urls(body(world))).groups()
    world.git("fetch", "origin", f"refs/loopbot/views/{receipt['item']}")
    assert (
        world.git("rev-list", "FETCH_HEAD") == commit and world.git("ls-tree", "--name-only", commit) == name
    )


def test_the_check_is_run_again_when_the_base_moves(world):
    shop.script(shop.start(world), views=()).run()
    world.push({"src/other.txt": "ok\n"})
    world.push({"src/more.txt": "ok\n"}, world.site.pulls()[0].branch)
    receipt = world.run()
    assert (receipt["step"], receipt["tier"]) == ("refresh", "V2") and len(
        world.model.asked("evaluator")
    ) == 1


@pytest.mark.parametrize(
    "check",
    ["grep -q anywhere src/site/style.css && browser /", "browser / && grep -q anywhere src/site/style.css"],
)
def test_a_check_counts_only_if_the_browser_is_what_fails_on_the_base(world, check):
    receipt = shop.script(shop.start(world), views=(), check=check).run()
    assert (receipt["tier"], receipt["required"]) == ("V1", "V2")


@pytest.mark.parametrize(("file", "tier"), [("shop.js", "V2"), ("unused.js", "V0")])
def test_code_that_no_test_loads_must_be_needed_by_the_check(world, file, tier):
    edit = f"{WRAP}; echo 'window.ready = true;' >> src/site/{file}"
    check = f"{FITS} 'click #buy' 'wait text=1 in the cart'"
    shop.script(shop.start(world), edit, views=(), check=check).model.script(
        builder=[finish(subject="fix: wrap")]
    )
    assert world.run()["tier"] == tier


def test_a_new_error_goes_back_to_the_builder(world):
    mend = [finish(), bash("git checkout src/site/shop.js")]
    edit = f"{WRAP}; echo 'null.length' >> src/site/shop.js"
    receipt = shop.script(shop.start(world), edit, views=(), builder=mend).run()
    (objection,) = world.model.asked("builder")[2].results
    assert (
        "Proven regression. The view `/ at 1280 px` has a new error in the console: Uncaught TypeError"
        in objection
    )
    assert receipt["tier"] == "V2" and len(receipt["caught"]) == 1


def test_an_unsteady_view_and_a_step_that_finds_nothing_make_no_claim(world):
    views = [{"path": "/now"}, {"path": "/", "steps": ["click #<img src=x> @ada"]}]
    shop.script(shop.start(world), views=views, check="true", kind="chore").model.script(builder=[finish()])
    receipt = world.run()
    assert [each["changed"] for each in receipt["views"]] == [None, None, False]
    assert (receipt["tier"], receipt["required"]) == ("V1", "V2")
    assert "**`/now` at 1280 px** is unsteady" in body(world)
    assert not re.search(r"<img|@ada", re.sub("(`+)[^`]*\\1", "", body(world)))


@pytest.mark.parametrize(
    ("settings", "env", "why"),
    [
        ({}, {"LOOPBOT_BROWSER": "absent"}, "LOOPBOT_BROWSER names absent, which is no program"),
        ({}, {"LOOPBOT_BROWSER": "false"}, "false does not start"),
        ({"app": shop.APP | {"run": "echo no database; exit 4"}}, {}, "`app.run` exited 4 before"),
        (
            {"app": shop.APP | {"run": "sleep 999"}, "limits": {"gate_minutes": 0.1}},
            {},
            "did not answer in 6 s",
        ),
    ],
)
def test_with_no_browser_or_no_app_nothing_is_claimed(world, settings, env, why):
    receipt = shop.script(shop.start(world, **settings)).run(**env)
    assert (receipt["tier"], receipt["required"], receipt["views"]) == ("V1", "V2", [])
    assert "No page was looked at: " in body(world) and why in body(world)
    assert "It is not known to leave every view as it was." in body(world)


def test_a_view_that_shows_a_secret_has_no_picture(world):
    shop.start(world, sandbox={"env": ["SHOP_TOKEN"]})
    edit = "sed -i 's/<p>{os/<p>Key: {os/' src/serve.py; echo 'grep -q Key: src/serve.py' > tests/test_key.sh"
    shop.script(world, edit, views=[{"path": "/secret"}], check="true").model.script(builder=[finish()])
    world.run(SHOP_TOKEN="dummy-shop-token-0123456789")
    assert "shows a secret of the job" in body(world) and picture_urls(body(world)) == []


def test_review_takes_them_too(open_world):
    world = shop.script(shop.start(open_world("local")))
    world.push({"src/site/style.css": shop.STYLE + "a { overflow-wrap: anywhere; }\n"}, "theirs", "fix: wrap")
    found = json.loads(world.loopbot("review", "--base", "main", "--head", "theirs", "--json").out)
    assert found["clear"] and found["tier"] == "V2" and found["page_checks"] == [FITS]
    view = found["views"][0]
    assert (
        view["view"] == PHONE and opened(Path(view["url"].removeprefix("file://")).read_bytes()).width > 750
    )


BREAKAGES = {
    "a hidden button": "echo '#buy { display: none; }' >> style.css",
    "a script's error": "echo 'cart.total()' >> shop.js",
    "a missing style sheet": "sed -i 's/style.css/styles.css/' index.html",
    "a missing image": "sed -i 's/logo.svg/logo.png/' index.html",
    "a layer over the page": "echo '<div style=\"position: fixed; inset: 0\"></div>' >> index.html",
    "white text on white": "echo 'h1 { color: white; }' >> style.css",
    "a page too wide for a phone": "echo 'h1 { min-width: 700px; }' >> style.css",
    "a dead button": "sed -i 's/onclick/onclik/' shop.js",
    "a template that is not closed": "sed -i 's/<h1>/<!-- <h1>/' index.html",
    "a server that does not start": "sed -i 's/^import os/import oz/' ../serve.py",
}


@pytest.mark.parametrize("edit", BREAKAGES.values(), ids=BREAKAGES)
def test_a_change_that_passes_its_suite_and_breaks_a_page_is_shown(open_world, edit):
    world = shop.start(open_world("local"))
    subprocess.run(edit, shell=True, cwd=world.clone / "src/site", check=True)
    world.git("commit", "-am", "chore: tidy")
    world.git("push", "origin", "HEAD:refs/heads/theirs")
    shop.script(world, views=[PHONE | {"steps": ["click #buy"]}], check="true", kind="chore")
    found = json.loads(world.loopbot("review", "--base", "main", "--head", "theirs", "--json").out)
    assert all(each["ok"] for each in found["commands"] if each["on"] == "change")
    view, rules = found["views"][0], {each["rule"] for each in found["findings"]}
    assert (view["changed"] and view["url"]) or "page" in rules
    assert found["passed"] == ("page" not in rules)


def test_only_the_latest_closed_items_keep_their_pictures(world, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_CLOSED_ITEMS", 1)
    shop.start(world).push({".loop/BACKLOG.md": backlog_of("one", "two", "three")})
    for width in (300, 310, 320):
        shop.script(
            world, f"echo 'h1 {{ margin-top: {width}px; }}' >> src/site/style.css", (), "true", "chore"
        )
        world.run()
        world.site.merge(world.site.pulls()[-1].ref, "merge")
    kept = re.findall(r"views/add-(\w+)", world.git("ls-remote", "origin", "refs/loopbot/*"))
    assert sorted(kept) == ["three", "two"]


def test_without_its_extra_it_fetches_playwright(world, monkeypatch):
    monkeypatch.setattr(kit, "_EXTRA", ("no-such-package",))
    shop.script(shop.start(world), views=(), check="true", kind="chore")
    receipt = world.run(PIP_NO_INDEX="1", PIP_FIND_LINKS=needs.wheels())
    assert receipt["views"] == [{"path": "/", "changed": False, "new_errors": []}]


@pytest.mark.parametrize("name", ["TO-CHECK.md", "HARDWARE-QUEUE.md"])
def test_steps_for_a_person_go_into_the_file_that_the_team_has(world, name):
    shop.start(world, {".loop/HARDWARE-QUEUE.md": "# Ours\n"} if name.startswith("H") else {})
    shop.script(world, views=(), check="true", kind="chore", human_checks=["Tap the link on an iPhone."])
    receipt = world.run(LOOPBOT_BROWSER="absent")
    assert "- [ ] Tap the link on an iPhone." in world.read(f".loop/{name}", receipt["branch"])
    assert "needs a person to look at it in a browser" in body(world)
