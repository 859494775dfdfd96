"""The first process of a sandbox with no namespaces. It is run as a script, and imports only the standard library.

Landlock limits the files. seccomp sends each request for an Internet socket here, and it is answered with a TCP
socket that is tied to loopback and deaf to all but its own kind. So the command has a loopback of its own.
"""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import random
import signal
import socket
import struct
import sys
import threading
from collections.abc import Sequence

libc = ctypes.CDLL(None, use_errno=True)

# The architecture's mark, and its numbers for socket and seccomp. Newer calls have one number everywhere.
MACHINES = {"x86_64": (0xC000003E, 41, 317), "aarch64": (0xC00000B7, 198, 277)}
IO_URING_SETUP, CREATE_RULESET, ADD_RULE, RESTRICT_SELF, OF_ANOTHER_ABI = 425, 444, 445, 446, 0x40000000
NO_NEW_PRIVILEGES = 38
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)

EXECUTE, WRITE_FILE, READ_FILE, READ_FOLDER = 1, 2, 4, 8
UP_TO_RENAMING, TRUNCATE, REACH_SOCKET = (1 << 14) - 1, 1 << 14, 1 << 16
OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | REACH_SOCKET

LOAD_WORD, LOAD_HALF, LOAD_BYTE, SHIFT_RIGHT, RETURN = 0x20, 0x28, 0x30, 0x74, 0x06
IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT = 0x15, 0x35, 0x45
ALLOW, ASK, NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
WITH_A_LISTENER, IGNORING_SIGNALS = 1 << 3, 1 << 5
RECEIVE, REPLY, REPLY_WITH_A_FILE = 0xC0502100, 0xC0182101, 0x40182103
ATTACH_FILTER, LOCK_FILTER, IP_HEADER, SYN = 26, 44, 2**32 - 0x100000, 2

# A test also has labels to go to if true and if false
Instruction = tuple[int, int] | tuple[int, int, str, str]


