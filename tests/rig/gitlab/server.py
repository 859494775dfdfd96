"""What all of the fake GitLab's routes share: tokens, roles, parameters, paging and entities.

It is stricter than GitLab: a route or a parameter that it does not know fails the test.
"""

import functools
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from urllib.parse import quote

from tests.rig.fake_server import Answer, FakeServer, route
from tests.rig.gitlab.project import Project

DEVELOPER = 30
USERS = ("operator", "writer", "reader", "stranger", "loopbot", "ghost")
PROTECTED_HOOK = """#!/bin/sh
[ "$REMOTE_USER" = loopbot ] || exit 0
echo "GitLab: You are not allowed to push code to protected branches on this project." >&2
exit 1
"""


def pushed_branches(body):
    """From the lines that open a push, each of which starts with its own length."""
    while size := int(body[:4], 16):
        line, body = body[4:size].partition(b"\0")[0].decode(), body[size:]
        if " refs/heads/" in line:
            yield line.strip().partition(" refs/heads/")[2]


def endpoint(method, pattern, optional="", required=""):
    """A route whose handler gets the parameters, from the query and the body, after they are checked."""

    def decorate(handler):
        @functools.wraps(handler)
        def checked(self, request, *groups):
            params = {**request.query, **request.json}
            unknown = params.keys() - {*optional.split(), *required.split()}
            assert not unknown, f"unknown parameters {unknown}"
            for name in required.split():
                if not str(params.get(name, "")).strip():
                    raise Answer(400, {"error": f"{name} is missing"})
            require_short(params, "title")
            return handler(self, params, *groups)

        return route(method, pattern)(checked)

    return decorate


def refusal(status, message):
    return Answer(status, {"message": message})


def require_short(params, name):
    if len(params.get(name, "")) > 255:
        raise refusal(400, {name: ["is too long (maximum is 255 characters)"]})


