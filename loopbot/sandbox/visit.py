"""The app, started from one tree, and a browser that stays open beside it."""

import os
import subprocess
import time
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from loopbot.core.pages import Look, View
from loopbot.core.secrets import job_secrets, scrub
from loopbot.core.text import map_text, shorten
from loopbot.sandbox.access import Access
from loopbot.sandbox.browser.inside.plan import ANSWER, LOOK_SECONDS, Order, Pair
from loopbot.sandbox.layers import Layers
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.services.service_plan import READY_SECONDS
from loopbot.sandbox.stage import Stage
from loopbot.sandbox.work_tree import Conditions, WorkTree
from loopbot.system.process import OUT_OF_MEMORY, Process

MOST_ANSWER_BYTES = 32_000_000
GRACE_SECONDS = 10

T = TypeVar("T")


class _Silent(Exception):
    """The command gave no answer. The message follows its name."""


class _Ended(_Silent):
    def __init__(self, last_words: str) -> None:
        super().__init__(f"ended.\n{last_words}".strip())
        self.last_words = last_words


class _Talk:
    """With the command `browser`, in a tree that is thrown away."""

    def __init__(self, tree: WorkTree, access: Access, option: str) -> None:
        self._tree, self._access, self._option = tree, access, option
        self._process: Process | None = None

    def ask(self, order: object, shape: type[T], seconds: float) -> T:
        if not self._process:
            launch = self._tree.launch(self._access, "-c", f"exec browser {self._option}")
            self._process = Process(launch, subprocess.PIPE)
        self._process.write(msgspec.json.encode(order).decode() + "\n")
        heard, deadline = bytearray(), time.monotonic() + seconds
        try:
            while len(heard) < MOST_ANSWER_BYTES and (chunk := self._process.read(deadline)):
                heard += chunk
                if heard.endswith(b"\n") and ANSWER in heard:
                    return msgspec.json.decode(heard.partition(ANSWER)[2].partition(b"\n")[0], type=shape)
        except TimeoutError:
            raise _Silent(f"gave no answer in {seconds:.0f} s.") from None
        except MemoryError:
            raise _Silent(f"{OUT_OF_MEMORY}.") from None
        except ValueError:
            raise _Silent("gave an answer that cannot be read.") from None
        raise _Ended(shorten(heard.decode(errors="replace").strip(), 1500))

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._tree.close()


class Visit:
    """The app starts at the first look, and again after one that ended it. Raises NoBrowser."""

    def __init__(
        self, stage: Stage, layers: Layers, secrets: Sequence[str], conditions: Conditions | None = None
    ) -> None:
        self._stage, self._layers, self._conditions = stage, layers, conditions or Conditions()
        self._secrets = (*secrets, *job_secrets(os.environ))
        self._start_seconds = stage.sandbox.browser.plan.start_seconds + READY_SECONDS * len(
            stage.config.services
        )
        self._talk: _Talk | None = None
        self.traffic = Traffic()

    def look(self, view: View, most_height: int, scrolls: bool = False) -> Look:
        is_first = self._talk is None
        if not self._talk:
            access = Access(services=True, browser=True, traffic=self.traffic)
            self._talk = _Talk(WorkTree(self._stage, self._layers, self._conditions), access, "--serve")
        seconds = LOOK_SECONDS + GRACE_SECONDS + (self._start_seconds if is_first else 0)
        try:
            look = self._talk.ask(Order(view, most_height, scrolls), Look, seconds)
        except _Silent as why:
            self.close()
            look = Look("broken", f"cannot be shown: the app or the browser {why}")
            if is_first and isinstance(why, _Ended):
                look = Look("no browser", f"the browser does not run in the sandbox.\n{why.last_words}")
        if self._shows_a_secret(look):  # a picture cannot be masked
            fault = "shows a secret of the job, so it is not pictured."
            look = replace(look, ending="unmet", fault=fault, picture=b"", sights=[], text="")
        return map_text(look, lambda text: scrub(text, self._secrets))

    def _shows_a_secret(self, look: Look) -> bool:
        """In any letter case, which a style sheet may change."""
        text = "\n".join([look.outline, look.text, *(each.text for each in look.sights)]).lower()
        return any(each.lower() in text for each in self._secrets)

    def close(self) -> None:
        if self._talk:
            self._talk.close()
        self._talk = None


def side_by_side(stage: Stage, layers: Layers, pairs: list[Pair]) -> list[bytes]:
    """A picture for each; empty from the first that cannot be made."""
    talk, made = (
        _Talk(WorkTree(stage, layers), Access(browser=True, offline=True, traffic=Traffic()), "--mark"),
        [],
    )
    try:
        for pair in pairs:
            made.append(talk.ask(pair, bytes, LOOK_SECONDS))
    except _Silent as why:
        stage.progress.say(f"The pictures could not be marked: the command {str(why).splitlines()[0]}")
    finally:
        talk.close()
    return made + [b""] * (len(pairs) - len(made))
