"""The built-in services, PostgreSQL and Redis, from the programs on this machine. `env` says how to set them up."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from loopbot.core.errors import Unavailable
from loopbot.core.settings.config import CONFIG_PATH
from loopbot.sandbox.isolation.walls import POSTGRES_SOCKETS
from loopbot.sandbox.services.supervise import Recipe

_QUICK = ("fsync=off", "synchronous_commit=off", "full_page_writes=off", "dynamic_shared_memory_type=mmap")


def postgres(env: Mapping[str, str], data: Path, as_user: Sequence[str], has_mounts: bool) -> Recipe:
    """Anyone may connect, with any password. Each role that `env` names is a superuser."""
    programs, port = _postgres_programs(), _postgres_port(env)
    urls = _urls(env, "postgres|pgsql|postgis")
    roles = [*_values(env, "PGUSER", "POSTGRES_USER"), *(unquote(url.username or "") for url in urls)]
    names = [*roles, *_values(env, "PGDATABASE", "POSTGRES_DB"), *(unquote(url.path[1:]) for url in urls)]
    statements = [f"CREATE ROLE {role} SUPERUSER LOGIN" for role in _identifiers(roles)]
    statements += [f"CREATE DATABASE {name}" for name in _identifiers(names)]
    before = [[f"{programs}/initdb", "-D", str(data), "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]]
    if statements:
        alone = shlex.join([f"{programs}/postgres", "--single", "-F", "-D", str(data), "postgres"])
        before.append(["sh", "-c", f"printf '%s\\n' {shlex.join(statements)} | {alone}"])
    sockets = f"/tmp,{POSTGRES_SOCKETS}" if has_mounts else ""
    settings = (*_QUICK, f"port={port}", "listen_addresses=localhost", f"unix_socket_directories={sockets}")
    return Recipe(
        name="postgres",
        before=[[*as_user, *command] for command in before],
        run=[*as_user, f"{programs}/postgres", "-D", str(data), *(f"--{setting}" for setting in settings)],
        ready=[
            *as_user,
            f"{programs}/pg_isready",
            "-q",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-U",
            "postgres",
        ],
        reset=[],
        port=port,
    )


def postgres_variables(env: Mapping[str, str]) -> dict[str, str]:
    """So that `psql`, and any client that is told nothing else, finds it."""
    user = next(iter(_values(env, "POSTGRES_USER")), "postgres")
    return {"PGHOST": "127.0.0.1", "PGPORT": str(_postgres_port(env)), "PGUSER": user}


def redis(env: Mapping[str, str], data: Path, as_user: Sequence[str]) -> Recipe:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise _missing("redis", "redis-server", "redis-server")
    urls = _urls(env, "redis")
    port = _port(urls, _values(env, "REDIS_PORT"), 6379)
    passwords = [*(unquote(url.password) for url in urls if url.password), *_values(env, "REDIS_PASSWORD")]
    options = ["--port", str(port), "--bind", "127.0.0.1", "-::1", "--save", "", "--dir", str(data)]
    options += ["--requirepass", passwords[0]] if passwords else []
    command = [*as_user, program, *options]
    return Recipe(name="redis", before=[], run=command, ready=[], reset=[], port=port)


def _postgres_programs() -> Path:
    """Debian and Red Hat keep them off PATH, in a folder for each version."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *Path("/usr").glob("pgsql-*/bin/initdb")]
    if not installed:
        raise _missing("postgres", "initdb", "postgresql")
    return max(installed, key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))]).parent


def _missing(service: str, program: str, package: str) -> Unavailable:
    reason = f"`services.{service}` in {CONFIG_PATH} needs {program}, which this machine lacks."
    return Unavailable(reason, remedy=f"Install it in the job, as with `apt-get install {package}`.")


def _postgres_port(env: Mapping[str, str]) -> int:
    return _port(_urls(env, "postgres|pgsql|postgis"), _values(env, "PGPORT", "POSTGRES_PORT"), 5432)


def _port(urls: list[SplitResult], numbers: list[str], usual: int) -> int:
    given = [*(url.port for url in urls), *(int(number) for number in numbers if number.isdecimal())]
    return next((port for port in given if port and port < 65536), usual)


def _values(env: Mapping[str, str], *names: str) -> list[str]:
    return [env[name] for name in names if env.get(name)]


def _urls(env: Mapping[str, str], schemes: str) -> list[SplitResult]:
    """Those that lead to this machine."""
    urls = []
    for value in env.values():
        with suppress(ValueError):
            url = urlsplit(re.sub(r"^(?:jdbc:)?(\w+?)(?:\+\w+)?://", r"\1://", value))
            if re.match(schemes, url.scheme) and url.hostname in (None, "localhost", "127.0.0.1", "::1"):
                urls += [url] if url.port != 0 else []  # reading the port refuses one that is no number
    return urls


def _identifiers(names: list[str]) -> list[str]:
    new = [name for name in dict.fromkeys(names) if name not in ("", "postgres")]
    return ['"' + name.replace('"', '""') + '"' for name in new]
