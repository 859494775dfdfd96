"""A `v0` gate may build what the tests use, and no test may count as red for lack of that.

To run them all on every tree would be slow. So they go first where a verdict turns on them, on any tree once they are known
to build, and otherwise only after a failure. That one wrote nothing on either side shows nothing of a mix of the two.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from loopbot.core.settings.packages import Gate
from loopbot.proof.outcome import WHOLE_GATE, Outcome


class Builds:
    def __init__(self, quick: Sequence[Gate]) -> None:
        self._in_order = quick
        self.head = ""  # the change whose files stand for `{files}`
        self.suspects: list[Gate] = []
        self._known: set[Gate] = set()
        self._built_trees: set[str] = set()

    @contextmanager
    def suspecting(self, quick: Sequence[Gate], head: str) -> Iterator[None]:
        """The `v0` gates of one change, while it is judged."""
        self.suspects, self.head = list(quick), head
        try:
            yield
        finally:
            self.suspects, self._built_trees = [], set()

    def put_first_on(self, commit: str) -> None:
        self._built_trees.add(commit)

    def learn(self, builder: Gate) -> None:
        """It may need what the gates before it made."""
        earlier = self.suspects[: self.suspects.index(builder)] if builder in self.suspects else []
        self._known |= {*earlier, builder}

    def due(self, commit: str) -> list[Gate]:
        """The `v0` gates that must run on this tree before any other."""
        wanted = self.suspects or self._in_order
        return [gate for gate in wanted if commit in self._built_trees or gate in self._known]


def still_passing(green: Outcome, other: Outcome) -> Outcome:
    """The green run, as if it had skipped each test that passed in it alone."""
    if green.tests is None:
        return other
    results = other.results_as_in(green)
    lost = [test for test in green.named("passed") if results.get(test) != "passed"]
    return replace(green, tests=green.tests | dict.fromkeys(lost, "skipped"))


def failures(outcome: Outcome) -> set[str]:
    names_no_test = not (outcome.ok or outcome.explained or outcome.ran_nothing)
    return {*outcome.named("failed"), *([WHOLE_GATE] if names_no_test else [])}
