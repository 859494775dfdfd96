"""Finding the forge. Nothing here makes a request."""

import subprocess
import sys

import pytest

from loopbot.core.errors import UsageError
from loopbot.forge.locate import locate, locate_for
from loopbot.forge.protocol import Connection
from loopbot.git.checkout import Checkout
from loopbot.system.shipped import shipped

TOKEN = "dummy-token"
GITHUB_API = "https://api.github.com"
GITHUB_ORIGIN = "git@github.com:acme/app.git"
GITHUB_CI = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_API_URL": GITHUB_API,
    "GITHUB_SERVER_URL": "https://github.com",
    "GITHUB_REPOSITORY": "acme/app",
    "GITHUB_WORKFLOW_REF": "acme/app/.github/workflows/loopbot.yml@refs/heads/release/2.x",
}
GITEA_CI = {
    "GITEA_ACTIONS": "true",
    "GITHUB_ACTIONS": "true",
    "GITHUB_API_URL": "https://code.test/api/v1",
    "GITHUB_SERVER_URL": "https://code.test",
    "GITHUB_REPOSITORY": "acme/app",
}
GITLAB_CI = {
    "GITLAB_CI": "true",
    "CI_API_V4_URL": "https://code.test/lab/api/v4",
    "CI_PROJECT_PATH": "acme/web/app",
    "CI_JOB_TOKEN": "dummy-job-token",
}


def at(name, api_url, repo="acme/app", **rest):
    return name, Connection(api_url=api_url, repo=repo, token=TOKEN, **rest)


@pytest.mark.parametrize(
    "env, expected",
    [
        ({**GITHUB_CI, "GITHUB_TOKEN": TOKEN}, at("github", GITHUB_API, workflow="loopbot.yml")),
        (
            {
                **GITHUB_CI,
                "GITHUB_API_URL": "https://code.test/api/v3",
                "GH_TOKEN": TOKEN,
                "LOOPBOT_TOKEN": " ",
            },
            at("github", "https://code.test/api/v3", workflow="loopbot.yml"),
        ),
        (
            {**GITEA_CI, "GITHUB_TOKEN": "dummy-job-token", "LOOPBOT_TOKEN": f"{TOKEN}\n"},
            at("gitea", "https://code.test/api/v1"),
        ),
        (
            {**GITEA_CI, "LOOPBOT_API_URL": "https://code.test:3000/", "GITEA_TOKEN": TOKEN},
            at("gitea", "https://code.test:3000/api/v1"),
        ),
        (
            {**GITLAB_CI, "GITLAB_TOKEN": TOKEN},
            at("gitlab", "https://code.test/lab/api/v4", "acme/web/app", workflow=".gitlab-ci.yml"),
        ),
        (
            {**GITLAB_CI, "CI_CONFIG_PATH": "ci/main.yml", "LOOPBOT_TOKEN": TOKEN, "LOOPBOT_FORGE": ""},
            at("gitlab", "https://code.test/lab/api/v4", "acme/web/app", workflow="ci/main.yml"),
        ),
    ],
)
def test_ci_says_where_the_forge_is_whatever_the_origin(env, expected):
    assert locate("auto", env, "https://gitlab.com/other/thing.git") == expected


def test_loopbots_own_variables_override_cis():
    own = {
        "FORGE": "Gitea",
        "API_URL": "https://code.test",
        "REPO": "a/b",
        "LOGIN": "bot",
        "WORKFLOW": "w.yml",
    }
    env = {**GITHUB_CI, "LOOPBOT_TOKEN": TOKEN, **{f"LOOPBOT_{name}": value for name, value in own.items()}}
    expected = at("gitea", "https://code.test/api/v1", "a/b", login="bot", workflow="w.yml")
    assert locate("auto", env, GITHUB_ORIGIN) == expected


@pytest.mark.parametrize(
    "origin, env, expected",
    [
        (GITHUB_ORIGIN, {"GH_TOKEN": TOKEN}, at("github", GITHUB_API)),
        ("https://me:dummy@GitHub.com/acme/app/", {"GITHUB_TOKEN": TOKEN}, at("github", GITHUB_API)),
        ("ssh://git@ssh.github.com:443/acme/app.git", {"LOOPBOT_TOKEN": TOKEN}, at("github", GITHUB_API)),
        (
            "git@code.test:acme/app.git",
            {"GH_HOST": "code.test", "GH_TOKEN": TOKEN},
            at("github", "https://code.test/api/v3"),
        ),
        (
            "gitlab.com:acme/web/app.git",
            {"GITLAB_TOKEN": TOKEN, "GITHUB_TOKEN": "dummy-other"},
            at("gitlab", "https://gitlab.com/api/v4", "acme/web/app"),
        ),
        (
            "ssh://git@gitlab.code.test:2222/acme/app.git",
            {"GITLAB_TOKEN": TOKEN},
            at("gitlab", "https://gitlab.code.test/api/v4"),
        ),
        (
            "https://code.test/lab/acme/web/app.git",
            {"LOOPBOT_API_URL": "https://code.test/lab/api/v4", "GITLAB_TOKEN": TOKEN},
            at("gitlab", "https://code.test/lab/api/v4", "acme/web/app"),
        ),
        (
            "http://me:dummy@code.test:3000/tea/acme/app.git",
            {"LOOPBOT_FORGE": "gitea", "GITEA_TOKEN": TOKEN},
            at("gitea", "http://code.test:3000/tea/api/v1"),
        ),
    ],
)
def test_outside_ci_the_origin_and_a_token_say_it(origin, env, expected):
    assert locate("auto", env, origin) == expected


