import json

import pytest

from loopbot.core.settings.config import Gates

VITEST = "--reporter=default --reporter=junit --outputFile.junit={report}"
MOCHA = "--reporter xunit --reporter-option output={report}"
PYTEST = "python -m pytest -q --junitxml={report}"


def manifest(name="root", needs=(), scripts=None, **fields):
    dependencies = dict.fromkeys(needs, "*")
    return json.dumps({"name": name, "dependencies": dependencies, "scripts": scripts or {}, **fields})


def pyproject(name, *needs):
    return f'[project]\nname = "{name}"\ndependencies = {json.dumps(needs)}\n'


def settings(folder, files):
    folder.commit(files)
    folder.init()
    return folder.config


MEMBERS = {
    "packages/core/package.json": manifest("core", (), {"test": "vitest", "build": "tsc"}, main="dist/a.js"),
    "packages/web/package.json": manifest(
        "web", ["core", "react"], {"test": "vitest", "build": "vite build"}
    ),
    "packages/web/fixture/package.json": "{",
}
ROOT = manifest(scripts={"test": "turbo run test"}, workspaces=["packages/*"])


@pytest.mark.parametrize(
    ("files", "install", "run"),
    [
        ({"package-lock.json": ""}, "npm ci", "npm run test --"),
        ({"yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn run test"),
        ({"yarn.lock": "\n__metadata:"}, "yarn install --immutable", "yarn run test"),
        (
            {
                "package.json": manifest(scripts={"test": "pnpm -r test"}),
                "pnpm-workspace.yaml": "packages: ['packages/**', '!**/fixture/**']",
                "pnpm-lock.yaml": "",
            },
            "pnpm install --frozen-lockfile",
            "pnpm run test",
        ),
    ],
)
def test_each_member_of_a_workspace_is_a_package_with_a_report(folder, files, install, run):
    config = settings(folder, MEMBERS | {"package.json": ROOT} | files)
    assert (config.install, config.gates) == ((install,), Gates())
    assert config.setup == (f"cd packages/core && {run.split()[0]} run build",)
    assert list(config.packages) == ["packages/core", "packages/web"]
    web = config.packages["packages/web"]
    assert (web.gates.v1, web.needs) == ((f"{run} {VITEST}",), ("packages/core",))
    assert web.focused == f"{run} {{tests}} {VITEST}"


@pytest.mark.parametrize("scripts", [{}, {"test": "vitest"}])
def test_a_runner_in_the_root_runs_once(folder, scripts):
    root = manifest(scripts={"test": "vitest run"}, workspaces={"packages": ["a"]})
    config = settings(
        folder, {"package.json": root, "x.test.js": "", "a/package.json": manifest("a", (), scripts)}
    )
    assert config.gates.v1 == (f"npm run test -- {VITEST}",)
    assert not config.packages


def test_a_cycle_loses_no_gate(folder):
    members = {f"{a}/package.json": manifest(a, [b], {"test": "mocha"}) for a, b in ("ab", "ba")}
    config = settings(folder, members | {"package.json": manifest(workspaces=["*"])})
    assert config.packages["a"].needs == ("b",)
    assert (config.packages["b"].needs, config.packages["b"].gates.v1) == ((), (f"npm run test -- {MOCHA}",))


@pytest.mark.parametrize(
    ("scripts", "v1"),
    [
        ({"test": "npm run lint && npm run unit", "unit": "mocha"}, [f"npm run unit -- {MOCHA}"]),
        ({"test": "mocha 'a b' && tsd"}, [f"npx mocha 'a b' {MOCHA}"]),
        ({"test": "mocha --bail -r ts-node/register spec"}, [f"npx mocha -r ts-node/register spec {MOCHA}"]),
        ({"test": "npm run build && mocha", "build": "tsc"}, [f"npm run test -- {MOCHA}"]),
        ({"test": "vitest run && playwright test"}, [f"npx vitest run {VITEST}"]),
    ],
)
def test_each_suite_runs_once_and_its_report_ends_the_line(folder, scripts, v1):
    config = settings(folder, {"package.json": manifest(scripts=scripts | {"lint": "eslint src"})})
    assert config.gates == Gates(("npm run lint",), tuple(v1))


@pytest.mark.parametrize(
    "root", [{}, {"package.json": manifest(scripts={"test": "cd frontend && npm test"})}]
)
def test_folders_side_by_side_are_packages(folder, root):
    backend = {
        "backend/pyproject.toml": pyproject("api", "pytest"),
        "backend/uv.lock": "",
        "backend/test_a.py": "",
    }
    frontend = {
        "frontend/package.json": manifest(scripts={"test": "vitest"}),
        "frontend/package-lock.json": "",
    }
    config = settings(
        folder, root | backend | frontend | {"docs/package.json": manifest(scripts={"test": "jest"})}
    )
    assert config.install == (
        "cd backend && uv sync --locked --no-install-workspace",
        "cd frontend && npm ci",
    )
    assert config.gates == Gates()
    assert {name: each.gates.v1 for name, each in config.packages.items()} == {
        "backend": (f"uv run --no-sync {PYTEST}",),
        "frontend": (f"npm run test -- {VITEST}",),
    }


def test_a_uv_workspace(folder):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]', "uv.lock": ""}
    files |= {"libs/a/pyproject.toml": pyproject("lib_a", "pytest"), "libs/a/tests/test_a.py": ""}
    files |= {"libs/b/pyproject.toml": pyproject("b", "Lib-A>=1"), "libs/b/tests/test_b.py": ""}
    config = settings(folder, files)
    assert (config.install, config.gates) == (
        ("uv sync --locked --all-packages --no-install-workspace",),
        Gates(),
    )
    assert config.packages["libs/b"].needs == ("libs/a",)
    assert config.packages["libs/b"].focused == f"uv run --no-sync {PYTEST} {{tests}}"


def test_a_go_workspace(folder):
    files = {"go.work": "go 1.22\nuse (\n\t./a // first\n\t./b\n)\n", "a/go.mod": "module x.test/a\n"}
    config = settings(folder, files | {"b/go.mod": "module x.test/b\nrequire x.test/a v0.0.0\n"})
    assert {name: each.needs for name, each in config.packages.items()} == {"a": (), "b": ("a",)}
    assert config.packages["a"].gates.v1 == ("go test -json ./... > {report}",)
