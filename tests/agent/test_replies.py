"""One reply at a time, through the real SDK: what it costs when it goes wrong, and what a refusal means."""

import json
import socket
import time
from unittest import mock

import anthropic
import pytest

from loopbot.agent import driver
from loopbot.agent.keycheck import check_models
from loopbot.agent.meter import Meter, require_prices
from loopbot.agent.usage import Usage
from loopbot.core.errors import AccountRefused, Refused, ServiceError, UsageError
from loopbot.core.settings.config import Config, Price
from tests.rig import needs
from tests.rig.model import KEY, Damaged, Fault, Turn, call, say

OPUS, MAX_TOKENS = "claude-opus-5-6", 32_000
USAGE = {"input_tokens": 1000, "cache_creation_input_tokens": 0, "output_tokens": 20_000}
PROMPT_USD, OUTPUT_USD, MOST_OUTPUT_USD = 0.004, 0.4, 0.64
TURN = Turn([say('{"usage": {"output_tokens": 1}}'), call("bash", command="true")], usage=USAGE)
FIRST = [{"role": "user", "content": [say("Go. " * 1000)]}]
LATER = [*FIRST, {"role": "assistant", "content": [say("Yes.")]}, *FIRST]


class Caller:
    """A driver that does not try again."""

    def __init__(self, model):
        self.model, self.meter, self.progress = model, Meter(Config(), None), mock.Mock()
        self.url = model.env["ANTHROPIC_BASE_URL"]
        self.connect = lambda: anthropic.Anthropic(api_key=KEY, base_url=self.url, max_retries=0)
        self._driver = driver.Driver(lambda: self.connect(), self.meter, time.monotonic(), self.progress)

    def use_bedrock(self):
        needs.module("botocore")
        options = {"api_key": KEY, "aws_region": "us-east-1", "base_url": self.url, "max_retries": 0}
        self.connect = lambda: anthropic.AnthropicBedrock(**options)

    def ask(self, reply, messages=FIRST, name=OPUS):
        self.model.script(helper=[reply])
        return self._driver.reply(name, MAX_TOKENS, {"messages": messages})

    def failure(self, reply, **options):
        with pytest.raises(ServiceError) as caught:
            self.ask(reply, **options)
        return caught.value

    @property
    def estimated(self):
        return "estimate" in str(self.progress.say.call_args_list)


