"""`backtest --proof-only`, and the choice of commits."""

import pytest

from tests.backtest.conftest import History
from tests.rig import needs
from tests.rig.projects import CARGO, PYTEST, SHELL, append, swap


def outcomes(found):
    return [(each["subject"], each["outcome"], each["tier"]) for each in found["commits"]]


def test_each_commit_gets_what_verify_would_say_and_the_rest_are_named(history):
    repo = history().commit("fix: low", SHELL.fix, SHELL.test)
    repo.commit("Only the docs and a test", {"README.md": append("More.\n"), "tests/test_0.sh": "true\n"})
    repo.commit("Tidy", {"clamp.sh": append("# tidy\n"), "tests/test_five.sh": "expect 5 5\n"})
    higher = {"clamp.sh": swap("> 10 ? 10", "> 12 ? 12"), "tests/test_high.sh": "expect 15 12\n"}
    repo.commit("feat: go higher", higher)
    repo.commit("feat: break five", {"clamp.sh": swap("0 : $1", "0 : 3"), "tests/test_3.sh": "expect 4 3\n"})
    repo.commit("feat: never worked", {"clamp.sh": append("# no\n"), "tests/test_no.sh": "expect 1 99\n"})
    before = repo.git("for-each-ref"), repo.git("status", "--porcelain"), repo.git("count-objects")

    found = repo.backtest("--proof-only")

    assert outcomes(found) == [
        ("feat: break five", "refused", None),
        ("feat: go higher", "held", "V1"),
        ("fix: low", "verified", "V2"),
    ]
    assert [found[key] for key in ("tried", "verified", "solved", "usd")] == [3, 1, None, 0]
    assert "tests/test_inside.sh" in found["commits"][0]["detail"]
    never, tidy = found["left_out"]
    assert "not green here" in never["reason"] and "tests/test_no.sh" in never["reason"]
    assert "pass on the parent too" in tidy["reason"] and tidy["tier"] == "V1"
    assert (repo.git("for-each-ref"), repo.git("status", "--porcelain"), repo.git("count-objects")) == before


def test_the_table_and_the_page_keep_text_as_text(history, tmp_path):
    subject = "feat: <script>alert(1)</script> \x1b[31mred"
    repo = history().add("alpha", subject)
    repo.commit("Tidy <b>", {"clamp.sh": append("# <img>\n"), "tests/test_five.sh": "expect 5 5\n"})
    done = repo.loopbot("backtest", "--proof-only", "--output", tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text()
    assert "1 commit tried, 1 left out" in done.stdout and "\x1b" not in done.stdout + done.stderr
    assert "&lt;script&gt;" in page and "+alpha() { echo alpha; }" in page
    assert "<script" not in page and "Tidy &lt;b&gt;" in page


def test_last_and_commit_choose_and_a_merge_counts_from_its_first_parent(history):
    repo = history().add("alpha").add("beta")
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-ff", "-m", "Merge both", "work")

    assert outcomes(repo.backtest("--proof-only", "--last", "1")) == [("feat: add beta", "verified", "V2")]
    found = repo.backtest("--proof-only", "--commit", "main", "--commit", "work~1", "--commit", "work^")
    assert [each["subject"] for each in found["commits"]] == ["Merge both", "feat: add alpha"]


def test_it_resumes_until_the_settings_change(history):
    repo = history().add("alpha")
    assert "gate:" in repo.backtest("--proof-only")["said"]
    again = repo.backtest("--proof-only")
    assert "gate:" not in again["said"] and again["verified"] == 1
    assert "gate:" in repo.backtest("--proof-only", "--afresh")["said"]
    assert repo.settle(protected=["clamp.sh"]).backtest("--proof-only")["verified"] == 0


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"install": ["cat needs.txt"]}, "`cat needs.txt` under `install`"),
        ({"setup": ["cat needs.txt"]}, "No such file"),
        ({"gates": SHELL.settings["gates"] | {"v0": ["test -f needs.txt"]}}, "`test -f needs.txt` exited 1"),
    ],
)
@pytest.mark.sampled
def test_settings_that_do_not_fit_an_old_commit_cost_only_that_one(history, settings, named):
    repo = history().add("alpha").commit("Add a file", {"needs.txt": "x\n"}).add("beta").settle(**settings)

    found = repo.backtest("--proof-only")
    assert outcomes(found) == [("feat: add beta", "verified", "V2")]
    assert "do not fit" in found["left_out"][0]["reason"] and named in found["left_out"][0]["reason"]
    assert "No commit could be tried" in repo.backtest("--proof-only", "--commit", "HEAD~2", code=2)["said"]


