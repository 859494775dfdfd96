"""What the settings must satisfy beyond their types: services, variables, packages and names."""

import difflib
import graphlib
import posixpath
import re

from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import (
    BLOCKING_BRANCH,
    BUILT_IN_SERVICES,
    LEDGER_BRANCH,
    SIGNING_KEY,
    Config,
    Package,
    Service,
    Strings,
)
from loopbot.core.settings.hosts import parse_host

_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql"}
IDENTITY = re.compile(r"[^<>\n]*[^<>\s] <[^<>\s]+@[^<>\s]+>")
_NO_BRANCH = re.compile(r"[\s~^:?*\[\\]|\.\.|^[-/]|/$")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_OWN_ADDRESS = re.compile(
    r"(?i)http://(localhost|127\.0\.0\.1|\[::1\])(:(?P<port>[0-9]{1,5}))?([/?#]\S{0,500})?"
)


class Inconsistent(UsageError):
    def __init__(self, place: tuple[str, ...], reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.place = place  # the keys that lead to the fault


def consistent(config: Config) -> Config:
    """The settings, with each service and package under its plain name."""
    _check_variables(config)
    _check_names(config)
    _check_hosts(("sandbox", "allow"), config.sandbox.allow)
    _check_hosts(("docs",), config.docs)
    _check_builder(config)
    _check_app(config)
    services = {_service_name(name, service): service for name, service in config.services.items()}
    return replace(config, services=services, packages=_packages(config.packages))


def _check_variables(config: Config) -> None:
    remedies = {"env": "Write `NAME: value`.", "install_env": "List only names; the job has the values."}
    for key, remedy in remedies.items():
        for name in getattr(config, key):
            if not _VARIABLE.fullmatch(name):
                raise Inconsistent((key, name), f"`{key}` has an entry that is no variable's name.", remedy)
    for name in ("HOME", "PATH"):
        if name in config.env:
            remedy = "Set it in the command that needs it."
            raise Inconsistent(("env", name), f"`env` cannot set {name}.", remedy)
    for name in config.install_env:
        if name in (*config.sandbox.env, *config.env):
            reason = f"{name} is under `install_env`, but the model would get it from another setting."
            raise Inconsistent(("install_env",), reason, "Remove it from `env` and `sandbox.env`.")
    for key, value in (("install_env", config.install_env), ("install_from", config.install_from)):
        if value and not config.install:
            raise Inconsistent((key,), f"only `install` gets `{key}`.", "Move the command there.")


def _check_names(config: Config) -> None:
    if config.commit.author and not IDENTITY.fullmatch(config.commit.author):
        reason = "`commit.author` needs a name and an address."
        raise Inconsistent(("commit", "author"), reason, 'Write it as in "Bot <bot@example.org>".')
    if _NO_BRANCH.search(config.base) or config.base.split("/")[0] in (BLOCKING_BRANCH, LEDGER_BRANCH):
        raise Inconsistent(("base",), f"`base` cannot be `{config.base}`.", "Name one branch of your own.")
    passed = {("sandbox", "env"): config.sandbox.env, ("install_env",): config.install_env}
    for place, names in {**passed, ("builder", "env"): config.builder.env if config.builder else ()}.items():
        if SIGNING_KEY in names:
            raise Inconsistent(place, f"{SIGNING_KEY} never enters the sandbox.", "Remove it here.")


def _check_hosts(place: tuple[str, ...], entries: Strings) -> None:
    for entry in entries:
        fault = f"`{entry}` under `{'.'.join(place)}`"
        try:
            host = parse_host(entry)
        except ValueError:
            remedy = "Write one on each line, with no scheme or path, as in example.org, *.example.org or example.org:8443."
            raise Inconsistent((*place, entry), f"{fault} is no host.", remedy) from None
        if host.is_loopback and not host.port:
            raise Inconsistent((*place, entry), f"{fault} has no port.", f'Write it as in "{host}:9000".')
        if host.name.startswith("*") and host.name.count(".") < 2 and host.is_a_public_name:
            raise Inconsistent((*place, entry), f"{fault} would allow anyone's host.", "Name a domain.")


def _check_builder(config: Config) -> None:
    builder = config.builder
    if builder and bool(builder.agent) == bool(builder.command):
        remedy = "Write `builder: {agent: claude}`, `{agent: codex}` or `{command: …}`."
        raise Inconsistent(("builder",), "`builder` takes either `agent` or `command`.", remedy)
    if builder and builder.agent and builder.env:
        reason = "only `builder.command` takes `env`: an agent needs no key."
        raise Inconsistent(("builder", "env"), reason, "Remove it.")


def _check_app(config: Config) -> None:
    found = config.app and _OWN_ADDRESS.fullmatch(config.app.url)
    if config.app and not (found and 0 < int(found["port"] or 80) < 65536):
        reason = "`app.url` must be a plain HTTP address on loopback, where `app.run` listens."
        raise Inconsistent(("app", "url"), reason, 'Write it as in "http://127.0.0.1:5000".')


def _service_name(name: str, service: Service) -> str:
    place = ("services", name)
    if service.run and service.port:
        remedy = "Use `run` and `ready` to start one in the sandbox, or `port` to reach the job's own."
        raise Inconsistent(place, f"`services.{name}` has both `run` and `port`.", remedy)
    if service.run or service.port:
        return name
    plain = _OTHER_NAMES.get(name.lower(), name.lower())
    if plain not in BUILT_IN_SERVICES:
        reason = f"`services.{name}` is not built in, as {', '.join(BUILT_IN_SERVICES)} are."
        raise Inconsistent(place, reason, "Give it `run`, or the `port` on which the job has it.")
    return plain


def _folder(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _packages(given: dict[str, Package]) -> dict[str, Package]:
    spelling = {_folder(name): name for name in given}
    for name in given:
        place = ("packages", name)
        if _folder(name).split("/")[0] in ("", ".", "..", ".git") or "*" in name:
            remedy = "Name each package's folder, from the root. The root's own commands go under `gates`."
            reason = f"`{name}` under `packages` is not one folder inside the repository."
            raise Inconsistent(place, reason, remedy)
        if spelling[_folder(name)] != name:
            raise Inconsistent(place, f"the package `{name}` is set twice.", "Keep one.")
        for needed in given[name].needs:
            if _folder(needed) not in spelling:
                nearest = difflib.get_close_matches(needed, spelling, n=1, cutoff=0)[0]
                reason = f"`{name}` needs `{needed}`, which is not under `packages`."
                raise Inconsistent((*place, "needs"), reason, f"Add it, or did you mean `{nearest}`?")
    needs = {name: tuple(map(_folder, each.needs)) for name, each in given.items()}
    packages = {_folder(name): replace(each, needs=needs[name]) for name, each in given.items()}
    try:
        graphlib.TopologicalSorter({name: each.needs for name, each in packages.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        reason = f"`needs` goes round in a cycle: {' needs '.join(cycle)}."
        remedy = "Remove one of these, or make them one package."
        raise Inconsistent(("packages", spelling[cycle[0]], "needs"), reason, remedy) from None
    return packages
