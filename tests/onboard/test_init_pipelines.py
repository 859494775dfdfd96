import json

import pytest
import yaml

WORKFLOW = ".github/workflows/ci.yml"
PYPROJECT = """\
[project]
name = "x"
optional-dependencies = {pg = [], docs = []}
[dependency-groups]
check = ["pytest", "ruff"]
"""
UV = {"pyproject.toml": PYPROJECT, "uv.lock": "", "tests/unit/test_a.py": "", "src/a.py": ""}
PYTEST = "python -m pytest -q --junitxml={report}"
URL = "postgresql+psycopg://postgres:pw@{}:5432/postgres"

GITHUB = f"""\
on: [push]
env: {{MODE: test}}
jobs:
  test:
    services:
      postgres: {{image: "postgres:${{{{ matrix.pg }}}}", env: {{POSTGRES_DB: shop}}}}
      cache: {{image: "redis:7"}}
    steps:
      - run: uv run alembic upgrade head
      - run: uv run pytest
        env:
          DATABASE_URL: {URL.format("postgres")}
          REDIS_HOST: cache
          API_KEY: ${{{{ secrets.API_KEY }}}}
"""
GITLAB = f"""\
variables: {{MODE: test, POSTGRES_DB: shop, API_KEY: $VAULT_KEY}}
.base: &base
  services: ["postgres:16", {{name: "redis:7", alias: cache}}]
.database:
  <<: *base
  variables: {{DATABASE_URL: "{URL.format("postgres")}", REDIS_HOST: cache}}
test:
  extends: .database
  before_script: [!reference [.other, script], alembic upgrade head]
  script: [pytest]
"""


def steps(*commands):
    return {WORKFLOW: yaml.safe_dump({"jobs": {"test": {"steps": [{"run": each} for each in commands]}}})}


@pytest.mark.parametrize(
    "files",
    [{WORKFLOW: GITHUB}, {WORKFLOW: "\ufeff" + GITHUB.replace("\n", "\r\n")}, {".gitlab-ci.yml": GITLAB}],
)
def test_services_variables_and_migrations_come_from_ci(folder, files):
    folder.commit(UV | files)
    assert "`env` leaves out API_KEY" in folder.init()
    config = folder.config
    assert list(config.services) == ["postgres", "redis"]
    assert config.env == {
        "MODE": "test",
        "POSTGRES_DB": "shop",
        "DATABASE_URL": URL.format("127.0.0.1"),
        "REDIS_HOST": "127.0.0.1",
    }
    gate = f"uv run --no-sync alembic upgrade head && uv run --no-sync {PYTEST}"
    assert (config.gates.v1, config.focused) == ((gate,), gate + " {tests}")
    job = ".github/workflows/loopbot.yml" if WORKFLOW in files else ".gitlab/loopbot.yml"
    assert "install -qq -y postgresql redis-server" in folder.read(job)


COMPOSE = """\
services:
  db: {image: postgres, ports: ["${PORT:-5433}:5432"], environment: [POSTGRES_USER=me]}
  search: {image: elasticsearch}
"""


@pytest.mark.parametrize(
    ("ci", "env", "has_a_note"),
    [
        ({}, {"POSTGRES_USER": "me", "PGPORT": "5433"}, True),
        (steps("docker compose up -d db", "pytest"), {"POSTGRES_USER": "me", "PGPORT": "5433"}, False),
        (steps("pytest"), {}, False),
    ],
)
def test_the_compose_file_counts_unless_ci_tests_without_it(folder, ci, env, has_a_note):
    folder.commit(UV | ci | {"compose.yml": COMPOSE})
    assert ("under `services`, with `run`" in folder.init()) == has_a_note
    assert (folder.config.env, list(folder.config.services)) == (env, ["postgres"] if env else [])


