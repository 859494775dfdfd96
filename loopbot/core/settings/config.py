"""The settings in .loop/config.yml, with their defaults."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from loopbot.core.settings import backlog_paths
from loopbot.core.tier import Tier

CONFIG_PATH = ".loop/config.yml"
LOCK_PATH = ".loop/tools.lock"
LEDGER_BRANCH = "loopbot-ledger"
BRANCH_PREFIX = "loopbot/"
BLOCKING_BRANCH = "loopbot"  # git cannot have it beside a branch with the prefix
SIGNING_KEY = "LOOPBOT_SIGNING_KEY"
BUILT_IN_SERVICES = ("postgres", "mysql", "redis")

Count = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Amount = Annotated[float, Meta(gt=0, le=1_000_000)]
Rate = Annotated[float, Meta(ge=0, le=1_000_000)]
Strings = tuple[str, ...]


class Gates(Struct, frozen=True):
    v0: Strings = ()
    v1: Strings = ()
    v2: Strings = ()


class Package(Struct, frozen=True):
    gates: Gates = Gates()
    focused: str = ""
    needs: Strings = ()


class Service(Struct, frozen=True):
    """With neither `run` nor `port`, it is built in."""

    run: str = ""
    ready: str = ""
    port: Port | None = None  # on the job's own loopback
    reset: str = ""


class App(Struct, frozen=True):
    run: str
    url: str
    seed: str = ""


class Tools(Struct, frozen=True):
    """Written as a plain list. The builds are from the lock file, if that is for the same list."""

    wanted: Strings = ()
    builds: dict[str, dict[str, str]] = {}  # by kind of machine: a package's file -> its SHA-256


def tool_name(wanted: str) -> str:
    return re.split("[=<>!~]", wanted)[0]


class SandboxSettings(Struct, frozen=True):
    mode: Literal["auto", "bubblewrap", "user", "none"] = "auto"
    network: bool = False
    allow: Strings = ()
    share: Strings = ()
    read: Strings = ()
    env: Strings = ()


class Models(Struct, frozen=True):
    planner: str = "claude-opus-5-6"
    builder: str = "claude-opus-5-6"
    evaluator: str = "claude-opus-5-6"
    sweep: str = "claude-sonnet-5-6"
    edit: str = "claude-sonnet-5-6"
    search: str = "claude-haiku-5-5"


class Limits(Struct, frozen=True):
    usd_per_run: Amount | None = 5
    usd_per_day: Amount | None = 25
    minutes: Amount = 45
    gate_minutes: Amount = 15
    mutant_minutes: Rate = 2
    turns: Count = 80
    attempts: Count = 3
    open_prs: Count = 3
    active: Count = 1
    jobs: Count = 3
    memory_mb: Count | None = None  # None for three quarters of the machine's
    context_tokens: Count = 150_000
    reply_tokens: Count | None = None

    def reserve(self, spent_today: float) -> float | None:
        """The most that one run may spend: its own limit, or if that is no tighter, the rest of the day's."""
        if not self.usd_per_day or (self.usd_per_run and self.usd_per_run < self.usd_per_day):
            return self.usd_per_run
        return max(self.usd_per_day - spent_today, 0.01)


class Price(Struct, frozen=True):
    """USD per million tokens."""

    input: Rate
    output: Rate
    cache_write: Rate
    cache_read: Rate
    cache_write_1h: Rate | None = None
    long_prompt_tokens: Count | None = None
    long_prompt_factor: Amount = 1


class OutsideBuilder(Struct, frozen=True):
    agent: Literal["claude", "codex"] | None = None
    command: str = ""
    env: Strings = ()


class CommitSettings(Struct, frozen=True):
    author: str = ""  # "Name <address>"; empty for the token's own account
    signoff: bool = False
    subject: Literal["conventional", "plain"] = "conventional"


class PullSettings(Struct, frozen=True):
    labels: Strings = ()
    reviewers: Strings = ()
    template: str = ""  # a path, or "none"; empty for the forge's usual places


class MergePolicy(Struct, frozen=True):
    paths: Strings = ()  # empty for all; a file that steers the gates must be named
    tier: Literal["V0", "V1", "V2"] = "V2"
    max_lines: Count = 300
    survivors: Annotated[int, Meta(ge=0)] = 0
    wait_minutes: Rate = 60
    per_day: Count = 10


class Config(Struct, frozen=True):
    extends: str = ""
    gates: Gates = Gates()
    dir: str = ".loop"
    backlog: str = ""
    journal: str = ""
    roadmap: str = ""
    tools: Tools = Tools()
    install: Strings = ()
    install_from: Strings = ()
    install_env: Strings = ()
    setup: Strings = ()
    env: dict[str, str] = {}
    services: dict[str, Service] = {}
    app: App | None = None
    submodules: bool = True
    packages: dict[str, Package] = {}
    focused: str = ""
    quarantine: Strings = ()
    tests: Strings | None = None  # None for the usual paths of every language
    protected: Strings = ()
    pinned: Strings = ()
    require: dict[str, Tier] = {}
    approval: Literal["issues", "always", "strangers"] = "issues"
    deliver: Literal["pr", "push"] = "pr"
    merge: MergePolicy | None = None
    watch: Strings = ()
    forge: Literal["auto", "github", "gitlab", "gitea"] = "auto"
    base: str = ""  # empty for the default branch
    commit: CommitSettings = CommitSettings()
    pull_request: PullSettings = PullSettings()
    bookkeeping: Literal["commit", "separate"] = "commit"
    ignore_checks: Strings = ()
    operators: Strings = ()
    label: str = "loop"
    sandbox: SandboxSettings = SandboxSettings()
    docs: Strings = ()
    sweep: bool = True
    provider: Literal["auto", "anthropic", "bedrock", "vertex", "foundry"] = "auto"
    models: Models = Models()
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    prices: dict[str, Price] = {}
    limits: Limits = Limits()
    builder: OutsideBuilder | None = None

    def in_dir(self, name: str) -> str:
        return f"{self.dir}/{name}".removeprefix("./")

    @property
    def backlog_path(self) -> str:
        return self.backlog or self.in_dir("BACKLOG.md")

    @property
    def journal_path(self) -> str:
        """One file if it ends in .md, otherwise a folder."""
        return self.journal or self.in_dir("journal")

    @property
    def memory_path(self) -> str:
        return self.in_dir("MEMORY.md")

    @property
    def queue_paths(self) -> Strings:
        """The steps for a person are in whichever exists, and else go into the first."""
        names = ("TO-CHECK.md", "HARDWARE-QUEUE.md") if self.app else ("HARDWARE-QUEUE.md", "TO-CHECK.md")
        return tuple(map(self.in_dir, names))

    @property
    def proposals_path(self) -> str:
        """For backlog formats that have no place for proposals."""
        return self.in_dir("PROPOSED.md")

    @property
    def own_files(self) -> Strings:
        """What the harness writes, besides the backlog."""
        paths = (self.journal_path, self.memory_path, *self.queue_paths, self.proposals_path)
        return (*paths, self.roadmap) if self.roadmap else paths

    def is_backlog(self, path: str) -> bool:
        return backlog_paths.names(self.backlog_path, path)

    def is_bookkeeping(self, path: str) -> bool:
        """The harness writes these, and a tier does not depend on them."""
        is_own = any(path == own or path.startswith(own + "/") for own in self.own_files)
        return is_own or self.is_backlog(path)
