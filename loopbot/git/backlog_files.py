"""Finding the backlog's files in a commit."""

from loopbot.core.settings import backlog_paths
from loopbot.core.settings.config import Config
from loopbot.git.store import Store


def backlog_paths_at(store: Store, commit: str, config: Config) -> list[str]:
    listed = store.listing(commit, backlog_paths.root_of(config.backlog_path))
    return backlog_paths.select(config.backlog_path, listed)


def backlog_files_at(store: Store, commit: str, config: Config) -> dict[str, bytes]:
    paths = backlog_paths_at(store, commit, config)
    sizes = store.sizes([f"{commit}:{path}" for path in paths[: backlog_paths.MOST_FILES]])
    backlog_paths.require_within_limits(config.backlog_path, len(paths), sum(filter(None, sizes)))
    return store.files(commit, paths)


def fingerprint_of_code(store: Store, commit: str, config: Config) -> str:
    """Names a tree less its bookkeeping."""
    return store.fingerprint(commit, [*config.own_files, *backlog_paths_at(store, commit, config)])
