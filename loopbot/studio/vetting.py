"""What is wrong with a contract, while its author can still mend it."""

import re

from loopbot.core.contract import Contract
from loopbot.core.secrets import scrub
from loopbot.proof.afresh import Afresh
from loopbot.proof.kinds.covers import MOST_FILES, as_wholly_new, sources_under
from loopbot.proof.kinds.perf import longest_run
from loopbot.proof.kinds.stopwatch import ProvesNothing, Stopwatch
from loopbot.proof.run import Tree
from loopbot.studio.studio import Studio

FEWEST_CRITERIA = 3  # of a plan that is to be built
_VAGUE = re.compile(
    r"(?i)\b(works? (well|correctly|properly|as expected)|(is|are) (clean|good|robust|better|improved|correct)"
    r"|as (needed|appropriate)|user-friendly|high quality|best practices?)\b|^\W*(it works|done)\W*$"
)


def objection_to(contract: Contract, studio: Studio, commit: str, fewest_criteria: int = 0) -> str:
    """Empty if there is none. Its measures and `covers` are tried on the commit."""
    if vague := [
        criterion for criterion in contract.criteria if _VAGUE.search(re.sub("`[^`]*`", "…", criterion))
    ]:
        return (
            f"No check could prove these false: {vague}. Restate them with an input and its expected result."
        )
    if contract.kind in ("feat", "fix") and len(contract.criteria) < fewest_criteria:
        return (
            "Too few criteria. Give at least three: the behaviour, an edge of it, and what must not change."
        )
    if contract.measures and contract.kind != "perf":
        return "Only a `perf` has `measures`. Change the kind, or leave them out."
    if contract.covers and contract.kind != "test":
        return "Only a `test` has `covers`. Change the kind, or leave it out."
    if contract.kind == "perf":
        return _of_the_measures(contract, studio, commit)
    return _of_the_covers(contract, studio, commit) if contract.kind == "test" else ""


def _of_the_covers(contract: Contract, studio: Studio, commit: str) -> str:
    store, config = studio.collector.store, studio.collector.config
    sources = sources_under(store, commit, contract.covers, config)
    if len(sources) > MOST_FILES:
        return f"`covers` names {len(sources):,} files, and at most {MOST_FILES} can get mutants. Name fewer."
    if not as_wholly_new(store, sources):
        return (
            "`covers` must name source files that the new tests can load, and that the harness can parse to make "
            "mutants. If the task is about the tests themselves, it is a `chore`."
        )
    return ""


def _of_the_measures(contract: Contract, studio: Studio, commit: str) -> str:
    if not contract.measures:
        return "A `perf` is proved by its `measures`. Give at least one."
    secrets, tree = studio.model.secrets, Tree(commit)
    afresh = Afresh(studio.collector, secrets, longest_run(studio.collector.config))
    for number, measure in enumerate(contract.measures, 1):
        try:
            Stopwatch(afresh, measure, tree, tree).try_on_the_base()
        except ProvesNothing as why:
            return scrub(
                f"Measure {number} {why}. It runs in a clean tree, with none of your files.", secrets
            )
    return ""
