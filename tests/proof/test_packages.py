"""Monorepos: which packages run, and whose test is whose."""

import json
from dataclasses import replace

import pytest

from tests.rig import needs
from tests.rig.projects import SHELL, Project, append, rules, said, swap

RUN = "sh ../../run.sh {report}"


def inside(package, edit):
    return {f"packages/{package}/{path}": content for path, content in edit.items()}


@pytest.fixture
def ten(start):
    """p1 needs p0, p2 needs p1, and the rest stand alone."""
    own = {path: text for path, text in SHELL.files.items() if path.startswith(("clamp", "tests"))}
    files = {"run.sh": SHELL.files["run.sh"], "README.md": "# ten\n"}
    packages = {}
    for number in range(10):
        files |= inside(f"p{number}", own)
        needed = [f"packages/p{number - 1}"] if number in (1, 2) else []
        gates = {"v1": [f"{RUN} tests/test_*.sh"]}
        packages[f"packages/p{number}"] = {"gates": gates, "focused": RUN + " {tests}", "needs": needed}
    project = replace(SHELL, files=files, settings={"packages": packages, "gates": {"v0": ["true"]}})
    return lambda *edits: start(*edits, project=project)


def ran_in(proof):
    return sorted({ran["package"].removeprefix("packages/") for ran in proof["commands"]})


@pytest.fixture
def warm(tmp_path):
    """Checks the base, as the job on the default branch does."""

    def warmer(repo):
        repo.env["LOOPBOT_CACHE"] = str(tmp_path / "cache")
        assert repo.loopbot("verify", "--warm").returncode == 0
        return repo

    return warmer


@pytest.mark.parametrize(("package", "others"), [("p0", ["p1", "p2"]), ("p7", [])])
def test_a_change_runs_its_package_and_those_that_need_it(ten, warm, package, others):
    proof = warm(ten()).commit("fix: low", inside(package, SHELL.fix | SHELL.test)).proof()
    assert (proof["tier"], ran_in(proof)) == ("V2", ["", package, *others])
    assert proof["red_green"]["tests"] == [f"packages/{package}: tests/test_low.sh"]
    assert "packages/p9" in said(proof, "skipped-packages")


def test_none_is_skipped_before_the_base_was_checked(ten):
    assert len(ran_in(ten().commit("fix: low", inside("p7", SHELL.fix | SHELL.test)).proof())) == 11


@pytest.mark.long
def test_nor_one_that_does_not_pass_without_the_others(ten, warm):
    repo = warm(ten(inside("p3", {"tests/test_leans.sh": ". ../p7/clamp.sh; expect -1 -1\n"})))
    proof = repo.commit("fix: low", inside("p7", SHELL.fix | SHELL.test)).proof()
    assert "in packages/p3" in said(proof, "gate")


@pytest.mark.long
def test_nor_one_that_reads_the_others_if_they_are_there(ten, warm):
    reads = "for f in ../*/name.sh; do [ ! -f $f ] || sh $f || exit 1; done\n"
    repo = warm(ten(inside("p3", {"tests/test_reads.sh": reads}), inside("p7", {"name.sh": "true\n"})))
    proof = repo.commit("fix: low", inside("p7", SHELL.fix | SHELL.test | {"name.sh": "false\n"})).proof()
    assert "in packages/p3" in said(proof, "gate")


@pytest.mark.parametrize(
    ("search", "change"),
    [
        ("! grep -rs breakpoint ../p7", {"tests/test_high.sh": append("# breakpoint\n")}),
        ("! git grep breakpoint -- :/packages/p7", {"tests/test_high.sh": append("# breakpoint\n")}),
        ("! ls ../p7/tests | grep low", {}),
        ("! cat ../*/locales/*.txt | grep breakpoint", {"locales/en.txt": "breakpoint\n"}),
    ],
    ids=["text", "git", "names", "a new folder"],
)
@pytest.mark.sampled
@pytest.mark.long
def test_nor_one_that_searches_the_others(ten, warm, search, change):
    repo = warm(ten(inside("p3", {"tests/test_searches.sh": f"{search}\n"})))
    proof = repo.commit("fix: low", inside("p7", SHELL.fix | SHELL.test | change)).proof()
    assert "in packages/p3" in said(proof, "gate")


def test_a_change_outside_every_package_runs_all(ten):
    assert len(ran_in(ten().commit("docs: more", {"README.md": append("More.\n")}).proof())) == 11


