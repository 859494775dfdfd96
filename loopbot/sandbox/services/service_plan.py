"""`services`, from outside the sandbox: the plan by which supervise.py starts them inside."""

import json
import os
import re
import string
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from loopbot.core.errors import Unavailable
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.sandbox.isolation.modes import Mode
from loopbot.sandbox.services import databases, mysql
from loopbot.sandbox.services.supervise import FAULT_EXIT, FAULT_MARK, Plan, Recipe, answers
from loopbot.system.folders import remove
from loopbot.system.process import Result

READY_SECONDS = 30
_AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--")
_REMEDY = (
    f"Mend it in {CONFIG_PATH}: `run` must stay in the foreground, and `ready` must exit 0 once it answers. "
    "If its port is taken, stop what has it, or give it another in `env`."
)


class Machine(Struct, frozen=True):
    path: str  # where to look for programs
    mode: Mode
    is_open: bool  # to the job's network


def plan(config: Config, folder: Path, machine: Machine, as_a_gate: Sequence[str]) -> str:
    """One start of the services, in a folder that holds nothing from the last. `as_a_gate` goes before each command."""

    def shell(command: str) -> list[str]:
        return (
            [*as_a_gate, "bash", "--noprofile", "--norc", "-o", "pipefail", "-c", command] if command else []
        )

    remove(folder)
    folder.mkdir()
    recipes = []
    for name, service in config.services.items():
        if service.port:
            _require_a_listener(name, service.port)
        elif service.run and (machine.is_open or not machine.mode.has_mounts):
            _require_free_ports(config, name)
        if service.run or service.port:
            recipe = Recipe(
                name=name, before=[], run=shell(service.run), ready=[], reset=[], port=service.port or 0
            )
        else:
            recipe = _built_in(config, name, folder / name, machine)
        recipes.append(
            recipe | {"ready": shell(service.ready) or recipe["ready"], "reset": shell(service.reset)}
        )
    return json.dumps(Plan(services=recipes, seconds=min(READY_SECONDS, config.limits.gate_minutes * 30)))


def _require_a_listener(name: str, port: int) -> None:
    if not answers(port):
        reason = f"Nothing listens on port {port} of this job's loopback, as `services.{name}` says."
        raise Unavailable(reason, remedy=f"Start it before loopbot runs, or mend the port in {CONFIG_PATH}.")


def _require_free_ports(config: Config, name: str) -> None:
    """Or `ready` would be answered by a stranger, whose state the gates would share."""
    jobs_own = {each.port for each in config.services.values()}
    ready = string.Template(config.services[name].ready).safe_substitute(config.env)
    for port in map(int, re.findall(r"[ :/=\"](\d{4,5})\b", ready)):
        if port < 65536 and port not in jobs_own and answers(port):
            raise Unavailable(f"`services.{name}` cannot start: port {port} is in use.", remedy=_REMEDY)


def runs_as_nobody(name: str, mode: Mode) -> bool:
    """Only a sandbox with mounts has a user with a name. Without one, PostgreSQL refuses root even where gates are root."""
    return os.geteuid() == 0 and not mode.has_mounts and (mode.switches_user or name == "postgres")


def _built_in(config: Config, name: str, data: Path, machine: Machine) -> Recipe:
    data.mkdir()
    data.chmod(0o777)
    as_user = _AS_NOBODY if runs_as_nobody(name, machine.mode) else ()
    if name == "postgres":
        return databases.postgres(config.env, data / "data", as_user, machine.path, machine.mode.has_mounts)
    if name == "mysql":
        return mysql.recipe(config.env, data / "data", as_user, machine.path, machine.mode.has_mounts)
    return databases.redis(config.env, data, as_user, machine.path)


def variables_for(config: Config) -> dict[str, str]:
    built_in = [name for name, service in config.services.items() if not (service.run or service.port)]
    variables = databases.postgres_variables(config.env) if "postgres" in built_in else {}
    return variables | (mysql.variables(config.env) if "mysql" in built_in else {})


def raise_service_fault(result: Result) -> None:
    _, mark, fault = result.output.rpartition(FAULT_MARK)
    if mark and result.exit == FAULT_EXIT:
        reason, _, output = fault.partition("\n")
        is_missing = "command not found" in output
        raise Unavailable(reason, output, "Add its program to `tools`." if is_missing else _REMEDY)
