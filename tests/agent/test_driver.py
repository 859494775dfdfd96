"""The real SDK against a server that misbehaves: every stop reason, every failure, and the money."""

import json
import math
from types import SimpleNamespace

import pytest

from loopbot.agent import driver
from tests.rig import needs
from tests.rig.model import KEY, NO_WORKSPACE, Damaged, Fault, Turn, call, say, think
from tests.rig.world import bash, finish, make


@pytest.fixture
def world(open_world, monkeypatch):
    monkeypatch.setattr(driver, "PAUSES_SECONDS", (0,) * 8)
    monkeypatch.setattr(driver, "SILENCE_SECONDS", 5)
    monkeypatch.setattr(driver, "SLOWEST_TOKENS_PER_SECOND", math.inf)
    return open_world("local")


def test_passing_failures_are_retried_and_no_half_call_runs(world):
    faults = [Fault(529), Fault(429, "rate_limit_error"), Fault(500, "api_error")]
    faults += [Fault(how=how) for how in ("error", "cut", "early", "empty", "silent")]
    world.start("alpha").model.script(builder=[make(), *faults, finish()])
    receipt = world.run()
    assert (receipt["tier"], receipt["files"]) == ("V2", ["src/alpha.txt", "tests/test_alpha.sh"])
    assert len({json.dumps(request.body) for request in world.model.asked("builder")[1:]}) == 1


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(529)] * 9,
        [Fault(429, "rate_limit_error", headers={"retry-after": "7200"})],
        [Fault(429, "rate_limit_error", message="enforced_spend_limit_reached")],
        [Fault(400, "invalid_request_error", message="Your credit balance is too low")],
    ],
    ids=["outage", "long wait", "spend limit", "no credit"],
)
@pytest.mark.long
def test_a_lasting_failure_keeps_the_work_and_spends_no_attempt(world, faults):
    world.start("alpha").model.script(builder=[make(), *faults, finish()])
    assert world.run(code=3)["outcome"] == "failed"
    assert world.run()["tier"] == "V2"
    assert "Attempt 1" in world.site.pulls()[0].body and len(world.model.asked("planner")) == 1


def test_a_wrong_key_is_a_red_job_and_no_comment(world):
    world.start("alpha")
    for _ in range(2):
        ran = world.loopbot("run", ANTHROPIC_API_KEY="a-wrong-dummy-key")
        assert ran.code == 3 and "invalid x-api-key" in ran.err
    assert not world.site.issues()


OUTSIDE = {
    "command": 'curl -s -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages -f -d '
    """'{"model": "claude-haiku-5-5", "max_tokens": 9, "messages": []}' || exit; """
    + make()["input"]["command"]
}


def test_a_key_with_no_workspace_is_the_accounts_fault_until_one_is_named(world):
    world.start("alpha", limits={"attempts": 1}).model.workspace = "wrkspc_dummy"
    for named in ("", "wrkspc_other"):
        ran = world.loopbot("run", ANTHROPIC_WORKSPACE_ID=named)
        assert ran.code == 3 and "Set the variable ANTHROPIC_WORKSPACE_ID" in ran.err
    assert not world.site.issues()
    assert world.run(ANTHROPIC_WORKSPACE_ID=" wrkspc_dummy\n")["tier"] == "V2"


def test_an_outside_builders_requests_name_the_workspace_and_are_not_blamed_for_it(world):
    needs.program("curl")
    world.start("alpha", builder=OUTSIDE)
    world.model.script(agent=[Fault(400, "invalid_request_error", message=NO_WORKSPACE), say("Hello.")])
    ran = world.loopbot("run")
    assert ran.code == 3 and "Set the variable ANTHROPIC_WORKSPACE_ID" in ran.err, ran.err
    world.model.workspace = "wrkspc_dummy"
    assert world.run(ANTHROPIC_WORKSPACE_ID="wrkspc_dummy")["tier"] == "V2"
    assert "Attempt 1" in world.site.pulls()[0].body


