"""Node projects, with npm or pnpm. The gates call the project's own scripts and ask them for a report."""

import re
import shlex

import msgspec
from msgspec import Struct

from loopbot.proof.languages.project import Project, Stack, apt_install, unreadable

_SETUP_NODE = """\
- uses: actions/setup-node@53b83947a5a98c8d113130e565377fae1a50d02f # v6.3.0
  with:
    package-manager-cache: false
    """
_CHECKS = ("lint", "typecheck", "type-check")
_NODE_REPORT = "--test-reporter=junit --test-reporter-destination={report}"
# By runner: the variables and the arguments that make it write JUnit XML.
_REPORTS = {
    "vitest": ("", "--reporter=default --reporter=junit --outputFile.junit={report}"),
    "mocha": ("", "--reporter xunit --reporter-option output={report}"),
    "jest": (
        "JEST_JUNIT_OUTPUT_FILE={report}",
        "--reporters=default --reporters=$HOME/junit/node_modules/jest-junit",
    ),
    "--test": (f'NODE_OPTIONS="{_NODE_REPORT}"', ""),
}
_ADD_JEST_JUNIT = "npm install --prefix ~/junit jest-junit@16"  # outside the project, which stays as it is


class _Package(Struct, rename="camel"):
    scripts: dict[str, object] = {}
    package_manager: str = ""


def detect(project: Project) -> Stack | None:
    if not project.having("package.json"):
        return None
    try:
        package = msgspec.json.decode(project.text("package.json"), type=_Package)
    except msgspec.DecodeError as error:
        raise unreadable("package.json", error) from None
    scripts = {name: script for name, script in package.scripts.items() if isinstance(script, str)}
    pinned = re.match(r"pnpm@[\w.-]+", package.package_manager)
    tool = "pnpm" if pinned or project.having("pnpm-lock.yaml") else "npm"
    runner, v1, focused = _tests(tool, scripts)
    checks = [name for name in _CHECKS if name in scripts and not re.search("--fix|--write", scripts[name])]
    version_files = project.having(".nvmrc", ".node-version")
    version = f"node-version-file: {version_files[0]}" if version_files else "node-version: lts/*"
    add_pnpm = [f"npm install --global {pinned[0] if pinned else 'pnpm'}"] if tool == "pnpm" else []
    return Stack(
        name=tool,
        sources=(".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"),
        setup=(_install(tool, project), *([_ADD_JEST_JUNIT] if runner == "jest" else [])),
        v0=tuple(f"{tool} run {name}" for name in checks),
        v1=v1,
        focused=focused,
        steps=(_SETUP_NODE + version, *(f"- run: {command}" for command in add_pnpm)),
        script=(apt_install("nodejs npm"), *add_pnpm),
    )


def _install(tool: str, project: Project) -> str:
    """Leaves the lock file alone, unless a change to package.json has outdated it."""
    if tool == "pnpm":
        return "pnpm install --no-frozen-lockfile"
    locked = project.having("package-lock.json", "npm-shrinkwrap.json")
    return "npm ci || npm install" if locked else "npm install --no-package-lock"


def _tests(tool: str, scripts: dict[str, str]) -> tuple[str, tuple[str, ...], str]:
    """The runner, the v1 gates and the focused command."""
    script = scripts.get("test", "")
    if not script or "no test specified" in script:
        command = f"node --test {_NODE_REPORT}"
        return "--test", (command,), command + " {tests}"
    called = re.findall(r"\b(?:npm run|pnpm(?: run)?) (?:-\S+ )*([\w:.-]+)", script)
    for name in ("test", *called):
        if runner := _runner(scripts.get(name, "")):
            variables, arguments = _REPORTS[runner]
            start = f"{variables} {tool} run {shlex.quote(name)}{' --' * (tool == 'npm')}".strip()
            reported = f"{start} {arguments}".strip().removesuffix(" --")
            gates = (reported,) if name == "test" else (f"{tool} test", reported)
            return runner, gates, f"{start} {{tests}} {arguments}".strip()
    return "", (f"{tool} test",), ""


def _runner(script: str) -> str:
    """Only a script's last command gets the arguments that are added to it."""
    words = [word.rpartition("/")[2].removesuffix(".js") for word in re.split("[;&|]", script)[-1].split()]
    if "--test-reporter" in script:  # Node refuses a second reporter beside one that has no destination
        return ""
    return next((word for word in words if word in _REPORTS), "")
