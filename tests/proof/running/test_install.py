"""`install`: once for each set of manifests, pristine for every tree, and with a token that stays its own."""

import base64

import pytest

from tests.rig import needs
from tests.rig.projects import SHELL, append, rules, said

V1 = SHELL.settings["gates"]["v1"][0]
TOKEN = "dummy-registry-0123456789"
MANIFEST = {"requirements.txt": "one\n", ".gitignore": "deps/\n"}


@pytest.fixture
def log(tmp_path):
    """Where an install without a sandbox says what it saw."""
    return tmp_path / "installs"


def noting(log):
    """It looks at the source through git, so as not to have read it."""
    clamped = "$(. <(git show HEAD:cla''mp.sh); clamp -1)"
    return f'echo "$(cat requirements.txt | xargs):{clamped}:${{REGISTRY:+token}}" >> {log}'


def test_one_install_serves_every_tree_and_the_cache_keeps_it(fixed, log, tmp_path):
    repo = fixed(
        MANIFEST,
        install=[noting(log), "mkdir deps; pwd > deps/where"],
        gates={"v1": [f"grep -qxF $PWD deps/where && {V1}"]},
    )
    for _ in range(2):
        assert repo.proof(LOOPBOT_CACHE=str(tmp_path / "cache"))["tier"] == "V2"
    assert log.read_text() == "one:-1:\n"


@pytest.mark.parametrize(
    ("allow", "seen"), [((), "one two:-1:"), (("--allow", "requirements.txt"), "one two:-1:token")]
)
def test_a_changed_manifest_meets_the_bases_source_and_gets_the_token_only_if_named(fixed, log, allow, seen):
    repo = fixed(MANIFEST, install=[noting(log)], install_env=["REGISTRY"])
    assert repo.commit("fix: two", {"requirements.txt": append("two\n")}).proof(*allow, REGISTRY=TOKEN)[
        "passed"
    ]
    assert log.read_text().splitlines() == ["one:-1:token", seen]


def test_where_that_cannot_work_it_runs_on_the_tree_without_the_token(fixed, log):
    repo = fixed(MANIFEST, install=["xargs ls < requirements.txt", noting(log)], install_env=["REGISTRY"])
    repo.git("switch", "-q", "main")
    repo.commit("chore: one", {"one": ""}).git("switch", "-q", "work")
    repo.git("rebase", "-q", "main")
    repo.commit("feat: two", {"requirements.txt": append("two\n"), "two": ""})
    assert repo.proof("--allow", "requirements.txt", REGISTRY=TOKEN)["tier"] == "V2"
    assert log.read_text().splitlines() == ["one:-1:token", "one two:0:"]


@pytest.mark.parametrize("mode", ["bubblewrap", "user"])
def test_no_copy_of_the_token_is_left(fixed, mode, tmp_path):
    needs.sandbox(mode)
    basic = 'printf "user:$REGISTRY" | base64 > deps/auth'
    install = f'mkdir deps; echo "token=$REGISTRY" | tee ~/.npmrc deps/log >> README.md; {basic}; ln -s $REGISTRY deps/link'
    look = "env; cat ~/.npmrc deps/log README.md; base64 -d deps/auth; ls -l deps; false"
    repo = fixed(
        MANIFEST, install=[install], install_env=["REGISTRY"], gates={"v0": [look]}, sandbox={"mode": mode}
    )
    output = repo.proof(REGISTRY=TOKEN, LOOPBOT_CACHE=str(tmp_path / "cache"))["commands"][0]["output"]
    assert "token=xxx" in output and TOKEN[3:-3] not in output
    kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file())
    assert (
        b"token=xxx" in kept
        and TOKEN.encode() not in kept
        and base64.b64encode(f"user:{TOKEN}".encode()) not in kept
    )


@pytest.mark.parametrize("mode", ["none", "bubblewrap", "user"])
def test_what_one_tree_does_to_the_install_reaches_no_other(fixed, mode):
    if mode != "none":
        needs.sandbox(mode)
    install = "mkdir -p deps/a deps/b; echo a > deps/a/f; echo b > deps/b/f; echo c > deps/c; echo h > ~/h; chmod 555 deps/b"
    pristine = '[ "$(cat deps/a/f deps/b/f deps/c ~/h | xargs) $(ls deps | xargs)" = "a b c h a b c" ]'
    spoil = "mv deps/a deps/x; chmod 755 deps/b; mv deps/b deps/a; echo z > deps/c; echo z > ~/h"
    only_the_change = f'[ "$(. ./c*.sh; clamp -1)" != 0 ] || {{ {spoil}; }}'
    gate = f"{pristine} || exit 9; {only_the_change}; {V1}"
    repo = fixed(MANIFEST, install=[install], gates={"v1": [gate]}, focused=None, sandbox={"mode": mode})
    proof = repo.proof()
    assert (proof["tier"], 9 in [ran["exit"] for ran in proof["commands"]]) == ("V2", False)


def test_an_install_that_copies_the_source_is_never_shared(start):
    repo = start(
        MANIFEST, install=["mkdir -p deps; cp c*.sh deps/"], gates={"v0": ["cmp clamp.sh deps/clamp.sh"]}
    )
    assert repo.commit("fix: low", SHELL.fix).proof()["passed"]


def test_an_install_that_fails_on_the_base_is_exit_2_and_shows_no_token(fixed):
    done = fixed(install=["echo refused $REGISTRY; false"], install_env=["REGISTRY", "OTHER"]).verify(
        REGISTRY=TOKEN
    )
    assert done.returncode == 2 and "refused ***" in done.stderr and "The job has no OTHER" in done.stderr


