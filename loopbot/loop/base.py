"""One look at the base branch, where work starts and lands, under the default branch's settings."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from loopbot.backlog.files import Backlogs
from loopbot.backlog.roster import Roster
from loopbot.core.errors import UsageError
from loopbot.core.events import Read
from loopbot.core.settings.backlog_paths import is_a_glob, is_all_archived, root_of
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.task import Task
from loopbot.core.text import count
from loopbot.git.backlog_files import backlog_files_at
from loopbot.git.settings_file import not_committed
from loopbot.loop import bookkeeping_files
from loopbot.loop.services import Services
from loopbot.loop.task_names import roster_of, sighting
from loopbot.loop.tasks import current_tasks, with_what_is_owed

if TYPE_CHECKING:
    from loopbot.proof.collect import Collector

MOST_GATE_RESULTS = 200  # trees
MOST_FAULTS = 3


@dataclass(frozen=True, eq=False)
class Base:
    branch: str
    commit: str
    settings_commit: str
    config: Config
    tasks: dict[str, Task] = field(default_factory=dict)  # by item, with what the ledger still owes the files
    has_backlog: bool = True
    backlog_error: UsageError | None = None  # none of it can be read
    backlog_fault: str = ""  # why some of it may not have been
    may_hide_tasks: bool = False
    roster: Roster | None = None  # as committed, if it can be read
    owed_roster: Roster | None = None  # as it will be once nothing is owed
    matches_nothing: bool = False  # `backlog` is a glob
    owed_files: dict[str, bytes] = field(default_factory=dict)  # as they will be once nothing is owed

    def mentions(self, title: str) -> bool:
        """The backlog has these words, though not in any task."""
        is_in_a_task = any(title in task.title or title in task.body for task in self.tasks.values())
        files = self.roster.backlog.files.values() if self.roster else ()
        return not is_in_a_task and any(title.encode() in data for data in files)


def read_base(services: Services) -> Base:
    """Where the origin was last seen."""
    origin, default = services.origin, services.default_branch
    config = services.settings()
    branch = config.base or default
    commit = origin.heads.get(branch) or origin.look(branch).get(branch)
    if not commit:
        hint = "It takes a name alone, with no origin/."
        remedy = f"Push that branch, or change `base` in {CONFIG_PATH}. {hint}"
        raise UsageError(f"`base` is {branch}, and the repository has no such branch.", remedy)
    return _read(services, branch, commit, origin.heads[default])


@lru_cache(maxsize=1)  # a run that loses a race looks again
def _read(services: Services, branch: str, commit: str, settings_commit: str) -> Base:
    if commit != settings_commit:
        services.origin.fetch_whole(commit)
    base = Base(branch, commit, settings_commit, services.settings())
    try:
        return _with_backlog(services, base)
    except UsageError as error:  # issues, pull requests and commands need no backlog
        return _without_backlog(services, base, error)


def _without_backlog(services: Services, base: Base, error: UsageError) -> Base:
    return replace(
        base, backlog_error=error, backlog_fault=services.as_prose(str(error)), may_hide_tasks=True
    )


def _with_backlog(services: Services, base: Base) -> Base:
    setting = base.config.backlog_path
    files = backlog_files_at(services.origin.store, base.commit, base.config)
    if not files and is_all_archived(setting, services.origin.store.listing(base.commit, root_of(setting))):
        return replace(base, roster=Roster(Backlogs({}, setting)))
    if not files and is_a_glob(setting):
        remedy = f"Commit a task file there, or change `backlog` in {CONFIG_PATH}. It starts at the root."
        error = UsageError(f"{setting} matches no file on {base.branch}.", remedy)
        return replace(_without_backlog(services, base, error), matches_nothing=True)
    if not files and base.config.backlog:
        remedy = f"Create it, or change `backlog` in {CONFIG_PATH}."
        raise not_committed(services.folder.checkout, setting, base.branch, remedy)
    if not files:
        return replace(base, has_backlog=False, backlog_fault="There is no such file.", may_hide_tasks=True)
    backlog = Backlogs(files, setting)
    problems = sorted(backlog.problems(), key=lambda problem: not problem.hides_tasks)
    faults = [services.as_prose(problem.message) for problem in problems if not problem.advice]
    if more := len(faults[MOST_FAULTS:]):
        faults[MOST_FAULTS:] = [f"`loopbot backlog validate` lists {count(more, 'more fault')}."]
    for fault in faults:
        services.progress.say(fault)
    if doubts := sum(problem.passes_over for problem in problems):
        services.progress.say(
            f"Passed over as doubtful: {count(doubts, 'place')} that `loopbot backlog validate` names."
        )
    fault, may_hide_tasks = " ".join(faults), any(problem.hides_tasks for problem in problems)
    return replace(base, roster=Roster(backlog), backlog_fault=fault, may_hide_tasks=may_hide_tasks)


def with_the_ledger(services: Services, base: Base) -> Base:
    """With its tasks. A merged change's ticks and lessons count from the merge, whether or not the files have them."""
    store, config, state = services.origin.store, base.config, services.ledger.state
    if base.backlog_error:
        return base
    entries = bookkeeping_files.unwritten(store, base.commit, config, state.owed.values())
    edits = bookkeeping_files.edits_for(store, base.commit, config, entries, None) if entries else {}
    if not base.roster:
        return replace(base, owed_files=edits)
    roster = roster_of(base.roster.backlog, base.commit, state, services.origin)
    owed = with_what_is_owed(roster, entries, state)
    return replace(base, roster=roster, owed_roster=owed, tasks=current_tasks(owed, state), owed_files=edits)


def news_of_the_backlog(services: Services, base: Base) -> list[Read]:
    """For a base that is `with_the_ledger`."""
    return sighting(base.roster, base.commit, services.ledger.state) if base.roster else []


@lru_cache(maxsize=1)  # the check of the base and the step share their results
def collector_for(services: Services, base: Base) -> "Collector":
    """Under the base's settings. It recalls results from the ledger."""
    from loopbot.git.upstream import Upstream
    from loopbot.loop.vouching import is_named_by_a_person  # an idle run needs none of these
    from loopbot.proof.collect import Collector

    def is_vouched(path: str) -> bool:
        open_items = services.ledger.state.open_items
        items = [item for item in open_items if item.claim and item.claim.run == services.run]
        return any(is_named_by_a_person(path, item, base.tasks.get(item.id)) for item in items)

    upstream = Upstream(base.commit, base.branch, origin=services.origin, is_vouched=is_vouched)
    return Collector(services.folder, base.config, upstream, services.progress, services.ledger.read)


def remember(services: Services, base: Base, commit: str) -> None:
    """Have the next push carry what the gates found on this commit."""
    for path, content in collector_for(services, base).known.files(commit).items():
        services.ledger.attach(path, content)
    services.ledger.prune("gates", MOST_GATE_RESULTS)
