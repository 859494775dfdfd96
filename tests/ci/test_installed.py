"""loopbot as a user installs it, away from this checkout."""

import json
import sys

import pytest

from tests.ci.runners import succeed
from tests.rig import needs


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.sampled
def test_an_install_runs_the_demo_init_and_an_iteration(origin, wheel, source, offline, world, tmp_path):
    uv, venv = needs.program("uv"), tmp_path / "venv"
    package = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    succeed(uv, "venv", "--python", sys.executable, venv, env=offline)
    succeed(uv, "pip", "install", "--python", venv, package, env=offline, cwd=tmp_path)

    def loopbot(*arguments, cwd, **env):
        return succeed(venv / "bin/loopbot", *arguments, cwd=cwd, env=offline | env)

    assert "V2-verified" in loopbot("demo", cwd=tmp_path, TMPDIR=str(tmp_path))

    project = tmp_path / "project"
    succeed("git", "init", project)
    (project / "Makefile").write_text("test:\n\ttrue\n")
    loopbot("init", "--forge=github", "--action=operator/loopbot@v1", cwd=project)
    assert "make test" in (project / ".loop/config.yml").read_text()
    assert "uses: operator/loopbot@v1" in (project / ".github/workflows/loopbot.yml").read_text()

    world.start("alpha")
    receipt = json.loads(loopbot("run", "--json", cwd=world.checkout, **world.env).splitlines()[-1])
    assert (receipt["outcome"], receipt["tier"], len(world.site.pulls())) == ("shipped", "V2", 1)
