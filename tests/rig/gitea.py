"""A real Gitea on loopback, and a fresh repository on it for each test."""

import itertools
import os
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import requests

from loopbot.core.threads import Ref
from loopbot.forge.locate import connect, locate
from tests.rig import needs
from tests.rig.site import Seen, push_files

PEOPLE = ("operator", "writer", "reader", "stranger", "loopbot")
PASSWORD = "dummy-password"
BOT_SCOPES = ("write:repository", "write:issue", "read:user", "read:organization")
CHECK_STATES = {"passed": "success", "failed": "failure", "pending": "pending"}
DRAFT = "WIP: "

SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
SSH_ROOT_PATH = {folder}/ssh
SSH_CREATE_AUTHORIZED_KEYS_FILE = false
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = {folder}/repositories
[repository.signing]
SIGNING_FORMAT = ssh
SIGNING_KEY = {folder}/signing.pub
SIGNING_NAME = Gitea
SIGNING_EMAIL = gitea@example.invalid
INITIAL_COMMIT = never
CRUD_ACTIONS = never
MERGES = commitssigned
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


def wait_until(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gitea: still waiting until {what}")
        time.sleep(0.05)


def new_key(path):
    """Writes an SSH key with no passphrase, and returns its public half."""
    command = [needs.program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return path.with_name(f"{path.name}.pub").read_text().strip()


class Server:
    def __init__(self, folder, port):
        self.folder = folder
        self.url = f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        self.bot_token = ""
        self._serials = itertools.count(1)

    def fresh_name(self, stem):
        return f"{stem}{next(self._serials)}"

    def send(self, user, method, path, body=None, **query):
        url = self.api_url + path
        return requests.request(method, url, json=body, params=query, auth=(user, PASSWORD), timeout=90)

    def api(self, user, method, path, body=None, **query):
        answer = self.send(user, method, path, body, **query)
        if not answer.ok:
            raise RuntimeError(f"{method} {path} as {user}: {answer.status_code} {answer.text}")
        return answer.json() if answer.content else None

    def add_user(self, name):
        account = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
        self.api("admin", "POST", "/admin/users", {**account, "must_change_password": False})

    def token(self, user, scopes=BOT_SCOPES):
        wanted = {"name": self.fresh_name("token"), "scopes": scopes}
        return self.api(user, "POST", f"/users/{user}/tokens", wanted)["sha1"]


@contextmanager
def gitea_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings, log_file = folder / "app.ini", folder / "gitea.log"
    settings.write_text(SETTINGS.format(port=port, folder=folder))
    gitea = [needs.program("gitea"), "-w", folder, "-C", folder / "custom", "-c", settings]
    server = Server(folder, port)

    def listening():
        if process.poll() is not None:
            raise RuntimeError(f"Gitea did not start:\n{log_file.read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log_file.open("w") as log:
        # Gitea writes git's global settings, so it gets a file of its own.
        env = os.environ | {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig")}
        quietly = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "env": env}
        process = subprocess.Popen([*gitea, "web"], **quietly)
        try:
            wait_until(listening, "it listens")
            admin = ["--username=admin", "--email=admin@example.invalid", f"--password={PASSWORD}", "--admin"]
            subprocess.run(
                [*gitea, "admin", "user", "create", *admin, "--must-change-password=false"],
                check=True,
                **quietly,
            )
            for name in PEOPLE:
                server.add_user(name)
            server.bot_token = server.token("loopbot")
            yield server
        finally:
            process.kill()
            process.wait()


@contextmanager
def open_site(server, default_branch="main", **options):
    yield GiteaSite(server, default_branch, **options)


class GiteaSite:
    """With `organisation`, the operator owns one, and the others get their rights through its teams."""

    name = "gitea"
    bot = "loopbot"

    def __init__(self, server, default_branch, organisation=False, private=False):
        self.server = server
        self.default_branch = default_branch
        self.owner = server.fresh_name("org") if organisation else "operator"
        self.project = server.fresh_name("project")
        self.repo = f"{self.owner}/{self.project}"
        self.clone_url = self._url("operator", self.repo)
        self._forkers = set()
        self.env = {
            "LOOPBOT_FORGE": "gitea",
            "LOOPBOT_API_URL": server.api_url,
            "LOOPBOT_REPO": self.repo,
            "LOOPBOT_TOKEN": server.bot_token,
        }
        wanted = {"name": self.project, "default_branch": default_branch, "private": private}
        if organisation:
            server.api("operator", "POST", "/orgs", {"username": self.owner})
            server.api("operator", "POST", f"/orgs/{self.owner}/repos", wanted)
            self.add_team("writers", "write", "writer", self.bot)
            self.add_team("readers", "read", "reader")
        else:
            server.api("operator", "POST", "/user/repos", wanted)
            for user, right in (("writer", "write"), (self.bot, "write"), ("reader", "read")):
                self.add_collaborator(user, right)

    def _url(self, user, repo):
        return f"{self.server.url}/{repo}.git".replace("://", f"://{user}:{PASSWORD}@")

    def api(self, user, method, path, body=None, **query):
        """A request below this repository."""
        return self.server.api(user, method, f"/repos/{self.repo}{path}", body, **query)

    def add_collaborator(self, user, right):
        self.api("operator", "PUT", f"/collaborators/{user}", {"permission": right})

    def add_team(self, name, right, *members):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls", "repo.actions"), right)
        wanted = {"name": name, "units_map": units, "includes_all_repositories": True}
        team = self.server.api("operator", "POST", f"/orgs/{self.owner}/teams", wanted)
        for member in members:
            self.server.api("operator", "PUT", f"/teams/{team['id']}/members/{member}")

    def forge(self, **env):
        return connect(*locate("auto", {**self.env, **env}, None))

    def open_issue(self, user, title, body=""):
        return Ref("issue", self.api(user, "POST", "/issues", {"title": title, "body": body})["number"])

    def edit_issue(self, user, ref, body):
        self.api(user, "PATCH", f"/issues/{ref.number}", {"body": body})

    def label(self, user, ref, label="loop"):
        self.create_label(label)
        self.api(user, "POST", f"/issues/{ref.number}/labels", {"labels": [label]})

    def create_label(self, name):
        if all(known["name"] != name for known in self._all("/labels")):
            self.api("operator", "POST", "/labels", {"name": name, "color": "#336699"})

    def labels(self, ref):
        return sorted(label["name"] for label in self.api("operator", "GET", f"/issues/{ref.number}/labels"))

    def reviews(self, ref):
        """As the API shows them, oldest first, with the requests for one."""
        return sorted(self._all(f"/pulls/{ref.number}/reviews"), key=lambda review: review["id"])

    def reviewers(self, ref):
        latest = {
            f"{self.owner}/{each['team']['name']}" if each["team"] else each["user"]["login"]: each["state"]
            for each in self.reviews(ref)
        }
        return sorted(name for name, state in latest.items() if state == "REQUEST_REVIEW")

    def approve(self, user, ref):
        self.await_pushes(ref)
        self.api(user, "POST", f"/pulls/{ref.number}/reviews", {"event": "APPROVED"})

    def request_changes(self, user, ref, text):
        self.await_pushes(ref)
        self.api(user, "POST", f"/pulls/{ref.number}/reviews", {"event": "REQUEST_CHANGES", "body": text})

    def approvers(self, ref):
        """Those whose approval still counts."""
        self.await_pushes(ref)
        approvals = [each for each in self.reviews(ref) if each["state"] == "APPROVED"]
        return sorted(each["user"]["login"] for each in approvals if not each["dismissed"])

    def _notes(self, ref):
        paths = [f"/pulls/{ref.number}/reviews/{each['id']}/comments" for each in self.reviews(ref)]
        notes = [note for path in paths for note in self.api("operator", "GET", path)]
        return sorted(notes, key=lambda note: note["id"])

    def inline_notes(self, ref):
        return [
            (note["user"]["login"], note["path"], note["position"] or note["original_position"], note["body"])
            for note in self._notes(ref)
        ]

    def sub_threads(self, ref):
        by_line = {}
        for note in self._notes(ref):
            place = (note["path"], note["position"], note["original_position"])
            by_line.setdefault(place, []).append((note["user"]["login"], note["body"]))
        return list(by_line.values())

    def upload(self, user, ref, data, name="screenshot.png"):
        url = f"{self.server.api_url}/repos/{self.repo}/issues/{ref.number}/assets"
        answer = requests.post(url, files={"attachment": (name, data)}, auth=(user, PASSWORD), timeout=90)
        answer.raise_for_status()
        return f"/attachments/{answer.json()['uuid']}"

    def protect(self, branch=None, checks=(), approvals=0, **changes):
        """With no branch, main lets in only signed commits, with one approval, which a push dismisses."""
        rules = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        if branch:
            pushers = {"enable_push_whitelist": True, "push_whitelist_usernames": ["operator"]}
            rules |= {"rule_name": branch, "required_approvals": approvals, "enable_push": True, **pushers}
        else:
            if not (self.server.folder / "signing").exists():  # for the server's own merge commits
                new_key(self.server.folder / "signing")
            rules |= {"rule_name": "main", "required_approvals": 1}
            rules |= {"require_signed_commits": True, "dismiss_stale_approvals": True}
        self.api("operator", "POST", "/branch_protections", rules | changes)

    def signing_key(self, user="loopbot"):
        """The path of a new private key, which Gitea takes as this user's. Its public half is in PATH.pub."""
        path = self.server.folder / self.server.fresh_name("key")
        key = self.server.api(user, "POST", "/user/keys", {"title": path.name, "key": new_key(path)})
        # A key verifies commits once its owner has proved to hold it, for which there is only a web form.
        with closing(sqlite3.connect(self.server.folder / "data/gitea.db", timeout=20)) as database, database:
            database.execute("UPDATE public_key SET verified = 1 WHERE id = ?", [key["id"]])
        return path

    def is_verified(self, commit):
        return self.api("operator", "GET", f"/git/commits/{commit}")["commit"]["verification"]["verified"]

    def assign_bot(self, user, ref):
        self.api(user, "PATCH", f"/issues/{ref.number}", {"assignees": [self.bot]})

    def say(self, user, ref, text):
        self.api(user, "POST", f"/issues/{ref.number}/comments", {"body": text})

    def review(self, user, ref, text, path=None, line=None):
        content = (
            {"comments": [{"path": path, "new_position": line, "body": text}]} if path else {"body": text}
        )
        self.await_pushes(ref)
        self.api(user, "POST", f"/pulls/{ref.number}/reviews", {"event": "COMMENT", **content})

    def _fork(self, user):
        if user not in self._forkers:
            self.await_first_push()
            self.api(user, "POST", "/forks", {})
            self._forkers.add(user)
        return self._url(user, f"{user}/{self.project}")

    def push_to_fork(self, user, branch, files):
        commit = push_files(self._fork(user), branch, files, self.clone_url, self.default_branch)
        for pull in self.pulls():
            if pull.branch == branch:
                self.await_pushes(pull.ref)
        return commit

    def open_pull(self, user, branch, title, fork=False):
        if fork:
            self._fork(user)
        wanted = {"head": f"{user}:{branch}" if fork else branch, "base": self.default_branch, "title": title}
        return Ref("pull", self.api(user, "POST", "/pulls", wanted)["number"])

    def merge(self, ref, method="merge", delete_branch=False):
        pull = self.await_pushes(ref)
        # The API says "try again later" for a conflict and for an unfinished check alike, so git decides.
        self._git("merge-tree", "--write-tree", f"refs/heads/{pull['base']['ref']}", pull["head"]["sha"])
        wanted = {"Do": method, "delete_branch_after_merge": delete_branch}

        def merged():
            answer = self.server.send(
                "operator", "POST", f"/repos/{self.repo}/pulls/{ref.number}/merge", wanted
            )
            if not answer.ok and "try again later" not in answer.text:
                raise RuntimeError(f"cannot merge: {answer.status_code} {answer.text}")
            return answer.ok

        wait_until(merged, f"pull request {ref.number} can be merged")

    def close(self, user, ref):
        self.api(user, "PATCH", f"/issues/{ref.number}", {"state": "closed"})

    def reopen(self, ref):
        self.api("operator", "PATCH", f"/issues/{ref.number}", {"state": "open"})

    def retarget(self, ref, base):
        self.api("operator", "PATCH", f"/pulls/{ref.number}", {"base": base})

    def delete_issue(self, ref):
        self.api("operator", "DELETE", f"/issues/{ref.number}")

    def delete_comment(self, ref, index):
        comment = self.api("operator", "GET", f"/issues/{ref.number}/comments")[index]
        self.api("operator", "DELETE", f"/issues/comments/{comment['id']}")

    def lock(self, ref):
        self.api("operator", "PUT", f"/issues/{ref.number}/lock", {"lock_reason": "Resolved"})

    def remove_bot(self):
        self.api("operator", "DELETE", f"/collaborators/{self.bot}")

    def archive(self):
        self.api("operator", "PATCH", "", {"archived": True})

    def set_check(self, commit, name, state, log=""):
        """Without a runner there are no job logs, so `log` becomes the status's description."""
        wanted = {"context": name, "state": CHECK_STATES[state], "description": log}
        self.api("operator", "POST", f"/statuses/{commit}", wanted)

    def comments(self, ref):
        found = self.api("operator", "GET", f"/issues/{ref.number}/comments")
        return [(comment["user"]["login"], comment["body"]) for comment in found]

    def issues(self):
        found = sorted(self._all("/issues", state="all", type="issues"), key=lambda issue: issue["number"])
        return [
            Seen(Ref("issue", each["number"]), each["title"], each["body"], each["state"]) for each in found
        ]

    def pulls(self):
        return [
            Seen(
                Ref("pull", pull["number"]),
                pull["title"].removeprefix(DRAFT),
                pull["body"],
                "merged" if pull["merged"] else pull["state"],
                branch=pull["head"]["label"],
                base=pull["base"]["label"],
                draft=pull["draft"],
            )
            for pull in sorted(self._all("/pulls", state="all"), key=lambda pull: pull["number"])
        ]

    def status(self, commit):
        latest = self.api("operator", "GET", f"/commits/{commit}/status")["statuses"] or []
        return next(
            ((own["status"], own["description"]) for own in latest if own["context"] == "loopbot"), None
        )

    def _all(self, path, **query):
        for page in itertools.count(1):
            found = self.api("operator", "GET", path, page=page, limit=50, **query)
            yield from found
            if len(found) < 50:
                return

    def await_first_push(self):
        """For a moment after it, Gitea takes the repository for empty and answers 500 for its branch."""
        wait_until(lambda: not self.api("operator", "GET", "")["empty"], "it has seen the first push")

    def await_pushes(self, ref):
        """Gitea moves a pull request's own ref some time after the push. Returns the pull request."""
        pull = {}

        def caught_up():
            pull.update(self.api("operator", "GET", f"/pulls/{ref.number}"))
            own_ref = self._git("rev-parse", f"refs/pull/{ref.number}/head")
            return pull["state"] != "open" or pull["head"]["sha"] == own_ref

        wait_until(caught_up, f"pull request {ref.number} has its branch's last push")
        return pull

    def _git(self, *arguments):
        bare = self.server.folder / "repositories" / f"{self.repo}.git"
        done = subprocess.run(["git", "--git-dir", bare, *arguments], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"git {arguments[0]}: {done.stdout}{done.stderr}")
        return done.stdout.strip()
