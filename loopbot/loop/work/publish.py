"""Publishing: the code and, unless it is separate, its bookkeeping in one commit, which `finish` pushes with the ledger."""

from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from loopbot.backlog.roster import Roster
from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.events import Delivery, Event, Published
from loopbot.core.events.entry import entry_of
from loopbot.core.evidence import Proof
from loopbot.core.text import one_line
from loopbot.core.threads import Pull
from loopbot.git.lfs_server import LfsServer
from loopbot.git.store import Blob
from loopbot.loop import bookkeeping_files
from loopbot.loop.base import remember
from loopbot.loop.posting.ownership import holds_its_work
from loopbot.loop.results import Ship
from loopbot.loop.transitions import promise
from loopbot.loop.unpublished import Judged
from loopbot.loop.work.context import Context
from loopbot.loop.work.pictures import with_published_pictures
from loopbot.loop.work.start import Start
from loopbot.loop.work.template import template_of
from loopbot.render import commits

MOST_ASIDES = 5


def next_branch(context: Context, can_adopt: bool = True) -> tuple[str, Pull | None]:
    """The item's next branch, and the open pull request that may be on it already, if the ledger was lost."""
    services, item = context.services, context.item
    heads = services.origin.heads
    for branch in map(item.branch, count(1)):
        if branch in item.branches or any(name.startswith(f"{branch}/") for name in heads):
            continue
        if branch not in heads:
            break
        found = services.forge.find_pull(branch) if can_adopt else None
        if found and found.state == "open" and holds_its_work(services, item, found):
            return branch, found
    return branch, None


def new_delivery(
    context: Context, start: Start, branch: str, finish: Finish, proof: Proof | None
) -> Delivery:
    return Delivery(
        branch=branch,
        target=start.target,
        base=start.base,
        head="",
        day=clock.day(clock.now()),
        finish=fit_to_publish(context, finish),
        proof=proof,
        attempt=len(context.item.failures) + 1,
        usd=cost_so_far(context),
        template="" if context.item.kind == "sweep" else template_of(context),
        separate=is_separate(context, start),
    )


def cost_so_far(context: Context) -> float | None:
    earlier, now = context.item.usd, context.claim.meter.usd
    return None if earlier is None or now is None else earlier + now


def fit_to_publish(context: Context, finish: Finish) -> Finish:
    """The builder's words, with what failed attempts had found, and without what was proposed before."""
    item, proposed = context.item, context.services.ledger.state.proposed

    def fresh(*titles: str) -> list[str]:
        lines = {line.casefold(): line for title in titles if (line := one_line(title, 300))}
        return [line for key, line in lines.items() if key not in proposed]

    hazards = fresh(*item.hazards, *finish.hazards)
    proposals, most = fresh(*hazards, *item.proposals, *finish.proposals), len(hazards) + MOST_ASIDES
    for aside in (*proposals[most:], *finish.lessons[MOST_ASIDES:]):
        context.say(
            f"Not recorded, as a change brings {MOST_ASIDES} proposals and lessons each: {one_line(aside)}"
        )
    return replace(finish, lessons=finish.lessons[:MOST_ASIDES], hazards=hazards, proposals=proposals[:most])


def commit(
    context: Context, start: Start, code: str, delivery: Delivery, words: Finish, parents: Sequence[str]
) -> str:
    """The code and its bookkeeping, as one commit."""
    assert delivery.proof
    store, config, item = context.store, context.config, context.item
    edits: dict[str, bytes | Blob | None] = dict(start.their_bookkeeping)
    source = store.commit(start.base, edits) if edits else start.base
    # A person's own branch gets only what was asked for.
    if start.target == context.base.branch and not delivery.separate:
        roster = None if context.base.backlog_error else context.roster or Roster()
        edits |= bookkeeping_files.edits_for(store, source, config, [entry_of(item, delivery)], roster)
    run, tier = context.services.run, delivery.proof.tier
    message = commits.message(words.subject, words.summary, run, item.id, tier)
    return context.services.origin.commit(code, edits, message, parents)


def in_style(context: Context, words: Finish) -> Finish:
    return replace(words, subject=commits.styled(words.subject, context.config))


def is_separate(context: Context, start: Start) -> bool:
    """Once so on the base, a pull request stays so: any of its heads may be the one that gets merged."""
    item = context.item
    if item.delivery and item.delivery.separate and not item.has_outgrown_its_stack:
        return True
    if item.kind == "sweep":  # its change is its proposals
        return False
    if start.target != context.base.branch:
        return item.was_stacked
    is_out_of_sight = item.kind == "task" and context.task is None and context.base.may_hide_tasks
    cannot_be_ticked_yet = is_out_of_sight or context.has_an_unwritten_task
    return context.config.bookkeeping == "separate" or cannot_be_ticked_yet


def as_judged(delivery: Delivery, work: Judged, proof: Proof) -> Delivery:
    delivery = replace(delivery, judged=work.criteria, judged_digest=proof.digest)
    return replace(delivery, scores=work.scores, raised=work.raised)


def first_commit(
    context: Context, start: Start, branch: str, work: Judged, proof: Proof, lands: bool = False
) -> Delivery:
    """What lands at once can conflict with nothing, so it brings its own bookkeeping."""
    delivery = new_delivery(context, start, branch, work.finish, proof)
    delivery = as_judged(replace(delivery, separate=delivery.separate and not lands), work, proof)
    words = in_style(context, delivery.finish)
    if lands and context.item.contract:  # there is no pull request to say these
        summary = commits.with_asides(words, context.item.contract, work.criteria, work.raised)
        words = replace(words, summary=summary)
    head = commit(context, start, work.code, delivery, words, start.parents)
    return replace(delivery, head=head)


def ship(
    context: Context,
    delivery: Delivery,
    expected: str | None,
    *also: Event,
    notes_read: int = 0,
    reviewers: Sequence[str] = (),
) -> Ship:
    """The result that pushes the delivery, and promises a pull request that says so."""
    assert delivery.proof
    item, sandbox = context.claim.item, context.claim.sandbox
    remember(context.services, context.base, delivery.proof.head)
    LfsServer(context.store, context.services.origin.remote, delivery.base).send_those_of(delivery.head)
    hosts = sorted({*context.item.hosts, *sandbox.traffic.hosts})  # also of the runs that it builds on
    proof = replace(delivery.proof, hosts=hosts, sandbox=sandbox.description(hosts))
    delivery = replace(delivery, proof=with_published_pictures(context, proof))
    events: list[Event] = [Published(item=item, delivery=delivery, notes_read=notes_read)]
    if delivery.branch != context.base.branch:
        events.append(replace(promise("pull", item), reviewers=[*reviewers]))
    detail = f"{proof.headline}: {in_style(context, delivery.finish).subject}"
    return Ship(detail, [*events, *also], delivery=delivery, expected=expected)
