"""The base of the fake forges: a JSON API and a real git repository on one loopback port.

A fake subclasses `FakeServer`, marks its handlers with `@route`, and is used as a context manager.
Handlers run one at a time, under `lock`. A bug in one fails the test when the server closes.
"""

import base64
import json
import os
import re
import subprocess
import tempfile
import threading
import traceback
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from loopbot.core import clock

HANG_UP = 0  # as a status: close the connection without answering


def now():
    """The time as the services show it, in whole seconds."""
    return int(clock.now())


@dataclass
class Request:
    method: str
    path: str  # still percent-encoded, without the query
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body) if self.body else {}


@dataclass
class Answer(Exception):
    """Returned or raised by a handler. A body of bytes goes as it is, any other as JSON."""

    status: int
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Fault:
    method: str
    path_regex: str
    answer: Answer
    after_effect: bool
    times: int


def route(method, pattern):
    """Marks `handler(self, request, *groups)` for the paths that are `prefix` + `pattern`.

    Groups arrive percent-decoded. Whatever it returns that is not an `Answer` is sent with 200.
    """

    def mark(handler):
        handler.routes = [*getattr(handler, "routes", []), (method, pattern)]
        return handler

    return mark


class Conflict(Exception):
    """The branches do not merge cleanly."""


class BareRepository:
    def __init__(self, path, default_branch):
        self.path = Path(path)
        self.path.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")
        with (self.path / "config").open("a") as config:
            config.write(
                "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n[receive]\nautogc = false\n"
                "[user]\nname = operator\nemail = operator@example.invalid\n"
            )

    def run(self, *args, cwd=None):
        command = ["git", *args]
        return subprocess.run(command, cwd=cwd or self.path, capture_output=True, text=True, errors="replace")

    def git(self, *args):
        done = self.run(*args)
        assert done.returncode == 0, f"git {args}: {done.stderr}"
        return done.stdout.strip()

    def file(self, ref, path):
        """Its bytes, or None."""
        done = subprocess.run(
            ["git", "cat-file", "blob", f"{ref}:{path}"], cwd=self.path, capture_output=True
        )
        return None if done.returncode else done.stdout

    def branches(self):
        """Each branch's commit, by its name."""
        listing = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in listing.splitlines())

    def head(self, branch):
        return self.branches().get(branch)

    def has_commit(self, commit):
        return self.run("cat-file", "-e", f"{commit}^{{commit}}").returncode == 0

    def delete_branch(self, branch):
        self.git("update-ref", "-d", f"refs/heads/{branch}")

    def messages(self, base, commit):
        """The messages of what `commit` adds to the branch `base`, oldest first."""
        log = self.git("log", "--reverse", "-z", "--format=%B", f"refs/heads/{base}..{commit}")
        return [message.strip() for message in log.split("\0") if message.strip()]

    def conflicts(self, base, commit):
        return self.run("merge-tree", "--write-tree", f"refs/heads/{base}", commit).returncode != 0

    def merge(self, base, commit, method, message):
        """Lands `commit` on the branch `base` by merge, squash or rebase, and returns the new tip."""
        tip = self.head(base)
        if method == "rebase":
            landed = self._rebased(commit, onto=tip)
        else:
            merged = self.run("merge-tree", "--write-tree", tip, commit)
            if merged.returncode:
                raise Conflict(merged.stdout + merged.stderr)
            parents = {"merge": ["-p", tip, "-p", commit], "squash": ["-p", tip]}[method]
            landed = self.git("commit-tree", merged.stdout.strip(), *parents, "-m", message)
        self.git("update-ref", f"refs/heads/{base}", landed, tip)
        return landed

    def _rebased(self, commit, onto):
        tree = tempfile.mkdtemp(dir=self.path.parent)
        self.git("worktree", "add", "--detach", tree, commit)
        try:
            rebase = self.run("rebase", "--force-rebase", onto, cwd=tree)
            if rebase.returncode:
                raise Conflict(rebase.stdout + rebase.stderr)
            return self.run("rev-parse", "HEAD", cwd=tree).stdout.strip()
        finally:
            self.git("worktree", "remove", "--force", tree)


