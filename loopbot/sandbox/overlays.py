"""Showing a stack of layers by a mount, which only the command sees."""

import os
import tempfile
from pathlib import Path

from loopbot.sandbox.isolation.modes import program
from loopbot.sandbox.layers import Layers
from loopbot.system.folders import remove
from loopbot.system.process import tool

# `volatile` spares a flush of the whole disk when the command ends.
_OPTIONS = "upperdir=upper,workdir=spare,userxattr,index=off,volatile"
_SCRIPT = 'cd "$1" && "$2" -n -t overlay overlay -o "$3" "$4" || exit 126; shift 4; exec "$@"'


def mounting(upper: Path, layers: Layers, target: Path) -> list[str]:
    """What to put before a command. All that it writes under the target goes to `upper`."""
    # The options have little room and no quoting, so the layers get short names.
    links = Path(tempfile.mkdtemp(dir=upper.parent))
    (links / "spare").mkdir()
    (links / "upper").symlink_to(upper)
    for number, layer in enumerate(layers):
        (links / str(number)).symlink_to(layer)
    options = f"lowerdir={':'.join(map(str, range(len(layers))))},{_OPTIONS}"
    as_root = ["--user", "--map-root-user"] if os.geteuid() else []
    script = [program("sh"), "-c", _SCRIPT, "sh", str(links), program("mount"), options, str(target)]
    return [program("unshare"), *as_root, "--mount", *script]


def are_possible(folder: Path, lower: Path) -> bool:
    """With a lower layer that is kept in that other place."""
    upper, target = folder / "trial/upper", folder / "trial/target"
    upper.mkdir(parents=True)
    target.mkdir()
    with tempfile.TemporaryDirectory(dir=lower) as layer:
        Path(layer, "folder").mkdir()
        as_gates_do = ("sh", "-c", 'rmdir "$0" && mkdir "$0"', target / "folder")
        complaint = tool(*mounting(upper, (Path(layer),), target), *as_gates_do)
    remove(upper.parent)
    return complaint is None
