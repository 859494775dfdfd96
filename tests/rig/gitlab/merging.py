"""What the fake GitLab's rules make of a merge."""

from tests.rig.gitlab.server import DEVELOPER, refusal


def detailed_status(server, request):
    if request.state != "opened":
        return "not_open"
    if request.draft:
        return "draft_status"
    if request.undecided:
        return "checking"
    if server.repository.conflicts(request.base, request.sha):
        return "conflict"
    is_linear = server.settings.get("merge_method", "merge") != "merge"
    if is_linear and server.repository.git("rev-list", f"{request.sha}..refs/heads/{request.base}"):
        return "need_rebase"
    results = {each.name: each.status for each in server.project.latest_statuses(request.sha)}
    if unmet := {results.get(name) for name in server.required_jobs.get(request.base, ())} - {"success"}:
        return "ci_still_running" if unmet == {"running"} else "ci_must_pass"
    if server.is_premium and "requested_changes" in request.reviewers.values():
        return "requested_changes"
    approvals = sum(server.level(name) >= DEVELOPER for name in request.approvers)
    return "not_approved" if approvals < server.required_approvals.get(request.base, 0) else "mergeable"


def require_mergeable(server, request, params):
    caller = server.caller
    if not server.may_push(caller) or not server.rules_allow(caller, request.base, "push", "merge"):
        raise refusal(401, "401 Unauthorized")
    if detailed_status(server, request) != "mergeable":
        raise refusal(405, "405 Method Not Allowed")
    if params.get("sha", request.sha) != request.sha:
        raise refusal(409, f"SHA does not match HEAD of source branch: {request.sha}")
    if server.settings.get("squash_option") == "always" and not params.get("squash"):
        raise refusal(422, "Branch cannot be merged")


def car(request):
    return {"merge_request": {"iid": request.iid}, "target_branch": request.base, "status": "idle"}
