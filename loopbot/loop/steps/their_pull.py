"""The two steps on a person's pull request that change no code: verify and review."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from loopbot.core.events import Intent
from loopbot.core.review import Review
from loopbot.core.threads import Place, Pull
from loopbot.core.tier import kind_of
from loopbot.loop import transitions
from loopbot.loop.results import Close
from loopbot.loop.work.context import Context
from loopbot.loop.work.pictures import with_published_pictures
from loopbot.proof import ladder
from loopbot.proof.change import Change, TooLarge
from loopbot.proof.collect import Collector
from loopbot.proof.lines.edited import Edited, as_moved
from loopbot.proof.terms import Terms
from loopbot.render import briefs
from loopbot.render import review as told
from loopbot.render.proof import as_markdown
from loopbot.review import anyones
from loopbot.studio.studio import Studio

MOST_NOTES = 10
DEPRIVED = (
    "As a fork's, it ran without what `sandbox` opens in the settings, which may be why something fails."
)
NOT_WALLED_IN = (
    "Refused: this branch is in a fork, and this runner's sandbox cannot keep a stranger's code from the network and "
    "the job's files. `loopbot doctor` says what it lacks."
)


class _Unprovable(Exception):
    """The message is the answer."""


def verify(context: Context) -> Close:
    try:
        pull, change, terms = _open(context)
    except (_Unprovable, TooLarge) as why:
        return _close(context, str(why))
    proof = ladder.prove(change, terms, context.collector)
    return replace(_close(context, as_markdown(proof, pull.base)), proof=proof)


def review(context: Context) -> Close:
    item, as_prose = context.item, context.services.as_prose
    try:
        pull, change, terms = _open(context)
        words = {
            "What a maintainer asks of this review": item.text,
            "Its description": briefs.data("pull request", as_prose(f"{pull.title}\n\n{pull.body}"), 20_000),
        }
        with _collector_for(context, pull) as collector:
            studio = Studio(context.model, collector)
            found = anyones.review(studio, change, terms, words)
    except (_Unprovable, TooLarge) as why:
        return _close(context, str(why))
    found = replace(found, proof=with_published_pictures(context, found.proof))
    answer = told.as_markdown(found, pull.base, context.claim.meter.usd)
    is_deprived = collector.config.sandbox != context.config.sandbox
    closed = _close(context, f"{answer}\n\n{DEPRIVED}" if is_deprived else answer)
    return Close(closed.detail, [*closed.events, *_inline_notes(context, pull, change, found)], found.proof)


def _close(context: Context, answer: str) -> Close:
    return Close(answer.partition("\n")[0], transitions.close(context.item, "done", answer))


def _open(context: Context) -> tuple[Pull, Change, Terms]:
    services, store, item = context.services, context.store, context.item
    assert item.home
    pull = services.forge.pull(item.home.number)
    heads = services.origin.look(pull.branch, pull.base)
    head, target = heads.get(pull.branch), heads.get(pull.base)
    if pull.fork:  # the operator's word was for this commit, and not for what is pushed later
        head = item.review if item.review and services.origin.can_fetch(item.review) else None
    base = services.origin.merge_base(target, head) if head and target else None
    if not head or not base:
        raise _Unprovable(
            "Its branch is gone, or shares no history with its base, so there is nothing to prove."
        )
    subjects = store.subjects(f"{base}..{head}")
    terms = Terms(spare_seconds=context.studio.seconds_to_spare, secrets=services.secrets)
    terms = terms.with_the_claim_of(subjects)
    return (
        pull,
        Change(store, base, head),
        replace(terms, kind=kind_of([pull.title, *subjects]) or terms.kind),
    )


@contextmanager
def _collector_for(context: Context, pull: Pull) -> Iterator[Collector]:
    """A stranger's code gets nothing that the settings open for the team's own, and leaves nothing in a cache."""
    if not pull.fork:
        yield context.collector
        return
    services, config = context.services, context.config
    closed = replace(config.sandbox, network=False, allow=(), share=(), env=())
    with services.folder.apart(is_for_a_proposal=False) as folder:
        upstream = context.collector.stage.upstream
        collector = Collector(folder, replace(config, sandbox=closed), upstream, services.progress)
        if not (collector.sandbox.is_guarded and collector.sandbox.mode.hides_files):
            raise _Unprovable(NOT_WALLED_IN)
        context.claim.sandbox = collector.sandbox  # for the receipt
        yield collector


def _inline_notes(context: Context, pull: Pull, change: Change, found: Review) -> list[Intent]:
    """A forge takes one only on a line of the diff. The comment has them all."""
    files = {file.path: file for file in as_moved(change, change.files) if file.after and not file.binary}
    edited = {path: Edited(context.store, file) for path, file in files.items()}
    old_paths = {file.before: file.path for file in change.files if not file.after}
    notes: list[Intent] = []
    for remark in told.remarks(found, pull.base):
        if len(notes) < MOST_NOTES and remark.path in edited and remark.line in edited[remark.path].added:
            place = Place(change.head, remark.path, remark.line, old_paths.get(files[remark.path].before, ""))
            notes.append(replace(transitions.tell(context.item, remark.body), place=place))
    return notes
