import json

import pytest

from tests.rig.projects import SHELL, Repo


class History(Repo):
    def backtest(self, *options, code=0, **env):
        done = self.loopbot("backtest", "--json", *options, **env)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout) | {"said": done.stderr}

    def refusal(self, *options, **env):
        done = self.loopbot("backtest", *options, **env)
        assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def add(self, name, subject=None):
        """A commit with a function that says its own name, and its test."""
        code, test = f"{name}() {{ echo {name}; }}\n", f'[ "$({name})" = {name} ]\n'
        edits = {"clamp.sh": lambda text: text + code, f"tests/test_{name}.sh": test}
        return self.commit(subject or f"feat: add {name}", edits)

    def settle(self, **settings):
        """Change the settings in the working tree alone."""
        self.write({".loop/config.yml": lambda text: json.dumps(json.loads(text) | settings)})
        return self


@pytest.fixture
def history(tmp_path):
    def starter(*edits, project=SHELL, **settings):
        repo = History(tmp_path / "project")
        repo.env["XDG_STATE_HOME"] = str(tmp_path / "state")
        return repo.start(project, *edits, **settings)

    return starter
