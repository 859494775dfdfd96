"""Whether the CI job can start. One that cannot says little, and no code of loopbot's is there to say more."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from importlib import import_module

from loopbot.core.threads import Diagnosis
from loopbot.forge.protocol import Connection
from loopbot.git.checkout import Checkout
from loopbot.onboard import ci
from loopbot.onboard.documents import Table, items, read_document, table, text

# An action or pip's git URL. A wheel, a folder and an address with a login of its own are not looked into.
_SOURCE = re.compile(
    r"(?:(?:loopbot\S* *@ *)?(?:git\+)?(?=http))?(?P<url>https?://[^@$\s]+?|\w[\w.-]*/[\w.-]+?)(?:\.git)?@(?P<ref>[\w./-]+)"
)
_KEYS = {"anthropic-api-key", "federation-rule-id"}
_ALWAYS_THERE = (".pre", ".post")


def examine_files(checkout: Checkout) -> Iterator[Diagnosis]:
    if paths := ci.still_unsourced(checkout.root):
        detail = f"{ci.NO_ACTION} is a placeholder, in {' and '.join(paths)}"
        yield Diagnosis("CI file", "warning", detail, "Replace it with your copy of loopbot and its commit.")
    if re.search(r"@[0-9a-f]{7,39}$", action := _action(checkout)):
        yield Diagnosis(
            "CI file", "failed", f"a runner refuses the short id in {action}", "Give all 40 digits."
        )
    yield from _cached_branch(checkout)
    yield from _stage(checkout)


def examine_on_the_forge(checkout: Checkout, forge: str, connection: Connection) -> Iterator[Diagnosis]:
    source = text(_gitlab_inputs(checkout).get("package")) if forge == "gitlab" else _action(checkout)
    if not source or ci.NO_ACTION in source:
        return
    doctor = import_module(f"loopbot.forge.{forge}.doctor")
    client = doctor.Client(connection)
    findings = doctor.examine_triggers(client)
    if found := _SOURCE.fullmatch(source):
        findings["copy of loopbot"] = doctor.examine_copy(client, found["url"], found["ref"])
    yield from (Diagnosis(name, *finding) for name, finding in findings.items() if finding)


def stage_to_name(checkout: Checkout) -> str:
    """A stage for the job, if the pipeline lacks the one that it has now."""
    stages = [text(each) for each in items(_read(checkout, ci.GITLAB_CI).get("stages"))]
    wanted = text(_gitlab_inputs(checkout).get("stage")) or "test"
    if wanted in (*stages, *_ALWAYS_THERE) or "" in stages:
        return ""
    return next((each for each in stages if each not in _ALWAYS_THERE), "")


def is_woken_by_checks(checkout: Checkout) -> bool:
    """Whether the GitLab job's input `wake` is on."""
    return str(_gitlab_inputs(checkout).get("wake")).lower() in ("true", "yes", "on")


def _stage(checkout: Checkout) -> Iterator[Diagnosis]:
    if _gitlab_inputs(checkout) and (stage := stage_to_name(checkout)):
        detail = (
            f"the job's stage is not among the `stages` in {ci.GITLAB_CI}, so GitLab will start no pipeline"
        )
        yield Diagnosis("CI stage", "failed", detail, f"Give the include the input `stage: {stage}`.")


def _cached_branch(checkout: Checkout) -> Iterator[Diagnosis]:
    push = table(table(_read(checkout, ci.VERIFY_WORKFLOW).get("on")).get("push"))
    if not (listed := items(push.get("branches"))):
        return
    default = checkout.default_branch_or("")
    if default and not any(fnmatchcase(default, text(each)) for each in listed):
        detail = f"{ci.VERIFY_WORKFLOW} does not run on pushes to {default}, so pull requests find no cache"
        yield Diagnosis("CI cache", "warning", detail, f"Put {default} under its `branches`.")


def _action(checkout: Checkout) -> str:
    jobs = (table(_read(checkout, path).get("jobs")).get("loopbot") for path in ci.WORKFLOWS)
    for step in (table(step) for job in jobs for step in items(table(job).get("steps"))):
        if "loopbot" in text(step.get("uses")) or _KEYS & table(step.get("with")).keys():
            return text(step.get("uses"))
    return ""


def _gitlab_inputs(checkout: Checkout) -> Table:
    for entry in map(table, items(_read(checkout, ci.GITLAB_CI).get("include"))):
        if text(entry.get("local")).endswith(ci.GITLAB_JOB):
            return table(entry.get("inputs"))
    return {}


def _read(checkout: Checkout, path: str) -> Table:
    """Committed or not."""
    return read_document(checkout.root / path)
