"""Which forge runs a project's CI, and the files that put loopbot there."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from loopbot.forge.locate import remembered_forge
from loopbot.git.checkout import Checkout
from loopbot.system.shipped import shipped

# loopbot has no published home, so these stand in until a person says where it comes from.
NO_ACTION = "OWNER/loopbot@COMMIT"
NO_PACKAGE = f"git+https://HOST/{NO_ACTION}"
GITLAB_CI = ".gitlab-ci.yml"
GITLAB_JOB = ".gitlab/loopbot.yml"
WORKFLOWS = (".gitea/workflows/loopbot.yml", ".github/workflows/loopbot.yml")
VERIFY_WORKFLOW = ".github/workflows/loopbot-verify.yml"

_TEMPLATES = {
    "github": {
        ".github/workflows/loopbot.yml": "github",
        VERIFY_WORKFLOW: "github-verify",
    },
    "gitea": {".gitea/workflows/loopbot.yml": "gitea"},
    "gitlab": {GITLAB_JOB: "gitlab"},
}
# Gitea runs .github/workflows too, so that folder says least.
_SIGNS = {"gitea": ".gitea", "gitlab": GITLAB_CI, "github": ".github/workflows"}


def guess_forge(checkout: Checkout) -> str:
    """Offline and with no token, unlike a run, which must be sure before it sends one."""
    remembered = remembered_forge(checkout, checkout.setting("remote.origin.url"))
    by_files = (name for name, path in _SIGNS.items() if (checkout.root / path).exists())
    return remembered or forge_of_host(checkout) or next(by_files, "local")


def forge_of_host(checkout: Checkout) -> str:
    origin = checkout.setting("remote.origin.url") or ""
    host = re.match(r"(?:\w+://)?(?:[^@/]*@)?([^:/]*)", origin.lower())
    return next((name for name in _SIGNS if host and name in re.split(r"[.-]", host[1])), "")


def ci_files(
    checkout: Checkout,
    forge: str,
    secrets: Sequence[str],
    action: str,
    package: str,
) -> dict[str, str]:
    files = {}
    unborn = checkout.git("branch", "--show-current") or "main"
    branch = json.dumps(checkout.default_branch_or(unborn), ensure_ascii=False)
    for path, name in _TEMPLATES.get(forge, {}).items():
        text = _with_secrets((shipped("ci-templates") / f"{name}.yml").read_text("utf-8"), secrets)
        text = text.replace(f"uses: {NO_ACTION}", f"uses: {action or NO_ACTION}")
        text = text.replace("branches: [main]", f"branches: [{branch}]")
        files[_where_it_runs(checkout.root, path)] = text
    return files | ({GITLAB_CI: gitlab_include(package)} if forge == "gitlab" else {})


def gitlab_include(package: str, stage: str = "") -> str:
    inputs = {"package": package or NO_PACKAGE, "stage": stage}
    lines = "".join(f"      {name}: {json.dumps(value)}\n" for name, value in inputs.items() if value)
    return f"include:\n  - local: {GITLAB_JOB}\n    inputs:\n{lines}"


def still_unsourced(root: Path) -> list[str]:
    """The CI files that do not yet say where loopbot comes from."""
    paths = [GITLAB_CI, *_TEMPLATES["github"], *_TEMPLATES["gitea"]]
    there = [path for path in paths if (root / path).is_file()]
    return [path for path in there if NO_ACTION.encode() in (root / path).read_bytes()]


def _where_it_runs(root: Path, path: str) -> str:
    """Gitea reads one folder only, so a new .gitea/workflows would switch off those in .github."""
    if (root / ".github/workflows").is_dir() and not (root / ".gitea/workflows").is_dir():
        return path.replace(".gitea/", ".github/")
    return path


def _with_secrets(template: str, secrets: Sequence[str]) -> str:
    """Only loopbot's own step gets them. GitLab gives a job its variables unasked."""
    if not secrets:
        return template
    lines = "".join(f"          {name}: ${{{{ secrets.{name} }}}}\n" for name in secrets)
    step = re.compile(rf"(uses: {NO_ACTION}\n(?: +id: .*\n)?)(?: +env:\n)?")
    template = template.replace("Needs no model and no secret.", "Needs no model.")
    return step.sub(lambda found: f"{found[1]}        env:\n{lines}", template)
