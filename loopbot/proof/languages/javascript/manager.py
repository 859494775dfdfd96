"""npm, pnpm, Yarn and Bun: which one a project uses, and how each installs and runs things."""

import re
import shlex
from collections.abc import Mapping

from msgspec import Struct

from loopbot.core.settings.config import Strings
from loopbot.proof.languages.javascript.manifest import Manifest
from loopbot.proof.languages.project import Project, once

_EXEC = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_READS = {  # whether or not they exist yet
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
    "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml", ".pnpmfile.*", "**/patches/*.patch"),
    "bun": ("bun.lock*", "bunfig.toml", "**/patches/*.patch"),
    "yarn": ("yarn.lock", ".yarnrc*", ".yarn", "**/patches/*.patch"),
}
# Each has the install read files that `_READS` lacks.
_READS_MORE = re.compile(
    r"""["' ](?:file|link|portal|exec):|(?i:dependencies)":\s*\{[^}]*: *"\.|cafile|offline-mirror"""
    r"""|"injected"|inject-?[wW]orkspace|shared-?[wW]orkspace|require\(["']\.|["' ](?!\S*patches/)[^"'\s]*\.patch\b"""
)
_HOOKS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
# With no folder named, npm would run the project's own scripts too. `realpath` drops a workspace's members.
_BUILD_DEPENDENCIES = "npm rebuild ./node_modules $(realpath $(npm ls --all -p) | grep /node_modules/)"


class Manager(Struct, frozen=True):
    name: str
    install: str
    tools: Strings = ()
    variables: Strings = ()  # those that its settings refer to

    def run(self, script: str) -> str:
        return f"{self._blanks}{self.name} run {shlex.quote(script)}"

    def run_with(self, script: str, arguments: str) -> str:
        separator = " -- " if self.name == "npm" else " "
        return self.run(script) + separator + arguments

    def execute(self, command: str) -> str:
        """Outside a script, which would have had the installed programs on its PATH."""
        if command.startswith(("node ", "bun ")):
            return self._blanks + command
        return f"{self._blanks}{_EXEC[self.name]} {command}"

    def reads(self, project: Project, folders: list[str], workspace: list[str]) -> Strings:
        """The globs of all that its install reads; none if that is not sure."""
        manifests = [f"{folder}/package.json".removeprefix("./") for folder in folders]
        settings = project.text(*manifests, ".npmrc", ".yarnrc", "pnpm-workspace.yaml", ".pnpmfile.cjs")
        is_unsure = _READS_MORE.search(settings) or project.having("binding.gyp") or "{" in str(workspace)
        if is_unsure and not self.variables:  # a token needs `install_from`, so then it is worth a try
            return ()
        local = re.findall(r'": *"(?:file|link|portal):([^"]+)', project.text("package.json"))
        members = [f"{glob}/package.json" for glob in workspace]
        return ("package.json", *members, *local, *_READS[self.name], ".npmrc", "/.npmrc")

    def in_two_steps(self, manifests: Mapping[str, Manifest]) -> tuple[list[str], list[str]]:
        """For `install` and for `setup`. The project's own scripts and programs need its source."""
        scripts = manifests["."].scripts
        members = [each for folder, each in manifests.items() if folder != "."]
        waiting = [str(each.name) for each in members if each.bin or each.scripts.keys() & _HOOKS]
        own = [name for name in _HOOKS if name in scripts]
        if not (own or waiting):
            return [self.install], []
        skip = " --mode=skip-build" if "immutable" in self.install else " --ignore-scripts"
        if self.name != "npm":  # `pnpm fetch` builds the dependencies; Yarn can only do that with the rest
            fetch = ["pnpm fetch"] if self.install == "pnpm install --frozen-lockfile" else []
            return [*fetch, self.install + skip], [self._blanks + self.install]
        skip += " --script-shell=true" if waiting else ""  # npm 10 runs a member's `prepare` regardless
        finish = [shlex.join(["npm", "rebuild", *waiting])] if waiting else []
        finish += [self.run(name) for name in own if re.sub("^(?:pre|post)", "", name) not in own]
        return [self.install + skip, _BUILD_DEPENDENCIES], finish

    @property
    def _blanks(self) -> str:
        """Only `install` gets the values. Yarn stops at an unset variable, and pnpm drops the whole file."""
        return "" if self.name == "npm" else "".join(f"{name}= " for name in self.variables)


def find_manager(project: Project, manifest: Manifest) -> Manager:
    settings = re.sub(r"(?m)^\s*[#;].*", "", project.text(".npmrc", ".yarnrc.yml", ".yarnrc"))
    variables = once(re.findall(r"\$\{(?!HOME\b|PATH\b|PWD\b|CI\b)([A-Za-z_]\w*)", settings))
    pinned = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", manifest.package_manager)
    name, version = pinned.groups() if pinned else (_by_files(project), "")
    if name == "pnpm":
        flag = "--frozen-lockfile" if project.having("pnpm-lock.yaml") else "--no-lockfile"
        if version:  # which pnpm fetches by itself
            return Manager(name, f"pnpm install {flag}", ("pnpm>=10",), variables)
        return Manager(name, f"{_pnpm_for_lock_file(project)} install {flag}", ("pnpm=10",), variables)
    if name == "bun":
        flag = "--frozen-lockfile" if project.having("bun.lock", "bun.lockb") else "--no-save"
        return Manager(name, f"bun install {flag}", ("bun",), variables)
    if name == "yarn":
        return _yarn(project, version, variables)
    is_locked = project.having("package-lock.json", "npm-shrinkwrap.json")
    return Manager(name, "npm ci" if is_locked else "npm install --no-package-lock", (), variables)


def _by_files(project: Project) -> str:
    if project.having("pnpm-lock.yaml", "pnpm-workspace.yaml"):
        return "pnpm"
    if project.having("bun.lock", "bun.lockb", "bunfig.toml"):
        return "bun"
    return "yarn" if project.having("yarn.lock", ".yarnrc.yml") else "npm"


def _pnpm_for_lock_file(project: Project) -> str:
    """A frozen install refuses a lock file in an older format, and conda-forge lacks most older versions."""
    found = re.search(r"lockfileVersion: '?(\d+)", project.text("pnpm-lock.yaml"))
    return {"5": "npx -y pnpm@7", "6": "npx -y pnpm@8"}.get(found[1] if found else "", "pnpm")


def _yarn(project: Project, version: str, variables: Strings) -> Manager:
    is_locked = project.having("yarn.lock")
    looks_modern = project.having(".yarnrc.yml") or "\n__metadata:" in project.text("yarn.lock")
    is_classic = version.startswith("1.") if version else not looks_modern
    if is_classic:
        flag = "--frozen-lockfile" if is_locked else "--no-lockfile"
    else:
        flag = "--immutable" if is_locked else "--no-immutable"
    return Manager("yarn", f"yarn install {flag}", ("yarn=1" if is_classic else "yarn>=2",), variables)
