"""One look at the default branch, which the settings and the backlog come from."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from loopbot.backlog.read import parse
from loopbot.core.config import CONFIG_PATH, Config
from loopbot.core.errors import UsageError
from loopbot.core.settings import parse_settings
from loopbot.core.task import Task
from loopbot.loop.services import Services
from loopbot.repo.work_folder import cache_folder

if TYPE_CHECKING:
    from loopbot.proof.gates import Gates


@dataclass(frozen=True, eq=False)
class Base:
    commit: str
    config: Config
    tasks: dict[str, Task]
    has_backlog: bool


def read_base(services: Services) -> Base:
    """Where the origin was last seen."""
    branch = services.default_branch
    if commit := services.origin.heads.get(branch):
        return _read(services, commit)
    raise UsageError(f"The default branch, {branch}, has no commits yet.", "Push one.")


@lru_cache(maxsize=1)  # a run that loses a race looks again
def _read(services: Services, commit: str) -> Base:
    store = services.origin.store
    services.origin.fetch([commit], *([] if store.borrowed else ["--depth=1"]))
    if store.borrowed:
        store.checkout.fill_in(commit)
    (settings,) = store.read([f"{commit}:{CONFIG_PATH}"])
    if settings is None:
        raise _not_committed(services, CONFIG_PATH, "Run `loopbot init`.")
    config = parse_settings(settings)
    path = config.backlog_path
    (data,) = store.read([f"{commit}:{path}"])
    if data is None and config.backlog:
        raise _not_committed(services, path, f"Create it, or change `backlog` in {CONFIG_PATH}.")
    if data is None:
        return Base(commit, config, {}, has_backlog=False)
    backlog = parse(data, path)
    for problem in [problem for problem in backlog.problems() if not problem.advice][:3]:
        services.progress.say(problem.message)
    return Base(commit, config, {task.id: task for task in backlog.tasks}, has_backlog=True)


def _not_committed(services: Services, path: str, remedy: str) -> UsageError:
    if (services.folder.checkout.root / path).exists():
        remedy = "It is not committed there yet: commit and push it."
    return UsageError(f"{path} is not on {services.default_branch}.", remedy)


@lru_cache(maxsize=1)  # the check of the base and the step share their results
def gates_for(services: Services, base: Base) -> "Gates":
    """Gates under the base's settings, which recall passes from the ledger."""
    from loopbot.loop.vouching import is_named_by_a_person  # an idle run needs none of these
    from loopbot.proof.gates import open_gates
    from loopbot.repo.history import Upstream

    def is_vouched(path: str) -> bool:
        items = [
            item for item in services.ledger.state.open_items if item.claim and item.claim.run == services.run
        ]
        return any(is_named_by_a_person(path, item, base.tasks.get(item.id)) for item in items)

    upstream = Upstream(base.commit, services.default_branch, origin=services.origin, is_vouched=is_vouched)
    return open_gates(
        services.folder, base.config, upstream, services.progress, services.ledger.read, cache_folder()
    )


def remember(services: Services, base: Base, commit: str) -> None:
    """Have the next push carry what the gates found on this commit."""
    for path, content in gates_for(services, base).memory.files(commit).items():
        services.ledger.attach(path, content.decode())
