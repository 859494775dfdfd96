"""Keeps the job's OIDC token in ANTHROPIC_IDENTITY_TOKEN_FILE while the given process lives.

The token expires within minutes, and the SDK reads the file again each time that it signs in.
"""

import base64
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import requests

AUDIENCE = "https://api.anthropic.com"
RENEWALS_PER_LIFETIME = 5  # so that one or two may fail


def renew() -> tuple[str, float]:
    """Write a new token, and return its subject and the seconds until the next is due."""
    answer = requests.get(
        os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"],
        params={"audience": AUDIENCE},
        headers={"Authorization": f"Bearer {os.environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"},
        timeout=20,
    )
    answer.raise_for_status()
    token = answer.json()["value"]
    path = Path(os.environ["ANTHROPIC_IDENTITY_TOKEN_FILE"])
    draft = path.with_suffix(".new")
    draft.touch(0o600)
    draft.write_text(token)
    draft.replace(path)
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return claims["sub"], float(claims["exp"] - claims["iat"]) / RENEWALS_PER_LIFETIME


def main(owner: Path) -> None:
    try:
        subject, pause = renew()
    except requests.RequestException as error:
        print(f"loopbot: The runner gave no OIDC token ({error}). Run the job again.", file=sys.stderr)
        sys.exit(3)
    # Its form depends on the event and on the repository's age, and Anthropic's refusal does not name it.
    print(f"The federation rule must allow the subject {subject}", file=sys.stderr, flush=True)
    if os.fork():
        return
    os.closerange(0, 3)  # the runner waits for whoever holds the step's output
    time.sleep(pause)
    while owner.exists():
        with suppress(requests.RequestException):
            renew()
        time.sleep(pause)


if __name__ == "__main__":
    main(Path("/proc", sys.argv[1]))