@pytest.mark.parametrize(
    ("files", "install", "v0", "v1"),
    [
        (
            UV
            | steps(
                "uv sync --group check --extra pg",
                "uv run ruff check src tests\nuv run ruff format .\nuv run ruff check --fix .",
                "uv run pytest -x --cov src -m 'not slow' tests/unit",
            ),
            "uv sync --locked --group check --extra pg --no-install-workspace",
            "uv run --no-sync ruff check src tests",
            f"uv run --no-sync {PYTEST} -m 'not slow' tests/unit",
        ),
        (
            {"pyproject.toml": PYPROJECT, "tests/test_a.py": "", "Makefile": "lint:\n\t@flake8 tests\n"}
            | steps(
                "python -m pip install -U pip '.[pg]' flake8==7.1",
                "make lint",
                "coverage run -m pytest tests/",
            ),
            ".venv/bin/pip install -q flake8==7.1 pytest -r .venv/needs.txt",
            ".venv/bin/flake8 tests",
            f".venv/bin/{PYTEST} tests",
        ),
        (
            {
                "pyproject.toml": '[tool.poetry.group.qa]\noptional = true\ndependencies = {pytest = "*", mypy = "*"}'
            }
            | steps("poetry install --with qa", "poetry run mypy src", "poetry run pytest"),
            "poetry install --no-root --with qa",
            "poetry run mypy src",
            f"poetry run {PYTEST}",
        ),
        (
            {"Cargo.toml": "", "Cargo.lock": ""}
            | steps("cargo clippy -- -D warnings", "cargo test --all-features"),
            "cargo fetch --locked",
            "cargo clippy -- -D warnings",
            "cargo test --all-features --no-fail-fast > {report}",
        ),
    ],
)
def test_the_project_keeps_its_own_commands(folder, files, install, v0, v1):
    folder.commit(files)
    folder.init()
    config = folder.config
    assert (config.install[-1], config.gates.v0, config.gates.v1) == (install, (v0,), (v1,))


@pytest.mark.parametrize("path", [WORKFLOW, ".gitlab-ci.yml", "compose.yml"])
@pytest.mark.parametrize(
    ("text", "is_skipped"),
    [
        ("a: [", True),
        ("a: &a [*a]", True),
        ("\0", True),
        ("services: !override {}", True),
        ("- 1", False),
        (
            "{jobs: {a: 1, b: {steps: [1, {run: [2]}], services: {c: }}}, services: {d: }, e: {script: , extends: e}}",
            False,
        ),
    ],
)
def test_odd_yaml_never_stops_init(folder, path, text, is_skipped):
    folder.commit(UV | {path: text})
    assert ("was skipped" in folder.init()) == is_skipped
    assert folder.config.gates.v1


@pytest.mark.parametrize("value", ["", "a: b", "null", "ends:", "# x", "'q'", "é 😀", "[1]"])
def test_any_plain_value_reads_back(folder, value):
    job = {"env": {"VALUE": value, "PATH": "/x", "not-a-name": "1"}, "steps": [{"run": "pytest"}]}
    folder.commit(UV | {WORKFLOW: yaml.safe_dump({"jobs": {"test": job}})})
    folder.init()
    assert folder.config.env == {"VALUE": value}


@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_a_registry_token_goes_from_the_secrets_to_the_install(folder, forge):
    package = json.dumps({"scripts": {"test": "ava"}})
    folder.commit(
        {"package.json": package, "yarn.lock": "", ".npmrc": "//npm.invalid/:_authToken=${NPM_TOKEN}"}
    )
    assert "Export NPM_TOKEN for `install`" in folder.init("--forge", forge)
    assert (folder.config.install_env, folder.config.gates.v1) == (
        ("NPM_TOKEN",),
        ("NPM_TOKEN= yarn run test",),
    )
    job = yaml.safe_load(folder.read(f".{forge}/workflows/loopbot.yml"))["jobs"]["loopbot"]
    (step,) = (step for step in job["steps"] if "loopbot" in step.get("uses", ""))
    assert step["env"]["NPM_TOKEN"] == "${{ secrets.NPM_TOKEN }}"


