"""Whether the provider accepts the key and the models' names, learnt without spending anything."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from loopbot.agent import bedrock
from loopbot.agent.providers import make_client
from loopbot.agent.refusals import meaning_of_a_sign_in, remedy_for_the_account
from loopbot.core.errors import AccountRefused
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.core.text import one_line
from loopbot.core.threads import Diagnosis

if TYPE_CHECKING:
    from anthropic import Anthropic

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


def check_key(provider: str, models: Iterable[str]) -> Iterator[Diagnosis]:
    import anthropic

    client = make_client(provider)
    if provider != "anthropic":
        detail = f"{provider} is chosen; loopbot has no free call to try its credentials with"
        yield Diagnosis("key", "warning", detail, "The first `loopbot run` will show whether they work.")
        return
    host = client.base_url.host
    try:
        listed = {model.id for model in client.models.list(limit=1000, timeout=TIMEOUT_SECONDS).data or ()}
    except anthropic.AnthropicError as error:
        yield _trouble(host, error)
        return
    yield Diagnosis("key", "ok", f"{host} accepts it; its credit is not checked")
    # An alias is served but not listed, and a gateway may list nothing.
    if listed and (
        absent := [name for name in dict.fromkeys(models) if name not in listed and _lacks(client, name)]
    ):
        remedy = f"Under `models` in {CONFIG_PATH}, name models that the key may use."
        yield Diagnosis("models", "warning", f"{host} does not offer {' or '.join(absent)}", remedy)


def _trouble(host: str, error: Exception) -> Diagnosis:
    import anthropic
    from anthropic.lib.credentials import WorkloadIdentityError

    if isinstance(error, WorkloadIdentityError):
        if isinstance(meaning := meaning_of_a_sign_in(error), AccountRefused):
            return Diagnosis.of_error("key", meaning)
    elif isinstance(error, anthropic.APIStatusError):
        refused = f"{host} refused it (HTTP {error.status_code})"
        if remedy := remedy_for_the_account(error.status_code, error.message):
            return Diagnosis(
                "key", "failed", f"{refused}: {one_line(error.api_message or error.message, 300)}", remedy
            )
        if error.status_code in (401, 403):
            return Diagnosis("key", "failed", refused, "Set ANTHROPIC_API_KEY to a key that is still active.")
    # An outage, or a gateway that lists no models.
    detail = f"set, but {host} did not list its models: {one_line(str(error))}"
    return Diagnosis("key", "warning", detail, "Check the network, and ANTHROPIC_BASE_URL if it is set.")


def _lacks(client: "Anthropic", model: str) -> bool:
    import anthropic

    try:
        client.models.retrieve(model, timeout=TIMEOUT_SECONDS)
    except anthropic.AnthropicError as error:
        return isinstance(error, anthropic.NotFoundError)
    return False
