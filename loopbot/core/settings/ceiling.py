"""A job's ceiling on the day's spending, by which several repositories share one budget."""

from collections.abc import Mapping
from contextlib import suppress
from math import inf

from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import Config

VARIABLE = "LOOPBOT_USD_PER_DAY"


def under_the_ceiling(config: Config, env: Mapping[str, str]) -> Config:
    """It lowers `limits.usd_per_day`, and never raises it."""
    if not (given := env.get(VARIABLE, "").strip()):
        return config
    with suppress(ValueError):
        if 0 < (ceiling := float(given)) < inf:
            lower = min(ceiling, config.limits.usd_per_day or inf)
            return replace(config, limits=replace(config.limits, usd_per_day=lower))
    raise UsageError(f"{VARIABLE} cannot be `{given}`.", "Use a positive number, such as 2.5.")
