"""uv, Poetry and pip: how each installs a project, with the groups and extras that its CI asks for."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from msgspec import Struct

from loopbot.core.settings.config import Strings
from loopbot.core.text import in_quotes
from loopbot.proof.languages.project import Project, once
from loopbot.proof.languages.python.pyproject import Pyproject, package_name
from loopbot.proof.languages.shell import Command, unquoted, values_of

_SETUP_UV = "- uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1"
_SETUP_PYTHON = """\
- uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
  with:
    """
_PIP = ".venv/bin/pip install -q"
_TOKEN_OR_ITSELF = re.compile(r"(?m)\$\{|^(?:\S+ @ )?(?:file:)?\.(?:$|[\[#\s])")
_LOCAL = re.compile(r"(?m)^(?!-[rc])[^#\n]*(?:file:|(?<!\S)\.|find-links)|^(?:-f|(?:-e )?[\w-]+/)")
# Best first: `dev` often holds far more than the tests need.
_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)
_MAKE_ENVIRONMENTS = ("pip", "wheel", "uv", "poetry", "tox", "nox", "hatch")
_FOR_CI_ALONE = ("twine", "codecov", "coveralls", "pre-commit")
_TAKES_A_VALUE = re.compile(r"-[rceift]|--(?:group|requirement|no-binary|only-binary|python)")


class Installer(Struct, frozen=True, kw_only=True):
    name: str
    install: Strings
    reads: Strings  # as `Stack.install_from`
    setup: Strings
    installed: set[str]  # the packages that it names
    add: str  # installs more
    launcher: str
    env: dict[str, str] = {}
    steps: Strings = ()
    script: Strings = ()


def uv(project: Project, pyprojects: Sequence[Pyproject], in_ci: Sequence[Command]) -> Installer:
    """The first of `pyprojects` is the root's, and any others are its workspace's members."""
    words = _words(in_ci, r"uv (?:sync|run)\b|pip install .*--group")  # the second is how tox is read
    known_groups = once(name for each in pyprojects for name in each.groups)
    known_extras = once(name for each in pyprojects for name in each.extras)
    groups = _chosen(known_groups, words, "--all-groups", "--group", "--only-group")
    extras = _chosen(known_extras, words, "--all-extras", "--extra")
    default = pyprojects[0].setting("uv", "default-groups")
    unasked = ["dev"] if default is None else pyprojects[0].names("uv", "default-groups")
    if default == "all":
        unasked = list(known_groups)
    has_pytest = any(name.startswith("pytest") for name in _installs(pyprojects, [*unasked, *groups], extras))
    if not words or not has_pytest:
        groups += [name for name in _FOR_TESTS if name in known_groups]
        extras += [name for name in _FOR_TESTS if name in known_extras]
    options = [_strictness(project, pyprojects)] if project.having("uv.lock") else []
    options += ["--all-packages"] if len(pyprojects) > 1 else []
    options += _options("--group", [name for name in groups if name not in unasked], words)
    options += _options("--extra", extras, words)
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
        installed=_installs(pyprojects, [*unasked, *groups], extras),
        add="uv pip install",
        launcher="uv run --no-sync ",  # gates are offline, and a plain `uv run` would sync again
        steps=(_SETUP_UV,),
        script=("pip install --quiet uv",),
    )


def _strictness(project: Project, pyprojects: Sequence[Pyproject]) -> str:
    """A release bot raises the version and leaves the lock file, which `--locked` then refuses."""
    locked = dict(re.findall(r'(?m)^name = "(.+)"\s+version = "(.+)"', project.text("uv.lock")))
    versions = {each.name: each.project.version for each in pyprojects if each.project}
    is_behind = any(version and locked.get(name, version) != version for name, version in versions.items())
    return "--frozen" if is_behind else "--locked"


def poetry(project: Project, pyproject: Pyproject, in_ci: Sequence[Command]) -> Installer:
    words = _words(in_ci, r"poetry (?:install|sync)\b")
    optional = [name for name in pyproject.groups if pyproject.setting("poetry", "group", name, "optional")]
    groups = _chosen(optional, words, "--all-groups", "--with", "--only")
    groups += [] if words else [name for name in _FOR_TESTS if name in optional]
    extras = _chosen(list(pyproject.extras), words, "--all-extras", "--extras", "-E")
    extras += [] if words else [name for name in _FOR_TESTS if name in pyproject.extras]
    options = [*_options("--with", groups, ()), *_options("--extras", extras, ())]
    has_root = "--no-root" not in words and pyproject.setting("poetry", "package-mode") is not False
    reads = ("pyproject.toml", "poetry.lock", "poetry.toml", "LICEN[CS]E*")  # it opens `license.file`
    unasked = [name for name in pyproject.groups if name not in optional]
    # Poetry 2 made `poetry lock` keep the versions that are locked, which the builder's install relies on.
    add_poetry = "pip install --quiet 'poetry>=2'"
    return Installer(
        name="Poetry",
        install=(shlex.join(["poetry", "install", "--no-root", *options]),),
        reads=reads if pyproject.names_its_needs else (),
        setup=("poetry install --only-root",) if has_root else (),
        installed=pyproject.installs([*unasked, *groups], extras),
        add="poetry run pip install -q",
        launcher="poetry run ",
        env={"POETRY_VIRTUALENVS_IN_PROJECT": "true"},  # otherwise it is found by the tree's path
        steps=(_setup_python(project), f"- run: {add_poetry}"),
        script=(add_poetry,),
    )


def pip(project: Project, pyproject: Pyproject, in_ci: Sequence[Command]) -> Installer:
    words = _words(in_ci, r".*\bpip3? install\b")
    legacy = project.text("setup.py", "setup.cfg")
    legacy_extras = re.findall(r"""(\w+)['"]?\s*[:=]""", legacy.partition("extras_require")[2])
    named = re.findall(r"(?:^| )\.\[([\w, -]+)\]", unquoted(" ".join(words)))
    extras = list(once(re.findall(r"[\w-]+", " ".join(named))))
    groups = _chosen(pyproject.groups, words, "--all-groups", "--group")
    lists = project.having(*(path.removeprefix("./") for path in values_of(words, "-r", "--requirement")))
    if not (extras or groups or lists):
        extras = [name for name in _FOR_TESTS if name in (*pyproject.extras, *legacy_extras)][:1]
        groups = [name for name in _FOR_TESTS if name in pyproject.dependency_groups][:1]
        for_tests = project.having(*(form.format(name) for name in _FOR_TESTS for form in _REQUIREMENTS))
        lists = [*project.having("requirements.txt"), *for_tests[:1]]
    is_package = pyproject.project or pyproject.build_system or project.having("setup.py")
    itself = shlex.join(["-e", f".[{','.join(extras)}]" if extras else "."])
    by_name = _by_name(in_ci)
    wanted = [*_options("-r", lists, ()), *_options("--group", groups, ()), *by_name]
    wanted += [] if "pytest" in map(package_name, by_name) else ["pytest"]
    # An old one knows neither --group nor all that a list can hold.
    start = ["python3 -m venv .venv", *([f"{_PIP} 'pip>=25.1'"] if groups or lists else [])]
    others, reads = f"{_PIP} {shlex.join(wanted)}", _read_by_pip(project, pyproject, lists)
    install, setup = [others], [f"{_PIP} {itself}"] if is_package else []
    if reads and (export := _export(project, pyproject, extras)):
        install, setup = [export, f"{others} -r .venv/needs.txt"], [f"{_PIP} --no-deps -e ."]
    # A token needs `install_from`, and pip refuses an editable project beside a list that has it.
    elif is_package and not _TOKEN_OR_ITSELF.search(project.text(*lists)):
        install, setup, reads = [f"{_PIP} {itself} {shlex.join(wanted)}"], [], ()
    listed = [*project.text(*lists).splitlines(), *by_name, "pytest"]
    has_commands = re.search(r"console_scripts|\.scripts\]", legacy + project.text("pyproject.toml"))
    return Installer(
        name="pip",
        install=(*start, *install),
        reads=reads,
        setup=tuple(setup),
        installed=pyproject.installs(groups, extras) | set(map(package_name, listed)),
        add=_PIP,
        launcher=". .venv/bin/activate && " if has_commands else ".venv/bin/",
        steps=(_setup_python(project),),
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
    python = project.text(".python-version") or project.ci_versions.get("python", "")
    needs_itself = pyproject.name in pyproject.installs((), extras)  # as with the extra `all = ["x[test]"]`
    lacks_tomllib = re.match(r"3\.(?:\d|10)\b", python)
    if not pyproject.project or project.having("setup.py") or needs_itself or lacks_tomllib:
        return ""
    more = "".join(f", *p['optional-dependencies']['{name}']" for name in extras if name in pyproject.extras)
    load = "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']"
    return f""".venv/bin/python -c "{load}; print(*p.get('dependencies', []){more}, sep='\\n')" > .venv/needs.txt"""


def _words(commands: Sequence[Command], pattern: str) -> Strings:
    return tuple(word for each in commands if re.match(pattern, each.text) for word in each.words)


def _chosen(known: Sequence[str], words: Strings, all_of_them: str, *options: str) -> list[str]:
    asked = re.split("[ ,]", " ".join(values_of(words, *options)))
    return [name for name in known if name in asked or all_of_them in words]


def _options(option: str, names: Sequence[str], words: Strings) -> list[str]:
    all_of_them = f"--all-{option.lstrip('-')}s"
    if all_of_them in words:
        return [all_of_them]
    return [word for name in once(names) for word in (option, name)]


def _installs(pyprojects: Sequence[Pyproject], groups: Sequence[str], extras: Sequence[str]) -> set[str]:
    return {name for each in pyprojects for name in each.installs(groups, extras)}


def _by_name(commands: Sequence[Command]) -> list[str]:
    """As in `pip install pytest-cov 'django<6'`."""
    found: dict[str, str] = {}
    for command in commands:
        if re.search(r"\bpip3? install\b", command.text) and "install" in command.words:
            words = command.words[command.words.index("install") :]
            for before, word in zip(words, map(unquoted, words[1:]), strict=False):
                is_a_package = re.fullmatch(r"\w[\w-]*(?:\[[\w,-]+\])?(?:[<>=~!][\w.<>=!,*]+)?", word)
                if is_a_package and not _TAKES_A_VALUE.fullmatch(before):
                    found.setdefault(package_name(word), word)
    unwanted = (*_MAKE_ENVIRONMENTS, *_FOR_CI_ALONE)
    return [word for name, word in found.items() if name not in unwanted and not name.startswith("tox-")]


def _setup_python(project: Project) -> str:
    if project.having(".python-version"):
        return f"{_SETUP_PYTHON}python-version-file: {in_quotes(project.from_root('.python-version'))}"
    return f"{_SETUP_PYTHON}python-version: {in_quotes(project.ci_versions.get('python', '3.x'))}"
