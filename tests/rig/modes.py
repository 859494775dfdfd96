"""Running loopbot in each sandbox mode that confines anything."""

import json
from dataclasses import dataclass, field

from tests.rig import needs

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class Mode:
    name: str
    setting: str
    before: tuple = ()
    env: dict = field(default_factory=dict)

    def __str__(self):
        return self.name

    def run(self, world, before=(), **env):
        """One `loopbot run` as a process of its own: its receipt, and its log."""
        needs.sandbox("bubblewrap" if self.setting == "bubblewrap" else "user")
        job = world.spawn("run", "--json", before=[*before, *self.before], **self.env | env)
        out, err = job.communicate()
        assert job.returncode == 0, err
        return json.loads(out), err


# As in a Docker job, root lacks what namespaces need, and the toolchains are where anyone may run them.
_NO_NAMESPACES = (
    *(
        "unshare",
        "--mount",
        "sh",
        "-c",
        'found=$(command -v bwrap) && mount --bind /bin/false $found; exec "$@"',
        "sh",
    ),
    *("setpriv", "--bounding-set", "-sys_ptrace,-sys_admin"),
)
AS_IN_DOCKER = Mode("user, no namespaces", "auto", _NO_NAMESPACES, {"PATH": SYSTEM_PATH})
MODES = (Mode("bubblewrap", "bubblewrap"), Mode("user", "user"), AS_IN_DOCKER)
