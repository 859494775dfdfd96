"""The SSH key that signs commits. Only the harness has it, and it is on disk only while a program reads it."""

import base64
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from loopbot.core.errors import UsageError
from loopbot.core.settings.config import SIGNING_KEY

_MAKE_ONE = (
    f"Make one with `ssh-keygen -t ed25519 -N '' -f key`, and put all of the file `key` in {SIGNING_KEY}."
)


class SigningKey:
    def __init__(self, given: str) -> None:
        """As a secret store may have kept it: with other line ends, `\\n` spelt out, or in Base64 on one line."""
        if "-----" not in given:
            with suppress(ValueError):
                given = base64.b64decode("".join(given.split()), validate=True).decode()
        lines = given.removeprefix("\ufeff").replace("\\r", "").replace("\\n", "\n").splitlines()
        self.text = "".join(f"{line.strip()}\n" for line in lines if line.strip())
        self.public = ""
        self.public = self._public_half()

    @contextmanager
    def as_a_file(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "key")
            path.touch(0o600)
            path.write_text(self.text, errors="replace")
            if self.public:  # a PEM key does not hold it
                path.with_suffix(".pub").write_text(self.public)
            yield str(path)

    def _public_half(self) -> str:
        if self.text.startswith(("ssh-", "ecdsa-", "sk-")):
            remedy = "Put the private one there: the file without .pub."
            raise UsageError(f"{SIGNING_KEY} holds a public key.", remedy)
        try:
            with self.as_a_file() as path:
                command = ["ssh-keygen", "-y", "-P", "", "-f", path]
                done = subprocess.run(command, input=b"", capture_output=True)
        except FileNotFoundError:
            reason = "Signing needs ssh-keygen, which is not on PATH."
            raise UsageError(reason, "Install openssh-client.") from None
        if b"passphrase" in done.stderr or "ENCRYPTED" in self.text:
            remedy = "Remove it from a copy, with `ssh-keygen -p -N '' -f COPY`, and use that."
            reason = f"The key in {SIGNING_KEY} has a passphrase, which nobody is there to type."
            raise UsageError(reason, remedy)
        if done.returncode:
            raise UsageError(f"{SIGNING_KEY} does not hold a whole private SSH key.", _MAKE_ONE)
        return " ".join(done.stdout.decode(errors="replace").split()[:2])


def signing_key(env: Mapping[str, str]) -> SigningKey | None:
    """CI passes a secret that is not set as an empty value."""
    given = env.get(SIGNING_KEY, "").strip()
    return SigningKey(given) if given else None
