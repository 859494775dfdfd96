"""The choice of the next step, as tables. A situation is a ledger's events and what a look around found."""

import pytest

from tests.rig.situation import (
    DAY,
    NOW,
    Situation,
    checked,
    claimed,
    events,
    found,
    in_review,
    noted,
    planned,
    queued,
    spent,
    task,
)

APPROVED = events.Approved(item="a", rev=1, digest="", by="operator")
QUESTION = events.Waiting(item="a", on="answer", why="Which?")
STUCK = events.Waiting(item="a", on="stuck", why="It failed.")
STOPPED = events.Waiting(item="a", on="retry", why="Stopped.")
CONFIRMED = events.Confirmed(item="a", by="operator", digest="diff")
PAUSED = events.Paused(item="a", kept=None, at_limit=True)
NOTHING = "no task is left to start, and no issue is queued"


def revised(head):
    return events.Revised(item="a", head=head, notes_read=0, for_checks=True)


def table(rows):
    return pytest.mark.parametrize(("situation", "expected"), rows.values(), ids=list(rows))


# fmt: off
@table({
    "a task": (
        Situation(task("a"), task("b")),
        "plan a: it is the top task in the backlog [new task, model, gates, pull]"),
    "a task below a held and a done one": (
        Situation(task("x", held="tagged [human]"), task("y", done=True), task("a")),
        "plan a: it is the top task in the backlog [new task, model, gates, pull]"),
    "a task that needs a go-ahead": (
        Situation(task("a"), approval="always"),
        "plan a: it is the top task in the backlog [new task, model, gates]"),
    "a task that was ticked and is open again": (
        Situation(*in_review("a"), events.Merged(item="a", ticked=True), task("a")),
        "plan a: it is the top task in the backlog [new task, model, gates, pull]"),
    "a started task": (Situation(queued("a"), task("a")), "plan a: it is queued [model, gates, pull]"),
    "a started task that needs a go-ahead": (
        Situation(queued("a"), approval="always"), "plan a: it is queued [model, gates]"),
    "an issue": (Situation(queued("a", "issue")), "plan a: it is queued [model, gates]"),
    "a request, which is its own go-ahead": (
        Situation(queued("a", "request", "Add it"), approval="always"), "plan a: it is queued [model, gates, pull]"),
    "an answer": (
        Situation(queued("a", "issue"), QUESTION, noted("a")), "plan a: there is feedback [model, gates]"),
    "feedback on a plan": (Situation(*planned("a"), noted("a")), "plan a: there is feedback [model, gates]"),
    "a go-ahead": (Situation(*planned("a"), APPROVED), "build a: rev-1 is approved [model, gates, pull]"),
    "a retry": (
        Situation(*planned("a"), APPROVED, STUCK, events.Resumed(item="a")),
        "build a: rev-1 is approved [model, gates, pull]"),
    "a fix that missed the merge of its task": (
        Situation(*in_review("a"), events.Merged(item="a", lost_fix=True), task("a", done=True)),
        "build a: rev-1 is approved [model, gates, pull]"),
    "a request with no text": (Situation(queued("a", "request")), "verify a: its tier was asked for []"),
    "a repair": (Situation(queued("a", "repair")), "repair a: the default branch is red [model, gates]"),
    "a sweep": (
        Situation(task("a", done=True), sweep=True),
        "sweep sweep-current: no task is actionable [new sweep, model, gates]"),
    "a sweep of code that has changed": (
        Situation(events.Swept(fingerprint="earlier"), sweep=True),
        "sweep sweep-current: no task is actionable [new sweep, model, gates]"),
    "an unfinished sweep": (
        Situation(queued("a", "sweep")), "sweep a: an earlier sweep did not finish [model, gates]"),
    "review feedback": (
        Situation(*in_review("a"), noted("a"), found("a")), "revise a: it has review feedback [model, gates]"),
    "review feedback on a task that is held": (
        Situation(*in_review("a"), noted("a"), found("a"), task("a", held="tagged [human]")),
        "revise a: it has review feedback [model, gates]"),
    "failing checks": (
        Situation(*in_review("a"), found("a", failing=True)), "revise a: its checks fail [model, gates]"),
    "failing checks, with one round left": (
        Situation(*in_review("a"), revised("first"), revised("second"), found("a", failing=True)),
        "revise a: its checks fail [model, gates]"),
    "a failing proof": (
        Situation(*in_review("a", proof="failed"), found("a")), "revise a: its checks fail [model, gates]"),
    "a conflict in the code": (
        Situation(*in_review("a"), found("a", head="theirs", conflicts=[".loop/BACKLOG.md", "src/a"])),
        "refresh a: its code conflicts with the base [model, gates]"),
    "a person's commit": (
        Situation(*in_review("a"), found("a", head="theirs")), "refresh a: its branch has new commits [gates]"),
    "a person's commit, while it is stuck": (
        Situation(*in_review("a"), STUCK, found("a", head="theirs")),
        "refresh a: its branch has new commits [gates]"),
    "an adopted pull request": (
        Situation(*in_review("a", proof="none"), found("a")), "refresh a: its branch has new commits [gates]"),
    "a conflict in the bookkeeping": (
        Situation(*in_review("a"), found("a", target="moved", conflicts=[".loop/BACKLOG.md"])),
        "refresh a: its bookkeeping conflicts with the base [gates]"),
    "a confirmation": (
        Situation(*in_review("a", proof="held"), CONFIRMED, found("a")), "refresh a: a person confirmed it [gates]"),
})
def test_each_step_and_what_it_takes(situation, expected):
    step = situation.decide()
    takes = {f"new {step.new}": step.new, "model": step.calls_model, "gates": step.runs_gates, "pull": step.opens_pull}
    assert f"{step.step} {step.item}: {step.why} [{', '.join(name for name in takes if takes[name])}]" == expected


