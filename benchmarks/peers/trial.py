"""One contender makes the fix once. A run that did anything but the scripted work ends the benchmark."""

import copy
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path

from benchmarks.measure import Repository, Run, scratch_repository
from benchmarks.peers import fix
from benchmarks.peers.contenders import LOOPBOT, Command, Contender
from benchmarks.peers.server import Exchange, serve
from tests.rig.model import KEY

KEPT_VARIABLES = ("PATH", "LANG", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")


@dataclass(frozen=True)
class Trial:
    run: Run
    exchanges: list[Exchange]

    @property
    def kilobytes(self) -> float:
        return sum(len(exchange.body) for exchange in self.exchanges) / 1000

    @property
    def further_turn_ms(self) -> float:
        """The mean wait from a reply with a further command to the request that brings its output."""
        further = self.exchanges[fix.BEFORE_FURTHER :][: len(self.exchanges) - fix.TURNS + 1]
        return 1000 * statistics.mean(after.asked - before.answered for before, after in pairwise(further))

    @property
    def repeated_percent(self) -> float:
        """Whole blocks that repeat the previous request's exactly, as far as that asked for caching."""
        prompts = [_prompt(exchange.body) for exchange in self.exchanges]
        repeated = sum(
            len(old)
            for (before, cached), (after, _) in pairwise(prompts)
            for old, _ in takewhile(
                lambda pair: pair[0] == pair[1], zip(before[:cached], after, strict=False)
            )
        )
        return 100 * repeated / sum(len(block) for blocks, _ in prompts for block in blocks)


def _prompt(body: bytes) -> tuple[list[str], int]:
    """A request's blocks in the order that the API caches them, and how many lie before its last cache mark."""
    request = json.loads(body)
    parts = [("tools", request.get("tools", [])), ("system", request.get("system", []))]
    parts += [(message["role"], message["content"]) for message in request["messages"]]
    blocks, cached = [], 0
    for role, content in parts:
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            is_marked = block.pop("cache_control", None) or "cache_control" in request
            blocks.append(json.dumps([role, block], sort_keys=True))
            cached = len(blocks) if is_marked else cached
    return blocks, cached


@contextmanager
def project() -> Iterator[Repository]:
    with scratch_repository() as repository:
        repository.commit("chore: start", fix.PROJECT)
        yield repository


def run_alone(repository: Repository, command: Command, variables: dict[str, str]) -> Run:
    """With these variables and a new home, and none of the user's keys or settings."""
    alone = copy.copy(repository)
    with tempfile.TemporaryDirectory() as home, tempfile.NamedTemporaryFile("r") as peak:
        kept = {name: repository.env[name] for name in KEPT_VARIABLES if name in repository.env}
        alone.env = kept | {"HOME": home} | variables
        # A child's peak memory starts at its parent's, so the parent must be smaller than this process.
        run = alone.run("time", "--format=%M", f"--output={peak.name}", *command)
        return run._replace(megabytes=int(peak.read()) * 1024 / 1e6)


def attempt(
    who: Contender, repository: Repository, command: Command, turns: int = fix.TURNS, watched: bool = False
) -> Trial:
    """If `watched`, the server is also the proxy for every other host, and refuses. That costs a little time."""
    with serve(who.replies(fix.commands(turns))) as server:
        variables = who.env | {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url}
        if watched:
            variables |= {"HTTPS_PROXY": server.url, "HTTP_PROXY": server.url, "NO_PROXY": "127.0.0.1"}
        run = run_alone(repository, command, variables)
    if server.strays:
        sys.exit(f"{who.name} tried to reach {', '.join(server.strays)}. Turn that off in its `env`.")
    sent = b"".join(exchange.body for exchange in server.exchanges[-2:])
    ran_all = all(f"{fix.FURTHER}-{number}".encode() in sent for number in range(turns - fix.TURNS))
    if len(server.exchanges) != turns or not ran_all or not who.fixed(repository, run):
        sys.exit(
            f"{who.name} took {len(server.exchanges)} of {turns} turns, or left work undone:\n{run.output}"
        )
    return Trial(run, server.exchanges)


def trial(who: Contender, installed: Path | None, turns: int = fix.TURNS, watched: bool = False) -> Trial:
    with project() as repository:
        return attempt(who, repository, who.command(installed), turns, watched)


def idle(repository: Repository) -> Run:
    """loopbot again, while its pull request waits. It has no key, so it cannot call a model."""
    run = run_alone(repository, LOOPBOT.command(None), LOOPBOT.env)
    if json.loads(run.output)["outcome"] != "idle":
        sys.exit(f"loopbot was not idle: {run.output}")
    return run
