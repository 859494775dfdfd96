"""A fake of GitLab's REST API v4, written from its documentation and source."""

import secrets

from loopbot.core import clock
from tests.rig.fake_server import Answer
from tests.rig.gitlab import merging
from tests.rig.gitlab.project import stamped
from tests.rig.gitlab.server import GitLabServer, endpoint, page_of, refusal, require_short
from tests.rig.site import lines_in_diff

PROJECT = r"/projects/[^/]+"
THREADS = PROJECT + r"/(issues|merge_requests)"
PAGED = "page per_page"
POSITION = {"position_type", "base_sha", "start_sha", "head_sha", "old_path", "new_path", "new_line"}
STATES = ("pending", "running", "success", "failed", "canceled", "skipped")


class FakeGitLab(GitLabServer):
    @endpoint("GET", "/user")
    def get_user(self, _):
        address = f"{self.caller}@example.invalid"
        return self.show_user(self.caller) | {"email": address, "commit_email": address}

    @endpoint("GET", "/user/keys", PAGED)
    def list_keys(self, params):
        return page_of(self.keys, params, dict)

    @endpoint("GET", "/user/emails", PAGED)
    def list_emails(self, params):
        email = {"email": f"{self.caller}@example.invalid", "confirmed_at": "2026-01-02T03:04:05.000Z"}
        return page_of([email], params, dict)

    @endpoint("GET", PROJECT + "/push_rule")
    def get_push_rule(self, _):
        if not self.is_premium:
            raise refusal(404, "404 Not found")
        if self.level(self.caller) < 40:
            raise refusal(403, "403 Forbidden")
        return self.push_rule or Answer(200, b"null", {"Content-Type": "application/json"})

    @endpoint("GET", PROJECT + "/approvals")
    def get_approvals(self, _):
        if not self.is_premium:
            raise refusal(404, "404 Not found")
        return {"reset_approvals_on_push": self.resets_approvals}

    @endpoint("GET", "/users", PAGED, required="username")
    def list_users(self, params):
        return page_of(
            [name for name in self.users if name == params["username"].lower()], params, self.show_user
        )

    @endpoint("GET", "/personal_access_tokens/self")
    def get_token(self, _):
        return self.token

    @endpoint("GET", PROJECT)
    def get_project(self, _):
        addresses = {"web_url": self.web_url, "http_url_to_repo": self.url + self.git_path}
        names = {"id": 7, "path_with_namespace": self.repo, "default_branch": self.default_branch}
        return names | addresses | self.settings

    @endpoint("GET", PROJECT + "/uploads/([^/]+)/([^/]+)")
    def get_upload(self, _, secret, name):
        data = self.project.uploads.get((secret, name))
        return refusal(404, "404 Not found") if data is None else Answer(200, data)

    @endpoint("GET", PROJECT + "/repository/files/([^/]+)/raw", "ref lfs")
    def get_raw_file(self, params, path):
        data = self.repository.file(params["ref"], path)
        return refusal(404, "404 File Not Found") if data is None else Answer(200, data)

    @endpoint("GET", PROJECT + r"/members(/all)?/(\d+)")
    def get_member(self, _, inherited, user_id):
        name = self.users[int(user_id) - 1]
        if level := self.level(name) if inherited else self.members.get(name):
            return self.show_user(name) | {"access_level": level}
        raise refusal(404, "404 Not found")

    @endpoint("GET", PROJECT + "/labels", PAGED)
    def list_labels(self, params):
        return page_of(sorted(self.project.labels), params, lambda name: {"name": name})

    @endpoint("GET", PROJECT + "/labels/([^/]+)")
    def get_label(self, _, name):
        return {"name": name} if name in self.project.labels else refusal(404, "404 Label Not Found")

    @endpoint("GET", PROJECT + "/protected_branches", PAGED)
    def list_protected_branches(self, params):
        return page_of(self.protected_branches, params, dict)

    @endpoint(
        "GET", PROJECT + "/issues", f"{PAGED} order_by sort state updated_after labels assignee_username"
    )
    def list_issues(self, params):
        return self.list_threads("issues", params)

    @endpoint(
        "GET",
        PROJECT + "/merge_requests",
        f"{PAGED} order_by sort state updated_after source_branch target_branch",
    )
    def list_merge_requests(self, params):
        if self.settings["merge_requests_access_level"] == "disabled":
            raise refusal(403, "403 Forbidden")
        return self.list_threads("merge_requests", params)

    def list_threads(self, kind, params):
        filters = {
            "state": lambda thread, state: state in ("all", thread.state),
            "updated_after": lambda thread, moment: thread.updated >= clock.parse(moment),
            "labels": lambda thread, names: {*names.split(",")} <= {*thread.labels},
            "assignee_username": lambda thread, name: name in thread.assignees,
            "source_branch": lambda thread, branch: thread.branch == branch,
            "target_branch": lambda thread, branch: thread.base == branch,
        }
        threads = sorted(self.project.threads[kind].values(), key=lambda thread: thread.created)
        for name in filters.keys() & params.keys():
            threads = [thread for thread in threads if filters[name](thread, params[name])]
        if params.get("order_by") == "updated_at":
            threads.sort(key=lambda thread: thread.updated)
            del params["order_by"]
        return page_of(threads, params, self.show_thread)

    @endpoint("GET", THREADS + r"/(\d+)")
    def get_thread(self, _, kind, iid):
        thread = self.find(kind, iid)
        if not thread.branch:
            return self.show_thread(thread)
        status = merging.detailed_status(self, thread)
        thread.undecided = max(0, thread.undecided - 1)
        return self.show_thread(thread) | {"diff_refs": thread.diff_refs, "detailed_merge_status": status}

    @endpoint("PUT", PROJECT + r"/merge_requests/(\d+)/merge", "sha squash should_remove_source_branch")
    def merge_request(self, params, iid):
        """At once, even where there is a train."""
        request = self.find("merge_requests", iid)
        merging.require_mergeable(self, request, params)
        method = "ff" if self.settings.get("merge_method") == "ff" else "merge"
        removes = params.get("should_remove_source_branch", True)  # as a new project's requests do
        self.project.merge(self.caller, request, "squash" if params.get("squash") else method, removes)
        return self.show_thread(request)

    @endpoint("GET", PROJECT + r"/merge_trains/merge_requests/(\d+)")
    def get_car(self, _, iid):
        request = self.find("merge_requests", iid)
        return merging.car(request) if request.on_train else refusal(404, "404 Not found")

    @endpoint("POST", PROJECT + r"/merge_trains/merge_requests/(\d+)", "sha squash")
    def add_to_train(self, params, iid):
        request = self.find("merge_requests", iid)
        assert self.settings["merge_trains_enabled"] and not request.on_train, "no train, or it is on it"
        merging.require_mergeable(self, request, params)
        request.on_train = True
        return Answer(201, [merging.car(request)])

    @endpoint("GET", PROJECT + "/approval_rules", PAGED)
    def list_approval_rules(self, params):
        if not self.is_premium:
            raise refusal(404, "404 Not found")

        def show(rule):
            branches = [each for each in self.protected_branches if each["name"] == rule[0]]
            scope = {"protected_branches": branches, "applies_to_all_protected_branches": False}
            return {"rule_type": "any_approver", "approvals_required": rule[1], **scope}

        return page_of(list(self.required_approvals.items()), params, show)

    @endpoint("POST", PROJECT + "/issues", "description", required="title")
    def create_issue(self, params):
        return Answer(201, self.show_thread(self.project.create("issues", self.caller, **params)))

    @endpoint(
        "POST", PROJECT + "/merge_requests", "description", required="title source_branch target_branch"
    )
    def create_merge_request(self, params):
        self.require_developer("merge_requests")
        heads = self.repository.branches()
        for side in ("source_branch", "target_branch"):
            if params[side] not in heads:
                raise refusal(400, {side: ["does not exist"]})
        branch, base = params.pop("source_branch"), params.pop("target_branch")
        for other in self.project.open_requests():
            if (other.branch, other.base, other.fork) == (branch, base, False):
                raise refusal(
                    409, [f"Another open merge request already exists for this source branch: !{other.iid}"]
                )
        fields = {"branch": branch, "base": base, "sha": heads[branch]}
        return Answer(
            201, self.show_thread(self.project.create("merge_requests", self.caller, **params, **fields))
        )

    @endpoint(
        "PUT", THREADS + r"/(\d+)", "title description state_event add_labels reviewer_ids target_branch"
    )
    def update_thread(self, params, kind, iid):
        thread = self.find(kind, iid)
        thread.title = params.get("title", thread.title)
        if "description" in params:
            self.project.describe(self.caller, thread, params["description"])
        if "state_event" in params:
            self.project.move(self.caller, thread, params["state_event"])
        for name in filter(None, params.get("add_labels", "").split(",")):
            self.project.label(self.caller, thread, name)  # one that is unknown is created
        if "target_branch" in params:
            self.project.retarget(self.caller, thread, params["target_branch"])
        if "reviewer_ids" in params:
            self.set_reviewers(thread, [self.users[each - 1] for each in params["reviewer_ids"]])
        return self.show_thread(thread)

    def set_reviewers(self, request, names):
        """Those who may not see it, and those over the plan's limit, are dropped without a word."""
        names = [name for name in names[: self.most_reviewers] if self.level(name)]
        request.reviewers = {name: state for name, state in request.reviewers.items() if name in names}
        for name in names:
            if name not in request.reviewers:
                self.project.request_review(self.caller, request, name)

    @endpoint("GET", PROJECT + r"/merge_requests/(\d+)/reviewers", PAGED)
    def list_reviewers(self, params, iid):
        entries = list(self.find("merge_requests", iid).reviewers.items())
        return page_of(
            entries[::-1], params, lambda each: {"user": self.show_user(each[0]), "state": each[1]}
        )

    @endpoint("GET", THREADS + r"/(\d+)/discussions", PAGED)
    def list_discussions(self, params, kind, iid):
        by_id = {}
        for note in self.find(kind, iid).notes:
            by_id.setdefault(note.discussion or f"{note.id:040x}", []).append(note)

        def show(key):
            notes = [self.show_note(note) for note in by_id[key]]
            return {"id": key, "individual_note": not by_id[key][0].discussion, "notes": notes}

        return page_of(list(by_id), params | {"sort": "asc"}, show)

    @endpoint("POST", PROJECT + r"/merge_requests/(\d+)/discussions", required="body position")
    def create_diff_note(self, params, iid):
        request, position = self.find("merge_requests", iid), params["position"]
        assert position.keys() == POSITION and position["position_type"] == "text", "not an added line's"
        assert position.items() >= request.diff_refs.items(), "with other commits the note may show no code"
        added = lines_in_diff(self.repository, position["base_sha"], position["head_sha"], context=0)
        if position["new_line"] not in added.get((position["old_path"], position["new_path"]), ()):
            raise refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        discussion, position = secrets.token_hex(20), position | {"old_line": None}
        note = self.add_note(request, params["body"], position=position, discussion=discussion)
        return Answer(note.status, {"id": discussion, "individual_note": False, "notes": [note.body]})

    @endpoint("POST", THREADS + r"/(\d+)/discussions/(\w+)/notes", required="body")
    def create_reply(self, params, kind, iid, discussion):
        thread = self.find(kind, iid)
        first = next((note for note in thread.notes if note.discussion == discussion), None)
        if not first:
            raise refusal(404, "404 Discussion Not Found")
        inherited = {key: getattr(first, key) for key in ("discussion", "position", "resolved", "internal")}
        return self.add_note(thread, params["body"], **inherited)

    @endpoint("GET", THREADS + r"/(\d+)/notes", f"{PAGED} order_by sort")
    def list_notes(self, params, kind, iid):
        return page_of(self.find(kind, iid).notes, params, self.show_note)

    @endpoint("POST", THREADS + r"/(\d+)/notes", required="body")
    def create_note(self, params, kind, iid):
        return self.add_note(self.find(kind, iid), params["body"])

    def add_note(self, thread, body, **fields):
        if self.settings["archived"] or (thread.discussion_locked and not self.level(self.caller)):
            raise refusal(403, "403 Forbidden")  # a lock keeps out only those who are no members
        note = self.project.say(self.caller, thread, body, **fields)
        return Answer(201, self.show_note(note)) if note else Answer(202, {"commands_changes": {}})

    @endpoint("GET", THREADS + r"/(\d+)/resource_label_events", PAGED)
    def list_label_events(self, params, kind, iid):
        def show(event):
            event_id, user, action, name = event
            label = {"name": name} if name in self.project.labels else None
            return {"id": event_id, "user": self.show_user(user), "action": action, "label": label}

        return page_of(self.find(kind, iid).label_events, params, show)

    @endpoint("GET", PROJECT + "/repository/commits/([^/]+)")
    def get_commit(self, _, sha):
        self.require_commit(sha)
        return {"id": sha, "parent_ids": self.repository.git("rev-parse", f"{sha}^@").split()}

    @endpoint("GET", PROJECT + "/repository/commits/([^/]+)/merge_requests", PAGED)
    def list_merge_requests_with(self, params, sha):
        self.require_commit(sha)
        requests = self.project.threads["merge_requests"].values()
        found = [each for each in requests if sha in self.repository.git("rev-list", each.sha)]
        return page_of(found, params, self.show_thread)

    @endpoint("GET", PROJECT + r"/merge_requests/(\d+)/pipelines", PAGED)
    def list_pipelines_of(self, params, iid):
        """Those of the merge request itself come before those of its branch."""
        refs = (self.find("merge_requests", iid).branch, f"refs/merge-requests/{iid}/merge")
        found = [each for ref in refs for each in self.project.pipelines.values() if each.ref == ref]
        return page_of([each for each in found if each.source != "parent_pipeline"], params, vars)

    @endpoint("GET", PROJECT + r"/pipelines/(\d+)/(jobs|bridges)", f"{PAGED} scope")
    def list_jobs(self, params, pipeline, kind):
        if int(pipeline) not in self.project.pipelines:
            raise refusal(404, "404 Not found")

        def show(job):
            if kind == "jobs":
                return self.show_status(job)
            elsewhere = {"id": job.downstream, "sha": job.sha, "ref": "main", "project_id": 8}
            child = self.project.pipelines.get(job.downstream)
            return self.show_status(job) | {"downstream_pipeline": vars(child) if child else elsewhere}

        jobs = [
            job
            for job in self.project.statuses
            if (job.pipeline, job.status) == (int(pipeline), params.get("scope", job.status))
            and (job.trace if kind == "jobs" else job.downstream) is not None
        ]
        return page_of(jobs, params, show)

    @endpoint("GET", PROJECT + "/repository/commits/([^/]+)/statuses", f"{PAGED} name")
    def list_statuses(self, params, sha):
        self.require_commit(sha)
        statuses = [
            each for each in self.project.latest_statuses(sha) if params.get("name", each.name) == each.name
        ]
        return page_of(statuses, params, self.show_status)

    @endpoint("POST", PROJECT + "/statuses/([^/]+)", "name description", required="state")
    def create_status(self, params, sha):
        self.require_developer("builds")
        self.require_commit(sha)
        require_short(params, "description")
        name, state = params.get("name", "default"), params["state"]
        if state not in STATES:
            raise Answer(400, {"error": "state does not have a valid value"})
        latest = self.project.latest_statuses(sha)
        if state in ("pending", "running") and any(
            (each.name, each.status) == (name, state) for each in latest
        ):
            raise refusal(400, f"Cannot transition status via :enqueue from :{state}")
        status = self.project.add_outside_status(sha, name, state, params.get("description"))
        return Answer(201, self.show_status(status))

    @endpoint("GET", PROJECT + r"/jobs/(\d+)/trace")
    def get_trace(self, _, job_id):
        for job in self.project.statuses:
            if job.id == int(job_id) and job.trace is not None:
                log = stamped(job.trace) if self.timestamps else job.trace.encode()
                return Answer(200, log, {"Content-Type": "text/plain"})
        raise refusal(404, "404 Not found")

    @endpoint("POST", PROJECT + "/pipeline", required="ref")
    def create_pipeline(self, params):
        self.require_developer("builds")
        ref, sha = params["ref"], self.repository.head(params["ref"])
        if not sha:
            raise refusal(400, {"base": ["Reference not found"]})
        if not self.rules_allow(self.caller, ref, "push", "merge"):
            raise refusal(
                400, {"base": [f"You do not have sufficient permission to run a pipeline on '{ref}'."]}
            )
        self.pipelines.append({"id": next(self.project.ids), "ref": ref, "sha": sha, "source": "api"})
        return Answer(201, self.pipelines[-1])
