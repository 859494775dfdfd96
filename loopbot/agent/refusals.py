"""What an error from the model's service means. Servers disagree on the status, so the words come first."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from loopbot.agent.bedrock import USE_A_NEWER_MODEL
from loopbot.core.errors import AccountRefused, Refused, ServiceError
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.text import one_line

if TYPE_CHECKING:
    from anthropic import APIStatusError
    from anthropic.lib.credentials import WorkloadIdentityError


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_CONTEXT_FULL = _any_of(
    "prompt is too long|exceed context limit",  # Anthropic
    "input is too long",  # Bedrock
    "exceeds the available context size|exceed_context_size|context size has been exceeded",  # llama.cpp
    "maximum context length|longer than the maximum model length",  # vLLM
)
_REPLY_TOO_LONG = _any_of(
    r"max_tokens: \d+ > \d+",  # Anthropic
    "maximum tokens you requested exceeds",  # Bedrock
    r"tokens=\d+ cannot be greater than",  # vLLM
)
_WINDOW = re.compile(r"maximum context length is (\d+)")
_COUNTS_THE_REPLY = _any_of("max_tokens|in the completion|output tokens")
_SPENT = _any_of("credit balance is too low", r"reached your [\w ]*usage limits", "spend_limit|billing_error")
_ACCOUNT = _any_of("organization has been disabled|data retention")
_WORKSPACE = _any_of("anthropic-workspace-id|not scoped to a workspace", r"workspace \S+ not found")
_NO_SUCH_MODEL = _any_of("model identifier is invalid|on-demand throughput|invalid model name")
# Of a request, only `messages` differs from task to task.
_PARAMETER = _any_of(
    r"^(model|system|tools|stream)[.:]",
    r"\b(max_tokens|output_config|cache_control|anthropic.version)\b",
    r"\b(unsupported|unknown|unrecognized) parameter|effort (parameter|level)|invalid api version",
    "does not support tool|--enable-auto-tool-choice|--jinja",
)
_MEND_THE_ACCOUNT = "Mend that in the account's settings."
_CHECK_THE_KEY = "Check the key, the server's address and the model's name."
_PASSING = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error")
# An error in mid-stream comes under HTTP 200.
_STATUS_OF = {
    "invalid_request_error": 400,
    "validationException": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class TryAgain(Exception):
    def __init__(self, why: str, after: float = 0) -> None:
        self.why, self.after = one_line(why, 300), after


class ContextFull(Exception):
    """A shorter conversation would fit."""


class Asked(Struct, frozen=True):
    max_tokens: int
    is_first_turn: bool
    has_replied: bool  # this model, in this run
    is_too_old: bool  # for Bedrock


def meaning_of(error: "APIStatusError", asked: Asked) -> Exception:
    kind, code = str(error.type or ""), error.error_code or ""
    status = _STATUS_OF.get(kind, 500) if error.status_code == 200 else error.status_code
    words = _words(error)
    said = f"{words} {kind} {code}"
    reason = f"The model's API refused: {one_line(error.message, 400)}"
    if _leaves_no_room(said, asked):
        remedy = f"Set `limits.reply_tokens` in {CONFIG_PATH} to well under {asked.max_tokens}."
        # After a reply, it is this task that outgrew what the server accepts.
        return (Refused if asked.has_replied else AccountRefused)(reason, remedy)
    if status == 413 or _CONTEXT_FULL.search(said):
        return ContextFull(one_line(words, 300))
    if remedy := remedy_for_the_account(status, said):
        return AccountRefused(reason, remedy)
    if status in (408, 409, 424, 429) or status >= 500 or kind in _PASSING:
        after = error.response.headers.get("retry-after", "")
        return TryAgain(kind or f"HTTP {error.status_code}", float(after) if after.isdecimal() else 0)
    if status not in (400, 422):
        return AccountRefused(reason, _CHECK_THE_KEY)
    if asked.is_too_old and not asked.has_replied:  # the 400 is documented, but its words are not
        return AccountRefused(reason, USE_A_NEWER_MODEL)
    # The API's codes name a state of the account, except those about the request's body.
    if code and not code.startswith("request_"):
        return AccountRefused(reason, _MEND_THE_ACCOUNT)
    if _NO_SUCH_MODEL.search(said):
        return AccountRefused(reason, f"Give this provider's ids under `models` in {CONFIG_PATH}.")
    if _PARAMETER.search(said) and not words.startswith("messages"):
        remedy = f"Check `models`, `effort` and `limits.reply_tokens` in {CONFIG_PATH}, and the server."
        return AccountRefused(reason, remedy)
    return Refused(reason)


def meaning_of_a_status(status: int, words: str) -> ServiceError | None:
    """For an outside builder, which does its own retrying. None if its request is at fault."""
    reason = f"The model's API answered {status}: {one_line(words, 400)}"
    if remedy := remedy_for_the_account(status, words):
        return AccountRefused(reason, remedy)
    if status in (401, 403, 404):
        return AccountRefused(reason, _CHECK_THE_KEY)
    return ServiceError(reason, "The next run carries on.") if status in (408, 429) or status >= 500 else None


def meaning_of_a_sign_in(error: "WorkloadIdentityError") -> AccountRefused | TryAgain:
    if error.status_code not in (400, 401, 403, 404):
        return TryAgain(f"signing in by OIDC: {error}")
    reason = f"Signing in by OIDC was refused: {one_line(str(error), 400)}"
    return AccountRefused(reason, "Check the ids, and that the federation rule allows the token's subject.")


def remedy_for_the_account(status: int, said: str) -> str:
    """Empty unless the account is at fault. Most such faults come as a 400, like those of a request."""
    if status == 402 or _SPENT.search(said):
        return "Add credit, or raise the account's limit."
    if _WORKSPACE.search(said):
        return (
            "Set the variable ANTHROPIC_WORKSPACE_ID to the id of a workspace that the key may use, "
            "which starts with wrkspc_, or make a key for one workspace."
        )
    return _MEND_THE_ACCOUNT if _ACCOUNT.search(said) else ""


def _words(error: "APIStatusError") -> str:
    """Bedrock's message is at the top of the body."""
    at_top = error.body.get("message") if isinstance(error.body, dict) else None
    return str(error.api_message or at_top or error.message)


def _leaves_no_room(said: str, asked: Asked) -> bool:
    """Whether max_tokens is at fault. Some servers count it against the window, with the prompt."""
    if (window := _WINDOW.search(said)) and _COUNTS_THE_REPLY.search(said):
        # At the first turn there is no shorter conversation to fall back on.
        return asked.max_tokens >= int(window[1]) * (0.5 if asked.is_first_turn else 1)
    return bool(_REPLY_TOO_LONG.search(said))
