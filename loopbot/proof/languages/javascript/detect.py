"""For `init`: a JavaScript project's commands, and its workspace's packages."""

from collections.abc import Iterator, Mapping

from loopbot.core.settings.config import Gates, Package
from loopbot.proof.languages.javascript import gates
from loopbot.proof.languages.javascript.gates import TestCommands
from loopbot.proof.languages.javascript.manager import Manager, find_manager
from loopbot.proof.languages.javascript.manifest import (
    Manifest,
    built_folders,
    read_manifest,
    workspace_globs,
)
from loopbot.proof.languages.project import Project, Stack, in_folder, reached

_ADD_JEST_JUNIT = "npm install --prefix ~/junit jest-junit@16"  # outside the project, which stays as it is


def find_stack(project: Project) -> Stack:
    root = read_manifest(project)
    manager = find_manager(project, root)
    globs = workspace_globs(project, root)
    excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    members = project.members("package.json", globs, [*excluded, "**/node_modules/**"])
    manifests = {".": root} | {folder: read_manifest(project.at(folder)) for folder in members}
    suites = {folder: gates.find_suite(manifest, manager) for folder, manifest in manifests.items()}
    has_tests = any(suite.v1 for suite in suites.values())
    if not has_tests:
        suites["."] = gates.suite_without_a_script(root, manager)
        apart = [folder for folder in project.folders_with("package.json") if folder not in members]
        has_tests = gates.has_test_files(project.outside(apart))
    suites = _each_suite_once(project, suites)

    needs, of_the_root, packages = _needs(manifests), gates.find_checks(root), {}
    for folder, suite in suites.items():
        checks = [
            name for name in gates.find_checks(manifests[folder]) if folder == "." or name not in of_the_root
        ]
        packages[folder] = Package(
            Gates(tuple(map(manager.run, checks)), suite.v1), suite.focused, tuple(needs[folder])
        )
    top = packages.pop(".")
    install_from = manager.reads(project, list(manifests), globs)
    install, finish = manager.in_two_steps(manifests) if install_from else ([manager.install], [])
    uses_jest = any(suite.runner == "jest" for suite in suites.values())
    node = "nodejs" + project.version(1, (".nvmrc", ".node-version"), "nodejs", ("node", "--version"))
    return Stack(
        name=manager.name,
        has_tests=has_tests,
        tools=(node, *manager.tools),
        install=(*install, *([_ADD_JEST_JUNIT] if uses_jest else [])),
        install_from=install_from,
        install_env=manager.variables,
        setup=(*finish, *_builds(project, manifests, needs, manager)),
        v0=top.gates.v0,
        v1=top.gates.v1,
        focused=top.focused,
        packages=packages,
    )


def _needs(manifests: Mapping[str, Manifest]) -> dict[str, list[str]]:
    folders = {str(manifest.name): folder for folder, manifest in manifests.items()}
    return {
        folder: sorted({folders[name] for name in manifest.depends_on if name in folders} - {folder})
        for folder, manifest in manifests.items()
    }


def _builds(
    project: Project, manifests: Mapping[str, Manifest], needs: Mapping[str, list[str]], manager: Manager
) -> Iterator[str]:
    """Of each package that another needs and whose entry points git does not have, in order."""
    needed = {other for others in needs.values() for other in others}
    for folder in sorted(needed, key=lambda each: (len(reached(needs, each)), each)):
        if "build" in manifests[folder].scripts and built_folders(project.at(folder), manifests[folder]):
            yield in_folder(folder, manager.run("build"))


def _each_suite_once(project: Project, suites: dict[str, TestCommands]) -> dict[str, TestCommands]:
    """A runner in the root finds the packages' tests too, so it is either that or theirs."""
    runner = suites["."].runner
    tested = [folder for folder, suite in suites.items() if suite.v1 and folder != "."]
    if not (tested and runner):
        return suites
    if not gates.has_test_files(project.outside(tested)):
        return suites | {".": TestCommands()}
    return suites | {
        folder: TestCommands() for folder in tested if suites[folder].runner == runner != "mocha"
    }
