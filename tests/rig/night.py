"""A world with a merge policy, an evaluator that backs its word with commands, and CI."""

from tests.rig.model import call
from tests.rig.world import approve, honest, name_of_its_task

AT_ONCE = {"wait_minutes": 0}


def thorough(request):
    if request.role != "evaluator":
        return honest(request)
    name = name_of_its_task(request)
    rulings = approve(request)["input"]["criteria"]
    return call("verdict", criteria=[each | {"check": f"grep -q ok src/{name}.txt"} for each in rulings])


def start(world, *tasks, merge=AT_ONCE, **settings):
    world.start(*tasks, merge=merge, **settings).model.otherwise = thorough
    return world


def open_pulls(world):
    return [each for each in world.site.pulls() if each.state == "open"]


def run_ci(world, state="passed"):
    heads = world.heads()
    for pull in open_pulls(world):
        world.site.set_check(heads[pull.branch], "ci", state)


def states(world):
    return [each.state for each in world.site.pulls()]


def dashboard(world):
    (issue,) = [each for each in world.site.issues() if each.title == "loopbot dashboard"]
    return issue


def unproved_merges(world):
    """By git alone: the merges that the ledger lays to the policy, and whose tree never stood on the base."""
    world.fetch()
    trees = world.git("log", "--first-parent", "--format=%T", f"origin/{world.default_branch}").split()
    published = [each["delivery"] for each in world.events("published")]
    proved = {each["head"] for each in published if each["proof"]}
    # A later fast-forward may have left an earlier tip off that line.
    tips = {each["base"] for each in published if each["target"] == world.default_branch}
    tips |= {each["base"] for each in world.events("merging")}
    heads = [each["change"]["head"] for each in world.events("merged") if each["by_policy"]]
    return [
        head
        for head in heads
        if head not in proved or not (head in tips or world.git("rev-parse", f"{head}^{{tree}}") in trees)
    ]
