"""Before a build: is the default branch green, red, or is the set-up at fault?"""

from loopbot.core.errors import UsageError
from loopbot.core.events import Checked, Queued
from loopbot.loop import outbox
from loopbot.loop import transitions as endings
from loopbot.loop.facts import Facts
from loopbot.loop.job import Job
from loopbot.records.text import block
from loopbot.repo.signals import watched


def check_default_branch(job: Job, facts: Facts) -> None:
    from loopbot.proof.baseline import health

    job.progress.say(f"Checking {job.default_branch} at {job.base[:7]}.")
    with watched(job.seconds_left):
        found, evidence = health(job.base, job.config, job.gates)
    if (
        found == "red"
        and (checks := job.forge.checks(job.base))
        and all(check.state == "passed" for check in checks)
    ):
        found, evidence = "setup", f"The forge's own checks pass on this commit, but here {evidence}"
    facts.base_checked = True
    known = job.state.checked
    if not known or (known.fingerprint, known.health) != (facts.fingerprint, found):
        job.ledger.add(Checked(fingerprint=facts.fingerprint, health=found, evidence=evidence))
        job.remember_passes(job.base)

    for item in job.state.open_items:
        is_moot = (item.kind == "setup" and found != "setup") or (item.kind == "repair" and found == "green")
        if is_moot and not item.claim and not item.following_up:
            endings.close(
                job,
                item,
                "done",
                f"The gates run on {job.default_branch} again, so this is no longer needed.",
            )
    open_kinds = {item.kind for item in job.state.open_items}
    if (
        found == "red"
        and "repair" not in open_kinds
        and (name := f"repair-{facts.fingerprint[:7]}") not in job.state.items
    ):
        text = "Make this gate pass again by mending the cause. It is the change's red, so no new test is needed."
        job.ledger.add(Queued(item=name, kind="repair", title=f"Repair {job.default_branch}", text=text))
    if found == "setup":
        _report_setup(job, evidence, say="setup" not in open_kinds and job.state.checked is not known)


def _report_setup(job: Job, evidence: str, say: bool) -> None:
    summary = f"The gates cannot judge {job.default_branch} in this set-up, so no model is called."
    remedy = "Install what is missing or mend the settings; `loopbot doctor` runs the same commands."
    if say:
        job.ledger.add(Queued(item="setup", kind="setup", title="loopbot's set-up is broken"))
        outbox.tell(job, job.state.items["setup"], f"{summary} {remedy}\n\n{block(evidence)}")
    if job.ledger.try_push():  # otherwise the next run says it
        outbox.flush(job)
    raise UsageError(f"{summary} {remedy}\n{evidence}")
