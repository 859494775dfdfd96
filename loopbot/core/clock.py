"""Wall time in one place, so that tests can move it."""

import time
from datetime import UTC, datetime


def now() -> float:
    return time.time()


def day(moment: float) -> str:
    return iso(moment)[:10]


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
