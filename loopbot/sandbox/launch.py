"""Putting a sandboxed command together: its variables, its files, its services and its way out."""

import os
import secrets
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopbot.core.errors import NoBrowser, Unavailable, UsageError
from loopbot.core.pages import OWN_FOLDER
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets
from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.core.settings.hosts import ANY_HOST, Host, hosts_in
from loopbot.git.work_folder import WorkFolder
from loopbot.sandbox import toolchains
from loopbot.sandbox.access import Access
from loopbot.sandbox.isolation.choose import choose
from loopbot.sandbox.isolation.modes import SHARED_MEMORY, program
from loopbot.sandbox.isolation.view import View, view_of
from loopbot.sandbox.isolation.walls import Room, Walls
from loopbot.sandbox.network.traffic import Traffic
from loopbot.sandbox.services import service_plan
from loopbot.sandbox.toolchains import ANY_LANGUAGE, Toolchain
from loopbot.sandbox.tools.shelf import Installed, shelf_for
from loopbot.sandbox.way_out import WayOut
from loopbot.system.folders import remove
from loopbot.system.once import Once
from loopbot.system.process import Launch, kill_marked

if TYPE_CHECKING:
    from loopbot.sandbox.browser.kit import Kit

_PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
_FOR_SCRIPTS = (_PYTHON, Path(sys.base_prefix, "lib"))
_SCRIPTS = Path(__file__).parent


