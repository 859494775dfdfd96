import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopbot.core.errors import UsageError
from loopbot.core.settings.parse import parse_settings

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


@pytest.mark.parametrize(
    "typed",
    [
        "{postgres: {}, redis: {}}",
        "\n  postgres:\n  redis:",
        "[postgres, redis]",
        "{PostgreSQL: {}, Redis: {}}",
    ],
)
def test_built_in_services_as_people_list_them(typed):
    assert list(parse_settings(f"{CLEAN}services: {typed}".encode()).services) == ["postgres", "redis"]


def test_packages_alone_are_gates_enough_and_folders_are_read_as_typed():
    typed = b"packages:\n  ./a/: {gates: {v1: make}}\n  b: {needs: [a/]}\nenv: {EMPTY: '', no_proxy: 1, NO_PROXY: 2}"
    config = parse_settings(typed)
    assert (list(config.packages), config.packages["b"].needs) == (["a", "b"], ("a",))
    assert config.env == {"EMPTY": "", "no_proxy": "1", "NO_PROXY": "2"}


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (
            "packages:\n  a: {needs: [b]}\n  b: {needs: [a]}",
            ":8: `needs` goes round in a cycle: a needs b needs a",
        ),
        ("packages:\n  core: {}\n  web:\n    needs: [cor]", ":10: `web` needs `cor`, which is not under"),
        ("packages:\n  ../a: {}", ":8: `../a` under `packages` is not one folder"),
        ("packages:\n  packages/*: {}", "is not one folder"),
        ("packages:\n  a: {}\n  a/: {}", "is set twice"),
        ("services:\n  mongo: {}", ":8: `services.mongo` is not built in"),
        ("services:\n  postgres: {image: postgres}", "loopbot starts no container"),
        ("services:\n  postgres: true", "Write `{}` for one that is built in"),
        ("services:\n  queue: {run: q, port: 1}", "both `run` and `port`"),
        ("services:\n  search: {port: 70000}", ":8: `services.search.port` cannot be `70000`"),
        ("env:\n  A B: c", ":8: `env` has an entry that is no variable's name"),
        ("env: {PATH: bin}", "cannot set PATH"),
        ("install_env: [TOKEN]", ":7: only `install` gets `install_env`"),
        ("install: x\ninstall_env: [TOKEN]\nsandbox: {env: [TOKEN]}", "the model would get it"),
    ],
)
def test_settings_that_do_not_fit_together_name_the_place(more, said):
    with pytest.raises(UsageError) as refusal:
        parse_settings((CLEAN + more).encode())
    assert said in str(refusal.value)
