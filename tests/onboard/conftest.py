import hashlib
import json
import subprocess
import zlib

import pytest

from loopbot.core.settings.parse import parse_settings
from tests.rig import needs
from tests.rig.world import World


class Folder:
    """A user's own checkout, with no forge behind it."""

    loopbot, environment = World.loopbot, World.environment
    clock = 1_700_000_000

    def __init__(self, root):
        self.checkout, self.env = root, {}
        root.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.checkout, capture_output=True, check=True)
        return done.stdout.decode()

    def write(self, files):
        for path, text in files.items():
            (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
            (self.checkout / path).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "chore: start")
        return self

    def log(self, messages, branch="main", author="Ann <ann@example.invalid>", committer="", signed=False):
        """Adds empty commits, with no process for each. Nothing verifies a signature, so a made-up one does."""
        tip = self.git("rev-parse", "--verify", "--end-of-options", branch).strip()
        tree = self.git("rev-parse", f"{tip}^{{tree}}").strip()
        for message in messages:
            self.clock += 1
            lines = [f"tree {tree}", f"parent {tip}", f"author {author} {self.clock} +0000"]
            lines += [f"committer {committer or author} {self.clock} +0000", *["gpgsig dummy"] * signed]
            text = "\n".join([*lines, "", message, ""]).encode()
            data = b"commit %d\0%s" % (len(text), text)
            tip = hashlib.sha1(data).hexdigest()
            path = self.checkout / ".git/objects" / tip[:2] / tip[2:]
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(zlib.compress(data))
        self.git("update-ref", f"refs/heads/{branch}", tip)

    def read(self, path):
        return (self.checkout / path).read_text()

    def contents(self):
        return {path: path.read_bytes() for path in self.checkout.rglob("*") if path.is_file()}

    def init(self, *arguments):
        ran = self.loopbot("init", *arguments)
        assert ran.code == 0, ran.err
        return ran.out

    @property
    def config(self):
        return parse_settings(self.read(".loop/config.yml").encode())


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "project")


@pytest.fixture
def make_key(tmp_path):
    def make(passphrase=""):
        path = tmp_path / f"key{passphrase}"
        options = ("-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path)
        subprocess.run([needs.program("ssh-keygen"), *options], check=True)
        return path.read_text(), path.with_suffix(".pub").read_text()

    return make


@pytest.fixture
def doctor():
    """Runs it in a Folder or a World, and gives its checks by name."""

    def run(where, *arguments, code=0, **env):
        ran = where.loopbot("doctor", "--json", *arguments, **env)
        assert ran.code == code, ran.out + ran.err
        result = json.loads(ran.out)
        assert result["checks"] and result["passed"] == (code == 0)
        assert all(check["remedy"] for check in result["checks"] if check["state"] != "ok")
        return {check["name"]: check for check in result["checks"]}

    return run