def test_after_a_refusal_another_model_goes_on_and_nothing_of_the_refused_reply_runs(world):
    refused = Turn([bash("touch src/stray")], "refusal")
    world.start("alpha").model.script(builder=[make(), refused, bash("true"), finish()])
    ran = world.loopbot("run", "--json")
    assert ran.receipt["tier"] == "V2" and "src/stray" not in ran.receipt["files"]
    assert "claude-opus-5-6 declined, so claude-sonnet-5-6 goes on as the builder" in ran.err
    asked = [request.body for request in world.model.asked("builder")]
    assert [body["model"] for body in asked] == ["claude-opus-5-6"] * 2 + ["claude-sonnet-5-6"] * 2
    assert asked[1]["messages"] == asked[2]["messages"]


def test_a_refusal_brings_in_no_model_that_the_settings_do_not_name(world):
    world.start("alpha", models={"sweep": "claude-opus-5-6"}, limits={"attempts": 1})
    world.model.script(builder=[Turn([], "refusal")])
    assert "ended with refusal" in world.run(code=1)["detail"]
    assert len(world.model.asked("builder")) == 1


def test_replies_that_may_be_cut_short_run_nothing(world):
    stray = [bash("touch src/stray")]
    replies = [
        Turn(stray, "max_tokens"),
        Turn(stray, "schema_enforcement_failed"),
        Turn([say("…")], "pause_turn"),
    ]
    world.start("alpha").model.script(builder=[*replies, make(), [finish(), *stray]])
    assert "src/stray" not in world.run()["files"]
    asked = world.model.asked("builder")
    assert asked[1].body["max_tokens"] == 2 * asked[0].body["max_tokens"]
    assert asked[3].body["messages"][-1]["content"][-1] == say("…")


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        ([Turn([], "refusal")] * 2, "ended with refusal"),
        ([Turn([], "something_new")], "ended with something_new"),
        ([say("I think so."), Turn([say("")], "stop_sequence")], "stopped without an answer"),
        ([bash("true")] * 3, "used all 3 turns"),
    ],
)
def test_a_role_that_gives_no_answer_fails_its_attempt(world, replies, said):
    world.start("alpha", limits={"attempts": 1, "turns": 3}).model.script(builder=replies)
    assert said in world.run(code=1)["detail"]


def test_a_role_is_warned_before_its_turns_run_out(world):
    world.start("alpha", limits={"turns": 7}).model.script(builder=[bash("true"), make(), finish()])
    world.run()
    _, early, late = (json.dumps(each.body["messages"]) for each in world.model.asked("builder"))
    assert "turns left" not in early and "you have 5 turns left" in late


def test_prose_gets_one_nudge_and_a_bad_call_gets_its_error(world):
    bad = [call("finish", subject=""), call("restate"), bash("exit 3")]
    world.start("alpha").model.script(builder=[say("Done!"), bad, make(), finish()])
    world.run()
    _, nudged, answered, _ = world.model.asked("builder")
    assert "End by calling finish" in nudged.body["messages"][-1]["content"][0]["text"]
    assert [text[:13] for text in answered.results] == ["Invalid input", "There is no s", "[The shell ex"]


@pytest.mark.parametrize(
    "full",
    [
        Turn([bash("true")], usage={"input_tokens": 200_000}),
        Turn([], "model_context_window_exceeded"),
        Fault(400, "invalid_request_error", message="prompt is too long"),
        Fault(500, "internal_error", message="This model's maximum context length is 65536 tokens."),
    ],
)
def test_a_full_context_hands_over_to_a_fresh_one(world, full):
    world.start("alpha").model.script(builder=[[make(), bash("yes | head -c 9000000")], full, finish()])
    assert world.run()["tier"] == "V2"
    first, flooded, fresh = world.model.asked("builder")
    assert len(flooded.results[1]) < 41_000 and "bytes cut" in flooded.results[1]
    assert flooded.size - first.size < 65_000  # each of those line ends is two bytes in JSON
    assert (
        len(fresh.body["messages"]) == 1
        and "# Taking over" in fresh.brief
        and "echo ok > src/alpha" in fresh.brief
    )


