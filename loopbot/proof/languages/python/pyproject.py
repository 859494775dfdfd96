"""What pyproject.toml says about dependencies and workspaces."""

import re
from collections.abc import Iterable

import msgspec
from msgspec import Struct, field

from loopbot.proof.languages.project import Project, unreadable

_LOCAL = re.compile(r"@ *(?:file:|[.{$])|find-links|'path': '[^']*'(?!, 'format')|'url': '(?:file:|\.)")


class _Metadata(Struct):
    name: str = ""
    version: object = None
    dynamic: list[str] = []
    dependencies: list[str] = []
    extras: dict[str, list[str]] = field(default={}, name="optional-dependencies")


class Pyproject(Struct, rename="kebab"):
    project: _Metadata | None = None
    build_system: dict[str, object] = {}
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: dict[str, object] = {}

    def setting(self, *keys: str) -> object:
        """From under `[tool]`, or None."""
        value: object = self.tool
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def names(self, *keys: str) -> list[str]:
        """A list under `[tool]`, or a table's keys."""
        value = self.setting(*keys)
        return [str(each) for each in value] if isinstance(value, list | dict) else []

    @property
    def name(self) -> str:
        return package_name(self.project.name) if self.project else ""

    @property
    def extras(self) -> dict[str, list[str]]:
        poetry = {name: self.names("poetry", "extras", name) for name in self.names("poetry", "extras")}
        return poetry | (self.project.extras if self.project else {})

    @property
    def groups(self) -> list[str]:
        return [*self.dependency_groups, *self.names("poetry", "group")]

    @property
    def names_its_needs(self) -> bool:
        """Whether its dependencies can be found and fetched with no other file."""
        is_dynamic = self.project and "dependencies" in str(self.project.dynamic)
        places = [self.project, self.dependency_groups, self.setting("uv"), self.setting("poetry")]
        return not (is_dynamic or _LOCAL.search(str(places)))

    def installs(self, groups: Iterable[str], extras: Iterable[str]) -> set[str]:
        """The packages that it names, with these groups and extras."""
        found = [*(self.project.dependencies if self.project else ()), *self.names("uv", "dev-dependencies")]
        found += [*self.names("poetry", "dependencies"), *self.names("poetry", "dev-dependencies")]
        found += [requirement for extra in extras for requirement in self.extras.get(extra, ())]
        wanted = list(groups)
        for group in wanted:
            found += self.names("poetry", "group", group, "dependencies")
            for entry in self.dependency_groups.get(group, ()):
                if isinstance(entry, str):
                    found.append(entry)
                else:
                    wanted += [included for included in entry.values() if included not in wanted]
        return set(map(package_name, found))


def read_pyproject(project: Project) -> Pyproject:
    try:
        return msgspec.convert(project.toml("pyproject.toml"), Pyproject)
    except msgspec.ValidationError as error:
        raise unreadable(project.from_root("pyproject.toml"), error) from None


def package_name(requirement: str) -> str:
    return re.sub(r"[._]", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
