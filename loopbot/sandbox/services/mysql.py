"""The built-in MySQL, or MariaDB if that is what is installed. `env` says how to set it up."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from loopbot.sandbox.services.supervise import Recipe
from loopbot.sandbox.services.wishes import missing, port_in, urls_in, values_in

_SCHEMES = "mysql|mariadb|trilogy"
_QUICK = (
    "--skip-log-bin",
    "--performance-schema=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
)


def recipe(env: Mapping[str, str], data: Path, as_user: Sequence[str], path: str, has_mounts: bool) -> Recipe:
    """Each user that `env` names may do anything."""
    found = shutil.which("mysqld", path=os.pathsep.join([path, "/usr/sbin"]))
    if not found:
        raise missing("mysql", "mysqld", "mysql-server")
    server, port = Path(found).resolve(), _port(env)
    common = [
        "--no-defaults",
        f"--datadir={data}",
        *(["--user=root"] if os.geteuid() == 0 and not as_user else []),
    ]
    if server.name.startswith("mariadb"):
        installer = shutil.which("mariadb-install-db", path=path) or "mariadb-install-db"
        create = [installer, *common[:2], "--auth-root-authentication-method=normal", "--skip-test-db"]
        own = ["--character-set-server=utf8mb4"]
    else:
        create, own = [str(server), *common, *_QUICK, "--initialize-insecure"], ["--mysqlx=0"]
    script = data.with_name("start.sql")
    write = ["sh", "-c", f"printf '%s;\\n' {shlex.join(_statements(env))} > {shlex.quote(str(script))}"]
    socket = "/tmp/mysql.sock" if has_mounts else "mysql.sock"  # a full path would be too long
    listen = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={socket}", f"--tmpdir={data.parent}"]
    return Recipe(
        name="mysql",
        before=[[*as_user, *create], [*as_user, *write]],
        run=[*as_user, str(server), *common, *_QUICK, *own, *listen, f"--init-file={script}"],
        # It listens before it has run the script, but greets only afterwards.
        ready=["bash", "--norc", "-c", f"read -r -n 1 -d '' < /dev/tcp/127.0.0.1/{port}"],
        reset=[],
        port=port,
    )


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """So that `mysql`, and any client that is told nothing else, finds it."""
    return {"MYSQL_HOST": "127.0.0.1", "MYSQL_TCP_PORT": str(_port(env))}


def _port(env: Mapping[str, str]) -> int:
    return port_in(urls_in(env, _SCHEMES), _setting(env, "PORT") + _setting(env, "TCP_PORT"), 3306)


def _setting(env: Mapping[str, str], name: str) -> list[str]:
    return values_in(env, f"MYSQL_{name}", f"MARIADB_{name}")


def _statements(env: Mapping[str, str]) -> list[str]:
    urls = urls_in(env, _SCHEMES)
    passwords = {"root": next(iter(_setting(env, "ROOT_PASSWORD")), "")}
    passwords |= dict.fromkeys(_setting(env, "USER"), next(iter(_setting(env, "PASSWORD")), ""))
    passwords |= {unquote(url.username): unquote(url.password or "") for url in urls if url.username}
    names = dict.fromkeys([*_setting(env, "DATABASE"), *(unquote(url.path[1:]) for url in urls)])
    statements = ["SET sql_mode = NO_BACKSLASH_ESCAPES"]
    statements += [f"CREATE DATABASE IF NOT EXISTS {_quoted(name, '`')}" for name in names if name]
    for user, password in passwords.items():
        for account in (f"{_quoted(user)}@'localhost'", f"{_quoted(user)}@'127.0.0.1'"):
            statements += [
                f"CREATE USER IF NOT EXISTS {account}",
                f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION",
            ]
            statements += [f"ALTER USER {account} IDENTIFIED BY {_quoted(password)}"]
    return statements


def _quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, mark * 2) + mark
