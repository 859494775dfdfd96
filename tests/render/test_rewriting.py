from hypothesis import given
from hypothesis import strategies as st

from loopbot.render.rewriting import digests, rewritten
from loopbot.render.template import LEAD

TEMPLATE = "## Rollout\n\nSay how."


def body(head, *facts):
    lines = [f"**V2-verified** at `{head * 7}` · task", *facts, LEAD, TEMPLATE, f"> It is {head}."]
    return "\n\n".join([*lines, f"Attempt 1 · $0.1{head} · sandbox · Check it yourself: `verify`"])


OLD, NEW = body("1", "- an old fact"), body("2", "- a new fact", "- another")


def test_a_text_that_nobody_touched_is_replaced():
    assert rewritten(OLD, digests(OLD), NEW, TEMPLATE) == NEW


def test_a_write_that_the_ledger_never_heard_of_is_not_taken_for_a_persons():
    assert rewritten(NEW, digests(OLD), NEW, TEMPLATE) == NEW


def test_words_at_the_end_of_its_own_lines_go_with_those_lines():
    def with_words(text):
        return text.replace("· task", "· task DO NOT MERGE") + " Closes #77"

    assert rewritten(with_words(OLD), digests(OLD), NEW, TEMPLATE) == with_words(NEW)


def test_a_fact_that_was_deleted_comes_back():
    assert rewritten(OLD.replace("- an old fact", ""), digests(OLD), OLD, TEMPLATE) == OLD


def test_with_no_digests_from_an_earlier_release_the_template_keeps_its_answers():
    shown = f"Above\n\n{OLD.replace('Say how.', 'Slowly.')}\n\nBelow"
    assert rewritten(shown, "", NEW, TEMPLATE).replace("Say how.\n\n", "") == (
        f"Above\n\n{NEW.replace('Say how.', 'Slowly.')}\n\nBelow"
    )


@given(
    st.lists(st.tuples(st.integers(0, 20), st.sampled_from(["Mine", "```", "Say how.", "> So", "- [x] it"])))
)
def test_lines_that_people_add_anywhere_outlast_two_revisions(additions):
    lines = OLD.split("\n")
    for at, text in additions:
        lines.insert(at, text)
    once = rewritten("\n".join(lines), digests(OLD), NEW, TEMPLATE)
    twice = rewritten(once, digests(NEW), OLD, TEMPLATE)
    assert sorted(filter(None, twice.split("\n"))) == sorted(filter(None, lines))
