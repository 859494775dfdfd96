"""What making mutants must know of a language's syntax tree. The kinds of node are tree-sitter's."""

from collections.abc import Mapping

from msgspec import Struct

from loopbot.core.settings.config import Strings


class Grammar(Struct, frozen=True, kw_only=True):
    name: str  # ast-grep's
    comment: str = "//"

    # What says nothing about behaviour, and is left alone
    inert: Strings  # kinds: comments, imports and types
    inert_statement: str  # a pattern for the start of a statement: logging, or a docstring
    indented: Strings = ()  # kinds of block that only indentation delimits

    # Kinds of node
    branches: Strings  # with a condition that may be forced either way
    loops: Strings  # with one that is only forced false, as the other way would just hang
    statements: Strings  # that may be dropped
    bodies: Strings = ()  # where any expression can be a statement: the kinds in which it is one
    complaints: Strings = ()  # statements whose parts only word an error
    returns: Strings = ("return_statement",)
    functions: Strings = ()  # whose result has a declared type, or whose body may end in its value

    # Mutants. `{}` stands for the original, which a compiler may insist on seeing used.
    true: str
    false: str
    dropped: str
    keeps_operands: bool = False
    other_result: Mapping[str, str]  # a pattern for "TYPE = VALUE" -> another value; the first that fits


# What Java, PHP, C and C++ have in common
C_LIKE = Grammar(
    name="",
    inert=(),
    inert_statement="(?!)",
    branches=("if_statement", "else_if_clause", "ternary_expression", "conditional_expression"),
    loops=("while_statement", "do_statement"),
    statements=("expression_statement", "throw_statement", "break_statement", "continue_statement"),
    complaints=("throw_statement", "throw_expression"),
    true="true",
    false="false",
    dropped="{{}}",
    other_result={},
)
