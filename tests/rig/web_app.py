"""A small WSGI shop on PostgreSQL. Its tests apply each migration that the database does not have yet."""

from tests.rig.projects import PYTEST, Project, append

_APP = """\
import os
import subprocess


def sql(*arguments):
    command = ["psql", os.environ["DATABASE_URL"], "-qAt", "-v", "ON_ERROR_STOP=1", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout.strip()


def migrate():
    sql("-c", "CREATE TABLE IF NOT EXISTS applied (name text)")
    for name in sorted(set(os.listdir("migrations")) - set(sql("-c", "SELECT name FROM applied").split())):
        sql("-f", f"migrations/{name}", "-c", f"INSERT INTO applied VALUES ('{name}')")


def application(environ, start_response):
    start_response("200 OK", [("Content-Type", "application/json")])
    return [sql("-c", "SELECT row_to_json(items) FROM items").encode()]
"""
_TESTS = """\
import json

import app


def get():
    app.migrate()
    return json.loads(app.application({}, lambda status, headers: None)[0])


def test_name():
    assert get()["name"] == "tea"
"""
MIGRATION = "migrations/002_price.sql"
BROKEN_MIGRATION = {MIGRATION: "ALTER TABEL items;\n"}

WEB_APP = Project(
    "web app",
    (),
    PYTEST.settings | {"services": {"postgres": {}}},
    {
        ".gitignore": PYTEST.files[".gitignore"],
        "app.py": _APP,
        "migrations/001_items.sql": "CREATE TABLE items (name text);\nINSERT INTO items VALUES ('tea');\n",
        "tests/test_app.py": _TESTS,
    },
    fix={MIGRATION: "ALTER TABLE items ADD price int DEFAULT 3;\n"},
    test={"tests/test_app.py": append('\n\ndef test_price():\n    assert get()["price"] == 3\n')},
    suite=PYTEST.suite,
)
