"""A `v0` gate may build what the tests use, and no test may count as red for lack of that.

To run them all on every tree would be slow. So they go first where a red is sought, on any tree once they are known
to build, and otherwise only after a failure.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from loopbot.core.packages import Gate
from loopbot.proof.outcome import WHOLE_GATE, Outcome


class Builds:
    def __init__(self) -> None:
        self.head = ""  # the change whose files stand for `{files}`
        self.suspects: list[Gate] = []
        self._known: dict[Gate, None] = {}
        self._red_trees: set[str] = set()

    @contextmanager
    def suspecting(self, quick: Sequence[Gate], head: str) -> Iterator[None]:
        """The `v0` gates of one change, while it is judged."""
        self.suspects, self.head = list(quick), head
        try:
            yield
        finally:
            self.suspects, self._red_trees = [], set()

    def expect_a_red(self, commit: str) -> None:
        self._red_trees.add(commit)

    def learn(self, builders: Sequence[Gate]) -> None:
        self._known |= dict.fromkeys(builders)

    def due(self, commit: str) -> list[Gate]:
        """The `v0` gates that must run on this tree before any other."""
        suspects = [gate for gate in self.suspects if commit in self._red_trees or gate in self._known]
        return suspects if self.suspects else list(self._known)


def failures(outcome: Outcome) -> set[str]:
    names_no_test = not (outcome.ok or outcome.explained or outcome.ran_nothing)
    return {*outcome.named("failed"), *([WHOLE_GATE] if names_no_test else [])}
