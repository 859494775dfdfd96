"""Whether the provider accepts the key, learnt without spending anything."""

from loopbot.agent.providers import make_client
from loopbot.core.text import one_line
from loopbot.core.threads import Diagnosis

TIMEOUT_SECONDS = 15


def check_key(provider: str) -> Diagnosis:
    import anthropic

    client = make_client(provider)
    if provider != "anthropic":
        detail = f"{provider} is chosen; loopbot has no free call to try its credentials with"
        return Diagnosis("key", "warning", detail, "The first `loopbot run` will show whether they work.")
    try:
        client.models.list(limit=1, timeout=TIMEOUT_SECONDS)
    except (anthropic.AuthenticationError, anthropic.PermissionDeniedError) as error:
        detail = f"{client.base_url.host} refused it (HTTP {error.status_code})"
        return Diagnosis("key", "failed", detail, "Set ANTHROPIC_API_KEY to a key that is still active.")
    except anthropic.AnthropicError as error:  # an outage, or a gateway that lists no models
        detail = f"set, but {client.base_url.host} did not list its models: {one_line(str(error))}"
        return Diagnosis("key", "warning", detail, "Check the network, and ANTHROPIC_BASE_URL if it is set.")
    return Diagnosis("key", "ok", f"{client.base_url.host} accepts it; its credit is not checked")
