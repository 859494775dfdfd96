"""`doctor`: everything that a run needs, checked without writing or spending."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Final

from msgspec import Struct
from msgspec.structs import astuple, replace

from loopbot.agent.keycheck import check_key, check_models
from loopbot.agent.meter import require_prices
from loopbot.agent.outside.agents import require_agent
from loopbot.agent.providers import provider
from loopbot.check.hook.install import Hook
from loopbot.core.errors import LoopbotError, NoToken, UsageError
from loopbot.core.progress import Progress
from loopbot.core.settings.config import (
    BRANCH_PREFIX,
    CONFIG_PATH,
    LEDGER_BRANCH,
    LOCK_PATH,
    SIGNING_KEY,
    Config,
)
from loopbot.core.threads import Diagnosis, Needs, Remote
from loopbot.forge.locate import connect, locate_for
from loopbot.forge.protocol import Connection, Forge
from loopbot.git.checkout import Checkout
from loopbot.git.command import Git, git_environment
from loopbot.git.signing import signing_key
from loopbot.git.work_folder import WorkFolder, open_work_folder
from loopbot.onboard import ci, contents, starting
from loopbot.onboard.history import habits
from loopbot.onboard.start import Start, find_start, require_a_commit, upstream_at
from loopbot.onboard.wakeups import examine_wakeups
from loopbot.onboard.ways import why_sign_off
from loopbot.proof.collect import Collector
from loopbot.proof.paths import matches
from loopbot.sandbox.tools.shelf import MACHINE
from loopbot.setup.pages import has_pages
from loopbot.setup.readiness import isolation
from loopbot.setup.trial import try_settings

_IN_SECRETS = "If CI has it as a secret, that is enough; export it here to have it checked."


class _Site(Struct, frozen=True):
    name: str
    forge: Forge | None = None  # if it can be asked
    connection: Connection | None = None
    error: LoopbotError | None = None


def examine(
    folder: Path, forge_name: str, progress: Progress, of_the_gates: Sequence[Diagnosis] = ()
) -> Iterator[Diagnosis]:
    """`of_the_gates` is given if they have just been tried."""
    git = _git(folder)
    yield git
    if git.state == "failed":
        return
    checkout = Checkout(folder)
    try:
        config = checkout.settings()
    except UsageError as error:
        yield Diagnosis.of_error("settings", error)
        return
    yield Diagnosis("settings", "ok", f"{CONFIG_PATH} is valid")
    with open_work_folder(checkout) as work_folder:
        site = _site(checkout, forge_name)
        start = find_start(work_folder, config, site.forge, site.name == "local")
        checks = {
            "base": [start.base] if start.base else [],
            "backlog": contents.check_backlog(work_folder, config, start),
            "paths": _globs(checkout, config),
            "gates": of_the_gates or _gates(work_folder, config, start, progress),
            "app": _unset_app(checkout, config),
            "lock": _lock(config),
            "template": contents.check_template(checkout.root, config),
            "guides": contents.check_guides(work_folder, config, start),
            "sign-off": _sign_off(checkout, config),
            "signing key": _signing_key(),
            "key": _key(config),
            "prices": _prices(config),
            "builder": _builder(config),
            "forge": _forge(work_folder, config, site, start),
            "CI file": starting.examine_files(checkout),
            "CI job": _ci_job(checkout, site),
            "wake-ups": chain(examine_wakeups(checkout), contents.check_workflow(work_folder, start)),
            "hook": _hook(checkout),
        }
        for name, check in checks.items():
            try:
                yield from check
            except LoopbotError as error:  # which ends this check only
                yield Diagnosis.of_error(name, error)


def _gates(work_folder: WorkFolder, config: Config, start: Start, progress: Progress) -> Iterator[Diagnosis]:
    try:
        collector = Collector(work_folder, config, upstream_at(work_folder, start.commit, config), progress)
    except UsageError as error:
        yield Diagnosis.of_error("sandbox", error)
        return
    yield isolation(collector.stage)
    require_a_commit(start)
    progress.say(f"Trying the gates on {start.commit[:7]}; uncommitted work is not part of it.")
    work_folder.checkout.fill_in(start.commit)
    yield from try_settings(start.commit, collector)


def _unset_app(checkout: Checkout, config: Config) -> Iterator[Diagnosis]:
    if not config.app and has_pages(checkout.tracked("**"), config):
        yield Diagnosis(
            "app", "ok", "not set, so no page is looked at; for a web application, `doctor --fix` finds it"
        )


def _lock(config: Config) -> Iterator[Diagnosis]:
    if config.tools.wanted and MACHINE not in config.tools.builds:
        remedy = "Another machine may choose others. `loopbot doctor --fix` writes them; commit that file."
        yield Diagnosis(
            "lock", "warning", f"{LOCK_PATH} has no builds of these `tools` for {MACHINE}", remedy
        )


def _in_ci() -> bool:
    """Keys and tokens live in CI's secrets, so a person's own shell need not hold the right ones."""
    return os.environ.get("CI", "").lower() not in ("", "false", "0")


def _git(folder: Path) -> Diagnosis:
    version = Git(folder, git_environment({}))("version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 38):
        return Diagnosis("git", "failed", f"{version} is too old", "Install git 2.38 or later.")
    return Diagnosis("git", "ok", version)


def _key(config: Config) -> Iterator[Diagnosis]:
    try:
        name = provider(config)
    except UsageError as error:
        if _in_ci():
            raise
        yield Diagnosis("key", "warning", error.reason.removesuffix("."), _IN_SECRETS)
    else:
        yield from check_models(name, astuple(config.models))
        yield from check_key(name, _models_of_the_provider(config))


def _models_of_the_provider(config: Config) -> tuple[str, ...]:
    """An outside builder's may be another service's."""
    return astuple(replace(config.models, builder=config.models.planner) if config.builder else config.models)


def _builder(config: Config) -> Iterator[Diagnosis]:
    if config.builder and config.builder.env:
        detail = "`builder.env` gives it the network and keys of its own, which no money limit covers"
        yield Diagnosis("builder", "warning", detail, "Without `env`, it reaches the model through loopbot.")
    elif config.builder:
        try:
            require_agent(config)
        except UsageError as error:
            state: Final = "failed" if _in_ci() else "warning"  # a laptop need not have what the job has
            yield Diagnosis("builder", state, error.reason.removesuffix("."), error.remedy)
        else:
            yield Diagnosis("builder", "ok", "it holds no key, and is metered")


def _prices(config: Config) -> Iterator[Diagnosis]:
    require_prices(config, astuple(config.models))
    limited = config.limits.usd_per_run or config.limits.usd_per_day
    detail = "known for every model" if limited else "not needed: money is not limited"
    yield Diagnosis("prices", "ok", detail)


def _sign_off(checkout: Checkout, config: Config) -> Iterator[Diagnosis]:
    if not config.commit.signoff and (why := why_sign_off(checkout.tracked("**"), habits(checkout))):
        remedy = f"If the project requires it, add `commit: {{signoff: true}}` to {CONFIG_PATH}."
        yield Diagnosis("sign-off", "warning", f"{why}, and loopbot's commits will have none", remedy)


def _signing_key() -> Iterator[Diagnosis]:
    if key := signing_key(os.environ):
        yield Diagnosis("signing key", "ok", f"commits are signed with {key.public}")


def _site(checkout: Checkout, name: str) -> _Site:
    try:
        if hosted := locate_for(checkout, name):
            return _Site(hosted[0], connect(*hosted), hosted[1])
    except LoopbotError as error:
        if _in_ci() or not isinstance(error, NoToken):
            return _Site(name, error=error)
    return _Site(ci.guess_forge(checkout) if name == "auto" else name)


def _forge(work_folder: WorkFolder, config: Config, site: _Site, start: Start) -> Iterator[Diagnosis]:
    checkout, forge = work_folder.checkout, site.forge
    if site.error:
        raise site.error
    if forge and site.connection:
        yield from map(_allowing_for_secrets, forge.diagnose(_needs(forge, config)))
        yield _account(forge, config, checkout, site.connection.repo.partition("/")[0])
        remote, default, where = forge.remote(), forge.default_branch(), forge.name
    else:
        if site.name == "local":
            yield Diagnosis("forge", "ok", "local: pull requests are branches in this checkout")
        else:
            detail = f"LOOPBOT_TOKEN is not set, so {site.name} was not asked"
            yield Diagnosis("forge", "warning", detail, _IN_SECRETS)
        remote, default, where = Remote(str(checkout.git_dir)), checkout.default_branch(), "this checkout"
    yield from contents.check_committed(work_folder, config, start, remote, default, where)


def _ci_job(checkout: Checkout, site: _Site) -> Iterator[Diagnosis]:
    """Inside the action, the job has shown that it starts."""
    if site.connection and not os.environ.get("GITHUB_ACTION_PATH"):
        yield from starting.examine_on_the_forge(checkout, site.name, site.connection)


def _allowing_for_secrets(found: Diagnosis) -> Diagnosis:
    """Outside CI, a signing key that is not exported may well be a secret there."""
    if found.name != "signatures" or _in_ci() or os.environ.get(SIGNING_KEY, "").strip():
        return found
    return Diagnosis(found.name, "warning", found.detail, f"{found.remedy} {_IN_SECRETS}")


def _needs(forge: Forge, config: Config) -> Needs:
    key = None
    with suppress(UsageError):  # it has a check of its own
        key = signing_key(os.environ)
    base = config.base
    with suppress(LoopbotError):  # the forge's own checks say why it cannot be read
        base = base or forge.default_branch()
    branches = [LEDGER_BRANCH, f"{BRANCH_PREFIX}issue-1"]
    return Needs(config=config, branches=branches, base=base, public_key=key.public if key else "")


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


def _globs(checkout: Checkout, config: Config) -> Iterator[Diagnosis]:
    """A mistyped path protects nothing, and says nothing."""
    written = {
        "protected": config.protected,
        "pinned": config.pinned,
        "require": tuple(config.require),
        "tests": config.tests or (),
        "merge.paths": config.merge.paths if config.merge else (),
    }
    files = checkout.tracked("**") if any(written.values()) else []
    for key, globs in written.items():
        patterns = [glob for glob in globs if not glob.startswith("!")]
        if idle := [glob for glob in patterns if not any(matches(path, [glob]) for path in files)]:
            detail = f"no file matches {', '.join(f'`{glob}`' for glob in idle)} under `{key}`"
            remedy = "Check the spelling, unless the files are yet to come."
            yield Diagnosis("paths", "warning", detail, remedy)


def _hook(checkout: Checkout) -> Iterator[Diagnosis]:
    yield from Hook(checkout).diagnose()