def test_a_manifest_that_does_not_install_fails_its_change(fixed):
    repo = fixed(MANIFEST, install=["! grep two requirements.txt"])
    proof = repo.commit("fix: two", {"requirements.txt": append("two\n")}).proof(
        "--allow", "requirements.txt"
    )
    assert rules(proof, "fails") == ["setup"] and "under `install`" in said(proof, "setup")


def test_a_certificate_under_the_home_reaches_the_sandbox(fixed, tmp_path):
    needs.sandbox()
    (home := tmp_path / "home").mkdir()
    (home / "ca.pem").write_text("a certificate\n")
    (home / "beside").write_text("private\n")
    repo = fixed(
        setup=[f"grep -q certificate $SSL_CERT_FILE && [ ! -e {home}/beside ]"],
        sandbox={"mode": "bubblewrap"},
    )
    assert repo.proof(HOME=str(home), SSL_CERT_FILE=str(home / "ca.pem"))["tier"] == "V2"


MAKES_WHAT_IT_READS = {
    "data": ({"limit.txt": "10\n"}, "cat lim*.txt", {"limit.txt": "11\n"}),
    "a new file of its kind": ({"parts/a.txt": "10\n"}, "cat parts/*", {"parts/b.txt": "11\n"}),
    "a new folder": ({"parts/a/a.txt": "10\n"}, "cat parts/*/*", {"parts/b/b.txt": "11\n"}),
    "a document": ({"prompts/a.md": "10\n"}, "cat prompts/*", {"prompts/a.md": "11\n"}),
    "among all files": (
        {"limit.txt": "10\n"},
        "(grep -rq no-such . --exclude-dir=deps; cat lim*.txt)",
        {"limit.txt": "11\n"},
    ),
    "source": ({}, "tr a-z A-Z < c*.sh", SHELL.fix),
}


@pytest.mark.parametrize("kind", MAKES_WHAT_IT_READS)
@pytest.mark.parametrize("mode", ["none", "bubblewrap"])
@pytest.mark.sampled
def test_what_install_makes_from_a_changed_file_is_made_again(start, kind, mode, tmp_path):
    if mode != "none":
        needs.sandbox()
    files, make, edit = MAKES_WHAT_IT_READS[kind]
    settings = {
        "install": [f"mkdir -p deps; {make} > deps/made"],
        "gates": {"v0": [f"{make} | cmp deps/made"]},
    }
    repo = start(MANIFEST, files, sandbox={"mode": mode}, **settings).commit("fix: it", edit)
    cache = str(tmp_path / "cache")
    assert repo.proof("--tier", "V0", LOOPBOT_CACHE=cache)["passed"]
    assert repo.proof("--tier", "V0", LOOPBOT_CACHE=cache)["passed"]  # the base's comes from the cache
    repo.git("branch", "-f", "main")
    assert repo.commit("docs: more", {"README.md": append("More.\n")}).proof(LOOPBOT_CACHE=cache)["passed"]


def test_a_changed_manifest_may_be_the_first_to_read_the_source(start):
    make = "tr a-z A-Z < c*.sh"
    install = f"mkdir -p deps; ! grep -q two requirements.txt || {make} > deps/made"
    repo = start(MANIFEST, install=[install], gates={"v0": [f"{make} | cmp deps/made"]})
    repo.commit("fix: low", SHELL.fix, {"requirements.txt": append("two\n")})
    assert repo.proof("--tier", "V0", "--allow", "requirements.txt")["passed"]


def test_source_that_install_reads_never_meets_the_token(fixed, log):
    repo = fixed(MANIFEST, install=[noting(log), "cat c*.sh"], install_env=["REGISTRY"])
    assert repo.proof("--allow", "clamp.sh", REGISTRY=TOKEN)["tier"] == "V2"
    assert log.read_text().splitlines() == ["one:-1:token", "one:0:"]


def test_an_install_that_reads_everything_is_still_shared(fixed, log):
    repo = fixed(MANIFEST, install=[noting(log), "grep -rq nothing . || true"])
    assert repo.commit("docs: more", {"README.md": append("More.\n")}).proof()["tier"] == "V2"
    assert log.read_text() == "one:-1:\n"


@pytest.mark.parametrize(("then", "installs"), [("rm -r dist", 1), ("true", 2)])
def test_a_script_that_install_reads_counts_only_if_a_build_is_left(start, log, then, installs):
    install = [
        f"echo >> {log}; mkdir dist node_modules; tr a-z A-Z < cl*.js | tee dist/a > node_modules/a",
        then,
    ]
    repo = start({"clamp.js": "one\n"}, install=install).commit("fix: it", {"clamp.js": "two\n"})
    assert repo.proof("--tier", "V1")["passed"] and log.read_text().count("\n") == installs


def test_the_projects_own_release_among_the_dependencies_is_no_copy(fixed, log):
    download = "mkdir deps; git show main:cla''mp.sh > deps/cla''mp.sh"
    assert fixed(MANIFEST, install=[noting(log), download]).proof()["tier"] == "V2"
    assert log.read_text() == "one:-1:\n"


def test_a_dependency_that_the_change_drops_is_gone(start):
    install = "mkdir -p deps; cd deps; xargs touch < ../requirements.txt"
    repo = start(MANIFEST, install=[install], gates={"v0": ["ls deps/one"]})
    proof = repo.commit("fix: drop", {"requirements.txt": "two\n"}).proof("--allow", "requirements.txt")
    assert rules(proof, "fails") == ["gate"]


def test_an_install_that_lists_a_folder_runs_again_for_a_new_name_in_it(start):
    repo = start({"plugins/a/x": ""}, install=["ls plugins > found"], gates={"v0": ["! grep b found"]})
    assert rules(repo.commit("chore: add b", {"plugins/b/x": ""}).proof(), "fails") == ["gate"]
