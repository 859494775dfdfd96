"""A run is a function of what is here, and of nothing else."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from loopbot.core.settings.config import Config
from loopbot.core.settings.packages import Gate, gates_before
from loopbot.git.store import Blob
from loopbot.proof.outcome import Outcome


class Tree(Struct, frozen=True):
    """A commit, with some files replaced or removed."""

    commit: str
    edits: tuple[tuple[str, bytes | Blob | None], ...] = ()
    may_not_build: bool = False  # so a failure to is not tried again

    def with_files(self, edits: Mapping[str, bytes | Blob | None]) -> "Tree":
        return Tree(self.commit, tuple(sorted((dict(self.edits) | dict(edits)).items())))


class Run(Struct, frozen=True):
    tree: Tree
    gate: Gate
    base: str  # the commit that the change starts from
    after: tuple[Gate, ...] = ()  # the gates whose files it sees
    hides_the_change: bool = False  # git shows no difference from the base
    shows_it_to_setup: bool = False  # and to `install`, which otherwise never see one
    laid_over: tuple[tuple[str, bytes], ...] = ()  # files that are replaced after `setup`
    watched: tuple[str, ...] = ()  # files and folders that the gate may not open
    names_hosts: bool = False  # to find out which it asks for
    left_out: tuple[str, ...] = ()  # the names of tests
    stops_early: bool = False  # at the first failure, if the runner can be told to
    in_full: bool = False  # installed in a whole checkout, whatever `install_from` says
    is_probed: bool = False  # its source says which statements ran
    is_warm: bool = False  # it starts from the bytecode of the first such run of its gate
    is_meant_to_fail: bool = False
    seconds: float = 0  # its time limit, if that is not the usual one
    turn: int = 0  # each later one is a new run, made with nothing beside it
    plain: bool = False  # on a copy, even if there are overlays


class Results(Protocol):
    """All that the judge learns of the world. Raises SetupFailed if the tree cannot be made ready."""

    def __getitem__(self, run: Run) -> Outcome: ...


def usual_run(config: Config, commit: str, gate: Gate, base: str) -> Run:
    return Run(Tree(commit), gate, base, gates_before(config, gate))
