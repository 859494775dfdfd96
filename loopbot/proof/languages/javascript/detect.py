"""For `init`: a JavaScript project's commands, and its workspace's packages."""

import re
from collections.abc import Mapping

from loopbot.core.settings.config import Gates, Package
from loopbot.core.text import in_quotes
from loopbot.proof.languages.javascript import gates
from loopbot.proof.languages.javascript.builds import Builds
from loopbot.proof.languages.javascript.checks import find_checks, root_checks_all
from loopbot.proof.languages.javascript.gates import TestCommands
from loopbot.proof.languages.javascript.manager import find_manager
from loopbot.proof.languages.javascript.manifest import Manifest, read_manifest, workspace_globs
from loopbot.proof.languages.javascript.scripts import Scripts
from loopbot.proof.languages.project import Project, Stack, apt_install

_SETUP_NODE = """\
- uses: actions/setup-node@53b83947a5a98c8d113130e565377fae1a50d02f # v6.3.0
  with:
    package-manager-cache: false
    """
_ADD_JEST_JUNIT = "npm install --prefix ~/junit jest-junit@16"  # outside the project, which stays as it is


def find_stack(project: Project) -> Stack:
    root = read_manifest(project)
    manager = find_manager(project, root)
    globs = workspace_globs(project, root)
    excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    members = project.members("package.json", globs, [*excluded, "**/node_modules/**"])
    manifests = {".": root} | {folder: read_manifest(project.at(folder)) for folder in members}
    guess = not root_checks_all(project, Scripts(root.scripts))
    checks, suites = {}, {}
    for folder, manifest in manifests.items():
        checks[folder] = find_checks(project.at(folder), Scripts(manifest.scripts), guess or folder == ".")
        suites[folder] = gates.find_suite(project.at(folder), manifest, manager, checks[folder])
    notes = [note for suite in suites.values() for note in suite.notes]
    has_tests = any(suite.v1 for suite in suites.values())
    if not has_tests and not notes:
        suites["."] = gates.suite_without_a_script(root, manager)
        apart = [folder for folder in project.folders_with("package.json") if folder not in members]
        has_tests = gates.has_test_files(project.outside(apart))
    suites = _each_suite_once(project, suites)
    checks = _each_check_once(Scripts(root.scripts), checks)
    if project.having("bun.lock", "bun.lockb") and "--no-package-lock" in manager.install:
        notes.append("`init` does not know Bun, so it takes this for an npm project with no lock file.")
    if manager.name == "pnpm" and re.search(r"(?m)^[^#;]*:_\w+ *=.*\$\{", project.text(".npmrc")):
        notes.append(
            "Recent pnpm ignores a token that the project's .npmrc takes from a variable. "
            "If `install` is refused, see pnpm's warning for where the line belongs."
        )

    needs = _needs(manifests)
    packages = {}
    for folder, suite in suites.items():
        v0 = tuple(map(manager.run, checks[folder]))
        packages[folder] = Package(Gates(v0, suite.v1), suite.focused, tuple(needs[folder]))
    top = packages.pop(".")
    install_from = manager.reads(project, list(manifests), globs)
    install, finish = manager.in_two_steps(manifests) if install_from else ([manager.install], [])
    uses_jest = any("jest" in suite.runners for suite in suites.values())
    return Stack(
        name=manager.name,
        has_tests=has_tests,
        install=(*install, *([_ADD_JEST_JUNIT] if uses_jest else [])),
        install_from=install_from,
        install_env=manager.variables,
        setup=(*finish, *Builds(project, manifests, manager).setup(needs)),
        v0=top.gates.v0,
        v1=top.gates.v1,
        focused=top.focused,
        packages=packages,
        notes=tuple(notes),
        steps=(_SETUP_NODE + _node_version(project), *(f"- run: {each}" for each in manager.add_to_ci)),
        script=(apt_install("nodejs npm"), *manager.add_to_ci),
    )


def _needs(manifests: Mapping[str, Manifest]) -> dict[str, list[str]]:
    folders = {str(manifest.name): folder for folder, manifest in manifests.items()}
    return {
        folder: sorted({folders[name] for name in manifest.depends_on if name in folders} - {folder})
        for folder, manifest in manifests.items()
    }


def _each_suite_once(project: Project, suites: dict[str, TestCommands]) -> dict[str, TestCommands]:
    """A runner in the root finds the packages' tests too, so it is either that or theirs."""
    root = suites["."]
    tested = [folder for folder, suite in suites.items() if suite.v1 and folder != "."]
    if not (tested and root.runners):
        return suites
    if not gates.has_test_files(project.outside(tested)):
        return suites | {".": TestCommands()}
    searches = set(root.runners) - {"mocha"}  # Mocha looks only in ./test
    return suites | {folder: TestCommands() for folder in tested if searches & set(suites[folder].runners)}


def _each_check_once(root: Scripts, checks: dict[str, list[str]]) -> dict[str, list[str]]:
    """The root's script stands for the packages' of that name, unless it only calls them."""
    own = [name for name in checks["."] if not root.delegates(name)]
    theirs = {folder: [name for name in names if name not in own] for folder, names in checks.items()}
    return theirs | {".": own}


def _node_version(project: Project) -> str:
    if files := project.having(".nvmrc", ".node-version"):
        return f"node-version-file: {in_quotes(project.from_root(files[0]))}"
    return f"node-version: {in_quotes(project.ci_versions.get('node', 'lts/*'))}"