@pytest.fixture
def caller(model, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return Caller(model)


def replacing(old, new):
    return lambda events: [event.replace(old, new) for event in events]


def whole(body, **options):
    return lambda _: [json.dumps(body, **options).encode()]


READABLE = {
    "not streamed": whole({"type": "message", "content": [], "stop_reason": "end_turn", "usage": USAGE}),
    "indented": whole({"usage": USAGE}, indent=2),
    "another API's": whole({"usage": {"prompt_tokens": 1000, "completion_tokens": 20_000}}),
    "bad JSON": replacing(b'"index": 1,', b'"index": '),
    "bad tool input": replacing(b'"partial_json": "{', b'"partial_json": "]'),
    "bad UTF-8": replacing(b"bash", b"\xff"),
    "a block that never began": replacing(b'"index": 2, "delta"', b'"index": 9, "delta"'),
    "a block with no body": replacing(b'"content_block":', b'"other":'),
    "a call with no id": replacing(b'"id": "toolu', b'"other": "toolu'),
    "no event names": lambda events: [event.partition(b"\n")[2] for event in events],
}


@pytest.mark.parametrize("damage", READABLE.values(), ids=READABLE)
def test_an_unreadable_reply_is_charged_by_its_own_usage(caller, damage):
    assert type(caller.failure(Damaged(TURN, damage))) is ServiceError
    assert caller.meter.usd == pytest.approx(PROMPT_USD + OUTPUT_USD) and not caller.estimated
    assert (caller.meter.tokens.requests, caller.meter.tokens.output_tokens) == (1, 20_000)


def test_bedrocks_frames_are_read_for_their_usage_too(caller):
    caller.use_bedrock()
    caller.failure(Damaged(TURN, READABLE["bad tool input"]))
    assert caller.meter.usd == pytest.approx(PROMPT_USD + OUTPUT_USD)


@pytest.mark.parametrize("cut", [False, True])
def test_a_stream_that_ends_before_its_total_is_charged_for_the_longest_reply(caller, cut):
    caller.failure(Damaged(TURN, lambda events: events[:-2], cut))
    assert caller.meter.usd == pytest.approx(PROMPT_USD + MOST_OUTPUT_USD) and caller.estimated
    assert caller.meter.tokens.output_tokens == 0


def test_a_stream_that_breaks_after_its_total_is_not_bought_again(caller):
    reply = caller.ask(Damaged(TURN, lambda events: events[:-1], cut=True))
    assert (reply.stop_reason, reply.prompt_tokens) == ("tool_use", 1000)
    assert caller.meter.usd == pytest.approx(PROMPT_USD + OUTPUT_USD)


@pytest.mark.parametrize(
    "body", [b"", b"<html>", b'{"usage": {"output_tokens": "many"}}', b'{"usage": {"inp']
)
def test_with_no_usage_the_prompt_is_estimated_too(caller, body):
    caller.failure(Damaged(TURN, lambda _: [body]))
    prompt = caller.model.requests[0].size // 3 * 5 / 1e6
    assert caller.meter.usd == pytest.approx(prompt + MOST_OUTPUT_USD) and caller.estimated


@pytest.mark.parametrize(
    "reply", [Fault(how="error"), Damaged(TURN, lambda _: None)], ids=["error", "hung up"]
)
def test_work_that_stopped_at_once_costs_little(caller, reply):
    assert type(caller.failure(reply)) is ServiceError
    assert 0.005 < caller.meter.usd < MOST_OUTPUT_USD / 10 and caller.estimated


def test_a_reply_may_be_silent_for_as_long_as_writing_all_of_it_could_take(caller, monkeypatch):
    monkeypatch.setattr(driver, "SILENCE_SECONDS", 0.2)
    in_time = driver.Driver(caller.connect, caller.meter, time.monotonic() + 60, caller.progress)
    caller.model.script(helper=[Damaged(TURN, list, pause=1)])
    assert in_time.reply(OPUS, MAX_TOKENS, {"messages": FIRST}).stop_reason == "tool_use"
    assert caller.meter.usd == pytest.approx(PROMPT_USD + OUTPUT_USD)


def test_a_wait_that_times_out_is_charged_for_its_time(caller, monkeypatch):
    monkeypatch.setattr(driver, "SILENCE_SECONDS", 1)
    caller.failure(Damaged(TURN, lambda _: caller.model.closing.wait(30) and None))
    assert caller.meter.usd >= caller.model.requests[0].size // 3 * 5 / 1e6 + 199 * 20 / 1e6


def test_a_plain_error_and_a_refused_connection_are_free(caller, model):
    caller.failure(Fault(529))
    caller.failure(Damaged(TURN, lambda _: [b'event: error\ndata: {"error": {"type": "api_error"}}\n\n']))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        unconnected = Caller(model)
        unconnected.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "unavailable" in unconnected.failure(TURN).reason
    for each in (caller, unconnected):
        assert (each.meter.usd, each.meter.tokens.requests) == (0, 0)


def bad(message, status=400, kind="invalid_request_error", **more):
    return Fault(status, body={"type": "error", "error": {"type": kind, "message": message, **more}})


LLAMA = "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"
VLLM = (
    "'max_tokens' or 'max_completion_tokens' is too large: 32000. "
    "This model's maximum context length is {} tokens and your request has 9000 input tokens"
)


@pytest.mark.parametrize(
    "fault",
    [
        *(bad(LLAMA, status, "exceed_context_size_error") for status in (200, 400, 500)),
        bad(VLLM.format(40_960), 400, "BadRequestError"),
        bad("This model's maximum context length is 40960 tokens.", 500, "internal_error"),
        bad("input length and `max_tokens` exceed context limit: 178959 + 32000 > 200000"),
        Fault(400, body={"message": "Input is too long for requested model."}),
        bad("Request exceeds the maximum size", 413, "request_too_large"),
    ],
)
def test_each_servers_full_context_is_known(caller, fault):
    assert caller.ask(fault, LATER).stop_reason == "model_context_window_exceeded"


@pytest.mark.parametrize(
    ("fault", "messages"),
    [
        (bad("max_tokens=32000 cannot be greater than max_model_len=8192.", 500, "internal_error"), FIRST),
        (bad("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"), FIRST),
        (bad(VLLM.format(16_384)), LATER),
        (bad(VLLM.format(32_768)), FIRST),
    ],
)
def test_too_large_a_max_tokens_names_the_setting(caller, fault, messages):
    error = caller.failure(fault, messages=messages)
    assert type(error) is AccountRefused and "limits.reply_tokens" in error.remedy
    caller.ask(TURN)
    error = caller.failure(fault, messages=messages)
    assert type(error) is Refused and "limits.reply_tokens" in error.remedy


@pytest.mark.parametrize(
    ("fault", "meaning"),
    [
        (bad("invalid x-api-key", 401, "authentication_error"), AccountRefused),
        (bad("no", 402, "billing_error"), AccountRefused),
        (bad("no", 403, "permission_error"), AccountRefused),
        (bad("no", 200, "permission_error"), AccountRefused),
        (bad("model: claude-x", 404, "not_found_error"), AccountRefused),
        (bad("Your credit balance is too low to access the Anthropic API."), AccountRefused),
        (bad("You have reached your specified workspace API usage limits."), AccountRefused),
        (
            bad("no", 429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            AccountRefused,
        ),
        (bad("no", details={"error_code": "organization_on_hold"}), AccountRefused),
        (bad("output_config: Extra inputs are not permitted"), AccountRefused),
        (bad("tools.0: Input tag 'bash_20250124' does not match any of the expected tags"), AccountRefused),
        (bad("This model does not support the effort parameter."), AccountRefused),
        (bad("messages.2.content.0.text: cache_control cannot be set for empty text blocks"), Refused),
        (bad("Output blocked by content filtering policy"), Refused),
        (bad("Output blocked by content filtering policy", 200), Refused),
        (bad("no", details={"error_code": "request_json_values_limit_exceeded"}), Refused),
        (bad("Too many tokens, please wait before trying again.", 200, "throttlingException"), ServiceError),
        (
            bad("This request would exceed your rate limit. Lower max_tokens.", 429, "rate_limit_error"),
            ServiceError,
        ),
        (Fault(503, body={"error": ["odd"]}), ServiceError),
    ],
)
def test_a_refusal_is_of_the_account_or_of_this_request(caller, fault, meaning):
    assert type(caller.failure(fault)) is meaning


def test_bedrock_gets_a_profile_for_a_plain_name_and_any_other_id_as_it_is(caller):
    caller.use_bedrock()
    for name in (OPUS, f"eu.anthropic.{OPUS}"):
        caller.ask(TURN, name=name)
    error = caller.failure(TURN, name=f"anthropic.{OPUS}")
    assert type(error) is AccountRefused and "`models`" in error.remedy
    asked = [request.path.split("/")[2] for request in caller.model.requests]
    assert asked == [f"{prefix}anthropic.{OPUS}" for prefix in ("global.", "eu.", "")]


def test_bedrocks_refusal_of_an_old_model_is_no_fault_of_the_task(caller):
    caller.use_bedrock()
    assert type(caller.failure(Fault(400, body={"message": "Malformed input request."}))) is Refused
    error = caller.failure(TURN, name="global.anthropic.claude-opus-4-6-v1")
    assert type(error) is AccountRefused and "4.7 or later" in error.remedy


@pytest.mark.parametrize(
    ("name", "usd"),
    [
        (f"global.anthropic.{OPUS}", 20),
        (f"us.anthropic.{OPUS}", 22),
        (f"us-gov.anthropic.{OPUS}", 24),
        (f"arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.{OPUS}", 22),
        (f"{OPUS}@default", 20),
        (f"jp.anthropic.{OPUS}", 7),
    ],
)
def test_a_clouds_id_has_the_models_price_unless_it_has_its_own(name, usd):
    config = Config(prices={f"jp.anthropic.{OPUS}": Price(7, 7, 7, 7)})
    require_prices(config, [name])
    meter = Meter(config, None)
    meter.charge(name, Usage(0, 0, 0, 0, 1_000_000))
    assert meter.usd == pytest.approx(usd)
    with pytest.raises(UsageError, match="no known price"):
        require_prices(config, [name.replace("opus", "other")])


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("us.anthropic.claude-opus-4-7", "ok"),
        ("claude-opus-5", "ok"),
        ("global.anthropic.claude-opus-4-6-v1", "warning"),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "warning"),
        ("us.anthropic.claude-3-7-sonnet-20250219-v1:0", "warning"),
    ],
)
def test_a_model_too_old_for_bedrock_is_named(name, state):
    (found,) = check_models("bedrock", [OPUS, name])
    assert found.state == state and name in found.detail
