"""The files that loopbot installs for others: the hook and the CI templates."""

from pathlib import Path
from typing import Literal

from loopbot.core.errors import UsageError

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(name: Literal["hooks", "ci-templates"]) -> Path:
    """The folder is inside the package in a wheel, and beside it in a source checkout."""
    for parent in (_PACKAGE, _PACKAGE.parent):
        if (parent / name).is_dir():
            return parent / name
    raise UsageError(f"{_PACKAGE} was installed without its {name}/ folder.", "Install loopbot again.")
