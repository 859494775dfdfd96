"""Failures that a person can act on, and halts."""

LACKS_A_FILE = (
    "It works in a whole checkout, so `install_from` leaves out a file that it needs. "
    "Add that file there, or move what needs the source to `setup`."
)


class LoopbotError(Exception):
    """`reason` says what went wrong and `remedy` what to do, each in whole sentences."""

    exit_code = 1
    affects_all = False  # the fault is in the key, the token or the ledger, so no one item is blamed

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason} {remedy}".rstrip())
        self.reason, self.remedy = reason, remedy


class UsageError(LoopbotError):
    """Wrong usage, settings or input."""

    exit_code = 2


class ServiceError(LoopbotError):
    """The forge, the remote or the model failed. A write may or may not have taken effect."""

    exit_code = 3


class Refused(ServiceError):
    """The service understood and said no, so the write did not take effect."""


class Forbidden(Refused):
    """The token lacks a right."""


class InMergeQueue(Refused):
    """The branch takes no push while its pull request waits in a merge queue."""


class RateLimited(ServiceError):
    affects_all = True


class AccountRefused(Refused):
    """The model's service refuses the key, its credit or the model's name."""

    affects_all = True


class BadToken(UsageError):
    affects_all = True


class NotFound(Refused):
    """The issue, pull request or user is gone, or was never visible."""


class Locked(Refused):
    """The thread is locked, so it takes no comment."""


class NoToken(UsageError):
    """A hosted forge is called for, and there is no token for it."""


class BranchInTheWay(UsageError):
    def __init__(self) -> None:
        effect = "git can make no branch under loopbot/, and nothing is built"
        super().__init__(f"A branch is called `loopbot`, so {effect}.", "Rename or delete that branch.")


class SetupFailed(UsageError):
    """A tree could not be made ready, so nothing can be said about it."""

    def __init__(self, reason: str, output: str = "", remedy: str = "") -> None:
        super().__init__(reason, f"{remedy or '`loopbot doctor` runs it the same way.'}\n{output}".rstrip())
        self.output, self.advice = output, remedy


class Unavailable(SetupFailed):
    """Dependencies, a service or a submodule could not be had. If the base fares no better, no change is at fault."""


class NoBrowser(UsageError):
    """No page can be looked at, which stops nothing else."""


class BrokenSetUp(UsageError):
    """A gate cannot judge a change, and a setting would mend that."""


class BrokenBase(UsageError):
    """The gates cannot judge the base branch, and its people have been told."""


class Halt(BaseException):
    """Ends the work at hand without blaming it. Not an Exception, so that no library swallows it."""


class Interrupted(Halt):
    """SIGINT, SIGTERM or SIGHUP."""


class Stopped(Halt):
    """An operator stopped the item, or the job lost its claim."""


class Moved(Halt):
    """Somebody moved or merged the branch while loopbot worked on it."""


class LimitReached(Halt):
    """The run's money or time is spent."""


Cause = Halt | Exception  # whatever can end a step early


def affects_all(cause: Cause) -> bool:
    """An OSError is the machine's own, such as a full disk."""
    return cause.affects_all if isinstance(cause, LoopbotError) else isinstance(cause, OSError)


def describe(cause: Cause) -> str:
    is_foreseen = isinstance(cause, Halt | LoopbotError | OSError)
    return str(cause) if is_foreseen else f"loopbot itself failed: {cause!r}"
