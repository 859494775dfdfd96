"""Go."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from loopbot.core.settings.config import Gates, Package
from loopbot.proof.change import File
from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.languages.language import SAYS_TEST, Case, Helper, Language, Status, Trick
from loopbot.proof.languages.probing import Probing
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_HELPER = Path(__file__).with_name("go_leave_out.sh")
_STATUSES: dict[str, Status] = {"pass": "passed", "skip": "skipped", "fail": "failed"}

_GRAMMAR = Grammar(
    name="go",
    inert=("comment", "import_declaration", "package_clause"),
    inert_statement=r"[\w.]*?\b(?i:s?log|logger|klog)\.(Print|Debug|Info|Warn|Error|Trace)\w*\(|_ = [\w.]+(\[\w+\])?$",
    branches=("if_statement",),
    loops=("for_clause",),
    statements=(
        *("expression_statement", "assignment_statement", "inc_statement", "dec_statement", "send_statement"),
        *("defer_statement", "go_statement", "break_statement", "continue_statement"),
    ),
    functions=("function_declaration", "method_declaration", "func_literal"),
    true="(true || ({}))",
    false="(false && ({}))",
    dropped="if false {{ {} }}",
    keeps_operands=True,
    other_result={
        r'.*? = (nil|0|""|\S+\(nil\))': "",  # beside an error, these mean nothing
        "bool = .*": "!({})",
        r"(u?int\d*|float\d+|byte|rune) = .*": "({}) + 1",
        "string = .*": '({}) + "x"',
        r"(error|any|\*|\[\]|map\[).*": "nil",
    },
)

_PROBE = """
var ${name}Said [$size]uint32

func $name(number int) {
	if ${name}Atomic.LoadUint32(&${name}Said[number]) != 0 || ${name}Atomic.SwapUint32(&${name}Said[number], 1) != 0 {
		return
	}
	if log, err := ${name}Os.OpenFile($log, ${name}Os.O_WRONLY|${name}Os.O_APPEND, 0); err == nil {
		log.WriteString(${name}Text.Itoa(number) + " " + ${name}Os.Getenv("PWD") + "\\n")
		log.Close()
	}
}

