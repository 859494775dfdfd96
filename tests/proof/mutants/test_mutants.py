"""Mutants on the real runners, and the traps in running them."""

import json

import pytest

from tests.rig import needs
from tests.rig.projects import CARGO, GO, MAKE, MUTANTS, NODE, PYTEST, PYTHON, SHELL, append, rules, swap

UNTESTED = {"clamp.sh": append("double() { echo $(($1 * 2)); }\n")}
PY_GUARD = {"clamp.py": swap("    return", "    if n is None:\n        raise TypeError\n    return")}


def survivors(proof):
    return [(each["path"], each["line"], each["change"]) for each in proof["mutants"]["survived"]]


@pytest.fixture
def mutated(start):
    """The project with its honest fix, and further edits, committed."""

    def commit(*edits, project=SHELL, base=None, **settings):
        repo = start(base or {}, project=project, **{"limits": MUTANTS} | settings)
        return repo.commit("fix: low", project.fix, project.test, *edits)

    return commit


@pytest.mark.parametrize(
    ("project", "edit", "named"),
    [
        (PYTEST, PY_GUARD, ("clamp.py", 3)),
        (
            NODE,
            {"clamp.js": swap("=> ", "=> n === 99 ? 1 : ")},
            ("clamp.js", 1, "with `n === 99` never true"),
        ),
        (
            GO,
            {"clamp.go": swap("\treturn", "\tif n == 99 {\n\t\treturn 1\n\t}\n\treturn")},
            ("clamp.go", 5),
        ),
        (
            CARGO,
            {"src/lib.rs": swap("    n.clamp", "    if n == 99 {\n        return 1;\n    }\n    n.clamp")},
            ("src/lib.rs", 2, "with `n == 99` never true"),
        ),
    ],
    ids=["pytest", "node", "go", "cargo"],
)
@pytest.mark.sampled
def test_an_untested_branch_is_named_once_and_costs_no_tier(mutated, project, edit, named):
    proof = mutated(edit, project=project).proof("--strict")
    unrun = [(each["path"], each["line"]) for each in proof["not_run"]]
    assert [*survivors(proof), *unrun] == [named] and proof["mutants"]["caught"] >= 1
    assert (proof["tier"], proof["exit"], proof["mutants"]["not_tried"]) == ("V2", 0, 0)


@pytest.mark.long
def test_typescript_under_vitest(start):
    runner = "npx vitest run --reporter=junit --outputFile.junit={report}"
    test = 'import { expect, test } from "vitest";\nimport { clamp } from "./clamp";\n'
    files = {
        "node_modules": needs.node_modules(),
        "test/clamp.test.js": None,
        "clamp.js": None,
        "clamp.ts": "export function clamp(n: number): number {\n  return Math.min(n, 10);\n}\n",
        "clamp.test.ts": test + 'test("high", () => expect(clamp(15)).toBe(10));\n',
    }
    repo = start(files, project=NODE, limits=MUTANTS, gates={"v1": [runner]}, focused=runner + " {tests}")
    fix = {"clamp.ts": swap("  return", "  if (n < 0 && n !== -99) return 0;\n  return")}
    proof = repo.commit(
        "fix: low", fix, {"clamp.test.ts": append('test("low", () => expect(clamp(-1)).toBe(0));\n')}
    )
    assert survivors(proof.proof()) == [("clamp.ts", 2, "without `n !== -99`")]


def test_any_other_language_has_its_hunks_undone_and_github_gets_an_annotation(mutated):
    repo = mutated(UNTESTED)
    change = "without `double() { echo $(($1 * 2)); }`"
    survivor = {"path": "clamp.sh", "line": 3, "change": change}
    done = repo.verify("--json", GITHUB_ACTIONS="true")
    assert json.loads(done.stdout)["mutants"] == {
        "caught": 1,
        "not_built": 0,
        "not_tried": 0,
        "survived": [survivor],
    }
    annotation = (
        f"::warning file=clamp.sh,line=3,title=No test holds this line::The tests still pass {change}\n"
    )
    assert annotation in done.stderr
    shown = repo.verify().stdout
    assert f"clamp.sh:3  {change}" in shown and "::warning" not in shown


