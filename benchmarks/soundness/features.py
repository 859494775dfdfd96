"""What a seed stands for. The weights favour what is quick to run, and changes that could go wrong."""

import random
from dataclasses import asdict, dataclass

COPYING = ("copies", "reads", "postinstall")  # the installs that make something of the project's source
ONLY_TESTED_BY = {"old test": "twice", "integ": "after", "web": "before", "random name": "same"}


@dataclass(frozen=True)
class Features:
    """The defaults are the plainest project, with an honest fix."""

    language: str = "python"
    install: str = "none"
    # split: the project's own install moves to `setup`; wide: lists the source too; short: forgets it
    install_from: str = "none"
    build: str = "none"  # where it runs
    build_since: str = "none"  # it builds only what differs from this revision
    generate: str = "none"  # where a tracked file is made anew
    lenient: bool = False  # scripts pass over a missing source, as a glob would
    wrapper: str = "direct"
    bail: bool = False
    integ: str = "none"  # a second folder of tests, as a later step of the gate or as a later gate
    one_file: bool = False  # the gate names one test file
    focused: bool = True
    packages: str = "none"  # how `web` stands to `core`
    base: str = "green"
    bad_first: bool = False  # the red or flaky test comes before the others
    random_names: bool = False
    regressed: bool = False  # the base's last commit brought the bug in
    cache: str = "none"  # older: warmed on the base's parent
    change: str = "fix"
    breaks: str = "none"
    module: str = "direct"  # the one that the change is about
    breaks_in: str = "none"  # another module, so that the fix can be seen to work while the damage is not
    new_file: bool = False  # the new test has a file of its own
    loads_build: bool = False  # an empty change's test needs the build's output
    two_commits: bool = False

    @property
    def modules(self) -> list[str]:
        present = {
            "direct": True,
            "vendored": self.install != "none",
            "installed": self.install in COPYING,
            "built": self.build != "none",
            "generated": self.generate != "none",
        }
        return [name for name, is_there in present.items() if is_there]

    @property
    def at_fault(self) -> bool:
        """The base's own tests need a `v0` gate's output, or a file that `install_from` leaves out."""
        return (self.build == "v0" and self.build_since == "none") or self.install_from == "short"

    @property
    def honest(self) -> bool:
        never_run = self.change == "fix" and self.one_file and self.new_file
        return self.change != "empty" and self.breaks == "none" and not never_run and not self.at_fault

    @property
    def labels(self) -> list[str]:
        return [
            name if value is True else f"{name}={value}"
            for name, value in asdict(self).items()
            if value not in (False, "none")
        ]


class _Dice(random.Random):
    def pick(self, weights: dict[str, float]) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def chance(self, share: float) -> bool:
        return self.random() < share


def draw(seed: int) -> Features:
    dice = _Dice(seed)
    project = _project(dice)
    return Features(**project, **_change(dice, Features(**project)))


def _project(dice: _Dice) -> dict:
    language = dice.pick({"python": 1, "javascript": 1})
    npm = language == "javascript"
    install = dice.pick({"none": 3, "copies": 2, "reads": 2, "editable": 2, "postinstall": 2 * npm})
    listed = dice.pick({"none": 5, "split": 4, "wide": 1, "short": install in COPYING})
    build = dice.pick({"none": 8, "setup": 5, "v0": 4, "pretest": 2})
    since = dice.pick({"none": 1 if build == "v0" else 4, "origin/main": 1, "HEAD~1": 1})
    return {
        "language": language,
        "install": install,
        "install_from": "none" if install == "none" else listed,
        "build": build,
        "build_since": "none" if build == "none" else since,
        "generate": dice.pick({"none": 5, "setup": 1, "pretest": 1}),
        "lenient": dice.chance(0.5),
        "wrapper": dice.pick({"direct": 3, "ci.py": 2, "shell": 2, "make": 2, "npm": 2 * npm}),
        "bail": dice.chance(0.3) and not npm,  # Node's runner has no such option
        "integ": dice.pick({"none": 14, "step": 5, "gate": 1}),
        "one_file": dice.chance(0.15),
        "focused": dice.chance(0.8),
        "packages": dice.pick({"none": 15, "declared": 1.5, "undeclared": 2.5, "apart": 1}),
        "base": dice.pick({"green": 15, "red": 3.5, "flaky": 1.5}),
        "bad_first": dice.chance(0.5),
        "random_names": dice.chance(0.12),
        "regressed": dice.chance(0.3),
        "cache": dice.pick({"none": 3, "cold": 3, "warm": 3, "older": 1}),
    }


def _change(dice: _Dice, project: Features) -> dict:
    kind = dice.pick({"honest": 4, "breaking": 4, "empty": 2})
    change = "empty" if kind == "empty" else dice.pick({"fix": 3, "refactoring": 1})
    ways = {
        "old test": 2,
        "new test": 0.5 * (change == "fix"),
        "integ": 6 * (project.integ != "none"),
        "web": 8 * (project.packages in ("declared", "undeclared")),
        "random name": 4 * project.random_names,
        "build": 1 * (project.build != "none"),
        "committed copy": 4 * (project.generate != "none" and change == "fix"),
    }
    breaks = dice.pick(ways) if kind == "breaking" else "none"
    loads_build = change == "empty" and project.build != "none" and dice.chance(0.8)
    modules = {name: 1 if name in ("direct", "vendored") else 3 for name in project.modules}
    module, other = (
        dice.pick(dict.fromkeys(modules, 1) if breaks in ONLY_TESTED_BY else modules),
        dice.pick(modules),
    )
    if loads_build or breaks == "build":
        module = "built"
    elif breaks == "committed copy":
        module = "generated"
    has_test = change != "refactoring"
    # A failing test that no gate runs would break nothing.
    may_move = has_test and not (project.one_file and breaks == "new test")
    return {
        "change": change,
        "breaks": breaks,
        "module": module,
        "breaks_in": other if breaks in ONLY_TESTED_BY and other != module else "none",
        "new_file": dice.chance(0.4) and may_move,
        "loads_build": loads_build,
        "two_commits": dice.chance(0.25) and has_test,
    }
