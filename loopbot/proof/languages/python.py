"""Python projects, with uv or with pip. pytest runs unittest's tests too, and writes JUnit XML."""

import re
import shlex

import msgspec
from msgspec import Struct, field

from loopbot.proof.languages.project import Project, Stack, unreadable

_SETUP_UV = "- uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1"
_SETUP_PYTHON = """\
- uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
  with:
    """
_PYTEST = "-m pytest -q --junitxml={report}"
# Best first: `dev` often holds far more than the tests need.
_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)


class _Metadata(Struct):
    dependencies: list[str] = []
    extras: dict[str, list[str]] = field(default={}, name="optional-dependencies")


class _Pyproject(Struct, rename="kebab"):
    project: _Metadata | None = None
    build_system: dict[str, object] = {}
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: dict[str, object] = {}

    @property
    def extras(self) -> dict[str, list[str]]:
        return self.project.extras if self.project else {}


def detect(project: Project) -> Stack | None:
    if not (_has_usual_tests(project) or project.having("pyproject.toml", "setup.py", "requirements.txt")):
        return None
    try:
        pyproject = msgspec.convert(project.toml("pyproject.toml"), _Pyproject)
    except msgspec.ValidationError as error:
        raise unreadable("pyproject.toml", error) from None
    uses_uv = project.having("uv.lock") or (pyproject.project and "uv" in pyproject.tool)
    return _uv(project, pyproject) if uses_uv else _pip(project, pyproject)


def _uv(project: Project, pyproject: _Pyproject) -> Stack:
    groups = [name for name in _FOR_TESTS if name in pyproject.dependency_groups]
    extras = [name for name in _FOR_TESTS if name in pyproject.extras]
    options = [
        *(f"--group {name}" for name in groups if name != "dev"),  # uv installs that one unasked
        *(f"--extra {name}" for name in extras),
    ]
    installed = str(
        [
            *(pyproject.dependency_groups[name] for name in groups),
            *(pyproject.extras[name] for name in extras),
            pyproject.tool.get("uv"),
        ]
    )
    add_pytest = () if _names("pytest", installed) else ("uv pip install pytest",)
    # Gates are offline, and a plain `uv run` would sync again.
    pytest = f"uv run --no-sync python {_PYTEST}"
    return Stack(
        name="uv",
        sources=(".py",),
        setup=(" ".join(["uv sync", *options]), *add_pytest),
        v0=("uv run --no-sync ruff check .",) if _lints(project, pyproject, installed) else (),
        v1=(_whole_suite(pytest, project),),
        focused=pytest + " {tests}",
        steps=(_SETUP_UV,),
        script=("pip install --quiet uv",),
    )


def _pip(project: Project, pyproject: _Pyproject) -> Stack:
    legacy = project.text("setup.py", "setup.cfg")
    legacy_extras = re.findall(r"""(\w+)['"]?\s*[:=]""", legacy.partition("extras_require")[2])
    extra = next((name for name in _FOR_TESTS if name in (*pyproject.extras, *legacy_extras)), "")
    group = next((name for name in _FOR_TESTS if name in pyproject.dependency_groups), "")
    for_tests = project.having(*(form.format(name) for name in _FOR_TESTS for form in _REQUIREMENTS))
    lists = [*project.having("requirements.txt"), *for_tests[:1]]
    is_package = pyproject.project or pyproject.build_system or project.having("setup.py")
    wanted = [
        *(["-e", f".[{extra}]" if extra else "."] if is_package else []),
        *(word for path in lists for word in ("-r", path)),
        *(["--group", group] if group else []),
        "pytest",
    ]
    installed = str([pyproject.extras.get(extra), pyproject.dependency_groups.get(group)])
    has_commands = re.search(r"console_scripts|\.scripts\]", legacy + project.text("pyproject.toml"))
    python = ". .venv/bin/activate && python" if has_commands else ".venv/bin/python"
    pytest = f"{python} {_PYTEST}"
    pinned = project.having(".python-version")
    return Stack(
        name="pip",
        sources=(".py",),
        setup=(
            "python3 -m venv .venv",
            *([".venv/bin/pip install -q 'pip>=25.1'"] if group else []),  # the first with --group
            f".venv/bin/pip install -q {shlex.join(wanted)}",
        ),
        v0=(".venv/bin/ruff check .",) if _lints(project, pyproject, installed) else (),
        v1=(_whole_suite(pytest, project),),
        focused=pytest + " {tests}",
        steps=(
            _SETUP_PYTHON + ("python-version-file: .python-version" if pinned else 'python-version: "3.x"'),
        ),
    )


def _has_usual_tests(project: Project) -> bool:
    return any(re.search(r"(^|/)test_\w*\.py$|_test\.py$", path) for path in project.files)


def _whole_suite(pytest: str, project: Project) -> str:
    """pytest does not find a lone test.py by itself."""
    return " ".join([pytest, *([] if _has_usual_tests(project) else project.having("test.py", "tests.py"))])


def _names(package: str, requirements: str) -> bool:
    return bool(re.search(rf"""['"]{package}\b""", requirements))


def _lints(project: Project, pyproject: _Pyproject, installed: str) -> bool:
    is_set_up = "ruff" in pyproject.tool or project.having("ruff.toml", ".ruff.toml")
    return bool(is_set_up) and _names("ruff", installed)
