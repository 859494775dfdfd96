"""What a task's status and priority mean, by the folder's config.yml."""

from loopbot.backlog.board.members import Members
from loopbot.backlog.source import Source

_TO_DO = ("todo", "ready")


class Columns:
    def __init__(self, path: str = "", data: bytes = b"") -> None:
        lines = Source.decode(data, path).text.splitlines(keepends=True)
        config = Members(path, lines, 0, len(lines))
        statuses = config.texts("statuses") or ["To Do", "In Progress", "Done"]
        self.done = next((each for each in statuses if _key(each) == "done"), statuses[-1])
        self._finished = {_key(self.done), _key(statuses[-1]), "done"}
        to_do = [each for each in statuses if _key(each) in _TO_DO]
        self.to_do = to_do[0] if to_do else config.text("default_status") or statuses[0]
        self._priorities = [each.lower() for each in config.texts("priorities")] or ["high", "medium", "low"]

    def is_done(self, status: str) -> bool:
        return _key(status) in self._finished

    def is_to_do(self, status: str) -> bool:
        return _key(status) in (*_TO_DO, _key(self.to_do))

    def is_begun(self, status: str) -> bool:
        return _key(status) == "inprogress"

    def rank(self, priority: str) -> int:
        return self._priorities.index(priority) if priority in self._priorities else len(self._priorities)


def _key(status: str) -> str:
    return "".join(filter(str.isalnum, status.casefold()))
