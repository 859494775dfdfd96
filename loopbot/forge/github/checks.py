"""CI's results for a commit, as far as the token may see them."""

from typing import TypeVar

from loopbot.core.errors import Forbidden, NotFound
from loopbot.forge.github.client import Client
from loopbot.forge.github.payloads import CheckRun, Job, Status, WorkflowRun

T = TypeVar("T")


def statuses(client: Client, commit: str) -> list[Status]:
    return _if_allowed(client, f"commits/{commit}/status", Status, "statuses") or []


def runs(client: Client, commit: str) -> list[CheckRun]:
    """Oldest first. No fine-grained token may read check runs, but those of Actions are also its jobs."""
    found = _if_allowed(client, f"commits/{commit}/check-runs", CheckRun, "check_runs", filter="latest")
    if found is None:
        found = [job.check_run() for run in _workflow_runs(client, commit) for job in _jobs(client, run)]
    found.sort(key=lambda run: run.id)
    # Two workflows may each have a job of one name, so a newer run replaces only a cancelled one.
    newest = {run.name: run for run in found}
    return [run for run in found if run.conclusion != "cancelled" or run is newest[run.name]]


def _workflow_runs(client: Client, commit: str) -> list[WorkflowRun]:
    """One for each workflow and event: each costs a request, and a schedule leaves hundreds on one commit."""
    try:
        listed = _if_allowed(client, "actions/runs", WorkflowRun, "workflow_runs", head_sha=commit) or []
    except NotFound:  # a server without Actions
        return []
    # A run that did no work hides no older result.
    listed.sort(key=lambda run: (run.conclusion not in ("skipped", "cancelled"), run.id))
    return list({(run.workflow_id, run.event): run for run in listed}.values())


def _jobs(client: Client, run: WorkflowRun) -> list[Job]:
    try:
        return _if_allowed(client, f"actions/runs/{run.id}/jobs", Job, "jobs", filter="latest") or []
    except NotFound:  # deleted since it was listed
        return []


def _if_allowed(client: Client, path: str, shape: type[T], key: str, **query: str) -> list[T] | None:
    """None if the token may not read such lists. GitHub asks that a refused request is not repeated."""
    if key not in client.closed_lists:
        try:
            return client.get_all(path, shape, key, **query)
        except Forbidden:
            client.closed_lists.add(key)
    return None
