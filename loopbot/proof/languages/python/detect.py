"""For `init`: a Python project's commands. pytest runs unittest's tests too, and writes JUnit XML."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from loopbot.core.settings.config import Gates, Package, Strings
from loopbot.proof.languages.project import Project, Stack, once
from loopbot.proof.languages.python import django, installers, usage
from loopbot.proof.languages.python.installers import Installer
from loopbot.proof.languages.python.pyproject import Pyproject, package_name, read_pyproject

_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
_PLUGINS = {  # by what shows, in pytest's settings, that one is needed
    "--cov[= ]": "pytest-cov",
    r"addopts.*[ \"']-n ?(?:auto|\d)": "pytest-xdist",
    "asyncio_mode": "pytest-asyncio",
}


def find_stack(project: Project) -> Stack | None:
    nested = [each for each in project.folders_with(*_MANIFESTS) if not re.match(r"test(s|ing)?\b", each)]
    has_own_tests = _has_usual_tests(project.outside(nested))
    if not (project.having(*_MANIFESTS) or has_own_tests):
        return None
    root = read_pyproject(project)
    globs, excluded = root.names("uv", "workspace", "members"), root.names("uv", "workspace", "exclude")
    members = project.members("pyproject.toml", globs, excluded)
    pyprojects = {".": root} | {folder: read_pyproject(project.at(folder)) for folder in members}
    installer = _installer(project, pyprojects)

    # Where CI runs pytest once from the root, the members' tests may rely on that.
    runs_from_root = usage.pytest_runs(project) or root.setting("pytest", "ini_options", "testpaths")
    tested = [] if runs_from_root else [each for each in members if _has_usual_tests(project.at(each).files)]
    if runs_from_root or project.having("test.py", "tests.py", "manage.py"):
        has_own_tests = True
    apart = [each for each in nested if each not in members and _has_usual_tests(project.at(each).files)]
    packages = {}
    for folder, pyproject in pyprojects.items():
        has_a_suite = folder in tested or (folder == "." and (has_own_tests or not tested))
        left_out = [*tested, *apart] if folder == "." and not runs_from_root else []
        v1, focused = _pytest(project.at(folder), installer, left_out) if has_a_suite else ((), "")
        v0 = tuple(installer.launcher + check for check in _checks(project.at(folder), pyproject, installer))
        packages[folder] = Package(Gates(v0, v1), focused, _needs(pyproject, pyprojects))
    top = packages.pop(".")
    covered = [check for check in top.gates.v0 if check.endswith(" .")]  # a run on `.` covers the members
    for folder, package in packages.items():
        own = tuple(check for check in package.gates.v0 if check not in covered)
        packages[folder] = replace(package, gates=replace(package.gates, v0=own))
    return Stack(
        name=installer.name,
        has_tests=has_own_tests or bool(tested),
        install=(*installer.install, *_missing_tools(project, pyprojects, installer)),
        install_from=installer.reads,
        install_env=once(re.findall(r"\$\{([A-Z_][A-Z\d_]*)\}", project.text("requirements.txt"))),
        setup=installer.setup,
        env=installer.env,
        v0=top.gates.v0,
        v1=top.gates.v1,
        focused=top.focused,
        packages=packages,
        launcher=installer.launcher,
        steps=installer.steps,
        script=installer.script,
    )


def _installer(project: Project, pyprojects: Mapping[str, Pyproject]) -> Installer:
    """It follows the first job that runs the tests, and those whose linters become gates."""
    root, folders = pyprojects["."], [project.at(folder) for folder in pyprojects]
    jobs = {run.job for each in folders for run in (*usage.test_runs(each)[:1], *usage.checks(each))}
    in_ci = [command for each in folders for command in each.commands if command.job in jobs]
    if project.having("uv.lock") or len(pyprojects) > 1:
        return installers.uv(project, list(pyprojects.values()), in_ci)
    if project.having("poetry.lock") or "poetry" in root.tool:
        return installers.poetry(project, root, in_ci)
    if root.project and ("uv" in root.tool or any(each.text.startswith("uv sync") for each in in_ci)):
        return installers.uv(project, [root], in_ci)
    return installers.pip(project, root, in_ci)


def _pytest(project: Project, installer: Installer, left_out: list[str]) -> tuple[Strings, str]:
    """The v1 gates and the focused command."""
    arguments = usage.pytest_arguments(project)
    settings = project.text(*_PYTEST_SETTINGS)
    addopts = " ".join(re.findall(r"(?m)^addopts\b.*(?:\n[ \t]+.*)*", settings))
    options = [*arguments.options, *_django_options(project, installer)]
    pytest = " ".join([f"{installer.launcher}python -m pytest -q --junitxml={{report}}", *options])
    selection = [*arguments.selection, *(f"--ignore={shlex.quote(folder)}" for folder in left_out)]
    has_djangos = "--ds=" in pytest and any(re.search(r"(^|/)test\w*\.py$", path) for path in project.files)
    if not (selection or has_djangos or _has_usual_tests(project.files)):  # pytest finds no lone test.py
        selection = project.having("test.py", "tests.py") or _oddly_named_tests(project)
    few_tests = " --no-cov" if "--cov" in addopts else ""  # they would miss any threshold
    return (" ".join([pytest, *selection]),), pytest + few_tests + " {tests}"


def _oddly_named_tests(project: Project) -> list[str]:
    """As unittest allows: tests/cache.py, which a script or tests/__init__.py gathers."""
    inside = [path for path in project.files if re.search(r"(?:^|/)tests?/\w+\.py$", path)]
    with_tests = [path for path in inside if re.search(r"(?m)^\s*def test", project.text(path))]
    folders = set(map(posixpath.dirname, with_tests))
    return ["-o 'python_files=[a-z]*.py'", *map(shlex.quote, sorted(folders))] if folders else []


def _django_options(project: Project, installer: Installer) -> list[str]:
    return [] if "pytest-django" in installer.installed else django.pytest_options(project)


def _checks(project: Project, pyproject: Pyproject, installer: Installer) -> Strings:
    if in_ci := usage.checks(project):
        return once(command.text for command in in_ci)
    has_ruff = "ruff" in pyproject.tool or project.having("ruff.toml", ".ruff.toml")
    fixes = " --no-fix" if pyproject.setting("ruff", "fix") else ""
    return (f"ruff check{fixes} .",) if has_ruff and "ruff" in installer.installed else ()


def _missing_tools(project: Project, folders: Iterable[str], installer: Installer) -> Strings:
    tools = ["pytest"]
    for each in map(project.at, folders):
        tools += [command.words[0] for command in usage.checks(each)]
        tools += ["pytest-django"] if _django_options(each, installer) else []
        settings = "" if project.having("uv.lock", "poetry.lock") else each.text(*_PYTEST_SETTINGS)
        tools += [plugin for sign, plugin in _PLUGINS.items() if re.search(sign, settings)]
    by_a_plugin = {"pytest" for name in installer.installed if name.startswith("pytest-")}
    missing = [tool for tool in once(tools) if tool not in installer.installed | by_a_plugin]
    pinned = [tool + _pin(project, tool) for tool in missing]
    return (f"{installer.add} {shlex.join(pinned)}",) if missing else ()


def _pin(project: Project, tool: str) -> str:
    """The version that the project names anywhere. A newer linter would find new faults in old code."""
    lists = sorted(path for path in project.files if re.search(r"(?:requirements|constraints).*\.txt$", path))
    listed = rf"""(?mi)(?:^|["' ]){tool} ?== ?(\d[\w.]*)"""
    as_a_hook = rf"""repo: \S*/(?:mirrors-)?{tool}(?:-pre-commit(?:-mirror)?)?(?:\.git)?\s+rev: ["']?v?(\d+\.[\d.]+)\b"""
    found = re.search(listed, project.text(*lists, "pyproject.toml", "tox.ini"))
    found = found or re.search(as_a_hook, project.text(".pre-commit-config.yaml"))
    return f"=={found[1]}" if found else ""


def _needs(pyproject: Pyproject, workspace: Mapping[str, Pyproject]) -> Strings:
    sources = map(package_name, pyproject.names("uv", "sources"))  # all there is, if the rest is dynamic
    names = {*pyproject.installs(pyproject.groups, pyproject.extras), *sources} - {pyproject.name}
    return tuple(folder for folder, other in workspace.items() if other.name in names)


def _has_usual_tests(files: Iterable[str]) -> bool:
    return any(re.search(r"(^|/)test_\w*\.py$|_test\.py$", path) for path in files)
