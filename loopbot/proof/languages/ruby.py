"""Ruby. `init` does not detect it, and it has no canary."""

from loopbot.proof.languages.language import Language
from loopbot.sandbox.toolchains import Toolchain


class Ruby(Language):
    name = "Ruby"
    suffixes = (".rb",)
    toolchain = Toolchain(
        homes={"RBENV_ROOT": ".rbenv"},
        parts={"specifications": ("specifications", "gems", "extensions")},
        package_pages={r"gem|bundle": r"/(gems/[\w.-]+(/versions/[\w.-]+)?|api/v1/gems/[\w.-]+\.json)"},
    )
    tests = ("spec/", "*_spec.rb")
    runnable = ("*_spec.rb",)
    steering = ("Rakefile", ".rspec")
    manifests = {"Gemfile": ("Gemfile.lock",)}
    interpreters = ("ruby",)