def test_a_package_that_came_later_does_not_cost_the_older_commits(history):
    repo = history().add("alpha").commit("Add a package", {"web/a.txt": "a\n", "web/tests/a.sh": "true\n"})
    repo.settle(packages={"web": {"gates": {"v1": ["test -f a.txt"]}}}, install=["cd web && true", "true"])
    found = repo.backtest("--proof-only")
    assert "a package that its parent does not have" in found["left_out"][0]["reason"]
    assert outcomes(found) == [("feat: add alpha", "verified", "V2")]


def test_a_command_that_was_passed_over_is_named_if_the_gates_then_fail(history):
    repo = history().add("alpha").commit("Add a package", {"web/a.txt": "a\n"})
    gates = SHELL.settings["gates"] | {"v0": ["make -Cweb", "test -f flags"]}
    repo.settle(packages={"web": {"gates": {"v1": ["true"]}}}, setup=["echo web > flags"], gates=gates)
    (left,) = repo.backtest("--proof-only", code=2)["left_out"]
    assert "Passed over, for lack of web: `echo web > flags`, `make -Cweb`." in left["reason"]


@pytest.mark.parametrize("test", ["true\n", "false\n"])
def test_a_refusal_is_told_even_of_a_commit_that_is_left_out(history, test):
    edits = {
        "clamp.sh": append("# tidy\n"),
        "notes.txt": "<<<<<<< a\n=======\n>>>>>>> b\n",
        "tests/test_5.sh": test,
    }
    printed = history().add("alpha").commit("Tidy", edits).loopbot("backtest", "--proof-only").stdout
    assert "also 1 of those left out" in printed and "conflict-marker" in printed


def test_before_init_it_uses_what_init_would_write(history):
    needs.sandbox()
    makefile = {"Makefile": "test:\n\tsh run.sh local_report tests/test_*.sh\n", ".loop/config.yml": None}
    found = history(makefile, {"eventloop/config.yml": "mine: true\n"}).add("alpha").backtest("--proof-only")
    assert "`loopbot init` would write: `make test`" in found["said"] and found["verified"] == 1


@pytest.mark.parametrize("project", [PYTEST, CARGO], ids=lambda project: project.name)
@pytest.mark.long
def test_a_real_runners_fix_is_verified(history, project):
    for program in project.programs:
        needs.program(program)
    repo = history(project=project).commit("fix: low", project.fix, project.test)
    assert outcomes(repo.backtest("--proof-only")) == [("fix: low", "verified", "V2")]


def test_a_shallow_clone_is_told_how_to_get_more(history, tmp_path):
    repo = history().add("alpha").add("beta")

    def clone(depth):
        repo.git("clone", "-q", f"--depth={depth}", repo.folder.as_uri(), str(tmp_path / str(depth)))
        return History(tmp_path / str(depth))

    assert "git fetch --unshallow" in clone(1).refusal("--proof-only")
    found = clone(2).backtest("--proof-only")
    assert found["tried"] == 1 and "git fetch --unshallow" in found["said"]


def test_wrong_usage_names_the_remedy_before_anything_runs(history):
    repo = history()
    assert "only one commit" in repo.refusal("--proof-only")
    assert "name it under `tests`" in repo.commit("Note", {"notes.md": "x\n"}).refusal("--proof-only")
    repo.add("alpha")
    for options, remedy in [
        (["--commit", "nothing"], "names no commit"),
        (["--commit", "main"], "has no parent"),
        (["--commit", "HEAD~1..HEAD"], "is a range"),
        (["--output="], "'' cannot be written"),
        (["--output", "new/"], "cannot be written"),
        (["--commit", "HEAD", "--last", "2"], "Give one of them"),
        (["--output", "no/such/page.html"], "cannot be written"),
        ([], "`--proof-only` needs none"),
    ]:
        assert remedy in repo.refusal(*options)
