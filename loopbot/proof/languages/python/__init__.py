"""Python, with pytest, unittest or Django's runner."""

import posixpath
import re
import sys
from pathlib import Path

from loopbot.proof.change import File, text_of
from loopbot.proof.identity import without_parameters
from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.languages.language import SAYS_TEST, Helper, Language, Trick
from loopbot.proof.languages.probing import Probing
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_HELPER = Path(__file__).with_name("leave_out.py")
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_LISTS_FOR_PIP = ("*requirements*.txt", "**/requirements/*.txt", "constraints*.txt")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "ruff", "mypy", "coverage"} | sys.stdlib_module_names
_CANARY = """

import unittest as _{name}
class Test_{name}(_{name}.TestCase):
    def test_{name}_a(self): self.assertEqual(1, 2)
"""
_MORE_CANARIES = """\
    def test_{name}_b(self): self.assertTrue(False)
def test_{name}_c(): assert 1 == 2
"""

_GRAMMAR = Grammar(
    name="python",
    comment="#",
    inert=(
        *("comment", "line_continuation", "type", "type_alias_statement", "type_parameter"),
        *("import_statement", "import_from_statement", "future_import_statement"),
    ),
    inert_statement=r"""(?s)[rRuU]?(\"\"\"|\'\'\'|"[^"\n]*"$|'[^'\n]*'$)"""
    r"|\.\.\.$|pass$|raise NotImplementedError\b|__(all|slots|version)__\b|if (\w+\.)?TYPE_CHECKING:"
    r"|\w+ = [\w.]*get_?[lL]ogger\("
    r"|[\w.]*?\b_?(?i:log|logger|logging)\.(debug|info|warn|warning|error|exception|critical|log)\(",
    indented=("block",),
    branches=("if_statement", "elif_clause", "conditional_expression", "if_clause"),
    loops=("while_statement",),
    statements=(
        *("expression_statement", "raise_statement", "delete_statement"),
        *("break_statement", "continue_statement"),
    ),
    complaints=("raise_statement", "assert_statement"),
    true="(True)",
    false="(False)",
    dropped="pass",
    other_result={".*? = None": "", ".*? = True": "False", ".*? = False": "True", ".*": "None"},
)

# It keeps its own hold on each function, since a test may replace those of `os`, and the file may hide a built-in.
_PROBE = """\
def $name():  # pragma: no cover
    import os, sys
    variables, open, write, close = os.environ._data, os.open, os.write, os.close
    flags, last, said = os.O_WRONLY | os.O_APPEND, {}, {}
    def probe(number):
        test = variables.get(b"PYTEST_CURRENT_TEST", b"")
        if last.get(number) is test:
            return
        last[number], file = test, test.partition(b"::")[0]
        if (number, file) not in said:
            said[number, file] = True
            frame, callers = not file and sys._getframe(), {}
            while frame:
                callers[frame.f_code.co_filename.encode(errors="replace")] = True
                frame = frame.f_back
            try:
                log = open($log, flags)
                write(log, b"%d %s\\n" % (number, file or b" ".join(each for each in callers if b"test" in each)))
                close(log)
            except Exception:
                pass
    return probe
$name = $name()
$name($on_load)"""
_PROBING = Probing(
    blocks=("module", "block"),
    statement=".*_statement",
    functions=("lambda", "function_definition"),
    preamble=r"""[(\s]*[rRuU]?["']|from __future__""",
    head=_PROBE,
)


