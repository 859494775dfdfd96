"""The money limits, held over a whole backtest. Pure."""

from loopbot.core.errors import LimitReached
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.text import count
from loopbot.loop.decide import fits_the_day


def ceiling(config: Config, commits: int, spent_today: float) -> float | None:
    """The most that these commits can cost. None if no limit is set."""
    per_run, per_day = config.limits.usd_per_run, config.limits.usd_per_day
    bounds = [per_run * commits] if per_run else []
    bounds += [max(per_day - spent_today, 0)] if per_day else []
    return min(bounds, default=None)


def in_words(config: Config, commits: int, spent_today: float) -> str:
    most, limits = ceiling(config, commits, spent_today), config.limits
    if most is None:
        return f"No money limit is set, so nothing bounds the cost of {count(commits, 'commit')}."
    terms = [f"${limits.usd_per_run:g} a commit"] if limits.usd_per_run else []
    terms += [f"${limits.usd_per_day:g} a day"] if limits.usd_per_day else []
    terms += [f"${spent_today:.2f} spent on backtests today"] if limits.usd_per_day and spent_today else []
    outside = (
        " What `builder.command` spends is not counted." if config.builder and config.builder.env else ""
    )
    bound = f"{count(commits, 'commit')} to try, for at most ${most:.2f} ({', '.join(terms)})."
    return f"{bound} A run's last request may go a little over.{outside}"


def allowance(config: Config, spent_today: float) -> float | None:
    """What the next commit may spend. Raises LimitReached if the day has no room for that."""
    most, per_day = config.limits.reserve(spent_today), config.limits.usd_per_day
    if not fits_the_day(config, spent_today):
        raise LimitReached(
            f"The budget is spent: ${spent_today:.2f} of today's ${per_day:g} is gone, and a commit reserves "
            f"${most:g}. Run it again tomorrow, or raise `limits.usd_per_day` in {CONFIG_PATH}."
        )
    return most