@pytest.mark.parametrize(("forge", "job"), [("github", ".github/workflows"), ("gitlab", ".gitlab")])
def test_ci_installs_the_pinned_rust(folder, forge, job):
    folder.commit({"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.80"'})
    folder.init("--forge", forge)
    assert "rustup toolchain install" in str(list(yaml.safe_load_all(folder.read(f"{job}/loopbot.yml"))))


CIRCLECI = """\
executors:
  python:
    docker:
      - image: python:<< parameters.version >>
      - {image: "postgres:<< parameters.pg >>", environment: {POSTGRES_DB: shop}}
commands:
  check: {steps: [{run: {command: pytest tests/unit, environment: {MODE: test}}}]}
jobs:
  test: {executor: {name: python}, steps: [checkout, {run: "pip install .[pg]"}, check]}
"""
MATRIX = """\
jobs:
  test:
    strategy: {matrix: {include: [{extra: pg, command: pytest tests/unit}, {extra: docs, command: "false"}]}}
    services: {db: {image: postgres, env: {POSTGRES_DB: shop}}}
    env: {MODE: test}
    steps: [{run: "pip install .[${{ matrix.extra }}]"}, {run: "${{ matrix.command }}"}]
  other:
    services: {db: {image: mysql}}
    steps: [{run: pytest}]
"""
BY_TOX = "jobs: {test: {services: {db: {image: postgres, env: {POSTGRES_DB: shop}}}, steps: [{run: tox}]}}"
TOX = """\
[testenv]
extras = pg
deps =
    old: django<3
setenv =
    MODE = test
commands = {envpython} -m pytest {posargs:tests/unit}
"""


@pytest.mark.parametrize(
    "files",
    [{".circleci/config.yml": CIRCLECI}, {WORKFLOW: MATRIX}, {WORKFLOW: BY_TOX, "tox.ini": TOX}],
    ids=["CircleCI", "a matrix", "tox"],
)
def test_a_job_is_followed_to_what_it_really_runs(folder, files):
    folder.commit({"pyproject.toml": PYPROJECT, "tests/unit/test_a.py": ""} | files)
    assert "not built in" not in folder.init()
    config = folder.config
    assert (list(config.services), config.env) == (["postgres"], {"POSTGRES_DB": "shop", "MODE": "test"})
    assert "['pg']" in config.install[-2]
    assert config.gates.v1 == (f".venv/bin/{PYTEST} tests/unit",)


def test_a_job_that_runs_unittest_still_says_what_to_install(folder):
    job = steps("pip install -e .[pg]", "python -m coverage run -m unittest")
    folder.commit({"pyproject.toml": PYPROJECT, "tests/test_a.py": ""} | job)
    folder.init()
    assert "['pg']" in folder.config.install[-2]


def test_a_check_that_downloads_or_judges_commits_is_no_gate(folder):
    scripts = {"lint": "eslint .", "lint:log": "commitlint", "types:old": "npx -p typescript@4 tsc"}
    job = steps(*(f"npm run {name}" for name in scripts))
    folder.commit({"package.json": json.dumps({"scripts": scripts})} | job)
    folder.init()
    assert folder.config.gates.v0 == ("npm run lint",)


@pytest.mark.parametrize(
    ("step", "service", "env"),
    [
        ({"uses": "someone/redis-github-action@v1", "with": {"redis-port": 6380}}, "redis", {"REDIS_PORT": "6380"}),
        ({"uses": "someone/setup-postgres@v1", "with": {"database": "shop"}}, "postgres", {"POSTGRES_DB": "shop"}),
        ({"run": "docker run -d -e POSTGRES_DB=shop postgres:16"}, "postgres", {"POSTGRES_DB": "shop"}),
        ({"run": "sudo systemctl start postgresql\ncreatedb -U postgres shop"}, "postgres", {"POSTGRES_DB": "shop"}),
        ({"run": "sudo service postgresql start; psql -c 'CREATE USER app'"}, "postgres", {"POSTGRES_USER": "app"}),
        ({"run": "sudo apt-get install -y redis-server"}, "redis", {}),
    ],
)  # fmt: skip
def test_a_database_that_a_step_starts_is_a_service(folder, step, service, env):
    folder.commit(UV | {WORKFLOW: yaml.safe_dump({"jobs": {"test": {"steps": [step, {"run": "pytest"}]}}})})
    folder.init()
    assert (list(folder.config.services), folder.config.env) == ([service], env)


def test_a_check_that_the_test_script_calls_runs_once(folder):
    folder.commit(
        {"package.json": json.dumps({"scripts": {"lint": "eslint .", "test": "npm run lint && ava"}})}
    )
    folder.init()
    assert (folder.config.gates.v0, folder.config.gates.v1) == (("npm run lint",), ("npx ava",))


def test_prettier_is_told_once_to_leave_loopbots_files_alone(folder):
    folder.commit({"package.json": '{"scripts": {"lint": "prettier --check ."}}', ".prettierignore": "dist"})
    assert "added to .prettierignore" in folder.init("--forge", "github")
    folder.init("--forge", "github")
    workflows = ["/.github/workflows/loopbot.yml", "/.github/workflows/loopbot-verify.yml"]
    assert folder.read(".prettierignore").splitlines() == [
        "dist",
        "# loopbot writes these",
        "/.loop/",
        *workflows,
    ]


@pytest.mark.parametrize("test", ["run -p lint unit", "concurrently npm:unit", "c8 --100 -- npm run unit"])
def test_the_runner_is_found_behind_another_program(folder, test):
    folder.commit({"package.json": json.dumps({"scripts": {"test": test, "unit": "vitest run"}})})
    folder.init()
    (gate,) = folder.config.gates.v1
    assert gate.startswith("npm run unit -- --reporter")


def test_a_step_may_pass_on_a_variable_of_its_workflow(folder):
    job = {"steps": [{"run": "pytest", "env": {"MODE": "${{ env.MODE }}"}}]}
    folder.commit(UV | {WORKFLOW: yaml.safe_dump({"env": {"MODE": "test"}, "jobs": {"test": job}})})
    folder.init()
    assert folder.config.env == {"MODE": "test"}


PIP = {"pyproject.toml": '[project]\nname = "x"\n', "tests/test_a.py": ""}


@pytest.mark.parametrize(
    ("command", "path", "text"),
    [
        ("tox", "setup.cfg", "[testenv]\ndeps = lz4>=1\ncommands = pytest"),
        (
            "tox -e py",
            "tox.toml",
            '[env_run_base]\ndeps = ["lz4>=1"]\ncommands = [["pytest", {replace = "posargs"}]]',
        ),
        (
            "nox -s tests",
            "noxfile.py",
            'def tests(session):\n    session.install("lz4>=1", env={"CC": "cc"})\n    session.run("pytest")\n',
        ),
        ("hatch run test", "hatch.toml", '[envs.default]\ndependencies = ["lz4>=1"]'),
        ("pip install 'lz4>=1'; python runtests.py", "runtests.py", ""),
        ("pip install 'lz4>=1'; `which django-admin` test", "README.md", ""),
        ("scripts/test", "scripts/test", "#!/bin/sh\n${PREFIX}pip install 'lz4>=1'\n${PREFIX}pytest"),
    ],
)
def test_what_the_tests_need_is_found_whatever_runs_them(folder, command, path, text):
    folder.commit(PIP | steps(command) | {path: text}).init()
    assert "-q 'lz4>=1' pytest" in folder.config.install[-1]


def test_plugins_and_djangos_settings_come_from_where_they_are_used(folder):
    settings = {"pytest.ini": "[pytest]\naddopts = --cov=x -rxX\n"}
    folder.commit(PIP | settings | steps("django-admin test --settings=tests.site")).init()
    assert folder.config.install[-1].endswith("pytest-django pytest-cov")
    assert folder.config.gates.v1[0].endswith("--ds=tests.site -o 'python_files=test*.py'")


@pytest.mark.parametrize(
    "files",
    [
        {WORKFLOW: "jobs: {a: {steps: [{run: mypy src, continue-on-error: true}]}}"},
        {WORKFLOW: "jobs: {a: {continue-on-error: true, steps: [{run: mypy src}]}}"},
        {".gitlab-ci.yml": "a: {script: [mypy src], allow_failure: true}"},
        steps("mypy src && echo good || true"),
    ],
)
def test_a_check_that_ci_lets_fail_is_no_gate(folder, files):
    folder.commit(PIP | files).init()
    assert folder.config.gates.v0 == ()


def test_a_composite_action_and_a_package_script_may_start_the_database(folder):
    files = {
        WORKFLOW: "jobs: {test: {steps: [{uses: ./.github/start}, {run: npm test}]}}",
        ".github/start/action.yml": "runs: {using: composite, steps: [{run: npm run up}]}",
        "package.json": json.dumps({"scripts": {"up": "docker compose up -d", "test": "mocha"}}),
        "compose.yaml": "services: {cache: {image: redis}}",
    }
    folder.commit(files).init()
    assert list(folder.config.services) == ["redis"]


def test_the_same_tests_with_other_variables_add_none(folder):
    jobs = "jobs: {a: {steps: [{run: pytest}]}, b: {env: {SCHEMA: other}, steps: [{run: pytest}]}}"
    folder.commit(PIP | {WORKFLOW: jobs}).init()
    assert folder.config.env == {}


@pytest.mark.parametrize(
    ("in_ci", "setup", "v1"),
    [
        (["npm test"], (), "{ createdb shop || true; } && npx mocha --"),
        (["npx mocha --exit"], (), "npx mocha --exit --"),
        (["npm run build", "npm run test:node"], ("npm run build",), "npm run test:node -- --"),
    ],
)
def test_ci_says_how_a_suite_is_run_and_whether_it_is_built_first(folder, in_ci, setup, v1):
    scripts = {
        "test": "createdb shop || true && mocha && npm run test:browser",
        "test:node": "mocha node",
        "test:browser": "node browser.js",
        "build": "tsc",
    }
    folder.commit(steps(*in_ci) | {"package.json": json.dumps({"scripts": scripts})}).init()
    (gate,) = folder.config.gates.v1
    assert (folder.config.setup, gate.partition("reporter")[0]) == (setup, v1)


def test_a_list_that_has_the_project_itself_is_installed_before_the_editable_one(folder):
    folder.commit(PIP | {"test-requirements.txt": "x @ file:.#egg=x\n"}).init()
    assert folder.config.install[-1].endswith("-r test-requirements.txt pytest")
    assert (folder.config.install_from, folder.config.setup) == ((), (".venv/bin/pip install -q -e .",))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements/linting.txt", "ruff==0.3.4\n"),
        (
            ".pre-commit-config.yaml",
            "repos:\n- repo: https://example.invalid/ruff-pre-commit\n  rev: 'v0.3.4'\n",
        ),
    ],
)
def test_a_linter_that_init_adds_has_the_version_that_the_project_pins(folder, path, text):
    folder.commit(PIP | {"Makefile": "lint:\n\truff check src\n", path: text}).init()
    assert folder.config.install[-1].endswith(" ruff==0.3.4")


