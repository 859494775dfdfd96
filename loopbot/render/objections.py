"""What the builder is told when its `finish` comes back."""

from collections.abc import Sequence

from loopbot.core.evidence import Finding, Mutants, Proof, abridged
from loopbot.core.text import count
from loopbot.core.verdict import Raised
from loopbot.render import briefs, verdict
from loopbot.render.mutants import in_words

MOST_SURVIVORS = 40
_AGAIN = "Then call `finish` again, with a subject and a summary that replace those of your last one."


def red_ladder(proof: Proof) -> str:
    return f"The harness could not prove that. You have one chance to fix it.\n\n{proof.failure()}"


def holds(findings: Sequence[Finding]) -> str:
    return (
        "The gates pass, but this keeps the change below its tier:\n\n"
        f"{briefs.bullets(each.in_words for each in abridged(findings))}\n\n"
        f"Mend it if you can within your scope. You get this once; what is left waits for a person. {_AGAIN}"
    )


def survivors(mutants: Mutants) -> str:
    lines = [f"{each.path}:{each.line} {in_words(each)}" for each in mutants.survived[:MOST_SURVIVORS]]
    if rest := mutants.survived[MOST_SURVIVORS:]:
        lines.append(f"And {count(len(rest), 'other')}, not shown.")
    return (
        "The change is proved. The harness then broke its lines one at a time, and every test still passed:\n\n"
        f"{briefs.bullets(lines)}\n\n"
        "For each, add a test that notices, or drop code that nothing needs. Leave one that makes no difference "
        "to behaviour, or is unconfirmed and held by an older test. "
        f"You get these once, and the reviewer sees what is left. {_AGAIN}"
    )


def veto(reasons: str, raised: Sequence[Raised], not_taken: str) -> str:
    others = verdict.as_text([], [each for each in raised if not each.blocking])
    parts = [
        "The evaluator vetoed that. Your work is still in the tree, and you have one chance to mend it there.",
        briefs.data("evaluator", reasons, 20_000),
        others
        and f"These do not block, but the reviewer will see those that remain:\n{briefs.data('evaluator', others)}",
        not_taken
        and f"Your edits for the survivors are there too. Mend or undo them, as they were not taken:\n{not_taken}",
        f"Add a test for what was missed. If the evaluator is wrong, say why in `reply`. "
        f"If the mend lies outside your scope, say which paths it needs with `ask_human`. {_AGAIN}",
    ]
    return "\n\n".join(filter(None, parts))
