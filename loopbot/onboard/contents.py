"""`doctor` on the files that a run reads: the backlog, the template and the guides, and whether they are pushed."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopbot.backlog.files import Backlogs
from loopbot.backlog.working_tree import backlogs_in_tree
from loopbot.core.errors import BranchInTheWay, UsageError
from loopbot.core.settings import backlog_paths
from loopbot.core.settings.config import BLOCKING_BRANCH, CONFIG_PATH, LOCK_PATH, Config
from loopbot.core.templates import NO_TEMPLATE
from loopbot.core.text import count, some_lines
from loopbot.core.threads import Diagnosis, Remote
from loopbot.git.backlog_files import backlog_files_at
from loopbot.git.guides import read_guides
from loopbot.git.origin import Origin
from loopbot.git.work_folder import WorkFolder
from loopbot.onboard import ci
from loopbot.onboard.start import Start


def check_backlog(work_folder: WorkFolder, config: Config, start: Start) -> Iterator[Diagnosis]:
    path = config.backlog_path
    on = f" on {start.elsewhere}" if start.elsewhere else ""
    backlog = _backlog(work_folder, config, start)
    if backlog is None:
        is_many = backlog_paths.is_a_glob(path) or (work_folder.checkout.root / path).is_dir()
        detail = f"{path} matches no task file{on}" if is_many else f"there is no {path}{on}"
        what = "one" if is_many else "it"
        remedy = f"Create {what}{' there' if on else ''}, or set `backlog` in {CONFIG_PATH}."
        yield Diagnosis("backlog", "failed" if config.backlog else "warning", detail, remedy)
    elif faults := [problem for problem in backlog.problems() if not problem.advice]:
        remedy = f"`loopbot backlog validate`{on} lists every problem."
        yield Diagnosis("backlog", "warning", faults[0].message, remedy)
    elif doubts := [problem.message for problem in backlog.problems() if problem.passes_over]:
        remedy = f"`loopbot backlog validate`{on} lists all that is passed over."
        yield Diagnosis("backlog", "warning", some_lines(doubts, 10), remedy)
    elif ready := sum(task.actionable for task in backlog.tasks):
        yield Diagnosis("backlog", "ok", f"{path}{on} has {count(ready, 'task')} ready")
    else:
        remedy = f"Write one there, or label an issue `{config.label}`."
        yield Diagnosis("backlog", "warning", f"{path}{on} has no task that is ready", remedy)


def _backlog(work_folder: WorkFolder, config: Config, start: Start) -> Backlogs | None:
    root, setting = work_folder.checkout.root, config.backlog_path
    if start.elsewhere:
        files = backlog_files_at(work_folder.store, start.commit, config)
        return Backlogs(files, setting) if files else None
    top = root / backlog_paths.root_of(setting)
    there = (path.relative_to(root).as_posix() for path in top.rglob("*") if path.is_file())
    return backlogs_in_tree(root, setting) if top.is_file() or any(map(config.is_backlog, there)) else None


def check_template(root: Path, config: Config) -> Iterator[Diagnosis]:
    """It comes from the default branch, as the settings do."""
    path = config.pull_request.template
    if path.lower() not in ("", NO_TEMPLATE, "false") and not os.path.isfile(root / path):
        remedy = f"Create it, or correct `pull_request.template` in {CONFIG_PATH}."
        yield Diagnosis("template", "warning", f"there is no {path}", remedy)


def check_guides(work_folder: WorkFolder, config: Config, start: Start) -> Iterator[Diagnosis]:
    if start.commit and (skipped := read_guides(work_folder.store, start.commit, config).skipped):
        remedy = "If it should, mend the link or the import, or shorten the guide."
        yield Diagnosis("guides", "warning", "\n".join(skipped), f"The model will not see that. {remedy}")


def check_workflow(work_folder: WorkFolder, start: Start) -> Iterator[Diagnosis]:
    """A pull request's events start the workflow that its own branches have, not the default branch's."""
    here = [path for path in ci.WORKFLOWS if (work_folder.checkout.root / path).is_file()]
    if start.elsewhere and here and not work_folder.store.files(start.commit, here):
        detail = f"{start.elsewhere} lacks {here[0]}, so a review or a merge there waits for the schedule"
        yield Diagnosis("wake-ups", "warning", detail, f"Commit that file to {start.elsewhere} too.")


def check_committed(
    work_folder: WorkFolder, config: Config, start: Start, remote: Remote, default: str, where: str
) -> Iterator[Diagnosis]:
    store, base = work_folder.store, config.base or default
    origin = Origin(store, remote)
    heads = origin.look(default, base)
    if BLOCKING_BRANCH in heads:
        yield Diagnosis.of_error("branches", BranchInTheWay())
    origin.fetch([heads[branch] for branch in (default, base) if branch in heads])
    settings = dict(zip((CONFIG_PATH, LOCK_PATH), work_folder.checkout.settings_files(), strict=True))
    there = store.files(heads[default], list(settings)) if default in heads else {}
    pushed = [(default, path, _is_within({path: data}, there)) for path, data in settings.items() if data]
    if not start.elsewhere and (base in heads or base == default) and (tasks := _files(work_folder, config)):
        there = backlog_files_at(store, heads[base], config) if base in heads else {}
        pushed.append((base, config.backlog_path, _is_within(tasks, there)))
    if behind := [(branch, path) for branch, path, is_pushed in pushed if not is_pushed]:
        remedy = f"Commit and push: runs read only what is on {' and '.join(dict(behind))}."
        remedy += (
            " See that .gitignore does not hide the lock file." if (default, LOCK_PATH) in behind else ""
        )
        detail = _by_branch(behind, f"({where}) lacks this version of")
        yield Diagnosis("committed", "warning", detail, remedy)
    else:
        yield Diagnosis("committed", "ok", _by_branch([each[:2] for each in pushed], f"({where}) has"))


def _files(work_folder: WorkFolder, config: Config) -> Mapping[str, bytes]:
    try:
        return backlogs_in_tree(work_folder.checkout.root, config.backlog_path).files
    except UsageError:  # the check of the backlog reports that
        return {}


def _is_within(here: Mapping[str, bytes], there: Mapping[str, bytes]) -> bool:
    """By lines, since a checkout may have other line endings than its commit."""
    return all(path in there and there[path].splitlines() == data.splitlines() for path, data in here.items())


def _by_branch(pairs: list[tuple[str, str]], verb: str) -> str:
    paths = {branch: [path for its, path in pairs if its == branch] for branch, _ in pairs}
    return ", and ".join(f"{branch} {verb} {' and '.join(each)}" for branch, each in paths.items())