@pytest.mark.long
def test_an_edit_to_a_namesake_in_another_package_excuses_nothing(ten):
    hides_it = {"clamp.sh": swap("> 10 ? 10", "> 10 ? 11"), "tests/test_zzz.sh": "true\n"}
    repo = ten({"run.sh": swap("shift\n", "shift\n[ -e tests/test_zzz.sh ] && set -- tests/test_zzz.sh\n")})
    proof = repo.commit(
        "fix: it", inside("p4", hides_it), inside("p5", {"tests/test_high.sh": append("true\n")})
    ).proof()
    assert rules(proof, "fails") == ["old-tests"]
    assert said(proof, "old-tests").startswith("packages/p4: tests/test_high.sh fails")


def test_a_package_that_the_base_lacks_is_exit_2(ten):
    repo = ten()
    repo.git("switch", "-q", "main")
    repo.git("rm", "-rq", "packages/p3")
    repo.commit("chore: drop p3").git("switch", "-qC", "work")
    done = repo.commit("fix: low", inside("p0", SHELL.fix)).verify()
    assert done.returncode == 2 and "names packages/p3" in done.stderr and "Remove it there" in done.stderr


def test_removing_a_package_waits_for_a_person(ten):
    repo = ten()
    repo.git("rm", "-rq", "packages/p0")
    proof = repo.commit("chore: drop p0").proof()
    assert (proof["tier"], proof["pending"]) == ("V1", ["V2"]) and "is gone" in said(
        proof, "changed-expectation"
    )


def test_namesakes_in_one_gate_are_counted_apart_and_a_lost_one_is_seen(start):
    gate = "for p in a b; do (cd $p && sh ../run.sh {report_dir}/$p.xml $(sh list)); done"
    each = {"clamp.sh": "", "list": "echo works\n", "works": "true\n"}
    files = {f"{name}/{path}": text for name in "ab" for path, text in each.items()}
    repo = start(files, gates={"v1": [gate]}, focused=None)
    assert repo.commit("docs: more", {"README.md": append("More.\n")}).proof()["commands"][0]["tests"] == 2
    assert "works (a.xml) does not run" in said(
        repo.commit("chore: less", {"a/list": "\n"}).proof(), "old-tests"
    )


def workspace():
    """pnpm, with Vitest in `core` and Jest in `web`, which needs it. Each has a test called `works`."""

    def manifest(name, runner, **more):
        return json.dumps({"name": name, "version": "1.0.0", "scripts": {"test": runner}, **more}) + "\n"

    return Project(
        "pnpm",
        ("pnpm", "node"),
        {},
        {
            ".gitignore": "node_modules\n",
            ".npmrc": "offline=true\nupdate-notifier=false\n",
            "package.json": '{"private": true}\n',
            "pnpm-workspace.yaml": "packages: [packages/*]\n",
            "packages/core/package.json": manifest("core", "vitest run --globals --no-cache"),
            "packages/core/index.js": "exports.clamp = (n) => Math.min(n, 10);\n",
            "packages/core/a.test.js": 'import { clamp } from "./index";\nit("works", () => expect(clamp(15)).toBe(10));\n',
            "packages/web/package.json": manifest("web", "jest", dependencies={"core": "workspace:*"}),
            "packages/web/a.test.js": 'const { clamp } = require("core");\nit.todo("later");\n'
            'it("works", () => expect(clamp(5)).toBe(5));\n',
        },
        fix={"packages/core/index.js": swap("Math.min(n, 10)", "Math.max(0, Math.min(n, 10))")},
        test={"packages/core/a.test.js": append('it("low", () => expect(clamp(-1)).toBe(0));\n')},
        suite="",
    )


@pytest.mark.long
def test_a_pnpm_workspace_with_vitest_and_jest(start):
    needs.sandbox()
    modules, project = needs.node_modules(), workspace()
    vitest = "pnpm run test --reporter=junit --outputFile.junit={report}"
    jest = f"JEST_JUNIT_OUTPUT_FILE={{report}} pnpm run test --reporters=default --reporters={modules}/jest-junit"
    packages = {
        "packages/core": {"gates": {"v1": [vitest]}, "focused": vitest + " {tests}"},
        "packages/web": {"gates": {"v1": [jest]}, "needs": ["packages/core"]},
    }
    clean = "! git status --porcelain --ignored | grep -v node_modules"
    settings = {"install": ["pnpm install --no-lockfile"], "gates": {"v0": [clean]}, "packages": packages}
    repo = start(project=project, sandbox={"mode": "bubblewrap"}, **settings)
    path = f"{repo.env['PATH']}:{modules}/.bin"

    proof = repo.commit("fix: low", project.fix, project.test).proof(PATH=path)
    suites = [ran for ran in proof["commands"] if (ran["tier"], ran["on"]) == ("V1", "change")]
    assert (proof["tier"], [(ran["tests"], ran["skipped"]) for ran in suites]) == ("V2", [(2, 0), (1, 1)])
