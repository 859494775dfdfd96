"""The tables that the ladder is built on are whole, and the manual's copy is in step."""

import re
from pathlib import Path

from loopbot.proof import languages
from loopbot.proof.rules import RULES

ROOT = Path(__file__).parents[2]


def test_every_rule_that_a_check_names_is_a_row_and_no_row_is_unused():
    source = "".join(path.read_text() for path in (ROOT / "loopbot/proof").rglob("*.py"))
    assert set(re.findall(r'Finding\(\s*"([\w-]+)"', source)) == set(RULES)


def test_the_manual_lists_every_hold_as_the_table_has_it():
    rows = re.findall(r"(?m)^\| `([\w-]+)` \| (V\d) \| (.*?) \|", (ROOT / "docs/tiers.md").read_text())
    documented = {name: (tier, "--allow" in who, "/loop verified" in who) for name, tier, who in rows}
    holds = {name: rule for name, rule in RULES.items() if rule.ceiling}
    assert documented == {name: (r.ceiling, r.by_vouching, r.by_operator) for name, r in holds.items()}


def test_every_file_in_languages_is_listed():
    files = {path.stem for path in Path(languages.__file__).parent.glob("[!_]*")}
    listed = {type(language).__module__.rpartition(".")[2] for language in languages.LANGUAGES}
    assert listed == files - {"go_leave_out", "grammar", "language", "probing", "project", "recipes", "shell"}