def test_a_path_cannot_add_a_workflow_command(mutated):
    shown = mutated({"a,b:%\n::error::c.sh": "x\n"}).verify(GITHUB_ACTIONS="true").stdout
    assert "::warning file=a%2Cb%3A%25%0A%3A%3Aerror%3A%3Ac.sh,line=1," in shown and "\n::error" not in shown


def test_zero_minutes_means_none(mutated):
    assert mutated(UNTESTED, limits={"mutant_minutes": 0}).proof()["mutants"] is None


@pytest.mark.parametrize(("pinned", "left"), [([], 0), (["clamp.sh"], 1)])
def test_a_refactoring_is_undone_only_where_it_is_pinned(start, pinned, left):
    repo = start(limits=MUTANTS, pinned=pinned).commit(
        "refactor: turn it", {"clamp.sh": swap("$1 > 10", "10 < $1")}
    )
    assert len(survivors(repo.proof())) == left


@pytest.mark.sampled
@pytest.mark.parametrize(("subject", "left"), [("Tidy up", 0), ("fix: the order", 1)])
def test_a_rewrite_that_claims_nothing_new_is_judged_by_the_mutants_of_its_lines(start, subject, left):
    repo = start(project=PYTEST, limits=MUTANTS).commit(subject, {"clamp.py": swap("n, 10", "10, n")})
    proof = repo.proof()
    assert (len(survivors(proof)), proof["mutants"]["caught"]) == (left, 1 - left)


def test_a_survivor_in_a_pinned_path_waits_for_a_person(mutated):
    repo = mutated(UNTESTED, pinned=["*.sh"])
    proof = repo.proof("--strict")
    assert (proof["tier"], proof["pending"], rules(proof, "holds"), proof["exit"]) == (
        "V1",
        ["V2"],
        ["survivor"],
        1,
    )
    assert repo.proof("--allow", "clamp.sh")["tier"] == "V2"


def test_a_pinned_file_that_had_no_mutants_is_noted(mutated):
    proof = mutated(UNTESTED, pinned=["clamp.sh"], limits={"mutant_minutes": 0}).proof()
    assert (proof["tier"], rules(proof, "note")) == ("V2", ["no-canary", "survivor"])


def test_one_flaky_failure_does_not_lift_a_pinned_hold(mutated, pipe):
    pipe.feed("fail", *["pass"] * 50)
    once = f"grep -q double clamp.sh || ! grep -q '< 0' clamp.sh || {{ read turn < {pipe}; [ $turn = pass ]; }}\n"
    repo = mutated(UNTESTED, base={"tests/test_luck.sh": once}, pinned=["clamp.sh"], sandbox=pipe.in_sight)
    assert rules(repo.proof(), "holds") == ["survivor"] and "fail" not in pipe.lines()


def test_a_renamed_file_gets_mutants_only_where_it_changed(start):
    lines = "".join(f"step {number}\n" for number in range(20))
    repo = start({"a.sh": lines, "tests/test_steps.sh": "grep -q 'step 1' [ab].sh\n"}, limits=MUTANTS)
    proof = repo.commit("chore: move", {"a.sh": None, "b.sh": lines + "more\n"}).proof()
    assert survivors(proof) == [("b.sh", 21, "without `more`")] and not proof["mutants"]["caught"]


def test_a_survivor_of_the_focused_tests_is_put_to_the_suite(start):
    base = {
        "clamp.sh": append("\nname() { echo a; }\n"),
        "tests/test_name.sh": '[ "$(name)" = "$(cat name.txt)" ]\n',
    }
    repo = start(base, {"name.txt": "a\n"}, limits=MUTANTS)
    renamed = {"clamp.sh": swap("echo a", "echo b"), "name.txt": "b\n"}
    mutants = repo.commit("fix: low", SHELL.fix, SHELL.test, renamed).proof()["mutants"]
    assert (mutants["caught"], mutants["survived"]) == (3, [])


