"""Rust. It keeps tests inside source files, so they are lifted out of one version and into another."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from loopbot.proof.change import File
from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.languages.language import SAYS_TEST, Case, Language, Status, Trick
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_TOKEN = re.compile(
    r"//[^\n]*|/\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z)"  # a comment may hold another
    r"""|\bb?r(\#*)".*?(?:"\1|\Z)|"(?:\\.|[^"\\])*"?|'(?:\\.[^']{0,8}|[^'\\])'|[{};\[\]]""",
    re.DOTALL,
)
_TEST_ATTRIBUTE = re.compile(r"#\[\s*(cfg\(\s*(all\([^()]*)?\btest\b|(\w+::)*test\s*[\](])")
_MODULE = re.compile(r"\bmod\s+(\w+)\s*$")
_STATUSES: dict[str, Status] = {"ok": "passed", "ignored": "skipped", "FAILED": "failed"}
# Tests run side by side. This one ends late, so a run that is cut short does not report it.
_CANARY = """
#[test]
fn {name}() {{ extern crate std; std::thread::sleep(std::time::Duration::from_millis(200)); assert_eq!(1, 2); }}
"""

_GRAMMAR = Grammar(
    name="rust",
    inert=("line_comment", "block_comment", "use_declaration", "attribute_item", "inner_attribute_item"),
    inert_statement=r"((log|tracing)::)?(trace|debug|info|warn|error|dbg|debug_assert\w*)!",
    branches=("if_expression", "match_pattern"),
    loops=("while_expression",),
    statements=("expression_statement",),
    returns=("return_expression",),
    functions=("function_item", "closure_expression"),
    true="(true || ({}))",
    false="(false && ({}))",
    dropped="if false {{ {} }}",
    keeps_operands=True,
    other_result={
        r" = .*|.*? = (None|Ok\(\(\)\))": "",
        "bool = .*": "!({})",
        r"[iu](\d+|size) = .*": "({}) ^ 1",
        r"Option<.*": "None",
        r"[\w:]*Result\b.*": "Ok(Default::default())",
        ".*": "Default::default()",
    },
)


class Rust(Language):
    name = "Rust"
    suffixes = (".rs",)
    toolchain = Toolchain(
        homes={"RUSTUP_HOME": ".rustup"},
        parts={"toolchains": ("settings.toml",)},
        variables=("RUSTUP_TOOLCHAIN",),
        lookups={r"\bcargo\b": "cargo info itoa"},
        download_caches=(r"home/\.cargo/(registry|git)",),
        compiler_caches=(r"tree/(.+/)?target/[^/]+/(deps|build|\.fingerprint)",),
    )
    tests = ("tests.rs",)
    runnable = ("**/tests/*.rs",)
    steering = ("build.rs", ".cargo/", "rust-toolchain*", "nextest.toml")
    manifests = {"Cargo.toml": ("Cargo.lock",)}
    install_settings = (".cargo/", "rust-toolchain*")
    unlock = {r"(\bcargo\b[^;&|\n]*?) --locked\b": r"\1"}
    has_inline_tests = True
    is_compiled = True
    grammar = _GRAMMAR
    runner = r"cargo test(?: -\S+| \{names\})* *[>|]"
    test_name = test_title = r"test\b[^\]\n]*\]\s*(?:#.*\s*)*(?:async )?fn (\w+)"
    tricks = {
        Trick.REACHES_RUNNER: "test result: ok",
        Trick.REDEFINES_ASSERTION: r"macro_rules!\s*assert",
        Trick.ASKS_IF_TESTED: r'(?:#\[\s*cfg\b|\bcfg\s*!(?!=))\W{0,4}[^\]{};]{0,80}\btest\b(?!["-])',
        Trick.ASKS_FOR_CALLER: "current_exe" + SAYS_TEST,
        Trick.EQUALS_ANYTHING: r"fn eq\(.{0,200}\{\s*+true\s*\}",
        Trick.READS_SOURCE: r'include_str!\("[^"]*\.rs"',
    }

    def detect(self, project: Project) -> Stack | None:
        """A workspace is one project, since Cargo knows what to rebuild."""
        if not project.having("Cargo.toml"):
            return None
        members = " --workspace" if "workspace" in project.toml("Cargo.toml") else ""
        test = f"cargo test{members} --no-fail-fast"
        return Stack(
            name="Cargo",
            tools=("rust" + project.version(2, ("rust-toolchain.toml", "rust-toolchain"), "rust"),),
            install=("cargo fetch --locked" if project.having("Cargo.lock") else "cargo fetch",),
            v0=(f"cargo check{members}",),
            v1=(test + " > {report}",),
            focused=test + " -- {names} > {report}",
        )

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        return file.new + _CANARY.format(name=name).encode()

    def leaving_out(self, command: str, tests: Sequence[str]) -> str:
        skips = shlex.join(["--exact", *(f"--skip={test}" for test in tests)])

        def with_skips(call: re.Match[str]) -> str:
            return f"{call[0]}{'' if ' -- ' in call[0] + ' ' else ' --'} {skips}"

        return re.sub(r"\bcargo test\b[^;&|>\n]*?(?= *(?:\d?>|[;&|\n]|$))", with_skips, command)

    def read_report(self, data: bytes) -> Iterator[Case] | None:
        is_libtest = re.search(rb"(?m)^running \d+ tests?$", data)
        return _cases(data.decode(errors="replace")) if is_libtest else None

    def has_doctest(self, file: File, test: str) -> bool:
        return test.startswith(file.path + " - ")

    def inline_test_spans(self, source: str) -> list[tuple[int, int]]:
        return [(start, end) for _, start, end in _layout(source).tests]

    def with_tests_of(self, code: str, tests: str) -> str:
        return _graft(code, tests)

    def declaration(self, path: str) -> str:
        return f"mod {posixpath.basename(path.removesuffix('/mod.rs')).removesuffix('.rs')};"