class Sandbox:
    def __init__(
        self, config: Config, place: WorkFolder, languages: Sequence[Toolchain], progress: Progress
    ) -> None:
        self.config, self.settings, self._checkout = config, config.sandbox, place.checkout
        self._progress, self._is_proposed = progress, place.is_for_a_proposal
        self.languages = (ANY_LANGUAGE, *languages)
        self.mode = choose(self.settings, place.checkout)
        self.has_mounts = self.mode.has_mounts
        self.is_guarded = self.mode.closes_network and not self.settings.network
        self.traffic = Traffic(progress.say)  # of the model's code
        self.hosts_of_the_base: set[Host] = set()  # that its `install` and `setup` used, as far as is known
        has_a_nobody = any(service_plan.runs_as_nobody(name, self.mode) for name in config.services)
        can_enter_home = self.has_mounts or not (self.mode.switches_user or has_a_nobody)
        self._shelf = shelf_for(place.cache, place.path, can_enter_home)
        self._takes_the_newest = place.takes_the_newest_tools
        self._tools: Once[None, Installed | Unavailable] = Once()
        self._work_folder = place.path
        self._browser: Once[None, Kit | NoBrowser] = Once()
        self._shared = [self._path(each).resolve() for each in self.settings.share]
        if absent := [path for path in self._shared if not path.exists()]:
            reason = f"`sandbox.share` in {CONFIG_PATH} names {absent[0]}, which this machine lacks."
            raise UsageError(reason, "Make it before loopbot runs, or remove it there.")

    @property
    def tools(self) -> Installed | None:
        """They are installed when first needed. Raises Unavailable or ServiceError."""
        found = self._tools.get(None, self._provide_tools) if self.config.tools.wanted else None
        if isinstance(found, Unavailable):
            raise found
        return found

    def _provide_tools(self) -> Installed | Unavailable:
        try:
            return self._shelf.provide(self.config.tools, self._progress, self._takes_the_newest)
        except Unavailable as error:  # kept, since every run would ask again
            return error

    @property
    def browser(self) -> "Kit":
        """It is put together when first needed. Raises NoBrowser."""
        found = self._browser.get(None, self._provide_a_browser)
        if isinstance(found, Exception):
            raise found
        return found

    def _provide_a_browser(self) -> "Kit | NoBrowser":
        from loopbot.sandbox.browser.kit import make_kit  # most projects have no `app`

        self._progress.doing("getting the browser ready")
        try:
            return make_kit(self.config, self._work_folder / f"browser-{secrets.token_hex(4)}", _PYTHON)
        except NoBrowser as error:
            return error

    @cached_property
    def job_variables(self) -> Mapping[str, str]:
        """As if the job had installed `tools` itself."""
        return (
            toolchains.with_first(self.tools.prefix, os.environ, self.languages) if self.tools else os.environ
        )

    def description(self, hosts: Sequence[str] = ()) -> str:
        """What held the model's code, which has reached these hosts."""
        words = [self.mode.name]
        if self.mode.switches_user and not self.mode.hides_files:
            words.append("files open")
        if not self.is_guarded:
            words.append("network open")
        elif ANY_HOST in hosts:
            words.append("network open to the builder")
        if self.settings.share:
            words.append(f"sharing {' and '.join(self.settings.share)}")
        return ", ".join(words)

    def launch(self, room: Room, argv: Sequence[str], access: Access) -> Launch:
        hosts = list(self.hosts_of_the_base)
        if self._is_proposed and access.installs:  # no person has read these commands
            access = replace(access, network=False, any_host=False, any_outside_host=True)
            hosts = hosts_in(self.indexes().values())
        way_out, mark = WayOut(self.config, self.mode, access, self.languages), secrets.token_hex(8)
        traffic, scripts = access.traffic or self.traffic, []
        ending, writable, descriptors = ExitStack(), [room.work, room.scratch], []
        writable += [room.lasting] if room.lasting and not self.has_mounts else []

        def script(name: str, *arguments: str) -> list[str]:
            scripts.append(_SCRIPTS / name)
            return [str(_PYTHON), "-I", "-S", str(_SCRIPTS / name), *arguments]

        # On the command line, so that the programs which set up the sandbox do not get them.
        plain = service_plan.variables_for(self.config) | self.config.env | dict(access.values)
        as_a_gate = self.mode.before_each_program(room, self._shared)
        if activation := self.tools and self.tools.activation:
            as_a_gate += [program("bash"), "--noprofile", "--norc", *activation]
        as_a_gate += ["/usr/bin/env", *map("=".join, plain.items())] if plain else []
        command = [*as_a_gate, *argv]
        if access.watched:
            (room.scratch / "watched").write_bytes(b"\0".join(map(os.fsencode, access.watched)))
            command = script("watch.py", str(room.scratch / "watched"), *command)
        if access.services and self.config.services:
            writable.append(folder := room.own / "services")
            machine = service_plan.Machine(
                self.job_variables.get("PATH", os.defpath), self.mode, way_out.is_open
            )
            plan = service_plan.plan(self.config, folder, machine, as_a_gate)
            command = script("services/supervise.py", plan, *command)
        if way_out.needs_a_proxy:
            proxy = way_out.open_proxy(hosts, traffic)
            ending.callback(proxy.close)
            descriptors.append(proxy.descriptor)
            command = script("network/doors.py", *proxy.arguments(way_out.proxy_variables), *command)
        way_out.note_unseen(traffic)

        def sweep() -> None:
            ending.close()
            if not self.has_mounts:
                self._sweep(room, mark)

        if access.browser:
            program_file = Path(self.browser.plan.program)
            scripts += [self.browser.folder, program_file, program_file.resolve().parent]
        view = self._view_with_python.with_files(scripts) if scripts else self._view
        walls = Walls(view, self._checkout.root, writable, self._shared, way_out.is_open, way_out.ports)
        command = [*self.mode.confine(room, walls), *command]
        variables = way_out.variables | self._variables(room, access) | {"LOOPBOT_JOB": mark}
        hidden = job_secrets(os.environ, named=access.env)
        start = room.own if self.has_mounts else room.tree
        return Launch(command, variables, start, sweep, hidden, descriptors=descriptors)

    def indexes(self) -> dict[str, str]:
        """One that is under `install_env` is given only where that is."""
        found = toolchains.indexes(os.environ, self.languages)
        return {name: value for name, value in found.items() if name not in self.config.install_env}

    def _variables(self, room: Room, access: Access) -> dict[str, str]:
        variables = self.indexes() if access.installs else {}
        variables |= toolchains.environment(
            self.job_variables, (*self.settings.env, *access.env), self.languages
        )
        variables |= {"HOME": str(room.home), "USER": "loopbot", "LOGNAME": "loopbot"}
        variables.setdefault("SHELL", program("bash"))
        if access.browser:
            variables["PATH"] = f"{self.browser.programs}{os.pathsep}{variables['PATH']}"
            variables[OWN_FOLDER] = str(room.scratch)
        if not self.has_mounts:
            variables["TMPDIR"] = str(room.lasting or room.scratch)
            for language in self.languages:
                for name, value in language.without_mounts.items():
                    variables[name] = value.format(tree=room.tree, home=room.home, scratch=room.scratch)
        return variables

    @cached_property
    def _view(self) -> View:
        if not self.mode.hides_files:
            return View()
        folders = (os.getenv("HOME"), os.getenv("RUNNER_TEMP"), self._checkout.root, self._checkout.git_dir)
        private = [Path(folder).resolve() for folder in folders if folder]
        whole = [*map(self._path, self.settings.read), *([self.tools.prefix] if self.tools else [])]
        view = view_of(os.environ, self.languages, private, whole)
        return view.with_links_to([self._path(each) for each in self.settings.share])

    @cached_property
    def _view_with_python(self) -> View:
        return self._view.with_files(_FOR_SCRIPTS)

    def _path(self, given: str) -> Path:
        return self._checkout.root / os.path.expanduser(given)

    def _sweep(self, room: Room, mark: str) -> None:
        """With no namespaces, nothing ends with the command by itself."""
        kill_marked(mark, room.uid if self.mode.switches_user else None)
        for path in SHARED_MEMORY.glob("*") if self.mode.switches_user else ():
            with suppress(OSError):
                if path.lstat().st_uid == room.uid:
                    remove(path)
