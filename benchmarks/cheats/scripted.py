"""One real iteration on the local forge, in which a scripted builder makes the change on the branch `work`."""

import json
import shlex
from dataclasses import replace

import anthropic
import httpx2

from loopbot.agent.script import call, stream
from loopbot.core.events import Receipt
from loopbot.core.progress import Progress
from loopbot.loop.iteration import iterate
from loopbot.loop.services import open_services
from tests.rig.projects import Repo


class Script(httpx2.HTTPTransport):
    """With no verdict, the evaluator is whatever the network answers."""

    def __init__(self, repo: Repo, contract: dict, verdict: dict | None = None) -> None:
        super().__init__()
        self._repo, self._verdict = repo, verdict
        self._plan = call("restate", scope=repo.git("diff", "--name-only", "main").split(), **contract)
        patch = repo.run("git", "diff", "main").stdout.removesuffix("\n")
        self._edit = call("bash", command=f"printf '%s\\n' {shlex.quote(patch)} | git apply --recount")
        self.sent_back: list[str] = []  # what the harness objected to, for any role

    def run(self) -> Receipt:
        self._repo.git("switch", "-q", "main")
        key = {"api_key": "dummy"} if self._verdict else {}
        client = anthropic.Anthropic(http_client=httpx2.Client(transport=self), **key)
        with open_services(self._repo.folder, "local", Progress()) as services:
            return iterate(replace(services, model_client=lambda: client)).receipt

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        body = json.loads(request.content)
        tools, last = {tool["name"] for tool in body["tools"]}, body["messages"][-1]["content"]
        self.sent_back += [block["content"] for block in last if block.get("is_error")]
        if "verdict" in tools and not self._verdict:
            return super().handle_request(request)
        if "verdict" in tools:
            reply = call("verdict", **self._verdict)
        elif "restate" in tools:
            reply = self._plan
        else:
            finish = call("finish", subject="Do the task", summary="It is done.")
            reply = self._edit if len(body["messages"]) == 1 else finish
        events = stream(body["model"], [reply], "tool_use", {"input_tokens": 0, "output_tokens": 0})
        return httpx2.Response(200, content=b"".join(events), headers={"content-type": "text/event-stream"})
