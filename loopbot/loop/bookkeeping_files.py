"""The bookkeeping's files in a commit, and what entries make of them."""

from collections.abc import Iterable, Sequence

from loopbot.backlog.roster import Roster
from loopbot.core.events.entry import Entry
from loopbot.core.settings.config import Config
from loopbot.git.backlog_files import backlog_files_at
from loopbot.git.store import Store
from loopbot.render.bookkeeping import bookkeeping, is_in_the_journal, journal_file


def edits_for(
    store: Store, commit: str, config: Config, entries: Sequence[Entry], roster: Roster | None
) -> dict[str, bytes]:
    """The files that change when these are written, in turn."""
    journals = [journal_file(config, entry.delivery) for entry in entries]
    before = store.files(commit, list({*config.own_files, *journals}))
    if roster:
        before |= backlog_files_at(store, commit, config)
    return bookkeeping(config, before, entries, roster)


def unwritten(store: Store, commit: str, config: Config, entries: Iterable[Entry]) -> list[Entry]:
    """An entry's lines travel together, so its place in the journal shows them all."""
    journals = [(entry, journal_file(config, entry.delivery)) for entry in entries]
    files = store.files(commit, list({path for _, path in journals}))
    return [entry for entry, path in journals if not is_in_the_journal(entry, files.get(path, b""))]
