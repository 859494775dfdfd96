"""Java and Kotlin, with Maven or Gradle."""

import re
from pathlib import Path

from msgspec.structs import replace

from loopbot.proof.change import File
from loopbot.proof.languages.grammar import C_LIKE, Grammar
from loopbot.proof.languages.language import RUBBISH, SAYS_TEST, Language, Trick, stem_of, with_member
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_PROXY = (
    "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} "
    "-Daether.connector.http.useSystemProperties=true"
)
_LOGS = r"[\w.]*?\b(?i:log|logger)\.(trace|debug|info|warn|error)\b"
_JAVA = replace(
    C_LIKE,
    name="java",
    inert=("line_comment", "block_comment", "import_declaration", "package_declaration"),
    inert_statement=_LOGS,
    functions=("method_declaration", "lambda_expression"),
    other_result={
        ".*? = null": "",
        "boolean = .*": "!({})",
        "(int|long|double|float) = .*": "({}) + 1",
        "[A-Z].*? = .*": "null",
    },
)
_KOTLIN = Grammar(
    name="kotlin",
    inert=("line_comment", "multiline_comment", "import_list", "package_header"),
    inert_statement=_LOGS,
    branches=("if_expression",),
    loops=(),
    statements=("call_expression", "assignment"),
    bodies=("statements",),
    returns=("jump_expression",),
    true="true",
    false="false",
    dropped="Unit",
    other_result={" = true": "false", " = false": "true"},
)


class Jvm(Language):
    name = "Java and Kotlin"
    suffixes = (".java", ".kt")
    toolchain = Toolchain(
        homes={"JAVA_HOME": ""},
        parts={
            "bin/java": ("conf", "jmods", "jre", "release"),
            "bin/mvn": ("boot", "conf/logging"),
            "bin/gradle": (),
        },
        proxy_variables={"MAVEN_OPTS": _PROXY, "GRADLE_OPTS": _PROXY},
        without_mounts={"JAVA_TOOL_OPTIONS": "-Duser.home={home} -Djava.io.tmpdir={scratch}"},
        helpers=[Path(__file__).with_name(name) for name in ("maven.sh", "tests.gradle")],
        download_caches=(r"home/(\.m2/(repository|wrapper)|\.gradle/(caches/modules-2|wrapper))",),
        litter=(".gradle/",),
    )
    tests = ("**/src/*Test/", "**/src/testFixtures/")
    runnable = tuple(
        f"{name}{suffix}" for name in ("Test*", "*Test", "*Tests") for suffix in (".java", ".kt")
    )
    steering = (
        "pom.xml",
        ".mvn/",
        "mvnw",
        "*.gradle",
        "*.gradle.kts",
        "gradle.properties",
        "gradlew",
        "/gradle/",
    )
    requirements = ("pom.xml", "*.gradle", "*.gradle.kts", "libs.versions.toml")
    declarations = ("package-info.java", "module-info.java")
    runner = r"maven\.sh|tests\.gradle"
    test_filter = r"-Dtest=(?!\{names)|-Dgroups|--tests"
    test_name = r"(?m)^(?:\w+ )*class (\w+)"
    test_title = r"@\w*Test\b[^{;=]{0,300}?(?:void|fun) +`?([^(`\n]+)"
    tricks = {
        Trick.REACHES_RUNNER: r"surefire-reports|org\.junit\.platform\.launcher",
        Trick.REDEFINES_ASSERTION: r"^package (?:org\.junit|junit\.|org\.assertj|org\.hamcrest|kotlin\.test)",
        Trick.ASKS_IF_TESTED: r'"(?:org\.junit|surefire\.|org\.gradle\.test)',
        Trick.ASKS_FOR_CALLER: r"(?i:stackTrace|StackWalker)" + f"(?i:{SAYS_TEST})",
    }

    def detect(self, project: Project) -> Stack | None:
        java = "openjdk" + project.version(1, (".java-version",), "java", ("java", "-version"))
        if project.having("pom.xml"):
            return _maven(project, java)
        has_gradle = project.having(
            *(f"{name}.gradle{end}" for name in ("build", "settings") for end in ("", ".kts"))
        )
        return _gradle(project, java) if has_gradle else None

    def grammar_for(self, path: str) -> Grammar:
        return _KOTLIN if path.endswith(".kt") else _JAVA

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        if not re.search(rb"@Test\b", file.new):
            return b""
        if file.path.endswith(".kt"):
            return with_member(file, f"@Test fun test_{name}() {{ throw AssertionError() }};")
        return with_member(file, f"@Test public void test_{name}() {{ throw new AssertionError(); }}")

    def failing_on_load(self, source: bytes) -> bytes:
        """Only a Java class has a place for that. Anything else must at least be built."""
        start = (
            re.search(rb"(?m)^(?:\w+ )*class \w+[^{;]*\{", source)
            if re.search(rb"(?m);\s*$", source)
            else None
        )
        if not start or re.search(rb"\bfun\b", source):
            return RUBBISH.encode()
        return (
            source[: start.end()]
            + b' static { if (true) throw new Error("loaded"); } '
            + source[start.end() :]
        )

    def name_arguments(self, names: list[str]) -> list[str]:
        return [",".join(names)]

    def defines(self, path: str, source: str, test: str) -> bool:
        return stem_of(path) in re.split(r"[.$]", test.partition("::")[0])


def _maven(project: Project, java: str) -> Stack:
    mvn = "sh mvnw -B" if project.having("mvnw") else "mvn -B"
    test = f"sh ~/.loopbot/maven.sh {{report_dir}} {mvn} -o --fail-at-end test"
    return Stack(
        name="Maven",
        tools=(java,) if project.having("mvnw") else (java, "maven"),
        # Surefire fetches part of itself only when it has a test to run. This JVM ends before the first.
        install=(f"{mvn} -q --fail-never test -DargLine=-version",),
        v1=(test,),
        focused=test + " -Dtest={names} -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false",
    )


def _gradle(project: Project, java: str) -> Stack:
    gradle = (
        f"{'sh gradlew' if project.having('gradlew') else 'gradle'} --no-daemon -I ~/.loopbot/tests.gradle"
    )
    test = gradle + " --offline --continue -Preports={report_dir} test"
    return Stack(
        name="Gradle",
        tools=(java,) if project.having("gradlew") else (java, "gradle"),
        install=(f"{gradle} fetchDependencies",),
        v1=(test,),
        focused=test + " -Ptests={names}",
    )
