"""`bookkeeping: separate`: pull requests hold the change alone, and one more carries the records."""

import json
import random

import pytest
import yaml

from tests.rig import needs
from tests.rig.crash import Killer
from tests.rig.projects import NO_MUTANTS
from tests.rig.world import SETTINGS, backlog_of, finish, honest, restate

BACKLOG, MEMORY = ".loop/BACKLOG.md", ".loop/MEMORY.md"


def learning(request):
    """Each change teaches a lesson, and so would write to MEMORY.md."""
    answer = honest(request)
    if answer.get("name") == "finish":
        name = answer["input"]["subject"].split()[-1]
        return finish(name, lessons=[f"Mind {name}."])
    return answer


@pytest.fixture
def separate(open_world):
    def start(*tasks, forge="github", **settings):
        world = open_world(forge)
        world.model.otherwise = learning
        return world.start(*tasks, **{"bookkeeping": "separate"} | settings)

    return start


def pull_of(world, name):
    return [each for each in world.site.pulls() if name in each.branch][-1]


def rolling(world):
    return [each for each in world.site.pulls() if "bookkeeping" in each.branch and each.state == "open"]


def changed_by(world, pull):
    world.fetch()
    return world.git("diff", "--name-only", f"origin/main...origin/{pull.branch}").split()


def switch_to(world, bookkeeping):
    settings = SETTINGS | {"bookkeeping": bookkeeping, "limits": NO_MUTANTS}
    world.push({".loop/config.yml": yaml.safe_dump(settings)})


def assert_all_recorded_once(world, *names):
    assert not rolling(world) and "[ ]" not in world.read(BACKLOG)
    assert sorted(world.read(MEMORY).splitlines()[2:]) == sorted(f"- Mind {name}." for name in names)
    assert len(world.git("ls-tree", "--name-only", "origin/main:.loop/journal").split()) == len(names)


@pytest.mark.sampled
@pytest.mark.parametrize("forge", ["github", "gitlab", "local"])
@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
@pytest.mark.long
def test_two_merge_as_they_are_and_one_more_records_both(separate, forge, method):
    world = separate("alpha", "beta", forge=forge)
    world.run("--until-idle")
    alpha, beta = world.site.pulls()
    assert changed_by(world, alpha) == ["src/alpha.txt", "tests/test_alpha.sh"]
    before = world.heads()[beta.branch]

    world.site.merge(alpha.ref, method)
    assert world.run()["step"] == "idle" and world.heads()[beta.branch] == before
    world.site.merge(beta.ref, method)
    assert world.run()["step"] == "idle"
    (records,) = rolling(world)
    assert "2 merged changes" in records.body and records.body.count("Records only") == 1
    assert all(path.startswith(".loop/") for path in changed_by(world, records))

    world.site.merge(records.ref, method)
    assert world.run()["step"] == "idle"
    assert_all_recorded_once(world, "alpha", "beta")
    assert len(world.model.asked("planner")) == 2
    assert '"merged": 2' in world.loopbot("report", "--json").out


@pytest.mark.long
def test_three_are_approved_together_and_merged_in_turn_under_giteas_strictest_rules(separate):
    names = ("alpha", "beta", "gamma")
    world = separate(*names, forge="gitea")
    site = world.site
    world.env["LOOPBOT_SIGNING_KEY"] = site.signing_key().read_text()
    site.protect()
    world.run("--until-idle")
    pulls = site.pulls()
    approved = {pull.branch: world.heads()[pull.branch] for pull in pulls}
    for pull in pulls:
        site.approve("operator", pull.ref)

    for pull in pulls:
        assert (world.heads()[pull.branch], site.approvers(pull.ref)) == (approved[pull.branch], ["operator"])
        site.merge(pull.ref)
        assert world.run()["step"] == "idle"

    (records,) = rolling(world)
    assert site.is_verified(world.heads()["loopbot-ledger"])
    site.approve("operator", records.ref)
    site.merge(records.ref)
    assert world.run()["step"] == "idle"
    assert_all_recorded_once(world, *names)
    assert [each["step"] for each in world.events("claimed")] == ["plan"] * 3


def test_a_tick_and_a_lesson_count_from_the_merge_and_no_limit_counts_the_records(separate):
    waits = {BACKLOG: backlog_of("alpha", "beta") + "  - After: Add alpha\n"}
    world = separate(files=waits, limits={"open_prs": 1})
    world.run()
    world.site.merge(pull_of(world, "alpha").ref)
    assert world.run()["title"] == "Add beta"
    assert "Mind alpha." in world.model.asked("planner")[-1].brief
    assert rolling(world) and "[x]" not in world.read(BACKLOG)
    world.checkout = world.clone
    assert [task["done"] for task in json.loads(world.loopbot("backlog", "list", "--json").out)] == [
        True,
        False,
    ]


