"""The guards read the commits that are new to the remote."""

import re

import pytest

from tests.hook.clone import SECRET, settings

BINARY = b"\0" * 1_100_000
CONFLICT = f"{'<' * 7} ours\na\n{'=' * 7}\nb\n{'>' * 7} theirs\n"
FAULTS = {"secret": SECRET, "conflict-marker": CONFLICT, "large-binary": BINARY}


@pytest.mark.parametrize("rule", FAULTS)
def test_a_finding_says_how_to_mark_a_false_alarm_and_that_works(clone, rule):
    clone.commit({"src/naïve [1].py": FAULTS[rule]})
    said = clone.refused()
    assert f"{rule}: src/naïve [1].py" in said
    clone.commit({".gitattributes": re.search(r"\.gitattributes: (.*\n)", said)[1]})
    clone.pushed()


def test_allowing_one_rule_leaves_the_others(clone):
    clone.commit({".gitattributes": "* loopbot-allow=conflict-marker,large-binary\n", "a.py": SECRET})
    assert "secret: a.py" in clone.refused()


@pytest.mark.parametrize("rule", ["secret", "large-binary"])
def test_removing_it_again_leaves_it_in_the_history(clone, rule):
    added = clone.commit({"oops": FAULTS[rule]})
    clone.commit({"oops": None})
    assert re.search(rf"{rule}: oops .*commit {added[:7]}", clone.refused())


def test_a_later_commit_mends_markers_and_marks_a_false_secret(clone):
    clone.commit({"b.py": CONFLICT, "c.py": SECRET})
    assert "pragma: allowlist secret" in clone.refused()
    clone.commit({"b.py": "a\n", "c.py": f"{SECRET.strip()}  # pragma: allowlist secret\n"})
    clone.pushed()


def test_a_secret_of_the_users_environment_but_not_a_common_word(clone):
    clone.env |= {"POSTGRES_PASSWORD": "postgres", "DEPLOY_TOKEN": "dummy-7f3a9c1e5b"}
    clone.commit({"a.py": "import postgres\n", "b.py": "'dummy-7f3a9c1e5b'\n"})
    said = clone.refused()
    assert "secret: b.py" in said and "a.py" not in said and "7f3a9c1e5b" not in said


def test_what_the_remote_has_may_be_merged_edited_and_moved(clone):
    padding = "".join(f"line {number}\n" for number in range(20))
    clone.commit({"shared": padding})
    clone.git("push", "--no-verify", "origin", "main", "main:topic")
    clone.git("branch", "topic")
    clone.commit({**FAULTS, "shared": SECRET + "trailing \n" + padding})
    clone.git("push", "--no-verify", "origin", "main")
    clone.git("switch", "topic")
    clone.commit({"shared": padding + "more\n"})
    clone.git("merge", "main", "-m", "Merge")
    (clone.root / "moved").mkdir()
    clone.git("mv", *FAULTS, "moved")
    clone.git("commit", "-m", "Move")
    assert "passed V0" in clone.pushed()


@pytest.mark.parametrize("rule", FAULTS)
def test_a_fault_that_only_a_merge_adds(clone, rule):
    clone.git("switch", "-c", "side")
    clone.commit({"side": ""})
    clone.git("switch", "main")
    clone.commit({"main": ""})
    clone.git("push", "--no-verify", "origin", "main", "side")
    clone.git("merge", "--no-commit", "side")
    clone.commit({"app.py": FAULTS[rule]})
    assert f"{rule}: app.py" in clone.refused()


def test_a_root_commit(empty):
    empty.loopbot("hook", "install")
    empty.commit({".loop/config.yml": settings("true"), "a.py": SECRET, "b.py": CONFLICT})
    said = empty.refused()
    assert "secret: a.py" in said and "conflict-marker: b.py" in said


def test_white_space_is_left_to_the_gates(clone):
    clone.commit({"art.txt": "x \n"})
    clone.pushed()


def test_a_broken_backlog(clone):
    clone.commit(
        {".loop/config.yml": settings("true", backlog="prd.json"), "prd.json": '{"userStories": [\n'}
    )
    assert "backlog: prd.json" in clone.refused()


def test_people_have_no_protected_paths(clone):
    clone.commit({".github/workflows/ci.yml": "on: push\n", "Makefile": "all:\n", "app.py": None})
    assert "passed V0" in clone.pushed()


def test_a_tip_without_settings_is_only_read_for_secrets(clone):
    clone.git("switch", "--orphan", "loopbot-ledger")
    clone.commit({"broken": CONFLICT, "blob": BINARY})
    assert "passed secrets only" in clone.pushed()
    clone.commit({"log.md": SECRET})
    assert "secret: log.md" in clone.refused()


def history(files_by_commit):
    def data(text):
        return f"data {len(text)}\n{text}\n"

    return "".join(
        f"commit refs/heads/main\ncommitter a <a@example.invalid> {number} +0000\n{data('Change')}"
        + "".join(f"M 100644 inline {path}\n{data(text)}" for path, text in files.items())
        for number, files in enumerate(files_by_commit, 1)
    )


def test_a_first_push_past_the_limit_of_one_change_takes_few_processes(empty, tmp_path):
    commits = [{f"d{n % 30}/{k}.txt": f"{n} {k}\n" for k in range(6)} for n in range(2000)]
    commits[1000]["d0/0.txt"] = SECRET
    commits.append({".loop/config.yml": settings("true")})
    empty.git("fast-import", "--quiet", stdin=history(commits))
    empty.git("reset", "--hard")
    empty.loopbot("hook", "install")
    assert len(re.findall("  secret: d0/0.txt", empty.refused())) == 1

    empty.commit({".gitattributes": "d0/0.txt loopbot-allow=secret\n"})
    real_git = empty.run("sh", "-c", "command -v git").stdout.strip()
    empty.script("../bin/git", f'echo >> "{tmp_path}/calls"; exec {real_git} "$@"')
    empty.env["PATH"] = f"{tmp_path}/bin:{empty.env['PATH']}"
    assert "passed V0" in empty.loopbot("hook", "pre-push").stdout
    assert len((tmp_path / "calls").read_text()) < 60


def test_a_name_that_differs_only_in_case(clone):
    clone.commit({"App.py": "", "app.py": ""})
    assert re.search(r"name-collision: (?i:app\.py differs from app\.py)", clone.refused())
    clone.git("push", "--no-verify", "origin", "main")
    clone.commit({"App.py": "x = 1\n", "other.py": ""})
    clone.pushed()
