"""Finding the backlog's files in a commit."""

from loopbot.core import backlog_paths
from loopbot.core.config import Config
from loopbot.core.errors import UsageError
from loopbot.repo.store import Store

MOST_FILES = 5000
MOST_BYTES = 32_000_000


def backlog_paths_at(store: Store, commit: str, config: Config) -> list[str]:
    listed = store.listing(commit, backlog_paths.root_of(config.backlog_path))
    return [path for path in listed if config.is_backlog(path)]


def backlog_files_at(store: Store, commit: str, config: Config) -> dict[str, bytes]:
    paths = backlog_paths_at(store, commit, config)
    sizes = store.sizes([f"{commit}:{path}" for path in paths[:MOST_FILES]])
    require_within_limits(config.backlog_path, len(paths), sum(filter(None, sizes)))
    return store.files(commit, paths)


def require_within_limits(setting: str, files: int, size: int) -> None:
    if files > MOST_FILES:
        raise UsageError(f"{setting} names over {MOST_FILES:,} files.", "Move finished ones elsewhere.")
    if size > MOST_BYTES:
        reason = f"{setting} is larger than {MOST_BYTES // 1_000_000} MB."
        raise UsageError(reason, "Move finished tasks to another file.")


def fingerprint_of_code(store: Store, commit: str, config: Config) -> str:
    """Names a tree less its bookkeeping."""
    return store.fingerprint(commit, [*config.own_files, *backlog_paths_at(store, commit, config)])
