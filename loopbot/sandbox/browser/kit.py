"""A folder with all that the command `browser` needs, which any sandbox's user can read."""

import compileall
import os
import shlex
import shutil
from importlib import metadata
from pathlib import Path

import msgspec
from msgspec import Struct

from loopbot.core import clock
from loopbot.core.errors import NoBrowser, ServiceError
from loopbot.core.pages import BEGUN, ENDINGS, OWN_FOLDER
from loopbot.core.settings.config import Config
from loopbot.core.settings.scripts import as_script
from loopbot.sandbox.browser.inside.plan import Plan
from loopbot.sandbox.wheels import fetch_extra

START_SECONDS = 120
# Chrome comes first, since Ubuntu's chromium is a snap.
_PROGRAMS = ("google-chrome", "chromium", "chromium-browser", "chromium-headless-shell")
_EXTRA = ("playwright", "greenlet", "pillow")
_ROOT = Path(__file__).parents[2]
_OWN = (
    "__init__.py",
    "core/__init__.py",
    "core/pages.py",
    "core/text.py",
    "sandbox/__init__.py",
    "sandbox/browser",
)
_MAIN = """\
import sys
sys.path.insert(0, {library!r})
from loopbot.sandbox.browser.inside.main import main
sys.exit(main({plan!r}))
"""
_COMMAND = f"""\
#!/bin/sh
echo {BEGUN} >>"${OWN_FOLDER}/{ENDINGS}"
exec %s "$@"
"""


class Kit(Struct, frozen=True):
    folder: Path
    plan: Plan

    @property
    def programs(self) -> Path:
        return self.folder / "bin"


def find_browser() -> str:
    if named := os.environ.get("LOOPBOT_BROWSER"):
        if found := shutil.which(named):
            return os.path.abspath(found)
        raise NoBrowser(f"LOOPBOT_BROWSER names {named}, which is no program.", "Correct it, or unset it.")
    if found := next(filter(None, map(shutil.which, _PROGRAMS)), None):
        return found
    raise NoBrowser("There is no Chromium or Chrome on PATH.", "Install one, or name it in LOOPBOT_BROWSER.")


def make_kit(config: Config, folder: Path, python: Path) -> Kit:
    """Raises NoBrowser."""
    assert config.app
    seconds = min(START_SECONDS, config.limits.gate_minutes * 60)
    run, seed = as_script(config.app.run), config.app.seed and as_script(config.app.seed)
    kit = Kit(folder, Plan(find_browser(), run, seed, config.app.url, seconds, clock.now() // 60 * 60))
    kit.programs.mkdir(parents=True)
    _fill(library := folder / "library")
    (folder / "plan.json").write_bytes(msgspec.json.encode(kit.plan))
    main = _MAIN.format(library=str(library), plan=str(folder / "plan.json"))
    command = kit.programs / "browser"
    command.write_text(_COMMAND % shlex.join([str(python), "-I", "-S", "-c", main]))
    command.chmod(0o755)
    return kit


def _fill(library: Path) -> None:
    try:
        installed = [metadata.distribution(name) for name in _EXTRA]
    except metadata.PackageNotFoundError:
        installed = []
        try:
            fetch_extra("browser", "Playwright", Path(__file__).with_name("requirements.txt"), library)
        except ServiceError as error:
            raise NoBrowser(error.reason, error.remedy) from None
    for package in (*installed, *map(metadata.distribution, ("msgspec", "typing_extensions"))):
        for name in {file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}:
            _copy(Path(str(package.locate_file(name))), library / name)
    for name in _OWN:
        _copy(_ROOT / name, library / "loopbot" / name)
    compileall.compile_dir(library, quiet=2)  # the sandbox may not write there


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target)
