"""What the languages know of installing, gathered for `install`."""

import re

from loopbot.core.settings.config import Config
from loopbot.proof import paths
from loopbot.proof.languages import LANGUAGES, is_code, language_of
from loopbot.sandbox.install import Ecosystem

_ABOUT = re.compile(
    r"(?i)(?:^|/)(?:readme|licen[cs]e|copying|notice|authors|change(?:s|log)|history)\b[^/]*$"
)


def ecosystem_for(config: Config) -> Ecosystem:
    def is_source(path: str) -> bool:
        return is_code(path) and not (paths.is_test(path, config) or paths.matches(path, paths.STEERING))

    return Ecosystem(
        is_manifest=paths.is_manifest,
        is_source=is_source,
        is_about_the_project=lambda path: bool(_ABOUT.search(path)) and not is_code(path),
        is_interpreted=lambda path: bool(language_of(path).interpreters),
        holds_dependencies=_holds_dependencies,
        lock_files=[lock for locks in paths.LOCK_FILES.values() for lock in locks],
        unlock=_unlocked,
    )


def _holds_dependencies(path: str) -> bool:
    return paths.matches(path, paths.INSTALLED) or paths.matches(f"{path}/", paths.INSTALLED)


def _unlocked(command: str) -> str:
    for language in LANGUAGES:
        for strict, lenient in language.unlock.items():
            command = re.sub(strict, lenient, command)
    return command
