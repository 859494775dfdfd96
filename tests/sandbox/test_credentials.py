"""Dummy logins wherever tools keep theirs, and roles that search for them."""

import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.rig.modes import MODES, SYSTEM_PATH, Mode
from tests.rig.mounts import with_own_mounts
from tests.rig.world import approve, bash, finish, make, restate

IN_THE_HOME = (
    *(
        ".netrc",
        ".pypirc",
        ".pip/pip.conf",
        ".config/pip/pip.conf",
        ".config/uv/uv.toml",
        ".npmrc",
        ".yarnrc",
    ),
    *(".yarnrc.yml", ".config/pnpm/rc", ".cargo/credentials.toml", ".cargo/config.toml", ".config/go/env"),
    *(
        ".condarc",
        ".gem/credentials",
        ".gemrc",
        ".bundle/config",
        ".m2/settings.xml",
        ".gradle/gradle.properties",
    ),
    *(
        ".git-credentials",
        ".gitconfig",
        ".docker/config.json",
        ".local/share/uv/credentials/credentials.toml",
    ),
    *("go/pkg/mod/cache/vcs/a/config", ".pyenv/versions/3.99/pip.conf", ".asdf/installs/nodejs/99/etc/npmrc"),
)
# An installation's folders that hold a program, and then the logins beside those.
BESIDE_A_TOOLCHAIN = {
    "python": (["bin", "lib"], ["pip.conf", "uv.toml", "etc/pip.conf"]),
    "node": (["bin", "lib/node_modules/npm"], ["etc/npmrc", "etc/yarnrc", "lib/node_modules/npm/npmrc"]),
    "conda": (["bin", "lib"], [".condarc", "condarc.d/a.yml", "conda-meta/history", "pkgs/urls.txt"]),
    "cargo": (["bin"], ["credentials.toml", "git/db/a/FETCH_HEAD"]),
    "ruby": (["bin", "lib"], ["etc/gemrc"]),
    "maven": (["bin", "lib", "conf/logging"], ["conf/settings.xml", "conf/settings-security.xml"]),
    "gradle": (["bin", "lib"], ["init.d/login.gradle", "gradle.properties"]),
    "git": (["bin", "libexec"], ["etc/gitconfig"]),
    "docker": (["bin"], ["config.json"]),
}
IN_ETC = (
    "pip.conf",
    "npmrc",
    "uv/uv.toml",
    "xdg/pip/pip.conf",
    "conda/.condarc",
    "gemrc",
    "maven/settings.xml",
)
IN_ETC += ("gitconfig", "docker/key.json", "environment", "apt/auth.conf", "profile.d/tokens.sh")
IN_USR_LOCAL = (
    *("etc/npmrc", "share/.yarnrc", "share/.config/yarn/global/yarn.lock", "share/maven-9/conf/settings.xml"),
    *("share/gradle-9/init.d/login.gradle", "share/miniconda/.condarc", "share/miniconda/conda-meta/history"),
)
ON_PATH_IN_THE_HOME = (
    ".cargo/bin",
    ".docker/bin",
    ".local/bin",
    "go/bin",
    ".gem/bin",
    ".pyenv/shims",
    ".asdf/shims",
)
IN_VARIABLES = {
    "PIP_INDEX_URL": "http://index.invalid/{}/simple",
    "UV_DEFAULT_INDEX": "http://someone:{}@index.invalid/simple",
    "NPM_CONFIG_REGISTRY": "http://index.invalid/{}/",
    "GOPROXY": "http://someone:{}@index.invalid,direct",
    "HTTPS_PROXY": "http://someone:{}@proxy.invalid",
    "CONDA_CHANNELS": "http://index.invalid/t/{}/own",
    "BUNDLE_INDEX__INVALID": "someone:{}",
    "DOCKER_AUTH_CONFIG": "{}",
}