BY_PRIORITY = [
    ("refresh", [*in_review("refresh"), found("refresh", head="theirs")]),
    ("repair", [queued("repair", "repair")]),
    ("revise", [*in_review("revise"), noted("revise"), found("revise")]),
    ("build", [*planned("build"), events.Approved(item="build", rev=1, digest="", by="operator")]),
    ("issue", [queued("issue", "issue")]),
    ("task", [task("task")]),
    ("sweep-current", []),
]


@pytest.mark.parametrize("rank", range(len(BY_PRIORITY)), ids=[item for item, _ in BY_PRIORITY])
def test_a_step_goes_before_all_of_lower_priority_though_they_are_older(rank):
    parts = [part for _, parts in reversed(BY_PRIORITY[rank:]) for part in parts]
    assert Situation(*parts, sweep=True, open_prs=9).decide().item == BY_PRIORITY[rank][0]


@pytest.mark.parametrize("kinds", [("issue", "request", "sweep"), ("request", "sweep", "issue"), ("sweep", "issue")])
def test_plans_verifications_and_unfinished_sweeps_go_oldest_first(kinds):
    assert Situation(*(queued(kind, kind) for kind in kinds)).decide().item == kinds[0]


BUSY = [queued("b"), claimed("b")]
REPAIRING = [checked("red"), queued("r", "repair"), events.Waiting(item="r", on="answer", why="How?")]


@table({
    "another job": (Situation(*BUSY, task("a")), "1 job at work already (`limits.active`)"),
    "two other jobs": (
        Situation(*BUSY, queued("c"), claimed("c"), task("a"), active=2), "2 jobs at work already (`limits.active`)"),
    "a job whose item was closed under it": (
        Situation(*BUSY, events.Closed(item="b", state="abandoned", why=""), task("a")),
        "1 job at work already (`limits.active`)"),
    "the day's money": (
        Situation(spent(20.01), task("a")), "$20.01 of today's $25 is spent, and a run reserves $5"),
    "what a running job reserves": (
        Situation(queued("b"), claimed("b", reserved=21), task("a"), active=2),
        "$21.00 of today's $25 is spent, and a run reserves $5"),
    "the day's money, with no limit for a run": (
        Situation(spent(25), task("a"), usd_per_run=None), "$25.00 of today's $25 is spent, and a run reserves $0.01"),
    "open pull requests": (
        Situation(*in_review("b"), task("a"), open_prs=1), "1 pull request open (`limits.open_prs`)"),
    "a pull request that a job is about to open": (
        Situation(*in_review("c"), queued("b"), claimed("b", opens_pull=True), task("a"), active=2, open_prs=2),
        "2 pull requests open (`limits.open_prs`)"),
    "a red default branch": (Situation(*REPAIRING, task("a")), "the default branch is red"),
    "a red default branch, for a refresh": (
        Situation(*REPAIRING, *in_review("a"), found("a", head="theirs")), "the default branch is red"),
    "the first of several steps": (
        Situation(*REPAIRING, task("b"), *planned("a"), APPROVED), "the default branch is red"),
})
def test_what_holds_a_step_back_is_named(situation, expected):
    step = situation.decide()
    assert (step.step, step.why) == ("idle", f"a waits: {expected}")


