"""What a run has cost, from the API's own usage."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from loopbot.core.config import CONFIG_PATH, Config, Price
from loopbot.core.errors import LimitReached, UsageError
from loopbot.core.events import Tokens

if TYPE_CHECKING:
    from anthropic.types import Usage

# Anthropic's list prices of December 2026. docs/settings.md says which are unconfirmed.
PRICES = {
    "claude-opus-5-6": Price(input=4, output=20, cache_write=5, cache_write_1h=8, cache_read=0.2),
    "claude-sonnet-5-6": Price(input=2, output=10, cache_write=2.5, cache_write_1h=4, cache_read=0.2),
    "claude-fable-5-2": Price(input=8, output=40, cache_write=10, cache_write_1h=16, cache_read=0.2),
    "claude-haiku-5-5": Price(0.1, 0.5, 0.125, 0.01, 0.2, long_prompt_tokens=100_000, long_prompt_factor=5),
}


def require_prices(config: Config, models: Iterable[str]) -> None:
    """A money limit cannot hold for a model whose price is unknown."""
    unknown = [model for model in models if model not in PRICES | config.prices]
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

    def charge(self, model: str, usage: "Usage") -> int:
        """Returns the size of the prompt."""
        fresh, output = usage.input_tokens or 0, usage.output_tokens or 0
        written, read = usage.cache_creation_input_tokens or 0, usage.cache_read_input_tokens or 0
        so_far = self.tokens
        self.tokens = Tokens(
            so_far.requests + 1,
            so_far.input_tokens + fresh,
            so_far.cache_creation_input_tokens + written,
            so_far.cache_read_input_tokens + read,
            so_far.output_tokens + output,
        )
        prompt = fresh + written + read
        if price := self._prices.get(model):
            for_an_hour = usage.cache_creation.ephemeral_1h_input_tokens if usage.cache_creation else 0
            cost = fresh * price.input + output * price.output + read * price.cache_read
            cost += (written - for_an_hour) * price.cache_write
            cost += for_an_hour * (price.cache_write_1h or price.cache_write)
            is_long = price.long_prompt_tokens is not None and prompt > price.long_prompt_tokens
            self.metered += cost * (price.long_prompt_factor if is_long else 1) / 1e6
        else:
            self.complete = False
        return prompt