@pytest.mark.sampled
def test_task_masters_milestones_wait_for_numbers_that_nobody_else_has(separate):
    path, alpha = ".taskmaster/tasks/tasks.json", {"id": 1, "title": "Add alpha", "status": "pending"}
    world = separate(backlog=path, files={path: json.dumps({"master": {"tasks": [alpha]}}, indent=2)})
    world.model.script(planner=[restate(milestones=["Add alpha first", "Add beta", "Add gamma"])])
    world.run()
    world.site.merge(pull_of(world, "task-1").ref)
    assert world.run()["step"] == "idle"
    theirs = {"id": 2, "title": "Add omega", "status": "done"}
    world.push({path: json.dumps({"master": {"tasks": [alpha, theirs]}}, indent=2)})
    world.run()
    world.site.merge(rolling(world)[0].ref)
    assert sorted(task["id"] for task in json.loads(world.read(path))["master"]["tasks"]) == [1, 2, 3, 4]
    assert world.run("--dry-run")["detail"].startswith("dry run: would plan task-4")


@pytest.mark.sampled
def test_milestones_in_another_tools_tasks_json_do_not_wait(separate):
    path, alpha = ".hermes-loop/tasks.json", {"id": "T1", "title": "Add alpha", "status": "pending"}
    world = separate(backlog=path, files={path: json.dumps({"items": [alpha]}, indent=2)})
    world.model.script(planner=[restate(milestones=["Add alpha first", "Add beta", "Add gamma"])])
    world.run()
    world.site.merge(pull_of(world, "t1").ref)
    assert world.run()["title"] == "Add beta"


def test_a_glob_whose_changes_are_all_archived_is_a_finished_backlog(separate):
    archived = {"openspec/changes/archive/2026-01-01-a/tasks.md": "## 1. A\n- [x] 1.1 Add alpha\n"}
    world = separate(backlog="openspec/changes/*/tasks.md", files=archived)
    assert (world.run()["step"], world.loopbot("backlog", "list").code) == ("idle", 0)


@pytest.mark.sampled
@pytest.mark.parametrize("then", ["separate", "commit"])
def test_a_milestone_that_is_only_on_the_ledger_is_worked_and_ticked(separate, then):
    world = separate("alpha")
    world.model.script(planner=[restate(milestones=["Add alpha first", "Add beta"])])
    world.run()
    world.site.merge(pull_of(world, "alpha").ref)
    switch_to(world, then)
    assert world.run()["title"] == "Add beta"
    world.site.merge(pull_of(world, "beta").ref)
    world.run()
    world.site.merge(rolling(world)[0].ref)
    assert world.run()["step"] == "idle"
    assert_all_recorded_once(world, "alpha", "beta")


@pytest.mark.sampled
@pytest.mark.parametrize(("first", "then"), [("commit", "separate"), ("separate", "commit")])
@pytest.mark.long
def test_switching_with_work_in_flight_loses_nothing(separate, first, then):
    names = ("alpha", "beta", "gamma", "delta")
    world = separate(*names, bookkeeping=first)
    world.run("--until-idle")
    world.site.merge(pull_of(world, "alpha").ref)
    world.run("--dry-run")
    switch_to(world, then)
    world.run("--until-idle")
    assert (BACKLOG in changed_by(world, pull_of(world, "delta"))) == (then == "commit")
    while still_open := [each for each in world.site.pulls() if each.state == "open"]:
        world.site.merge(still_open[-1].ref)
        world.run("--until-idle")
    assert_all_recorded_once(world, *names)
    assert len(world.model.asked("planner")) == 4


@pytest.fixture
def one_recorded(separate):
    """Alpha is merged, and in the rolling pull request. Beta's is open."""
    world = separate("alpha", "beta")
    world.run("--until-idle")
    world.site.merge(pull_of(world, "alpha").ref)
    world.run()
    return world


def merge_beta(world):
    world.site.merge(pull_of(world, "beta").ref)
    assert world.run()["step"] == "idle"
    (records,) = rolling(world)
    return records


def an_edit_to_the_records_stays(world):
    world.push({MEMORY: "# Memory\n\n- Put better.\n"}, rolling(world)[0].branch)
    world.push({BACKLOG: backlog_of("alpha", "beta").replace("alpha\n", "alpha\n  - Accept: it is there\n")})
    assert world.read(MEMORY, merge_beta(world).branch).endswith("- Put better.\n- Mind beta.")


def an_amended_commit_stays(world):
    branch = rolling(world)[0].branch
    world.push({MEMORY: "# Memory\n\n- Put better.\n"}, branch)
    world.git("reset", "--soft", "HEAD^")
    world.git("commit", "--amend", "--no-edit")
    world.git("push", "--force", "origin", f"HEAD:{branch}")
    world.run()
    merge_beta(world)
    world.run()
    assert world.read(MEMORY, branch).endswith("- Put better.\n- Mind beta.")


def one_of_two_reverted_is_not_ticked_even_by_a_rebase(world):
    merge_beta(world)
    world.revert()
    world.run()
    (records,) = rolling(world)
    world.site.merge(records.ref, "rebase")
    assert "- [x] Add alpha\n- [ ] Add beta" in world.read(BACKLOG)


def a_conflict_with_the_base_is_recomputed(world):
    world.push({BACKLOG: backlog_of("alpha", "beta").replace("alpha\n", "alpha\n  - Accept: it is there\n")})
    world.run()
    world.site.merge(rolling(world)[0].ref)
    assert "- [x] Add alpha\n  - Accept: it is there\n- [ ] Add beta" in world.read(BACKLOG)


