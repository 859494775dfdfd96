from contextlib import suppress

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from loopbot.backlog.files import Backlogs
from loopbot.backlog.roadmap import render
from loopbot.core.errors import UsageError
from tests.backlog.samples import BOARD, EVERY_FORMAT, KIRO, SPEC_KIT, TASK_MASTER, dump, read
from tests.rig import needs

sweep = settings(max_examples=500 if needs.FULL else 100)

WORDS = [
    "a",
    "b",
    "é",
    "Fix it.",
    "`c`",
    "`",
    "**d**",
    "[human]",
    "[blocked:hw]",
    "(P1)",
    "T1:",
    "—",
    "\\",
    "<b>",
]
phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join)
LINES = [
    *(
        "- {}",
        "- [ ] {}",
        "* [X] {}",
        "1. {}",
        "-\n  {}",
        "  - {}",
        "    - Accept: {}",
        "  - After: {}",
        "  {}",
    ),
    *("", "{}", "# Plan", "## NOW", "Later\n---", "## PROPOSED", "## Done", "## Notes", "### {}", "> - {}"),
    *("## {} — pending", "### [ ] {}", "```\n- [ ] {}\n```", "<!-- {} -->"),
]
markdown = st.builds(
    lambda lines, end: "\n".join(lines).replace("\n", end),
    st.lists(st.builds(str.format, st.sampled_from(LINES), phrases), max_size=10),
    st.sampled_from(["\n", "\r\n"]),
)
samples = st.sampled_from(list(EVERY_FORMAT.values()))
of_tools = st.sampled_from([KIRO, SPEC_KIT, dump(TASK_MASTER), *BOARD.values()])
model_text = st.one_of(st.text(), phrases, phrases.map(lambda text: f"Long start — {text} {'word ' * 30}"))


@st.composite
def damaged(draw):
    data = draw(st.one_of(samples, of_tools)).encode()
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.integers(0, 30)) :]


@st.composite
def open_tasks(draw):
    data = draw(st.one_of(markdown, markdown.map("## NOW\n- First\n".__add__), samples)).encode()
    candidates = []
    with suppress(UsageError):
        candidates = [task for task in read(data).tasks if not task.done]
    assume(candidates)
    return data, draw(st.sampled_from(candidates))


def states(data):
    return {
        task.id: (task.done, task.tags, task.accept, task.scope, task.verify) for task in read(data).tasks
    }


@sweep
@given(st.one_of(st.binary(), damaged(), markdown.map(str.encode)))
def test_any_bytes_are_read_or_refused(data):
    with suppress(UsageError):
        backlog = Backlogs({"plan": data})
        assert len({task.id for task in backlog.tasks}) == len(backlog.tasks)
        assert render(backlog) == render(Backlogs({"plan": data}))


@sweep
@given(open_tasks())
def test_a_tick_touches_only_its_task(case):
    data, task = case
    after = read(data).tick(task.id)
    kept_tags = tuple(tag for tag in task.tags if tag != "blocked:hw")
    assert states(after) == {**states(data), task.id: (True, kept_tags, *states(data)[task.id][2:])}
    assert len(after.splitlines()) == len(data.splitlines())
    assert read(after).tick(task.id) == after
    assert read(data).tick("no-such-task") == data


@sweep
@given(open_tasks())
def test_a_tag_holds_only_its_task_until_the_tick(case):
    data, task = case
    after = read(data).tag(task.id, "blocked:proof")
    before, now = states(data), states(after)
    assert set(now.pop(task.id)[1]) == set(before.pop(task.id)[1]) - {"blocked:hw"} | {"blocked:proof"}
    assert now == before
    assert read(after).tag(task.id, "blocked:proof") == after
    assert states(read(after).tick(task.id)) == states(read(data).tick(task.id))


@sweep
@given(open_tasks(), st.lists(model_text.map("x".__add__), min_size=2, max_size=4))
def test_a_split_leaves_one_milestone_to_do_next(case, milestones):
    data, task = case
    assume(task.actionable and all(problem.advice for problem in read(data).problems()))
    assume([other.title for other in read(data).tasks].count(task.title) == 1)
    after = read(data).split(task.id, milestones)
    others = states(data)
    del others[task.id]
    assert others.items() <= states(after).items()
    new = [other for other in read(after).tasks if other.id not in others]
    assert len(new) == len(milestones)
    assert sum(other.done for other in new) == sum(other.actionable for other in new) == 1
    assert (task.accept, task.verify) in [(other.accept, other.verify) for other in new if not other.done]
    assert all(problem.advice for problem in read(after).problems())


@sweep
@given(markdown.map("## NOW\n- First\n".__add__), st.lists(model_text, max_size=3))
def test_proposals_are_held_and_made_once(text, titles):
    after = read(text).propose(titles)
    assert states(text).items() <= states(after).items()
    proposed = [task for task in read(after).tasks if task.id not in states(text)]
    assert bool(proposed) == (after != read(text).propose([]))
    assert not any(task.actionable for task in proposed)
    assert read(after).propose(titles) == after
