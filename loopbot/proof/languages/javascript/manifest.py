"""package.json, and the workspace that it heads."""

import posixpath
import re
from collections.abc import Iterator

import msgspec
import yaml
from msgspec import Struct

from loopbot.proof.languages.project import Project, unreadable

_FIRST_FOLDER = re.compile(r"([\w.-]+)/")


class Manifest(Struct, rename="camel"):
    name: object = ""
    package_manager: str = ""
    all_scripts: dict[str, object] | None = msgspec.field(default=None, name="scripts")
    workspaces: object = None
    dependencies: object = None
    dev_dependencies: object = None
    peer_dependencies: object = None
    optional_dependencies: object = None
    main: object = None
    exports: object = None
    types: object = None
    bin: object = None

    @property
    def scripts(self) -> dict[str, str]:
        return {name: script for name, script in (self.all_scripts or {}).items() if isinstance(script, str)}

    @property
    def depends_on(self) -> list[str]:
        lists = (self.dependencies, self.dev_dependencies, self.peer_dependencies, self.optional_dependencies)
        return [name for each in lists if isinstance(each, dict) for name in each]


def read_manifest(project: Project) -> Manifest:
    try:
        return msgspec.json.decode(project.text("package.json") or "{}", type=Manifest)
    except msgspec.DecodeError as error:
        raise unreadable(project.from_root("package.json"), error) from None


def workspace_globs(project: Project, manifest: Manifest) -> list[str]:
    try:
        listed = yaml.load(project.text("pnpm-workspace.yaml"), yaml.BaseLoader) or manifest.workspaces
    except yaml.YAMLError as error:
        raise unreadable(project.from_root("pnpm-workspace.yaml"), error) from None
    return list(_strings(listed.get("packages") if isinstance(listed, dict) else listed))


def built_folders(project: Project, manifest: Manifest) -> list[str]:
    """Where its entry points are, if git does not have them."""
    entries = _strings([manifest.main, manifest.exports, manifest.types, manifest.bin])
    folders = {found[1] for entry in entries if (found := _FIRST_FOLDER.match(posixpath.normpath(entry)))}
    return sorted(folder for folder in folders - {"..", "node_modules"} if not project.holds(folder))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
