"""What the action and the GitLab job upload of LOOPBOT_CACHE, for folders laid out as loopbot leaves them."""

import os
import shutil
from itertools import count

import pytest
import yaml

from tests.ci.runners import ROOT, TEMPLATES, succeed

TOOLS = {"loopbot-tools/a-1/builds.json": "{}"}
INSTALL = {"loopbot-install/key1/tree/deps/library": "1"}
ANOTHER_PART = {"loopbot-install/key1/builds/object": "1"}
ANOTHER_INSTALL = {"loopbot-install/key2/tree/deps/library": "2"}
RESULTS = {"loopbot-results/gates/one": "passed"}
MORE_RESULTS = RESULTS | {"loopbot-results/gates/two": "passed"}


def lay_out(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def step(tmp_path):
    """Runs a step of cache.sh on these files, after those entries were restored, and gives its outputs."""
    numbers = count()

    def run(name, files, install="", results=""):
        lay_out(tmp_path / "cache", files)
        output = tmp_path / f"output{next(numbers)}"
        output.touch()
        env = {"FOLDER": str(tmp_path / "cache"), "PREFIX": "loopbot-run-", "GITHUB_OUTPUT": str(output)}
        env |= {"RESTORED_INSTALL": install, "RESTORED_RESULTS": results, "RESTORED_TOOLS": ""}
        assert succeed("bash", ROOT / "action/cache.sh", name, env=os.environ | env) == ""
        return dict(line.split("=", 1) for line in output.read_text().splitlines())

    return run


@pytest.mark.parametrize(
    ("files", "uploaded"),
    [
        (INSTALL | RESULTS, set()),
        (INSTALL | MORE_RESULTS, {"results"}),
        (INSTALL | {"loopbot-results/gates/one": "failed"}, {"results"}),
        (INSTALL | ANOTHER_PART | RESULTS, {"install"}),
        (ANOTHER_INSTALL | MORE_RESULTS, {"install", "results"}),
        ({}, set()),
    ],
    ids=["idle", "a new commit", "a new result", "a new part", "a new install", "empty"],
)
def test_the_action_uploads_only_the_entry_that_changed(step, files, uploaded):
    first = step("name", INSTALL | RESULTS)
    keys = step("name", files, **first)

    assert (set(first), set(keys)) == ({"install", "results"}, uploaded)
    assert all(key.startswith(f"loopbot-run-{entry}-") and key != first[entry] for entry, key in keys.items())


def test_a_project_with_no_install_uploads_its_results_alone(step):
    assert set(step("name", RESULTS)) == {"results"}


def test_an_install_that_comes_back_becomes_the_newest_entry(step):
    first = step("name", INSTALL)
    back = step("name", INSTALL, **step("name", ANOTHER_INSTALL, **first))

    assert back["install"] != first["install"]
    assert step("name", INSTALL, **back) == {}


@pytest.mark.parametrize(
    ("restored", "kept"),
    [({"install": "a", "results": "b"}, INSTALL | RESULTS), ({"results": "b"}, RESULTS), ({}, {})],
)
def test_what_a_broken_restore_left_is_not_used(step, tmp_path, restored, kept):
    step("tidy", INSTALL | RESULTS, **restored)
    assert files_in(tmp_path / "cache") == kept


@pytest.mark.parametrize(
    ("restored", "left", "uploaded"),
    [
        ({}, INSTALL | RESULTS, INSTALL | RESULTS),
        (INSTALL | RESULTS, INSTALL | MORE_RESULTS, MORE_RESULTS),
        (INSTALL, INSTALL | ANOTHER_PART, INSTALL | ANOTHER_PART),
        (INSTALL, ANOTHER_INSTALL, ANOTHER_INSTALL),
        ({}, RESULTS, RESULTS),
        ({}, TOOLS, TOOLS),
        (TOOLS, TOOLS | RESULTS, RESULTS),
    ],
    ids=["cold", "a new commit", "a new part", "a new install", "no install", "new tools", "the same tools"],
)
def test_gitlab_finds_an_install_to_upload_only_if_it_changed(tmp_path, restored, left, uploaded):
    job = yaml.safe_load((TEMPLATES / "gitlab.yml").read_text().split("\n---\n")[1])["loopbot"]
    project, made = tmp_path / "project", tmp_path / "made"
    (project / ".git").mkdir(parents=True)
    lay_out(project / ".loopbot-cache", restored)
    lay_out(made, left)
    env = os.environ | {"CI_PROJECT_DIR": str(project)}
    in_place_of_loopbot = f'rm -rf "$LOOPBOT_CACHE"/loopbot-*; cp -r {made}/* "$LOOPBOT_CACHE"'
    for lines in ([*job["script"][:-1], in_place_of_loopbot], job["after_script"]):
        succeed("bash", "-eo", "pipefail", "-c", "\n".join(lines), cwd=project, env=env)

    folders = [project / path for cache in job["cache"] for path in cache["paths"]]
    found = {f"{folder.name}/{name}": text for folder in folders for name, text in files_in(folder).items()}
    assert found == uploaded
    keys = {cache["key"] for cache in job["cache"]}
    assert len(keys) == 3 and all(key.endswith("$LOOPBOT_CACHE_KEY") for key in keys)


def test_the_action_uploads_tools_under_a_key_of_their_own(step):
    assert step("name", TOOLS)["tools"].startswith("loopbot-run-tools-")
