"""What a role is told when its answer comes back."""

from collections.abc import Mapping, Sequence

from loopbot.core.evidence import Finding, Proof, abridged
from loopbot.core.text import some_lines
from loopbot.core.verdict import Assessed, Raised
from loopbot.render import briefs, verdict
from loopbot.render.mutants import in_words, not_run_by_file

MOST_LINES = 40
_GO_ON = "Your work is still in the tree. Mend it there; you may go on while each mend gets closer."
_MINOR = "These do not block, and the reviewer sees them. Leave them alone, since each further edit can break something:"
_AGAIN = "Then call `finish` again, with a subject and a summary that replace those of your last one."


def red_ladder(proof: Proof) -> str:
    return f"The harness could not prove that. {_GO_ON}\n\n{proof.failure()}"


def holds(findings: Sequence[Finding]) -> str:
    return (
        "The gates pass, but this keeps the change below its tier:\n\n"
        f"{briefs.bullets(each.in_words for each in abridged(findings))}\n\n"
        f"Mend it if you can within your scope. You get this once; what is left waits for a person. {_AGAIN}"
    )


def unheld_lines(proof: Proof) -> str:
    """Empty if there are none for certain."""
    unrun = [f"- {path}: {lines}" for path, lines in not_run_by_file(proof.not_run).items()]
    survived = [
        f"- {each.path}:{each.line} {in_words(each)}" for each in proof.survivors if not each.unconfirmed
    ]
    lists = {
        "No test runs these lines:": unrun,
        "The harness broke these lines one at a time, and every test still passed:": survived,
    }
    parts = [f"{title}\n\n{some_lines(lines, MOST_LINES)}" for title, lines in lists.items() if lines]
    advice = (
        "For each, add a test that notices, or drop code that nothing needs. Leave one that makes no difference to "
        f"behaviour. You get these once, and the reviewer sees what is left. {_AGAIN} "
        "If none is worth a change, just call `decline`."
    )
    return "\n\n".join(["The change is proved.", *parts, advice]) if parts else ""


def veto(reasons: str, raised: Sequence[Raised], not_taken: str) -> str:
    others = verdict.as_text([], [each for each in raised if not each.blocking])
    parts = [
        f"The evaluator vetoed that. {_GO_ON} These block it:",
        briefs.data("evaluator", reasons, 20_000),
        others and f"{_MINOR}\n{briefs.data('evaluator', others)}",
        not_taken
        and f"Your edits for the survivors are there too. Mend or undo them, as they were not taken:\n{not_taken}",
        f"Add a test for what was missed. If the evaluator is wrong, say why in `reply`. "
        f"If the mend lies outside your scope, say which paths it needs with `ask_human`. {_AGAIN}",
    ]
    return "\n\n".join(filter(None, parts))


def to_the_evaluator(doubts: Mapping[int, Assessed]) -> str:
    lines = []
    for number, each in doubts.items():
        if each.check and each.check.on_change != "passes":
            lines.append(
                f"Criterion {number}: its check {each.check.on_change} on the change.\n{each.check.output}"
            )
        if each.same and not each.is_the_same:
            lines.append(f"Criterion {number}: its `same` {verdict.likeness(each.same)}.")
        if not (each.check or each.same):
            lines.append(f"Criterion {number}: {each.evidence} Quote them exactly, or rule on it.")
    advice = (
        "You have one chance: mend the command if it is at fault, or fail the criterion. "
        "Then call `verdict` again, in full. Your shell has been restarted."
    )
    return "\n\n".join([*lines, advice])
