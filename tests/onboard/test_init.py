import json
import subprocess

import pytest
import yaml

from tests.rig import needs

MAKE = {"Makefile": "test:\n\ttrue\n"}
ACTION = "acme/loopbot@" + "a" * 40
PROJECT = '[project]\nname = "x"\n'


def package(lock="", **scripts):
    return {"package.json": json.dumps({"scripts": scripts})} | ({lock: ""} if lock else {})


@pytest.mark.parametrize(
    ("files", "stack", "install", "gate"),
    [
        (
            {"pyproject.toml": PROJECT, "uv.lock": ""},
            "uv",
            "uv pip install pytest",
            "--no-sync python -m pytest",
        ),
        (
            {"pyproject.toml": PROJECT + '[dependency-groups]\ntest = ["pytest"]', "uv.lock": ""},
            "uv",
            "uv sync --locked --group test",
            "{report}",
        ),
        (
            {"pyproject.toml": PROJECT + "optional-dependencies = {dev = [], tests = []}"},
            "pip",
            "['optional-dependencies']['tests']",
            "{report}",
        ),
        (
            {"setup.py": "setup(extras_require={'test': []})", "test.py": ""},
            "pip",
            "[test]",
            "{report} test.py",
        ),
        ({"requirements.txt": "", "requirements-dev.txt": ""}, "pip", "-r requirements-dev.txt", "{report}"),
        (package("package-lock.json", test="vitest"), "npm", "npm ci", "--outputFile.junit={report}"),
        (package("pnpm-lock.yaml", test="tsc && mocha"), "pnpm", "pnpm install", "run test --reporter xunit"),
        (package(test="npm run unit", unit="jest"), "npm", "jest-junit", "{report} npm run unit --"),
        (package(test="ava"), "npm", "--no-package-lock", "npm run test"),
        ({"go.mod": "", "a.go": "", "requirements.txt": ""}, "Go", "go mod download", "./... > {report}"),
        ({"App.csproj": ""}, ".NET", "dotnet restore", "--logger trx --results-directory {report_dir}"),
        ({"Gemfile": "", "spec/a_spec.rb": ""}, "RSpec", "bundle install", "bundle exec rspec"),
        ({"Cargo.toml": "[workspace]"}, "Cargo", "cargo fetch", "--workspace --no-fail-fast > {report}"),
    ],
)
def test_the_stack_shapes_the_settings(folder, files, stack, install, gate):
    folder.commit(files)
    assert f"Stack: {stack}." in folder.init()
    config = folder.config
    assert install in " ".join(config.install)
    assert gate in config.gates.v1[-1]
    assert bool(config.focused) == ("{report" in config.gates.v1[-1])


def test_a_lock_file_that_git_does_not_track_is_not_relied_on(folder):
    folder.commit(package(test="mocha"))
    folder.write({"package-lock.json": "{}"})
    folder.init()
    assert folder.config.install == ("npm install --no-package-lock",)


def test_a_linter_that_rewrites_files_is_no_gate(folder):
    folder.commit(package(test="mocha", lint="eslint --fix .", typecheck="tsc --noEmit"))
    folder.init()
    assert folder.config.gates.v0 == ("npm run typecheck",)


def test_with_no_stack_no_gate_is_made_up(folder):
    assert "under `gates.v1`" in folder.init()
    assert "names no gates" in folder.loopbot("doctor").out


def test_a_new_backlog_is_valid_and_empty(folder):
    folder.commit(MAKE)
    folder.init()
    assert "## NOW" in folder.read(".loop/BACKLOG.md")
    assert folder.loopbot("backlog", "validate").code == 0
    assert json.loads(folder.loopbot("backlog", "list", "--json").out) == []
    assert not (folder.checkout / ".gitignore").exists()


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("@fix_plan.md", "- [ ] Add alpha\n"),
        ("TODO.md", "- [ ] Add alpha\n"),
        ("prd.json", json.dumps({"userStories": [{"id": "US-001", "title": "Add alpha", "passes": False}]})),
    ],
)
def test_an_existing_backlog_is_used(folder, path, text):
    folder.commit(MAKE | {path: text})
    folder.init()
    assert "Add alpha" in folder.loopbot("backlog", "next").out
    assert not (folder.checkout / ".loop/BACKLOG.md").exists()


