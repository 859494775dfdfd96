"""Killing a real run, with SIGKILL, just before or just after its Nth write to git or the forge."""

import json
import os
import signal
import tempfile
from contextlib import ExitStack
from dataclasses import astuple
from unittest import mock

import anthropic.resources.messages  # noqa: F401  (once here, not in every child)

from loopbot.forge.github import GitHub
from loopbot.git.origin import Origin
from tests.rig.world import Ran

FORGE_WRITES = (
    "comment",
    "open_issue",
    "close",
    "open_pull",
    "update_pull",
    "set_status",
    "reply",
    "add_labels",
    "request_reviews",
    "merge",
    "retarget",
    "edit_issue",
)


class Killer:
    """Counts moments across runs: 0 is before the first write, 1 after it, 2 before the second."""

    def __init__(self, world, at=None, codes=(0, 1)):
        self._world, self.at, self._codes = world, at, codes
        self.log = ""  # of the last run that ended
        self._tally = world.folder / "moments"
        self._tally.write_bytes(b"")

    @property
    def moments(self):
        return self._tally.stat().st_size

    def _moment(self):
        is_fatal = self.moments == self.at
        with self._tally.open("ab") as tally:
            tally.write(b".")
        if is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def _watched(self, write):
        def watched(*arguments, **options):
            self._moment()
            result = write(*arguments, **options)
            self._moment()
            return result

        return watched

    def run(self):
        """One run in a child process. Its receipt's step, or None if it was killed."""
        outcome = self._world.folder / "outcome"
        if child := os.fork():
            if os.WIFSIGNALED(os.waitpid(child, 0)[1]):
                return None
            return self._step_of(Ran(*json.loads(outcome.read_text())))
        try:
            tempfile.tempdir = str(self._world.folder)  # a killed job cannot tidy up
            with ExitStack() as patches:
                for owner, name in [(Origin, "push"), *((GitHub, name) for name in FORGE_WRITES)]:
                    patches.enter_context(mock.patch.object(owner, name, self._watched(getattr(owner, name))))
                outcome.write_text(json.dumps(astuple(self._world.loopbot("run", "--json"))))
        except BaseException as error:
            outcome.write_text(json.dumps([-1, "", repr(error)]))
        finally:
            os._exit(0)

    def spare(self):
        """One run that is neither killed nor counted, and so is quicker."""
        return self._step_of(self._world.loopbot("run", "--json"))

    def _step_of(self, ran):
        self.log = ran.err + (ran.out and ran.receipt["detail"])
        assert ran.code in self._codes and "loopbot itself failed" not in self.log, self.log
        return ran.out and ran.receipt["step"]
