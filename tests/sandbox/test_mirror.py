"""Whatever a gate does to its copy of what was installed, the next copy is whole again."""

import shutil
import subprocess

import pytest

from loopbot.sandbox.copies import Mirror

DAMAGE = {
    "an edit that keeps the size and the time": "cp -p lib/a was; echo 2 > lib/a; touch -r was lib/a; rm was",
    "a new file": "touch lib/deep/new",
    "a lost folder": "rm -r lib",
    "a changed mode": "chmod -x run",
    "a file for a folder": "rm -r lib/deep; touch lib/deep",
    "a link for a folder": "rm -r lib; ln -s ../outside lib",
    "a link that leads elsewhere": "ln -sfn ../outside link",
    "two files swapped": "mv lib/a x; mv lib/deep/b lib/a; mv x lib/deep/b",
}


def contents(folder):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_text()

    return {path.relative_to(folder): (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_copy_is_mended(tmp_path, damage):
    source, target = tmp_path / "source", tmp_path / "target"
    (source / "lib/deep").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    (source / "lib/a").write_text("1\n")
    (source / "lib/deep/b").write_text("3\n")
    (source / "link").symlink_to("lib/a")
    shutil.copy(source / "lib/a", source / "run")
    (source / "run").chmod(0o755)
    before, mirror = contents(source), Mirror()
    mirror.copy(source, target)
    subprocess.run(["sh", "-ec", damage], cwd=target, check=True)
    assert contents(target) != before
    mirror.copy(source, target)
    assert contents(target) == contents(source) == before
    assert not contents(tmp_path / "outside")
