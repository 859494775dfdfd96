"""`init`: write the files that are missing, and say what only a person can do."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import CONFIG_PATH, Config, Strings
from loopbot.core.settings.parse import parse_draft
from loopbot.forge.locate import remembered_forge
from loopbot.git.checkout import Checkout
from loopbot.onboard import ci, texts
from loopbot.onboard.history import habits
from loopbot.onboard.ignores import add_to_ignore_files
from loopbot.onboard.places import find_places
from loopbot.onboard.presets import draft_for
from loopbot.onboard.starting import stage_to_name
from loopbot.onboard.wakeups import examine_wakeups
from loopbot.onboard.ways import find_ways, left_to_a_person
from loopbot.proof.languages.project import Project, once

_FORGE_STEPS = {
    "github": (
        "Add the secret ANTHROPIC_API_KEY under Settings > Secrets and variables > Actions.",
        'Under Settings > Actions > General, turn on "Allow GitHub Actions to create and approve pull requests".',
        "If your copy of loopbot is private, grant Access under its own Settings > Actions > General. "
        "Only the same owner's private repositories can use it.",
    ),
    "gitlab": (
        "Under Settings > CI/CD > Variables, add ANTHROPIC_API_KEY and LOOPBOT_TOKEN, masked. The token is a "
        "service account's, with the Developer role and the scopes api and write_repository.",
        "Add a schedule for the default branch under Build > Pipeline schedules, with the description loopbot.",
        "If your copy of loopbot is private, add this project under its Settings > CI/CD > Job token permissions, "
        "and give the service account and the schedule's owner the Reporter role there.",
    ),
    "gitea": (
        "Under Settings > Actions > Secrets, add ANTHROPIC_API_KEY and LOOPBOT_TOKEN. The token is a bot "
        "account's that may push, with the scopes write:repository, write:issue, read:user and read:organization.",
        "Make your copy of loopbot public: before Gitea 1.26, a runner cannot fetch a private one.",
    ),
    "local": (
        "Export ANTHROPIC_API_KEY, for `loopbot run`. To run from CI instead, run `loopbot init` again with "
        "--forge github, gitlab or gitea.",
    ),
}
_LAST_STEP = (
    "Run `loopbot doctor --fix`. These settings are a preset, with no services, variables or steps from your CI. "
    "It tries them, and asks a model only if they fall short. Then commit the files to the default branch"
)


class Scaffold(Struct, frozen=True):
    stack: str
    forge: str
    backlog: str
    written: list[str]
    kept: list[str]
    notes: list[str]
    steps: list[str]


def scaffold(folder: Path, forge: str, action: str, package: str) -> Scaffold:
    checkout = Checkout(folder)
    root = checkout.root
    is_named = forge != "auto"
    forge = forge if is_named else ci.guess_forge(checkout)
    if (action and forge not in ("github", "gitea")) or (package and forge != "gitlab"):
        reason = f"--action is for GitHub and Gitea and --package for GitLab, but the forge here is {forge}."
        raise UsageError(reason, "Use the other option, or name the forge with --forge.")
    project = Project(checkout)
    found = draft_for(project)
    notes: list[str] = []
    if (root / CONFIG_PATH).exists():
        config, settings = parse_draft(*checkout.settings_files(), checkout.shared_file), ""
    else:
        config, settings, notes = _new_settings(checkout, found.config, forge, is_named)
        notes += found.notes

    files = {
        CONFIG_PATH: settings,
        config.in_dir("GOALS.md"): texts.GOALS,
        config.in_dir("CONVENTIONS.md"): texts.CONVENTIONS,
        **({} if config.backlog else {config.backlog_path: texts.BACKLOG}),
        **ci.ci_files(checkout, forge, config.install_env, action, package),
    }
    missing = {path: text for path, text in files.items() if not os.path.lexists(root / path)}
    _create(root, missing)
    own = [".loop/", *(path for path in missing if "loopbot" in path)]
    if CONFIG_PATH in missing and (ignoring := add_to_ignore_files(project, own)):
        names = " and ".join(ignoring)
        notes.append(f"loopbot's files were added to {names}, so that they fail no check of style.")
    steps = [
        *_edits_left(config, missing),
        *(_forge_left(checkout, forge) if is_named and forge != "local" else ()),
        *_ci_left(checkout, forge, package),
        *(_wakeups_left(checkout) if forge == "gitlab" else ()),
        *_secrets_left(forge, config.install_env),
        *_FORGE_STEPS[forge],
        _LAST_STEP + ("." if forge == "local" else ", and push."),
    ]
    kept = [path for path in files if path not in missing]
    stack = ", ".join(once(each.name for each in found.stacks))
    return Scaffold(stack, forge, config.backlog_path, list(missing), kept, notes, steps)


def _new_settings(
    checkout: Checkout, config: Config, forge: str, is_named: bool
) -> tuple[Config, str, list[str]]:
    """With their text, and what was set and why."""
    files = set(checkout.git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    places, notes = find_places(checkout.root, files)
    config, seen = replace(config, **places), habits(checkout)
    ways = list(find_ways(files, seen, forge, is_named))
    notes += [*map(str, ways), *left_to_a_person(checkout, seen)]
    return config, texts.settings(config, places, ways), notes


def _create(root: Path, files: dict[str, str]) -> None:
    if outside := [path for path in files if not (root / path).resolve().is_relative_to(root.resolve())]:
        reason = f"{outside[0]} lies behind a link that leaves the repository."
        raise UsageError(reason, "Make it a plain folder.")
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        with (root / path).open("xb") as file:
            file.write(text.encode())


def _edits_left(config: Config, written: dict[str, str]) -> Iterator[str]:
    has_tests = config.gates.v1 or any(package.gates.v1 for package in config.packages.values())
    if CONFIG_PATH in written and not has_tests:
        yield f"No test command was found. Put it under `gates.v1` in {CONFIG_PATH}, or leave that to the last step."
    if config.backlog_path in written:
        yield f"Write a task under NOW in {config.backlog_path}, as in `- [ ] What to do`."
    if config.in_dir("GOALS.md") in written:
        yield f"Say what the project is for in {config.in_dir('GOALS.md')}. The model reads it word for word."


def _forge_left(checkout: Checkout, forge: str) -> Iterator[str]:
    """Settings that were there already are not rewritten."""
    known = remembered_forge(checkout, checkout.setting("remote.origin.url")) or ci.forge_of_host(checkout)
    if known != forge:
        yield f"Put `forge: {forge}` in {CONFIG_PATH}, so that no other command need be told."


def _wakeups_left(checkout: Checkout) -> Iterator[str]:
    for found in examine_wakeups(checkout):
        if found.state != "ok":
            yield f"As {ci.GITLAB_CI} stands, {found.detail}.\n{found.remedy}"


def _secrets_left(forge: str, secrets: Strings) -> Iterator[str]:
    if not secrets:
        return
    them = "them" if len(secrets) > 1 else "it"
    step = f"Export {', '.join(secrets)} for `install`, which alone gets {them}."
    if forge == "gitlab":
        step += " For CI, add the same under Settings > CI/CD > Variables, masked."
    elif forge != "local":
        step += " For CI, add the same as a secret, which the workflow passes on."
    yield step


def _ci_left(checkout: Checkout, forge: str, package: str) -> Iterator[str]:
    root = checkout.root
    if forge == "gitlab" and ci.GITLAB_JOB.encode() not in (root / ci.GITLAB_CI).read_bytes():
        include = textwrap.indent(ci.gitlab_include(package, stage_to_name(checkout)).rstrip(), "  ")
        yield f"Add this to {ci.GITLAB_CI}:\n{include}"
        unsourced = [] if package else ["that include"]
    else:
        unsourced = ci.still_unsourced(root)
    if unsourced:
        placeholder = ci.NO_PACKAGE if forge == "gitlab" else ci.NO_ACTION
        yield (
            f"Replace {placeholder} in {' and '.join(unsourced)} with your copy of loopbot and its commit. "
            "loopbot has no published home, and the job cannot start until then."
        )
