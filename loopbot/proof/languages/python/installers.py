"""uv, Poetry and pip: how each installs a project."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from msgspec import Struct

from loopbot.core.settings.config import Strings
from loopbot.proof.languages.project import Project
from loopbot.proof.languages.python.pyproject import Pyproject, package_name

_PIP = ".venv/bin/pip install -q"
_TOKEN_OR_ITSELF = re.compile(r"(?m)\$\{|^(?:\S+ @ )?(?:file:)?\.(?:$|[\[#\s])")
_LOCAL = re.compile(r"(?m)^(?!-[rc])[^#\n]*(?:file:|(?<!\S)\.|find-links)|^(?:-f|(?:-e )?[\w-]+/)")
# Best first: `dev` often holds far more than the tests need.
_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)


class Installer(Struct, frozen=True, kw_only=True):
    name: str
    install: Strings
    reads: Strings  # as `Stack.install_from`
    setup: Strings
    installed: set[str]  # the packages that it names
    add: str  # installs more
    launcher: str
    env: dict[str, str] = {}
    tools: Strings = ()


def python_for(project: Project) -> str:
    """This machine's, unless the project names another or needs a newer one."""
    version = project.version(2, (".python-version",), "python", ("python3", "--version"))
    least = re.search(
        r"""(?m)^(?:requires-)?python *= *["'][>=~^ ]*3\.(\d+)""", project.text("pyproject.toml")
    )
    is_too_old = least and int(least[1]) > int(version.partition(".")[2] or 0)
    return f"python=3.{least[1]}" if least and is_too_old else f"python{version}"


def uv(project: Project, pyprojects: Sequence[Pyproject]) -> Installer:
    """The first of `pyprojects` is the root's, and any others are its workspace's members."""
    groups = [name for name in _FOR_TESTS if any(name in each.groups for each in pyprojects)]
    extras = [name for name in _FOR_TESTS if any(name in each.extras for each in pyprojects)]
    default = pyprojects[0].setting("uv", "default-groups")
    unasked = ["dev"] if default is None else pyprojects[0].names("uv", "default-groups")
    if default == "all":
        unasked = [name for each in pyprojects for name in each.groups]
    options = [_strictness(project, pyprojects)] if project.having("uv.lock") else []
    options += ["--all-packages"] if len(pyprojects) > 1 else []
    options += _options("--group", [name for name in groups if name not in unasked])
    options += _options("--extra", extras)
    sync = shlex.join(["uv", "sync", *options])
    # With no lock file, uv builds the project to learn its version.
    is_known = project.having("uv.lock") or not any(it.project and it.project.dynamic for it in pyprojects)
    is_sure = is_known and all(each.names_its_needs for each in pyprojects)
    members = [f"{glob}/pyproject.toml" for glob in pyprojects[0].names("uv", "workspace", "members")]
    reads = ("pyproject.toml", *members, "uv.lock", "uv.toml", ".python-version", "/.python-version")
    return Installer(
        name="uv",
        install=(f"{sync} --no-install-workspace" if is_sure else sync,),
        reads=reads if is_sure else (),
        setup=(f"{sync} --inexact",) if is_sure else (),  # or it removes the tools that `add` installs
        installed={name for each in pyprojects for name in each.installs([*unasked, *groups], extras)},
        add="uv pip install",
        launcher="uv run --no-sync ",  # gates are offline, and a plain `uv run` would sync again
        tools=("uv",),
    )


def _strictness(project: Project, pyprojects: Sequence[Pyproject]) -> str:
    """A release bot raises the version and leaves the lock file, which `--locked` then refuses."""
    locked = dict(re.findall(r'(?m)^name = "(.+)"\s+version = "(.+)"', project.text("uv.lock")))
    versions = {each.name: each.project.version for each in pyprojects if each.project}
    is_behind = any(version and locked.get(name, version) != version for name, version in versions.items())
    return "--frozen" if is_behind else "--locked"


