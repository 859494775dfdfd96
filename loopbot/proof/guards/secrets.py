"""The secret guard: known token formats, private keys and the job's own secrets."""

from collections.abc import Iterator, Sequence

from loopbot.core.evidence import Finding
from loopbot.core.tokens import may_hold_token, token_in
from loopbot.proof.change import File

FALSE_ALARM = "pragma: allowlist secret"


def secrets_in(file: File, own: Sequence[str], trust_pragma: bool) -> Iterator[Finding]:
    """Findings name the line and never the secret."""
    encoded = [secret.encode(errors="replace") for secret in own]
    if any(secret in file.new and secret not in file.old for secret in encoded):
        yield Finding("secret", file.path, "holds one of this job's own secrets. Remove it.")
    if not file.old and any(secret in file.path for secret in own):
        yield Finding("secret", file.path, "has one of this job's own secrets in its name. Rename it.")
    if not may_hold_token(file.new.decode(errors="replace")):
        return
    remedy = f"; if it is no secret, end the line with a comment `{FALSE_ALARM}`" if trust_pragma else ""
    for number, line in file.added_lines():
        if not (trust_pragma and FALSE_ALARM in line) and (kind := token_in(line)):
            message = f"line {number} looks like a secret ({kind}). Remove it{remedy}."
            yield Finding("secret", file.path, message)
            return
