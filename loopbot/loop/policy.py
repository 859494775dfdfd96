"""May loopbot merge this pull request? Pure: facts in, and the reasons why not out."""

import posixpath
from collections.abc import Iterator, Mapping

from msgspec import Struct

from loopbot.core import clock
from loopbot.core.events import ItemKind
from loopbot.core.evidence import Proof
from loopbot.core.merging import LONGEST_CHECK_SECONDS, About, Offer, Reason
from loopbot.core.settings.config import Config, MergePolicy
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Check
from loopbot.proof import paths

_FOR_PEOPLE: dict[ItemKind, str] = {
    "setup": "It changes loopbot's settings.",
    "sweep": "It proposes work.",
    "revert": "It is a revert.",
    "request": "It was asked for on a person's branch.",
}


class Moment(Struct, frozen=True, kw_only=True):
    """How it stands now."""

    now: float
    shown_at: float  # its diff
    pushed_at: float  # its head
    head: str
    goes_into: str
    base_branch: str
    base: str
    checks: list[Check] | None  # None where the forge has no such thing
    is_draft: bool = False
    is_busy: bool = False  # a run has work to do on it first
    waits_for: str = ""  # from a person
    has_conflicts: bool = False
    has_commits_by_people: bool = False
    has_its_update_moved: bool = False
    objections: list[str] = []  # of people, or the forge's own
    merged_today: int = 0
    brake: str = ""
    stacked_on: str = ""  # the address of that pull request
    is_that_held: bool = False


def reasons_against(offer: Offer, config: Config, moment: Moment | None = None) -> list[Reason]:
    """Empty means merge. With no moment, only the change is weighed, and with no `merge`, by the default policy."""
    policy = config.merge or MergePolicy()
    reasons = list(_of_the_change(offer, config, policy))
    if moment:
        reasons += _until_somebody_acts(offer, moment, policy)
        reasons += _for_now(offer, moment, policy)
    return reasons


def lines_in(changed: Mapping[str, int], files: list[str]) -> int:
    """As `merge.max_lines` counts them."""
    locks = {lock for locks in paths.LOCK_FILES.values() for lock in locks}
    return sum(changed.get(path, 0) for path in files if posixpath.basename(path) not in locks)


def _of_the_change(offer: Offer, config: Config, policy: MergePolicy) -> Iterator[Reason]:
    proof = offer.delivery.proof
    if offer.kind in _FOR_PEOPLE:
        yield Reason("change", "kind", _FOR_PEOPLE[offer.kind])
    elif proof:
        yield from _of_its_files(proof, config, policy)
        yield from _of_its_proof(proof, policy)
        yield from of_its_pages(proof, config)
        yield from _of_the_models_word(offer, proof)
    elif offer.kind != "bookkeeping":
        yield Reason("change", "tier", "It has no proof.")


def _of_its_files(proof: Proof, config: Config, policy: MergePolicy) -> Iterator[Reason]:
    if protected := [path for path in proof.files if paths.is_protected(path, config)]:
        yield Reason("change", "protected", f"It changes {in_a_row(protected, 3)}, which only people merge.")
    outside = [path for path in proof.files if policy.paths and not paths.matches(path, policy.paths)]
    steering = [path for path in proof.steering if not paths.named(path, policy.paths)]
    if unlisted := list(dict.fromkeys([*outside, *steering])):
        yield Reason("change", "paths", f"`merge.paths` does not name {in_a_row(unlisted, 3)}.")
    if proof.lines is None:
        yield Reason("change", "max_lines", "An earlier release proved it, and did not note its size.")
    elif proof.lines > policy.max_lines:
        text = f"It changes {proof.lines:,} lines, and `merge.max_lines` is {policy.max_lines:,}."
        yield Reason("change", "max_lines", text)


def _of_its_proof(proof: Proof, policy: MergePolicy) -> Iterator[Reason]:
    needed = "V0" if all(map(paths.is_document, proof.files)) else policy.tier
    if not proof.complete or any(each.effect == "holds" for each in proof.findings):
        yield Reason("change", "hold", "Its proof is not complete.")
    elif (proof.tier or "") < needed:
        yield Reason("change", "tier", f"Its tier is below `merge.tier`, which is {needed}.")
    # One that the evaluator calls equivalent counts, since that is only its word.
    unheld = len(proof.survivors) + len(proof.not_run)
    untried = proof.mutants.not_tried if proof.mutants else 0
    if unheld > policy.survivors:
        text = f"No test holds {count(unheld, 'place')} in it, and `merge.survivors` is {policy.survivors}."
        yield Reason("change", "survivors", text)
    elif unheld + untried > policy.survivors:
        text = f"`limits.mutant_minutes` left no time for {count(untried, 'mutant')}."
        yield Reason("change", "survivors", text)