@pytest.mark.parametrize(
    ("command", "path", "text"),
    [
        ("tox", "tox.toml", '[env_run_base]\ncommands = [["pytest", "-m", "not slow"]]'),
        ("nox", "noxfile.py", 'def test(s):\n    s.run("pytest", "-m", "not slow", *s.posargs)'),
        ("hatch run test", "hatch.toml", "[envs.default.scripts]\ntest = \"pytest -m 'not slow' {args}\""),
    ],
)
def test_their_choice_of_tests_is_kept(folder, command, path, text):
    folder.commit(PIP | steps(command) | {path: text}).init()
    assert folder.config.gates.v1[0].endswith(" -m 'not slow'")


def test_tests_that_load_dist_have_it_built(folder):
    manifest = json.dumps({"main": "src/a.js", "scripts": {"test": "vitest", "build": "tsup"}})
    folder.commit(
        {"package.json": manifest, "src/a.js": "", "tests/a.test.js": 'import a from "../dist";'}
    ).init()
    assert folder.config.setup == ("npm run build",)


def test_unittest_files_with_any_name_are_found(folder):
    folder.commit(
        {"setup.py": "", "x/tests/cache.py": "class A(TestCase):\n    def test_a(self): ...\n"}
    ).init()
    assert folder.config.gates.v1[0].endswith("-o 'python_files=[a-z]*.py' x/tests")


