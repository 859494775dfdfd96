"""`install`: from nothing for each tree, or once from the files under `install_from`, with a token that stays its own."""

import base64
import os
import sys

import pytest

from tests.rig import needs
from tests.rig.mounts import with_own_mounts
from tests.rig.projects import ROOT, SHELL, append, rules, said, times

V1 = SHELL.settings["gates"]["v1"][0]
TOKEN = "dummy-registry-0123456789"
MANIFEST = {"requirements.txt": "one\n", ".gitignore": "deps/\n"}
INSTALL = "mkdir deps; cd deps; xargs touch < ../requirements.txt"
BY_INPUTS = {"install": [INSTALL], "install_from": ["requirements.txt"]}
SECOND = {"requirements.txt": append("two\n")}


def test_with_install_from_one_install_serves_every_tree_and_later_bases(fixed, tmp_path):
    cache, gates = {"LOOPBOT_CACHE": str(tmp_path / "cache")}, {"v1": [f"grep -qxF $PWD deps/where && {V1}"]}
    repo = fixed(MANIFEST, **BY_INPUTS | {"install": ["mkdir deps; pwd > deps/where"]}, gates=gates)
    first, second = repo.verify(**cache), repo.verify(**cache)
    kept = sorted((tmp_path / "cache").glob("loopbot-install/*/*"))
    third = repo.loopbot("verify", "--warm", **cache)
    assert first.stdout.startswith("V2") and second.stdout.startswith("V2")
    assert [times(done, "install: ") for done in (first, second, third)] == [1, 0, 0]
    assert sorted((tmp_path / "cache").glob("loopbot-install/*/*")) == kept


@pytest.mark.parametrize("reads", ["grep -s 2 rate.txt", "ls tests | grep low"], ids=["a file", "a folder"])
def test_one_that_quietly_reads_more_is_not_reused(start, reads):
    install = f"mkdir -p built; ({reads} || true) > built/seen"
    files = {"rate.txt": "1\n", "tests/test_seen.sh": "[ ! -s built/seen ]\n"}
    repo = start(MANIFEST, files, **BY_INPUTS | {"install": [install]})
    proof = repo.commit("fix: low", SHELL.fix | SHELL.test | {"rate.txt": "2\n"}).proof()
    assert not proof["passed"] and "test_seen.sh" in said(proof, "gate")


def test_it_sees_no_other_file_and_no_history(fixed):
    sees = "mkdir deps; { ls -A; git log; } > deps/seen 2>&1; true"
    gates = {
        "v0": ["head -2 deps/seen | xargs | grep -x 'deps requirements.txt' && grep 'not a git' deps/seen"]
    }
    assert fixed(MANIFEST, **BY_INPUTS | {"install": [sees]}, gates=gates).proof("--tier", "V0")["passed"]


@pytest.mark.parametrize("settings", [BY_INPUTS, {"install": [INSTALL]}], ids=["install_from", "without"])
def test_a_dependency_that_the_change_drops_is_gone(start, settings):
    repo = start(MANIFEST, **settings, gates={"v0": ["ls deps/one"]})
    proof = repo.commit("fix: drop", {"requirements.txt": "two\n"}).proof("--allow", "requirements.txt")
    assert rules(proof, "fails") == ["gate"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"install_from": ["package.json"]}, "matches no file"),
        ({"install_from": ["README.md"]}, "leaves out a file that it needs"),
        (
            {"install": ["mkdir deps; test -e clamp.sh && touch deps/one; true"]},
            "leaves out a file that it needs",
        ),
    ],
    ids=["nothing", "the install fails", "it does less in silence"],
)
def test_an_install_from_that_does_not_fit_is_exit_2(fixed, settings, words):
    done = fixed(
        MANIFEST, {"tests/test_dependency.sh": "test -e deps/one\n"}, **BY_INPUTS | settings
    ).verify()
    assert done.returncode == 2 and words in done.stderr


@pytest.mark.parametrize(("allow", "seen"), [((), "none"), (("--allow", "requirements.txt"), "token")])
def test_a_changed_manifest_gets_the_token_only_if_a_person_names_it(fixed, allow, seen):
    install = 'mkdir deps; [ "$REGISTRY" ] && touch deps/token || touch deps/none'
    repo = fixed(
        MANIFEST,
        **BY_INPUTS | {"install": [install]},
        install_env=["REGISTRY"],
        gates={"v0": [f"ls deps/{seen}"]},
    )
    assert repo.commit("fix: two", SECOND).proof(*allow, REGISTRY=TOKEN)["passed"]


def test_without_the_token_it_has_the_bases_downloads_and_nothing_else(fixed):
    download = '[ -z "$REGISTRY" ] || { mkdir -p ~/.cache/pip; touch ~/.cache/pip/private ~/made; }'
    install, gates = [download, "ls ~/.cache/pip/private"], {"v0": ["test ! -e ~/made"]}
    repo = fixed(MANIFEST, **BY_INPUTS | {"install": install}, install_env=["REGISTRY"], gates=gates)
    assert repo.commit("fix: two", SECOND).proof(REGISTRY=TOKEN)["passed"]