@pytest.mark.parametrize(
    "name, env, origin",
    [
        ("auto", {}, None),
        ("auto", {"CI": "false", "GITHUB_TOKEN": ""}, GITHUB_ORIGIN),
        ("auto", {"LOOPBOT_TOKEN": TOKEN}, "/srv/git/app.git"),
        ("auto", {"LOOPBOT_TOKEN": TOKEN}, "file:///srv/git/app.git"),
        ("auto", {"LOOPBOT_TOKEN": TOKEN}, "C:/git/app.git"),
        ("auto", {}, "https://[broken/acme/app"),
        ("auto", {**GITHUB_CI, "LOOPBOT_FORGE": "local"}, GITHUB_ORIGIN),
        ("local", {**GITHUB_CI, "LOOPBOT_FORGE": "github", "LOOPBOT_TOKEN": TOKEN}, GITHUB_ORIGIN),
    ],
)
def test_the_forge_is_local_when_asked_for_or_when_nothing_says_otherwise(name, env, origin):
    assert locate(name, env, origin) is None


@pytest.mark.parametrize(
    "env, origin",
    [
        ({"GITHUB_TOKEN": TOKEN}, "https://gitlab.com/acme/app.git"),
        ({"GITHUB_TOKEN": TOKEN}, "https://code.test/acme/app.git"),
        ({"GITHUB_TOKEN": TOKEN}, "https://github.com.code.test/acme/app.git"),
        ({"GITHUB_TOKEN": TOKEN}, "https://github.com@code.test/acme/app.git"),
        ({"GH_TOKEN": TOKEN, "GH_HOST": "code.test"}, GITHUB_ORIGIN),
        ({"GITLAB_TOKEN": TOKEN, "GITEA_TOKEN": TOKEN}, GITHUB_ORIGIN),
        ({"GITLAB_TOKEN": TOKEN, "GITLAB_HOST": "https://code.test"}, "git@gitlab.com:acme/app.git"),
    ],
)
def test_a_token_for_another_host_is_left_alone(env, origin):
    assert locate("auto", env, origin) is None


@pytest.mark.parametrize(
    "env, origin, remedy",
    [
        (GITHUB_CI, GITHUB_ORIGIN, "No token for github.com. Set LOOPBOT_TOKEN"),
        (GITLAB_CI, None, "access token .* api and write_repository .*CI_JOB_TOKEN"),
        ({**GITLAB_CI, "LOOPBOT_TOKEN": GITLAB_CI["CI_JOB_TOKEN"]}, None, "job's own token"),
        ({**GITEA_CI, "GITHUB_TOKEN": TOKEN}, None, "a bot account's token"),
        (
            {**GITHUB_CI, "GITHUB_TOKEN": TOKEN, "LOOPBOT_API_URL": "https://code.test"},
            None,
            "No token for code",
        ),
        ({"CI": "true"}, GITHUB_ORIGIN, "Set LOOPBOT_TOKEN"),
        ({"CI": "true"}, None, "Set LOOPBOT_FORGE"),
        ({"LOOPBOT_FORGE": "github"}, GITHUB_ORIGIN, "Set LOOPBOT_TOKEN"),
        ({"LOOPBOT_FORGE": "bitbucket"}, None, "Unknown forge 'bitbucket'"),
        ({"GITEA_TOKEN": TOKEN}, "https://code.test/acme/app.git", "Set LOOPBOT_FORGE"),
        ({"LOOPBOT_FORGE": "gitlab", "LOOPBOT_TOKEN": TOKEN}, GITHUB_ORIGIN, "Set LOOPBOT_API_URL"),
        ({"LOOPBOT_API_URL": f"https://me:{TOKEN}@code.test/api/v1"}, None, "Set LOOPBOT_API_URL"),
        ({"LOOPBOT_API_URL": "code.test/api/v1", "LOOPBOT_TOKEN": TOKEN}, None, "Set LOOPBOT_API_URL"),
        ({"LOOPBOT_API_URL": "https://code.test/api/v1", "LOOPBOT_TOKEN": TOKEN}, None, "Set LOOPBOT_REPO"),
        ({"LOOPBOT_TOKEN": f"glpat-{TOKEN}"}, GITHUB_ORIGIN, "is a gitlab token"),
        ({"GH_TOKEN": f"{TOKEN}\n{TOKEN}"}, GITHUB_ORIGIN, "GH_TOKEN holds spaces"),
    ],
)
def test_what_is_missing_is_said_in_one_line_without_the_token(env, origin, remedy):
    with pytest.raises(UsageError, match=remedy) as raised:
        locate("auto", env, origin)
    assert "\n" not in str(raised.value)
    assert "dummy" not in str(raised.value)
    for sentence in (raised.value.reason, raised.value.remedy):
        assert sentence[0].isupper() and sentence.endswith(".")


