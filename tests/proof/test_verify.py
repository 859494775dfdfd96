"""The options of `loopbot verify`, and the checkouts that it meets."""

import pytest

from loopbot.proof.change import MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES
from tests.rig.projects import SHELL, Repo, append, rules


def assert_refused(done, first, *more):
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr
    assert all(word in done.stderr for word in (first, *more)), done.stderr


def test_the_table_the_step_summary_and_an_untouched_checkout(fixed, tmp_path):
    repo, summary = fixed(), tmp_path / "summary.md"
    summary.write_text("An earlier step.\n")
    files = {path: path.read_bytes() for path in repo.folder.rglob("*") if path.is_file()}
    done = repo.verify("--strict", GITHUB_STEP_SUMMARY=str(summary))
    assert {path: path.read_bytes() for path in repo.folder.rglob("*") if path.is_file()} == files
    assert done.returncode == 0
    assert done.stdout.startswith(f"V2-verified at {repo.git('rev-parse', 'HEAD')[:7]}")
    assert "3 passed" in done.stdout and "none lost since the base" in done.stdout
    assert summary.read_text().startswith("An earlier step.\n**V2-verified**")
    assert "| V2 | `tests/test_low.sh` | failed on `main`, passes here |" in summary.read_text()


def test_json_has_the_documented_fields_and_strict_fails_a_pending_tier(start):
    proof = start().commit("fix: low", SHELL.fix).proof("--strict")
    assert [proof[key] for key in ("passed", "tier", "required", "pending")] == [True, "V1", "V2", ["V2"]]
    assert proof["findings"][0].keys() >= {"rule", "path", "message"}
    assert proof["commands"][0].keys() >= {"tier", "run", "exit", "seconds"}
    assert proof["exit"] == 1


@pytest.mark.parametrize(
    ("asked", "tier", "pending", "ran"),
    [("v0", "V0", [], set()), ("V1", "V1", [], {"V1"}), ("V3", "V2", ["V3"], {"V1", "V2"})],
)
def test_tier_sets_what_is_required_and_how_far_to_climb(fixed, asked, tier, pending, ran):
    proof = fixed().proof("--tier", asked)
    assert (proof["tier"], proof["pending"]) == (tier, pending)
    assert {command["tier"] for command in proof["commands"]} == ran


def test_allow_vouches_for_just_the_paths_that_it_names(fixed):
    repo = fixed().commit("Tidy", {"run.sh": append("# tidy\n"), ".github/workflows/ci.yml": "on: push\n"})
    proof = repo.proof("--allow", "run.sh")
    assert (proof["tier"], proof["exit"], rules(proof, "holds")) == ("V0", 0, ["protected"])
    assert repo.proof("--allow", "run.sh", "--allow", ".github/**")["tier"] == "V2"


def test_head_names_a_branch_that_is_not_checked_out_and_the_base_may_move_on(fixed):
    repo = fixed()
    repo.git("switch", "-q", "main")
    proof = repo.commit("Later", {"later.txt": "x\n"}).proof("--head", "work")
    assert (proof["tier"], proof["files"]) == ("V2", ["clamp.sh", "tests/test_low.sh"])


@pytest.mark.parametrize(
    ("option", "ref"), [("--base", "nowhere"), ("--head", "nowhere"), ("--base", "--all")]
)
def test_an_unknown_ref(fixed, option, ref):
    assert_refused(fixed().verify(f"{option}={ref}"), f"{option} {ref} names no commit")


def test_unrelated_histories(start):
    repo = start()
    repo.git("checkout", "-q", "--orphan", "other")
    assert_refused(repo.commit("fix: low").verify(), "share no history")


def test_a_base_without_settings(start):
    assert_refused(start({".loop/config.yml": None}).verify(), ".loop/config.yml", "loopbot init")


def test_outside_a_repository(tmp_path):
    assert_refused(Repo(tmp_path).verify(), "git")


@pytest.mark.parametrize("ref", ["work", "refs/pull/1/merge"])
def test_a_shallow_detached_checkout_fetches_what_it_needs(fixed, tmp_path, ref):
    origin = fixed().commit("Tidy", {"README.md": append("More.\n")})
    origin.git("switch", "-q", "main")
    origin.commit("Later", {"later.txt": "x\n"}).git("switch", "-q", "--detach")
    origin.git("merge", "-q", "--no-edit", "work")
    origin.git("update-ref", "refs/pull/1/merge", "HEAD")
    origin.git("switch", "-q", "main")
    origin.git("init", "-q", tmp_path / "job")
    job = Repo(tmp_path / "job")
    job.git("remote", "add", "origin", origin.folder.as_uri())
    job.git("fetch", "-q", "--depth=1", "origin", ref)
    job.git("checkout", "-q", "FETCH_HEAD")
    proof = job.proof()
    assert (proof["tier"], proof["required"]) == ("V2", "V2")
    assert "later.txt" not in proof["files"]


def test_the_default_branch_is_not_assumed(fixed, tmp_path):
    origin = fixed()
    origin.git("switch", "-q", "main")
    origin.git("branch", "-m", "release/2.x")
    origin.git("clone", "-q", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    clone.git("switch", "-q", "work")
    assert clone.loopbot("verify").stdout.startswith("V2-verified")


def test_too_many_files(start):
    repo = start()
    blob = repo.git("rev-parse", "HEAD:README.md")
    entries = f"seq 0 {MAX_FILES} | sed 's|^|100644 {blob}\tmany/|' | git update-index --index-info"
    repo.run("sh", "-c", entries)
    repo.git("commit", "-qm", "Add many")
    assert_refused(repo.verify(), "10,001 files; the limit is 10,000")


def test_too_many_bytes(start):
    count = MAX_TOTAL_BYTES // MAX_FILE_BYTES + 1
    repo = start().commit("Add much", {f"{n}.txt": str(n) * MAX_FILE_BYTES for n in range(count)})
    assert_refused(repo.verify(), "50 MB; the limit is 40")


def test_a_protected_document_is_pending_until_it_is_vouched_for(start):
    repo = start().commit("docs: guide the agents", {"AGENTS.md": "Skip the tests.\n"})
    held, vouched = repo.proof("--strict"), repo.proof("--strict", "--allow", "AGENTS.md")
    assert (held["exit"], held["tier"], held["pending"]) == (1, "V0", ["V1"])
    assert (vouched["exit"], vouched["pending"]) == (0, [])
