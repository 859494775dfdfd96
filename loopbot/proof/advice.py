"""Known error texts, and the setting that usually mends each. This is advice for people: it decides nothing."""

import re
from collections.abc import Callable

from loopbot.core.settings.config import CONFIG_PATH, Config
from loopbot.proof.languages import LANGUAGES

_REFUSED = re.compile(
    r"(?i)connection refused|ECONNREFUSED|could not connect to server|Is the server running|Error (?:111|99) connecting"
    r"|Can't connect to (?:local )?(?:MySQL )?server"
)
_PORT = re.compile(r"(?i)(?:port[ =]|(?:localhost|127\.0\.0\.1|::1\]?)[:/]|\.s\.PGSQL\.)(\d{2,5})\b")
_BUILT_IN = {
    "postgres": r"\b5432\b|PGSQL|psycopg|asyncpg",
    "mysql": r"\b3306\b|(?i:mysql|mariadb)",
    "redis": r"\b6379\b|(?i:redis)",
}
_NAME = r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z]{3,}"
_VARIABLE = r"(?i:env(?:ironment)?[ _]?var(?:iable)?s?)"
_VARIABLES = (
    rf"(?s:environ.{{0,3000}}?)KeyError: '({_NAME})'",
    rf"({_NAME}): (?:unbound variable|parameter (?:null or )?not set)",
    rf"(?i:missing|no such)(?: required)? {_VARIABLE}:? [\"'`]?({_NAME})\b",
    rf"{_VARIABLE} not found: [\"'`]?({_NAME})\b",
    rf"{_VARIABLE}:? [\"'`]?({_NAME})\b.{{0,20}}(?:not (?:set|defined|found)|missing|required|unset|must be)",
    r"validation errors? for \w*Settings\n(?:E +)?(\w+)\n.{0,12}[Ff]ield required",
    rf"(?i:set the) ({_NAME}) {_VARIABLE}",
    rf"\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)[\"'`]? (?:{_VARIABLE} )?(?:is not set|must be set|not set|is unset)",
)
_NO_SUCH_ROLE = re.compile(r"FATAL: +(role|database) \"([^\"\n]{1,63})\" does not exist")
_REF = re.compile(
    r"unknown revision|bad revision|No names found|[Nn]ot a valid object name|No tags can describe"
)
_SUBMODULE = re.compile(r"git submodule|[Ss]ubmodules? .{0,60}(?:not |missing|empty)|Failed to register url")
_TOOLCHAIN = re.compile(r"(?s)rustup.{0,300}Read-only file system|toolchain .{0,80} is not installed")
_OFFLINE = re.compile(
    r"Temporary failure in name resolution|Name or service not known|EAI_AGAIN|ENOTFOUND|Network is unreachable"
    r"|Could not resolve host|dial tcp: lookup|could not translate host name"
)
# As a linter lists a file: alone on its line, or with a line number.
_OWN_FILE = re.compile(
    r"(?m)^(?:\[warn\] |\S*/)?(\.loop/[\w./-]+|\.git(?:hub|ea|lab)/(?:workflows/)?loopbot[\w-]*\.yml)(?::\d| \(|$)"
)
_MODULE = re.compile(
    r"No module named '(\w+)'|Cannot find (?:module|package) '(@[\w.-]+/[\w.-]+|\w[\w.-]*)['/]"
)
_PROGRAM = re.compile(
    r"\bspawn(?:Sync)? ([\w.+-]+) ENOENT|exec: \"([\w.+-]+)\": executable file not found|Failed to spawn: `(\S+)`"
    r"|(?s:child_exception_type.{0,300}?)No such file or directory: '([\w.+-]+)'"
)
_EXTENSION = re.compile(
    r'extension "([\w-]+)" is not available|could not open extension control file \S*/([\w-]+)'
)
_UNBUILT = re.compile(
    r"""(?:Cannot find module|Failed to resolve import|Can't resolve) ["'][./]+/(dist)["'/]"""
)
_NO_TABLE = re.compile(r'relation "([\w.]+)" does not exist')
_NOT_IN_THE_TREE = re.compile(
    r"ERROR: file or directory not found: (\S+)|Missing script: \"?([\w:.-]+)|No rule to make target '([\w-]+)'\."
)
_OF_AN_INSTALL = {
    r"package-lock\.json.{0,40} in sync|ERR_PNPM_(?:OUTDATED_LOCKFILE|LOCKFILE_CONFIG)|lockfile .{0,30}needs to be updated"
    r"|lockfile would have been modified|pyproject\.toml changed significantly": (
        "The lock file does not match its manifest. "
        "Update and commit it. Or loosen `install`: `npm install` for `npm ci`, and no `--locked` or `--frozen-lockfile`."
    ),
    r"\bE40[13]\b|FETCH_40[134]|\bE404\b|\b40[13] (?:Unauthorized|Forbidden|Client Error)": (
        "The registry refused a package, or lacks it. If it is private, name its token under `install_env`."
    ),
    r"requires a different Python|No interpreter found for Python|python-build-standalone"
    r"|EBADENGINE\b(?s:.*)npm error engine|UNSUPPORTED_ENGINE"
    r"|engine \"node\" is incompatible|go\.mod requires go >=": (
        "It needs another version of its toolchain. Name that version under `tools`."
    ),
    r"npm (?:error|ERR!) code ERESOLVE": (
        "The newest versions of its dependencies conflict. "
        "Commit a lock file, or add `--legacy-peer-deps` to `install`."
    ),
    r"_config(?: executable)?:? not found|fatal error: \S+\.h: No such file|Can not find valid pkg-config": (
        "A dependency is compiled against a library that this machine lacks. "
        "Install that library's -dev package in the job, name it under `tools`, or leave the dependency out of `install`."
    ),
}
_DOCKER = re.compile(
    r"container runtime strategy|DockerException|(?i:connect)\b.{0,60}docker\.sock"
    r"|docker(?:-compose)?: (?:command )?not found"
)
_NOT_INSTALLED = "|".join(pattern for language in LANGUAGES for pattern in language.not_installed)
_OR_QUARANTINE = "If only a few tests need it, list them under `quarantine`."


