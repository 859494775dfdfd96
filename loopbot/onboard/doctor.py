"""`doctor`: everything that a run needs, checked without writing or spending."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import astuple

from loopbot.agent.keycheck import check_key, check_models
from loopbot.agent.meter import require_prices
from loopbot.agent.providers import provider
from loopbot.backlog.read import read_backlog, require_size
from loopbot.core.config import BLOCKING_BRANCH, BRANCH_PREFIX, CONFIG_PATH, LEDGER_BRANCH, Config
from loopbot.core.errors import BranchInTheWay, LoopbotError, NoToken, UsageError
from loopbot.core.progress import Progress
from loopbot.core.text import count
from loopbot.core.threads import Diagnosis, Remote
from loopbot.forge.locate import connect, locate
from loopbot.forge.protocol import Forge
from loopbot.onboard import ci
from loopbot.onboard.trial import try_gates
from loopbot.onboard.wakeups.report import examine_wakeups
from loopbot.proof.paths import matches
from loopbot.repo.checkout import Checkout
from loopbot.repo.git import Git, git_environment
from loopbot.repo.hook_install import Hook
from loopbot.repo.origin import Origin
from loopbot.repo.work_folder import WorkFolder, open_work_folder

_IN_SECRETS = "If CI has it as a secret, that is enough; export it here to have it checked."


def examine(folder: Path, forge_name: str, progress: Progress) -> list[Diagnosis]:
    git = _git(folder)
    if git.state == "failed":
        return [git]
    checkout = Checkout(folder)
    try:
        config = checkout.settings()
    except UsageError as error:
        return [git, Diagnosis.of_error("settings", error)]
    with open_work_folder(checkout) as work_folder:
        checks = {
            "backlog": _backlog(checkout.root, config),
            "paths": _globs(checkout, config),
            "gates": try_gates(work_folder, config, progress),
            "key": _key(config),
            "prices": _prices(config),
            "forge": _forge(work_folder, config, forge_name),
            "CI file": _ci_files(checkout.root),
            "wake-ups": examine_wakeups(checkout),
            "hook": _hook(checkout),
        }
        found = [git, Diagnosis("settings", "ok", f"{CONFIG_PATH} is valid")]
        for name, check in checks.items():
            try:
                found += check
            except LoopbotError as error:  # which ends this check only
                found.append(Diagnosis.of_error(name, error))
        return found


def _in_ci() -> bool:
    """Keys and tokens live in CI's secrets, so a person's own shell need not hold the right ones."""
    return os.environ.get("CI", "").lower() not in ("", "false", "0")


def _git(folder: Path) -> Diagnosis:
    version = Git(folder, git_environment({}))("version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 38):
        return Diagnosis("git", "failed", f"{version} is too old", "Install git 2.38 or later.")
    return Diagnosis("git", "ok", version)


def _backlog(root: Path, config: Config) -> Iterator[Diagnosis]:
    path = config.backlog_path
    if not (root / path).is_file():
        remedy = f"Create it, or set `backlog` in {CONFIG_PATH}."
        yield Diagnosis("backlog", "failed" if config.backlog else "warning", f"there is no {path}", remedy)
        return
    backlog = read_backlog(root / path, path)
    problems = backlog.problems()
    ready = sum(task.actionable for task in backlog.tasks)
    if faults := [problem for problem in problems if not problem.advice]:
        remedy = "`loopbot backlog validate` lists every problem."
        yield Diagnosis("backlog", "warning", faults[0].message, remedy)
    elif ready:
        yield Diagnosis("backlog", "ok", f"{path} has {count(ready, 'task')} ready")
    else:
        remedy = f"Write one there, or label an issue `{config.label}`."
        yield Diagnosis("backlog", "warning", f"{path} has no task that is ready", remedy)


def _key(config: Config) -> Iterator[Diagnosis]:
    try:
        name = provider(config)
    except UsageError as error:
        if _in_ci():
            raise
        yield Diagnosis("key", "warning", error.reason.removesuffix("."), _IN_SECRETS)
    else:
        yield from check_models(name, astuple(config.models))
        yield check_key(name)


def _prices(config: Config) -> Iterator[Diagnosis]:
    require_prices(config, astuple(config.models))
    limited = config.limits.usd_per_run or config.limits.usd_per_day
    detail = "known for every model" if limited else "not needed: money is not limited"
    yield Diagnosis("prices", "ok", detail)


def _forge(work_folder: WorkFolder, config: Config, name: str) -> Iterator[Diagnosis]:
    checkout = work_folder.checkout
    try:
        hosted = locate(name, os.environ, checkout.setting("remote.origin.url"))
    except UsageError as error:
        if _in_ci() or not isinstance(error, NoToken):
            raise
        hosted = None
    if hosted:
        forge = connect(*hosted)
        yield from forge.diagnose(config.label, [LEDGER_BRANCH, f"{BRANCH_PREFIX}issue-1"])
        yield _account(forge, config, checkout, owner=hosted[1].repo.partition("/")[0])
        yield from _branches(work_folder, config, forge.remote(), forge.default_branch(), forge.name)
        return
    name = (os.environ.get("LOOPBOT_FORGE") or name).lower() if name == "auto" else name
    likely = ci.guess_forge(checkout) if name == "auto" else name
    if likely == "local":
        yield Diagnosis("forge", "ok", "local: pull requests are branches in this checkout")
    else:
        detail = f"LOOPBOT_TOKEN is not set, so {likely} was not asked"
        yield Diagnosis("forge", "warning", detail, _IN_SECRETS)
    itself = Remote(str(checkout.git_dir))
    yield from _branches(work_folder, config, itself, checkout.default_branch(), "this checkout")


def _account(forge: Forge, config: Config, checkout: Checkout, owner: str) -> Diagnosis:
    """No forge says whether an account is a person's, so this knows only the owner's and this user's."""
    login = forge.login()
    operators = [name.removeprefix("@").casefold() for name in config.operators]
    mailbox = re.sub(r"^\d+\+|@.*", "", checkout.setting("user.email") or "")
    people = [name.casefold() for name in (owner, checkout.setting("user.name") or "", mailbox)]
    use_a_bot = "Put a bot account's token in LOOPBOT_TOKEN"
    if login.casefold() in operators:
        detail = f"the token is the operator {login}'s own, so loopbot's work will look like theirs"
        return Diagnosis("account", "warning", detail, f"{use_a_bot}.")
    if login.casefold() in people and not operators and not login.endswith("[bot]"):
        detail = f"the token seems to be {login}'s own, and loopbot ignores comments by its own login"
        remedy = f"{use_a_bot}, or add `operators: [{login}]` to {CONFIG_PATH}."
        return Diagnosis("account", "warning", detail, remedy)
    return Diagnosis("account", "ok", f"loopbot acts as {login}, and ignores that account's comments")


