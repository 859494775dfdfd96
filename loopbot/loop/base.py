"""One look at the default branch, which the settings and the backlog come from."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from loopbot.backlog.read import parse, require_size
from loopbot.core.config import CONFIG_PATH, Config
from loopbot.core.errors import UsageError
from loopbot.core.settings import parse_settings
from loopbot.core.slips import misnamed
from loopbot.core.task import Task
from loopbot.loop.services import Services
from loopbot.repo.work_folder import cache_folder

if TYPE_CHECKING:
    from loopbot.proof.gates import Gates

MOST_GATE_RESULTS = 200  # trees


@dataclass(frozen=True, eq=False)
class Base:
    commit: str
    config: Config
    tasks: dict[str, Task]
    has_backlog: bool = True
    backlog_error: UsageError | None = None  # none of it can be read
    backlog_fault: str = ""  # why some of it may not have been
    backlog_text: bytes = b""

    @property
    def may_hide_tasks(self) -> bool:
        return bool(self.backlog_fault)

    def mentions(self, title: str) -> bool:
        """The backlog has these words, though not in any task."""
        is_in_a_task = any(title in task.title or title in task.body for task in self.tasks.values())
        return not is_in_a_task and title.encode() in self.backlog_text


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
        near = store.listing(commit, ".loop", "loop", ".loopbot", ".Loop")
        if remedy := misnamed(near):
            raise UsageError(f"{CONFIG_PATH} is not on {services.default_branch}.", remedy)
        raise _not_committed(services, CONFIG_PATH, "Run `loopbot init`.")
    config = parse_settings(settings)
    try:
        return _with_backlog(services, commit, config)
    except UsageError as error:  # issues, pull requests and commands need no backlog
        return Base(commit, config, {}, backlog_error=error, backlog_fault=services.as_prose(str(error)))


def _with_backlog(services: Services, commit: str, config: Config) -> Base:
    store, path = services.origin.store, config.backlog_path
    require_size(store.sizes([f"{commit}:{path}"])[0] or 0, path)
    (data,) = store.read([f"{commit}:{path}"])
    if data is None and config.backlog:
        raise _not_committed(services, path, f"Create it, or change `backlog` in {CONFIG_PATH}.")
    if data is None:
        return Base(commit, config, {}, has_backlog=False, backlog_fault="There is no such file.")
    backlog = parse(data, path)
    faults = [services.as_prose(problem.message) for problem in backlog.problems() if not problem.advice][:3]
    for fault in faults:
        services.progress.say(fault)
    tasks = {task.id: task for task in backlog.tasks}
    return Base(commit, config, tasks, backlog_fault=" ".join(faults), backlog_text=data)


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
        return any(is_named_by_a_person(path, item, base.tasks.get(item.task_id)) for item in items)

    upstream = Upstream(base.commit, services.default_branch, origin=services.origin, is_vouched=is_vouched)
    return open_gates(
        services.folder, base.config, upstream, services.progress, services.ledger.read, cache_folder()
    )


def remember(services: Services, base: Base, commit: str) -> None:
    """Have the next push carry what the gates found on this commit."""
    for path, content in gates_for(services, base).memory.files(commit).items():
        services.ledger.attach(path, content)
    services.ledger.prune("gates", MOST_GATE_RESULTS)
