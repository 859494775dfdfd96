"""Running git, with none of the variables that it hands to hooks."""

import base64
import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from loopbot.core.errors import LoopbotError, ServiceError, UsageError
from loopbot.core.threads import Remote
from loopbot.system.process import signal_descendants

TIMEOUT_SECONDS = 600

# Git hands these to hooks, and they would point a child at the wrong repository. Only these survive.
_TRANSPORT = ("GIT_SSL_", "GIT_SSH", "GIT_PROXY_", "GIT_EXEC_PATH")
_SETTINGS_FILES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM")
_KEPT = (*_TRANSPORT, *_SETTINGS_FILES)
_SAFE = "safe.directory"


class GitFailed(LoopbotError):
    def __init__(self, command: str, complaint: str) -> None:
        super().__init__(f"git {command} failed: {complaint}")
        self.complaint = complaint


def safe_directories(env: Mapping[str, str]) -> list[str]:
    """Those that the job's variables declare, as containers often do."""
    keys = [name for name in env if name.startswith("GIT_CONFIG_KEY_") and env[name].lower() == _SAFE]
    given = re.findall(r"(?i)'safe\.directory'?='?([^']*)'", env.get("GIT_CONFIG_PARAMETERS", ""))
    return [*(env.get(name.replace("KEY", "VALUE"), "") for name in keys), *given]


def git_environment(
    settings: Mapping[str, str], remote: Remote | None = None, trusted: Sequence[str] = ()
) -> dict[str, str]:
    """Settings travel in the environment: a token must be neither on a command line nor on disk."""
    pairs = [*settings.items(), *((_SAFE, folder) for folder in trusted)]
    if remote and remote.token:
        basic = base64.b64encode(f"{remote.user}:{remote.token}".encode()).decode()
        header = f"http.{remote.url}.extraHeader"
        pairs += [("credential.helper", ""), (header, ""), (header, f"Authorization: Basic {basic}")]
    env = {key: os.environ[key] for key in os.environ if not key.startswith("GIT_") or key.startswith(_KEPT)}
    env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    for index, (key, value) in enumerate(pairs):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env | {"GIT_CONFIG_COUNT": str(len(pairs)), "GIT_LITERAL_PATHSPECS": "1"}


def zero_terminated(names: Iterable[str]) -> bytes:
    """The input of a command that is given -z."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


class Git:
    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.env = env

    def with_env(self, **variables: str | Path) -> "Git":
        return Git(self.cwd, {**self.env, **{name: str(value) for name, value in variables.items()}})

    def raw(self, *args: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> bytes:
        command, pipe = ["git", *args], subprocess.PIPE
        try:
            child = subprocess.Popen(
                command, cwd=self.cwd, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe
            )
        except FileNotFoundError:
            if not self.cwd.exists():
                raise GitFailed(args[0], f"{self.cwd} is gone") from None
            raise UsageError("git is not on PATH.", "Install git 2.38 or later.") from None
        try:
            output, complaint = child.communicate(stdin, TIMEOUT_SECONDS)
        except BaseException as error:
            signal_descendants(child.pid, signal.SIGTERM)  # not KILL, so that they give up their locks
            child.terminate()
            if isinstance(error, subprocess.TimeoutExpired):
                reason = f"git {args[0]} gave no answer in {TIMEOUT_SECONDS} s."
                raise ServiceError(reason, "Try again.") from None
            raise
        if child.returncode not in ok:
            raise GitFailed(args[0], (complaint + output[-2000:]).decode(errors="replace").strip())
        return output

    def __call__(self, *args: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.raw(*args, stdin=stdin, ok=ok)).split("\0")[:-1]
