"""The built-in PostgreSQL and Redis. `env` says how to set them up."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from loopbot.sandbox.isolation.walls import POSTGRES_SOCKETS
from loopbot.sandbox.services.supervise import Recipe
from loopbot.sandbox.services.wishes import missing, port_in, urls_in, values_in

_POSTGRES_SCHEMES = "postgres|pgsql|postgis"
_QUICK = ("fsync=off", "synchronous_commit=off", "full_page_writes=off", "dynamic_shared_memory_type=mmap")


def postgres(
    env: Mapping[str, str], data: Path, as_user: Sequence[str], path: str, has_mounts: bool
) -> Recipe:
    """Anyone may connect, with any password. Each role that `env` names is a superuser."""
    programs, port = _postgres_programs(path), _postgres_port(env)
    urls = urls_in(env, _POSTGRES_SCHEMES)
    roles = [*values_in(env, "PGUSER", "POSTGRES_USER"), *(unquote(url.username or "") for url in urls)]
    names = [*roles, *values_in(env, "PGDATABASE", "POSTGRES_DB"), *(unquote(url.path[1:]) for url in urls)]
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
    user = next(iter(values_in(env, "POSTGRES_USER")), "postgres")
    return {"PGHOST": "127.0.0.1", "PGPORT": str(_postgres_port(env)), "PGUSER": user}


def redis(env: Mapping[str, str], data: Path, as_user: Sequence[str], path: str) -> Recipe:
    program = shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path)
    if not program:
        raise missing("redis", "redis-server", "redis-server")
    urls = urls_in(env, "redis")
    port = port_in(urls, values_in(env, "REDIS_PORT"), 6379)
    passwords = [*(unquote(url.password) for url in urls if url.password), *values_in(env, "REDIS_PASSWORD")]
    options = ["--port", str(port), "--bind", "127.0.0.1", "-::1", "--save", "", "--dir", str(data)]
    options += ["--requirepass", passwords[0]] if passwords else []
    command = [*as_user, program, *options]
    return Recipe(name="redis", before=[], run=command, ready=[], reset=[], port=port)


def _postgres_programs(path: str) -> Path:
    """Debian and Red Hat keep them off PATH, in a folder for each version."""
    if found := shutil.which("initdb", path=path):
        return Path(found).resolve().parent
    installed = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *Path("/usr").glob("pgsql-*/bin/initdb")]
    if not installed:
        raise missing("postgres", "initdb", "postgresql")
    return max(installed, key=lambda each: [int(number) for number in re.findall(r"\d+", str(each))]).parent


def _postgres_port(env: Mapping[str, str]) -> int:
    return port_in(urls_in(env, _POSTGRES_SCHEMES), values_in(env, "PGPORT", "POSTGRES_PORT"), 5432)


def _identifiers(names: list[str]) -> list[str]:
    new = [name for name in dict.fromkeys(names) if name not in ("", "postgres")]
    return ['"' + name.replace('"', '""') + '"' for name in new]