def test_with_no_time_for_the_suite_a_survivor_is_unconfirmed(mutated):
    slow_on_the_mutant = "grep -q double clamp.sh || ! grep -q '< 0' clamp.sh || sleep 30; "
    gates = {"v1": [slow_on_the_mutant + SHELL.settings["gates"]["v1"][0]]}
    repo = mutated(UNTESTED, gates=gates, limits={"mutant_minutes": 0.05})
    assert [each.get("unconfirmed") for each in repo.proof()["mutants"]["survived"]] == [True]


def test_a_huge_diff_says_how_much_was_not_tried(mutated):
    many = {
        f"part{number}.rb": "".join(f"def f{n}(a)\n  return a > {n}\nend\n" for n in range(40))
        for number in range(60)
    }
    repo = mutated(many, limits={"mutant_minutes": 0.02})
    proof = repo.proof()
    assert proof["tier"] == "V2" and proof["mutants"]["not_tried"] > 50


@pytest.mark.long
def test_a_huge_diff_that_no_test_runs_needs_no_mutants_and_lists_5000_lines(mutated):
    many = {
        f"part{number}.py": "".join(f"def f{n}(a):\n    return a > {n}\n" for n in range(90))
        for number in range(60)
    }
    proof = mutated(many, project=PYTEST).proof()
    assert (proof["tier"], len(proof["not_run"]), proof["mutants"]["not_tried"]) == ("V2", 5000, 0)


def test_an_import_error_is_no_catch_and_a_new_file_gets_its_lines_mutated(start):
    module = {"half.py": "def half(n):\n    n = abs(n)\n    return n // 2\n"}
    test = {"tests/test_half.py": "def test_half():\n    from half import half\n    assert half(4) == 2\n"}
    proof = start(project=PYTEST, limits=MUTANTS).commit("feat: half", module, test).proof()
    assert (proof["mutants"]["not_built"], proof["mutants"]["caught"]) == (1, 1)
    assert survivors(proof) == [("half.py", 2, "without `n = abs(n)`")]


@pytest.mark.sampled
@pytest.mark.parametrize(
    "settings",
    [
        {"setup": [f"{PYTHON} -m compileall -q ."]},
        {
            "setup": ["mkdir built && cp clamp.py built"],
            "env": {"PYTHONSAFEPATH": "1", "PYTHONPATH": "built"},
        },
        {
            "install": ["mkdir built && cp clamp.py built"],
            "env": {"PYTHONSAFEPATH": "1", "PYTHONPATH": "built"},
        },
    ],
    ids=["beside __pycache__", "a copy that setup makes", "a copy that install makes"],
)
def test_an_edit_of_the_same_size_is_what_runs(start, settings):
    base = {
        "clamp.py": "def clamp(n):\n    return min(n, 11)\n",
        "tests/test_clamp.py": swap("15) == 10", "9) == 9"),
    }
    repo = start(base, {".gitignore": append("built/\n")}, project=PYTEST, limits=MUTANTS, **settings)
    test = {"tests/test_clamp.py": append("def test_top():\n    assert clamp(15) == 10\n")}
    mutants = repo.commit("fix: top", {"clamp.py": swap("11", "10")}, test).proof()["mutants"]
    assert (mutants["caught"], mutants["survived"]) == (2, [])


def test_an_editable_install_of_the_checkout_runs_the_mutant(mutated, tmp_path):
    needs.sandbox()
    env = {"PYTHONSAFEPATH": "1", "PYTHONPATH": str(tmp_path / "project")}
    mutants = mutated(project=PYTEST, env=env, sandbox={"mode": "bubblewrap"}).proof()["mutants"]
    assert (mutants["caught"], mutants["survived"]) == (2, [])


def test_make_builds_each_mutant_and_a_failure_with_no_name_is_no_catch(mutated):
    recipe = "test: check\n\t./check\ncheck: clamp.c tests/test_clamp.c\n\tcc -I. -o check $^\n"
    mutants = mutated(project=MAKE, base={"Makefile": recipe}).proof()["mutants"]
    assert (mutants["caught"], mutants["not_built"], mutants["not_tried"]) == (0, 4, 0)
    assert [each["change"] for each in mutants["survived"]] == ["with `>=` in `n > 10`"]


