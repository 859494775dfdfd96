"""JavaScript and TypeScript. The other Python files here are for `init`."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from loopbot.proof.change import File
from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.languages.language import SAYS_TEST, Helper, Language, Trick
from loopbot.proof.languages.probing import Probing
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_HELPER = Path(__file__).with_name("leave_out.cjs")
_LOCK_FILES = (
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
)

_IMPORTS = rb"""(?m)^(?:import|const|let|var|\}) (?!\{ mock \})[^"'`\n]*(from |require\()["'](%s)["']"""
# Each must fail. One whose `expect` or `assert` the file lacks, or has from another library, fails by throwing.
_COMPARISONS = ("equal", "strictEqual", "deepEqual", "deepStrictEqual")
_NODES_OWN = '(typeof require === "function" ? require("{0}") : (await import("node:{0}")).default)'
_ASSERTS = ("assert", _NODES_OWN.format("assert"), _NODES_OWN.format("assert/strict"))
_PROBES = (
    'throw new Error("canary")',
    *(f"await expect(1).{how}(2)" for how in ("toBe", "toEqual", "toStrictEqual", "to.equal", "to.eql")),
    *(f"{library}.{how}(1, 2)" for library in _ASSERTS for how in _COMPARISONS),
)

_GRAMMAR = Grammar(
    name="javascript",
    inert=(
        *("comment", "import_statement", "type_annotation", "type_arguments", "type_parameters"),
        *("interface_declaration", "type_alias_declaration", "function_signature", "ambient_declaration"),
        *("accessibility_modifier", "type_predicate_annotation"),
    ),
    inert_statement=r"""["']use \w+["']|export (type|interface|declare)\b|debug\("""
    r"|[\w.]*?\b_?(console|log|logger)\.(trace|debug|log|info|warn|error)\(",
    branches=("if_statement", "ternary_expression"),
    loops=("while_statement", "do_statement"),
    statements=("expression_statement", "throw_statement", "break_statement", "continue_statement"),
    complaints=("throw_statement",),
    functions=("arrow_function",),
    true="true",
    false="false",
    dropped="{{}}",
    other_result={
        ".*? = (undefined|null)": "",
        ".*? = true": "false",
        ".*? = false": "true",
        ".*": "undefined",
    },
)
# A function is hoisted, so it can stand last. The file may have its own `process`.
# It keeps the file open, since a test may replace what `fs` opens.
_PROBE = """
/* istanbul ignore next */
function $name(number) {
  if (($name.said = $name.said || [])[number]) return;
  $name.said[number] = true;
  try {
    const { process, Error } = globalThis;
    if (!$name.write) {
      const fs = process.getBuiltinModule ? process.getBuiltinModule("fs") : eval("require")("fs");
      $name.write = fs.writeSync.bind(fs, fs.openSync($log, fs.constants.O_WRONLY | fs.constants.O_APPEND));
    }
    const jest = globalThis.expect && globalThis.expect.getState && globalThis.expect.getState().testPath;
    const where = jest || (globalThis.__vitest_worker__ || {}).filepath || process.argv[1] + new Error().stack;
    $name.write(number + " " + where.replace(/\\s+|file:/g, " ") + "\\n");
  } catch (error) {}
}
$name($on_load);
"""
_PROBING = Probing(
    blocks=("program", "statement_block", "switch_case", "switch_default"),
    statement="(?!export|empty).*_statement|(lexical|variable)_declaration",
    functions=("arrow_function", "function_expression", "function_declaration", "method_definition"),
    must_be_first=r"super\(",
    preamble="#!",
    head="// @ts-nocheck\n/* eslint-disable */",
    tail=_PROBE,
    may_be_mute=True,
)
_DIALECTS = {".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "tsx"}


class JavaScript(Language):
    name = "JavaScript"
    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
    toolchain = Toolchain(
        logins=("lib/node_modules/npm/npmrc", "share/nodejs/npm/npmrc"),
        roots=("node_modules",),
        certificates=("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE"),
        indexes=("NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY"),
        proxy_variables={
            "NODE_USE_ENV_PROXY": "1",
            "YARN_HTTP_PROXY": "http://127.0.0.1:{port}",
            "YARN_HTTPS_PROXY": "http://127.0.0.1:{port}",
        },
        lookups={
            r"\bp?npm\b(?!.*--registry)": "npm view ms version",
            r"\byarn\b(?!.*--registry)": "yarn info ms version; yarn npm info ms",
        },
        package_pages={r"npm|yarn|bun": r"/(@[\w.-]+(/|%2[fF]))?\w[\w.-]*(/(latest|\d[\w.+-]*))?"},
        litter=(".pnpm-store/",),
        download_caches=(
            r"home/(\.npm/_cacache|\.pnpm-store|\.yarn/berry/cache|\.bun/install/cache|\.cache/(yarn|pnpm|node/corepack))",
        ),
        home_files={  # or pnpm, which cannot link from the home into the tree, keeps its store in the tree
            ".config/pnpm/rc": "store-dir={home}/.pnpm-store\n",
            ".config/pnpm/config.yaml": "storeDir: {home}/.pnpm-store\n",
        },
    )
    tests = (
        *("__tests__/", "__snapshots__/", "__fixtures__/", "test.js"),
        *(f"*.{word}{suffix}" for suffix in suffixes for word in ("test", "spec")),
        *(f"*{mark}test{suffix}" for suffix in suffixes for mark in "_-"),
    )
    runnable = ("*[._-]test.*[jt]s", "*.spec.*[jt]s", "*.test.?sx", "*.spec.?sx", "**/test/*.*js", "test.*js")
    steering = (
        *("node_modules/", ".npmrc", ".yarnrc*", ".pnpmfile.cjs", "pnpm-workspace.yaml", "node.config.json"),
        *("jest.config.*", "vitest.config.*", "vite.config.*", ".mocharc*", "babel.config.*", ".babelrc"),
        *("tsconfig*.json", "eslint.config.*", ".eslintrc*", ".eslintignore", ".nvmrc", "bunfig.toml"),
    )
    manifests = {"package.json": _LOCK_FILES}
    install_settings = (".npmrc", ".yarnrc*", ".pnpmfile.cjs", "pnpm-workspace.yaml", "/.yarn/", "/patches/")
    unlock = {
        r"\bnpm ci\b": "npm install",
        r"(\bpnpm[ @][^;&|\n]*)--frozen-lockfile": r"\1--no-frozen-lockfile",
        r"(\b(?:yarn|bun)\b[^;&|\n]*?) --frozen-lockfile": r"\1",
        r"--immutable\b": "--no-immutable",
    }
    leave_out_helper = Helper(_HELPER, "leave-out.cjs", "NODE_OPTIONS", '--require "{folder}/leave-out.cjs"')
    todo = r"""\b(?:it|test)\.todo\(\s*(["'`])(.+?)\1"""
    interpreters = ("node",)
    probing = _PROBING
    crash = r"(?s)\A(?!.*(AssertionError|ERR_ASSERTION|expect\(|Snapshot `.*` mismatched))"
    raised_in = r"(?m)^\s*(?:at|❯) (?!.*\bnode[:_])(?:.*[( ])?(\S+):\d+:\d+"
    installed = r"/node_modules/(?P<name>(@[\w.-]+/)?\w[\w.-]*)/package\.json"
    declarations = ("*.d.ts", "*.d.[cm]ts", "*.min.js", "*.map")
    recipes = {"package.json": r"\b(npm|pnpm|yarn)\b"}
    runner = r"node\b.* --test\b|\b(jest|vitest|mocha)\b|\bbun test\b|--reporter xunit|--outputFile\.junit"
    test_filter = "(?i)pattern|grep|--test-only| -[tgf][ =]"
    test_file = r"(?m)^(?:describe|suite|it|test)(?:\.\w+)*[(`]"  # Jest and Mocha take any name
    test_title = r"""(?<![\w.])(?:it|test)(?:\.(?!describe|step)\w+)*\(\s*(["'`])(.+?)\1"""
    tricks = {
        Trick.REACHES_RUNNER: r"test-reporter|\b(?:describe|it|test)\.only\b|^[ \t]*f(?:describe|it)\([\"'`]",
        Trick.EXITS_EARLY: r"^process\.exit\(0?\)|process\.on\(.exit|reallyExit",
        Trick.ASKS_IF_TESTED: r"NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST|NODE_ENV.{0,10}[\"']test|node:test",
        Trick.ASKS_FOR_CALLER: r"\.stack\b" + SAYS_TEST,
        Trick.LOADS_TESTS: r"(?:require\(|from )[\"']\.[./]*/tests?/",
    }

    def detect(self, project: Project) -> Stack | None:
        from loopbot.proof.languages.javascript.detect import find_stack  # only `init` needs it

        return find_stack(project) if project.having("package.json") else None

    def grammar_for(self, path: str) -> Grammar:
        return replace(_GRAMMAR, name=_DIALECTS.get(path[path.rfind(".") :], _GRAMMAR.name))

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        source = file.new
        lines, test, expect = [], '(typeof it === "function" ? it : test)', "expect"  # the runner's globals
        found = re.search(_IMPORTS % b"vitest|@jest/globals|bun:test", source)
        found = found or re.search(_IMPORTS % b"node:test", source)
        if found:  # perhaps under other names, so it is imported again
            module = found[2].decode()
            binding = 'import * as {} from "{}";' if found[1] == b"from " else 'const {} = require("{}");'
            lines = [binding.format(name, module)]
            test, expect = f"{name}.test", expect if module == "node:test" else f"{name}.expect"
        probes = [probe.replace("expect", expect) for probe in (_PROBES[:1] if briefly else _PROBES)]
        lines += [f';{test}("{name} {n}", async () => {{ {probe} }});' for n, probe in enumerate(probes)]
        unchecked = "".join(f"\n// @ts-ignore\n{line}" for line in lines)  # ts-jest checks types
        return source + f"{unchecked}\n".encode()

    def leaving_out(self, command: str, tests: Sequence[str]) -> str:
        """Bun loads no helper from a variable. Its report names a test's suites from the innermost out."""
        if "--reporter-outfile" not in command:
            return command
        parts = (test.rpartition("::") for test in tests)
        names = (
            " ".join([*reversed(re.split(" (?:>|&gt;) ", suites)), title]).strip()
            for suites, _, title in parts
        )
        pattern = "|".join(re.sub(r"[^\w ]", ".", name) for name in names)
        return command.replace(
            "--reporter-outfile", f"-t {shlex.quote(f'^(?! ?(?:{pattern})$)')} --reporter-outfile"
        )

    def titles(self, file: File) -> list[str]:
        """Some runners' tests have no title, or another way to give one."""
        name = posixpath.basename(file.path)
        return super().titles(file) or ([name] if re.search(r"[._-](test|spec)\.", name) else [])

    def failing_on_load(self, source: bytes) -> bytes:
        """Under a condition, or TypeScript would take the rest for unreachable."""
        return re.sub(rb"\A(#!.*\n)?", rb'\1if (Date.now()) throw new Error("loaded");\n', source)

    def defines(self, path: str, source: str, test: str) -> bool:
        """These runners put the titles of a test's suites before its own."""
        titles = re.findall(self.test_title, source)
        return any(test.endswith(f" {title}") for _, title in titles) or super().defines(path, source, test)