def test_uv_may_have_no_default_group(folder):
    pyproject = PYPROJECT.replace("check", "dev") + "[tool.uv]\ndefault-groups = []\n"
    folder.commit(UV | {"pyproject.toml": pyproject}).init()
    assert folder.config.install == ("uv sync --locked --group dev --no-install-workspace",)


def test_the_linter_of_a_workspaces_site_is_no_gate_unless_ci_runs_it(folder):
    member = json.dumps({"scripts": {"lint": "eslint", "test": "mocha"}})
    files = {"docs/package.json": member, "core/package.json": member}
    folder.commit(files | {"package.json": json.dumps({"workspaces": ["*"]})}).init()
    assert [name for name, package in folder.config.packages.items() if package.gates.v0] == ["core"]


@pytest.mark.parametrize(
    ("in_ci", "own"), [("npm run lint:all", ()), ("npm run lint --workspaces", ("npm run lint",))]
)
def test_a_package_is_not_checked_where_ci_checks_from_the_root_alone(folder, in_ci, own):
    root = json.dumps({"workspaces": ["*"], "scripts": {"lint:all": "biome lint"}})
    member = json.dumps({"scripts": {"lint": "tslint", "test": "mocha"}})
    folder.commit(steps(in_ci) | {"package.json": root, "core/package.json": member}).init()
    assert folder.config.packages["core"].gates.v0 == own