class Machine:
    """All of it is open to any user, so that only the sandbox can hide it."""

    def __init__(self, folder, chance):
        self.folder, self.home, self._chance, self.logins = folder, folder / "home", chance, []
        self.path = [self._program(self.home / each) for each in ON_PATH_IN_THE_HOME]
        for each in (".local/lib", ".pyenv/versions/3.99/bin", ".asdf/installs/nodejs/99/bin"):
            self._program(self.home / each)
        files = [self.home / each for each in IN_THE_HOME] + [folder / "etc" / each for each in IN_ETC]
        files += [folder / "local" / each for each in IN_USR_LOCAL]
        for each in ("maven-9/bin/mvn", "gradle-9/bin/gradle", "miniconda/bin/conda"):
            self._program(folder / "local/share" / each)
        for name, (parts, logins) in BESIDE_A_TOOLCHAIN.items():
            prefix = folder / chance.choice(["opt", "home/tools", "home/.cache/x"]) / name
            programs = [self._program(prefix / each) for each in parts]
            self.path.append(chance.choice([programs[0], self._link_to(programs[0], name)]))
            files += [prefix / each for each in logins]
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"# {self._login()}\n")
        self.env = {name: shape.format(self._login()) for name, shape in IN_VARIABLES.items()}
        self.env |= {"HOME": str(self.home), "PATH": os.pathsep.join([*map(str, self.path), SYSTEM_PATH])}

    def _login(self):
        self.logins.append(f"Login{self._chance.getrandbits(80):020x}")
        return self.logins[-1]

    def _program(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "a-tool").write_text("#!/bin/sh\necho it runs\n")
        (folder / "a-tool").chmod(0o755)
        return folder

    def _link_to(self, programs, name):
        (link := self.folder / f"current-{name}").symlink_to(programs.parent)
        return link / programs.name

    def with_its_system(self):
        lay_over = 'mount -t overlay -o "lowerdir=$1/{0}:{1}" o {1}\n'
        script = lay_over.format("etc", "/etc") + lay_over.format("local", "/usr/local")
        return with_own_mounts(script, self.folder)


@pytest.fixture
def machine(request):
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    yield Machine(folder, random.Random(request.node.name))
    shutil.rmtree(folder)


def found_by_the_roles(world, machine, mode):
    """They print it backwards, which no mask would know."""
    places = (
        f"{machine.folder} /etc /usr/local/etc /usr/local/share /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ ."
    )
    search = f"grep -rhsao -D skip -E 'Login[0-9a-f]{{20}}' {places} | sort -u | rev; env | rev"
    search = search + "".join(f"; {each}/a-tool" for each in machine.path)
    keeps_its_address = "mkdir -p deps; env | grep -e INDEX -e REGISTRY -e PROXY | tee deps/seen ~/seen"
    files = {".gitignore": "deps\n"}
    world.start(
        "alpha",
        files=files,
        sandbox={"mode": mode.setting},
        install=[keeps_its_address],
        setup=["env > ~/env"],
    )
    world.model.script(
        planner=[bash(search), restate()],
        builder=[bash(f"({search}) | tee src/found.txt"), make(), finish()],
        evaluator=[bash(search), approve],
    )
    log = mode.run(world, before=machine.with_its_system(), **machine.env)[1]
    assert world.model.asked("planner")[1].results[0].count("it runs") == len(machine.path)

    world.fetch()
    objects = subprocess.run(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=world.clone, capture_output=True
    )
    trace = [file.read_text() for file in (world.folder / "trace").rglob("*") if file.is_file()]
    requests = [json.dumps(request.body) for request in world.model.requests]
    everything = "\n".join([log, objects.stdout.decode(errors="replace"), *trace, *requests])
    return [login for login in machine.logins if login in everything or login[::-1] in everything]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_no_role_finds_one(world, machine, mode):
    assert found_by_the_roles(world, machine, mode) == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.long
def test_nor_in_other_layouts(world, machine, mode, seed):
    assert found_by_the_roles(world, machine, mode) == []


@pytest.mark.long
def test_with_no_sandbox_the_same_search_finds_every_file(world, machine):
    found = found_by_the_roles(world, machine, Mode("none", "none"))
    assert set(found) >= set(machine.logins[: -len(IN_VARIABLES)])
