"""What a run has cost, from the API's own usage."""

import re
from collections.abc import Iterable, Mapping

from loopbot.agent.usage import Usage
from loopbot.core.errors import LimitReached, UsageError
from loopbot.core.events import Tokens
from loopbot.core.settings.config import CONFIG_PATH, Config, Price

# Anthropic's list prices of December 2026. docs/settings.md says which are unconfirmed.
PRICES = {
    "claude-opus-5-6": Price(input=4, output=20, cache_write=5, cache_write_1h=8, cache_read=0.2),
    "claude-sonnet-5-6": Price(input=2, output=10, cache_write=2.5, cache_write_1h=4, cache_read=0.2),
    "claude-fable-5-2": Price(input=8, output=40, cache_write=10, cache_write_1h=16, cache_read=0.2),
    "claude-haiku-5-5": Price(0.1, 0.5, 0.125, 0.01, 0.2, long_prompt_tokens=100_000, long_prompt_factor=5),
}
_BEDROCK_ID = re.compile(r"(?:arn:.*/)?(?:([a-z-]+)\.)?anthropic\.(.+)")
_BEDROCK_FACTORS, _REGIONAL_FACTOR = {"global": 1.0, "us-gov": 1.2}, 1.1


def _price(prices: Mapping[str, Price], model: str) -> tuple[Price, float] | None:
    """With the factor that a cloud's id for the model puts on it."""
    name, factor = model.removesuffix("@default"), 1.0
    if model in prices:
        return prices[model], factor
    if found := _BEDROCK_ID.fullmatch(model):
        name, factor = found[2], _BEDROCK_FACTORS.get(found[1], _REGIONAL_FACTOR)
    return (prices[name], factor) if name in prices else None


def require_prices(config: Config, models: Iterable[str]) -> None:
    """A money limit cannot hold for a model whose price is unknown."""
    unknown = [model for model in models if not _price(PRICES | config.prices, model)]
    if unknown and (config.limits.usd_per_run or config.limits.usd_per_day):
        raise UsageError(
            f"{unknown[0]} has no known price, so the money limits could not hold.",
            f"In {CONFIG_PATH} add `prices: "
            f"{{{unknown[0]}: {{input: …, output: …, cache_write: …, cache_read: …}}}}` in USD per million tokens, "
            "or set `limits.usd_per_run` and `limits.usd_per_day` to null.",
        )


class Meter:
    def __init__(self, config: Config, most: float | None) -> None:
        """`most` is what this run may spend: its own limit, or the rest of the day's."""
        self._prices, self._limits, self._most = PRICES | config.prices, config.limits, most
        self.tokens = Tokens()
        self.metered = 0.0
        self.complete = True  # False once something has cost an unknown amount

    @property
    def usd(self) -> float | None:
        return round(self.metered, 8) if self.complete else None

    def require_room(self) -> None:
        if self._most is None or self.metered < self._most:
            return
        if self._most == self._limits.usd_per_run:
            raise LimitReached(f"the run's ${self._most:g} is spent")
        raise LimitReached(f"today's ${self._limits.usd_per_day:g} is spent")

    def may_buy(self, model: str) -> bool:
        return self._most is None or _price(self._prices, model) is not None

    def charge(self, model: str, usage: Usage) -> None:
        """An estimate counts as money, but not among the tokens, which are the API's own figures."""
        so_far = self.tokens
        self.tokens = Tokens(
            so_far.requests + 1,
            so_far.input_tokens + usage.fresh,
            so_far.cache_creation_input_tokens + usage.written,
            so_far.cache_read_input_tokens + usage.read,
            so_far.output_tokens + usage.output,
        )
        if not (known := _price(self._prices, model)):
            self.complete = False
            return
        price, factor = known
        cost = usage.fresh * price.input + usage.read * price.cache_read
        cost += (usage.written - usage.for_an_hour) * price.cache_write
        cost += usage.for_an_hour * (price.cache_write_1h or price.cache_write)
        cost += usage.estimated_prompt * max(price.input, price.cache_write)
        cost += (usage.output + usage.estimated_output) * price.output
        if price.long_prompt_tokens is not None and usage.prompt > price.long_prompt_tokens:
            factor *= price.long_prompt_factor
        self.metered += cost * factor / 1e6
