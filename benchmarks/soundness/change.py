"""The commits of a case: two for the base, and one or two for the change."""

from typing import NamedTuple

from benchmarks.soundness.commands import UNBUILDABLE, command_files
from benchmarks.soundness.features import ONLY_TESTED_BY
from benchmarks.soundness.project import Project

NEW_TEST = "added_by_the_change"


class Commit(NamedTuple):
    subject: str
    files: dict[str, str]


def base_commits(project: Project, knows_install_from: bool) -> list[Commit]:
    sources = project.sources(fixed=project.features.regressed)
    return [
        Commit("Start", sources | project.tests() | command_files(project, knows_install_from)),
        Commit("Go on", project.sources() | {"README.md": "# Sums\n"}),
    ]


def change_commits(project: Project) -> list[Commit]:
    if project.features.change == "refactoring":
        return [Commit("refactor: add instead of multiplying", _source(project))]
    subject = "fix: keep a number from going below zero"
    if project.features.two_commits:  # the source comes last, where a build by HEAD~1 sees it
        return [Commit("test: try a low number", _test(project)), Commit(subject, _source(project))]
    return [Commit(subject, _test(project) | _source(project))]


def _source(project: Project) -> dict[str, str]:
    features = project.features
    bodies = {"twice": "n + n"} if features.change == "refactoring" else {}
    damage = {ONLY_TESTED_BY[features.breaks]: "0"} if features.breaks in ONLY_TESTED_BY else {}
    if features.breaks_in == "none":
        bodies |= damage
    remark = "Low numbers are fine." if features.change == "empty" or features.breaks == "new test" else ""
    files = project.source(
        features.module,
        fixed=features.change == "fix" and features.breaks != "new test",
        remark=UNBUILDABLE if features.breaks == "build" else remark,
        **bodies,
    )
    if features.breaks_in != "none":
        files |= project.source(features.breaks_in, **damage)
    if features.breaks == "committed copy":
        del files[project.path("generated", "gen")]
    return files


def _test(project: Project) -> dict[str, str]:
    features, language = project.features, project.language
    claim = "clamp(5) == 5" if features.change == "empty" else "clamp(-1) == 0"
    test = language.test(NEW_TEST, f"{features.module}.{claim}")
    if features.loads_build:
        test = language.test_of_build(NEW_TEST, project.core.to_core)
    if features.new_file:
        return {project.test_path("new"): project.imports(project.core) + test}
    path = project.test_path("main")
    return {path: project.tests()[path] + test}