class FakeServer:
    """Serves the repository at `git_path` (as /owner/name.git), and the routes under `prefix`."""

    def __init__(self, folder, git_path, tokens, default_branch="main", prefix=""):
        self.repository = BareRepository(Path(folder, "remote.git"), default_branch)
        self.git_path = git_path
        self.tokens = tokens  # the user that each dummy token stands for
        self.default_branch = default_branch
        self.prefix = prefix
        self.requests = []  # (method, path) of each API call; git's traffic is not counted
        self.problems = []  # whatever lands here fails the test when the server closes
        self.lock = threading.RLock()
        self._faults = []
        self._routes = [
            (method, re.compile(re.escape(prefix) + pattern), getattr(self, name))
            for name in dir(type(self))
            for method, pattern in getattr(getattr(type(self), name), "routes", [])
        ]
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._http.fake = self
        self._http.request_queue_size = 64
        self._http.server_bind()
        self._http.server_activate()
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        assert not self.problems, "\n".join(self.problems)

    def clone_url(self, token):
        return self.url.replace("://", f"://git:{token}@") + self.git_path

    def fail(self, method, path_regex, status, after_effect=False, times=1, headers=None, body=None):
        """Answers the next matching calls, git's too, with `status`; `after_effect` lets each act first."""
        answer = Answer(status, body or {"message": "Injected fault"}, headers or {})
        self._faults.append(Fault(method, path_regex, answer, after_effect, times))

    def recover(self):
        """Forgets the faults that are left."""
        self._faults.clear()

    def may_push(self, user):
        return user not in ("reader", "stranger")

    def pushed(self):
        """Called after each push and before git hears of it, for fakes that follow branches."""

    def api(self, request):
        """The handler's answer. Override this to wrap every call, as for authentication."""
        for method, pattern, handler in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                try:
                    result = handler(request, *(group and unquote(group) for group in match.groups()))
                except Answer as answer:
                    return answer
                return result if isinstance(result, Answer) else Answer(200, result)
        return Answer(404, {"message": "Not Found"})

    def serve(self, request):
        is_git = request.path.startswith(self.git_path + "/")
        with self.lock:
            if not is_git:
                self.requests.append((request.method, request.path))
            fault = self._take_fault(request)
        if fault and not fault.after_effect:
            return fault.answer
        try:
            if is_git:
                answer = self._git(request)
            else:
                with self.lock:
                    answer = self.api(request)
        except Exception:
            self.problems.append(f"{request.method} {request.path}\n{traceback.format_exc()}")
            answer = Answer(500, {"message": "The fake has a bug"})
        return fault.answer if fault else answer

    def _take_fault(self, request):
        for fault in self._faults:
            if fault.times and fault.method == request.method and re.search(fault.path_regex, request.path):
                fault.times -= 1
                return fault
        return None

    def _git(self, request):
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        token = base64.b64decode(credentials).decode().partition(":")[2] if scheme.lower() == "basic" else ""
        if token not in self.tokens:
            return Answer(401, b"", {"WWW-Authenticate": 'Basic realm="git"'})
        user = self.tokens[token]
        service = request.query.get("service") or request.path.rpartition("/")[2]
        if service == "git-receive-pack" and not self.may_push(user):
            return Answer(403, f"Permission denied to {user}.\n".encode(), {"Content-Type": "text/plain"})
        cgi = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_TRANSLATED": f"{self.repository.path}{request.path.removeprefix(self.git_path)}",
            "REMOTE_USER": user,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": f"service={service}",
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=request.body, env=cgi, capture_output=True)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if request.method == "POST" and service == "git-receive-pack":
            with self.lock:
                self.pushed()
        return Answer(int(headers.pop("Status", "200")[:3]), body, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # tests kill clients in mid-request
            self.close_connection = True

    def respond(self):
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, self.read_body())
        answer = self.server.fake.serve(request)
        if answer.status == HANG_UP:
            self.close_connection = True
            return
        body, headers = answer.body, dict(answer.headers)
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
            headers["Content-Type"] = "application/json"
        self.send_response_only(answer.status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass
