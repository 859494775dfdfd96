"""Real processes racing on real Gitea."""

from collections import Counter

import pytest

from tests.rig import needs

JOBS = 8 if needs.FULL else 4


def race(world, *arguments):
    for job in [world.spawn("run", *arguments) for _ in range(JOBS)]:
        err = job.communicate()[1]
        assert job.returncode == 0, err


def test_racing_jobs_build_one_task_once(open_world):
    world = open_world("gitea").start("alpha", limits={"active": JOBS})
    race(world)
    assert (len(world.site.pulls()), len(world.model.asked("planner")), len(world.events("claimed"))) == (
        1,
        1,
        1,
    )


@pytest.mark.long
def test_parallel_jobs_build_each_task_once_and_keep_to_the_limit(open_world):
    names = [f"f{number}" for number in range(JOBS)]
    world = open_world("gitea").start(*names, limits={"active": JOBS // 2, "open_prs": JOBS})
    race(world, "--until-idle")

    assert sorted(pull.title for pull in world.site.pulls()) == [f"feat: add {name}" for name in names]
    assert set(Counter(event["item"] for event in world.events("claimed")).values()) == {1}
    running = most = 0
    for event in world.events("claimed", "concluded"):
        running += 1 if event["type"] == "claimed" else -1
        most = max(most, running)
    assert 1 < most <= JOBS // 2
