"""All that is known of a language is in one file or folder here. The ladder, the sandbox and `init` ask it."""

from loopbot.proof.languages.c import C
from loopbot.proof.languages.csharp import CSharp
from loopbot.proof.languages.go import Go
from loopbot.proof.languages.javascript import JavaScript
from loopbot.proof.languages.jvm import Jvm
from loopbot.proof.languages.language import Language
from loopbot.proof.languages.nix import Nix
from loopbot.proof.languages.php import Php
from loopbot.proof.languages.python import Python
from loopbot.proof.languages.ruby import Ruby
from loopbot.proof.languages.rust import Rust
from loopbot.proof.languages.shell_scripts import Shell

# `init` takes the one with the most source files, and of equals the first.
LANGUAGES = (Go(), Rust(), Python(), JavaScript(), Ruby(), Jvm(), Php(), C(), CSharp(), Nix(), Shell())
_UNKNOWN = Language()


def language_of(path: str) -> Language:
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), _UNKNOWN)


def is_code(path: str) -> bool:
    return language_of(path) is not _UNKNOWN
