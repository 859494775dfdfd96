"""However much there is to say, the verdict is the same, and what is left unsaid is counted."""

from loopbot.core.evidence import Finding, Proof
from loopbot.proof.terms import Terms
from loopbot.render.proof import as_markdown, as_text
from tests.proof.judge.pretend import FIX, NEW_TEST, judge


def test_a_hold_is_shown_behind_any_number_of_others():
    holds = [Finding("protected", f"{number}.yml", "is protected.", "holds") for number in range(50)]
    holds.append(Finding("tampering", "a.py", "New code redefines an assertion.", "holds"))
    proof = Proof(required="V2", tier="V0", base="a", head="b", findings=holds)
    for shown in (as_text(proof), as_markdown(proof, "main")):
        assert "redefines an assertion" in shown and "And 31 others" in shown


def test_a_person_is_asked_about_every_file_that_needs_one():
    files = {f"firmware/{number:02}.txt": "new" for number in range(23)}
    proof, _ = judge(FIX, NEW_TEST, files, settings={"require": {"firmware/": "V3"}})
    assert all(path in " ".join(proof.human_checks) for path in files)


def test_the_last_of_many_changed_expectations_is_held_if_the_plan_left_it_out():
    tests = [f"tests/test_{number:02}.sh" for number in range(25)]
    old, new = dict.fromkeys(tests, "'old' in code"), dict.fromkeys(tests, "'fixed' in code")
    proof, _ = judge(FIX, new, base=old, terms=Terms(kind="fix", changes_tests=tests[:-1]))
    assert [finding.path for finding in proof.findings if finding.effect == "holds"] == tests[-1:]
    assert proof.tier == "V1" and "And 5 others" in as_text(proof)
