"""The verify step: `/loop go` with no text on a person's pull request runs the ladder on it."""

from loopbot.core.evidence import Proof
from loopbot.core.tier import is_a_refactoring, kind_of
from loopbot.loop import transitions
from loopbot.loop.results import Close
from loopbot.loop.work.context import Context
from loopbot.proof import ladder
from loopbot.proof.change import Change, TooLarge
from loopbot.proof.terms import Terms
from loopbot.render.proof import as_markdown


def verify(context: Context) -> Close:
    answer, proof = _prove_pull(context)
    return Close(answer.partition("\n")[0], transitions.close(context.item, "done", answer), proof)


def _prove_pull(context: Context) -> tuple[str, Proof | None]:
    services, store = context.services, context.store
    assert context.item.home
    pull = services.forge.pull(context.item.home.number)
    heads = services.origin.look(pull.branch, pull.base)
    head, target = heads.get(pull.branch), heads.get(pull.base)
    base = services.origin.merge_base(target, head) if head and target else None
    if not head or not base:
        return "Its branch is gone, or shares no history with its base, so there is nothing to prove.", None
    subjects = store.subjects(f"{base}..{head}")
    terms = Terms(
        kind=kind_of([pull.title, *subjects]),
        is_a_refactoring=is_a_refactoring(subjects),
        spare_seconds=context.seconds_to_spare,
        secrets=services.secrets,
    )
    try:
        change = Change(store, base, head)
    except TooLarge as error:
        return str(error), None
    proof = ladder.prove(change, terms, context.collector)
    return as_markdown(proof, pull.base), proof
