"""A real repository with a bare remote, driven as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

TOKEN = "ghp_" + "a1B2" * 9
SECRET = f'token = "{TOKEN}"\n'


def settings(*v0, **others):
    return json.dumps({"gates": {"v0": v0, "v1": ["false"]}, **others}) + "\n"


class Clone:
    def __init__(self, root):
        self.root = root
        self.env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    @classmethod
    def create(cls, folder):
        outside = cls(folder)
        outside.git("init", "--bare", "-b", "main", "remote.git")
        outside.git("init", "-b", "main", "my work")
        clone = cls(folder / "my work")
        clone.git("remote", "add", "origin", folder / "remote.git")
        return clone

    def run(self, *argv, stdin=""):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(argv, cwd=self.root, env=self.env, input=stdin, text=True, **pipes)

    def git(self, *args, stdin=""):
        done = self.run("git", *args, stdin=stdin)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def loopbot(self, *args, stdin=""):
        return self.run(sys.executable, "-P", "-m", "loopbot", *args, stdin=stdin)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def script(self, name, body):
        self.write({name: f"#!/bin/sh\n{body}\n"})
        (self.root / name).chmod(0o755)
        return self.root / name

    def commit(self, files):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def pushed(self, *refs):
        return self.git("push", "origin", *(refs or ["HEAD"]))

    def refused(self, *refs):
        before = self.git("ls-remote", "origin")
        done = self.run("git", "push", "origin", *(refs or ["HEAD"]))
        assert done.returncode, done.stdout
        assert self.git("ls-remote", "origin") == before
        assert "Traceback" not in done.stdout
        assert TOKEN not in done.stdout
        return done.stdout