def test_files_that_only_sound_like_a_backlog_are_passed_over(folder):
    folder.commit(MAKE | {"prd.json": "{", "TODO.md": "Some prose.\n"})
    assert "prd.json is not used" in folder.init()
    assert folder.config.backlog_path == ".loop/BACKLOG.md"


def test_an_agent_folder_keeps_its_files(folder):
    folder.commit(MAKE | {"agent/JOURNAL.md": "", "agent/GOALS.md": "Ours.", "agent/BACKLOG.md": "## NOW\n"})
    folder.init()
    config = folder.config
    assert (config.dir, config.journal, config.backlog_path) == (
        "agent",
        "agent/JOURNAL.md",
        "agent/BACKLOG.md",
    )
    assert folder.read("agent/GOALS.md") == "Ours."
    assert [path.name for path in (folder.checkout / ".loop").iterdir()] == ["config.yml"]


def test_a_second_run_changes_nothing(folder):
    folder.commit(MAKE)
    folder.init("--forge", "github")
    folder.write({".loop/config.yml": "gates: {v1: [mine]}", ".github/workflows/loopbot.yml": "mine"})
    before = folder.contents()
    assert "wrote" not in folder.init("--forge", "github", "--action", ACTION)
    assert folder.contents() == before


@pytest.mark.parametrize(
    ("origin", "files", "written"),
    [
        ("git@github.com:acme/x.git", {".gitlab-ci.yml": ""}, ".github/workflows/loopbot.yml"),
        ("https://gitlab.example.invalid/acme/github", {}, ".gitlab/loopbot.yml"),
        ("ssh://git@example.invalid:22/a/x", {".gitea/workflows/ci.yml": ""}, ".gitea/workflows/loopbot.yml"),
        (
            "https://gitea.example.invalid/a/x",
            {".github/workflows/ci.yml": ""},
            ".github/workflows/loopbot.yml",
        ),
    ],
)
def test_the_forge_is_found(folder, origin, files, written):
    folder.commit(MAKE | files)
    folder.git("remote", "add", "origin", origin)
    assert f"wrote  {written}" in folder.init()


def test_without_a_source_the_placeholder_is_a_step_left(folder, doctor):
    folder.commit(MAKE)
    assert "Replace OWNER/loopbot@COMMIT" in folder.init("--forge", "gitea")
    folder.write({".loop/config.yml": "gates: {v1: [make test]}\nsandbox: {mode: none}"})
    assert doctor(folder)["CI file"]["state"] == "warning"


