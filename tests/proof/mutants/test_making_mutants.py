"""Which mutants a change gets. Nothing is run here."""

import subprocess

import pytest

from loopbot.core.settings.config import Config
from loopbot.git.checkout import Checkout
from loopbot.git.store import FILE, Blob, Store
from loopbot.proof.change import File, text_of
from loopbot.proof.lines.edited import Edited, is_for_tests
from loopbot.proof.lines.source import Source
from loopbot.proof.mutants.plan import mutants_in


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    subprocess.run(["git", "init", "-q", folder / "checkout"], check=True)
    store = Store(folder / "store", Checkout(folder / "checkout"))

    def make(path, old, new, undoes="every hunk"):
        old, new = (each if isinstance(each, bytes) else each.encode() for each in (old, new))
        file = File(path, store.blob(old, FILE) if old else None, store.blob(new, FILE), old, new, len(new))
        return [
            (each.line, each.change, each.applied_to(text_of(new)))
            for each in mutants_in(Edited(store, file), undoes)
        ]

    return make


# fmt: off
LINES = {
    "python condition": ("a.py", "if a and not b:\n    c()\n", [
        "with `a and not b` never true", "without `c()`", "with `a and not b` always true",
        "without `not b`", "without `a`"]),
    "python result": ("a.py", "def f():\n    return a < b\n", ["returning `None` for `a < b`", "with `<=` in `a < b`"]),
    "python opposite": ("a.py", "x = a is not b\n", ["without `x = a is not b`", "with `is` in `a is not b`"]),
    "python error": ("a.py", "raise E('a' + b)\n", ["without `raise E('a' + b)`"]),
    "comments inside": ("a.py", "if (  # why\n    a\n):\n    return (b  # so\n            if c else d)\n", [
        "with `a` never true", "returning `None` for `(b  # so if c else d)`", "with `c` never true",
        "with `a` always true", "with `c` always true"]),
    "a clamp": ("a.js", "if (a > b) { a = b; }\nconst c = a < b ? a : b;\n", [
        "with `a > b` never true", "with `a < b` never true", "with `a > b` always true", "with `a < b` always true",
        "without `a = b;`"]),
    "go's typed nil": ("a.go", "package p\nfunc f() []byte {\n\treturn []byte(nil)\n}\n", []),
    "java": ("A.java", "class A { int f(int a) {\nif (a < 0) g();\nlog.info(a);\nreturn a;\n} }\n", [
        "with `a < 0` never true", "returning `… + 1` for `a`", "with `a < 0` always true", "with `<=` in `a < 0`",
        "without `g();`"]),
    "kotlin": ("a.kt", "fun f(): Boolean {\nif (a && b) {\ng(h())\n}\nreturn true\n}\n", [
        "with `a && b` never true", "without `g(h())`", "returning `false` for `true`", "with `a && b` always true",
        "without `b`", "without `a`"]),
    "ruby": ("a.rb", "def f\n  logger.info(a)\n  return 1 unless a\n  g(h)\n  k(a)\nend\n", [
        "with `a` never true", "without `g(h)`", "returning `nil` for `k(a)`", "with `a` always true",
        "returning `nil` for `1`"]),
    "php": ("a.php", "<?php\nfunction f(): bool {\nif ($a) { g(); }\nreturn $b;\n}\n", [
        "with `$a` never true", "returning `!…` for `$b`", "with `$a` always true", "without `g();`"]),
    "c++": ("a.cpp", "int f() {\nif (a == 1) g();\nreturn a ? 1 : 2;\n}\n", [
        "with `a == 1` never true", "returning `… + 1` for `a ? 1 : 2`", "with `a == 1` always true",
        "with `a` never true", "without `g();`", "with `a` always true"]),
    "python loop": ("a.py", "while a:\n    break\n", ["with `a` never true", "without `break`"]),
    "javascript": ("a.mjs", "const f = (a) => a ?? 1;\nif (x) throw e;\n", [
        "returning `undefined` for `a ?? 1`", "with `x` never true", "without `?? 1`",
        "with `x` always true", "without `throw e;`"]),
    "typescript": ("a.ts", "function f<T>(a: T): boolean {\n  return <boolean>a || false;\n}\n", [
        "returning `undefined` for `<boolean>a || false`", "without `false`", "without `<boolean>a`"]),
    "tsx": ("a.tsx", "const v = a ? <b>é😀</b> : null;\n", ["with `a` never true", "with `a` always true"]),
    "go": ("a.go", "package p\nfunc f() (int, error) {\n"
           "\tif e := g(); e != nil {\n\t\treturn 0, e\n\t}\n\tn++\n\treturn n, nil\n}\n", [
        "with `e != nil` never true", "returning `nil` for `e`", "without `n++`",
        "returning `… + 1` for `n`", "with `e != nil` always true"]),
    "rust": ("a.rs", "fn f() -> bool {\n    if let Some(a) = b { g(); }\n    x && y\n}\n", [
        "without `g();`", "returning `!…` for `x && y`", "without `y`", "without `x`"]),
}
INERT = {
    "a comment": ("a.py", "x = 1\n", "# why\nx = 1  # so\n"),
    "a docstring": ("a.py", 'def f():\n    """Old."""\n    g()\n', 'def f():\n    """New.\n\n    More."""\n    g()\n'),
    "annotations": ("a.py", "def f(a):\n    x = a\n", "def f(a: int):\n    x: list[int] = a\n"),
    "a result's annotation": ("a.py", "def f(a):\n    g()\n", "def f(a) -> None:\n    g()\n"),
    "logging": ("a.py", "g()\n", "self._logger.debug('%s', a + 1)\ng()\n"),
    "logging at times": ("a.py", "g()\n", "log = logging.getLogger()\nif n < 0:\n    log.debug(n)\ng()\n"),
    "a variable's name": ("a.js", "function f(a) {\n  g(a)\n}\n", "function f(opts) {\n  g(opts)\n}\n"),
    "an import": ("a.py", "g()\n", "import os\ng()\n"),
    "a version": ("a.py", '__version__ = "1"\n', '__version__ = "2"\n'),
    "a formatter's work": ("a.py", "f(a, 'b')\n", 'f(\n    a,\n    "b",\n)\n'),
    "line ends": ("a.py", "if a:\n    g()\n", "if a:\r\n    g()\r\n"),
    "types": ("a.ts", "let a = 1\n", "interface I { a: 1 }\nexport type T = I\nlet a: number = 1;\nconsole.log(a > 1)\n"),
    "go logging": ("a.go", "package p\nfunc f() {\n}\n", 'package p\nfunc f() {\n\tlog.Printf("a") // b\n}\n'),
    "go's hint": ("a.go", "package p\nfunc f() {\n}\n", "package p\nfunc f() {\n\t_ = b[15]\n}\n"),
    "rust's tests": ("a.rs", "fn f() {}\n", "fn f() {}\n#[test]\nfn t() {\n    if a { g(); }\n}\n"),
    "another language's comment": ("a.c", "int a;\n", "/* A\n * b */\nint a;\n\n"),
}
NOT_INERT = {
    "indentation": ("a.py", "if a:\n    g()\nh()\n", "if a:\n    g()\n    h()\n"),
    "a pattern": ("a.js", "const r = /a+/;\n", "const r = /a*/;\n"),
    "an escape": ("a.py", "def f(a='x\\n'): ...\n", "def f(a='y\\n'): ...\n"),
    "a comma in a string": ("a.py", "def f(a=','): ...\n", "def f(a=';'): ...\n"),
    "brackets that group": ("a.py", "def f(x=a + b * c): ...\n", "def f(x=(a + b) * c): ...\n"),
    "a call": ("a.py", "def f(a=g): ...\n", "def f(a=g()): ...\n"),
    "a call that is logged": ("a.py", "g()\n", "if not save():\n    log.error(1)\ng()\n"),
    "an emptied file": ("a.py", "g()\n", ""),
    "another function": ("a.py", "f(1)\nf(2)\n", "g(1)\ng(2)\n"),
    "another variable": ("a.py", "b = 1\n\nf(a, a)\n", "b = 1\n\nf(b, b)\n"),
    "another string": ("a.py", "f('a', 'a')\n", "f('b', 'b')\n"),
    "another keyword": ("a.js", "f(true, true)\n", "f(false, false)\n"),
    "a deletion": ("a.py", "a()\nb()\n", "a()\n"),
    "a directive": ("a.c", "int a;\n", "#define A 1\nint a;\n"),
    "no last line end": ("a.sh", "a\nb", "a\nc"),
    "bytes that are no UTF-8": ("a.py", b"# \xe9\nx = 1\n", b"# \xe9\nx = 2\n"),
}
# fmt: on


