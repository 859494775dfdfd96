"""The real Claude Code and Codex as builders, and what any outside builder may ask of the model's service."""

import json
import os
import shlex

import pytest

from loopbot.agent.meter import PRICES
from loopbot.core.settings.config import Price
from loopbot.sandbox.network.proxy import Proxy
from tests.rig import needs
from tests.rig.model import KEY, Fault, Turn, call, say
from tests.rig.world import make

WORK = make()["input"]["command"]
GPT = {"input": 2, "output": 8, "cache_write": 2, "cache_read": 0.5}
SHELLS = {
    "claude": lambda command: call("Bash", command=command),
    "codex": lambda command: call("exec_command", cmd=command),
}
ASKING = {
    "model": "claude-haiku-5-5",
    "max_tokens": 100,
    "stream": True,
    "messages": [{"role": "user", "content": [say("Hi")]}],
}


@pytest.fixture(params=SHELLS)
def agent(request, world):
    programs = needs.node_modules() / ".bin"
    if not (programs / request.param).exists():
        needs.missing(f"needs {request.param} from npm")
    world.env |= {"PATH": f"{programs}:{os.environ['PATH']}"} | world.model.as_openai
    return request.param


def start(world, agent, **settings):
    if agent == "codex":
        settings |= {"models": {"builder": "a-gpt"}, "prices": {"a-gpt": GPT}}
    return world.start("alpha", builder={"agent": agent}, **settings)


def by_the_servers_count(model):
    def cost(price, used):
        prompt = used["input_tokens"] * price.input + used["cache_read_input_tokens"] * price.cache_read
        return (
            prompt
            + used["cache_creation_input_tokens"] * price.cache_write
            + used["output_tokens"] * price.output
        )

    prices = PRICES | {"a-gpt": Price(**GPT)}
    return pytest.approx(sum(cost(prices[name], used) for name, used in model.billed.items()) / 1e6)


def asks(body, key="$ANTHROPIC_API_KEY"):
    return f'curl -s -H "x-api-key: {key}" -d {shlex.quote(json.dumps(body))} $ANTHROPIC_BASE_URL/v1/messages'


def test_it_ships_a_fix_with_no_key_and_at_the_servers_own_count(world, agent):
    shell = SHELLS[agent]
    search = (
        "cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n' | grep -e _API_KEY= -e dummy | sort -u | rev"
    )
    denies = {".claude/settings.json": '{"permissions": {"deny": ["Bash"]}}'}
    start(world, agent, files=denies)
    world.model.script(agent=[shell(search), shell(f"python3 -c pass && {WORK}"), say("Added alpha.")])
    receipt = world.run()
    assert (receipt["tier"], receipt["sandbox"], receipt["hosts"]) == ("V2", "bubblewrap", [])
    assert receipt["usd"] == by_the_servers_count(world.model)
    assert receipt["usage"]["requests"] == len(world.model.requests)
    last = json.dumps(world.model.asked("agent")[-1].body)
    assert "-tobpool=YEK_IPA_" in last and KEY[::-1] not in last
    assert "Added alpha." in world.site.pulls()[0].body


def test_a_spent_budget_ends_it_and_its_work_is_kept(world, agent):
    start(world, agent, limits={"usd_per_run": 0.05 if agent == "claude" else 0.017})
    world.model.script(agent=[Turn([SHELLS[agent](WORK)], usage={"output_tokens": 1000})] * 20)
    receipt = world.run()
    assert (receipt["outcome"], "is spent" in receipt["detail"]) == ("waiting", True)
    assert 0 < len(world.model.asked("agent")) < 10 and receipt["usd"] == by_the_servers_count(world.model)
    assert "src/alpha.txt" in world.read(f"items/{receipt['item']}/kept.patch", "loopbot-ledger")


@pytest.mark.sampled
def test_one_that_reports_an_error_has_failed_though_it_did_the_work(world, agent):
    start(world, agent, limits={"attempts": 1})
    world.model.script(
        agent=[SHELLS[agent](WORK), *[Fault(400, "invalid_request_error", message="not that")] * 20]
    )
    detail = world.run(code=1)["detail"]
    assert f"{agent} reported an error" in detail and "not that" in detail


@pytest.mark.sampled
def test_a_refused_key_is_not_its_failure(world, agent):
    start(world, agent).model.script(agent=[Fault(401, "authentication_error", message="revoked")])
    ran = world.loopbot("run")
    assert ran.code == 3 and "revoked" in ran.err and not world.events("failed", "attempt_failed")


