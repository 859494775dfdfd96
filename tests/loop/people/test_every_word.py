"""Whatever an operator writes reaches a role, or is answered, or stays where it was written."""

import pytest

from tests.rig.world import approve, finish

TEMPLATE = ".github/pull_request_template.md"


@pytest.fixture
def pull(world):
    world.start("alpha").run()
    return world.site.pulls()[0].ref


def briefs(world, role):
    return [request.brief for request in world.model.asked(role) if request.turn == 1]


def replies(world, ref):
    return [
        [body for author, body in notes if author == world.site.bot] for notes in world.site.sub_threads(ref)
    ]


@pytest.mark.long
def test_fifty_notes_take_three_rounds_and_none_is_answered_before_it_is_seen(world, pull):
    notes = [f"Remark {number}." for number in range(50)]
    for line, note in enumerate(notes, 1):
        world.site.review("operator", pull, note, path="src/alpha.txt", line=line)
    world.run()
    assert [len(each) for each in replies(world, pull)] == [1] * 20 + [0] * 30
    assert "30 later comments" in world.bot_said(pull)[-1]
    world.run("--until-idle")
    assert [len(each) for each in replies(world, pull)] == [1] * 50
    assert all(any(note in brief for brief in briefs(world, "builder")[1:]) for note in notes)
    assert len(briefs(world, "builder")) == 4 and all(
        note in briefs(world, "evaluator")[-1] for note in notes
    )


@pytest.mark.long
def test_every_line_of_a_long_comment_and_a_long_issue_is_seen(world, pull):
    lines = [f"Point {number} is that it should be nicer." for number in range(1550)]
    world.site.say("operator", pull, "\n".join(lines))
    world.site.label("operator", world.site.open_issue("operator", "Add beta", "\n".join(lines)))
    world.run("--until-idle")
    for seen in ("".join(briefs(world, "builder")), briefs(world, "planner")[-1]):
        assert all(line in seen for line in lines)


@pytest.mark.sampled
@pytest.mark.parametrize(
    "lead", ["/loop status\n", "/loop retry ", "/loop go\n--\n", "/loop go\nOn line 1 you wrote:\n> "]
)
def test_words_beside_a_command_are_feedback(world, pull, lead):
    world.site.say("operator", pull, f"{lead}And add a line.")
    assert world.run()["step"] == "revise" and "And add a line." in briefs(world, "builder")[-1]


@pytest.mark.long
def test_a_mails_footer_is_no_feedback(world, pull):
    footer = "-- \nThe shop's team\n\nOn Mon, Jan 4, 2027, loopbot\nwrote:\n> Pushed."
    world.site.say("operator", pull, f"/loop status\n\n{footer}")
    assert world.run()["step"] == "idle" and "reaches no role" not in world.bot_said(pull)[0]


def test_too_many_commands_are_refused_as_a_whole(world, pull):
    world.site.say("operator", pull, "/loop status\n" * 5 + "/loop abandon")
    world.run()
    assert "none is acted on" in world.bot_said(pull)[0] and world.site.pulls()[0].state == "open"


@pytest.mark.long
@pytest.mark.parametrize("deleted", [0, 1], ids=["the first note", "the last"])
def test_a_discussion_is_answered_though_a_note_of_it_is_deleted(world, pull, deleted):
    world.site.review("operator", pull, "Why?", path="src/alpha.txt", line=1)
    world.site.review("operator", pull, "Make it two lines.", path="src/alpha.txt", line=1)
    notes = world.site.thread(pull).notes
    notes[1].reply_to = notes[0].id

    def delete_it(request):
        del notes[deleted]
        return approve(request)

    world.model.script(evaluator=[delete_it])
    world.run()
    assert sum("Pushed" in each.body for each in world.site.forge().comments(pull)) == 1


def test_feedback_that_the_merge_overtook_is_answered_once(world, pull):
    world.site.say("operator", pull, "Add a line.")
    world.site.merge(pull)
    world.site.say("operator", pull, "Thanks!")
    world.run()
    (answer,) = world.bot_said(pull)
    assert "no role will act" in answer


def test_a_comment_on_the_rolling_pull_request_is_answered(world):
    world.start("alpha", bookkeeping="separate").run()
    world.site.merge(world.site.pulls()[0].ref)
    world.run()
    records = world.site.pulls()[1].ref
    world.site.say("operator", records, "Drop that lesson.")
    world.run()
    assert "Edit its files yourself" in world.bot_said(records)[0]


@pytest.mark.sampled
@pytest.mark.parametrize("forge", ["github", "gitea"])
@pytest.mark.long
def test_what_a_person_wrote_into_the_template_stays_there(open_world, forge):
    template = "## Summary\n\n## Rollout\n\nSay how.\n\n## Ticket\n\nNumber:\n\n- [ ] Announced\n"
    world = open_world(forge).start("alpha", files={TEMPLATE: template})
    world.run()
    (pull,) = world.site.pulls()
    theirs = "Behind a flag.\n\n```\nflag on\n```"
    edited = (
        pull.body.replace("Say how.", theirs).replace("Number:", "Number: SHOP-1").replace("[ ] A", "[x] A")
    )
    world.site.edit_issue("operator", pull.ref, edited.replace("\n", "\r\n"))
    for summary in ("Adds a line.", "Adds another."):
        world.model.script(builder=[world.model.otherwise, finish(summary=summary)])
        world.site.say("operator", pull.ref, f"More: {summary}")
        world.run()
        body = world.site.pulls()[0].body
        assert f"## Rollout\n\n{theirs}\n\n## Ticket\n\nNumber: SHOP-1\n\n- [x] Announced" in body
        assert summary in body and body.count("Check it yourself") == 1
