import base64
import json
import subprocess

import pytest

from loopbot.core.secrets import job_secrets, scrub
from loopbot.system.process import Capture

SECRET = 'dummy-"Zq9\\x<1>'


@pytest.mark.parametrize("before", range(0, 120, 3))
def test_a_cut_leaves_no_part_of_a_secret(before):
    capture = Capture(60, job_secrets({"DEPLOY_TOKEN": SECRET}))
    for byte in ("." * before + SECRET + "." * (150 - before) + SECRET + "." * before).encode():
        capture.add(bytes([byte]))
    assert not set(capture.text().replace("bytes cut", "")) & set("dmZq<>")


@pytest.mark.parametrize(
    "printed",
    [SECRET, json.dumps(SECRET), repr(SECRET), SECRET[:7] + "\x1b[0m" + SECRET[7:]]
    + [base64.b64encode(f"{user}:{SECRET}".encode()).decode() for user in ("a", "ab", "abc")],
)
def test_a_secret_is_masked_as_programs_print_it(printed):
    masked = scrub(printed, job_secrets({"DEPLOY_TOKEN": SECRET}))
    assert "***" in masked and "Zq9" not in masked


@pytest.mark.parametrize(
    "name",
    [
        *("PGPASSWORD", "MYSQL_PWD", "SMTP_PASS", "STRIPE_KEY", "APIKEY", "npm_token", "NPM_CONFIG__AUTH"),
        *("TF_VAR_db_password", "AZURE_CREDENTIALS", "SENTRY_DSN", "SLACK_WEBHOOK_URL", "GH_TOKEN_RO"),
    ],
)
def test_a_secret_is_known_by_the_names_that_teams_use(name):
    assert scrub("with dummy-Zq9-0123", job_secrets({name: "dummy-Zq9-0123"})) == "with ***"


@pytest.mark.parametrize(
    "value", ["jdbc:x://db?a=1&password={}", "Server=db;Password={};", "https://{}@git.invalid"]
)
def test_a_password_in_a_connection_string_is_a_secret(value):
    password = "dummy-Zq9-0123456789"
    assert scrub(password, job_secrets({"STORE": value.format(password)})) == "***"


@pytest.mark.parametrize("printed", ["dummy%40Zq9-0123", "dummy@Zq9-0123"])
def test_a_password_in_any_variables_url_is_a_secret(printed):
    secrets = job_secrets({"DATABASE_URL": "postgres://app:dummy%40Zq9-0123@db.invalid/shop"})
    assert scrub(f"app at db.invalid: {printed}", secrets) == "app at db.invalid: ***"


@pytest.mark.parametrize(
    "env",
    [
        {"DB_PASSWORD": "postgres"},
        {"TOKENIZER": "a-long-name-1"},
        {"A_TOKEN": "1"},
        {"PWD": "/builds/shop-2/main"},
        {"CACHE_KEY": "linux-node-22"},
        {"SONAR_PROJECT_KEY": "acme_shop-v2-api"},
        {"POSTGRES_HOST_AUTH_METHOD": "scram-sha-256"},
        {"MAILER_DSN": "smtp://localhost:1025"},
        {"DATABASE_URL": "postgres://my_project:my_project@db"},
        {"CI_COMMIT_MESSAGE": "Explain postgres://app:your-password@db"},
        {"AUTH_URL": "http://localhost:3000"},
        {"GOOGLE_APPLICATION_CREDENTIALS": "keys/shop-2.json"},
        {"DATABASE_URL": "postgres://postgres:postgres@localhost:5432/shop"},
    ],
)
def test_what_would_match_honest_text_is_no_secret(env):
    assert job_secrets(env) == ()


@pytest.mark.parametrize(
    "value", [r'{"key": "begin\nZq9dummy01line\nZq9dummy02line\n"}', r"Zq9dummy01\\Zq9dummy02\tZq9dummy03"]
)
def test_a_secret_whose_backslashes_a_shell_rewrites_is_masked(value):
    printed = subprocess.check_output(["sh", "-c", 'printf %b "$0"', value], text=True)
    assert printed != value
    assert "Zq9" not in scrub(printed, job_secrets({"DEPLOY_TOKEN": value}))