@pytest.mark.long
def test_a_fix_inside_a_pattern_is_undone(mutated):
    base = {"clamp.py": append("\n\ndef name(pattern='[a-z]+'):\n    return pattern\n")}
    proof = mutated({"clamp.py": swap("a-z", "a-z0-9")}, project=PYTEST, base=base).proof()
    assert survivors(proof) == [("clamp.py", 5, "changed back to `def name(pattern='[a-z]+'):`")]


def test_tests_that_need_what_an_earlier_gate_built_do_not_catch_everything(start):
    gates = {"v1": ["mkdir built && cp clamp.sh built", *SHELL.settings["gates"]["v1"]]}
    repo = start({"run.sh": swap("./clamp.sh", "./built/clamp.sh")}, gates=gates, limits=MUTANTS)
    proof = repo.commit("chore: double", UNTESTED).proof()
    assert (proof["mutants"]["caught"], [line for _, line, _ in survivors(proof)]) == (0, [3])


def test_a_file_that_no_test_loads_is_named_once(mutated):
    proof = mutated(
        {"other.sh": "A\nb\nC\n", "scripts/release.sh": "a\n", "tools.in": "a\n"},
        base={"other.sh": "a\nb\nc\n"},
    ).proof()
    assert survivors(proof) == [("other.sh", 1, "with this whole file replaced by rubbish")]


def test_a_test_that_fails_already_catches_nothing(mutated):
    proof = mutated(UNTESTED, base={"tests/test_red.sh": "false\n"}).proof()
    assert (proof["tier"], proof["mutants"]["caught"], len(survivors(proof))) == ("V2", 1, 1)


def test_what_one_mutant_wrote_does_not_reach_the_next(mutated):
    litter = {"tests/test_low.sh": "[ ! -e local_broken ] && expect -1 0 || { touch local_broken; false; }\n"}
    assert [line for _, line, _ in survivors(mutated(UNTESTED, litter).proof())] == [3]


@pytest.mark.long
def test_a_slow_build_that_an_earlier_command_did_for_the_suite_is_no_hang(mutated):
    builds = swap(
        "shift\n", "shift\n[ -e built ] || ! grep -q '< 0' clamp.sh || { sleep 11; mkdir built; }\n"
    )
    assert [line for _, line, _ in survivors(mutated(UNTESTED, base={"run.sh": builds}).proof())] == [3]


@pytest.mark.long
def test_a_mutant_that_hangs_is_caught(start):
    loop = {"clamp.py": swap("    return", "    while n < 0:\n        n += 1\n    return")}
    mutants = start(project=PYTEST, limits=MUTANTS).commit("fix: low", loop, PYTEST.test).proof()["mutants"]
    assert (mutants["caught"], mutants["survived"]) == (4, [])


def test_what_a_program_wrote_gets_none_but_a_new_mark_spares_nothing(mutated):
    mark, old, new = "# Code generated by make. DO NOT EDIT.\n", "a=1\n", "a=2\n"
    base = {
        "gen/.gitattributes": "table.sh linguist-generated\n",
        "gen/table.sh": old,
        "marked.sh": mark + old,
    }
    spared = {
        "gen/table.sh": new,
        "marked.sh": mark + new,
        "new.ts": "/*\n * A licence.\n */\n/** @generated */\nexport const a = 1;\n",
        "bundle.js": "a();" * 500,
        **dict.fromkeys(("ChangeLog", "lib/AUTHORS", "news.txt", "packages.lock.json"), "More.\n"),
    }
    by_hand = {
        "dodges.sh": mark + new,
        "attributed.sh": new,
        "generator.sh": "echo '# DO NOT EDIT'\n",
        "history.sh": new,
    }
    base |= {"dodges.sh": old, "attributed.sh": old}
    attribute = {".gitattributes": "attributed.sh linguist-generated=true\n"}
    proof = mutated(spared, by_hand, attribute, base=base).proof()
    assert {path for path, _, _ in survivors(proof)} == set(by_hand)
