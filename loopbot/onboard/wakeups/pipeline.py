"""A pipeline's settings as GitLab puts them together: includes, then `extends`, then `!reference`."""

import re
from typing import Any

from loopbot.onboard.ci import GITLAB_CI
from loopbot.onboard.survey.documents import REFERENCE, items, read_document, table, text
from loopbot.onboard.wakeups.conditions import Known, Verdict, all_of
from loopbot.onboard.wakeups.rules import passes
from loopbot.proof.languages.project import Project

_NOT_JOBS = {
    *("default", "include", "spec", "stages", "types", "variables", "workflow"),
    *("after_script", "before_script", "cache", "image", "services"),
}
_ELSEWHERE = ("template", "component", "remote", "project")
_MOST_REFERENCES = 200  # in one value; they can form a circle, or multiply


class Pipeline:
    """Includes have rules of their own, so this holds only for the variables given."""

    def __init__(self, project: Project, known: Known) -> None:
        self._project, self._known = project, known
        self._seen: set[str] = set()
        self._settings: dict[str, Any] = {}
        self._extended: dict[str, dict[str, Any]] = {}
        self._references_left = 0
        self.included: dict[str, Verdict] = {}  # by top-level key
        self.unread: list[str] = []
        self._read(GITLAB_CI, True)

    def job_names(self) -> list[str]:
        entries = (name for name, value in self._settings.items() if isinstance(value, dict))
        return [name for name in entries if name not in _NOT_JOBS and not name.startswith(".")]

    def section(self, name: str, *keys: str) -> dict[str, Any]:
        """These keys of a top-level entry, or all of them."""
        self._references_left = _MOST_REFERENCES
        entry = self._extend(name)
        return {key: self._resolve(entry[key]) for key in keys or entry if key in entry}

    def is_whole(self, name: str, above: frozenset[str] = frozenset()) -> bool:
        """Whether all that it extends was read."""
        parents = set(map(text, items(table(self._settings.get(name)).get("extends")))) - above
        return name in self._settings and all(self.is_whole(each, above | parents) for each in parents)

    def _read(self, path: str, is_included: Verdict) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        faults: list[str] = []
        document = read_document(self._project, path, faults, keep_references=True)
        if faults:
            self.unread.append(path)
        for entry in items(document.get("include")):
            verdict = all_of([is_included, passes(table(entry).get("rules"), self._known)])
            for each in self._paths(entry) if verdict is not False else []:
                self._read(each, verdict)
        self._settings = _merged(self._settings, document)
        self.included |= {name: self.included.get(name) or is_included for name in document}

    def _paths(self, entry: object) -> list[str]:
        local = text(table(entry).get("local", entry))
        glob = re.escape(local.lstrip("/").removeprefix("./")).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
        pattern = re.compile(glob)
        paths = sorted(path for path in self._project.files if pattern.fullmatch(path))
        name = local or next((text(table(entry)[key]) for key in _ELSEWHERE if key in table(entry)), "")
        if not paths and "loopbot" not in name:
            self.unread.append(name or "an include")
        return paths

    def _extend(self, name: str) -> dict[str, Any]:
        if name not in self._extended:
            self._extended[name] = {}  # which ends a circle
            own = table(self._settings.get(name))
            inherited: dict[str, Any] = {}
            for parent in items(own.get("extends")):
                inherited = _merged(inherited, self._extend(text(parent)))
            self._extended[name] = _merged(inherited, own)
        return self._extended[name]

    def _resolve(self, value: object) -> object:
        """A reference that leads nowhere stays as it is."""
        if isinstance(value, list):
            return [self._resolve(each) for each in value]
        if not isinstance(value, dict):
            return value
        if REFERENCE not in value:
            return {key: self._resolve(each) for key, each in value.items()}
        name, *keys = [text(each) for each in items(value[REFERENCE])] or [""]
        target: object = self._extend(name)
        for key in keys:
            target = table(target).get(key)
        self._references_left -= 1
        return self._resolve(target) if target and self._references_left > 0 else value


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables merge at every depth. Anything else, a list too, replaces what was there."""
    merged = under | over
    for key in under.keys() & over.keys():
        both = under[key], over[key]
        if all(isinstance(each, dict) and REFERENCE not in each for each in both):
            merged[key] = _merged(*both)
    return merged
