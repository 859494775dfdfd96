"""A gate or a protection means what was typed, or is refused with its line."""

import subprocess

import pytest

from loopbot.core.errors import UsageError
from loopbot.core.settings.parse import parse_settings
from loopbot.core.settings.scripts import as_script
from loopbot.proof.paths import is_protected

GATES = "gates:\n  v1: [make]\n"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("gates:\n  v0:\n    - ! grep -q TODO a.py\n", 3, "drop this `!`"),
        ("gates:\n  v0: ! grep -q TODO a.py\n", 2, "drop this `!`"),
        ("gates:\n  v0:\n    - !grep -q TODO a.py\n", 3, "drop this `!`"),
        (GATES + "protected:\n  - ops/**\n  - !ops/README.md\n", 5, "drop this `!`"),
        ("gates:\n  v0: |\n    true\n    ! grep -q TODO a.py\n    make\n", 4, "`|| exit 1`"),
        ("gates:\n  v0:\n    make lint\n    make types\n", 3, "Begin each entry with `- `"),
        (GATES + "protected:\n  ops/**\n  Makefile\n", 4, "Begin each entry with `- `"),
        (GATES + "operators:\n  writer\n  operator\n", 4, "Begin each entry with `- `"),
        (GATES + "protected:\n  - ops/**\n    Makefile\n", 4, "would match nothing"),
        (GATES + "protected: >\n  ops/**\n  Makefile\n", 3, "would match nothing"),
        (GATES + "protected: ops/** Makefile\n", 3, "would match nothing"),
        (GATES + "protected: a.txt,b.txt\n", 3, "would match nothing"),
        (GATES + "protected: ['ops/[a']\n", 3, "would match nothing"),
        (GATES + "protected: [../ops]\n", 3, "would match nothing"),
        (GATES + "operators: writer operator\n", 3, "would match nothing"),
        (GATES + "protected: secrets infra\n", 3, "would match nothing"),
        (GATES + "protected: Makefile,Dockerfile\n", 3, "would match nothing"),
        (GATES + "protected:\n  -infra/\n", 4, "would match nothing"),
        (GATES + "operators:\n  -writer\n", 4, "would match nothing"),
        ("gates:\n  v0:\n    - echo lint\n     - make types\n", 3, "Line the dashes up"),
        ("gates:\n  v0:\n    echo lint\n    - make types\n", 3, "Begin each entry with `- `"),
        ("gates:\n  v0: |\n    if true; then\n      ! grep -q a b\n    fi\n    make\n", 4, "`|| exit 1`"),
    ],
)
def test_what_yaml_would_misread_is_refused(text, line, said):
    for saved in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        with pytest.raises(UsageError) as refusal:
            parse_settings(saved)
        assert f"config.yml:{line}:" in str(refusal.value) and said in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "protected"),
    [
        ("|\n  ops/**\n\n  # why\n  Makefile\n", ("ops/**", "Makefile")),
        ("\n  - 'My Docs/a.txt'\n  - '!ops/README.md'\n", ("My Docs/a.txt", "!ops/README.md")),
    ],
)
def test_paths_as_people_list_them(typed, protected):
    assert parse_settings(f"{GATES}protected: {typed}".encode()).protected == protected


@pytest.mark.parametrize(
    ("typed", "passes"),
    [
        ("|\n    false\n    true\n", False),
        ("\n    - |\n      false\n      true\n", False),
        ("|\n    false | cat\n    true\n", False),
        ("|\n    true\n    true\n", True),
        ("|\n    false || true\n    true\n", True),
        ("|\n    ! true || exit 1\n    true\n", False),
        ("|\n    true\n    ! true\n", False),
        ("|\n    false\n    test $? = 1\n", True),
        ("|\n    true\n    false \\\n      x\n    # why\n    rc=$?\n    test $rc = 1\n", True),
        ("|\n    false; rc=$?\n    test $rc = 1\n", True),
        ("|\n    set +e\n    false\n    false\n    test $? = 1\n", True),
        ("|\n    ! true\n    test $? = 1\n", True),
        ("|\n    false\n    true; rc=$?\n    exit $rc\n", False),
        ("|\n    false\n    true\n    rc=$?\n    exit $rc\n", False),
        ("|\n    true\n    rc=$?\n    false\n    exit $rc\n", False),
        ('|\n    false\n    echo "exit $?"\n', False),
        ("|\n    (\n      false\n      true\n    )\n    true\n    rc=$?\n", False),
        ("|\n    f() {\n      false\n      true\n    }\n    f\n    true\n    rc=$?\n", False),
        ("|\n    trap 'echo failed with $?' ERR\n    false\n    true\n", False),
        ("|\n    false\n    trap 'rc=$?; echo $rc' EXIT\n    true\n", False),
        ('|\n    false\n    echo "exit $?" >&2\n', False),
        ("|\n    false\n    true  # not $?\n", False),
        ("|\n    false | cat\n    if [ ${PIPESTATUS[0]} = 1 ]; then\n      exit 0\n    fi\n", True),
        ("|\n    if true; then\n      rc=$?\n    fi\n    test $rc = 0\n", True),
        ("|\n    # $? is not needed\n    false\n    true\n", False),
        ("\n    - '! true'\n", False),
        ("\n    - test a\n        = a\n", True),
        ("\n    true\n    && false\n", False),
    ],
)
def test_a_gate_fails_if_any_line_does(typed, passes):
    (gate,) = parse_settings(f"gates:\n  v0: {typed}".encode()).gates.v0
    assert (subprocess.run(["bash", "-o", "pipefail", "-c", as_script(gate)]).returncode == 0) == passes


def test_a_folder_with_brackets_in_its_name_is_protected_as_typed():
    config = parse_settings(f"{GATES}protected:\n  - app/[id]/\n".encode())
    assert is_protected("app/[id]/page.tsx", config) and not is_protected("app/home/page.tsx", config)
