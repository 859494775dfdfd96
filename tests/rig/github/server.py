"""The fake GitHub's API. Its public attributes are the settings of the repository and the token."""

import html
import re
from urllib.parse import urlencode

from loopbot.core import clock
from tests.rig.fake_server import Answer, FakeServer, now, route
from tests.rig.github import description, merging
from tests.rig.github import payloads as shown
from tests.rig.github.state import OWNER, REPO, REPO_ID, Note, State, checked, invalid
from tests.rig.site import lines_in_diff

AT = f"/repos/{REPO}"
BOT_TOKEN, OPERATOR_TOKEN = "dummy-github-bot-token", "dummy-github-operator-token"
ACTIONS_BOT = "github-actions[bot]"
NO_DRAFTS = "Draft pull requests are not supported in this repository."
SECONDARY_LIMIT = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
BY_ID, ELSEWHERE = f"/repositories/{REPO_ID}", "/repos/operator/other"
# The permissions of which any one opens a path. All other paths need only `metadata`, which every token has.
PERMISSIONS = {
    r"/actions/permissions/.*": {"administration"},
    r"/actions/.*": {"actions"},
    r"/branches(/.*)?|/contents/.*": {"contents"},
    r"/commits/.*/check-runs": {"checks"},
    r"/commits/.*/status|/statuses/.*": {"statuses"},
    r"/issues": {"issues"},
    r"/issues/.*|/labels(/.*)?": {"issues", "pull_requests"},
    r"/pulls/.*/merge": {"contents"},
    r"/pulls(/.*)?": {"pull_requests"},
}


def not_found():
    return Answer(404, {"message": "Not Found"})


def closed_to_apps():
    return Answer(403, {"message": "Resource not accessible by integration"})