def of_its_pages(proof: Proof, config: Config) -> Iterator[Reason]:
    if changed := [each for each in proof.views if each.changed]:
        yield Reason("change", "views", f"It changes {count(len(changed), 'view')}, for you to look at.")
    elif any(each.changed is None for each in proof.views) or (config.app and not proof.views):
        yield Reason("change", "views", "It is not known to leave every view as it was.")
    if proof.rests_on_a_page_check:
        yield Reason(
            "change", "views", "No test in the repository holds it: only a check in the browser does."
        )


def _of_the_models_word(offer: Offer, proof: Proof) -> Iterator[Reason]:
    delivery, finish = offer.delivery, offer.delivery.finish
    if not delivery.judged or delivery.judged_digest != proof.digest:
        yield Reason("change", "criteria", "The evaluator has not seen this very diff.")
    elif unchecked := sum(not each.is_checked for each in delivery.judged):
        yield Reason("change", "criteria", f"No command checked {unchecked} of its criteria.")
    decisions = (offer.contract.decisions_by_number if offer.contract else {}) | finish.amends
    to_read = {"finding": len(delivery.raised), "decision": len(decisions), "hazard": len(finish.hazards)}
    for what in filter(to_read.get, to_read):
        yield Reason("change", what, f"It has {count(to_read[what], what)} for you to read.")


def _until_somebody_acts(offer: Offer, moment: Moment, policy: MergePolicy) -> Iterator[Reason]:
    failing = [each.name for each in moment.checks or () if each.state == "failed"]
    is_made_a_draft = moment.is_draft and not (offer.delivery.proof and not offer.delivery.proof.complete)
    is_elsewhere = moment.goes_into != moment.base_branch and not moment.stacked_on
    is_over_the_limit = moment.merged_today >= policy.per_day and offer.kind != "bookkeeping"
    found = {
        "paused": moment.brake and f"Merging is paused. {moment.brake}",
        "base": is_elsewhere and f"It does not go into {moment.base_branch}.",
        "waiting": moment.waits_for and f"It needs {moment.waits_for}.",
        "update": moment.has_its_update_moved
        and "The update that it mends has changed, and is not yet checked.",
        "draft": is_made_a_draft and "It is a draft.",
        "commits": moment.has_commits_by_people and "Its branch has a person's commit.",
        "checks": failing and f"Its checks fail: {in_a_row(failing, 3)}.",
        "per_day": is_over_the_limit and f"`merge.per_day` is {policy.per_day}, and is reached for today.",
    }
    yield from (Reason("state", rule, text) for rule, text in found.items() if isinstance(text, str) and text)
    yield from (Reason("state", "objection", text) for text in moment.objections)


def _for_now(offer: Offer, moment: Moment, policy: MergePolicy) -> Iterator[Reason]:
    delivery, due = offer.delivery, moment.shown_at + policy.wait_minutes * 60
    if moment.is_busy or moment.head != delivery.head:
        yield Reason("moment", "work", "It has news that loopbot has yet to work through.")
    if moment.stacked_on:
        text = f"It is stacked on {moment.stacked_on}, which is to be merged first."
        yield Reason("state" if moment.is_that_held else "time", "stack", text)
    # Records change no code, so with any base they leave the code as it is.
    if moment.has_conflicts or (delivery.proof and moment.base != delivery.base):
        yield Reason("behind", "base", f"{moment.goes_into} has moved since its proof.")
    if moment.checks is not None and all(each.is_idle for each in moment.checks):
        yield Reason("checks", "no checks", "The forge has reported no check that ran on it.")
    if running := [each.name for each in moment.checks or () if each.state == "pending"]:
        about: About = "checks" if moment.now < moment.pushed_at + LONGEST_CHECK_SECONDS else "state"
        yield Reason(about, "checks", f"Its checks have not finished: {in_a_row(running, 3)}.")
    if moment.now < due:
        yield Reason("time", "wait_minutes", f"It is left for people to see until {clock.iso(due)}.")
