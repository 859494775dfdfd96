"""Work that is not published yet, and saving it as a patch."""

from msgspec import Struct

from loopbot.core.contract import Finish
from loopbot.core.errors import LoopbotError
from loopbot.core.events import Kept
from loopbot.core.verdict import Assessed, Assessment, Raised
from loopbot.loop.services import Services

KEPT_PATCH = "kept.patch"  # the one that a later run takes up; others are there for people


class _Work(Struct, frozen=True):
    before: str  # the commit that `code` differs from
    code: str
    notes_read: int
    progress: str = ""  # what the builder said and tried
    vetoed: Assessment | None = None  # the verdict that it answers


class Editing(_Work, frozen=True):
    """The builder is at it. `code` catches up with its folder when the attempt ends."""


class Finished(_Work, frozen=True, kw_only=True):
    """The builder says that it is done."""

    finish: Finish


class Judged(_Work, frozen=True, kw_only=True):
    """The evaluator has passed the diff with this digest."""

    finish: Finish
    criteria: list[Assessed]
    digest: str
    scores: dict[str, float] = {}
    raised: list[Raised] = []


Done = Finished | Judged  # as far as the builder is concerned
Work = Editing | Done


def save_progress(services: Services, item: str, progress: str) -> None:
    services.ledger.attach(f"items/{item}/progress.md", f"# Progress in run {services.run}\n\n{progress}\n")


def save_patch(services: Services, item: str, work: Work | None, name: str) -> Kept | None:
    """Put the work in the trace folder, and attach it to the ledger. None if there is none to resume."""
    from loopbot.git.lfs_server import LfsServer
    from loopbot.loop.patches import patches_of  # an idle run needs neither

    if work is None:
        return None
    if work.progress:
        save_progress(services, item, work.progress)
    try:
        store, is_judged = services.origin.store, isinstance(work, Judged)
        patches = patches_of(store, work.before, work.code, services.secrets, with_binaries=is_judged)
    except (LoopbotError, OSError):
        return None  # too many files, or no room for a patch; the receipt matters more
    if patches.for_trace:
        services.trace.append(name, patches.for_trace)
    if not patches.for_ledger:
        return None
    try:
        LfsServer(store, services.origin.remote, work.before).send_those_of(patches.commit)
    except LoopbotError as error:  # the patch holds only their pointers
        services.progress.say(f"The work cannot be kept: {error}")
        return None
    services.ledger.attach(f"items/{item}/{name}", patches.for_ledger)
    if not patches.is_whole:
        return Kept(None, notes_read=work.notes_read, vetoed=work.vetoed)  # the builder must look at it again
    if isinstance(work, Judged):
        return Kept(work.finish, work.criteria, work.digest, work.notes_read, work.raised)
    finish = work.finish if isinstance(work, Finished) else None
    return Kept(finish, notes_read=work.notes_read, vetoed=work.vetoed)
