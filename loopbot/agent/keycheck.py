"""Whether the provider accepts the key and the models' names, learnt without spending anything."""

from collections.abc import Iterable, Iterator

from loopbot.agent import bedrock
from loopbot.agent.providers import make_client
from loopbot.core.text import one_line
from loopbot.core.threads import Diagnosis

TIMEOUT_SECONDS = 15


def check_models(provider: str, models: Iterable[str]) -> Iterator[Diagnosis]:
    """Only where a model's name is not simply Anthropic's."""
    names = list(dict.fromkeys(models))
    if provider == "foundry":
        yield Diagnosis("models", "ok", f"Foundry needs deployments named {', '.join(names)}")
    if provider != "bedrock":
        return
    if old := [name for name in names if bedrock.is_too_old(name)]:
        detail = f"on Bedrock, {old[0]} does not take the API version that loopbot sends"
        yield Diagnosis("models", "warning", detail, bedrock.USE_A_NEWER_MODEL)
    else:
        yield Diagnosis("models", "ok", f"Bedrock is asked for {', '.join(map(bedrock.model_id, names))}")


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
