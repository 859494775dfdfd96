"""`tools`, with the real installer and a channel of the test's own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from loopbot.core.errors import UsageError
from loopbot.core.settings.parse import parse_settings
from loopbot.sandbox.tools.shelf import MACHINE
from tests.proof.running.test_services import free_port
from tests.rig import needs
from tests.rig.channel import SUBDIR
from tests.rig.modes import MODES
from tests.rig.projects import ROOT, SHELL, Repo


@pytest.fixture
def start(tmp_path, channel):
    def starter(tools, check, *edits, **settings):
        needs.sandbox()
        gates = SHELL.settings["gates"] | {"v0": [check]}
        repo = Repo(tmp_path / "project").start(SHELL, *edits, tools=tools, gates=gates, **settings)
        repo.env |= channel.env
        return repo.commit("fix: low", SHELL.fix, SHELL.test)

    return starter


def lock_for(archive, tools):
    digest = subprocess.check_output(["sha256sum", archive], text=True)[:64]
    builds = {MACHINE: {f"{SUBDIR}/{archive.name}": digest}}
    return {".loop/tools.lock": json.dumps({"format": 1, "tools": tools, "builds": builds})}


@pytest.mark.long
def test_they_come_first_on_the_path_are_activated_in_the_sandbox_and_are_kept(start, channel, tmp_path):
    activate = f"export MAKE_HOME=$CONDA_PREFIX OWN=theirs; touch {tmp_path}/escaped"
    channel.publish(
        "make", "9.1", {"bin/make": "#!/bin/sh\necho 9.1", "etc/conda/activate.d/make.sh": activate}
    )
    channel.publish("make", "10.0")
    check = (
        '[ "$(make) $OWN $CONDA_PREFIX" = "9.1 ours " ] && [ -x $MAKE_HOME/bin/make ] && ! touch $MAKE_HOME/x'
    )
    repo = start(["Make = 9"], check, env={"OWN": "ours"})
    assert repo.proof()["tier"] == "V2"
    assert not (tmp_path / "escaped").exists()
    channel.asked.clear()
    assert (repo.proof()["tier"], channel.asked) == ("V2", [])


@pytest.mark.long
def test_a_launcher_that_needs_conda_prefix_has_it(start, channel):
    files = {
        "bin/greet": "#!/bin/sh\nexec ${CONDA_PREFIX}/libexec/greet",
        "libexec/greet": "#!/bin/sh\necho hi",
    }
    channel.publish("greet", "1.0", files)
    assert start(["greet"], '[ "$(greet)$CONDA_PREFIX" = hi ]').proof()["tier"] == "V2"


def test_the_lock_file_holds_them_to_its_builds_and_no_index_is_read(start, channel):
    lock = lock_for(channel.publish("greet", "1.0"), ["greet"])
    channel.publish("greet", "2.0")
    assert start(["greet"], "[ $(greet) = 1.0 ]", lock).proof()["tier"] == "V2"
    assert {Path(each).name for each in channel.asked} == {"greet-1.0-0.tar.bz2"}


@pytest.mark.long
def test_a_build_that_is_not_the_locked_one_is_refused(start, channel):
    lock = lock_for(channel.publish("greet", "1.0"), ["greet"])
    channel.publish("greet", "1.0", {"bin/greet": "#!/bin/sh\necho other"})
    done = start(["greet"], "greet", lock).verify()
    assert done.returncode == 3 and "hash" in done.stderr


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("tools", "env", "code", "said"),
    [
        (["gret"], {}, 2, "conda-forge has no gret for this machine"),
        (["greet=7"], {}, 2, "conda-forge has no greet 7"),
        (["greet=2", "old"], {}, 2, "cannot be installed together"),
        (
            ["greet"],
            {"CONDA_CHANNEL_ALIAS": "http://who:dummy-password@127.0.0.1:1"},
            3,
            "could not be downloaded",
        ),
    ],
)
def test_what_cannot_be_had_is_named_and_leaves_nothing(start, channel, tools, env, code, said):
    channel.publish("greet", "1.0"), channel.publish("greet", "2.0")
    channel.publish("old", "1.0", depends=["greet <2"])
    done = start(tools, "true").verify(**env)
    assert done.returncode == code and said in done.stderr
    assert "Traceback" not in done.stderr and "dummy-password" not in done.stderr
    assert [each.name for each in Path(channel.env["XDG_CACHE_HOME"]).glob("loopbot/tools/*")] == ["lock"]


@pytest.mark.long
def test_a_jobs_cache_keeps_one_set_and_new_tools_make_old_results_unknown(start, channel, tmp_path):
    channel.publish("greet", "1.0"), channel.publish("greet", "2.0")
    repo, cache = start(["greet=1"], "true"), tmp_path / "cache"
    repo.proof(LOOPBOT_CACHE=str(cache))
    repo.git("switch", "-q", "main")
    repo.commit("Upgrade", {".loop/config.yml": lambda text: text.replace("greet=1", "greet=2")})
    repo.git("switch", "-q", "work")
    proof = repo.proof(LOOPBOT_CACHE=str(cache))
    assert not any(ran["reused"] for ran in proof["commands"])
    assert [each.read_text()[-4:] for each in cache.glob("loopbot-tools/*/bin/greet")] == ["2.0\n"]


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_run_has_them_in_every_mode(world, channel, mode):
    channel.publish("greet", "1.0")
    gates = {"v0": ["[ $(greet) = 1.0 ]"], "v1": ["sh run.sh {report} tests/test_*.sh"]}
    world.start("alpha", tools=["greet"], gates=gates, sandbox={"mode": mode.setting})
    assert mode.run(world, **channel.env)[0]["tier"] == "V2"


@pytest.mark.long
def test_the_installer_is_fetched_only_by_a_job_that_needs_it(start, channel, tmp_path):
    wheels = needs.wheels()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python, offline = tmp_path / "venv/bin/python", {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
    channel.publish("greet", "1.0")
    repo = start(["greet"], "greet")
    assert repo.run(*install, "-r", ROOT / "requirements.txt", **offline).returncode == 0
    verify = (python, "-m", "loopbot", "verify", "--base", "main")
    done = repo.run(
        *verify, PYTHONPATH=str(ROOT), PIP_NO_INDEX="1", PIP_FIND_LINKS="", PIP_CONFIG_FILE="/dev/null"
    )
    assert done.returncode == 3 and "pip could not fetch py-rattler" in done.stderr
    assert repo.run(*verify, PYTHONPATH=str(ROOT), **offline).stdout.startswith("V2-verified")


@pytest.mark.parametrize(
    "entry", ["node@22", "nodejs 22", "other::nodejs", "http://a/b.conda", "{nodejs: 22}", "'<23'"]
)
def test_an_entry_that_is_no_package_is_refused_with_its_line(entry):
    with pytest.raises(UsageError, match=r"config.yml:3: .*nodejs=22"):
        parse_settings(f"gates: {{v1: [a]}}\ntools:\n  - {entry}\n".encode())


def test_a_lock_file_counts_only_for_its_own_list_and_must_be_whole():
    builds = {"any": {"noarch/a-1-0.conda": "0" * 64, "noarch/b-1-0.conda": "0" * 64}}
    lock = b"\xef\xbb\xbf" + json.dumps({"format": 1, "tools": ["b", "a"], "builds": builds}).encode()
    assert parse_settings(b"gates: {v1: [a]}\ntools: [a, b]", lock).tools.builds == builds
    assert parse_settings(b"gates: {v1: [a]}\ntools: [a]", lock).tools.builds == {}
    assert parse_settings(b"gates: {v1: [a]}\ntools: [a, b]", lock.replace(b"/b-", b"/c-")).tools.builds == {}
    for damaged in (lock[:-5], b"<<<<<<< HEAD\n" + lock, lock.replace(b"noarch/", b"../../")):
        with pytest.raises(UsageError, match=r"tools\.lock cannot be read.*Delete it"):
            parse_settings(b"gates: {v1: [a]}\ntools: [a, b]", damaged)


@pytest.mark.long
def test_with_no_sandbox_the_user_that_postgres_runs_as_can_reach_them(start, channel):
    needs.postgres()
    channel.publish("greet", "1.0", {"bin/greet": "#!/bin/sh\necho hello"})
    as_nobody = "[ $(id -u) != 0 ] || setpriv --reuid=65534 --regid=65534 --clear-groups -- sh -c greet"
    settings = {"services": ["postgres"], "env": {"PGPORT": str(free_port())}, "sandbox": {"mode": "none"}}
    assert start(["greet"], as_nobody, **settings).proof("--tier", "V0")["tier"] == "V0"
