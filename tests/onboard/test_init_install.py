"""Which files `init` gives to `install`, and what it leaves for `setup`."""

import json

import pytest

from loopbot.proof.paths import matches

PROJECT = '[project]\nname = "x"\n'
TOKEN = {".npmrc": "//npm.invalid/:_authToken=${NPM_TOKEN}"}


def manifest(scripts=None, **fields):
    return json.dumps({"scripts": {"test": "mocha"} | (scripts or {}), **fields})


def settings(folder, files):
    folder.commit(files).init()
    return folder.config


@pytest.mark.parametrize(
    ("files", "seen", "unseen"),
    [
        (
            {"package.json": manifest(workspaces=["libs/*", "!libs/old"]), "package-lock.json": ""},
            ["package.json", "package-lock.json", ".npmrc", "libs/new/package.json"],
            ["test/fixture/package.json", "libs/old/package.json", "libs/new/index.js"],
        ),
        (
            {"web/package.json": manifest(), "web/pnpm-lock.yaml": ""},
            ["web/pnpm-lock.yaml", "web/pnpm-workspace.yaml", "web/patches/a.patch"],
            ["package.json"],
        ),
        (
            {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]', "uv.lock": ""},
            ["uv.lock", "uv.toml", "libs/new/pyproject.toml"],
            ["tests/data/pyproject.toml"],
        ),
        (
            {"requirements.txt": "-r lists/a.txt", "lists/a.txt": "-c ../pins.txt", "pins.txt": ""},
            ["requirements.txt", "lists/a.txt", "pins.txt"],
            ["tests/requirements.txt"],
        ),
        ({"go.mod": ""}, ["go.mod", "go.sum", "go.work", "new/go.mod"], ["a.go", "a/testdata/b/go.mod"]),
        (
            TOKEN | {"package.json": manifest(dependencies={"a": "file:./vendor/a"})},
            ["vendor/a/index.js"],
            ["index.js"],
        ),
    ],
)
def test_install_sees_what_steers_it_and_no_more(folder, files, seen, unseen):
    globs = settings(folder, files).install_from
    assert [path for path in (*seen, *unseen) if matches(path, globs)] == seen


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": ""},
        {"pyproject.toml": PROJECT + 'dynamic = ["dependencies"]', "uv.lock": ""},
        {"pyproject.toml": PROJECT + 'dynamic = ["version"]\n[tool.uv]'},
        {"pyproject.toml": PROJECT + '[tool.uv.sources]\na = {path = "a"}', "uv.lock": ""},
        {"pyproject.toml": '[tool.poetry.dependencies]\na = {path = "a", develop = true}'},
        {"pyproject.toml": PROJECT + 'optional-dependencies = {test = ["x[pg]"], pg = []}'},
        {"pyproject.toml": PROJECT, ".python-version": "3.10"},
        {"requirements.txt": "-r generated.txt"},
        {"requirements.txt": "-e ./lib"},
        {"package.json": manifest(dependencies={"a": "link:../a"})},
        {"package.json": manifest(devDependencies={"a": "./a"})},
        {"package.json": manifest(pnpm={"patchedDependencies": {"a": "fixes/a.patch"}})},
        {"api/go.mod": "replace x.test/a => ../a"},
        {"package.json": manifest(), "core/Cargo.toml": ""},
    ],
)
def test_an_install_that_may_read_more_gets_the_whole_tree(folder, files):
    config = settings(folder, files)
    assert config.install and not config.install_from


@pytest.mark.parametrize(
    ("lock", "install", "setup"),
    [
        ("package-lock.json", "npm ci --ignore-scripts", ("npm run postinstall", "npm run prepare")),
        (
            "pnpm-lock.yaml",
            "pnpm install --frozen-lockfile --ignore-scripts",
            ("pnpm install --frozen-lockfile",),
        ),
        ("yarn.lock", "yarn install --frozen-lockfile --ignore-scripts", ("yarn install --frozen-lockfile",)),
    ],
)
def test_the_projects_own_scripts_run_on_each_tree(folder, lock, install, setup):
    scripts = {"postinstall": "node a.js", "prepare": "tsc", "postprepare": "node b.js"}
    config = settings(folder, {"package.json": manifest(scripts, main="lib/a.js"), lock: ""})
    assert install in config.install and config.setup == setup


def test_a_members_program_is_linked_once_its_source_is_there(folder):
    files = {"package.json": manifest(workspaces=["a"]), "a/package.json": manifest(name="a", bin="a.js")}
    assert settings(folder, files).setup == ("npm rebuild a",)


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({"pyproject.toml": PROJECT, "uv.lock": ""}, "uv sync --locked --inexact"),
        ({"pyproject.toml": PROJECT, "poetry.lock": ""}, "poetry install --only-root"),
        ({"pyproject.toml": PROJECT}, ".venv/bin/pip install -q --no-deps -e ."),
        (
            {"setup.py": "", "requirements.txt": "-i https://${TOKEN}@x.invalid"},
            ".venv/bin/pip install -q -e .",
        ),
    ],
)
def test_a_python_project_is_installed_on_each_tree(folder, files, setup):
    config = settings(folder, files)
    assert config.install_from and config.setup == (setup,)


def test_for_a_token_the_stack_that_needs_the_whole_tree_waits_for_setup(folder):
    config = settings(folder, TOKEN | {"package.json": manifest(), "core/Cargo.toml": ""})
    assert "/package.json" in config.install_from
    assert (config.install, config.setup) == (("npm install --no-package-lock",), ("cd core && cargo fetch",))
