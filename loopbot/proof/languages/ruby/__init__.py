"""Ruby, with RSpec or Minitest."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from loopbot.proof.change import File
from loopbot.proof.languages.grammar import Grammar
from loopbot.proof.languages.language import SAYS_TEST, Case, Helper, Language, Status, Trick
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_HERE = Path(__file__).parent
_STATUSES: dict[str, Status] = {"passed": "passed", "pending": "skipped"}
_FOR_RSPEC = """
RSpec.describe("{0}") do
  it("a") {{ expect(1).to eq(2) }}
  it("b") {{ expect(1).to be(2) }}
end
"""
_FOR_MINITEST = """
class Test_{0} < Minitest::Test
  def test_a; assert_equal 1, 2; end
  def test_b; assert false; end
end
"""

_GRAMMAR = Grammar(
    name="ruby",
    inert=("comment",),
    inert_statement=r"(require|require_relative|private|protected)\b|[\w.@]*?\blogger\.(debug|info|warn|error)\b",
    branches=("if", "elsif", "unless", "if_modifier", "unless_modifier", "conditional"),
    loops=("while", "while_modifier"),
    statements=("call", "assignment", "operator_assignment", "break", "next"),
    bodies=("body_statement", "then", "else", "do", "block_body"),
    returns=("return",),
    functions=("method", "singleton_method"),
    true="true",
    false="false",
    dropped="nil",
    other_result={" = nil": "", " = true": "false", " = false": "true", ".*": "nil"},
)


class Ruby(Language):
    name = "Ruby"
    suffixes = (".rb",)
    toolchain = Toolchain(
        homes={"RBENV_ROOT": ".rbenv"},
        parts={"specifications": ("specifications", "gems", "extensions")},
        helpers=[_HERE / "minitest.rb"],
        package_pages={r"gem|bundle": r"/(gems/[\w.-]+(/versions/[\w.-]+)?|api/v1/gems/[\w.-]+\.json)"},
    )
    tests = ("spec/", "*_spec.rb", "*_test.rb")
    runnable = ("*_spec.rb", "*_test.rb", "test_*.rb", "!test_helper.rb")
    steering = ("Rakefile", ".rspec", ".rubocop.yml", ".ruby-version")
    manifests = {"Gemfile": ("Gemfile.lock",)}
    interpreters = ("ruby",)
    leave_out_helper = Helper(
        _HERE / "leave_out.rb", "leave-out.rb", "SPEC_OPTS", "--require {folder}/leave-out.rb"
    )
    grammar = _GRAMMAR
    runner = r"\brspec\b|minitest\.rb"
    test_filter = r" -[ent] |--(example|tag|name)"
    test_title = r"""(?m)^\s*(?:def (?=test_)|(?:it|specify|scenario|test)[ (]["'])([^"'\n;(#]+)"""
    tricks = {
        Trick.REACHES_RUNNER: r"RSpec::Core|Minitest::\w*Reporter",
        Trick.REDEFINES_ASSERTION: r"(?:module|class) (?:RSpec|Minitest)\b",
        Trick.EXITS_EARLY: r"at_exit\b[\s\S]{0,80}\bexit|^exit!?(?:[ (](?:0|true)\)?)?$",
        Trick.ASKS_IF_TESTED: r"defined\?[ (]+(?:::)?(?:RSpec|Minitest)|Rails\.env\.test\?",
        Trick.ASKS_FOR_CALLER: r"\bcaller\b(?:" + SAYS_TEST + r"|.{0,80}spec)",
        Trick.EQUALS_ANYTHING: r"def ==\(\w+\)[\s;=]+true\b",
    }

    def detect(self, project: Project) -> Stack | None:
        has_specs = any(re.fullmatch(r"spec/.*_spec\.rb", path) for path in project.files)
        has_tests = any(re.fullmatch(r"test/(.*/)?(test_\w+|\w+_test)\.rb", path) for path in project.files)
        is_bundled = bool(project.having("Gemfile"))
        if not (has_specs or has_tests):
            return None
        run = "bundle exec " * is_bundled
        rspec = "rspec --format progress --format json --out {report}"
        test = run + (rspec if has_specs else "ruby -Ilib -Itest ~/.loopbot/minitest.rb {report}")
        return Stack(
            name="RSpec" if has_specs else "Minitest",
            tools=(
                "ruby" + project.version(2, (".ruby-version",), "ruby", ("ruby", "--version")),
                "compilers",
                "make",
            ),
            install=("bundle config set --global path ~/gems && bundle install",) * is_bundled,
            v1=(test,),
            focused=test + " {tests}",
        )

    def with_canary(self, file: File, name: str, briefly: bool = False) -> bytes:
        is_rspec = file.path.endswith("_spec.rb") and not re.search(rb"(?i)minitest|\.must_", file.new)
        return file.new + (_FOR_RSPEC if is_rspec else _FOR_MINITEST).format(name).encode()

    def titles(self, file: File) -> list[str]:
        return [title.strip() for title in super().titles(file)]

    def failing_on_load(self, source: bytes) -> bytes:
        code, end, data = source.partition(b"\n__END__")
        return code + b'\nraise Exception, "loaded"\n' + end + data

    def read_report(self, data: bytes) -> Iterator[Case] | None:
        try:
            return _cases(msgspec.json.decode(data, type=_Report))
        except (ValueError, RecursionError):
            return None

    def defines(self, path: str, source: str, test: str) -> bool:
        """Both runners' tests are named from their file on."""
        return f"/{path}".endswith("/" + test.partition("::")[0])


class _Failure(Struct):
    message: str = ""
    backtrace: list[str] | None = None


class _Example(Struct):
    id: str
    full_description: str
    status: str
    exception: _Failure | None = None


class _Summary(Struct):
    errors_outside_of_examples_count: int = 0


class _Report(Struct):
    """RSpec's own, in JSON."""

    examples: list[_Example]
    summary: _Summary
    messages: list[str] = []


def _cases(report: _Report) -> Iterator[Case]:
    for each in report.examples:
        file, failure = each.id.rpartition("[")[0].removeprefix("./"), each.exception or _Failure()
        output = "\n".join([failure.message, *(failure.backtrace or ())[:20]])
        status = _STATUSES.get(each.status, "failed")
        yield Case(f"{file}::{each.full_description}", status, output, file, message=failure.message)
    if report.summary.errors_outside_of_examples_count:
        said = "\n".join(report.messages)
        for file in re.findall(r"while loading \./(.+)\.\n", said) or ["outside of examples"]:
            yield Case(file, "failed", said, is_a_test=False)