def test_cost_comes_from_the_usage_and_helpers_share_the_budget(world):
    usage = {"input_tokens": 1000, "cache_creation_input_tokens": 2000, "cache_read_input_tokens": 3000}
    world.start(
        "alpha", prices={"claude-opus-5-6": {"input": 0, "output": 0, "cache_write": 0, "cache_read": 0}}
    )
    world.model.script(
        builder=[call("delegate", task="Make alpha", kind="edit"), finish()],
        helper=[
            Turn([make()], usage=usage | {"output_tokens": 100}),
            Turn([say("Made.")], "end_turn", usage | {"output_tokens": 0}),
        ],
    )
    receipt = world.run()
    assert receipt["usd"] == pytest.approx((2 * (1000 * 2 + 2000 * 2.5 + 3000 * 0.2) + 100 * 10) / 1e6)
    helper = world.model.asked("helper")[0].body
    assert (helper["model"], len(helper["tools"])) == ("claude-sonnet-5-6", 3)
    assert world.model.asked("builder")[1].results == ["Made."]
    assert helper["cache_control"] == helper["system"][0]["cache_control"] == {"type": "ephemeral"}


def test_the_runs_limit_pauses_the_work_and_the_days_limit_holds_it(world, later):
    later(-driver.time.time() % 86_400)
    world.start("alpha", limits={"usd_per_run": 1, "usd_per_day": 2})
    world.model.script(builder=[Turn([make()], usage={"output_tokens": 60_000}), finish()])
    assert "$1 is spent" in world.run()["detail"]
    assert "of today's $2 is spent" in world.run()["detail"]
    later(86_400)
    assert world.run()["tier"] == "V2" and not world.events("attemptfailed")


def test_replies_that_cannot_be_read_still_spend_the_runs_limit(world):
    dear = Turn([make()], usage={"output_tokens": 20_000})  # $0.40
    garbled = Damaged(
        dear, lambda events: [events[0], b"event: content_block_start\ndata: {\n\n", *events[1:]]
    )
    world.start("alpha", limits={"usd_per_run": 1}).model.script(builder=[garbled] * 9)
    receipt = world.run()
    assert "$1 is spent" in receipt["detail"] and len(world.model.asked("builder")) == 3
    assert receipt["usage"]["output_tokens"] == world.model.billed["claude-opus-5-6"]["output_tokens"]


def test_thinking_blocks_keep_their_places_around_empty_text(world):
    reply = [say(""), think(), say("\n"), think(), say(""), make()]
    world.start("alpha").model.script(builder=[reply, finish()])
    assert world.run()["tier"] == "V2"
    sent = world.model.asked("builder")[1].body["messages"][1]["content"]
    shapes = [block.get("text", block["type"]) for block in sent]
    assert shapes == ["thinking", " ", "thinking", "\n", "thinking", "tool_use"]


def test_a_small_window_names_the_setting_that_makes_it_work(world):
    world.model.window = 16_384
    ran = world.start("alpha").loopbot("run")
    assert ran.code == 3 and "limits.reply_tokens" in ran.err and len(world.model.requests) == 1
    world.push(
        {
            ".loop/config.yml": world.read(".loop/config.yml").replace(
                "mutant_minutes: 0", "reply_tokens: 4096"
            )
        }
    )
    assert world.run()["tier"] == "V2"
    assert {request.body["max_tokens"] for request in world.model.requests[1:]} == {4096}


def test_a_reply_that_is_cut_short_grows_only_to_the_setting(world):
    world.start("alpha", limits={"attempts": 1, "reply_tokens": 40_000})
    world.model.script(builder=[Turn([], "max_tokens")] * 2)
    assert "limits.reply_tokens" in world.run(code=1)["detail"]
    assert [request.body["max_tokens"] for request in world.model.asked("builder")] == [32_000, 40_000]


def test_a_task_that_never_fits_a_run_goes_to_a_person(world):
    world.start("alpha", limits={"usd_per_run": 1, "attempts": 2})
    world.model.script(builder=[Turn([make()], usage={"output_tokens": 60_000})] * 2)
    assert world.run()["outcome"] == "waiting"
    assert "Raise the limit" in world.run(code=1)["detail"]


def test_the_runs_deadline_ends_a_command(world):
    world.start("alpha", limits={"minutes": 0.1}).model.script(builder=[bash("sleep 600")])
    assert world.run()["detail"] == "the run's 0.1 minutes are spent"


def test_a_model_with_no_price_has_no_invented_cost(world):
    world.start("alpha", models={"builder": "llama"}, limits={"usd_per_run": None, "usd_per_day": None})
    assert world.run()["usd"] is None
    tools = world.model.asked("builder")[0].body["tools"]
    assert "bash" in [tool["name"] for tool in tools] and all("input_schema" in tool for tool in tools)


