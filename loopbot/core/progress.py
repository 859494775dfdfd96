"""How the lower floors tell a person what is going on."""


class Progress:
    """This one says nothing. The command line has those that do."""

    def say(self, line: str) -> None:
        """Something that happened, worth a line of its own."""

    def doing(self, activity: str) -> None:
        """What is under way now; the next activity replaces it."""

    def spent(self, usd: float | None) -> None:
        """What the run has cost so far."""
