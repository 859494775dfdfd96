"""Running a command with mounts of its own."""

from tests.rig import needs


def with_own_mounts(script, *arguments):
    """The start of a command line. `script` gets `arguments`, and its mounts end with the command."""
    needs.sandbox("user")
    then_the_command = f'{script}\nshift {len(arguments)}\nexec "$@"'
    return ["unshare", "--mount", "sh", "-ec", then_the_command, "sh", *map(str, arguments)]
