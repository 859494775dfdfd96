"""What a path is to the ladder: a test, a document, protected, or something that steers the gates."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

from loopbot.core.config import Config

CI_FILES = (
    *("/.github/workflows/", "/.github/actions/", "/.gitea/", "/.forgejo/", "/.circleci/", "/.buildkite/"),
    *("/.gitlab-ci.yml", "/.gitlab/", "/Jenkinsfile", "/azure-pipelines.yml", "/.woodpecker*", "/.drone.yml"),
    *("/.travis.yml", "CODEOWNERS", "/.gitmodules", "/.loop/", "/AGENTS.md", "/CLAUDE.md"),
)
LOCK_FILES = {
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"),
    "Pipfile": ("Pipfile.lock",),
    "package.json": ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    "go.mod": ("go.sum",),
    "Cargo.toml": ("Cargo.lock",),
    "Gemfile": ("Gemfile.lock",),
}
STEERING = (
    *LOCK_FILES,
    *(lock for locks in LOCK_FILES.values() for lock in locks),
    *("[Mm]akefile", "GNUmakefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "CMakeLists.txt", "meson.build"),
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py"),
    *(
        "setup.cfg",
        "/setup.py",
        "requirements*.txt",
        "uv.toml",
        "ruff.toml",
        ".ruff.toml",
        "mypy.ini",
        ".flake8",
    ),
    *("sitecustomize.py", "usercustomize.py", "*.pth", "*.pyc", "*.dist-info/", "*.egg-info/", ".coveragerc"),
    *(
        ".venv/",
        "node_modules/",
        ".npmrc",
        ".yarnrc*",
        ".pnpmfile.cjs",
        "pnpm-workspace.yaml",
        "node.config.json",
    ),
    *("jest.config.*", "vitest.config.*", "vite.config.*", ".mocharc*", "babel.config.*", ".babelrc"),
    *("tsconfig*.json", "eslint.config.*", ".eslintrc*", ".eslintignore", "go.work", ".golangci.*"),
    *(
        "build.rs",
        ".cargo/",
        "rust-toolchain*",
        "nextest.toml",
        "pom.xml",
        "build.gradle*",
        "Rakefile",
        ".rspec",
    ),
    *("/.env", ".python-version", ".nvmrc", ".tool-versions", "mise.toml", ".pre-commit-config.yaml"),
)
DOCS = ("*.md", "*.rst", "*.adoc", "/LICENSE*", "/NOTICE*", "/AUTHORS*", "/CHANGES", "/doc*/**/*.txt")
PICTURES = ("/doc*/**/*.png", "/doc*/**/*.svg", "/doc*/**/*.jpg", "/doc*/**/*.gif")
RUNNABLE = (
    *("test*.py", "*_test.py", "*_test.go", "**/tests/*.rs", "*_spec.rb", "test_*.sh", "*_test.sh"),
    *("*.test.*[jt]s", "*.spec.*[jt]s", "*.test.[jt]sx", "*.spec.[jt]sx", "**/test/*.*js", "test.*js"),
    *("!**/testdata/**", "!**/fixtures/**"),
)
MOST_WILDCARDS = 6  # matching takes time exponential in their number
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "ruff", "mypy", "coverage"} | sys.stdlib_module_names


@lru_cache(maxsize=64)
def matcher(*globs: str) -> Callable[[str], bool]:
    """Globs as in .gitignore. One that is malformed matches nothing."""
    valid = []
    for glob in globs:
        if len(re.findall(r"\*+", glob)) > MOST_WILDCARDS:
            continue
        try:
            GitIgnoreSpec.from_lines([cleaned := re.sub(r"^\./", "/", glob.strip())])
        except (ValueError, re.error):
            continue
        valid.append(cleaned)
    return GitIgnoreSpec.from_lines(valid).match_file


def matches(path: str, globs: Iterable[str]) -> bool:
    globs = tuple(globs)
    return path in globs or matcher(*globs)(path)


def named(path: str, globs: Iterable[str]) -> bool:
    """Whether a glob spells out this file's name. To name a manifest is to name its lock file."""
    folder, name = posixpath.split(path)
    for each in (name, *(manifest for manifest, locks in LOCK_FILES.items() if name in locks)):
        if matches(
            posixpath.join(folder, each), [glob for glob in globs if posixpath.basename(glob) == each]
        ):
            return True
    return False


def is_protected(path: str, config: Config) -> bool:
    own = [f"/{config.dir}/"] if config.dir != "." else ["/GOALS.md", "/CONVENTIONS.md"]
    return config.is_bookkeeping(path) or matches(path, (*CI_FILES, *own)) or matches(path, config.protected)


def is_manifest(path: str) -> bool:
    return matches(path, (*LOCK_FILES, "requirements*.txt", "setup.*"))


def is_document(path: str) -> bool:
    return matches(path, (*DOCS, *PICTURES))


def shadows_a_runner(path: str) -> bool:
    """`python -m pytest` imports a top-level pytest.py or unittest/ ahead of the real one."""
    found = re.fullmatch(r"(?:src/)?(\w+)(?:\.py|/__(?:init|main)__\.py)", path)
    return bool(found and found[1] in _RUNNER_MODULES and found[1] != "test")


def scripts_in(text: str) -> set[str]:
    """The files that a command line seems to run, as opposed to read."""
    run = r"(?:^|[\s;&|(\"'@])(?:\./|(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source)\s+(?:-\S+\s+)*)"
    found = re.findall(run + r"(\w[\w./-]*|\.\w[\w./-]*|\./[\w./-]+)", text, re.MULTILINE)
    first = re.findall(r"(?:^|[;&|])[ \t]*([\w.-]+/[\w./-]+)(?=\s|$)", text, re.MULTILINE)
    return {posixpath.normpath(path) for path in (*found, *first)}