def test_the_shell_keeps_its_state_and_the_editor_edits(world):
    def edit(command, **arguments):
        return call("str_replace_based_edit_tool", command=command, path="src/é 'x'.txt", **arguments)

    calls = [
        bash("cd src; export N=1; f() { echo $N; }; exec >/dev/null; exec >&2; set -x"),
        bash("{ set +x; } 2>/dev/null; basename $PWD; f; cat; echo 'unclosed"),
        bash("{ set +x; } 2>/dev/null; basename $PWD; f; cat"),
        edit("create", file_text="one\r\ntwo\r\n"),
        edit("str_replace", old_str="one\ntwo", new_str="1\n2"),
        edit("insert", insert_line=0, insert_text="0"),
        edit("insert", insert_line=3, new_str="3\n"),
        edit("str_replace", old_str="absent", new_str=""),
        edit("view", view_range=[3, -1]),
        call("str_replace_based_edit_tool", command="create", path="../outside", file_text=""),
        call("bash", restart=True),
        bash("echo ${N:-unset}"),
    ]
    world.start("alpha").model.script(builder=[calls, make(), finish()])
    branch = world.run()["branch"]
    results = world.model.asked("builder")[1].results
    assert results[2].endswith("src\n1\n") and "matches 0 times" in results[7] and results[8] == "3\t2\n4\t3"
    assert "outside the repository" in results[9] and results[11] == "unset\n"
    assert world.read("src/é 'x'.txt", branch) == "0\r\n1\r\n2\r\n3"


def test_foundry_is_chosen_by_its_own_variables(world):
    url = world.model.env["ANTHROPIC_BASE_URL"]
    foundry = {"ANTHROPIC_FOUNDRY_API_KEY": KEY, "ANTHROPIC_FOUNDRY_BASE_URL": f"{url}/anthropic"}
    assert world.start("alpha").run(ANTHROPIC_API_KEY="", ANTHROPIC_BASE_URL="", **foundry)["tier"] == "V2"
    assert world.model.requests[0].path == "/anthropic/v1/messages"


def test_bedrock_is_chosen_by_its_own_variables(world):
    needs.module("botocore")
    bedrock = {
        "AWS_BEARER_TOKEN_BEDROCK": KEY,
        "ANTHROPIC_BEDROCK_BASE_URL": world.model.env["ANTHROPIC_BASE_URL"],
    }
    offline = {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    assert world.start("alpha").run(ANTHROPIC_API_KEY="", **bedrock, **offline)["tier"] == "V2"
    last = world.model.requests[-1]
    assert last.path == "/model/global.anthropic.claude-opus-5-6/invoke-with-response-stream"
    assert "cache_control" not in last.body and "cache_control" in last.body["messages"][-1]["content"][-1]


def test_vertex_is_chosen_by_its_own_variables(world, monkeypatch):
    signed_in = SimpleNamespace(
        token=KEY, expired=False, valid=True, refresh=lambda _: None, quota_project_id=None
    )
    monkeypatch.setattr(needs.module("google.auth"), "default", lambda **_: (signed_in, "mine"))
    vertex = {
        "ANTHROPIC_VERTEX_PROJECT_ID": "mine",
        "ANTHROPIC_VERTEX_BASE_URL": world.model.env["ANTHROPIC_BASE_URL"],
    }
    assert world.start("alpha").run(ANTHROPIC_API_KEY="", CLOUD_ML_REGION="global", **vertex)["tier"] == "V2"
    assert world.model.requests[0].path.endswith("/models/claude-opus-5-6:streamRawPredict")


def test_the_rest_of_the_day_is_named_as_the_limit_that_was_set(world):
    world.start("alpha", "beta", limits={"usd_per_run": None, "usd_per_day": 1}).run()
    world.model.script(builder=[Turn([make("beta")], usage={"output_tokens": 60_000}), finish("beta")])
    assert world.run()["detail"] == "today's $1 is spent"


def test_doctor_gives_bedrocks_ids(world):
    needs.module("botocore")
    bedrock = {
        "AWS_BEARER_TOKEN_BEDROCK": KEY,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    said = world.start("alpha").loopbot("doctor", ANTHROPIC_API_KEY="", **bedrock).out
    assert "global.anthropic.claude-opus-5-6" in said and not world.model.requests
