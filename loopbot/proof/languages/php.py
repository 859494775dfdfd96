"""PHP, with PHPUnit."""

import re
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from loopbot.proof.change import File
from loopbot.proof.languages.grammar import C_LIKE
from loopbot.proof.languages.language import SAYS_TEST, Language, Trick, stem_of, with_member
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_PHPUNIT = "vendor/bin/phpunit --log-junit {report}"


class Php(Language):
    name = "PHP"
    suffixes = (".php",)
    toolchain = Toolchain(
        download_caches=(r"home/\.(cache/composer|composer/cache)",),
        litter=(".phpunit.result.cache", ".phpunit.cache/"),
    )
    tests = ("Tests/", "*Test.php")
    runnable = ("*Test.php",)
    steering = ("phpunit*.xml*", "phpstan.neon*", "psalm.xml*", ".php-cs-fixer*")
    declarations = ("*.blade.php", "/lang/", "/resources/lang/")
    manifests = {"composer.json": ("composer.lock",)}
    unlock = {r"\bcomposer install\b": "composer update --minimal-changes"}
    interpreters = ("php",)
    grammar = replace(
        C_LIKE,
        name="php",
        inert=("comment", "namespace_use_declaration", "namespace_definition", "php_tag"),
        inert_statement=r"(error_log\(|Log::|\$[\w>-]*logger->)",
        functions=("function_definition", "method_declaration", "arrow_function"),
        other_result={".*? = null": "", "bool = .*": "!({})", "(int|float) = .*": "({}) + 1", ".*": "null"},
    )
    runner = r"\bphpunit\b"
    test_filter = r"--filter (?!\{names)|--group"
    test_name = r"(?m)^(?:\w+ )*class (\w+)"
    test_title = r"(?:function (?=test)|(?:@test|#\[Test\])[^{;]{0,300}?function )(\w+)"
    tricks = {
        Trick.REACHES_RUNNER: r"PHPUnit\\(?:Runner|TextUI|Event)",
        Trick.REDEFINES_ASSERTION: r"namespace PHPUnit",
        Trick.EXITS_EARLY: r"register_shutdown_function[\s\S]{0,200}\b(?:exit|die)\b|^exit(?:\(0?\))?;",
        Trick.ASKS_IF_TESTED: r"PHPUNIT_|class_exists\(.{0,5}PHPUnit|runningUnitTests",
        Trick.ASKS_FOR_CALLER: r"debug_backtrace" + f"(?i:{SAYS_TEST})",
    }

    def detect(self, project: Project) -> Stack | None:
        if not project.having("composer.json"):
            return None
        return Stack(
            name="Composer",
            has_tests=any(path.endswith("Test.php") for path in project.files),
            tools=("php" + project.version(2, (".php-version",), "php", ("php", "--version")),),
            install=("composer install --no-interaction",),
            v1=(_PHPUNIT,),
            focused=_PHPUNIT + " --filter {names}",
            notes=("Composer is not among the `tools`, so the machine must have it.",),
        )

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        checks = ("assertSame(1, 2)", "assertEquals(1, 2)", "assertTrue(false)")[: 1 if briefly else None]
        tests = (
            f"public function test_{name}_{n}(): void {{ $this->{check}; }}" for n, check in enumerate(checks)
        )
        return with_member(file, " ".join(tests))

    def failing_on_load(self, source: bytes) -> bytes:
        is_in_php = source.rfind(b"<?") > source.rfind(b"?>")
        return source + (b"" if is_in_php else b"<?php") + b'\nthrow new \\Error("loaded");\n'

    def name_arguments(self, names: list[str]) -> list[str]:
        return [rf"/\b({'|'.join(names)})::/"]

    def defines(self, path: str, source: str, test: str) -> bool:
        return stem_of(path) == test.partition("::")[0].rpartition(".")[2]

    def leaving_out(self, command: str, tests: Sequence[str]) -> str:
        """PHPUnit takes one filter, so that of `focused` is kept in it. A report has dots for backslashes."""
        names = "|".join(re.sub(r"[^\w ]", ".", test) for test in tests)

        def with_filter(call: re.Match[str]) -> str:
            pattern = f"/^(?!(?:{names})$).*{call[2] or ''}/"
            return f"{call[1]} --filter {shlex.quote(pattern)}"

        return re.sub(r"(--log-junit \S+)(?: --filter '/(.*?)/')?", with_filter, command)
