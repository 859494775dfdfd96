"""What became of each task between two versions of a backlog. Pure.

A task's `id` here is its name in that version, which comes of its title, its file and its place among twins.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from loopbot.core.task import Task
from loopbot.core.wording import likeness, number_of, says_the_same, spelling_of, words_of


class _Placed(Struct, frozen=True):
    task: Task
    words: tuple[str, ...]
    above: tuple[str, ...]  # the words of its neighbours in the file
    below: tuple[str, ...]
    number: str
    text: tuple[str, ...]  # the words of its body and its criteria, less any numbers

    @property
    def content(self) -> Hashable:
        section = re.sub(r"\d", "", self.task.section) if self.number else self.task.section
        return section, self.text

    @property
    def looks(self) -> Hashable:
        """Its text, or for a numbered one that has none, its section."""
        return self.content if self.number and not self.text else self.text

    @property
    def state(self) -> Hashable:
        return self.task.done, self.task.tags


Key = Callable[[_Placed], Hashable]

# What tells twins apart, the most telling first.
_TRAITS: tuple[Key, ...] = (
    lambda it: (it.content, it.state, it.above, it.below),
    lambda it: (it.content, it.state, it.above),
    lambda it: (it.content, it.state, it.below),
    lambda it: (it.content, it.state),
    lambda it: (it.text, it.state),
    lambda it: (it.content, it.above, it.below),
    lambda it: it.content,
    lambda it: it.task.section,
    lambda it: None,
)


class Versions:
    def __init__(self, before: Sequence[Task], after: Sequence[Task]) -> None:
        self.before, self.after = before, after
        self.names: dict[str, str] = {}  # old to new, of the tasks that still say the same
        self.unsure: set[str] = set()  # old names, of which the commits in between may tell more
        self._before, self._after = _placed(before), _placed(after)
        self._old, self._new = dict(self._before), dict(self._after)  # those that are not paired yet
        # Numbered lists repeat titles, and renumber them. There a title shows little without its text or its number.
        self._pair_by(lambda it: (it.task.group, spelling_of(it.words), it.number and it.content))
        self._pair_by(lambda it: (it.task.group, spelling_of(it.words), it.number))
        self._pair_by(lambda it: (it.words, it.looks))  # from elsewhere
        self._pair_corrections()

    @property
    def added(self) -> list[Task]:
        return [each.task for each in self._new.values()]

    def is_lost(self, name: str) -> bool:
        return name in self._old

    def twins_left(self, name: str) -> list[str]:
        """The open tasks that nothing but their place tells from this old one."""

        def face(it: _Placed) -> Hashable:
            return it.task.group, it.task.title, it.content

        old = self._before.get(name)
        return [
            key for key, new in self._after.items() if old and face(new) == face(old) and not new.task.done
        ]

    def successor(self, name: str, may_be: Callable[[Task], bool]) -> str:
        """For a task that is not among `names`: a new one that may be it in other words. Each is given once."""
        old = self._old.get(name)
        if old is None:
            return ""
        scores = {key: _kinship(old, new) for key, new in self._new.items() if may_be(new.task)}
        best = max(scores, key=scores.__getitem__, default="")
        return self._new.pop(best).task.id if scores.get(best) else ""

    def _pair_by(self, key: Key) -> None:
        news = _grouped(self._new.values(), key)
        for shared, olds in _grouped(self._old.values(), key).items():
            if shared in news:
                self._pair_among(olds, news[shared])

    def _pair_corrections(self) -> None:
        def initials(it: _Placed) -> Hashable:
            return tuple(word[0] if word.isalpha() else word for word in it.words)

        news = _grouped(self._new.values(), initials)
        for old in list(self._old.values()):
            near = [
                new for new in news.get(initials(old), ()) if new.task.id in self._new and _may_be(old, new)
            ]
            if same := [new for new in near if says_the_same(old.task.title, new.task.title)]:
                self._pair_among([old], same)

    def _pair_among(self, olds: list[_Placed], news: list[_Placed]) -> None:
        if not _is_plain(olds, news):
            self.unsure.update(each.task.id for each in olds)
        for old, new in zip(olds, news, strict=True) if len(olds) == len(news) else ():
            if len(olds) == 1 or _TRAITS[0](old) == _TRAITS[0](new):
                self._pair(old, new)
        for trait in _TRAITS:
            if not (olds := [each for each in olds if each.task.id in self._old]):
                return
            free = _grouped((each for each in reversed(news) if each.task.id in self._new), trait)
            for old in olds:
                if alike := free.get(trait(old)):
                    self._pair(old, alike.pop())

    def _pair(self, old: _Placed, new: _Placed) -> None:
        self.names[old.task.id] = new.task.id
        del self._old[old.task.id], self._new[new.task.id]


def _is_plain(olds: list[_Placed], news: list[_Placed]) -> bool:
    """Nothing that happened in between could change which is which."""
    if len(olds) == len(news) == 1 and olds[0].task.group == news[0].task.group:
        return True
    return list(map(_TRAITS[0], olds)) == list(map(_TRAITS[0], news))


def _may_be(old: _Placed, new: _Placed) -> bool:
    """In another file or under another number, a title alone shows nothing: every spec has its "Write tests"."""
    if (old.task.group, old.number) == (new.task.group, new.number):
        return True
    has_its_neighbours = (old.above, old.below) == (new.above, new.below) and bool(old.above or old.below)
    return has_its_neighbours or old.looks == new.looks


def _kinship(old: _Placed, new: _Placed) -> float:
    if (old.task.group, old.number) != (new.task.group, new.number):
        return likeness(old.task.title, new.task.title) * _may_be(old, new)
    has_its_slug = old.task.id.rpartition("-")[0] == new.task.id.rpartition("-")[0]  # such as us-001
    has_its_place = (old.task.section, old.above, old.below) == (new.task.section, new.above, new.below)
    has_its_text = bool(old.task.accept) and old.task.accept == new.task.accept
    return likeness(old.task.title, new.task.title) + has_its_slug + has_its_place + has_its_text


def _placed(tasks: Sequence[Task]) -> dict[str, _Placed]:
    placed = {}
    for _, of_a_file in groupby(sorted(tasks, key=lambda task: (task.group, task.line)), lambda t: t.group):
        in_order = list(of_a_file)
        words = [(), *(words_of(task.title) for task in in_order), ()]
        for at, task in enumerate(in_order):
            text = tuple(re.findall(r"[^\W\d]{2,}", " ".join((_details(task), *task.accept))))
            placed[task.id] = _Placed(
                task, words[at + 1], words[at], words[at + 2], number_of(task.title), text
            )
    return placed


def _details(task: Task) -> str:
    """A body may open with the title, where that has markup."""
    first, _, rest = task.body.partition("\n")
    return rest if first and words_of(first) == words_of(task.title) else task.body


def _grouped(tasks: Iterable[_Placed], key: Key) -> dict[Hashable, list[_Placed]]:
    groups = defaultdict(list)
    for each in tasks:
        groups[key(each)].append(each)
    return groups
