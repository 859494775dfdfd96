"""How a language's source is made to say which of its statements ran."""

from msgspec import Struct

from loopbot.core.settings.config import Strings


class Probing(Struct, frozen=True, kw_only=True):
    """A probe is `$name(NUMBER);`, put before a statement. Kinds of node are tree-sitter's.

    `head` and `tail` define it and call it with `$on_load`. No number reaches `$size`. It appends a line to the file
    `$log`, if that exists: the number, and then words among which may be the test file at work, or its folder.
    """

    blocks: Strings  # kinds that hold statements
    statement: str  # a pattern for the kinds that get a probe
    functions: Strings  # kinds whose body does not run where it stands
    must_be_first: str = "(?!)"  # a pattern for the start of a statement
    preamble: str  # a pattern for the start of each top-level node that stays above `head`
    head: str
    tail: str = ""
    may_be_mute: bool = False  # where it runs, it may have no way to write a file