class GitHubServer(FakeServer):
    def __init__(
        self,
        folder,
        default_branch="main",
        *,
        actions_token=False,
        actions_may_open_pulls=True,
        enterprise=False,
        drafts=True,
        workflow="loopbot.yml",
    ):
        self.bot = ACTIONS_BOT if actions_token else "loopbot"
        tokens = {BOT_TOKEN: self.bot, OPERATOR_TOKEN: "operator"}
        super().__init__(folder, f"/{REPO}.git", tokens, default_branch, "/api/v3" if enterprise else "")
        self.web_url = f"{self.url}/{REPO}"
        self.state = State(self.repository, default_branch)
        self.actions_may_open_pulls = actions_may_open_pulls
        self.drafts = drafts
        self.workflow = workflow
        self.roles = {"operator": "admin", "writer": "write", "loopbot": "write", "reader": "read"}
        self.roles |= {"stranger": "none", "ghost": "none"}
        self.teams = {"core"}
        self.scopes = "repo"  # None for a fine-grained token
        self.lacks = set()  # the permissions that the bot's token was not given
        self.renamed = False  # whether REPO is a former name
        self.limited_until = 0  # the end of a secondary rate limit
        self.features = {"private": True, "archived": False, "has_issues": True}
        self.rules = {}  # by branch: its ruleset's rules, each a type or (type, parameters)
        self.bypass = "never"
        self.protected = set()
        self.protection = {}  # of each protected branch, as the API shows it
        self.classic_queues = set()  # the branches whose classic protection requires a merge queue
        self.signing_keys = []  # the bot's
        self.dispatches = []  # (workflow, ref)
        self._run_ids = {}  # by commit and suite

    def pushed(self):
        self.state.follow_branches()

    def _git(self, request):
        with self.lock:
            self.state.guard_queue()
        return super()._git(request)

    def api(self, request):
        if request.path.startswith(("/user-attachments/", "/storage/user/")):
            return self._attachment(request)
        if request.path.startswith("/storage/"):
            return self._stored_log(request)
        request.user = self.tokens.get(request.headers.get("Authorization", "").rpartition(" ")[2])
        if not request.user:
            return Answer(401, {"message": "Bad credentials"})
        if clock.now() < self.limited_until:
            return Answer(403, {"message": SECONDARY_LIMIT}, {"X-RateLimit-Remaining": "4000"})
        if answer := self._redirect(request) or self._lacking_permission(request):
            return answer
        if (request.method, request.path) == ("POST", self.prefix.removesuffix("/v3") + "/graphql"):
            return Answer(200, self._graphql(**request.json))
        answer = super().api(request)
        if description.description():
            found = description.violations(request, request.path.removeprefix(self.prefix), answer)
            self.problems += [f"{request.method} {request.path}: {violation}" for violation in found]
        return answer

    def _redirect(self, request):
        """A renamed repository answers only by its id."""
        by_name, by_id = self.prefix + AT, self.prefix + BY_ID
        if request.path.startswith(by_id):
            request.path = request.path.replace(by_id, by_name, 1)
        elif self.renamed and request.path.startswith(by_name):
            query = f"?{urlencode(request.query)}" if request.query else ""
            location = self.url + request.path.replace(by_name, by_id, 1) + query
            return Answer(
                301 if request.method == "GET" else 307, {"message": "Moved"}, {"Location": location}
            )
        return None

    def _lacking_permission(self, request):
        is_fine_grained = self.scopes is None and request.user != ACTIONS_BOT
        lacks = self.lacks | ({"checks"} if is_fine_grained else set())  # which it cannot be given
        path = request.path.removeprefix(self.prefix + AT)
        opening = next((names for pattern, names in PERMISSIONS.items() if re.fullmatch(pattern, path)), None)
        is_public = request.method == "GET" and not self.features["private"]
        if request.user != self.bot or is_public or not opening or opening - lacks:
            return None
        if is_fine_grained:
            return Answer(403, {"message": "Resource not accessible by personal access token"})
        return closed_to_apps()

    def _page(self, request, entries, show, key=None):
        size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        body = [show(entry) for entry in entries[(number - 1) * size : number * size]]
        pages = {"prev": number - 1, "next": number + 1}
        links = [
            f'<{self.url}{request.path}?{urlencode(request.query | {"page": page})}>; rel="{relation}"'
            for relation, page in pages.items()
            if 0 <= (page - 1) * size < len(entries)
        ]
        headers = {"Link": ", ".join(links)} if links else {}
        return Answer(200, {"total_count": len(entries), key: body} if key else body, headers)

    def _issue(self, number):
        if int(number) in self.state.deleted:
            raise Answer(410, {"message": "This issue was deleted"})
        if int(number) not in self.state.issues:
            raise not_found()
        return self.state.issues[int(number)]

    def _issue_or_redirect(self, number):
        """Only a transferred issue itself redirects. Its comments and events are not found."""
        if int(number) in self.state.transferred:
            location = f"{self.url}{self.prefix}{ELSEWHERE}/issues/{number}"
            raise Answer(301, {"message": "Moved Permanently"}, {"Location": location})
        return self._issue(number)

    def _pull(self, number):
        if not self._issue(number).branch:
            raise not_found()
        return self._issue(number)

    @route("GET", "/user")
    def user(self, request):
        if request.user == ACTIONS_BOT:
            raise closed_to_apps()
        headers = {} if self.scopes is None else {"X-OAuth-Scopes": self.scopes}
        return Answer(200, shown.account(request.user), headers)

    @route("GET", "/users/([^/]+)")
    def named_user(self, request, login):
        return shown.account(login) if login in self.roles or login.endswith("[bot]") else not_found()

    @route("GET", "/users/([^/]+)/ssh_signing_keys")
    def ssh_signing_keys(self, request, login):
        return self._page(request, self.signing_keys if login == self.bot else [], lambda key: {"key": key})

    @route("GET", "/user/emails")
    def emails(self, request):
        if "user" not in (self.scopes or ""):
            raise not_found()
        return [{"email": f"{request.user}@example.invalid", "verified": True}]

    @route("GET", f"/orgs/{OWNER}/teams/([^/]+)")
    def team(self, request, slug):
        if request.user == ACTIONS_BOT:
            raise closed_to_apps()
        return {"slug": slug.lower()} if slug.lower() in self.teams else not_found()

    def _attachment(self, request):
        """The web's address redirects to the store, but in a private repository only for a browser."""
        if "Authorization" in request.headers:
            self.problems.append("the token was sent with a request for an attachment")
        key = request.path.rpartition("/")[2]
        if key not in self.state.attachments:
            return not_found()
        if request.path.startswith("/storage/"):
            is_signed = request.query.get("token") == "dummy"
            return Answer(200, self.state.attachments[key]) if is_signed else not_found()
        return not_found() if self.features["private"] else Answer(302, None, {"Location": self._signed(key)})

    def _signed(self, key):
        return f"{self.url}/storage/user/1/files/{key}?expires=300&token=dummy"

    @route("POST", "/markdown")
    def markdown(self, request):
        link = re.fullmatch(r"!\[\]\((.*)\)", request.json["text"])[1]
        key = link.rpartition("/")[2]
        if key in self.state.attachments and request.json.get("context") == REPO:
            link = html.escape(self._signed(key))
        return Answer(200, f'<p><a href="{link}"><img src="{link}" alt=""></a></p>'.encode())

    @route("GET", AT + "/contents/([^/]+)")
    def contents(self, request, path):
        assert request.headers["Accept"] == "application/vnd.github.raw+json"
        data = self.repository.file(request.query["ref"], path)
        return not_found() if data is None else Answer(200, data)

    @route("GET", AT)
    def repo(self, request):
        return self.features | {
            "id": REPO_ID,
            "full_name": f"{REPO}-renamed" if self.renamed else REPO,
            "default_branch": self.default_branch,
            "clone_url": self.url + self.git_path,
            "html_url": self.web_url,
            "permissions": {"push": self.roles.get(request.user) in ("admin", "write")},
        }

    @route("GET", AT + "/collaborators/([^/]+)/permission")
    def permission(self, request, login):
        if login not in self.roles:
            raise Answer(404, {"message": f"{login} is not a user"})
        role = self.roles[login]
        return {"permission": {"maintain": "write", "triage": "read"}.get(role, role), "role_name": role}

    @route("GET", AT + "/issues")
    def list_issues(self, request):
        query = {"state": "open", "sort": "created", "direction": "desc"} | request.query
        if "assignee" in query and query["assignee"] not in self.roles:
            raise invalid("assignee is invalid")
        since = clock.parse(query["since"]) if "since" in query else -1
        labels = set(query["labels"].lower().split(",")) if "labels" in query else set()
        issues = [
            issue
            for issue in self.state.issues.values()
            if issue.updated > since
            and query["state"] in ("all", "open" if issue.state == "open" else "closed")
            and labels <= {label.lower() for label in issue.labels}
            and ("assignee" not in query or query["assignee"] in issue.assignees)
        ]
        if query["sort"] == "updated":
            issues.sort(key=lambda issue: issue.updated)
        return self._page(request, issues[:: -1 if query["direction"] == "desc" else 1], shown.issue)

    @route("POST", AT + "/issues")
    def create_issue(self, request):
        issue = self.state.open_issue(request.user, request.json["title"], request.json.get("body"))
        return Answer(201, shown.issue(issue))

    @route("GET", AT + r"/issues/(\d+)")
    def get_issue(self, request, number):
        return shown.issue(self._issue_or_redirect(number))

    @route("PATCH", AT + r"/issues/(\d+)")
    def update_issue(self, request, number):
        return shown.issue(self._update(self._issue_or_redirect(number), request.json))

    @route("GET", ELSEWHERE + r"/issues/(\d+)")
    @route("PATCH", ELSEWHERE + r"/issues/(\d+)")
    def issue_elsewhere(self, request, number):
        return shown.issue(self._update(self.state.transferred[int(number)], request.json))

    def _update(self, issue, fields):
        checked(fields.get("body"))
        if "state" in fields and issue.state == "merged":
            raise invalid("state cannot be changed. The pull request has been merged.")
        if any(getattr(issue, name) != value for name, value in fields.items()):
            issue.change(**fields)
        return issue

    @route("GET", AT + r"/issues/(\d+)/events")
    def events(self, request, number):
        return self._page(request, self._issue(number).events, shown.event)

    @route("GET", AT + r"/issues/(\d+)/comments")
    def comments(self, request, number):
        return self._page(request, self._issue(number).comments, shown.comment)

    @route("POST", AT + r"/issues/(\d+)/comments")
    def create_comment(self, request, number):
        issue = self._issue(number)
        self._require_open_to_talk(request, issue)
        return Answer(201, shown.comment(self.state.comment(request.user, issue, request.json["body"])))

    def _require_open_to_talk(self, request, issue, if_locked=None):
        if self.features["archived"]:
            raise Answer(403, {"message": "Repository was archived so is read-only."})
        # A job's token has no role, so a lock keeps it out too.
        if issue.locked and self.roles.get(request.user) not in ("admin", "maintain", "write"):
            raise if_locked or Answer(403, {"message": "Unable to create comment because issue is locked."})

    @route("POST", AT + r"/issues/(\d+)/labels")
    def add_labels(self, request, number):
        issue = self._issue(number)
        for wanted in request.json["labels"]:
            name = next((each for each in self.state.labels if each.lower() == wanted.lower()), wanted)
            self.state.labels.add(name)  # one that is unknown is created
            if name not in issue.labels:
                issue.events.append(("labeled", request.user, name))
                issue.change(labels=[*issue.labels, name])
        return [{"name": name} for name in issue.labels]

    @route("GET", AT + "/pulls")
    def list_pulls(self, request):
        pulls = [
            pull
            for pull in reversed(self.state.issues.values())
            if pull.branch
            and request.query.get("state", "open") in ("all", "open" if pull.state == "open" else "closed")
            and request.query.get("head") in (None, shown.head_label(pull))
            and request.query.get("base") in (None, pull.base)
        ]
        if request.query.get("sort") == "updated":
            assert request.query["direction"] == "desc", "only the latest first is faked"
            pulls.sort(key=lambda pull: -pull.updated)
        return self._page(request, pulls, lambda pull: shown.pull(pull, self.web_url))

    @route("POST", AT + "/pulls")
    def create_pull(self, request):
        fields = request.json
        if request.user == ACTIONS_BOT and not self.actions_may_open_pulls:
            raise Answer(
                403, {"message": "GitHub Actions is not permitted to create or approve pull requests."}
            )
        if fields.get("draft") and not self.drafts:
            raise invalid(NO_DRAFTS)
        pull = self.state.open_pull(request.user, fields.pop("head"), **fields)
        return Answer(201, shown.pull(pull, self.web_url))

    @route("GET", AT + r"/pulls/(\d+)")
    def get_pull(self, request, number):
        pull = self._pull(number)
        state = merging.mergeable_state(self, pull)
        pull.undecided = max(0, pull.undecided - 1)
        return shown.pull(pull, self.web_url) | {"mergeable_state": state}

    @route("PUT", AT + r"/pulls/(\d+)/merge")
    def merge_pull(self, request, number):
        if self.roles.get(request.user, "write") not in ("admin", "maintain", "write"):
            raise not_found()
        return merging.merge(self, request.user, self._pull(number), **request.json)

    @route("PATCH", AT + r"/pulls/(\d+)")
    def update_pull(self, request, number):
        return shown.pull(self._update(self._pull(number), request.json), self.web_url)

    @route("GET", AT + r"/pulls/(\d+)/reviews")
    def reviews(self, request, number):
        return self._page(request, self._pull(number).reviews, shown.review)

    @route("GET", AT + r"/pulls/(\d+)/comments")
    def inline_notes(self, request, number):
        return self._page(request, self._pull(number).notes, shown.inline_note)

    @route("POST", AT + r"/pulls/(\d+)/comments")
    def create_inline_note(self, request, number):
        pull, fields = self._pull(number), request.json
        commit, path, line = fields["commit_id"], fields["path"], fields["line"]
        assert fields["side"] == "RIGHT", "only the new side is faked"
        self._require_open_to_talk(request, pull, invalid("pull_request_review_thread.issue is locked"))
        base = f"refs/heads/{pull.base}"
        if commit not in self.repository.git("rev-list", f"{base}..{pull.head}").split():
            raise invalid("commit_id is not part of the pull request")
        shown_lines = lines_in_diff(self.repository, base, commit, context=3)
        if not any(new == path and line in lines for (_, new), lines in shown_lines.items()):
            raise invalid("pull_request_review_thread.line must be part of the diff")
        is_outdated = self.repository.file(commit, path) != self.repository.file(pull.head, path)
        return self._add_inline_note(request, pull, path=path, line=line, outdated=is_outdated)

    @route("POST", AT + r"/pulls/(\d+)/comments/(\d+)/replies")
    def reply(self, request, number, note_id):
        pull = self._pull(number)
        self._require_open_to_talk(request, pull)
        first = next((note for note in pull.notes if note.id == int(note_id)), None)
        if not first:
            raise not_found()
        assert not first.reply_to, "replies to replies are not supported"
        place = {"path": first.path, "line": first.line, "outdated": first.outdated, "reply_to": first.id}
        return self._add_inline_note(request, pull, **place)

    def _add_inline_note(self, request, pull, **place):
        """GitHub wraps it in a submitted review that has no text."""
        review = Note(next(self.state.ids), request.user, "", state="COMMENTED")
        note = Note(next(self.state.ids), request.user, checked(request.json["body"]), review=review, **place)
        pull.change(reviews=[*pull.reviews, review], notes=[*pull.notes, note])
        return Answer(201, shown.inline_note(note))

    @route("POST", AT + r"/pulls/(\d+)/requested_reviewers")
    def request_reviews(self, request, number):
        pull, teams = self._pull(number), set(request.json.get("team_reviewers", []))
        people = {name.lower() for name in request.json.get("reviewers", [])} & self.roles.keys()
        if pull.author in people:
            raise Answer(422, {"message": "Review cannot be requested from pull request author."})
        if teams - self.teams or any(self.roles[name] == "none" for name in people):
            raise Answer(422, {"message": "Reviews may only be requested from collaborators."})
        pull.change(reviewers=pull.reviewers | people | {f"{OWNER}/{team}" for team in teams})
        return Answer(201, shown.pull(pull, self.web_url))

    def _graphql(self, query, variables):
        if "{ mergeQueue(branch: $base) { id } }" in query:
            queue = {"id": "MQ_1"} if merging.has_queue(self, variables["base"]) else None
            return {"data": {"repository": {"mergeQueue": queue}}}
        pull = self._pull(variables["id"].removeprefix("PR_"))
        if "on PullRequest { isMergeQueueEnabled isInMergeQueue }" in query:
            place = {"isMergeQueueEnabled": merging.has_queue(self, pull.base), "isInMergeQueue": pull.queued}
            return {"data": {"node": place}}
        if "enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head})" in query:
            return merging.enqueue(self, pull, variables["head"])
        changes = "convertPullRequestToDraft|markPullRequestReadyForReview"
        change = re.search(rf"({changes})\(input: {{pullRequestId: \$id}}\)", query)[1]
        draft = change == "convertPullRequestToDraft"
        if draft and not self.drafts:
            return {"data": {change: None}, "errors": [{"type": "UNPROCESSABLE", "message": NO_DRAFTS}]}
        pull.change(draft=draft)
        return {"data": {change: {"clientMutationId": None}}}

    @route("POST", AT + r"/statuses/(\w+)")
    def create_status(self, request, commit):
        context, state, description = (request.json[name] for name in ("context", "state", "description"))
        if not self.repository.has_commit(commit):
            raise Answer(422, {"message": f"No commit found for SHA: {commit}"})
        if len(description) > 140:
            raise invalid("description is too long (maximum is 140 characters)")
        if any(len(character.encode()) == 4 for character in description):
            raise invalid("description doesn't accept 4-byte Unicode")
        self.state.statuses.setdefault(commit, {})[context] = (state, description)
        return Answer(201, shown.status((context, (state, description))))

    @route("GET", AT + r"/commits/([^/]+)/status")
    def combined_status(self, request, commit):
        return self._page(
            request, list(self.state.statuses.get(commit, {}).items()), shown.status, "statuses"
        )

    @route("GET", AT + r"/commits/([^/]+)/check-runs")
    def check_runs(self, request, commit):
        latest = {(run.suite, run.name): run for run in self.state.check_runs if run.commit == commit}
        return self._page(request, list(latest.values())[::-1], shown.check_run, "check_runs")

    def _workflow_runs(self):
        """The latest attempt at each Actions job, by the id of its run."""
        latest = {(run.commit, run.suite, run.name): run for run in self.state.check_runs}
        runs = {}
        for job in latest.values():
            if job.app == "github-actions":
                runs.setdefault(self._run_ids.setdefault((job.commit, job.suite), job.id), []).append(job)
        return runs

    @route("GET", AT + "/actions/runs")
    def workflow_runs(self, request):
        commit = request.query.get("head_sha")
        runs = [run for run in self._workflow_runs().items() if commit in (None, run[1][0].commit)]
        return self._page(request, runs[::-1], lambda run: shown.workflow_run(*run), "workflow_runs")

    @route("GET", AT + r"/actions/runs/(\d+)/jobs")
    def jobs(self, request, run):
        jobs = self._workflow_runs().get(int(run))
        return self._page(request, jobs, shown.job, "jobs") if jobs else not_found()

    @route("GET", AT + r"/actions/jobs/(\d+)/logs")
    def job_log(self, request, job):
        if not any(run.id == int(job) and run.app == "github-actions" for run in self.state.check_runs):
            raise not_found()
        return Answer(302, None, {"Location": f"{self.url}/storage/{job}?signature=dummy"})

    def _stored_log(self, request):
        if "Authorization" in request.headers:
            self.problems.append("the token was sent to the host of the logs")
        run = next(run for run in self.state.check_runs if request.path == f"/storage/{run.id}")
        stamp = clock.iso(now()).replace("Z", ".0000000Z ")
        return Answer(200, "".join(stamp + line for line in run.log.splitlines(keepends=True)).encode())

    @route("POST", AT + "/actions/workflows/([^/]+)/dispatches")
    def dispatch(self, request, workflow):
        if workflow != self.workflow:
            raise not_found()
        self.dispatches.append((workflow, request.json["ref"]))
        return Answer(204)

    @route("GET", AT + "/actions/permissions/workflow")
    def actions_settings(self, request):
        if self.roles.get(request.user) != "admin":
            raise closed_to_apps()
        return {"can_approve_pull_request_reviews": self.actions_may_open_pulls}

    @route("GET", AT + "/labels")
    def labels(self, request):
        return self._page(request, sorted(self.state.labels), lambda name: {"name": name})

    @route("GET", AT + "/labels/([^/]+)")
    def label(self, request, name):
        return {"name": name} if name in self.state.labels else not_found()

    @route("GET", AT + "/branches")
    def branches(self, request):
        return self._page(request, list(self.repository.branches()), lambda name: {"name": name})

    @route("GET", AT + "/branches/([^/]+)")
    def branch(self, request, name):
        if not self.repository.head(name):
            raise not_found()
        checks = self.protection.get("required_status_checks") if name in self.protected else None
        open_part = {"required_status_checks": checks or {"contexts": []}}
        return {"name": name, "protected": name in self.protected, "protection": open_part}

    @route("GET", AT + "/branches/([^/]+)/protection")
    def branch_protection(self, request, name):
        is_shown = name in self.protected and self.roles.get(request.user) == "admin"
        return self.protection if is_shown else not_found()

    @route("GET", AT + "/rules/branches/([^/]+)")
    def branch_rules(self, request, name):
        def show(rule):
            named = {"type": rule} if isinstance(rule, str) else {"type": rule[0], "parameters": rule[1]}
            return named | {"ruleset_id": 1}

        return self._page(request, self.rules.get(name, []), show)

    @route("GET", AT + "/rulesets/1")
    def ruleset(self, request):
        return {"id": 1, "current_user_can_bypass": self.bypass}