def call(number: int, *arguments: int | bytes | None) -> int:
    result: int = libc.syscall(number, *(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Program:
    """A filter in classic BPF. A string labels the instruction after it, and an empty label means the next."""

    def __init__(self, *lines: Instruction | str) -> None:
        instructions: list[Instruction] = []
        places = {}
        for line in lines:
            if isinstance(line, str):
                places[line] = len(instructions)
            else:
                instructions.append(line)
        code = b""
        for after, (operation, operand, *labels) in enumerate(instructions, 1):
            skips = [places[label] - after if label else 0 for label in labels or ("", "")]
            code += struct.pack("HBBI", operation, *skips, operand)
        self._code = ctypes.create_string_buffer(code)
        self.pointer = struct.pack("HP", len(instructions), ctypes.addressof(self._code))


def limit_files(readable: Sequence[str], writable: Sequence[str], also_sockets: bool) -> None:
    version = call(CREATE_RULESET, None, 0, 1)
    everything = UP_TO_RENAMING | (TRUNCATE if version >= 3 else 0)
    everything |= REACH_SOCKET if also_sockets and version >= 9 else 0
    # The last is for abstract sockets
    handled = struct.pack("QQQ", everything, 0, also_sockets and version >= 6)
    rules = call(CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in ((["/"], READ_FOLDER), (readable, EXECUTE | READ_FILE), (writable, everything)):
        for path in filter(os.path.exists, paths):
            descriptor = os.open(path, os.O_PATH)
            fitting = rights if os.path.isdir(path) else rights & OF_A_FILE
            call(ADD_RULE, rules, 1, struct.pack("=Qi", fitting, descriptor), 0)
            os.close(descriptor)
    call(RESTRICT_SELF, rules, 0)


def ask_about_sockets() -> int:
    """From now on this thread, and all that it starts, waits for an answer on the descriptor that is returned."""
    architecture, socket_call, seccomp_call = MACHINES[os.uname().machine]
    program = Program(
        (LOAD_WORD, 4),
        (IF_EQUAL, architecture, "", "unknown"),
        (LOAD_WORD, 0),
        (IF_AT_LEAST, OF_ANOTHER_ABI, "unknown", ""),
        (IF_EQUAL, IO_URING_SETUP, "unknown", ""),  # which could make sockets by itself
        (IF_EQUAL, socket_call, "", "allow"),
        (LOAD_WORD, 16),  # the family
        (IF_EQUAL, socket.AF_UNIX, "allow", ""),
        (IF_EQUAL, socket.AF_NETLINK, "allow", ""),
        (RETURN, ASK),
        "allow",
        (RETURN, ALLOW),
        "unknown",
        (RETURN, NO_SUCH_CALL),
    )
    return call(seccomp_call, 1, WITH_A_LISTENER | IGNORING_SIGNALS, program.pointer)


class Loopback:
    """Its sockets send an unusual hop limit, and shake hands only with those that do, or with the listed ports."""

    def __init__(self, ports: Sequence[int]) -> None:
        self._mark = random.randrange(2, 60)
        self._filter = Program(
            (LOAD_BYTE, 13),  # TCP's flags
            (IF_ANY_BIT, SYN, "", "accept"),
            (LOAD_BYTE, IP_HEADER),
            (SHIFT_RIGHT, 4),
            (IF_EQUAL, 4, "", "IPv6"),
            (LOAD_BYTE, IP_HEADER + 8),
            (IF_EQUAL, self._mark, "accept", ""),
            (LOAD_WORD, IP_HEADER + 12),
            (IF_EQUAL, 0x7F000001, "ports", "drop"),  # it is from 127.0.0.1
            "IPv6",
            (LOAD_BYTE, IP_HEADER + 7),
            (IF_EQUAL, self._mark, "accept", ""),
            (LOAD_WORD, IP_HEADER + 8),
            (IF_EQUAL, 0, "ports", "drop"),  # or from ::1
            "ports",
            (LOAD_HALF, 0),
            *((IF_EQUAL, port, "accept", "") for port in ports),
            "drop",
            (RETURN, 0),
            "accept",
            (RETURN, 2**32 - 1),
        )

    def answer_all(self, questions: int) -> None:
        while True:
            with contextlib.suppress(OSError):  # the asker was killed
                fcntl.ioctl(questions, RECEIVE, question := bytearray(80))
                number, family, kind, protocol = struct.unpack_from("Q24xi4xi4xi", question)
                try:
                    with self._new_socket(family, kind, protocol) as new:
                        reply = struct.pack("QIIII", number, 2, new.fileno(), 0, kind & socket.SOCK_CLOEXEC)
                        fcntl.ioctl(questions, REPLY_WITH_A_FILE, reply)
                except OSError as error:
                    fcntl.ioctl(questions, REPLY, struct.pack("QqiI", number, 0, -(error.errno or 1), 0))

    def _new_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        is_tcp = kind & 0xFF == socket.SOCK_STREAM and protocol in (0, socket.IPPROTO_TCP)
        if family not in (socket.AF_INET, socket.AF_INET6) or not is_tcp:
            raise OSError(errno.ENETUNREACH, "")
        new = socket.socket(family, kind)
        new.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")  # only root can undo that
        new.setsockopt(socket.SOL_SOCKET, ATTACH_FILTER, self._filter.pointer)
        new.setsockopt(socket.SOL_SOCKET, LOCK_FILTER, 1)
        new.setsockopt(socket.IPPROTO_TCP, socket.TCP_SYNCNT, 1)  # so that an unheard one gives up soon
        new.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, self._mark)
        if family == socket.AF_INET6:
            new.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, self._mark)
        return new


def main() -> None:
    plan, command = json.loads(sys.argv[1]), sys.argv[2:]
    loopback, questions = Loopback(plan["ports"]), []

    def start() -> None:
        """In a thread of its own, since the limits hold for a thread and its children."""
        try:
            libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            if plan["readable"]:
                limit_files(plan["readable"], plan["writable"], also_sockets=not plan["network"])
            if not plan["network"]:
                questions.append(ask_about_sockets())
            is_ready.set()
            child = os.posix_spawn(command[0], command, os.environ, setsigdef=IGNORED_BY_PYTHON)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except (OSError, KeyError) as error:
            print(f"loopbot: this kernel cannot confine a command: {error}", file=sys.stderr, flush=True)
            code = 126
        os._exit(code if code >= 0 else 128 - code)

    is_ready = threading.Event()
    threading.Thread(target=start).start()
    is_ready.wait()
    if questions:
        loopback.answer_all(questions[0])


if __name__ == "__main__":
    main()