def test_a_value_that_a_command_computes_is_not_copied(folder):
    folder.commit(UV | steps("CA=`python3 -m certs` MODE=t uv run pytest tests/unit")).init()
    assert folder.config.env == {"MODE": "t"} and folder.config.gates.v1[0].endswith("tests/unit")


def test_nox_may_set_variables(folder):
    noxfile = "def tests(session):\n    session.run('pytest', env={'MODE': 't', 'B': b()})\n"
    assert folder.commit(UV | steps("nox") | {"noxfile.py": noxfile}).init() and folder.config.env == {
        "MODE": "t"
    }


def test_a_reusable_django_app_has_its_project_in_a_folder(folder):
    script = {"demo/manage.py": "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'demo.settings')"}
    folder.commit(UV | script | steps("uv run manage.py test --exclude-tag slow")).init()
    assert (
        "--ds=demo.settings -o 'python_files=test*.py' -o pythonpath=demo -m 'not slow'"
        in folder.config.gates.v1[0]
    )


@pytest.mark.parametrize(("locked", "option"), [("1.1", "--locked"), ("1.0", "--frozen")])
def test_a_lock_file_may_lag_the_projects_own_version(folder, locked, option):
    pyproject = PYPROJECT.replace('"x"', '"x"\nversion = "1.1"')
    folder.commit(UV | {"pyproject.toml": pyproject, "uv.lock": f'name = "x"\nversion = "{locked}"\n'}).init()
    assert folder.config.install[0].startswith(f"uv sync {option}")


def test_what_ci_generates_ahead_of_the_tests_is_setup(folder):
    manifest = json.dumps({"scripts": {"test": "vitest", "codegen": "x", "gen:docs": "y"}})
    folder.commit(
        steps("npm run codegen", "npm test", "npm run gen:docs") | {"package.json": manifest}
    ).init()
    assert folder.config.setup == ("npm run codegen",)


def test_djangos_lone_tests_py_is_found_without_importing_its_neighbours(folder):
    files = {path: text for path, text in UV.items() if "test" not in path}
    files |= {"tests/tests.py": "def test_a(): pass", "tests/other_settings.py": "DATABASES = {}"}
    folder.commit(files | steps("uv run django-admin test --settings=tests.settings")).init()
    assert folder.config.gates.v1[0].endswith("--ds=tests.settings -o 'python_files=test*.py'")