def closed_it_comes_again_only_with_the_next_merge(world):
    world.site.close("operator", rolling(world)[0].ref)
    assert (world.run()["step"], world.run()["step"], rolling(world)) == ("idle", "idle", [])
    assert "[ ]" not in world.read(BACKLOG, merge_beta(world).branch)


def a_reverted_change_is_not_ticked_nor_built_again_unasked(world):
    world.revert()
    assert (world.run()["step"], rolling(world)) == ("idle", [])
    assert "has been taken back" in world.bot_said(world.site.issues()[0].ref)[-1]
    assert "- [ ] Add alpha\n- [x] Add beta" in world.read(BACKLOG, merge_beta(world).branch)


def an_older_head_merged_leaves_the_rest_owed(world):
    older = world.heads()[rolling(world)[0].branch]
    merge_beta(world)
    world.push({})
    world.git("merge", "--no-edit", older)
    world.git("push", "origin", "HEAD:main")
    world.run()
    world.site.merge(rolling(world)[0].ref)
    world.run()
    assert_all_recorded_once(world, "alpha", "beta")


def a_task_unticked_afterwards_is_new_work(world):
    world.site.merge(rolling(world)[0].ref)
    world.run()
    world.push({BACKLOG: backlog_of("alpha", "beta"), "src/alpha.txt": "ok\n"})
    assert "would plan add-alpha" in world.run("--dry-run")["detail"]


def an_entry_struck_from_the_journal_does_not_come_back(world):
    (records,) = rolling(world)
    world.push({path: None for path in changed_by(world, records) if "journal" in path}, records.branch)
    world.site.merge(records.ref)
    assert (world.run()["step"], rolling(world)) == ("idle", [])


def moving_the_new_files_is_no_revert(world):
    world.push({"src/alpha.txt": None, "tests/test_alpha.sh": None, "lib/alpha.txt": "ok!\n"})
    assert "[ ]" not in world.read(BACKLOG, merge_beta(world).branch) and not world.site.issues()


def after_a_change_of_base_it_still_goes_where_it_went(world):
    world.git("push", "origin", "HEAD:refs/heads/develop")
    world.push(
        {".loop/config.yml": yaml.safe_dump(SETTINGS | {"base": "develop", "bookkeeping": "separate"})}
    )
    world.run()
    world.site.merge(rolling(world)[0].ref)
    world.run()
    assert "[x] Add alpha" in world.read(BACKLOG) and not world.site.issues()
    assert [each.base for each in rolling(world)] == ["develop"]


def code_on_its_branch_gets_no_status(world):
    branch = rolling(world)[0].branch
    theirs = world.push({"src/old.txt": "changed\n"}, branch)
    merge_beta(world)
    assert (world.heads()[branch], world.site.status(theirs)) == (theirs, None)


@pytest.mark.sampled
@pytest.mark.parametrize(
    "case",
    [
        an_edit_to_the_records_stays,
        an_amended_commit_stays,
        one_of_two_reverted_is_not_ticked_even_by_a_rebase,
        a_conflict_with_the_base_is_recomputed,
        closed_it_comes_again_only_with_the_next_merge,
        a_reverted_change_is_not_ticked_nor_built_again_unasked,
        an_older_head_merged_leaves_the_rest_owed,
        a_task_unticked_afterwards_is_new_work,
        an_entry_struck_from_the_journal_does_not_come_back,
        moving_the_new_files_is_no_revert,
        after_a_change_of_base_it_still_goes_where_it_went,
        code_on_its_branch_gets_no_status,
    ],
)
@pytest.mark.long
def test_what_people_do_to_the_rolling_pull_request(one_recorded, case):
    case(one_recorded)


MOMENTS = 46  # two for each write; a test below keeps this true
SAMPLE = range(MOMENTS) if needs.FULL else sorted(random.Random(4).sample(range(MOMENTS // 2, MOMENTS), 2))


def play(world, killer, later):
    def run():
        while (step := killer.run()) != "idle":
            if step is None:
                later(3600)  # the dead job's claim and its writes expire

    run()
    for name in ("alpha", "beta", "bookkeeping"):
        world.site.merge(pull_of(world, name).ref)
        run()


@pytest.mark.long
def test_the_sweep_covers_every_write(separate, later):
    world = separate("alpha", "beta")
    play(world, killer := Killer(world), later)
    assert killer.moments == MOMENTS


@pytest.mark.parametrize("moment", SAMPLE)
@pytest.mark.long
def test_a_crash_doubles_nothing_and_loses_nothing(separate, later, moment):
    world = separate("alpha", "beta")
    play(world, killer := Killer(world, at=moment), later)
    assert killer.moments > moment
    assert [each.state for each in world.site.pulls()] == ["merged"] * 3
    assert_all_recorded_once(world, "alpha", "beta")
    promised, made = (sorted(each["id"] for each in world.events(kind)) for kind in ("intent", "delivered"))
    assert promised == made
