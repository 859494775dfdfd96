"""Where GitLab keeps what CI said of a commit: merged results, child pipelines and logs."""

import re
from contextlib import suppress

from loopbot.core.errors import Refused
from loopbot.forge.gitlab.client import Client
from loopbot.forge.gitlab.payloads import Bridge, MergeRequest, Pipeline, Status
from loopbot.forge.protocol import LOG_TAIL_BYTES

# The runner starts each line with the time, a stream's number and O or E. Then + continues the line before.
_STAMP = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z [0-9a-f]{2}[OE]"
_LINE_START = re.compile(rb"(?m)(?:\A|\n)%b\+|^%b " % (_STAMP, _STAMP))
_COLOUR_OR_FOLD = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]|section_(?:start|end):\d+:\S*\r")
_NESTING = 2  # GitLab allows children and grandchildren


def merged_result(client: Client, commit: str) -> str | None:
    """The merge of an open merge request's head with its target, if a pipeline ran on one."""
    if not client.project().merge_pipelines_enabled:
        return None
    with_the_commit = client.get_all(f"repository/commits/{commit}/merge_requests", MergeRequest)
    for pull in (each.pull() for each in with_the_commit):
        if pull.state != "open" or pull.head != commit or pull.fork:
            continue
        # Not its `head_pipeline`, which any outside status can displace.
        newest_first = client.get(f"merge_requests/{pull.number}/pipelines", list[Pipeline])
        merge_ref = f"refs/merge-requests/{pull.number}/merge"
        merged = next((each.sha for each in newest_first if each.ref == merge_ref), None)
        # Just after a push, the newest is still that of the head before.
        if merged and commit in (client.find(f"repository/commits/{merged}", list[str], "parent_ids") or []):
            return merged
    return None


def log_tail(client: Client, pipeline: str, job: str) -> str:
    """Empty for an outside status or an erased log. A trigger job gives the log of what failed below it."""
    with suppress(Refused):
        return _plain_log(client, job)
    if pipeline:
        with suppress(Refused):  # as for another project's pipeline, whose logs are not this one's to quote
            for bridge in client.get_all(f"pipelines/{pipeline}/bridges", Bridge, scope="failed"):
                if str(bridge.id) == job and (cause := _failed_below(client, bridge, _NESTING)):
                    return f"In a child pipeline, {cause.name} failed:\n{_plain_log(client, str(cause.id))}"
    return ""


def _failed_below(client: Client, bridge: Bridge, levels: int) -> Status | None:
    if not bridge.downstream_pipeline or not levels:
        return None
    path = f"pipelines/{bridge.downstream_pipeline.id}"
    if jobs := [job for job in client.get_all(f"{path}/jobs", Status, scope="failed") if job.counts]:
        return min(jobs, key=lambda job: job.id)
    bridges = [each for each in client.get_all(f"{path}/bridges", Bridge, scope="failed") if each.counts]
    return _failed_below(client, bridges[0], levels - 1) if bridges else None


def _plain_log(client: Client, job: str) -> str:
    # Lines are joined first, since the runner may break one inside a colour code or a character.
    log = _COLOUR_OR_FOLD.sub(b"", _LINE_START.sub(b"", client.download(f"jobs/{job}/trace")))
    return log[-LOG_TAIL_BYTES:].decode(errors="replace")
