"""`loopbot review`: a branch of this checkout, with no forge and no ledger."""

from pathlib import Path

from msgspec.structs import replace

from loopbot.agent.meter import Meter
from loopbot.agent.sessions import open_session
from loopbot.check.verify import open_change
from loopbot.core.errors import UsageError
from loopbot.core.evidence import Compared
from loopbot.core.progress import Progress
from loopbot.core.review import Review
from loopbot.git.album import name_of
from loopbot.git.pictures_on_disk import write_out
from loopbot.git.store import Store
from loopbot.proof.terms import Terms
from loopbot.review.anyones import review
from loopbot.studio.studio import Studio


def review_refs(
    folder: Path, base_ref: str | None, head_ref: str, asked: Terms, progress: Progress
) -> tuple[Review, float | None]:
    """With what it cost."""
    with open_change(folder, base_ref, head_ref, asked, progress) as (change, terms, collector):
        if not change.files:
            reason = f"{head_ref} changes nothing from {base_ref or collector.stage.upstream.branch}."
            raise UsageError(reason, "Commit your work, or name another --base.")
        config = collector.config
        meter = Meter(config, config.limits.reserve(0))
        session = open_session(config, meter, [config.models.planner, config.models.evaluator], progress)
        found = review(Studio(session, collector), change, terms, {})
        views = [_on_disk(each, collector.store) for each in found.proof.views]
        return replace(found, proof=replace(found.proof, views=views)), meter.usd


def _on_disk(view: Compared, store: Store) -> Compared:
    if not view.picture:
        return view
    return replace(view, url=write_out(store, view.picture, name_of(view.picture)).as_uri())