class Python(Language):
    name = "Python"
    suffixes = (".py",)
    toolchain = Toolchain(
        homes={"PYENV_ROOT": ".pyenv"},
        parts={"pyvenv.cfg": ("pyvenv.cfg",)},
        helpers=[Path(__file__).with_name("unit.py")],
        variables=("PYENV_VERSION",),
        certificates=("PIP_CERT", "REQUESTS_CA_BUNDLE"),
        indexes=("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL"),
        lookups={
            r"\buv (sync|pip)\b(?!.*(index| -i ))": "echo pip | uv pip compile --no-cache -",
            r"(?<!uv )\bpip3? install\b(?!.*(index| -i ))": "python3 -m pip download --no-cache-dir --no-deps pip",
        },
        package_pages={
            r"pip|uv|poetry|pdm": r"(/[\w.-]+)*/(project|pypi|simple)/[\w.-]+(/\d[\w.!+-]*)?(/json)?/?"
        },
        litter=("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
        bytecode=(".*/__pycache__",),
        download_caches=(  # not what uv has built from a folder, which it knows again by a file's time alone
            r"home/\.cache/(pip|pypoetry/(cache|artifacts))",
            r"home/\.cache/uv/((wheels|archive|simple)-v\d+|sdists-v\d+/(pypi|index))",
        ),
        without_mounts={
            "PYTHONPATH": "{tree}/src:{tree}",  # outranks an editable install of the checkout
            "UV_NO_SYSTEM_CONFIG": "1",
        },
    )
    tests = ("test_*.py", "*_test.py", "test.py", "tests.py", "conftest.py")
    runnable = ("test*.py", "*_test.py")
    steering = (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py"),
        *("setup.cfg", "/setup.py", "requirements*.txt", "uv.toml", ".python-version", ".venv/"),
        *("ruff.toml", ".ruff.toml", "mypy.ini", ".flake8", ".coveragerc"),
        *("sitecustomize.py", "usercustomize.py", "*.pth", "*.pyc", "*.dist-info/", "*.egg-info/"),
    )
    requirements = (*_LISTS_FOR_PIP, "setup.py", "setup.cfg")
    install_settings = ("uv.toml", "poetry.toml", ".python-version")
    unlock = {
        r"(\buv sync\b[^;&|\n]*?) --(?:locked|frozen)\b": r"\1",
        r"\bpoetry install": "poetry lock && poetry install",
    }
    manifests = {"pyproject.toml": _LOCK_FILES, "Pipfile": ("Pipfile.lock",)}
    interpreters = (r"python[\d.]*",)
    not_installed = (": No module named pytest$", "pytest.*: unrecognized argument", "Error importing plugin")
    leave_out_helper = Helper(_HELPER, "conftest.py", "PYTEST_ADDOPTS", "'--confcutdir={folder}'")
    no_tests_exit = 5
    grammar, probing = _GRAMMAR, _PROBING
    crash = r"(?s)\A(?!.*(AssertionError|(?m:^(E +)?assert )|\bFailed: ))"
    raised_in = r'(?s).*(?:\n|File ")([^\s"]+\.py)(?::\d+:|", line)'
    installed = r"/(?P<name>[\w.]+)-(?P<version>\d[\w.!+]*)\.dist-info/METADATA"
    declarations = ("*.pyi", "py.typed", "MANIFEST.in")
    first_failure = {r"(\bpytest\b[^;&|\n]*) (--junit-?xml\b)": r"\1 -x --tb=line \2"}
    runner = r"pytest|unit\.py"
    test_filter = " -k| -m (?!pytest|unittest)|pattern|--tag"
    test_name = test_title = r"(?m)^[ \t]*(?:async )?def (test\w*)"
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
        from loopbot.proof.languages.python.detect import find_stack  # only `init` needs it

        return find_stack(project)

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        return file.new + (_CANARY if briefly else _CANARY + _MORE_CANARIES).format(name=name).encode()

    def failing_on_load(self, source: bytes) -> bytes:
        """Last, where linters allow it, but before a script's end. No `except Exception` catches it."""
        code, guard, script = source.partition(b"\nif __name__")
        return code + b'\n\nraise BaseException("loaded")\n' + guard + script

    def shadows_a_runner(self, path: str) -> bool:
        """`python -m pytest` imports a top-level pytest.py or unittest/ ahead of the real one."""
        found = re.fullmatch(r"(?:src/)?(\w+)(?:\.py|/__(?:init|main)__\.py)", path)
        return bool(found and found[1] in _RUNNER_MODULES and found[1] != "test")

    def defines(self, path: str, source: str, test: str) -> bool:
        return _module(path.removesuffix("/__init__.py")) in re.split(r"[.:/]", without_parameters(test))

    def display(self, path: str, test: str) -> str | None:
        """The report says tests.test_slug::test_x, and users say tests/test_slug.py::test_x."""
        owner, _, name = test.partition("::")
        module = path.removesuffix(".py").replace("/", ".")
        if not name or not (owner + ".").startswith(module + "."):
            return None
        classes = filter(None, owner.removeprefix(module).split("."))
        return "::".join([path, *classes, name])

    def importers(self, files: list[File], path: str) -> set[str]:
        pattern = re.compile(rf"(?m)^(from|import) (.*[ .,])?{re.escape(_module(path))}([ .,]|\r?$)")
        return {_module(file.path) for file in files if pattern.search(text_of(file.new))}

    def has_doctest(self, file: File, test: str) -> bool:
        return b">>>" in file.old and self.defines(file.path, "", test)


def _module(path: str) -> str:
    return posixpath.basename(path).removesuffix(".py")