@pytest.mark.parametrize("name, loaded", [("gitea", []), ("github", ["github"]), ("gitlab", ["gitlab"])])
def test_connect_loads_one_client_library_and_opens_no_socket(name, loaded):
    script = f"""
import sys
from loopbot.forge.locate import connect
from loopbot.forge.protocol import Connection
from loopbot.git.checkout import Checkout
from loopbot.system.shipped import shipped

sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
forge = connect({name!r}, Connection(api_url="https://code.test/api", repo="acme/app", token="dummy"))
print(forge.name, [library for library in ("github", "gitlab") if library in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (f"{name} {loaded}", "")


def test_finding_the_forge_and_the_local_one_load_no_http_library():
    script = "import sys, loopbot.forge.local, loopbot.forge.locate; sys.exit('requests' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


GATES = "gates: {v1: [x]}\n"
REMEMBERED = {".loop/config.yml": f"{GATES}forge: gitea\n"}
OWN_HOST = "https://code.test/acme/app.git"
WITH_TOKEN = {"LOOPBOT_TOKEN": TOKEN}


def template(name):
    return (shipped("ci-templates") / f"{name}.yml").read_text()


@pytest.fixture
def found_in(tmp_path, monkeypatch):
    def find(files, origin, env, flag="auto"):
        for arguments in (["init", "-q"], ["remote", "add", "origin", origin]):
            subprocess.run(["git", *arguments], cwd=tmp_path, check=True)
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        hosted = locate_for(Checkout(tmp_path), flag)
        return hosted[0] if hosted else "local"

    return find


@pytest.mark.parametrize(
    "files, origin, env, expected",
    [
        (REMEMBERED, OWN_HOST, WITH_TOKEN, "gitea"),
        ({".loop/config.yml": '{"gates": {"v1": ["x"]}, "forge": "GitLab"}'}, OWN_HOST, WITH_TOKEN, "gitlab"),
        ({".loop/config.yml": "forge: gitea\ngates: [broken"}, OWN_HOST, WITH_TOKEN, "gitea"),
        ({".loop/config.yml": f"{GATES}forge: other"}, GITHUB_ORIGIN, WITH_TOKEN, "github"),
        (REMEMBERED, OWN_HOST, WITH_TOKEN | {"LOOPBOT_FORGE": "gitlab"}, "gitlab"),
        (REMEMBERED, OWN_HOST, WITH_TOKEN | GITLAB_CI, "gitlab"),
        (REMEMBERED, OWN_HOST, {}, "local"),
        (REMEMBERED, "/srv/app.git", WITH_TOKEN, "local"),
        (REMEMBERED, GITHUB_ORIGIN, {"GITHUB_TOKEN": TOKEN}, "local"),
        ({".gitea/workflows/loopbot.yml": ""}, OWN_HOST, WITH_TOKEN, "gitea"),
        ({".github/workflows/loopbot.yml": template("gitea")}, OWN_HOST, WITH_TOKEN, "gitea"),
        ({".gitlab/loopbot.yml": ""}, OWN_HOST, WITH_TOKEN, "gitlab"),
        ({".gitea/workflows/loopbot.yml": ""}, GITHUB_ORIGIN, WITH_TOKEN, "github"),
    ],
)
def test_a_checkout_remembers_its_forge(found_in, files, origin, env, expected):
    assert found_in(files, origin, env) == expected


def test_the_flag_outranks_the_setting(found_in):
    assert found_in(REMEMBERED, OWN_HOST, WITH_TOKEN, "local") == "local"


def test_githubs_workflow_may_have_been_a_guess_so_no_token_is_sent_on_its_word(found_in):
    with pytest.raises(UsageError, match="Cannot tell which forge"):
        found_in({".github/workflows/loopbot.yml": template("github")}, OWN_HOST, WITH_TOKEN)
