"""Taking turns, so that a busy spell slows all alike."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

Who = TypeVar("Who")

Sample = Mapping[str, float]


def medians(
    everyone: Sequence[Who], sample: Callable[[Who], Sample], rounds: int
) -> dict[str, dict[Who, float]]:
    """The median of each figure that a sample names, for each who has it. The order flips each round."""
    taken: dict[str, dict[Who, list[float]]] = {}
    for number in range(rounds):
        for who in everyone[:: -1 if number % 2 else 1]:
            for name, figure in sample(who).items():
                taken.setdefault(name, {}).setdefault(who, []).append(figure)
    return {name: {who: statistics.median(each) for who, each in by.items()} for name, by in taken.items()}
