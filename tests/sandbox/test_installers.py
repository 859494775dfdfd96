"""The real pip, uv, npm and pnpm, through the proxy, against an index that the test serves."""

import json
import subprocess

import pytest

from tests.rig import indexes, needs
from tests.rig.listener import Page
from tests.rig.world import bash, finish, make, restate

PYPROJECT = '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.9"\ndependencies = ["one"]\n'
PACKAGE = json.dumps({"name": "app", "dependencies": {"one": "1.0.0"}})
ADD_TO_PACKAGE = """sed -i 's/"one"/"two": "1.0.0", "one"/' package.json"""

# The manifest, its text, how to lock it, the install, how to add `two`, and where that then is.
INSTALLERS = {
    "pip": (
        *("requirements.txt", "one\n", "", "pip install --target deps -r requirements.txt"),
        *("echo two >> requirements.txt", "deps/two.py"),
    ),
    "uv": (
        *("pyproject.toml", PYPROJECT, "uv lock", "uv sync --locked"),
        *("""sed -i 's/"one"/"one", "two"/' pyproject.toml""", ".venv/lib/*/site-packages/two.py"),
    ),
    "npm": (
        *("package.json", PACKAGE, "npm install --package-lock-only --no-audit", "npm ci --no-audit"),
        *(ADD_TO_PACKAGE, "node_modules/two/package.json"),
    ),
    "pnpm": (
        *("package.json", PACKAGE, "pnpm install --lockfile-only", "pnpm install --frozen-lockfile"),
        *(ADD_TO_PACKAGE, "node_modules/two/package.json"),
    ),
}


@pytest.fixture
def index(world, listen):
    """Python's files are on another host, which is all that a locked install asks."""
    index, files = listen({"/": Page()}), listen({"/": Page()})
    indexes.python_index(index, files, ["one", "two", "pip"])
    indexes.npm_index(index, ["one", "two", "ms"])
    world.env |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), f"{index.url}/simple")
    world.env["NPM_CONFIG_REGISTRY"] = index.url
    return index


def start(world, tmp_path, name):
    needs.program(name)
    manifest, text, lock, install, _, _ = INSTALLERS[name]
    (folder := tmp_path / "locked").mkdir()
    (folder / manifest).write_text(text)
    quiet = {"npm_config_update_notifier": "false", "UV_PYTHON_DOWNLOADS": "never"}
    env = world.environment(HOME=str(tmp_path), **quiet)
    subprocess.run(lock, shell=True, cwd=folder, env=env, check=True, capture_output=True)
    files = {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}
    settings = {"install": [install], "install_from": [f"/{each}" for each in files]}
    settings["env"] = quiet | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    world.start("alpha", files=files | {".gitignore": "deps\nnode_modules\n.venv\n"}, **settings)
    return list(files)


@pytest.mark.parametrize("name", INSTALLERS)
@pytest.mark.sampled
@pytest.mark.long
def test_the_planner_tries_a_dependency_and_the_builder_adds_it(world, tmp_path, index, name):
    manifests = start(world, tmp_path, name)
    add, installed = INSTALLERS[name][-2:]
    test = f"echo 'ls {installed}' > tests/test_two.sh"
    world.model.script(
        planner=[bash(add), bash(f"ls {installed}"), restate(scope=["src/**", "tests/**", *manifests])],
        builder=[bash(f"{add}; {test}"), make(), finish()],
    )
    receipt = world.run()
    assert "setup ran again]\n" + installed.split("/")[0] in world.model.asked("planner")[2].results[0]
    assert receipt["tier"] == "V2" and index.host in receipt["hosts"]
    assert sorted(receipt["files"]) == sorted(
        [*manifests, "src/alpha.txt", "tests/test_alpha.sh", "tests/test_two.sh"]
    )


@pytest.mark.long
def test_a_projects_first_dependency_comes_from_its_registry(world, index):
    install = "pip install --disable-pip-version-check --target deps -r requirements.txt"
    world.start("alpha", files={"requirements.txt": "", ".gitignore": "deps\n"}, install=[install])
    world.model.script(planner=[bash("echo two > requirements.txt"), bash("ls deps/two.py"), restate()])
    world.run()
    assert world.model.asked("planner")[2].results[0].endswith("ran again]\ndeps/two.py\n")


@pytest.mark.long
def test_a_dependency_from_another_host_is_refused_by_name(world, tmp_path, index, listen):
    start(world, tmp_path, "pip")
    other = listen()
    add = f"echo 'two @ {other.url}/two-1.0-py3-none-any.whl' >> requirements.txt"
    world.model.script(planner=[bash(add), bash("true"), restate()])
    ran = world.loopbot("run")
    refusal = f"refused {other.host}. To allow it, list it under `sandbox.allow`"
    assert refusal in world.model.asked("planner")[2].results[0] and ran.err.count(refusal) == 1
    assert ran.code == 0 and other.connections == 0


def test_the_bases_hosts_are_remembered_in_the_cache(world, listen):
    used = listen()
    world.start(setup=[f"curl -fsS {used.url}/$(ls src | wc -l)"])
    env = {"LOOPBOT_CACHE": str(world.folder / "cache")}
    assert world.loopbot("verify", "--warm", **env).code == 0
    (world.checkout / "src/new.txt").touch()
    for command in ("switch -c change", "add -A", "commit -m new"):
        world.git("-C", world.checkout, *command.split())
    used.heard.clear()
    proof = json.loads(world.loopbot("verify", "--base", "main", "--json", **env).out)
    assert (proof["tier"], proof["hosts"], set(used.heard)) == ("V1", [used.host], {"/2"})
