"""For `init`: a Python project's commands."""

import re
import shlex
from collections.abc import Iterable, Mapping

from loopbot.core.settings.config import Gates, Package, Strings
from loopbot.proof.languages.project import Project, Stack, once
from loopbot.proof.languages.python import installers
from loopbot.proof.languages.python.installers import Installer
from loopbot.proof.languages.python.pyproject import Pyproject, package_name, read_pyproject

_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
_UNIT = "python ~/.loopbot/unit.py {report}"


def find_stack(project: Project) -> Stack | None:
    nested = [each for each in project.folders_with(*_MANIFESTS) if not re.match(r"test(s|ing)?\b", each)]
    has_own_tests = bool(_test_files(project.outside(nested)))
    if not (project.having(*_MANIFESTS) or has_own_tests):
        return None
    root = read_pyproject(project)
    globs, excluded = root.names("uv", "workspace", "members"), root.names("uv", "workspace", "exclude")
    members = project.members("pyproject.toml", globs, excluded)
    pyprojects = {".": root} | {folder: read_pyproject(project.at(folder)) for folder in members}
    installer = _installer(project, pyprojects)

    runs_from_root = root.setting("pytest", "ini_options", "testpaths")
    apart = [] if runs_from_root else [each for each in nested if _test_files(project.at(each).files)]
    packages = {}
    for folder in members:
        v1, focused = _suite(project.at(folder), installer, []) if folder in apart else ((), "")
        packages[folder] = Package(Gates((), v1), focused, _needs(pyprojects[folder], pyprojects))
    has_tested_members = any(folder in apart for folder in members)
    v1, focused = _suite(project, installer, apart) if has_own_tests or not has_tested_members else ((), "")
    gates = " ".join([*v1, *(gate for each in packages.values() for gate in each.gates.v1)])
    lacks_pytest = "-m pytest" in gates and not any(name.startswith("pytest") for name in installer.installed)
    return Stack(
        name=installer.name,
        has_tests=has_own_tests or has_tested_members or bool(runs_from_root),
        tools=(installers.python_for(project), *installer.tools),
        install=(*installer.install, *([f"{installer.add} pytest"] if lacks_pytest else [])),
        install_from=installer.reads,
        install_env=once(re.findall(r"\$\{([A-Z_][A-Z\d_]*)\}", project.text("requirements.txt"))),
        setup=installer.setup,
        env=installer.env,
        v0=_ruff(project, root, installer),
        v1=v1,
        focused=focused,
        packages=packages,
    )


def _installer(project: Project, pyprojects: Mapping[str, Pyproject]) -> Installer:
    root = pyprojects["."]
    is_poetrys = project.having("poetry.lock") or "poetry" in root.tool
    if (
        project.having("uv.lock")
        or len(pyprojects) > 1
        or (root.project and "uv" in root.tool and not is_poetrys)
    ):
        return installers.uv(project, list(pyprojects.values()))
    return installers.poetry(project, root) if is_poetrys else installers.pip(project, root)


def _suite(project: Project, installer: Installer, left_out: list[str]) -> tuple[Strings, str]:
    """The v1 gates and the focused command. pytest collects otherwise than the runner that a suite was written for."""
    tests, settings = _test_files(project.outside(left_out)), project.text(*_PYTEST_SETTINGS)
    has_pytest = "pytest" in settings + " ".join(installer.installed) or project.having(
        "pytest.ini", "conftest.py"
    )
    if project.having("manage.py") and not has_pytest:
        django = f"{installer.launcher}{_UNIT} manage.py test --noinput"
        return (django,), django + " {tests}"
    if tests and not has_pytest and all(_is_for_unittest(project.text(path)) for path in tests):
        unittest = f"{installer.launcher}{_UNIT} -m unittest"
        folder = tests[0].rpartition("/")[0]
        is_found = not folder or project.having(f"{folder}/__init__.py")
        return (
            f"{unittest} discover" + ("" if is_found else f" -s {shlex.quote(folder)}"),
        ), unittest + " {tests}"
    pytest = f"{installer.launcher}python -m pytest -q --junitxml={{report}}"
    # A few tests could not meet a coverage threshold.
    few_tests = " --no-cov" if re.search(r"(?m)^addopts\b.*(?:\n[ \t]+.*)*--cov", settings) else ""
    selection = [f"--ignore={shlex.quote(each)}" for each in left_out]
    selection += tests if tests in (["test.py"], ["tests.py"]) else []  # which pytest would not find
    return (" ".join([pytest, *selection]),), pytest + few_tests + " {tests}"


def _is_for_unittest(source: str) -> bool:
    return (
        not re.search(r"(?m)^(?:async )?def test|^class Test\w*:|\bpytest\b", source) and "class " in source
    )


def _ruff(project: Project, pyproject: Pyproject, installer: Installer) -> Strings:
    is_set_up = "ruff" in pyproject.tool or project.having("ruff.toml", ".ruff.toml")
    fixes = " --no-fix" if pyproject.setting("ruff", "fix") else ""
    return (
        (f"{installer.launcher}ruff check{fixes} .",) if is_set_up and "ruff" in installer.installed else ()
    )


def _needs(pyproject: Pyproject, workspace: Mapping[str, Pyproject]) -> Strings:
    sources = map(package_name, pyproject.names("uv", "sources"))  # all there is, if the rest is dynamic
    names = {*pyproject.installs(pyproject.groups, pyproject.extras), *sources} - {pyproject.name}
    return tuple(folder for folder, other in workspace.items() if other.name in names)


def _test_files(files: Iterable[str]) -> list[str]:
    return sorted(path for path in files if re.search(r"(^|/)(test_\w*|tests?|\w+_test)\.py$", path))
