"""The revise step: feedback, failing checks and conflicts reach the builder, and the fix is a new commit."""

import copy
from functools import partial

from msgspec.structs import replace

from loopbot.agent.images import linked_in
from loopbot.core.contract import Finish, NoChange
from loopbot.core.errors import Moved
from loopbot.core.events import Delivery, Revised
from loopbot.core.events.entry import THE_BACKLOG
from loopbot.core.evidence import Proof
from loopbot.core.text import shorten
from loopbot.loop import transitions
from loopbot.loop.facts import PullFacts
from loopbot.loop.results import Result, Ship, Wait
from loopbot.loop.steps.build import make_change
from loopbot.loop.unpublished import KEPT_PATCH, Judged, save_patch
from loopbot.loop.work import publish
from loopbot.loop.work.answers import answers
from loopbot.loop.work.background import logs_of
from loopbot.loop.work.context import Context
from loopbot.loop.work.start import Start, for_pull
from loopbot.render import briefs, comments, commits

MOST_WORDS = 7900  # characters, of all rounds' summaries or replies


def revise(context: Context, found: PullFacts) -> Result:
    services, start = context.services, for_pull(context, found)
    item = copy.deepcopy(context.item)  # with the feedback that this round answers, whatever comes meanwhile
    old = item.delivery
    assert old
    for_checks = not (item.unread or start.conflicts)
    answered = Revised(item=item.id, head=found.head, notes_read=item.notes_due, for_checks=for_checks)

    linked = linked_in([note.text for note in item.due])
    unseen = {url: why for url, why in context.unseen_images.items() if url in linked}

    def ship_fix(work: Judged, proof: Proof) -> Ship:
        pull = services.forge.pull(item.pull)
        if (pull.state, pull.base) != ("open", found.pull.base):
            raise Moved("the pull request was merged, closed or retargeted while the fix was being made")
        save_patch(services, item.id, work, KEPT_PATCH)  # in case the merge wins the race after all
        words = publish.fit_to_publish(context, work.finish)
        delivery = _with_fix(context, start, replace(old, superseded=[found.head]), words, work, proof)
        before = {each.criterion for each in old.judged if each.superseded_by}
        superseded = [each for each in work.criteria if each.superseded_by and each.criterion not in before]
        more = comments.also_of_a_revision(superseded, unseen)
        told = answers(item, words, partial(comments.revised, delivery.head, proof.headline), more)
        reviewers = sorted({note.author for note in item.due} - {THE_BACKLOG})
        return publish.ship(context, delivery, found.head, answered, *told, reviewers=reviewers)

    result = make_change(context, start, _briefing(context, start, old, found), ship_fix)
    if not isinstance(result, NoChange):
        return result
    if start.conflicts:
        evidence = f"The conflicts were left as they are: {result.reason}"
        return transitions.fail_attempt(context.item, evidence, context.config.limits.attempts)
    said = replace(context.claim.said or Finish("", ""), reply=result.reason)
    more = comments.also_of_a_revision([], unseen)
    told = answers(item, said, lambda words: comments.no_change(words.reply), more)
    return Wait(f"answered with no change: {result.reason}", [answered, *told])


def _briefing(context: Context, start: Start, old: Delivery, found: PullFacts) -> dict[str, str]:
    logs = logs_of(context, found.failing)
    if old.proof and not old.proof.passed:
        logs.append(briefs.data("harness", old.proof.failure()))
    about = f"The tree holds the change so far (git diff {start.base[:12]}). Answer what is asked of it."
    about += " Your summary is added to the earlier ones, so tell only what this round changes."
    if old.raised:
        about += f"\nIt shows these findings:\n{briefs.bullets(each.text for each in old.raised)}"
    return {"The pull request": about, "Failing checks": "\n".join(logs)}


def _with_fix(
    context: Context, start: Start, old: Delivery, words: Finish, work: Judged, proof: Proof
) -> Delivery:
    assert start.head
    store, before = context.store, old.finish
    hazards = [*before.hazards, *words.hazards]
    finish = replace(
        before,
        summary=shorten(f"{before.summary}\n\nThen: {words.summary}".strip(), MOST_WORDS),
        lessons=[*before.lessons, *words.lessons],
        stale_lessons=[*before.stale_lessons, *words.stale_lessons],
        proposals=list(dict.fromkeys([*hazards, *before.proposals, *words.proposals])),
        hazards=hazards,
        reply=shorten(f"{before.reply}\n\n{words.all_replies}".strip(), MOST_WORDS),
        template=before.template | words.template,
        amends=before.amends | words.amends,
    )
    delivery = replace(old, target=start.target, base=start.base, finish=finish, proof=proof)
    separate, usd = publish.is_separate(context, start), publish.cost_so_far(context)
    delivery = publish.as_judged(replace(delivery, separate=separate, usd=usd), work, proof)
    parents = start.parents
    if start.behind and not start.conflicts:  # the merge on its own, so that the fix can be read on its own
        tree, bookkeeping_conflicts = store.merge(start.head, start.behind)
        if bookkeeping_conflicts:
            tree = publish.commit(context, start, start.code, delivery, words, parents)
        subject = commits.of_the_harness(f"merge {start.target}", context.config, after=before.subject)
        message = commits.message(subject, "", context.services.run)
        parents = [context.services.origin.commit(tree, {}, message, parents)]
    head = publish.commit(context, start, work.code, delivery, publish.in_style(context, words), parents)
    return replace(delivery, head=head)
