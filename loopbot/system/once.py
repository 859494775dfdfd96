"""Values that several threads may want, each made by the first that asks."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Once(Generic[Key, Value]):
    def __init__(self) -> None:
        self.made: dict[Key, Value] = {}
        self._locks: dict[Key, threading.Lock] = {}

    def get(self, key: Key, make: Callable[[], Value]) -> Value:
        """If `make` raises, the next to ask tries again."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self.made:
                self.made[key] = make()
            return self.made[key]
