"""The fake GitHub's state, as the REST API shows it."""

import zlib

from loopbot.core.clock import iso
from tests.rig.github.state import OWNER, REPO


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def account(login):
    return user(login) | {"id": zlib.crc32(login.encode()), "name": None}


def _thread(issue):
    return {
        "number": issue.number,
        "title": issue.title,
        "body": issue.body or None,
        "state": "open" if issue.state == "open" else "closed",
        "locked": issue.locked,
        "user": user(issue.author),
        "updated_at": iso(issue.updated),
        "labels": [{"name": name} for name in issue.labels],
        "assignees": [user(name) for name in issue.assignees],
    }


def _merged_at(pull):
    return iso(pull.updated) if pull.state == "merged" else None


def issue(issue):
    return _thread(issue) | ({"pull_request": {"merged_at": _merged_at(issue)}} if issue.branch else {})


def pull(pull, web_url):
    home = {"id": 1, "full_name": REPO}
    source = {"id": 2, "full_name": f"{pull.author}/demo"} if pull.fork else home
    return _thread(pull) | {
        "node_id": f"PR_{pull.number}",
        "html_url": f"{web_url}/pull/{pull.number}",
        "draft": pull.draft,
        "requested_reviewers": [user(name) for name in sorted(pull.reviewers) if "/" not in name],
        "merged_at": _merged_at(pull),
        "head": {"label": head_label(pull), "ref": pull.branch, "sha": pull.head, "repo": source},
        "base": {"ref": pull.base, "sha": "0" * 40, "repo": home},
    }


def head_label(pull):
    return f"{pull.author if pull.fork else OWNER}:{pull.branch}"


def event(entry):
    name, who, what = entry
    if name.endswith("labeled"):
        return {"event": name, "actor": user(who), "label": {"name": what, "color": "ededed"}}
    if not name.endswith("assigned"):
        return {"event": name, "actor": user(who)}
    return {"event": name, "actor": user(what), "assignee": user(what), "assigner": user(who)}


def comment(note):
    return {
        "id": note.id,
        "user": user(note.author),
        "body": note.body,
        "author_association": "CONTRIBUTOR",  # as a private member shows, whatever their rights
        "created_at": iso(note.created),
        "updated_at": iso(note.updated or note.created),
    }


def review(note):
    submitted = {} if note.state == "PENDING" else {"submitted_at": iso(note.created)}
    return {"id": note.id, "user": user(note.author), "body": note.body, "state": note.state, **submitted}


def inline_note(note):
    lines = {"original_line": note.line} | ({} if note.outdated else {"line": note.line})
    reply = {"in_reply_to_id": note.reply_to} if note.reply_to else {}
    return comment(note) | {"pull_request_review_id": note.review.id, "path": note.path, **lines, **reply}


def status(entry):
    context, (state, description) = entry
    return {"context": context, "state": state, "description": description}


def _progress(conclusion):
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


def workflow_run(number, jobs):
    first, conclusions = jobs[0], {job.conclusion for job in jobs}
    worst = next(
        (each for each in (None, "failure", "cancelled", "success") if each in conclusions), first.conclusion
    )
    origin = {"workflow_id": first.workflow or first.suite, "event": first.event, "head_sha": first.commit}
    return {"id": number, **origin, **_progress(worst)}


def job(run):
    step = {"name": f"Run {run.name}", "number": 1, **_progress(run.conclusion)}
    return {"id": run.id, "name": run.name, "steps": [step], **_progress(run.conclusion)}


def check_run(run):
    return {
        "id": run.id,
        "name": run.name,
        "head_sha": run.commit,
        **_progress(run.conclusion),
        "output": {"title": None, "summary": run.summary},
        "app": {"slug": run.app},
        "check_suite": {"id": run.suite},
    }
