"""The hosts that commands reached, and those that they were refused."""

from collections.abc import Callable

from loopbot.core.settings.hosts import ANY_HOST, Host

MOST_REFUSALS = 20  # a command can ask for any number of names
MOST_HOSTS = 200


class Traffic:
    """Several threads may write to it."""

    def __init__(self, say: Callable[[str], None] = lambda _: None) -> None:
        self._say = say
        self.was_open = False  # some command did not need the proxy
        self.failures: list[str] = []  # of the proxy itself
        self.reached: set[Host] = set()
        # Each with a sentence that names it, and the setting that would allow it
        self.refused: dict[Host, str] = {}

    def note_reached(self, host: Host) -> None:
        if len(self.reached) < MOST_HOSTS:
            self.reached.add(host)

    def note_refused(self, host: Host, why: str) -> None:
        if host not in self.refused and len(self.refused) < MOST_REFUSALS:
            self.refused[host] = why
            self._say(why)

    def note_failure(self, error: Exception) -> None:
        self.failures.append(f"The sandbox's proxy failed ({error!r}), and let nothing more through.")
        self._say(self.failures[-1])

    def add(self, other: "Traffic") -> None:
        self.was_open |= other.was_open
        for host in list(other.reached):
            self.note_reached(host)
        for host, why in list(other.refused.items()):
            self.note_refused(host, why)

    @property
    def hosts(self) -> list[str]:
        return [ANY_HOST] * self.was_open + sorted({str(host) for host in list(self.reached)})

    @property
    def refusals(self) -> list[str]:
        return sorted(set(self.refused.values()))
