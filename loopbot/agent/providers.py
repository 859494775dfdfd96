"""Which service answers as the model. The SDK's own variables choose it."""

import os
import threading
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import Config

if TYPE_CHECKING:
    from anthropic import Anthropic

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_PROFILE")
_CHOSEN_BY = {
    "anthropic": _KEYS,
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"),
    "vertex": ("ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_VERTEX_BASE_URL"),
    "foundry": ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"),
}
_CLASSES = {"bedrock": "AnthropicBedrock", "vertex": "AnthropicVertex", "foundry": "AnthropicFoundry"}


def provider(config: Config) -> str:
    """Decided without importing the SDK, so that a missing key costs nothing."""
    if config.provider not in ("auto", "anthropic"):
        return config.provider
    for name, variables in _CHOSEN_BY.items():
        if config.provider in ("auto", name) and any(os.environ.get(each, "").strip() for each in variables):
            return name
    raise UsageError("ANTHROPIC_API_KEY is not set.", "Export it, or in CI add it as a secret.")


@cache
def preload() -> None:
    """The SDK takes over a second to import. Let that pass while git and the gates are busy."""
    threading.Thread(target=import_module, args=("anthropic.resources.messages",), daemon=True).start()


def make_client(name: str) -> "Anthropic":
    import anthropic

    for variable, value in list(os.environ.items()):
        if variable.startswith(("ANTHROPIC_", "AWS_BEARER_")):
            os.environ[variable] = value.strip()
            if not value.strip():  # CI passes an unset secret so, and the SDK would take it for a value
                del os.environ[variable]
    try:
        kind = getattr(anthropic, _CLASSES.get(name, "Anthropic"))
        headers = _workspace_header() if name == "anthropic" else {}
        return cast("Anthropic", kind(max_retries=0, default_headers=headers))
    except (anthropic.AnthropicError, ValueError, ImportError) as error:
        reason = f"The {name} provider is not set up: {error}"
        raise UsageError(reason, "Set the variables that it needs.") from None


def _workspace_header() -> dict[str, str]:
    """The SDK reads the variable only for OIDC and profiles, and an OIDC token takes no such header."""
    has_a_key = "ANTHROPIC_API_KEY" in os.environ or "ANTHROPIC_AUTH_TOKEN" in os.environ
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID")
    return {"anthropic-workspace-id": workspace} if workspace and has_a_key else {}