@pytest.mark.parametrize(
    ("files", "tools"),
    [
        ({"pyproject.toml": PROJECT, "uv.lock": "", ".python-version": "3.12.4\n"}, ("python=3.12", "uv")),
        ({"pyproject.toml": PROJECT + 'requires-python = ">=3.99"'}, ("python=3.99",)),
        (package("pnpm-lock.yaml", test="mocha") | {".nvmrc": "\ufeffv24.1.0\r\n"}, ("nodejs=24", "pnpm=10")),
        (package("bun.lock") | {".tool-versions": "ruby 3.3.1\nnodejs 18.2.0\n"}, ("nodejs=18", "bun")),
        ({"api/go.mod": "module a\ngo 1.22.1\n"}, ("go>=1.22",)),
        ({"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.80"'}, ("rust=1.80",)),
        ({"pom.xml": "", ".java-version": "21"}, ("openjdk=21", "maven")),
        ({"Shop.sln": "", "Shop/Shop.csproj": "<TargetFramework>net8.0</TargetFramework>"}, ("dotnet=8",)),
    ],
)
def test_the_tools_have_the_versions_that_the_project_names(folder, files, tools):
    folder.commit(files).init()
    assert folder.config.tools.wanted == tools


def test_where_it_names_none_they_have_this_machines(folder):
    major = subprocess.check_output(
        [needs.program("node"), "-p", "parseInt(process.versions.node)"], text=True
    )
    folder.commit(package(test="mocha") | {".nvmrc": "lts/*"}).init()
    assert folder.config.tools.wanted == (f"nodejs={major.strip()}",)


def test_the_main_language_comes_first_and_the_last_step_is_the_fix(folder):
    php = {"composer.json": "{}", "app/A.php": "", "app/B.php": "", "tests/ATest.php": ""}
    said = folder.commit(php | package(test="jest") | MAKE).init()
    assert "Stack: Composer, npm." in said and "The gates leave out Make" in said
    assert "Run `loopbot doctor --fix`." in said.splitlines()[-1]


def test_the_workflows_need_no_toolchain_and_pass_actionlint(folder):
    folder.commit(package("yarn.lock", test="mocha") | {".npmrc": "_authToken=${NPM_TOKEN}"})
    assert "Replace" not in folder.init("--forge", "github", "--action", ACTION)
    steps = yaml.safe_load(folder.read(".github/workflows/loopbot.yml"))["jobs"]["loopbot"]["steps"]
    assert [step["uses"] for step in steps[1:]] == [ACTION]
    linted = subprocess.run(
        [needs.program("actionlint")], cwd=folder.checkout, capture_output=True, text=True
    )
    assert linted.returncode == 0, linted.stdout


def test_gitlab_includes_the_job(folder):
    folder.commit({"go.mod": ""})
    assert "Replace" not in folder.init("--forge", "gitlab", "--package", "loopbot @ file:///wheel")
    (include,) = yaml.safe_load(folder.read(".gitlab-ci.yml"))["include"]
    assert include["inputs"] == {"package": "loopbot @ file:///wheel"}
    assert "loopbot" in list(yaml.safe_load_all(folder.read(include["local"])))[-1]


def test_an_existing_gitlab_pipeline_is_left_to_its_owner(folder):
    folder.commit(MAKE | {".gitlab-ci.yml": "job: {script: make}\n"})
    assert "- local: .gitlab/loopbot.yml" in folder.init()
    assert folder.read(".gitlab-ci.yml") == "job: {script: make}\n"


@pytest.mark.parametrize(
    ("files", "arguments", "complaint"),
    [
        ({"package.json": "{"}, (), "package.json cannot be read"),
        ({"pyproject.toml": "project = 1"}, (), "pyproject.toml cannot be read"),
        (MAKE, ("--forge", "github", "--action", "a/b@c\nrun: x"), "OWNER/REPO@COMMIT"),
        (MAKE, ("--forge", "github", "--package", "x"), "--package for GitLab"),
    ],
)
def test_bad_input_writes_nothing(folder, files, arguments, complaint):
    folder.commit(files)
    before = folder.contents()
    ran = folder.loopbot("init", *arguments)
    assert (ran.code, folder.contents()) == (2, before)
    assert complaint in ran.err


def test_nothing_is_written_through_a_link_that_leaves_the_repository(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (folder.checkout / ".loop").symlink_to(tmp_path / "elsewhere")
    assert "leaves the repository" in folder.loopbot("init").err
    assert not list((tmp_path / "elsewhere").iterdir())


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


def test_an_old_lock_file_is_installed_by_the_pnpm_that_wrote_it(folder):
    folder.commit(package(test="mocha") | {"pnpm-lock.yaml": "lockfileVersion: '6.0'\n"}).init()
    assert folder.config.install == ("npx -y pnpm@8 install --frozen-lockfile",)
