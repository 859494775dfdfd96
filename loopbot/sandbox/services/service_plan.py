"""`services`, from outside the sandbox: the command that starts them inside, and the bridges to the job's own."""

import json
import os
import re
import socket
import string
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from loopbot.core.errors import Unavailable
from loopbot.core.settings.config import CONFIG_PATH, Config, Service
from loopbot.sandbox.services import databases, supervise
from loopbot.sandbox.services.supervise import FAULT_EXIT, FAULT_MARK, Plan, Recipe, answers, at_path, forward
from loopbot.system.folders import remove
from loopbot.system.process import Result

READY_SECONDS = 30
_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
PYTHON = (str(_PYTHON), "-I", "-S")
NEEDED_INSIDE = (_PYTHON, Path(sys.base_prefix, "lib").resolve(), Path(supervise.__file__))
_AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--")
_REMEDY = (
    f"Mend it in {CONFIG_PATH}: `run` must stay in the foreground, and `ready` must exit 0 once it answers. "
    "If its port is taken, stop what has it, or give it another in `env`."
)


class ServicePlan:
    """One start of the services, in a folder that holds nothing from the last."""

    def __init__(self, config: Config, folder: Path, has_mounts: bool, is_cut_off: bool) -> None:
        self._config, self._folder = config, folder
        self._has_mounts, self._is_cut_off = has_mounts, is_cut_off
        self._listeners: list[socket.socket] = []
        remove(folder)
        folder.mkdir()

    def command(self, as_a_gate: Sequence[str]) -> list[str]:
        """To put before a command. `as_a_gate` makes a program run as gates do."""
        try:
            recipes = [self._recipe(name, each, as_a_gate) for name, each in self._config.services.items()]
        except Unavailable:
            self.close()
            raise
        plan = Plan(services=recipes, seconds=min(READY_SECONDS, self._config.limits.gate_minutes * 30))
        return [*PYTHON, supervise.__file__, json.dumps(plan)]

    def _recipe(self, name: str, service: Service, as_a_gate: Sequence[str]) -> Recipe:
        def shell(command: str) -> list[str]:
            bash = ("bash", "--noprofile", "--norc", "-o", "pipefail", "-c")
            return [*as_a_gate, *bash, command] if command else []

        if not (service.run or service.port):
            built_in = self._built_in(name)
            ready = shell(service.ready) or built_in["ready"]
            return built_in | {"ready": ready, "reset": shell(service.reset)}
        if service.run and not self._is_cut_off:
            self._require_free_ports(name, service)
        return Recipe(
            name=name,
            before=[],
            run=shell(service.run),
            ready=shell(service.ready),
            reset=shell(service.reset),
            port=service.port or 0,
            socket=self._bridge(name, service.port) if service.port else "",
        )

    def _require_free_ports(self, name: str, service: Service) -> None:
        """Or `ready` would be answered by a stranger, whose state the gates would share."""
        jobs_own = {each.port for each in self._config.services.values()}
        ready = string.Template(service.ready).safe_substitute(self._config.env)
        for port in map(int, re.findall(r"[ :/=\"](\d{4,5})\b", ready)):
            if port < 65536 and port not in jobs_own and answers(port):
                raise Unavailable(f"`services.{name}` cannot start: port {port} is in use.", remedy=_REMEDY)

    def _built_in(self, name: str) -> Recipe:
        data = self._folder / name
        data.mkdir()
        data.chmod(0o777)
        # PostgreSQL refuses root, and a user without a name, which only a sandbox with mounts can give.
        as_user = _AS_NOBODY if os.geteuid() == 0 and not self._has_mounts else ()
        if name == "postgres":
            return databases.postgres(self._config.env, data / "data", as_user, self._has_mounts)
        return databases.redis(self._config.env, data, as_user)

    def _bridge(self, name: str, port: int) -> str:
        """The path of a socket that leads to the port, if the sandbox cannot reach that itself."""
        if not answers(port):
            reason = f"Nothing listens on port {port} of this job's loopback, as `services.{name}` says."
            remedy = f"Start it before loopbot runs, or mend the port in {CONFIG_PATH}."
            raise Unavailable(reason, remedy=remedy)
        if not self._is_cut_off:
            return ""
        path = self._folder / f"{port}.socket"
        self._listeners.append(listener := at_path(str(path), socket.socket.bind))
        path.chmod(0o666)
        listener.listen()
        forward(listener, partial(socket.create_connection, ("127.0.0.1", port)))
        return str(path)

    def close(self) -> None:
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def variables_for(config: Config) -> dict[str, str]:
    service = config.services.get("postgres")
    is_built_in = service and not (service.run or service.port)
    return databases.postgres_variables(config.env) if is_built_in else {}


def raise_service_fault(result: Result) -> None:
    _, mark, fault = result.output.rpartition(FAULT_MARK)
    if mark and result.exit == FAULT_EXIT:
        reason, _, output = fault.partition("\n")
        is_missing = "command not found" in output
        raise Unavailable(reason, output, "Install its program in the job." if is_missing else _REMEDY)
