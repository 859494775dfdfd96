"""Other programs' YAML, read leniently: every value is text, and what is odd is left out with a note."""

from typing import Any

import yaml

from loopbot.proof.languages.project import Project

Table = dict[str, Any]

REFERENCE = "!reference"  # GitLab's tag. Where it is kept, it is the one key of a table
_MOST_NODES = 200_000  # aliases can make a small file endless


class _TooLarge(Exception):
    pass


def read_document(project: Project, path: str, notes: list[str], keep_references: bool = False) -> Table:
    reader = _Reader(keep_references)
    try:
        nodes = list(yaml.compose_all(project.text(path), Loader=yaml.SafeLoader))
        document = reader.value(nodes[-1]) if nodes else {}  # GitLab's header comes first
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError, OSError, _TooLarge):
        notes.append(f"{path} was skipped, since it cannot be read as YAML.")
        return {}
    if reader.odd_tags:
        notes.append(f"In {path}, what is marked {' or '.join(sorted(reader.odd_tags))} was skipped.")
    return table(document)


class _Reader:
    def __init__(self, keep_references: bool) -> None:
        self.keep_references = keep_references
        self.count = 0
        self.odd_tags: set[str] = set()

    def value(self, node: yaml.Node) -> object:
        self.count += 1
        if self.count > _MOST_NODES:
            raise _TooLarge
        if self.keep_references and node.tag == REFERENCE and isinstance(node, yaml.SequenceNode):
            return {REFERENCE: [self.value(each) for each in node.value]}
        if node.tag.startswith("!"):
            self.odd_tags.add(node.tag)
            return None
        if isinstance(node, yaml.SequenceNode):
            return [self.value(each) for each in node.value]
        if isinstance(node, yaml.MappingNode):
            own = {text(self.value(key)): self.value(value) for key, value in node.value}
            merged = [table(each) for each in reversed(items(own.pop("<<", None)))]
            return {key: value for each in (*merged, own) for key, value in each.items()}
        return None if node.tag.endswith(":null") else node.value


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def items(value: object) -> list[Any]:
    """A list, flattened. One value alone is a list of one."""
    if isinstance(value, list):
        return [item for each in value for item in items(each)]
    return [] if value is None else [value]


def variables(value: object) -> dict[str, str]:
    """From `NAME: value`, GitLab's `NAME: {value: …}`, or Compose's `- NAME=value`."""
    if isinstance(value, list):
        return {name: rest for name, is_set, rest in (text(each).partition("=") for each in value) if is_set}
    values = {name: table(each).get("value", each) for name, each in table(value).items()}
    return {name: each for name, each in values.items() if isinstance(each, str)}
