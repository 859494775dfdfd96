"""What a path is to the ladder: a test, a document, protected, or something that steers the gates."""

import posixpath
import re
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from loopbot.core.globs import MOST_WILDCARDS
from loopbot.core.settings.config import Config
from loopbot.proof.languages import LANGUAGES, is_code, language_of

CI_FILES = (
    *("/.github/workflows/", "/.github/actions/", "/.gitea/", "/.forgejo/", "/.circleci/", "/.buildkite/"),
    *("/.gitlab-ci.yml", "/.gitlab/", "/Jenkinsfile", "/azure-pipelines.yml", "/.woodpecker*", "/.drone.yml"),
    *("/.travis.yml", "CODEOWNERS", "/.gitmodules", "/.loop/", "/AGENTS.md", "/CLAUDE.md"),
)
LOCK_FILES = {name: locks for language in LANGUAGES for name, locks in language.manifests.items()}
_WITH_LOCK_FILES = (*LOCK_FILES, *(lock for locks in LOCK_FILES.values() for lock in locks))
STEERING = (
    *("[Jj]ustfile", "Taskfile.y*ml", "/.env", ".tool-versions", "mise.toml", ".pre-commit-config.yaml"),
    *_WITH_LOCK_FILES,
    *(glob for language in LANGUAGES for glob in language.steering),
)
MANIFESTS = (
    *_WITH_LOCK_FILES,
    *(glob for language in LANGUAGES for glob in (*language.requirements, *language.install_settings)),
)
USUAL_TESTS = ("tests/", "test/", *(glob for language in LANGUAGES for glob in language.tests))
FIXTURES = ("**/testdata/**", "**/fixtures/**", "**/__fixtures__/**")
DOCS = ("*.md", "*.rst", "*.adoc", "/LICENSE*", "/NOTICE*", "/AUTHORS*", "/CHANGES", "/doc*/**/*.txt")
PICTURES = ("/doc*/**/*.png", "/doc*/**/*.svg", "/doc*/**/*.jpg", "/doc*/**/*.gif")


@lru_cache(maxsize=64)
def matcher(*globs: str) -> Callable[[str], bool]:
    """Globs as in .gitignore. One that is malformed matches nothing."""
    usable = [
        re.sub(r"^\./", "/", glob.strip())
        for glob in globs
        if len(re.findall(r"\*+", glob)) <= MOST_WILDCARDS
    ]
    readings = [reading for glob in usable for reading in _readings(glob)]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # `re` has one for [[...slug]]
        return GitIgnoreSpec.from_lines(filter(_is_well_formed, readings)).match_file


def _readings(glob: str) -> Iterable[str]:
    """Brackets are a set of characters, and also part of a name, as in app/[id]/*.[jt]s."""
    folder, slash, name = glob.rpartition("/")
    plain_folder, plain_name = (re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", part) for part in (folder, name))
    return dict.fromkeys((glob, plain_folder + slash + name, plain_folder + slash + plain_name))


def _is_well_formed(glob: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([glob])
    except (ValueError, re.error):
        return False
    return True


def matches(path: str, globs: Iterable[str]) -> bool:
    globs = tuple(globs)
    return path in globs or matcher(*globs)(path)


def named(path: str, globs: Iterable[str]) -> bool:
    """Whether a glob spells out this file's name. To name a manifest is to name its lock file."""
    folder, name = posixpath.split(path)
    for each in (name, *(manifest for manifest, locks in LOCK_FILES.items() if name in locks)):
        spelt_out = [glob for glob in globs if posixpath.basename(glob) == each]
        if matches(posixpath.join(folder, each), spelt_out):
            return True
    return False


def is_protected(path: str, config: Config) -> bool:
    own = [f"/{config.dir}/"] if config.dir != "." else ["/GOALS.md", "/CONVENTIONS.md"]
    return config.is_bookkeeping(path) or matches(path, (*CI_FILES, *own)) or matches(path, config.protected)


def test_globs(config: Config) -> tuple[str, ...]:
    return USUAL_TESTS if config.tests is None else config.tests


def is_test(path: str, config: Config) -> bool:
    """A test or a fixture."""
    return matches(path, test_globs(config))


def is_source(path: str, config: Config) -> bool:
    """Code in a known language, which is there to be loaded."""
    is_set_up = is_protected(path, config) or matches(path, (*STEERING, *language_of(path).declarations))
    return is_code(path) and not (is_set_up or is_test(path, config))


def is_runnable(path: str) -> bool:
    """Whether a file among the tests is one to give to a runner, and no helper or fixture."""
    return matches(path, language_of(path).runnable) and not matches(path, FIXTURES)


def is_manifest(path: str) -> bool:
    """Or any other file that says what is installed, or how."""
    return matches(path, MANIFESTS)


def is_document(path: str) -> bool:
    return matches(path, (*DOCS, *PICTURES))


def scripts_in(text: str) -> set[str]:
    """The files that a command line seems to run, as opposed to read."""
    interpreters = ["(?:ba|z)?sh", "source", "perl"]
    interpreters += [name for language in LANGUAGES for name in language.interpreters]
    run = rf"(?:^|[\s;&|(\"'@])(?:\./|(?:{'|'.join(interpreters)})\s+(?:-\S+\s+)*)"
    found = re.findall(run + r"(\w[\w./-]*|\.\w[\w./-]*|\.\.?/[\w./-]+)", text, re.MULTILINE)
    first = re.findall(r"(?:^|[;&|])[ \t]*([\w.-]+/[\w./-]+)(?=\s|$)", text, re.MULTILINE)
    return {posixpath.normpath(path) for path in (*found, *first)}