@pytest.mark.parametrize(("path", "code", "changes"), LINES.values(), ids=LINES)
@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"]
)
def test_each_line_gets_one_mutant_before_any_gets_two_and_all_parse(made, path, code, changes, saved):
    mutants = made(path, "", saved(code), undoes="no hunk")
    assert [change for _, change, _ in mutants] == changes
    assert all(text != saved(code) and Source(path, text).root for *_, text in mutants)


@pytest.mark.parametrize(("path", "old", "new"), INERT.values(), ids=INERT)
def test_what_has_no_say_in_behaviour_is_left_alone(made, path, old, new):
    assert made(path, old, new) == []


@pytest.mark.parametrize(("path", "old", "new"), NOT_INERT.values(), ids=NOT_INERT)
def test_any_other_hunk_is_undone_to_the_byte(made, path, old, new):
    assert made(path, old, new)[0][2] == (text_of(old) if isinstance(old, bytes) else old)


def test_what_does_not_parse_is_undone_and_the_rest_of_its_file_gets_its_mutants(made):
    old, new = 'x = f"{a:=^20}"\n\nb()\n', 'x = f"{a:=^30}"\n\nb()\nif c: d()\n'
    changes = [(line, change) for line, change, _ in made("a.py", old, new)]
    assert (4, "with `c` never true") in changes and any(line == 1 for line, _ in changes)


def test_hunks_take_turns_and_old_lines_are_left_alone(made):
    mutants = made("a.py", "a()\n\nif old: pass\nb()\n", "if x: a()\n\nif old: pass\nif y: b()\n")
    assert [line for line, *_ in mutants] == [1, 4] * 4


def test_two_halves_of_one_edit_are_undone_together(made):
    old = "a(1)\nkept()\nb(1)\n"
    undone, *others = made("a.py", old, old.replace("1", "2"))
    assert undone[2] == old and [change for _, change, _ in others] == ["without `a(2)`", "without `b(2)`"]


def test_moved_code_is_not_put_back_beside_itself(made):
    mutants = made("a.sh", "moved\na\nb\n", "a\nb\nmoved\n")
    assert [change for _, change, _ in mutants] == ["without `moved`"]
    block, rest = "m\nn\no\n", "a\nb\nc\nd\n"
    assert made("a.sh", block + rest, rest + block) == []


@pytest.mark.parametrize(
    "path",
    ["README.md", "CHANGELOG", "docs/conf.py", "examples/a.py", "package.json", ".gitignore", "a.d.ts"],
)
def test_what_tests_are_not_meant_to_hold_gets_none(path):
    def file(name):
        return File(name, None, Blob(FILE, ""), b"", b"a\n", 2)

    assert not is_for_tests(file(path), Config()) and is_for_tests(file("src/a.sql"), Config())
