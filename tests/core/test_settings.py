import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopbot.core.errors import UsageError
from loopbot.core.settings import parse_settings

CLEAN = "gates:\n  v1: [make test]\nlimits:\n  turns: 9\nrequire:\n  fw/**: V3\n"


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("gates", "Gates").replace("v1", "V1").replace("V3", "v3").encode(),
        f"---\n# My settings\n\n{CLEAN}\n\nsetup:\n".encode(),
        CLEAN.replace("[make test]", "make test").replace("9", "'9'").encode(),
    ],
)
def test_settings_as_people_save_them(typed):
    assert parse_settings(typed) == parse_settings(CLEAN.encode())


def test_words_that_yaml_would_convert_stay_words():
    config = parse_settings(
        b"gates: {v0: [true, 3.10]}\nlimits: {usd_per_day: null, usd_per_run: }\nsweep: No"
    )
    assert (config.gates.v0, config.sweep) == (("true", "3.10"), False)
    assert (config.limits.usd_per_day, config.limits.usd_per_run) == (None, 5)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "names no gates"),
        ("gates: {}", "names no gates"),
        ("gates: [make]", ":1: `gates` must hold keys"),
        (CLEAN + "gates: {}", ":7: `gates` is set twice"),
        (CLEAN.replace("turns", "turn"), ":4: unknown key `limits.turn`. Did you mean `limits.turns`?"),
        (CLEAN.replace("9", "0"), ":4: `limits.turns` cannot be `0`"),
        (CLEAN.replace("turns: 9", "usd_per_run: nan"), "cannot be `nan`"),
        (CLEAN + "deliver: mail", "Use one of: pr, push"),
        (CLEAN + "backlog: ../x.md", "inside the repository"),
        ("gates:\n  v1:\n    - echo a: b", ":3: `gates.v1` takes plain text"),
        (CLEAN + "protected: a.txt, ops/**", ":7: `a.txt, ops/**` under `protected` would match nothing"),
        (CLEAN.replace("fw/**", "fw/{a,b}"), "under `require` would match nothing"),
        (CLEAN + r"protected: ['src\a.txt']", "with / in paths"),
        (CLEAN + r'label: "\U99999999"', "no character"),
        (CLEAN + r'label: "\ud800"', "unreadable entry"),
        ("gates: " + "[" * 5000, "nested too deeply"),
        ("#" * 70_000, "over 64 KB"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_settings_name_the_place(text, said):
    with pytest.raises(UsageError) as refusal:
        parse_settings(text.encode())
    assert said in str(refusal.value)


@given(st.lists(st.sampled_from([*CLEAN.split(" "), *"{}[]:,&*!?-\n\t \0\"'", "null", "builder", "a"])))
def test_any_text_gives_gates_or_a_usage_error(pieces):
    try:
        gates = parse_settings("".join(pieces).encode()).gates
    except UsageError as error:
        assert str(error).startswith(".loop/config.yml")
    else:
        assert gates.v0 or gates.v1 or gates.v2
