"""How the lower floors tell a person what is going on."""

from typing import Protocol


class Progress(Protocol):
    def say(self, line: str) -> None:
        """Something that happened, worth a line of its own."""

    def doing(self, activity: str) -> None:
        """What is under way now; the next activity replaces it."""

    def spent(self, usd: float | None) -> None: ...


class Silent:
    def say(self, line: str) -> None:
        pass

    def doing(self, activity: str) -> None:
        pass

    def spent(self, usd: float | None) -> None:
        pass
