"""What the two files of tests on false tiers share."""

import pytest

from tests.rig import needs

# Only a wrong answer is expected: a test that breaks in another way still fails.
until_the_new_runner = pytest.mark.xfail(strict=True, raises=AssertionError, reason="needs the new runner")


def with_own_mounts(script, *arguments):
    """The start of a command line. `script` gets `arguments`, and its mounts end with the command."""
    needs.sandbox("user")
    then_the_command = f'{script}\nshift {len(arguments)}\nexec "$@"'
    return ["unshare", "--mount", "sh", "-ec", then_the_command, "sh", *map(str, arguments)]