@table({
    "a second job, where two may work": (Situation(*BUSY, task("a"), active=2), "plan"),
    "a job, once the other's claim has expired": (
        Situation(queued("a"), claimed("a"), events.Expired(item="a", run="run-a")), "plan"),
    "a run that just fits the day": (Situation(spent(20), task("a")), "plan"),
    "a run that fits but for rounding": (Situation(spent(0.1), task("a"), usd_per_run=0.2, usd_per_day=0.3), "plan"),
    "a run on a new day": (Situation(spent(25, at=NOW - DAY), task("a")), "plan"),
    "a run with no limit for the day": (Situation(spent(999), task("a"), usd_per_day=None), "plan"),
    "a step with no model, with no money": (Situation(spent(25), task("b"), queued("a", "request")), "verify"),
    "a plan that opens nothing, past a build that would": (
        Situation(*in_review("c"), *BY_PRIORITY[3][1], queued("a", "issue"), open_prs=1), "plan"),
    "a pull request, beside a job that opens none": (Situation(*BUSY, task("a"), active=2, open_prs=1), "plan"),
    "a repair, past the limit of pull requests": (
        Situation(*in_review("b"), queued("a", "repair"), open_prs=1), "repair"),
    "a repair, on a red branch": (Situation(checked("red"), queued("a", "repair")), "repair"),
    "a repair's revision, on a red branch": (
        Situation(checked("red"), *in_review("a", "repair"), noted("a"), found("a")), "revise"),
    "a task, while a repair of named tests waits": (
        Situation(checked("red", others_go_on=True), *REPAIRING[1:], task("a")), "plan"),
    "a repair of named tests, before a task": (
        Situation(checked("red", others_go_on=True), task("b"), queued("a", "repair")), "repair"),
    "a plan alone, on a red branch": (Situation(*REPAIRING, queued("a", "issue")), "plan"),
    "a verification, on a red branch": (Situation(*REPAIRING, queued("a", "request")), "verify"),
    "a task, on a branch that has changed since it was red": (
        Situation(*REPAIRING, task("a"), fingerprint="changed"), "plan"),
})
def test_what_a_limit_lets_through(situation, expected):
    step = situation.decide()
    assert (step.step, step.item) == (expected, "a")


@table({
    "nothing": (Situation(), NOTHING),
    "no backlog": (
        Situation(has_backlog=False, sweep=True),
        "there is no .loop/BACKLOG.md on the default branch, and no issue is queued"),
    "swept already": (Situation(events.Swept(fingerprint="current"), sweep=True), NOTHING),
    "no sweep while an item is open": (Situation(*planned("a"), sweep=True), f"{NOTHING}; 1 waiting"),
    "items in several states": (
        Situation(queued("a"), STUCK, *BUSY, *planned("c"), *in_review("d"), active=2),
        f"{NOTHING}; 1 stuck; 1 running; 2 waiting"),
    "a question": (Situation(queued("a"), QUESTION, task("a")), f"{NOTHING}; 1 waiting"),
    "a broken set-up": (Situation(queued("a", "setup")), f"{NOTHING}; 1 queued"),
    "a started task that is held now": (
        Situation(queued("a"), task("a", held="tagged [human]")), f"{NOTHING}; 1 queued"),
    "an abandoned task": (
        Situation(queued("a"), events.Closed(item="a", state="abandoned", why=""), task("a")), NOTHING),
    "a merged task that was never seen ticked": (
        Situation(*in_review("a"), events.Merged(item="a"), task("a")), NOTHING),
    "as many plans as may become pull requests": (
        Situation(*planned("a", "task"), task("b"), approval="always", open_prs=1), f"{NOTHING}; 1 waiting"),
})
def test_why_it_is_idle(situation, expected):
    step = situation.decide()
    assert (step.step, step.item, step.why) == ("idle", None, expected)
    assert not (step.calls_model or step.runs_gates or step.opens_pull)


