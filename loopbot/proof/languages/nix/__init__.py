"""Nix. Each of a flake's checks is a test, which the machine's own daemon builds."""

import re
from pathlib import Path

from loopbot.proof.change import File
from loopbot.proof.languages.language import Language, stem_of
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain


class Nix(Language):
    name = "Nix"
    suffixes = (".nix",)
    toolchain = Toolchain(helpers=[Path(__file__).with_name("flake.sh")])
    tests = ("/checks/", "/nix/checks/")
    runnable = ("*.nix",)
    manifests = {"flake.nix": ("flake.lock",)}

    def detect(self, project: Project) -> Stack | None:
        if not re.search(r"\bchecks\b", project.text("flake.nix")):
            return None
        return Stack(
            name="Nix",
            install=("nix --extra-experimental-features 'nix-command flakes' flake archive",),
            env={"NIX_REMOTE": "daemon"},
            v1=("sh ~/.loopbot/flake.sh {report}",),
            share=("/nix/var/nix/daemon-socket",),
            notes=("The gates use this machine's Nix daemon, through which a build can reach the network.",),
            is_a_last_resort=True,
        )

    def titles(self, file: File) -> list[str]:
        return [stem_of(file.path.removesuffix("/default.nix"))]

    def failing_on_load(self, source: bytes) -> bytes:
        return b'throw "loaded"\n'

    def defines(self, path: str, source: str, test: str) -> bool:
        return stem_of(path.removesuffix("/default.nix")) == test.rpartition("::")[2]
