"""What earlier releases left behind, and what scripts around it rely on, under today's code.

Both are driven through the command line alone.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.rig import needs
from tests.rig.model import call
from tests.rig.world import Ran, approve, bash, finish, make, restate

ROOT = Path(__file__).parents[2]
RELEASES = {
    "66f62a9": "66f62a9b072b111ad1bb519db72937dda0655c5e",
    "8eb9f1e": "8eb9f1e272b2fa774807296ec48f990414d11886",
}
# `python -m loopbot`, which also writes down the file of each of loopbot's modules that it loaded.
LAUNCHER = """
import runpy, sys
log = sys.argv.pop(1)
try:
    runpy.run_module("loopbot", run_name="__main__")
finally:
    with open(log, "w") as files:
        for name, module in sys.modules.items():
            if name.partition(".")[0] == "loopbot":
                print(module.__file__, file=files)
"""


@pytest.fixture(scope="module", params=[pytest.param("66f62a9", marks=pytest.mark.long), "8eb9f1e"])
def release(request, tmp_path_factory):
    """A folder with the released package, and the files that its wheel carries."""
    commit = RELEASES[request.param]
    if subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode:
        needs.missing(f"needs commit {request.param}, which a shallow clone lacks")
    folder = tmp_path_factory.mktemp(f"release-{request.param}-")
    archive = subprocess.check_output(
        ["git", "archive", commit, "loopbot", "ci-templates", "hooks"], cwd=ROOT
    )
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


@pytest.fixture
def released(release, world):
    """`world.loopbot`, but a process of the released code."""

    world.usual_limits = {}  # the first release knows no `mutant_minutes`

    def loopbot(*arguments):
        log = world.folder / "modules"
        log.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, log, *arguments],
            cwd=world.checkout,
            env=os.environ | world.env | {"PYTHONPATH": str(release)},
            capture_output=True,
            text=True,
        )
        loaded = [Path(line) for line in log.read_text().splitlines()]
        assert release / "loopbot/cli/main.py" in loaded, done.stderr
        assert [file for file in loaded if not file.is_relative_to(release)] == []
        return Ran(done.returncode, done.stdout, done.stderr)

    return loopbot


def states(loopbot):
    return {item["title"]: item["state"] for item in json.loads(loopbot("status", "--json").out)}


def threads(world):
    """Issues, by their titles."""
    return {issue.title: issue.ref for issue in world.site.issues()}


def leave_work_in_every_state(world, loopbot):
    site, model = world.site, world.model

    def run(*arguments, code=0):
        ran = loopbot("run", "--json", *arguments)
        assert ran.code == code, ran.err
        return ran.receipt

    def then_the_push_fails(request):
        site.server.fail("POST", "git-receive-pack", 403, times=2)
        return approve(request)

    world.start("reviewed", "asking", "stuck", "kept", limits={"attempts": 2, "open_prs": 9})
    assert run()["outcome"] == "shipped"
    model.script(planner=[call("ask_human", question="Which colour?")])
    assert run()["outcome"] == "waiting"
    model.script(builder=[bash("echo no > src/old.txt"), finish("stuck"), finish("stuck")] * 2)
    assert run(code=1)["outcome"] == "stuck"
    planned = site.open_issue("operator", "Add planned")
    site.label("operator", planned)
    planned_item = run()["item"]
    model.script(evaluator=[then_the_push_fails])
    assert run(code=3)["commit"] is None

    # Two replies are promised. The first is made but seems to fail, so the second is never tried.
    site.say("operator", planned, "/loop status")
    site.say("operator", planned, "/loop help")
    site.server.fail("POST", r"/comments$", 502, after_effect=True)
    assert loopbot("run", "--item", planned_item).code == 3


def undelivered(world):
    return {event["id"] for event in world.events("intent")} - {
        each["id"] for each in world.events("delivered")
    }


@pytest.mark.long
def test_work_that_the_release_left_in_any_state_is_carried_on(world, released):
    site, model = world.site, world.model
    leave_work_in_every_state(world, released)
    left = {
        "Add reviewed": "waiting",
        "Add asking": "waiting",
        "Add stuck": "stuck",
        "Add planned": "waiting",
        "Add kept": "queued",
    }
    assert states(released) == states(world.loopbot) == left
    thread, (reviewed,) = threads(world), site.pulls()
    said = world.bot_said(thread["Add planned"])
    assert len(undelivered(world)) == 2 and "needs a go-ahead on rev-1" in said[-1]

    # The kept work costs nothing more, and of the two replies only the missing one is made.
    model.requests.clear()
    receipt = world.run()
    assert (receipt["title"], receipt["tier"], model.requests) == ("Add kept", "V2", [])
    *before, reply = world.bot_said(thread["Add planned"])
    assert before == said and reply.startswith("| Command |")
    assert world.run()["outcome"] == "idle"

    site.say("operator", thread["Add planned"], "/loop go")
    assert world.run()["title"] == "Add planned" and not model.asked("planner")
    assert "rev-1, approved by @operator" in site.pulls()[-1].body

    site.say("operator", thread["Add asking"], "Blue.")
    assert world.run()["title"] == "Add asking"
    brief = model.asked("planner")[0].brief
    assert "Which colour?" in brief and "operator: Blue." in brief

    site.say("operator", thread["Add stuck"], "/loop retry")
    assert world.run()["title"] == "Add stuck"

    first = world.heads()[reviewed.branch]
    site.review("operator", reviewed.ref, "Add a second line.", path="src/reviewed.txt", line=1)
    receipt = world.run()
    world.fetch()
    assert receipt["step"] == "revise" and world.git("rev-parse", f"{receipt['commit']}^") == first
    site.merge(reviewed.ref)
    world.run("--until-idle")
    assert world.read("src/reviewed.txt") == "ok\nrevised"
    assert "- [x] Add reviewed" in world.read(".loop/BACKLOG.md")

    assert states(world.loopbot) == dict.fromkeys(left, "waiting") | {"Add reviewed": "done"}
    assert [(pull.title, pull.state, pull.body.split()[0]) for pull in site.pulls()] == [
        ("feat: add reviewed", "merged", "**V2-verified**"),
        *(
            (f"feat: add {name}", "open", "**V2-verified**")
            for name in ("kept", "planned", "asking", "stuck")
        ),
    ]
    assert [issue.ref for issue in site.issues()] == list(thread.values()) and not undelivered(world)
    comments = Counter(
        (each.ref, body.partition("<!--")[0])
        for each in (*site.issues(), *site.pulls())
        for body in world.bot_said(each.ref)
    )
    assert set(comments.values()) == {1}


def stories(key, **fields):
    return json.dumps({key: [{"id": "T1", "title": "Add alpha", **fields}]}, indent=2)


CARD = "---\nid: task-1\ntitle: Add alpha\nstatus: To Do\ncreated_date: '2026-01-01'\n---\n"
GORMES = {"phases": {"1": {"subphases": {"1.A": {"items": [{"name": "Add alpha", "status": "planned"}]}}}}}
# Each has a task whose brief names alpha first, as either release reads it.
IN_FLIGHT = {
    "Markdown": ("BACKLOG.md", "## NOW\n- [x] Add alpha\n- [ ] Add alpha\n"),
    "Kiro": (
        ".kiro/specs/a/tasks.md",
        "# Plan\n\n- [ ] 1. Add alpha\n  - [ ] 1.1 Add alpha there\n    - _Requirements: 1_\n",
    ),
    "spec-kit": ("specs/001-a/tasks.md", "## Phase 1\n\n- [ ] T001 [P] Add alpha\n"),
    "spec-kit with headings": (
        "specs/001-a/tasks.md",
        "## Phase 1\n\n### T001: Add alpha first\n\n- [ ] Add alpha\n",
    ),
    "OpenSpec": ("openspec/changes/a/tasks.md", "## 1. Work\n\n- [ ] 1.1 Add alpha\n"),
    "Ralph": ("prd.json", stories("userStories", priority=1, passes=False)),
    "Hermes": (".hermes-loop/tasks.json", stories("items", status="pending")),
    "Gormes": ("progress.json", json.dumps(GORMES, indent=2)),
    "Task Master": (
        ".taskmaster/tasks/tasks.json",
        json.dumps({"master": {"tasks": [{"id": 1, "title": "Add alpha", "status": "pending"}]}}, indent=2),
    ),
    "Backlog.md": ("backlog/tasks/task-1 - Add-alpha.md", CARD),
}


@pytest.mark.sampled
@pytest.mark.parametrize("layout", IN_FLIGHT)
def test_a_task_in_flight_goes_on_with_no_model_call(world, release, released, layout):
    path, text = IN_FLIGHT[layout]
    is_the_first = "66f62a9" in release.name
    setting = "backlog/tasks" if layout == "Backlog.md" else path
    world.start(files={path: text}, backlog=setting)
    world.model.script(planner=[restate()], builder=[make(), finish()], evaluator=[approve])
    ran = released("run", "--json")
    if is_the_first and layout in ("Task Master", "Backlog.md"):
        assert ran.code == 2  # it could not read these, so it left nothing
        return
    assert ran.receipt["outcome"] == "shipped", ran.err
    if path.endswith("tasks.md"):  # as a team does once it can name all of its specs
        settings = yaml.safe_load(world.read(".loop/config.yml"))
        glob = re.sub(r"[^/]+/tasks.md", "*/tasks.md", path)
        world.push({".loop/config.yml": yaml.safe_dump(settings | {"backlog": glob})})
    world.model.requests.clear()
    world.model.otherwise = None

    world.run("--until-idle")
    (pull,) = world.site.pulls()
    assert pull.state == "open" and not world.bot_said(pull.ref)
    world.site.merge(pull.ref)
    assert world.run("--dry-run")["step"] == "idle" and not world.model.requests


def section(page, title):
    return page.partition(f"\n{title}:\n")[2].partition("\n\n")[0]


def interface(loopbot, *command):
    """What `--help` offers of a command and of those below it, a line each: `verify --tier v2`."""
    ran = loopbot(*command, "--help")
    assert ran.code == 0, ran.err
    name = " ".join(("loopbot", *command))
    offered = {name, ran.out.partition("\n")[0]}  # the usage line has the arguments
    for flags, value in re.findall(
        r"(?m)^  (-\S+(?:(?:,| /) -\S+)*)(?: (\S+))?", section(ran.out, "Options")
    ):
        choices = value.strip("[]").split("|") if value.startswith("[") else ["VALUE" if value else ""]
        for flag in re.findall(r"-[\w-]+", flags):
            offered |= {f"{name} {flag} {choice}".strip() for choice in choices}
    for below in re.findall(r"(?m)^  (\w\S*)", section(ran.out, "Commands")):
        offered |= interface(loopbot, *command, below)
    return offered


def test_every_command_flag_and_choice_is_still_there(world, released):
    world.start()
    promised = interface(released)
    assert promised >= {
        "loopbot --version",
        "loopbot run --until-idle",
        "loopbot run --forge gitea",
        "loopbot backlog validate --file VALUE",
        "Usage: loopbot say [OPTIONS] ITEM TEXT",
    }
    assert promised - interface(world.loopbot) == set()


def fields(value, path=""):
    """The path of every field, at any depth: `.commands[].exit`."""
    if isinstance(value, list):
        return {field for each in value for field in fields(each, f"{path}[]")}
    if isinstance(value, dict):
        return {
            field
            for key, each in value.items()
            for field in (f"{path}.{key}", *fields(each, f"{path}.{key}"))
        }
    return set()


@pytest.mark.long
def test_every_json_field_is_still_printed(world, released):
    def printed(loopbot, *command):
        ran = loopbot(*command, "--json")
        assert ran.out, ran.err
        return fields(json.loads(ran.out))

    def compare(*command, among_them):
        promised = printed(released, *command)
        assert promised >= among_them, command
        assert promised - printed(world.loopbot, *command) == set(), command

    # A list shows its fields only if it has an entry, so one claim is caught and `verify` has a finding.
    world.start("alpha", "beta").model.script(
        builder=[bash("touch stray"), finish(), bash("rm stray"), make()]
    )
    compare("run", among_them={".outcome", ".commands[].exit", ".usage.requests"})
    compare("status", among_them={"[].state"})
    compare("report", among_them={".items[].tier", ".days[].usd", ".caught[].claim"})
    compare("backlog", "list", among_them={"[].held"})
    compare("doctor", among_them={".checks[].remedy"})
    head = world.push({"src/old.txt": None, "tests/test_old.sh": None}, world.site.pulls()[0].branch)
    world.checkout = world.clone
    compare(
        "verify", "--base", "origin/main", "--head", head, among_them={".findings[].rule", ".red_green.tests"}
    )
