import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ci.runners import ROOT, succeed
from tests.rig import needs

SHIPPED = ("loopbot", "action", "ci-templates", "hooks")
SHIPPED_FILES = ("action.yml", "requirements.txt", "pyproject.toml", "README.md", "LICENSE")


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    """Variables under which pip and uv install from a folder of wheels, and from nowhere else."""
    wheels = os.environ.get("LOOPBOT_TEST_WHEELS") or needs.missing("needs LOOPBOT_TEST_WHEELS")
    wheels = str(Path(wheels).resolve())
    empty_index = tmp_path_factory.mktemp("index").as_uri()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    return inherited | {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels,
        "PIP_CONFIG_FILE": os.devnull,
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": wheels,
        "UV_DEFAULT_INDEX": empty_index,
        "UV_CACHE_DIR": str(tmp_path_factory.mktemp("uv")),
    }


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A repository that holds what loopbot ships, as it stands in the working tree."""
    folder = tmp_path_factory.mktemp("source")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in SHIPPED_FILES:
        shutil.copy(ROOT / name, folder)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Ship"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def signing_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "key"
    succeed(needs.program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path.read_text()


@pytest.fixture(scope="session")
def wheel(source, offline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    succeed(needs.program("uv"), "build", "--python", sys.executable, "-o", folder, source, env=offline)
    (built,) = folder.glob("*.whl")
    return built