def stamp(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def page_of(items, params, show):
    """`items` come oldest first, and go out newest first unless the caller asks otherwise."""
    assert params.get("order_by", "created_at") == "created_at"
    items = items if params.get("sort") == "asc" else items[::-1]
    page, size = int(params.get("page", 1)), min(int(params.get("per_page", 20)), 100)
    headers = {
        "X-Page": page,
        "X-Per-Page": size,
        "X-Next-Page": page + 1 if page * size < len(items) else "",
    }
    return Answer(200, [show(item) for item in items[(page - 1) * size : page * size]], headers)


class GitLabServer(FakeServer):
    def __init__(self, folder, default_branch="main", repo="operator/demo", sub_path=""):
        tokens = {f"dummy-gitlab-{user}": user for user in USERS}
        super().__init__(folder, f"{sub_path}/{repo}.git", tokens, default_branch, f"{sub_path}/api/v4")
        self.repo = repo
        self.web_url = f"{self.url}{sub_path}/{repo}"
        self.project = Project(self.repository, default_branch)
        self.users = list(USERS)
        self.blocked = set()
        self.members = {"operator": 50, "reader": 20, "loopbot": DEVELOPER}
        self.group_members = {"writer": DEVELOPER}
        self.settings = {"archived": False} | {
            f"{feature}_access_level": "enabled" for feature in ("issues", "merge_requests", "builds")
        }
        self.token = {"scopes": ["api", "write_repository"], "expires_at": None}
        self.protected_branches = []  # as the API shows them
        self.required_jobs = {}  # by branch, like the next
        self.required_approvals = {}
        self.most_reviewers = None  # 1 on the Free plan
        self.is_premium = False
        self.push_rule = None  # as the API shows it
        self.resets_approvals = True
        self.keys = []  # the bot's, as the API shows them
        self.timestamps = True  # in job logs
        self.pipelines = []  # those created through the API
        self.caller = None

    def level(self, user):
        return max(self.members.get(user, 0), self.group_members.get(user, 0))

    def may_push(self, user):
        in_scope = user != "loopbot" or {"api", "write_repository"} & set(self.token["scopes"])
        return bool(in_scope) and self.level(user) >= DEVELOPER

    def rules_allow(self, user, branch, *rights):
        """Of the rules that match, the most permissive holds."""
        rules = [rule for rule in self.protected_branches if fnmatchcase(branch, rule["name"])]
        levels = [
            each["access_level"]
            for rule in rules
            for right in rights
            for each in rule[f"{right}_access_levels"]
        ]
        return not rules or any(0 < (level or 0) <= self.level(user) for level in levels)

    def serve(self, request):
        if self.protected_branches and request.path.endswith("/git-receive-pack"):
            self.guard(list(pushed_branches(request.body)))
        return super().serve(request)

    def guard(self, branches):
        """GitLab judges a push as a whole, so one branch that the bot may not move keeps all from moving."""
        barred = not all(self.rules_allow("loopbot", branch, "push") for branch in branches)
        hook = self.repository.path / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(PROTECTED_HOOK if barred else "#!/bin/sh\n")
        hook.chmod(0o755)

    def pushed(self):
        self.project.follow_branches()

    def api(self, request):
        self.caller = self.tokens.get(request.headers.get("PRIVATE-TOKEN"))
        if not self.caller:
            return refusal(401, "401 Unauthorized")
        if request.method != "GET" and "api" not in self.token["scopes"]:
            return Answer(403, {"error": "insufficient_scope", "scope": "api"})
        known = any(
            method == request.method and path.fullmatch(request.path) for method, path, _ in self._routes
        )
        assert known, "unknown route"
        collection, _, rest = request.path.removeprefix(f"{self.prefix}/").partition("/")
        if collection == "projects" and rest.partition("/")[0] not in ("7", quote(self.repo, safe="")):
            return refusal(404, "404 Project Not Found")
        return super().api(request)

    def require_developer(self, feature):
        is_off = self.settings["archived"] or self.settings[f"{feature}_access_level"] == "disabled"
        if is_off or not self.may_push(self.caller):
            raise refusal(403, "403 Forbidden")

    def find(self, kind, iid):
        if thread := self.project.threads[kind].get(int(iid)):
            return thread
        raise refusal(404, "404 Not found")

    def require_commit(self, sha):
        if not self.repository.has_commit(sha):
            raise refusal(404, "404 Commit Not Found")

    def show_user(self, name):
        state = "blocked" if name in self.blocked else "active"
        return {"id": self.users.index(name) + 1, "username": name, "name": name.title(), "state": state}

    def show_thread(self, thread):
        shown = {
            **{key: getattr(thread, key) for key in ("id", "iid", "title", "state", "labels")},
            "discussion_locked": thread.discussion_locked,
            "description": thread.description or None,
            "author": self.show_user(thread.author),
            "assignees": [self.show_user(name) for name in thread.assignees],
            "created_at": stamp(thread.created),
            "updated_at": stamp(thread.updated),
            "web_url": f"{self.web_url}/-/{'merge_requests' if thread.branch else 'issues'}/{thread.iid}",
        }
        if not thread.branch:
            return shown | {"confidential": thread.confidential}
        return shown | {
            "source_branch": thread.branch,
            "target_branch": thread.base,
            "source_project_id": 8 if thread.fork else 7,
            "target_project_id": 7,
            "sha": thread.sha,
            "draft": thread.draft,
            "reviewers": [self.show_user(name) for name in thread.reviewers],
        }

    def show_note(self, note):
        shown = {
            **{key: getattr(note, key) for key in ("id", "body", "system", "internal")},
            "type": "DiffNote" if note.position else "DiscussionNote" if note.discussion else None,
            "author": self.show_user(note.author),
            "created_at": stamp(note.created),
            "updated_at": stamp(note.updated),
            "confidential": note.internal,
            "resolvable": bool(note.position or note.discussion or note.resolved),
        }
        shown |= {"resolved": note.resolved} if shown["resolvable"] else {}
        return shown | ({"position": note.position} if note.position else {})

    def show_status(self, status):
        keys = ("id", "sha", "name", "status", "description", "allow_failure")
        return {key: getattr(status, key) for key in keys} | {"pipeline_id": status.pipeline}
