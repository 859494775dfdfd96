"""What Bedrock calls a model, and which models the SDK can reach there."""

import re

OLDEST_ON_BEDROCK = (4, 7)  # earlier models there do not take the API version that the SDK sends
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:-(\d\d?)\b)?")
USE_A_NEWER_MODEL = "Name Claude 4.7 or later under `models`."


def model_id(model: str) -> str:
    """Bedrock serves these models only through an inference profile. The global one has the list price."""
    return f"global.anthropic.{model}" if model.startswith("claude-") else model


def is_too_old(model: str) -> bool:
    found = _VERSION.search(model)
    return found is not None and (int(found[1]), int(found[2] or 0)) < OLDEST_ON_BEDROCK