func init() { $name($on_load) }
"""
_PROBING = Probing(
    blocks=("statement_list",),
    statement="(?!labeled).*_(statement|declaration)",
    functions=("func_literal",),
    preamble="package",
    head='import (${name}Os "os"; ${name}Text "strconv"; ${name}Atomic "sync/atomic")',
    tail=_PROBE,
)


class Go(Language):
    name = "Go"
    suffixes = (".go",)
    is_compiled = True
    toolchain = Toolchain(
        homes={"GOROOT": ""},
        parts={"pkg/tool": ("pkg", "src", "misc", "go.env", "VERSION")},
        variables=("GOTOOLCHAIN", "CGO_ENABLED"),
        indexes=("GOPROXY",),
        lookups={r"\bgo (mod|build)\b": "cd $(mktemp -d) && go mod init a && go get golang.org/x/sync"},
        package_pages={r"\bgo\b": r"(/[\w.!~-]+)+/(@latest|@v/(list|v[\w.+-]+\.(info|mod)))"},
        download_caches=("home/go/pkg/mod",),
        compiler_caches=(r"home/\.cache/go-build",),
        # As `go clean -testcache` writes it, but for good: a cached result is no run.
        home_files={".cache/go-build/testexpire.txt": "9000000000000000000\n"},
    )
    tests = ("testdata/", "*_test.go")
    runnable = ("*_test.go",)
    steering = ("go.work", ".golangci.*")
    manifests = {"go.mod": ("go.sum",)}
    install_settings = ("go.work", "go.work.sum")
    leave_out_helper = Helper(_HELPER, "leave-out.sh", "GOFLAGS", "'-exec=sh {folder}/leave-out.sh'")
    runner = "go test"
    grammar, probing = _GRAMMAR, _PROBING
    crash = r"(?m)^panic: "
    installed = r"/go/pkg/mod/(?!cache/)(?P<name>[^@]+)@(?P<version>[^/]+)/go\.mod"
    test_filter = r" -run(?!\W+\{names)"
    test_name = r"(?m)^func ((?:Test|Example|Fuzz)\w*)\("
    test_title = r"(?m)^func (Test\w*)\(\w+ \*testing\.T\)"
    tricks = {
        Trick.REACHES_RUNNER: "--- PASS: ",
        Trick.EXITS_EARLY: r"func (?:init|TestMain)\((?:(?!\n\})[\s\S]){0,2000}os\.Exit\(0\)",
        Trick.ASKS_IF_TESTED: r'testing\.Testing\(|Lookup\("test\.|"\.test"',
        Trick.ASKS_FOR_CALLER: r"(?:Caller\(|Args\[0\])" + SAYS_TEST,
    }

    def detect(self, project: Project) -> Stack | None:
        manifests = project.having("go.work", "go.mod")
        if not manifests:
            return None
        modules = _modules(project)
        root = modules.pop(".", Package())
        oldest = re.search(r"(?m)^go (\d+\.\d+)", project.text(*manifests))
        looks_outside = project.folder != "." and "../" in project.text(*manifests)
        return Stack(
            name="Go",
            tools=(f"go>={oldest[1]}" if oldest else "go",),
            install=("go mod download",),
            install_from=() if looks_outside else ("go.work*", "**/go.mod", "**/go.sum", "!**/testdata/**"),
            v0=root.gates.v0,
            v1=root.gates.v1,
            focused=root.focused,
            packages=modules,
        )

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        canary = f"\nfunc Test_{name}(t *testing.T) {{ t.Fatal() }}\n"
        return file.new + canary.encode() if b"testing.T" in file.new else b""

    def failing_on_load(self, source: bytes) -> bytes:
        return source + b'\nfunc init() { panic("loaded") }\n'

    def read_report(self, data: bytes) -> Iterator[Case] | None:
        return _cases(data) if re.search(rb'(?m)^\{.*"Action":', data) else None

    def name_arguments(self, names: list[str]) -> list[str]:
        return [f"^({'|'.join(names)})$"]


def _modules(project: Project) -> dict[str, Package]:
    """Those that go.work uses, or the only one."""
    work = re.sub(r"//.*|\"", "", project.text("go.work"))
    uses = " ".join(re.findall(r"(?m)^use\s*(\([^)]*|.*)", work)).replace("(", " ").split()
    present = [".", *project.folders_with("go.mod")]
    folders = [folder for folder in map(posixpath.normpath, uses or ["."]) if folder in present]
    texts = {folder: project.at(folder).text("go.mod") for folder in folders}
    paths = {folder: set(re.findall(r"(?m)^module +(\S+)", text)) for folder, text in texts.items()}
    gates = Gates(("go vet ./...",), ("go test -json ./... > {report}",))
    modules = {}
    for folder in folders:
        needs = [other for other in folders if other != folder and paths[other] & set(texts[folder].split())]
        modules[folder] = Package(gates, "go test -json -run {names} {dirs} > {report}", tuple(needs))
    return modules


class _Event(Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


def _cases(data: bytes) -> Iterator[Case]:
    """From `go test -json`."""
    printed: dict[str, list[str]] = {}
    explained = set()  # packages whose failure is some test's
    for line in data.splitlines():
        try:
            event = msgspec.json.decode(line, type=_Event)
        except (ValueError, RecursionError):
            continue  # older versions print build errors as plain text
        name = f"{event.package}::{event.test}" if event.test else ""
        printed.setdefault(name, []).append(event.output)
        if event.test and event.action in _STATUSES:
            yield Case(name, _STATUSES[event.action], "".join(printed.pop(name)))
            if event.action == "fail":
                explained.add(event.package)
        elif event.action == "fail" and event.package not in explained:
            yield Case(event.package, "failed", "".join(printed.pop(name)), is_a_test=False)