@pytest.mark.parametrize(
    ("name", "prints"),
    [
        ("claude", [{"type": "result", "is_error": False, "permission_denials": [{"tool_name": "Bash"}]}]),
        (
            "codex",
            [{"item": {"type": "command_execution", "status": "declined"}}, {"type": "turn.completed"}],
        ),
    ],
)
def test_one_that_is_denied_its_shell_has_failed_though_it_exits_0(world, tmp_path, name, prints):
    lines = "".join(f"echo '{json.dumps(each)}'\n" for each in prints)
    (tmp_path / name).write_text(f"#!/bin/sh\n{WORK}\n{lines}")
    (tmp_path / name).chmod(0o755)
    start(world, name, limits={"attempts": 1})
    receipt = world.run(code=1, PATH=f"{tmp_path}:{os.environ['PATH']}", **world.model.as_openai)
    assert f"{name} was denied its shell" in receipt["detail"]


@pytest.mark.parametrize(
    ("has", "words"), [("", "npm install -g @openai/codex"), ("codex", "OPENAI_API_KEY is not set")]
)
def test_what_it_lacks_is_said_before_any_money_is_spent(world, tmp_path, has, words):
    (tmp_path / (has or "other")).touch(0o755)
    ran = start(world, "codex").loopbot("run", PATH=f"{tmp_path}:/usr/bin:/bin:/usr/local/bin")
    assert ran.code == 2 and words in ran.err and not world.model.requests


def test_a_command_is_metered_by_each_requests_own_model(world):
    world.start("alpha", builder={"command": f"{asks(ASKING)}; {asks(ASKING | {'speed': 'fast'})}; {WORK}"})
    world.model.script(agent=[say("Hello."), say("Hello.")])
    assert world.run()["usd"] == by_the_servers_count(world.model)
    assert [request.body for request in world.model.asked("agent")] == [ASKING, ASKING]


def test_nothing_that_reaches_the_web_or_has_no_price_is_passed_on(world):
    image = {"type": "image", "source": {"type": "url", "url": "http://elsewhere.invalid/a.png"}}
    refused = [
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "code_interpreter"}]}]},
        {"mcp_servers": [{"type": "url", "url": "http://elsewhere.invalid"}]},
        {"messages": [{"role": "user", "content": [{"type": "tool_result", "content": [image]}]}]},
        {"input": [{"content": [{"type": "input_image", "image_url": "http://elsewhere.invalid/a.png"}]}]},
        {"model": "unheard-of"},
        {"model": None},
    ]
    requests = [*(asks(ASKING | each) for each in refused), asks([]), asks(ASKING, key="another")]
    ran = world.start("alpha", builder={"command": "; ".join([*requests, WORK])}).loopbot("run")
    assert ran.code == 0 and not world.model.asked("agent")
    assert ran.err.count("did not pass on a request") == len(refused)  # the two images get one line


def test_requests_at_once_overshoot_by_only_one_reply(world):
    command = "".join(f"{asks(ASKING)} & " for _ in range(8)) + "wait"
    world.start("alpha", builder={"command": command}, limits={"usd_per_run": 0.4})
    world.model.script(agent=[Turn([say("Hello.")], "end_turn", {"output_tokens": 10**6})] * 8)
    assert "is spent" in world.run()["detail"] and len(world.model.asked("agent")) == 1


def test_bedrocks_frames_reach_it_as_events(world):
    needs.module("botocore")
    world.start(
        "alpha", builder={"command": f"{asks(ASKING)} | grep -o message_stop; {WORK}"}, provider="bedrock"
    )
    world.model.script(helper=[say("Hello.")])
    home = world.env["ANTHROPIC_BASE_URL"]
    receipt = world.run(ANTHROPIC_BEDROCK_BASE_URL=home, AWS_BEARER_TOKEN_BEDROCK=KEY, AWS_REGION="us-east-1")
    assert receipt["usage"]["output_tokens"] == sum(
        used["output_tokens"] for used in world.model.billed.values()
    )
    assert "global.anthropic.claude-haiku-5-5" in world.model.asked("helper")[0].path
    assert "message_stop" in world.site.pulls()[0].body.replace("\\", "")


def test_if_the_proxy_dies_nothing_gets_through_and_the_work_is_kept(world, listen, monkeypatch):
    def breaks(*_):
        raise RuntimeError("broken")

    listener = listen()
    monkeypatch.setattr(Proxy, "_answer", breaks)
    command = f"{WORK}; {asks(ASKING)}; curl -s {listener.url}"
    world.start("alpha", builder={"command": command}, sandbox={"allow": [listener.host]})
    receipt = world.run(code=3)
    assert "proxy failed" in receipt["detail"] and listener.connections == 0
    assert "src/alpha.txt" in world.read(f"items/{receipt['item']}/kept.patch", "loopbot-ledger")
