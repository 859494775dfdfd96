"""What the fake GitHub's rules make of a merge."""

from tests.rig.fake_server import Answer

PASSING = ("success", "neutral", "skipped")
METHODS = {
    "merge": ("allow_merge_commit", "Merge commits"),
    "squash": ("allow_squash_merge", "Squash merges"),
    "rebase": ("allow_rebase_merge", "Rebase merges"),
}


def refusal(status, message):
    return Answer(status, {"message": message})


def rules_of(server, branch):
    """The parameters of each of its ruleset's rules, by type."""
    return dict((rule, {}) if isinstance(rule, str) else rule for rule in server.rules.get(branch, []))


def has_queue(server, branch):
    return "merge_queue" in rules_of(server, branch) or branch in server.classic_queues


def mergeable_state(server, pull):
    """The same for every token, whatever it may bypass."""
    if pull.state != "open" or pull.undecided:
        return "unknown"
    if server.repository.conflicts(pull.base, pull.head):
        return "dirty"
    rules = rules_of(server, pull.base)
    checks, reviews = rules.get("required_status_checks", {}), rules.get("pull_request")
    required = [each["context"] for each in checks.get("required_status_checks", [])]
    is_strict = required and checks.get("strict_required_status_checks_policy")
    if is_strict and server.repository.git("rev-list", f"{pull.head}..refs/heads/{pull.base}"):
        return "behind"
    results = {name: state for name, (state, _) in server.state.statuses.get(pull.head, {}).items()}
    results |= {run.name: run.conclusion for run in server.state.check_runs if run.commit == pull.head}
    lacks_review = reviews is not None and not _is_approved(server, pull, reviews)
    if lacks_review or "update" in rules or any(results.get(name) not in PASSING for name in required):
        return "blocked"
    return "clean" if all(each in PASSING for each in results.values()) else "unstable"


def _is_approved(server, pull, rule):
    latest = {
        review.author: review.state
        for review in pull.reviews
        if review.state not in ("COMMENTED", "PENDING") and server.may_push(review.author)
    }
    verdicts, wanted = list(latest.values()), rule.get("required_approving_review_count", 0)
    return "CHANGES_REQUESTED" not in verdicts and verdicts.count("APPROVED") >= wanted


def merge(server, user, pull, sha=None, merge_method="merge"):
    state, (setting, plural) = mergeable_state(server, pull), METHODS[merge_method]
    if pull.draft or state in ("unknown", "dirty"):
        raise refusal(405, "Pull Request is not mergeable")
    if sha not in (None, pull.head):
        raise refusal(409, "Head branch was modified. Review and try the merge again.")
    rules, classic = rules_of(server, pull.base), server.protection if pull.base in server.protected else {}
    is_linear = "required_linear_history" in rules or "required_linear_history" in classic
    is_bound = server.roles.get(user) != "admin" and server.bypass == "never"
    allowed = rules.get("pull_request", {}).get("allowed_merge_methods", METHODS)
    is_ruled_out = merge_method not in allowed or (is_linear and merge_method == "merge")
    if not server.features.get(setting, True) or (is_bound and is_ruled_out):
        raise refusal(405, f"{plural} are not allowed on this repository.")
    if is_bound and (state in ("blocked", "behind") or has_queue(server, pull.base)):
        raise refusal(405, "Repository rule violations found")
    server.state.merge(pull, merge_method, delete_branch=False)
    tip = server.repository.head(pull.base)
    return {"sha": tip, "merged": True, "message": "Pull Request successfully merged"}


def enqueue(server, pull, head):
    """GraphQL's answer."""
    assert has_queue(server, pull.base) and not pull.queued, "there is no queue, or it is in it"
    if head != pull.head or mergeable_state(server, pull) in ("blocked", "dirty"):
        error = {"type": "UNPROCESSABLE", "message": "Pull request is not mergeable"}
        return {"data": {"enqueuePullRequest": None}, "errors": [error]}
    pull.change(queued=True)
    return {"data": {"enqueuePullRequest": {"clientMutationId": None}}}
