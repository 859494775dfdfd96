"""The separate-user sandbox's first process, in fresh mount, PID and network namespaces.

It builds a root from the mounts that it is given, and runs the command there as another user. It is run
as a script and imports only the standard library.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys

READ_ONLY, NO_SETUID, REMOUNT, BIND, RECURSIVE = 1, 2, 32, 4096, 16384
SET_INTERFACE_FLAGS, UP_AND_LOOPBACK = 0x8914, 0x9
FILE_SYSTEMS = {"empty": "tmpfs", "proc": "proc", "terminals": "devpts"}


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: bytes | None = None) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options):
        sys.exit(f"loopbot: cannot mount {source}: {os.strerror(ctypes.get_errno())}")


def place(how: str, source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if how == "link":
        os.symlink(source, target)
        return
    if how in FILE_SYSTEMS or os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        os.mknod(target)
    if how in FILE_SYSTEMS:
        mount("none", target, FILE_SYSTEMS[how], options=b"ptmxmode=0666" if how == "terminals" else None)
        return
    mount(source, target, flags=BIND | RECURSIVE)
    if how == "read":
        mount("none", target, flags=BIND | REMOUNT | READ_ONLY | NO_SETUID)


def main() -> None:
    plan = json.loads(sys.argv[1])
    root = plan["root"]
    os.umask(0o022)
    mount("none", root, "tmpfs")
    for how, source, target in plan["mounts"]:
        place(how, source, root + target)
    if not plan["network"]:
        fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP_AND_LOOPBACK))
    os.chroot(root)
    os.chdir(plan["cwd"])
    # This process stays root and PID 1: when it ends, so does everything in the namespace.
    child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