def _branches(
    work_folder: WorkFolder, config: Config, remote: Remote, branch: str, where: str
) -> Iterator[Diagnosis]:
    origin = Origin(work_folder.store, remote)
    heads = origin.look(branch)
    if BLOCKING_BRANCH in heads:
        yield Diagnosis.of_error("branches", BranchInTheWay())
    paths = [
        path for path in (CONFIG_PATH, config.backlog_path) if (work_folder.checkout.root / path).is_file()
    ]
    if tip := heads.get(branch):
        origin.fetch([tip])
    if behind := [path for path in paths if not (tip and _is_committed(work_folder, tip, path))]:
        detail = f"{branch} ({where}) lacks this version of {' and '.join(behind)}"
        yield Diagnosis(
            "committed", "warning", detail, f"Commit and push: runs read only what is on {branch}."
        )
    else:
        yield Diagnosis("committed", "ok", f"{branch} ({where}) has {' and '.join(paths)}")


def _is_committed(work_folder: WorkFolder, commit: str, path: str) -> bool:
    """By lines, since a checkout may have other line endings than its commit."""
    store, here = work_folder.store, work_folder.checkout.root / path
    (size,) = store.sizes([f"{commit}:{path}"])
    require_size(max(size or 0, here.stat().st_size), path)
    there = store.files(commit, [path]).get(path)
    return there is not None and there.splitlines() == here.read_bytes().splitlines()


def _globs(checkout: Checkout, config: Config) -> Iterator[Diagnosis]:
    """A mistyped path protects nothing, and says nothing."""
    written = {
        "protected": config.protected,
        "pinned": config.pinned,
        "require": tuple(config.require),
        "tests": config.tests or (),
    }
    files = checkout.tracked("**") if any(written.values()) else []
    for key, globs in written.items():
        patterns = [glob for glob in globs if not glob.startswith("!")]
        if idle := [glob for glob in patterns if not any(matches(path, [glob]) for path in files)]:
            detail = f"no file matches {', '.join(f'`{glob}`' for glob in idle)} under `{key}`"
            yield Diagnosis(
                "paths", "warning", detail, "Check the spelling, unless the files are yet to come."
            )


def _hook(checkout: Checkout) -> Iterator[Diagnosis]:
    yield from Hook(checkout).diagnose()


def _ci_files(root: Path) -> Iterator[Diagnosis]:
    if paths := ci.still_unsourced(root):
        detail = f"{ci.NO_ACTION} is a placeholder, in {' and '.join(paths)}"
        yield Diagnosis("CI file", "warning", detail, "Replace it with your copy of loopbot and its commit.")