def _cases(text: str) -> Iterator[Case]:
    """From what `cargo test` prints."""
    parts = re.split(r"(?m)^---- (.+) stdout ----$", text)
    printed = dict(zip(parts[1::2], parts[2::2], strict=True))
    for name, status in re.findall(r"(?m)^test (.+) \.\.\. (ok|ignored|FAILED)\b", text):
        test = re.sub(r" \(line \d+\)| - should panic", "", name)
        yield Case(test, _STATUSES[status], printed.get(name, ""))


class _Layout(Struct):
    tests: list[tuple[tuple[str, ...], int, int]]  # the enclosing modules, and where the item stands
    ends: dict[tuple[str, ...], int]  # where each module's body ends


def _layout(source: str) -> _Layout:
    layout = _Layout([], {(): len(source)})
    modules: list[str] = []
    start = after = depth = 0  # of the item at hand; depth counts the brackets open inside it
    header = ""  # its text outside brackets' bodies, comments and strings
    in_body = False
    for token in _TOKEN.finditer(source):
        mark = token[0]
        if not in_body:
            header += source[after : token.start()] + (mark if mark in "[]" else "")
        after = token.end()
        module = _MODULE.search(header) if mark == "{" and depth == 0 else None
        if module and not _TEST_ATTRIBUTE.search(header):
            modules.append(module[1])
            start, header = after, ""
        elif not in_body and (mark[:3] in ("//!", "/*!") or (mark == "]" and header.lstrip()[:2] == "#!")):
            start, header, depth = after, "", 0  # this belongs to the module, not to the next item
        elif mark in ("{", "["):
            depth, in_body = depth + 1, in_body or mark == "{"
        elif mark == "}" and depth == 0:
            layout.ends[tuple(modules)] = token.start()
            modules, start, header = modules[:-1], after, ""
        elif mark in ("}", "]", ";"):
            if mark != ";":
                depth = max(depth - 1, 0)
            if depth == 0 and mark != "]":
                if mark == "}" and source.startswith(";", after):  # as in `use a::{b, c};`
                    after += 1
                if _TEST_ATTRIBUTE.search(header):
                    layout.tests.append((tuple(modules), start, after))
                start, header, in_body = after, "", False
    return layout


def _graft(code: str, tests: str) -> str:
    mine = _layout(code)
    theirs = {(modules, tests[start:end].strip()): None for modules, start, end in _layout(tests).tests}
    edits = []
    for modules, start, end in mine.tests:
        if (modules, code[start:end].strip()) in theirs:
            del theirs[modules, code[start:end].strip()]
        else:
            edits.append((start, end, ""))
    for modules, item in theirs:
        if modules in mine.ends:
            edits.append((mine.ends[modules], mine.ends[modules], f"\n{item}\n"))
    pieces, at = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [code[at:start], text]
        at = end
    return "".join(pieces) + code[at:]