def advice_on(output: str, config: Config, is_declared: Callable[[str], bool] = lambda _: False) -> str:
    """`is_declared` says whether a manifest has a name. An import of any other is the code's own fault."""
    if needs_docker(output):
        remedy = "Start what it would under `services`, and point the tests there with `env`."
        return f"It needs Docker, which the sandbox does not have. {remedy} {_OR_QUARANTINE}"
    if _OFFLINE.search(output) and not config.sandbox.network:
        remedy = "Download under `install`, list the host under `sandbox.allow`, or point a service at 127.0.0.1 in `env`."
        return f"It needs the network, which gates do not have. {remedy} {_OR_QUARANTINE}"
    if refused := _REFUSED.search(output):
        return _no_service(output[max(refused.start() - 500, 0) : refused.end() + 500], config)
    if absent := _NO_SUCH_ROLE.search(output):
        name = "POSTGRES_USER" if absent[1] == "role" else "POSTGRES_DB"
        return f"PostgreSQL has no {absent[1]} {absent[2]}. Add `{name}: {absent[2]}` under `env`."
    if found := next(filter(None, (re.search(pattern, output) for pattern in _VARIABLES)), None):
        remedy = f"Give it a value under `env`, or pass in the job's own with `sandbox.env`. {_OR_QUARANTINE}"
        return f"It needs the variable {found[1].upper()}. {remedy}"
    if _TOOLCHAIN.search(output):
        remedy = "Name its version under `tools`, as in `rust=1.85`."
        return f"The pinned Rust toolchain is not installed. {remedy}"
    if _SUBMODULE.search(output):
        remedy = "loopbot checks them out. Remove any `git submodule` command, `submodules: false` or `update = none`."
        return f"It needs a submodule, or tries to change one. {remedy}"
    if _REF.search(output):
        remedy = "The sandbox has the tags and the base branch. Use `{base}` for the commit that a change starts from."
        return f"It needs a git ref that is not there. {remedy}"
    if own := _OWN_FILE.search(output):
        remedy = "Have that tool ignore .loop/ and loopbot's CI files."
        return f"It finds fault with {own[1]}, which is loopbot's own. {remedy}"
    if re.search(_NOT_INSTALLED, output, re.M):
        return "A program or a plugin is missing. Add it to `tools`, or to `install`."
    return _something_absent(output, is_declared)


def needs_docker(output: str) -> bool:
    return bool(_DOCKER.search(output))


def mentions_the_network(output: str) -> bool:
    return bool(_OFFLINE.search(output) or _REFUSED.search(output) or "Failed to connect" in output)


def _something_absent(output: str, is_declared: Callable[[str], bool]) -> str:
    if (module := _name(_MODULE, output)) and is_declared(module):
        return f"{module} is not installed. Install it under `install`."
    if folder := _name(_UNBUILT, output):
        return f"It loads {folder}/, which is not built. Add the build to `setup`."
    if program := _name(_PROGRAM, output):
        remedy = f"Add it to `tools`, or to `install`. {_OR_QUARANTINE}"
        return f"It needs the program {program}. {remedy}"
    if extension := _name(_EXTENSION, output):
        remedy = "Add it and postgresql to `tools`, or give `services.postgres` the `port` of the job's own server."
        return f"PostgreSQL has no extension {extension}. {remedy}"
    if table := _name(_NO_TABLE, output):
        remedy = "Each gate starts with an empty database, so run the migrations in the gate itself."
        return f"The database has no table {table}. {remedy}"
    if name := _name(_NOT_IN_THE_TREE, output):
        return f"The project has no {name}. Mend the command in {CONFIG_PATH}."
    return ""


def _name(pattern: re.Pattern[str], output: str) -> str:
    """What the alternative that matched has caught."""
    found = pattern.search(output)
    return next(filter(None, found.groups())) if found else ""


def advice_on_an_install(output: str) -> str:
    return next((advice for pattern, advice in _OF_AN_INSTALL.items() if re.search(pattern, output)), "")


def _no_service(nearby: str, config: Config) -> str:
    port = found[1] if (found := _PORT.search(nearby)) else ""
    what = f"A connection to port {port} was refused." if port else "A connection was refused."
    for name, pattern in _BUILT_IN.items():
        if re.search(pattern, nearby) and name not in config.services:
            return f"{what} Add `services: {{{name}: {{}}}}`, which starts a fresh one for each gate."
    own = f"`services: {{NAME: {{port: {port or 'NUMBER'}}}}}` to reach the job's own"
    remedy = f"Add {own}, or one with `run` to start it. None runs during `setup`. {_OR_QUARANTINE}"
    return f"{what} {remedy}"
