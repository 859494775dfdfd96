"""The mend step: a model proposes settings for a broken set-up, as a pull request that only a person merges."""

from loopbot.core import clock
from loopbot.core.contract import Finish
from loopbot.core.errors import Interrupted, ServiceError, Stopped
from loopbot.core.events import Delivery, Published, Waiting
from loopbot.core.settings.config import CONFIG_PATH, LOCK_PATH
from loopbot.loop.results import Fail, Ship
from loopbot.loop.transitions import promise, tell
from loopbot.loop.work.context import Context
from loopbot.loop.work.publish import next_branch
from loopbot.render import commits, settings
from loopbot.setup.account import account_of
from loopbot.setup.mend import mend
from loopbot.setup.replay import Site

TITLE = "Mend loopbot's settings"


def mend_settings(context: Context) -> Ship | Fail:
    services, item, start = context.services, context.item, context.base.settings_commit
    files = context.store.files(start, [CONFIG_PATH, LOCK_PATH])
    site = Site(services.folder, context.collector.stage.upstream, services.progress)
    hints = [note.text for note in item.notes]
    mending = mend(site, files[CONFIG_PATH], files.get(LOCK_PATH, b""), lambda: context.model, hints)
    if isinstance(mending.stopped, Interrupted | Stopped | ServiceError):
        raise mending.stopped
    account = account_of(mending, context.claim.meter, [])
    if not (mending.accepted and account.difference):
        why = "a model could not mend the settings"
        told = settings.gave_up(account.tried, account.left, account.stopped, account.effort)
        return Fail(
            why, [Waiting(item=item.id, on="stuck", why=why, notes_read=len(hints)), tell(item, told)]
        )

    subject = commits.of_the_harness(TITLE, context.config)
    edits = {path: content for path, content in mending.files.items() if content != files.get(path)}
    head = services.origin.commit(start, edits, commits.message(subject, "", services.run, item.id))
    passed = [
        each.in_words
        for each in mending.accepted.replay.checks
        if each.state == "ok" and each.name != "sandbox"
    ]
    delivery = Delivery(
        branch=next_branch(context, can_adopt=False)[0],
        target=services.default_branch,
        base=start,
        head=head,
        day=clock.day(clock.now()),
        finish=Finish(subject, settings.summary(passed, account.notes, account.left, account.effort)),
        proof=None,
        usd=account.usd,
    )
    events = [Published(item=item.id, delivery=delivery, notes_read=len(hints)), promise("pull", item.id)]
    return Ship(subject, events, delivery=delivery, expected=None)