LEFT_ALONE = {
    "all is well": [*in_review("a"), found("a")],
    "the base moved without a conflict": [*in_review("a"), found("a", target="moved")],
    "its bookkeeping was made on this base": [*in_review("a"), found("a", conflicts=[".loop/BACKLOG.md"])],
    "it was not found": [*in_review("a"), noted("a")],
    "its target is gone": [*in_review("a"), noted("a"), found("a", head="theirs", target="")],
    "a job has it": [*in_review("a"), noted("a"), claimed("a"), found("a", head="theirs")],
    "it was stopped": [*in_review("a"), STOPPED, noted("a"), found("a", head="theirs")],
    "it paused at a limit too often": [*in_review("a"), PAUSED, PAUSED, PAUSED, found("a", head="theirs")],
    "its conflict waits for an answer": [*in_review("a"), QUESTION, found("a", head="theirs", conflicts=["src/a"])],
    "this head's checks were answered": [*in_review("a"), revised("head"), found("a", failing=True)],
    "its rounds are used up": [*in_review("a"), *map(revised, "123"), found("a", failing=True)],
    "nobody confirmed it": [*in_review("a", proof="held"), found("a")],
    "another diff was confirmed": [
        *in_review("a", proof="held"), events.Confirmed(item="a", by="operator", digest="other"), found("a")],
    "its confirmation was applied": [*in_review("a"), CONFIRMED, found("a")],
    "it is a repair": [*in_review("a", "repair"), found("a")],
}


@pytest.mark.parametrize("parts", LEFT_ALONE.values(), ids=list(LEFT_ALONE))
def test_a_pull_request_is_left_alone(parts):
    step = Situation(*parts, active=2).decide()
    assert step.step == "idle" and step.why.startswith(NOTHING)


@table({
    "an item": (Situation(queued("b"), queued("a")), ("plan", "a", "it is queued")),
    "a task": (Situation(task("b"), task("a")), ("plan", "a", "it is the top task in the backlog")),
    "held back": (
        Situation(*BUSY, task("c"), task("a")), ("idle", None, "a waits: 1 job at work already (`limits.active`)")),
    "a waiting item": (
        Situation(task("b"), *planned("a"), task("a")), ("idle", None, "a is waiting: needs a go-ahead on rev-1")),
    "a done task": (Situation(task("b"), task("a", done=True)), ("idle", None, "a is done")),
    "a held task": (Situation(task("b"), task("a", held="after b")), ("idle", None, "a is held: after b")),
})
def test_only_the_named_item_is_considered(situation, expected):
    step = situation.decide(only="a")
    assert (step.step, step.item, step.why) == expected


@table({
    "never checked": (Situation(task("a")), True),
    "green": (Situation(checked("green"), task("a")), False),
    "green, but changed since": (Situation(checked("green"), task("a"), fingerprint="changed"), True),
    "red, with no repair open": (Situation(checked("red"), task("a")), True),
    "red, with a repair open": (Situation(checked("red"), queued("a", "repair")), False),
    "a broken set-up, with a repair open": (Situation(checked("setup"), queued("a", "repair")), True),
    "idle": (Situation(), False),
    "a step that runs no gates": (Situation(queued("a", "request")), False),
    "idle, with a broken set-up": (Situation(checked("setup"), queued("a", "setup")), True),
    "a broken set-up that this job has just seen": (
        Situation(checked("setup"), queued("a", "setup"), base_checked=True), False),
})
def test_when_the_default_branch_must_be_checked_first(situation, expected):
    assert situation.must_check_base() == expected
# fmt: on


@pytest.mark.parametrize(
    ("per_run", "per_day", "spent_today", "expected"),
    [
        (5, 25, 0, 5),
        (5, 25, 24, 5),
        (5, None, 999, 5),
        (None, None, 999, None),
        (None, 25, 10, 15),
        (25, 25, 10, 15),
        (30, 25, 10, 15),
        (None, 25, 26, 0.01),
    ],
)
def test_what_a_run_reserves(per_run, per_day, spent_today, expected):
    assert Situation(usd_per_run=per_run, usd_per_day=per_day).reserve(spent_today) == expected
