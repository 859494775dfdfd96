"""What a JavaScript project makes from its source before its tests can run. That is `setup`, for each tree."""

import re
import shlex
from collections.abc import Iterator, Mapping

from loopbot.proof.languages.javascript.manager import Manager
from loopbot.proof.languages.javascript.manifest import Manifest, built_folders
from loopbot.proof.languages.javascript.scripts import Scripts
from loopbot.proof.languages.project import Project, in_folder, once, reached
from loopbot.proof.languages.shell import Command

_RUN_BY_INSTALL = ("postinstall", "prepublish", "prepare")
_BUILD_SCRIPTS = ("build", "compile", "prepack")  # best first
_NEEDS_THE_BUILD = re.compile(r"test(?:\W(?:unit|ci|node|cov\w*))?|coverage|lint|type.?check")
_PREPARES = re.compile(
    r"(?:npm|pnpm|yarn)(?: run| -r| --recursive| -ws| --workspaces| --if-present)* "
    r"(?:dev:prepare|prepare:\w+|stub|(?:codegen|generate|gen|typegen)(?::\w+)?)(?: --\S+)*"
)
_BUILDS = re.compile(r"\b(?:build|tsc|tsup|tshy|tsdown|rollup|unbuild|babel|generate|codegen|sync|prepare)\b")


class Builds:
    def __init__(self, project: Project, manifests: Mapping[str, Manifest], manager: Manager) -> None:
        self.project, self.manifests, self.manager = project, manifests, manager
        self.root = Scripts(manifests["."].scripts)

    def setup(self, needs: Mapping[str, list[str]]) -> Iterator[str]:
        for folder in self.manifests:
            yield from self._generators(folder)
        yield from self._prepared_in_ci()
        needed = {other for others in needs.values() for other in others}
        built = [folder for folder in self.manifests if self._at_install(folder)]
        if self._is_built_first_in_ci() and built in ([], ["."]):
            is_done = any("build" in self.root.reached_from(each) for each in self._at_install("."))
            yield from [] if is_done else [self.manager.run("build")]
            return
        unbuilt = []
        for folder in sorted(needs, key=lambda each: len(reached(needs, each))):  # what is needed comes first
            outputs = built_folders(self.project.at(folder), self.manifests[folder])
            is_wanted = (outputs and folder in needed) or self._tests_use_output(folder)
            scripts = [name for name in _BUILD_SCRIPTS if name in self.manifests[folder].scripts]
            if is_wanted and folder not in built:
                yield from (in_folder(folder, self.manager.run(name)) for name in scripts[:1])
                unbuilt += [] if scripts else [folder]
        if unbuilt and "." not in built and "build" in self.root.by_name:
            yield self.manager.run("build")

    def _is_built_first_in_ci(self) -> bool:
        """Then CI knows best what the tests and the linters need."""
        scripts, commands = self.root, self.project.commands
        builds = [(at, each.job) for at, each in enumerate(commands) if scripts.called_by(each) == ["build"]]
        later = [each for at, job in builds for each in commands[at + 1 :] if each.job == job]
        return any(_NEEDS_THE_BUILD.fullmatch(name) for each in later for name in scripts.called_by(each))

    def _prepared_in_ci(self) -> list[str]:
        """Steps such as `pnpm -r codegen`, ahead of the tests or the linters in their job."""
        steps = [each for each in self.project.commands if each.is_plain and not each.may_fail]
        steps = [each for each in steps if not each.depth]
        needy = [(at, each.job) for at, each in enumerate(steps) if self._runs_a_check(each)]
        before = (each.text for at, job in needy for each in steps[:at] if each.job == job)
        return list(once(filter(_PREPARES.fullmatch, before)))

    def _runs_a_check(self, command: Command) -> bool:
        names = self.root.called_by(command)
        return any(self.root.has_a_runner(name) or _NEEDS_THE_BUILD.fullmatch(name) for name in names)

    def _at_install(self, folder: str) -> list[str]:
        scripts = Scripts(self.manifests[folder].scripts)
        names = [name for name in _RUN_BY_INSTALL if name != "prepublish" or self.manager.name != "pnpm"]
        return [name for name in names if scripts.mentions(name, _BUILDS)]

    def _generators(self, folder: str) -> Iterator[str]:
        manifest = self.manifests[folder]
        schemas = sorted(path for path in self.project.at(folder).files if path.endswith(".prisma"))
        earlier = [*self._at_install(folder), "pretest", "test"]
        is_done = any("prisma generate" in manifest.scripts.get(name, "") for name in earlier)
        is_its_own = folder != "." or len(self.manifests) == 1 or self.project.holds("prisma")
        if "prisma" in manifest.depends_on and schemas and is_its_own and not is_done:
            is_usual = any(path.startswith(("prisma/", "schema.prisma")) for path in schemas)
            option = "" if is_usual else f" --schema {shlex.quote(schemas[0])}"
            yield in_folder(folder, self.manager.execute(f"prisma generate{option}"))

    def _tests_use_output(self, folder: str) -> bool:
        """By its path, or through the package's own entry point."""
        package, manifest = self.project.at(folder), self.manifests[folder]
        scripts = Scripts(manifest.scripts)
        if "build" in (*scripts.reached_from("test"), *scripts.reached_from("pretest")):
            return False
        tests = sorted(path for path in package.files if re.search(r"(?:test|spec).*\.[cm]?[jt]sx?$", path))
        text = manifest.scripts.get("test", "") + package.text(*tests[:200])
        if re.search(r"""(?:from |require\()["'][./]+/dist["'/]""", text) and not package.holds("dist"):
            return True
        outputs = "|".join(map(re.escape, built_folders(package, manifest)))
        itself = re.escape(str(manifest.name or ".."))
        pattern = rf"""[ /](?:{outputs})[/"']|(?:from |require\()["'](?:{itself}|\.\./?)["']"""
        return bool(outputs and re.search(pattern, text))
