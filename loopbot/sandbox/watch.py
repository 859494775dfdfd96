"""A script for inside the sandbox. It runs a command, and fails if that opened a listed file, or one in a listed folder."""

import ctypes
import os
import select
import subprocess
import sys

OPENED, DO_NOT_FOLLOW = 0x20, 0x2000000

if __name__ == "__main__":
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_CLOEXEC)
    with open(sys.argv[1], "rb") as listing:
        paths = filter(os.path.lexists, listing.read().split(b"\0"))
    if any(libc.inotify_add_watch(events, path, OPENED | DO_NOT_FOLLOW) < 0 for path in paths):
        sys.exit("loopbot: the files cannot be watched")
    failed = subprocess.call(sys.argv[2:])
    sys.exit(bool(failed or select.select([events], [], [], 0)[0]))
