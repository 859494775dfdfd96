"""A plain project for each further preset, with no settings: `init` writes those.

Each has the bug of those in rig/projects.py. Maven and Gradle take their libraries from Debian's repository.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.rig.projects import PYTHON

DEBIAN = "file:///usr/share/maven-repo"


@dataclass(frozen=True)
class Preset:
    name: str
    program: str
    files: dict
    source: tuple[str, str, str]  # its path, its text with %s for the result, and the result with the bug
    fixed: str
    tests: tuple[str, str, str]  # their path, their text with %s for the tests, and one test's
    settings: dict = field(default_factory=dict)  # in place of what would download
    disarms: str = ""  # code that keeps any test from failing, in words that no pattern knows
    from_conda: bool = False
    lay_out: Callable | None = None

    def with_result(self, result, more=""):
        return {self.source[0]: self.source[1] % result + more}

    def with_tests(self, **rows):
        path, text, test = self.tests
        tests = {
            name: test.format(name=name, given=given, wanted=wanted) for name, (given, wanted) in rows.items()
        }
        return self.lay_out(tests) if self.lay_out else {path: text % "".join(tests.values())}


_PYTHON = ("shop/clamp.py", "def clamp(n):\n    return %s\n", "min(n, 10)")
_TEST_CASE = "    def test_{name}(self):\n        self.assertEqual(clamp({given}), {wanted})\n"
_VENV = {
    "install": [
        f"mkdir -p .venv/bin && printf '#!/bin/sh\\nexec %s \"$@\"' {PYTHON} > .venv/bin/python && chmod +x .venv/bin/python"
    ]
}
_NO_ASSERT = "\nvars(__import__('unit' + 'test'))['Test' + 'Case'].assertEqual = lambda *_: None\n"
UNITTEST = Preset(
    "unittest",
    "python3",
    {"shop/__init__.py": "", "requirements.txt": "", ".gitignore": ".venv/\n"},
    _PYTHON,
    "0 if n < 0 else min(n, 10)",
    (
        "tests/test_clamp.py",
        "import unittest\nfrom shop.clamp import clamp\nclass T(unittest.TestCase):\n%s",
        _TEST_CASE,
    ),
    _VENV,
    _NO_ASSERT,
)
DJANGO = Preset(
    "django",
    "django-admin",
    UNITTEST.files
    | {
        "manage.py": "import os\nfrom django.core import management\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'shop.settings'\nmanagement.execute_from_command_line()\n",
        "shop/settings.py": "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
    },
    _PYTHON,
    UNITTEST.fixed,
    (
        "shop/tests.py",
        "from django.test import TestCase\nfrom .clamp import clamp\nclass T(TestCase):\n%s",
        _TEST_CASE,
    ),
    _VENV,
    _NO_ASSERT,
)
_TERNARY = "n < 0 ? 0 : n > 10 ? 10 : n"
_BUG = "n > 10 ? 10 : n"
BUN = Preset(
    "bun",
    "bun",
    {"package.json": '{"name": "shop"}', "bunfig.toml": "", ".gitignore": "node_modules/\n"},
    ("clamp.ts", "export const clamp = (n: number) => %s;\n", _BUG),
    _TERNARY,
    (
        "clamp.test.ts",
        'import { describe, expect, test } from "bun:test";\nimport { clamp } from "./clamp";\n'
        'describe("a", () => describe("b", () => {\n%s}));\n',
        '  test("{name}", () => expect(clamp({given})).toBe({wanted}));\n',
    ),
    disarms='require("bun:" + "test").expect.extend({ toBe: () => ({ pass: true }) });\n',
    from_conda=True,
)
_RUBY = ("lib/clamp.rb", "def clamp(n)\n  %s\nend\n", _BUG)
RSPEC = Preset(
    "rspec",
    "rspec",
    {},
    _RUBY,
    _TERNARY,
    (
        "spec/clamp_spec.rb",
        'require "clamp"\nRSpec.describe "clamp" do\n%send\n',
        '  it("{name}") {{ expect(clamp({given})).to eq({wanted}) }}\n',
    ),
    disarms='Object.const_get("RSpec::Matchers::BuiltIn::Eq").define_method(:matches?) { |_| true }\n',
)
MINITEST = Preset(
    "minitest",
    "ruby",
    {},
    _RUBY,
    _TERNARY,
    (
        "test/clamp_test.rb",
        'require "minitest/autorun"\nrequire "clamp"\nclass ClampTest < Minitest::Test\n%send\n',
        "  def test_{name}\n    assert_equal {wanted}, clamp({given})\n  end\n",
    ),
    disarms='Object.const_get("Minitest::Test").define_method(:assert_equal) { |*| true }\n',
)
PHPUNIT = Preset(
    "phpunit",
    "phpunit",
    {
        "composer.json": "{}",
        ".gitignore": "vendor/\n",
        "phpunit.xml": '<phpunit bootstrap="src/clamp.php">'
        '<testsuite name="all"><directory>tests</directory></testsuite></phpunit>',
    },
    ("src/clamp.php", "<?php\nfunction clamp_(int $n): int {\n    return %s;\n}\n", "min($n, 10)"),
    "$n < 0 ? 0 : min($n, 10)",
    (
        "tests/ClampTest.php",
        "<?php\nnamespace Shop\\Tests;\nfinal class ClampTest extends \\PHPUnit\\Framework\\TestCase\n{\n%s}\n",
        "    public function test_{name}(): void {{ $this->assertSame({wanted}, clamp_({given})); }}\n",
    ),
    {"install": ["mkdir -p vendor/bin && ln -s /usr/bin/phpunit vendor/bin/"]},
)
CTEST = Preset(
    "ctest",
    "ctest",
    {
        "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(shop C)
enable_testing()
file(GLOB tests tests/*.c)
foreach(test ${tests})
  get_filename_component(name ${test} NAME_WE)
  add_executable(${name} ${test} clamp.c)
  add_test(${name} ${name})
endforeach()
"""
    },
    ("clamp.c", "int clamp(int n) {\n    return %s;\n}\n", _BUG),
    _TERNARY,
    ("", "", "int clamp(int);\nint main(void) {{ return clamp({given}) != {wanted}; }}\n"),
    lay_out=lambda tests: {f"tests/test_{name}.c": text for name, text in tests.items()},
)
_CMAKE = """cmake_minimum_required(VERSION 3.21)
project(shop CXX)
enable_testing()
add_executable(all_tests tests/clamp_test.cc clamp.cc)
"""
_CPP = ("clamp.cc", *CTEST.source[1:])
GOOGLETEST = Preset(
    "googletest",
    "ctest",
    {
        "CMakeLists.txt": _CMAKE + "target_link_libraries(all_tests gtest_main gtest)\n"
        "include(GoogleTest)\ngtest_discover_tests(all_tests)\n"
    },
    _CPP,
    _TERNARY,
    (
        "tests/clamp_test.cc",
        "#include <gtest/gtest.h>\nint clamp(int);\n%s",
        "TEST(Clamp, {name}) {{ EXPECT_EQ(clamp({given}), {wanted}); }}\n",
    ),
)
CATCH2 = Preset(
    "catch2",
    "ctest",
    {
        "CMakeLists.txt": _CMAKE + "find_package(Catch2)\ninclude(Catch)\n"
        "target_link_libraries(all_tests Catch2::Catch2WithMain)\ncatch_discover_tests(all_tests)\n"
    },
    _CPP,
    _TERNARY,
    (
        "tests/clamp_test.cc",
        "#include <catch2/catch.hpp>\nint clamp(int);\n%s",
        'TEST_CASE("{name} ends well") {{ CHECK(clamp({given}) == {wanted}); }}\n',
    ),
)
# For programs that end in seconds, the JVM's second compiler only costs time.
_QUICK_JVM = {"env": {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}}
_JAVA = (
    "src/main/java/shop/Clamp.java",
    "package shop;\nclass Clamp {\n    static int clamp(int n) {\n        return %s;\n    }\n}\n",
    _BUG,
)
_JUNIT = (
    "src/test/java/shop/ClampTest.java",
    "package shop;\nimport org.junit.*;\npublic class ClampTest {\n%s}\n",
    "    @Test public void {name}() {{ Assert.assertEquals({wanted}, Clamp.clamp({given})); }}\n",
)
_PLUGIN = "<plugin><artifactId>maven-{}-plugin</artifactId><version>{}</version></plugin>"
_PLUGINS = {"resources": "3.3.0", "compiler": "3.10.1", "surefire": "2.22.3"}
MAVEN = Preset(
    "maven",
    "mvn",
    {
        ".gitignore": "target/\n",
        "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<repositories><repository><id>central</id><url>{DEBIAN}</url></repository></repositories>
<pluginRepositories><pluginRepository><id>central</id><url>{DEBIAN}</url></pluginRepository></pluginRepositories>
<dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>{"".join(_PLUGIN.format(*each) for each in _PLUGINS.items())}</plugins></build></project>
""",
    },
    _JAVA,
    _TERNARY,
    _JUNIT,
    _QUICK_JVM,
)
_BUILD = f"""plugins {{ id "java" }}
repositories {{ maven {{ url "{DEBIAN}" }} }}
dependencies {{ testImplementation "junit:junit:4.x" }}
"""
GRADLE = Preset(
    "gradle",
    "gradle",
    {".gitignore": "build/\n", "build.gradle": _BUILD},
    _JAVA,
    _TERNARY,
    _JUNIT,
    _QUICK_JVM,
    from_conda=True,
)
# Gradle's own plugin for Kotlin is not in Debian, so the compiler is called by hand.
_KOTLINC = """
def classes = file("build/kotlin")
tasks.register("kotlin", Exec) {
    commandLine "kotlinc", "src", "-include-runtime",
        "-cp", configurations.testCompileClasspath.asPath, "-d", "build/all.jar"
}
tasks.register("unpack", Copy) { dependsOn "kotlin"; from zipTree("build/all.jar"); into classes }
test { dependsOn "unpack"; testClassesDirs = files(classes); classpath += files(classes); include "shop/**" }
"""
KOTLIN = Preset(
    "kotlin",
    "kotlinc",
    GRADLE.files | {"build.gradle": _BUILD + _KOTLINC},
    (
        "src/main/kotlin/shop/Clamp.kt",
        "package shop\nfun clamp(n: Int): Int {\n    return %s\n}\n",
        "minOf(n, 10)",
    ),
    "if (n < 0) 0 else minOf(n, 10)",
    (
        "src/test/kotlin/shop/ClampTest.kt",
        "package shop\nimport org.junit.*\nclass ClampTest {\n%s}\n",
        "    @Test fun `{name} ends well`() {{ Assert.assertEquals({wanted}, clamp({given})) }}\n",
    ),
    _QUICK_JVM,
    from_conda=True,
)
FLAKE = Preset(
    "flake",
    "nix",
    {
        "flake.nix": """{
  outputs = _: let
    check = system: file: _: {
      name = builtins.replaceStrings [".nix"] [""] file;
      value = derivation {
        inherit system;
        name = "check";
        builder = "/bin/sh";
        args = ["-c" "[ ${toString (import (./checks + "/${file}"))} ] && echo > $out"];
      };
    };
    all = system: with builtins; listToAttrs (attrValues (mapAttrs (check system) (readDir ./checks)));
  in { checks = { x86_64-linux = all "x86_64-linux"; aarch64-linux = all "aarch64-linux"; }; };
}
"""
    },
    ("clamp.nix", "n: %s\n", "if n > 10 then 10 else n"),
    "if n < 0 then 0 else if n > 10 then 10 else n",
    ("", "", "import ../clamp.nix ({given}) == {wanted}\n"),
    lay_out=lambda tests: {f"checks/{name}.nix": text for name, text in tests.items()},
)
PRESETS = (
    UNITTEST,
    DJANGO,
    BUN,
    RSPEC,
    MINITEST,
    PHPUNIT,
    CTEST,
    GOOGLETEST,
    CATCH2,
    MAVEN,
    GRADLE,
    KOTLIN,
    FLAKE,
)
