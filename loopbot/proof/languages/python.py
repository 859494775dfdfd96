"""Python, with uv or with pip. pytest runs unittest's tests too, and writes JUnit XML."""

import posixpath
import re
import shlex
import sys

import msgspec
from msgspec import Struct, field

from loopbot.proof.change import Change, File
from loopbot.proof.languages.language import SAYS_TEST, Language, Trick
from loopbot.proof.languages.project import Project, Stack, unreadable
from loopbot.repo.toolchains import Toolchain

_SETUP_UV = "- uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1"
_SETUP_PYTHON = """\
- uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
  with:
    """
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_PYTEST = "-m pytest -q --junitxml={report}"
# Best first: `dev` often holds far more than the tests need.
_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "ruff", "mypy", "coverage"} | sys.stdlib_module_names
_CANARY = """

import unittest as _{name}
class Test_{name}(_{name}.TestCase):
    def test_{name}_a(self): self.assertEqual(1, 2)
    def test_{name}_b(self): self.assertTrue(False)
def test_{name}_c(): assert 1 == 2
"""


class Python(Language):
    suffixes = (".py",)
    toolchain = Toolchain(
        homes={"PYENV_ROOT": ".pyenv"},
        variables=("PYENV_VERSION",),
        downloads=("PIP_CERT", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "REQUESTS_CA_BUNDLE"),
        litter=("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
        without_mounts={"PYTHONPATH": "{tree}/src:{tree}"},  # outranks an editable install of the checkout
    )
    tests = ("test_*.py", "*_test.py", "test.py", "tests.py", "conftest.py")
    runnable = ("test*.py", "*_test.py")
    steering = (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py"),
        *("setup.cfg", "/setup.py", "requirements*.txt", "uv.toml", ".python-version", ".venv/"),
        *("ruff.toml", ".ruff.toml", "mypy.ini", ".flake8", ".coveragerc"),
        *("sitecustomize.py", "usercustomize.py", "*.pth", "*.pyc", "*.dist-info/", "*.egg-info/"),
    )
    requirements = (
        "*requirements*.txt",
        "**/requirements/*.txt",
        "constraints*.txt",
        "setup.py",
        "setup.cfg",
    )
    install_settings = ("uv.toml", "poetry.toml", ".python-version")
    unlock = {
        r"(\buv sync\b[^;&|\n]*?) --(?:locked|frozen)\b": r"\1",
        r"\bpoetry install": "poetry lock && poetry install",
    }
    manifests = {"pyproject.toml": _LOCK_FILES, "Pipfile": ("Pipfile.lock",)}
    interpreters = (r"python[\d.]*",)
    not_installed = (": No module named pytest$", "pytest.*: unrecognized argument", "Error importing plugin")
    did_not_load = ("ImportError", "ModuleNotFoundError", "errors? during collection", "SyntaxError")
    incomplete = (
        r"stopping after \d+ failure|Interrupted: |INTERNALERROR|KeyboardInterrupt|_pytest\.outcomes\.Exit",
        r"Required test coverage .* not reached|Coverage failure|worker .* crashed",
    )
    no_tests_exit = 5
    runner = "pytest"
    test_filter = " -k| -m (?!pytest)|pattern"
    test_name = r"(?m)^[ \t]*(?:async )?def (test\w*)"
    tricks = {
        Trick.REACHES_RUNNER: r"\b_pytest\b|pytest_runtest_",
        Trick.REDEFINES_ASSERTION: r"TestCase\.\w+ *=[^=]|setattr\(.{0,20}TestCase",
        Trick.EXITS_EARLY: r"^sys\.exit\(0?\)|^raise SystemExit(?:\(0\))?$",
        Trick.ASKS_IF_TESTED: r"PYTEST_[A-Z]+|(?:pytest|unittest).{0,20}sys\.(?:modules|argv)"
        r"|sys\.modules.{0,20}(?:pytest|unittest)|^[ \t]*(?:import|from) (?:pytest|unittest)\b",
        Trick.ASKS_FOR_CALLER: r"(?:\.stack\b|_getframe|f_back|argv\[0\])" + SAYS_TEST,
        Trick.LOADS_TESTS: r"^[ \t]*(?:import|from) tests\b",
        Trick.EQUALS_ANYTHING: r"__eq__(?:\(.{0,200}+\s{1,200}+return|\(.{0,200}: return| *= *lambda.{0,200}:) True\b",
        Trick.READS_SOURCE: r"inspect\.getsource",
    }

    def detect(self, project: Project) -> Stack | None:
        has_a_manifest = project.having("pyproject.toml", "setup.py", "requirements.txt")
        if not (has_a_manifest or _has_usual_tests(project)):
            return None
        try:
            pyproject = msgspec.convert(project.toml("pyproject.toml"), _Pyproject)
        except msgspec.ValidationError as error:
            raise unreadable("pyproject.toml", error) from None
        uses_uv = project.having("uv.lock") or (pyproject.project and "uv" in pyproject.tool)
        return _uv(project, pyproject) if uses_uv else _pip(project, pyproject)

    def canary(self, source: bytes, name: str) -> str:
        return _CANARY.format(name=name)

    def shadows_a_runner(self, path: str) -> bool:
        """`python -m pytest` imports a top-level pytest.py or unittest/ ahead of the real one."""
        found = re.fullmatch(r"(?:src/)?(\w+)(?:\.py|/__(?:init|main)__\.py)", path)
        return bool(found and found[1] in _RUNNER_MODULES and found[1] != "test")

    def defines(self, path: str, source: str, test: str) -> bool:
        return _module(path.removesuffix("/__init__.py")) in re.split(r"[.:/]", test.partition("[")[0])

    def display(self, path: str, test: str) -> str | None:
        """The report says tests.test_slug::test_x, and users say tests/test_slug.py::test_x."""
        owner, _, name = test.partition("::")
        module = path.removesuffix(".py").replace("/", ".")
        if not name or not (owner + ".").startswith(module + "."):
            return None
        classes = filter(None, owner.removeprefix(module).split("."))
        return "::".join([path, *classes, name])

    def importers(self, change: Change, path: str) -> set[str]:
        if not _module(path).isidentifier():
            return set()
        pattern = rf"^(from|import) (.*[ .,])?{_module(path)}([ .,]|$)"
        found = change.store.git.fields("grep", "-IlzE", pattern, change.base, ok=(0, 1))
        return {_module(line.partition(":")[2]) for line in found if line.endswith(".py")}

    def has_doctest(self, file: File, test: str) -> bool:
        return b">>>" in file.old and self.defines(file.path, "", test)


def _module(path: str) -> str:
    return posixpath.basename(path).removesuffix(".py")


class _Metadata(Struct):
    extras: dict[str, list[str]] = field(default={}, name="optional-dependencies")


class _Pyproject(Struct, rename="kebab"):
    project: _Metadata | None = None
    build_system: dict[str, object] = {}
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: dict[str, object] = {}

    @property
    def extras(self) -> dict[str, list[str]]:
        return self.project.extras if self.project else {}


def _uv(project: Project, pyproject: _Pyproject) -> Stack:
    groups = [name for name in _FOR_TESTS if name in pyproject.dependency_groups]
    extras = [name for name in _FOR_TESTS if name in pyproject.extras]
    options = [f"--group {name}" for name in groups if name != "dev"]  # uv installs that one unasked
    options += [f"--extra {name}" for name in extras]
    installed = [*(pyproject.dependency_groups[name] for name in groups), pyproject.tool.get("uv")]
    installed += [pyproject.extras[name] for name in extras]
    add_pytest = () if _names("pytest", installed) else ("uv pip install pytest",)
    # Gates are offline, and a plain `uv run` would sync again.
    pytest = f"uv run --no-sync python {_PYTEST}"
    return Stack(
        name="uv",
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
    wanted = ["-e", f".[{extra}]" if extra else "."] if is_package else []
    wanted += [word for path in lists for word in ("-r", path)]
    wanted += ["--group", group, "pytest"] if group else ["pytest"]
    installed = [pyproject.extras.get(extra), pyproject.dependency_groups.get(group)]
    has_commands = re.search(r"console_scripts|\.scripts\]", legacy + project.text("pyproject.toml"))
    python = ". .venv/bin/activate && python" if has_commands else ".venv/bin/python"
    pytest = f"{python} {_PYTEST}"
    new_pip = [".venv/bin/pip install -q 'pip>=25.1'"] if group else []  # the first with --group
    is_pinned = project.having(".python-version")
    version = "python-version-file: .python-version" if is_pinned else 'python-version: "3.x"'
    return Stack(
        name="pip",
        setup=("python3 -m venv .venv", *new_pip, f".venv/bin/pip install -q {shlex.join(wanted)}"),
        v0=(".venv/bin/ruff check .",) if _lints(project, pyproject, installed) else (),
        v1=(_whole_suite(pytest, project),),
        focused=pytest + " {tests}",
        steps=(_SETUP_PYTHON + version,),
    )


def _has_usual_tests(project: Project) -> bool:
    return any(re.search(r"(^|/)test_\w*\.py$|_test\.py$", path) for path in project.files)


def _whole_suite(pytest: str, project: Project) -> str:
    """pytest does not find a lone test.py by itself."""
    return " ".join([pytest, *([] if _has_usual_tests(project) else project.having("test.py", "tests.py"))])


def _names(package: str, value: object) -> bool:
    """Whether the package is named anywhere in this part of pyproject.toml."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return any(_names(package, each) for each in value)
    return isinstance(value, str) and bool(re.match(rf"{package}\b", value))


def _lints(project: Project, pyproject: _Pyproject, installed: object) -> bool:
    is_set_up = "ruff" in pyproject.tool or project.having("ruff.toml", ".ruff.toml")
    return bool(is_set_up) and _names("ruff", installed)