def poetry(project: Project, pyproject: Pyproject) -> Installer:
    optional = [name for name in pyproject.groups if pyproject.setting("poetry", "group", name, "optional")]
    groups = [name for name in _FOR_TESTS if name in optional]
    extras = [name for name in _FOR_TESTS if name in pyproject.extras]
    options = [*_options("--with", groups), *_options("--extras", extras)]
    has_root = pyproject.setting("poetry", "package-mode") is not False
    reads = ("pyproject.toml", "poetry.lock", "poetry.toml", "LICEN[CS]E*")  # it opens `license.file`
    unasked = [name for name in pyproject.groups if name not in optional]
    return Installer(
        name="Poetry",
        install=(shlex.join(["poetry", "install", "--no-root", *options]),),
        reads=reads if pyproject.names_its_needs else (),
        setup=("poetry install --only-root",) if has_root else (),
        installed=pyproject.installs([*unasked, *groups], extras),
        add="poetry run pip install -q",
        launcher="poetry run ",
        env={"POETRY_VIRTUALENVS_IN_PROJECT": "true"},  # otherwise it is found by the tree's path
        tools=("poetry>=2",),  # whose `poetry lock` keeps what is locked, as the builder's install needs
    )


def pip(project: Project, pyproject: Pyproject) -> Installer:
    legacy = project.text("setup.py", "setup.cfg")
    legacy_extras = re.findall(r"""(\w+)['"]?\s*[:=]""", legacy.partition("extras_require")[2])
    extras = [name for name in _FOR_TESTS if name in (*pyproject.extras, *legacy_extras)][:1]
    groups = [name for name in _FOR_TESTS if name in pyproject.dependency_groups][:1]
    for_tests = project.having(*(form.format(name) for name in _FOR_TESTS for form in _REQUIREMENTS))
    lists = [*project.having("requirements.txt"), *for_tests[:1]]
    is_package = pyproject.project or pyproject.build_system or project.having("setup.py")
    itself = shlex.join(["-e", f".[{','.join(extras)}]" if extras else "."])
    wanted = [*_options("-r", lists), *_options("--group", groups)]
    # An old one knows neither --group nor all that a list can hold.
    start = ["python3 -m venv .venv", *([f"{_PIP} 'pip>=25.1'"] if groups or lists else [])]
    others, reads = f"{_PIP} {shlex.join(wanted)}".rstrip(), _read_by_pip(project, pyproject, lists)
    install, setup = [others] if wanted else [], [f"{_PIP} {itself}"] if is_package else []
    if reads and (export := _export(project, pyproject, extras)):
        install, setup = [export, f"{others} -r .venv/needs.txt"], [f"{_PIP} --no-deps -e ."]
    # A token needs `install_from`, and pip refuses an editable project beside a list that has it.
    elif is_package and not _TOKEN_OR_ITSELF.search(project.text(*lists)):
        install, setup, reads = [f"{_PIP} {itself} {shlex.join(wanted)}".rstrip()], [], ()
    listed = project.text(*lists).splitlines()
    has_commands = re.search(r"console_scripts|\.scripts\]", legacy + project.text("pyproject.toml"))
    return Installer(
        name="pip",
        install=(*start, *install),
        reads=reads,
        setup=tuple(setup),
        installed=pyproject.installs(groups, extras) | set(map(package_name, listed)),
        add=_PIP,
        launcher=". .venv/bin/activate && " if has_commands else ".venv/bin/",
    )


def _read_by_pip(project: Project, pyproject: Pyproject, lists: Sequence[str]) -> Strings:
    paths = list(lists)
    for path in paths:
        named = re.findall(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", project.text(path))
        paths += {posixpath.normpath(posixpath.join(path, "..", name)) for name in named} - set(paths)
    is_sure = project.having(*paths) == paths and not _LOCAL.search(project.text(*paths))
    return ("pyproject.toml", *sorted(paths)) if is_sure and pyproject.names_its_needs else ()


def _export(project: Project, pyproject: Pyproject, extras: Sequence[str]) -> str:
    """A command that lists the project's dependencies, which pip itself learns only by building it."""
    needs_itself = pyproject.name in pyproject.installs((), extras)  # as with the extra `all = ["x[test]"]`
    lacks_tomllib = re.search(r"=3\.(?:\d|10)$", python_for(project))
    if not pyproject.project or project.having("setup.py") or needs_itself or lacks_tomllib:
        return ""
    more = "".join(f", *p['optional-dependencies']['{name}']" for name in extras if name in pyproject.extras)
    load = "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']"
    return f""".venv/bin/python -c "{load}; print(*p.get('dependencies', []){more}, sep='\\n')" > .venv/needs.txt"""


def _options(option: str, names: Sequence[str]) -> list[str]:
    return [word for name in names for word in (option, name)]