def test_a_token_without_install_from_is_exit_2_with_that_remedy(fixed):
    done = fixed(install=['test -n "$REGISTRY"'], install_env=["REGISTRY"]).verify(REGISTRY=TOKEN)
    assert done.returncode == 2 and "Add `install_from: [" in done.stderr


@pytest.mark.parametrize("mode", ["bubblewrap", "user", "none"])
def test_no_copy_of_the_token_is_left(fixed, mode, tmp_path):
    if mode != "none":
        needs.sandbox(mode)
    basic = 'printf "user:$REGISTRY" | base64 > deps/auth'
    install = (
        f'mkdir deps; echo "token=$REGISTRY" | tee ~/.npmrc > deps/log; {basic}; ln -s $REGISTRY deps/link'
    )
    look = "env; cat ~/.npmrc deps/log; base64 -d deps/auth; ls -l deps; false"
    settings = {
        "install": [install],
        "install_env": ["REGISTRY"],
        "gates": {"v0": [look]},
        "sandbox": {"mode": mode},
    }
    repo = fixed(MANIFEST, **BY_INPUTS | settings)
    output = repo.proof(REGISTRY=TOKEN, LOOPBOT_CACHE=str(tmp_path / "cache"))["commands"][0]["output"]
    assert "token=xxx" in output and TOKEN[3:-3] not in output
    kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file())
    assert b"token=xxx" in kept and TOKEN.encode() not in kept
    assert base64.b64encode(f"user:{TOKEN}".encode()) not in kept


@pytest.mark.parametrize("mode", ["none", "bubblewrap", "user"])
def test_what_one_tree_does_to_the_install_reaches_no_other(fixed, mode):
    if mode != "none":
        needs.sandbox(mode)
    install = "mkdir -p deps/a deps/b; echo a > deps/a/f; echo b > deps/b/f; echo c > deps/c; echo h > ~/h; chmod 555 deps/b"
    pristine = '[ "$(cat deps/a/f deps/b/f deps/c ~/h | xargs) $(ls deps | xargs)" = "a b c h a b c" ]'
    spoil = "mv deps/a deps/x; chmod 755 deps/b; mv deps/b deps/a; echo z > deps/c; echo z > ~/h"
    settings = {"install": [install], "gates": {"v1": [f"{pristine} || exit 9; {spoil}; {V1}"]}}
    proof = fixed(MANIFEST, **BY_INPUTS | settings, focused=None, sandbox={"mode": mode}).proof()
    assert (proof["tier"], 9 in [ran["exit"] for ran in proof["commands"]]) == ("V2", False)


def test_an_install_that_fails_on_the_base_is_exit_2_and_shows_no_token(fixed):
    settings = {"install": ["echo refused $REGISTRY; false"], "install_env": ["REGISTRY", "OTHER"]}
    done = fixed(MANIFEST, **BY_INPUTS | settings).verify(REGISTRY=TOKEN)
    assert done.returncode == 2 and "refused ***" in done.stderr and "The job has no OTHER" in done.stderr


def test_a_manifest_that_does_not_install_fails_its_change(fixed):
    repo = fixed(MANIFEST, **BY_INPUTS | {"install": ["! grep two requirements.txt"]})
    proof = repo.commit("fix: two", SECOND).proof("--allow", "requirements.txt")
    assert rules(proof, "fails") == ["setup"] and "under `install`" in said(proof, "setup")


def test_git_settings_that_it_makes_are_kept(fixed):
    gates = {"v0": ["git config user.name | grep -x Tester"]}
    assert fixed(install=["git config --global user.name Tester"], gates=gates).proof("--tier", "V0")[
        "passed"
    ]


def test_a_certificate_under_the_home_reaches_the_sandbox(fixed, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "ca.pem").write_text("a certificate\n")
    (home / "beside").write_text("private\n")
    repo = fixed(setup=[f"grep -q certificate $SSL_CERT_FILE && [ ! -e {home}/beside ]"])
    assert repo.proof(HOME=str(home), SSL_CERT_FILE=str(home / "ca.pem"))["tier"] == "V2"


def test_a_disk_that_fills_up_on_the_base_gives_no_red(start, tmp_path):
    fills = "grep -q nothing clamp.sh || head -c 50M /dev/zero > local_big\n"
    repo = start().commit("fix: low", {"clamp.sh": append("# nothing\n"), "tests/test_new.sh": fills})
    (disk := tmp_path / "disk").mkdir()
    small = with_own_mounts('mount -t tmpfs -o size=20m tmpfs "$1"', disk)
    verify = (sys.executable, "-m", "loopbot", "verify", "--base", "main")
    done = repo.run(*small, *verify, PYTHONPATH=str(ROOT), TMPDIR=str(disk))
    assert done.returncode == 2 and "disk is full" in done.stderr and "Traceback" not in done.stderr


def test_with_no_overlays_trees_are_copies(fixed, tmp_path):
    (refuses := tmp_path / "bin/mount").parent.mkdir()
    refuses.write_text("#!/bin/sh\necho 'unknown filesystem type' >&2; exit 32\n")
    refuses.chmod(0o755)
    repo = fixed(MANIFEST, **BY_INPUTS)
    path = f"{refuses.parent}{os.pathsep}{repo.env['PATH']}"
    assert "trees are copies" in repo.loopbot("doctor", PATH=path).stdout
    assert repo.proof(PATH=path)["tier"] == "V2"
