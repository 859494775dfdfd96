"""The table in docs/security.md, tried from each place where code runs."""

from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.rig.modes import MODES
from tests.rig.world import approve, bash, finish, make, restate

PAGE = Path(__file__).parents[2] / "docs/security.md"
JOB = {
    "PIP_INDEX_URL": "http://index.invalid/simple",
    "FOR_INSTALL": "dummy-token-0123456789",
    "OWN": "its own",
}

# Each host is tried directly, and through the proxy whatever NO_PROXY says. Only the allowed one hears the rest.
PROBE = """\
has() { [ -n "$1" ] && echo Yes || echo No; }
try() { curl -s -m 0.2 --noproxy '' "$1" || true; curl -s -m 0.2 --noproxy '*' "$1" || true; }
place=$1 other=%(other)s
case $place in install|setup)
    if grep -q more requirements.txt; then place=$1-change; else place=$1-base other=%(another)s; fi
esac
try "%(used)s/$place" & try "$other/$place" & wait
keys=$(env | grep -e dummy-model-key -e LOOPBOT_TOKEN)
curl -s "%(allowed)s/$place?index=$(has "$PIP_INDEX_URL")&token=$(has "$FOR_INSTALL")&keys=$(has "$keys")"
"""
PLACES = {
    "shell": "a role's shell",
    "gate": "a gate",
    "service": "a service",
    "check": "an evaluator's check",
    "mutant": "a mutant",
    "install-base": "`install` on the base",
    "setup-base": "`setup` on the base",
    "install-change": "`install` on a change",
    "setup-change": "`setup` on a change",
    "outside": "an outside builder",
    "outside-env": "an outside builder with `builder.env`",
}


def promised():
    rows = [line.strip("| ").split(" | ") for line in PAGE.read_text().splitlines() if line.startswith("| ")]
    return {place: row[1:] for row in rows[1:] for place in row[0].lower().split(", ")}


class Hosts:
    def __init__(self, listen):
        self.allowed, self.used, self.other, self.another = listen(), listen(), listen(), listen()

    def start(self, world, mode, **settings):
        probe = PROBE % {name: listener.url for name, listener in vars(self).items()}
        world.start(
            "alpha",
            files={"probe.sh": probe, "requirements.txt": "one\n"},
            sandbox={"mode": mode.setting, "allow": [self.allowed.host]},
            install=["sh probe.sh install"],
            install_from=["/probe.sh", "/requirements.txt"],
            install_env=["FOR_INSTALL"],
            **settings,
        )

    def seen(self):
        rows = {}
        for report in map(urlsplit, self.allowed.heard):
            hosts = (self.used.heard, self.other.heard + self.another.heard)
            reached = ["Yes" if report.path in heard else "No" for heard in hosts]
            row = ["Yes", *reached, *(value for (value,) in parse_qs(report.query).values())]
            assert rows.setdefault(PLACES[report.path[1:]], row) == row
        return rows


def test_every_row_has_a_place():
    assert set(promised()) == set(PLACES.values())


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.sampled
def test_the_rows_of_an_iteration(world, listen, mode):
    hosts = Hosts(listen)
    services = {"own": {"run": "sh probe.sh service; touch $HOME/up; sleep 100", "ready": "rm $HOME/up"}}
    hosts.start(world, mode, setup=["sh probe.sh setup"], services=services, limits={"mutant_minutes": 1})
    test = "grep -q ok src/alpha.txt && if [ -e src/extra.txt ]; then sh probe.sh gate; else sh probe.sh mutant; false; fi"
    work = f"echo ok | tee src/alpha.txt src/extra.txt; echo more >> requirements.txt; echo '{test}' > tests/test_alpha.sh"

    def with_a_check(request):
        verdict = approve(request)
        verdict["input"]["criteria"][0]["check"] = "sh probe.sh check"
        return verdict

    world.model.script(
        planner=[restate(scope=["src/**", "tests/**", "requirements.txt"])],
        builder=[bash("sh probe.sh shell"), bash(work), finish(), finish()],
        evaluator=[with_a_check, with_a_check],
    )
    receipt, log = mode.run(world, **JOB)

    assert hosts.seen() == {row: cells for row, cells in promised().items() if "outside" not in row}
    assert hosts.other.connections == 0 and f"refused {hosts.other.host}. To allow it" in log
    assert receipt["sandbox"] == mode.name
    assert set(receipt["hosts"]) - {hosts.another.host} == {hosts.allowed.host, hosts.used.host}
    assert f"sandbox: {mode}; reached `{receipt['hosts'][0]}`, " in world.site.pulls()[0].body


@pytest.mark.parametrize(("place", "env"), [("outside", []), ("outside-env", ["OWN"])])
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.sampled
@pytest.mark.long
def test_the_rows_of_an_outside_builder(world, listen, mode, place, env):
    hosts = Hosts(listen)
    hosts.start(
        world, mode, builder={"command": f"sh probe.sh {place}; {make()['input']['command']}", "env": env}
    )
    receipt, _ = mode.run(world, **JOB)
    assert hosts.seen()[PLACES[place]] == promised()[PLACES[place]]
    label = f"{mode}, network open to the builder" if env else mode.name
    assert (receipt["sandbox"], receipt["usd"] is None) == (label, bool(env))
    assert f"sandbox: {label}" in world.site.pulls()[0].body
