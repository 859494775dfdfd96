"""Settings laid over a shared file, and under a job's ceiling."""

import pytest

from loopbot.core.errors import UsageError
from loopbot.core.settings.ceiling import under_the_ceiling
from loopbot.core.settings.parse import parse_settings

COMMIT = "a1" * 20
GATES = "gates: {v1: [make]}\n"


def extends(path="0.yml"):
    return f"extends: acme/ci@{COMMIT}:{path}\n"


def laid(own, *shared):
    """The shared files are 0.yml, 1.yml and so on."""
    return parse_settings(own.encode(), shared=lambda file: shared[int(file.path[0])].encode())


@pytest.mark.parametrize(
    ("shared", "own", "means"),
    [
        ("limits: {turns: 9, jobs: 1}", "Limits: {jobs: 2}", "limits: {turns: 9, jobs: 2}"),
        ("protected: [a, b]\nlabel: x", "protected: [c]\nlabel: y", "protected: [c]\nlabel: y"),
        ("protected: [a]", "protected: []", ""),
        ("protected: [a]\nlimits: {turns: 9}", "protected: null\nlimits: {turns: ~}", ""),
        ("protected: [a]\nenv: {A: b}", "protected:\nenv: {A: }", "protected: [a]\nenv: {A: b}"),
        ("limits: {usd_per_day: 3}", "limits: {usd_per_day: null}", "limits: {usd_per_day: null}"),
        ("merge: {per_day: 2}", "merge: null", ""),
        ("merge: {survivors: 2, tier: V1}", "merge: {survivors: 0}", "merge: {tier: V1}"),
        ("env: {A: a, B: b}", "env: {B: null, C: c, D: null}", "env: {A: a, C: c}"),
        ("services: [postgres, redis]", "services: {redis: null, mysql: {}}", "services: [postgres, mysql]"),
        ("builder: {agent: claude}", "builder: {agent: null, command: x}", "builder: {command: x}"),
        (
            "prices: {m: {input: 1, output: 2, cache_write: 3, cache_read: 4}}",
            "prices: {m: {input: 5}}",
            "prices: {m: {input: 5, output: 2, cache_write: 3, cache_read: 4}}",
        ),
        ("install_from: [a.lock]", "install: [x]", "install_from: [a.lock]\ninstall: [x]"),
    ],
)
def test_mappings_merge_all_else_replaces_and_null_lifts(shared, own, means):
    assert laid(extends() + own, GATES + shared) == laid(extends() + GATES + means, "")


def test_five_shared_files_may_lie_one_under_another():
    between = [f"{extends(f'{n + 1}.yml')}env: {{N{n}: x, LAST: {n}}}" for n in range(4)]
    config = laid(extends(), *between, GATES)
    assert (config.gates.v1, len(config.env), config.env["LAST"]) == (("make",), 5, "0")


@pytest.mark.parametrize(
    ("own", "shared", "said"),
    [
        ("\nextends: acme/ci@main:0.yml", "", ".loop/config.yml:2: `extends` is not pinned"),
        ("extends: acme/ci@a1a1a1a:0.yml", "", "is not pinned"),
        ("extends: acme/ci:0.yml", "", "is not pinned"),
        (f"extends: acme/ci@{COMMIT}", "", ":1: `extends` names no file"),
        (f"extends: https://example.invalid/acme/ci@{COMMIT}:0.yml", "", "with no host"),
        (f"extends: acme/../ci@{COMMIT}:0.yml", "", "names no file"),
        ("extends: [a, b]", "", ":1: `extends` takes plain text"),
        (extends(), "\n" + extends(), "acme/ci@a1a1a1a:0.yml:2: `extends` goes round in a circle"),
        (extends(), GATES + "limit: {}", "0.yml:2: unknown key `limit`. Did you mean `limits`?"),
        (extends(), GATES + "a: [", "0.yml:2: not valid YAML"),
        (extends(), "gates:\n  v0: ! grep a", "0.yml:2: YAML would drop this `!`"),
        (extends(), "gates:\n  v0: |\n    ! grep a\n    make", "0.yml:3: bash would go on"),
        (extends(), GATES + "backlog: ../x.md", "0.yml:2: `backlog: ../x.md` must be"),
        (extends(), "#" * 70_000, "0.yml is over 64 KB"),
        (extends() + "env: {A: b}", GATES + "env: {PATH: b}", "0.yml:2: `env` cannot set PATH"),
        (extends() + "env: {PATH: b}", GATES + "env: {A: b}", ".loop/config.yml:2: `env` cannot set PATH"),
        (
            GATES + "merge:\n  paths: src/** docs/**",
            "",
            ":3: `src/** docs/**` under `merge.paths` would match",
        ),
        (GATES + "merge: {paths: [../src]}", "", "under `merge.paths` would match nothing"),
        (GATES + "merge: {survivors: -1}", "", "Use a whole number from 0."),
        (GATES + "merge: {per_day: 0}", "", "Use a whole number from 1."),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_names_its_own_file_and_line(own, shared, said):
    with pytest.raises(UsageError) as refusal:
        laid(own, shared)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("own", "given", "holds"), [(9, "2.5", 2.5), (2, "9", 2), ("null", "4", 4), (9, "", 9)]
)
def test_the_jobs_ceiling_only_lowers_the_days_limit(own, given, holds):
    config = laid(f"{GATES}limits: {{usd_per_day: {own}}}")
    assert under_the_ceiling(config, {"LOOPBOT_USD_PER_DAY": given}).limits.usd_per_day == holds


@pytest.mark.parametrize("given", ["0.00", "-1", "nan", "inf", "$5"])
def test_a_ceiling_that_is_no_amount_is_refused(given):
    with pytest.raises(UsageError, match="LOOPBOT_USD_PER_DAY cannot be"):
        under_the_ceiling(laid(GATES), {"LOOPBOT_USD_PER_DAY": given})
