"""Opens listeners on the sandbox's loopback, hands them to the harness, and becomes the command.

So nothing of the proxy runs inside. It is run as a script, and imports as little as it can.
Its arguments: a descriptor, the ports to bridge, variables in which {port} is the proxy's, `--`, the command.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys


def listener(port: int, family: int = _socket.AF_INET) -> list[_socket.socket]:
    """None if the port is taken, or the family unknown."""
    try:
        new = _socket.socket(family)
        new.bind(("127.0.0.1" if family == _socket.AF_INET else "::1", port))
        new.listen(512)
    except OSError:
        return []
    return [new]


def main(descriptor: str, ports: str, *rest: str) -> None:
    listeners = listener(0)
    for port in map(int, ports.split()):
        listeners += listener(port) + listener(port, _socket.AF_INET6)  # `localhost` may mean either
    numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
    harness = _socket.socket(fileno=int(descriptor))
    harness.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
    harness.close()
    end = rest.index("--")
    for variable in rest[:end]:
        name, _, value = variable.partition("=")
        os.environ[name] = value.replace("{port}", str(listeners[0].getsockname()[1]))
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores them, and the command would too
        _signal.signal(number, _signal.SIG_DFL)
    os.execvp(rest[end + 1], rest[end + 1 :])


if __name__ == "__main__":
    main(*sys.argv[1:])
