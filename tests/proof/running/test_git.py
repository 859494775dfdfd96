"""Git in the sandbox, as a project's own tools expect it."""

import pytest

from tests.rig import needs
from tests.rig.projects import SHELL, Repo, append, rules

BUBBLEWRAP = {"mode": "bubblewrap"}
LOCAL = ("-c", "protocol.file.allow=always")


def clone(repo, *options):
    for setting in ("uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"):
        repo.git("config", setting, "true")
    copy = Repo(repo.folder.with_name("clone"))
    repo.git("clone", "-q", "-b", "work", *options, f"file://{repo.folder}", str(copy.folder))
    return copy


@pytest.mark.parametrize(
    "options", [(), ("--depth=1", "--no-tags"), ("--filter=blob:none",), ("--filter=tree:0",)]
)
def test_tags_and_the_base_branch_are_there_in_any_clone(start, options):
    needs.sandbox()
    refs = "git describe | grep -q ^v1.0-; git diff origin/main main --quiet; git diff main --stat | grep -q clamp.sh"
    repo = start(gates={"v0": [f"set -e; {refs}"], **SHELL.settings["gates"]}, sandbox=BUBBLEWRAP)
    repo.git("switch", "-q", "main")
    repo.git("tag", "-am", "First", "v1.0")
    repo.commit("docs: one", {"README.md": append("One.\n")}).git("switch", "-qC", "work")
    assert clone(repo.commit("fix: low", SHELL.fix, SHELL.test), *options).proof()["tier"] == "V2"


def test_a_clone_that_borrows_its_objects_has_its_history_and_nothing_else_of_the_lender(start):
    needs.sandbox()
    gate = "git log -p 2>&1 >/dev/null | wc -c | grep -qx 0"
    gate += " && ! git cat-file --batch-all-objects --batch | grep -a 'foreig[n]'"
    repo = start(gates={"v0": [gate], **SHELL.settings["gates"]}, sandbox=BUBBLEWRAP)
    (other := repo.folder.with_name("other")).write_text("foreign")
    repo.commit("fix: low", SHELL.fix, SHELL.test).git("hash-object", "-w", str(other))
    assert clone(repo, "--reference", str(repo.folder)).proof()["tier"] == "V2"


def test_a_gate_gets_the_base_and_the_files_that_are_left(start, pipe):
    gate = f'base=mine; printf "%s\\n" {{base}} ${{base}} {{files}} > {pipe}'
    repo = start(gates={"v0": [gate]}, sandbox=pipe.in_sight)
    repo.commit("chore: move", {"README.md": None, "a b.txt": "", "-rf": ""}).proof()
    assert pipe.lines() == [
        repo.git("rev-parse", "main"),
        "mine",
        "./-rf",
        "a b.txt",
    ]


def test_line_ends_are_as_git_would_check_them_out(start):
    gate = "grep -qP '\\r$' go.bat && git diff --quiet"
    repo = start({"go.bat": "echo\n"}, gates={"v0": [gate]})
    assert repo.commit("chore: crlf", {".gitattributes": "*.bat text eol=crlf\n"}).proof()["passed"]


def test_white_space_is_a_note(start):
    proof = start().commit("fix: low", SHELL.fix, SHELL.test, {"clamp.sh": append("\n")}).proof()
    assert (proof["tier"], "whitespace" in rules(proof, "note")) == ("V2", True)


@pytest.fixture
def with_submodule(start, tmp_path):
    """The tests need data/inner/ten, which is two submodules down."""

    def starter(**settings):
        inner, data = Repo(tmp_path / "inner"), Repo(tmp_path / "data")
        for each in (inner, data):
            each.folder.mkdir()
            each.git("init", "-q")
        inner.commit("Ten", {"ten": "10\n"})
        data.git(*LOCAL, "submodule", "add", "../inner")
        data.commit("Inner")
        repo = start({"tests/test_high.sh": "expect 15 $(cat data/inner/ten)\n"}, **settings)
        repo.git("switch", "-q", "main")
        repo.git(*LOCAL, "submodule", "add", "../data")
        repo.commit("Data").git("switch", "-qC", "work")
        return repo.commit("fix: low", SHELL.fix, SHELL.test)

    return starter


@pytest.mark.parametrize("mode", ["bubblewrap", "user"])
def test_submodules_are_fetched_and_a_projects_own_update_still_works(with_submodule, mode):
    needs.sandbox(mode)
    repo = with_submodule(sandbox={"mode": mode}, setup=["git submodule update --init --recursive"])
    proof = clone(repo).proof()
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary"])


@pytest.mark.long
def test_a_submodule_that_cannot_be_reached_is_exit_2_unless_the_checkout_has_it(with_submodule, tmp_path):
    repo = with_submodule()
    (tmp_path / "data").rename(tmp_path / "gone")
    assert repo.proof()["tier"] == "V2"
    done = clone(repo).verify()
    assert (
        done.returncode == 2 and "The submodule data" in done.stderr and "`submodules: false`" in done.stderr
    )


def test_a_change_cannot_send_the_harness_to_another_url(with_submodule, tmp_path):
    repo = with_submodule()
    repo.git("clone", "-q", str(tmp_path / "data"), str(tmp_path / "private"))
    secret = Repo(tmp_path / "private").commit("Private", {"key": "x"}).git("rev-parse", "HEAD")
    repo.git("config", "-f", ".gitmodules", "submodule.data.url", "../private")
    repo.git("update-index", "--cacheinfo", f"160000,{secret},data")
    repo.git("commit", "-qm", "chore: move", ".gitmodules", "--include")
    assert rules(clone(repo).proof(), "fails") == ["setup"]
