"""What the proxy lets through. Names lead where a stand-in resolver says, and only loopback is ever dialled."""

import ipaddress
import socket
import tracemalloc
from contextlib import contextmanager, nullcontext

import pytest

from loopbot.core.errors import UsageError
from loopbot.core.settings.hosts import Host, parse_host
from loopbot.core.settings.parse import parse_settings
from loopbot.sandbox.network import policy
from loopbot.sandbox.network.policy import NotAllowed, Policy
from loopbot.sandbox.network.proxy import Proxy
from loopbot.sandbox.network.traffic import Traffic
from tests.rig.listener import Page
from tests.rig.world import bash, finish


@pytest.fixture
def resolve_to(monkeypatch):
    def setter(*addresses):
        monkeypatch.setattr(policy, "resolve", lambda _: [*map(ipaddress.ip_address, addresses)])

    setter("127.0.0.1")
    return setter


@contextmanager
def proxy_with(rules, traffic=None):
    """Gives a function that sends bytes to it, and returns the answer as a file."""
    proxy = Proxy(rules, traffic or Traffic(), {}, None)
    with (
        socket.create_server(("127.0.0.1", 0)) as door,
        socket.fromfd(proxy.descriptor, socket.AF_UNIX, 1) as inside,
    ):
        socket.send_fds(inside, [b"."], [door.fileno()])

        def ask(request):
            with socket.create_connection(door.getsockname(), 10) as client:
                client.sendall(request.encode("latin-1"))
                return client.makefile("rb")

        yield ask
        proxy.close()


def get(url, host="any"):
    return f"GET {url} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"


def tunnel(host):
    return f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n{get('/')}"


@pytest.mark.parametrize(
    ("listed", "asked", "is_allowed"),
    [
        ("CDN.example.org", "cdn.example.org.:443", True),
        ("cdn.example.org", "cdn.example.org:22", False),
        ("cdn.example.org", "a.cdn.example.org:443", False),
        ("cdn.example.org:8443", "cdn.example.org:443", False),
        ("*.example.org", "a.b.example.org:80", True),
        ("*.example.org", "example.org:80", False),
        ("*.example.org", "badexample.org:80", False),
        ("localhost:9000", "127.0.0.1:9000", True),
        ("localhost:9000", "127.0.0.1:9001", False),
        ("[::1]:9000", "[0:0::1]:9000", True),
    ],
)
def test_what_an_entry_allows(listed, asked, is_allowed):
    assert parse_host(asked).is_among([parse_host(listed)]) == is_allowed


@pytest.mark.parametrize(
    "entry",
    [
        "https://a.org",
        "a.org/path",
        "a.org:0",
        "a.org:99999",
        "*",
        "*.org",
        "a.*.org",
        "127.1",
        "localhost",
        "a b",
    ],
)
@pytest.mark.parametrize("lead", ["sandbox:\n  allow:", "label: x\ndocs:"])
def test_a_malformed_entry_is_refused_with_its_line(lead, entry):
    with pytest.raises(UsageError, match=r"config\.yml:5: "):
        parse_settings(f"gates: {{v0: [x]}}\n{lead}\n    - fine.org\n    - '{entry}'\n".encode())


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "10.0.0.1", "169.254.0.1", "100.64.0.1", "::ffff:10.0.0.1", "fd00::1"]
)
def test_a_public_name_may_not_lead_to_a_private_address(resolve_to, address):
    """Only the decision is asked for, so nothing is dialled."""
    resolve_to("2600::", address)
    host = Host("cdn.example.org", 443)
    with pytest.raises(NotAllowed, match="private address"):
        Policy([host]).addresses_of(host)
    assert Policy([host], of_the_base=[host]).addresses_of(host)
    assert Policy([host, Host(str(ipaddress.ip_address(address)))]).addresses_of(host)
    assert Policy([Host("db.internal")]).addresses_of(Host("db.internal", 443))


@pytest.mark.parametrize(
    "request_for", [lambda host: get(f"http://{host}/"), tunnel], ids=["plain", "tunnel"]
)
def test_only_the_bases_own_use_lets_it_through_to_there(resolve_to, listen, request_for):
    listener, traffic = listen(), Traffic()
    host = Host("mirror.example.org", listener.server_port)
    with proxy_with(Policy([host]), traffic) as ask:
        assert b" 403 " in ask(request_for(host)).readline() and listener.connections == 0
    with proxy_with(Policy(of_the_base=[host], also_those=True), traffic) as ask:
        assert b"heard" in ask(request_for(host)).read()
    assert traffic.hosts == [str(host)] and list(traffic.refused) == [host]


@pytest.mark.parametrize(
    ("host", "address", "is_allowed"),
    [
        (Host("cdn.example.org", 80), "2600::", True),
        (Host("mirror.example.org", 443), "10.0.0.1", True),
        (Host("mirror.example.org", 80), "10.0.0.1", False),
        (Host("cdn.example.org", 443), "169.254.0.1", False),
        (Host("cdn.example.org", 443), "::ffff:127.0.0.1", False),
        (Host("db.internal", 443), "10.0.0.1", False),
        (Host("10.0.0.1", 443), "10.0.0.1", False),
    ],
)
def test_settings_that_a_model_wrote_reach_only_the_outside(resolve_to, host, address, is_allowed):
    """Only the decision is asked for, so nothing is dialled."""
    resolve_to(address)
    with nullcontext() if is_allowed else pytest.raises(NotAllowed, match="a model wrote"):
        assert Policy(any_outside_host=True).addresses_of(host)


def test_a_name_that_is_not_allowed_is_not_even_looked_up(monkeypatch):
    monkeypatch.setattr(policy, "resolve", pytest.fail)
    with pytest.raises(NotAllowed):
        Policy().addresses_of(Host("the-source.example.org", 443))


def test_a_name_is_looked_up_once_for_a_command(monkeypatch):
    answers = iter(["2600::", "10.0.0.1"])
    monkeypatch.setattr(policy, "resolve", lambda _: [ipaddress.ip_address(next(answers))])
    rules = Policy([host := Host("cdn.example.org", 443)])
    assert rules.addresses_of(host) == rules.addresses_of(host) == [ipaddress.ip_address("2600::")]


def test_the_host_header_is_the_addresss_own(listen):
    listener = listen()
    with proxy_with(Policy([parse_host(listener.host)])) as ask:
        ask(get(f"{listener.url}/a?b", host="another.invalid")).read()
    assert (listener.heard, listener.headers[0]["host"]) == (["/a?b"], listener.host)


@pytest.mark.parametrize(
    "nonsense", ["\x16\x03\x01\r\n\r\n", get("/"), get("ftp://a/"), get("http://[/"), tunnel("*.a.b:1")]
)
def test_nonsense_does_not_break_it(listen, nonsense):
    listener, traffic = listen(), Traffic()
    with proxy_with(Policy([parse_host(listener.host)]), traffic) as ask:
        assert b" 200 " not in ask(nonsense).read()
        assert b"heard" in ask(get(listener.url)).read() and not traffic.failures


def test_it_goes_through_the_jobs_own_proxy_with_its_login(resolve_to, listen, monkeypatch):
    resolve_to()
    theirs = listen()
    monkeypatch.setenv("HTTP_PROXY", f"http://me:dummy@{theirs.host}")
    with proxy_with(Policy([Host("cdn.invalid")])) as ask:
        assert b"heard" in ask(get("http://cdn.invalid/a")).read()
    assert (theirs.heard, theirs.headers[0]["proxy-authorization"]) == (
        ["http://cdn.invalid/a"],
        "Basic bWU6ZHVtbXk=",
    )


@pytest.mark.parametrize(
    "request_for", [lambda host: get(f"http://{host}/"), tunnel], ids=["plain", "tunnel"]
)
def test_it_streams_in_flat_memory(listen, request_for):
    listener = listen({"/": Page(lambda: [bytes(2**20)] * 100)})
    with proxy_with(Policy([parse_host(listener.host)])) as ask:
        tracemalloc.start()
        answer = ask(request_for(listener.host))
        received = sum(map(len, iter(lambda: answer.read(2**16), b"")))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert received > 100 * 2**20 and peak < 8 * 2**20


NEEDS_A_HOST = "curl -fsS -m 5 http://cdn.invalid/data\n"


@pytest.mark.long
def test_a_test_that_is_refused_a_host_starts_no_repair(world):
    world.start("alpha", files={"tests/test_cdn.sh": NEEDS_A_HOST})
    ran = world.loopbot("run", "--json")
    assert (ran.receipt["tier"], [event["kind"] for event in world.events("queued")]) == ("V2", ["task"])
    refusal = "refused cdn.invalid. To allow it, list it under `sandbox.allow`"
    assert refusal in ran.err and "cdn.invalid. To allow it" in " ".join(world.loopbot("doctor").out.split())


def test_nor_does_one_that_needs_a_port_of_the_job(world, listen):
    listener = listen()
    ran = world.start("alpha", files={"tests/test_port.sh": f"curl -fsS {listener.url}\n"}).loopbot("run")
    assert f"refused {listener.host}." in ran.err and listener.connections == 0
    assert [event["kind"] for event in world.events("queued")] == ["task"]


def test_the_host_that_a_changes_test_is_refused_is_named_too(world):
    work = bash(f"echo '{NEEDS_A_HOST.strip()}' > tests/test_alpha.sh")
    world.start("alpha", limits={"attempts": 1}).model.script(builder=[work, finish(), finish()])
    assert "refused cdn.invalid. To allow it" in world.loopbot("run").err


def test_a_gate_that_names_no_test_and_is_refused_one_is_a_fault_of_the_set_up(world):
    world.start("alpha", gates={"v1": ["sh tests/test_old.sh"]}).break_it({"tests/test_old.sh": NEEDS_A_HOST})
    ran = world.loopbot("run")
    assert ran.code == 2 and "refused cdn.invalid" in ran.err and not world.model.was_given_work


def test_a_host_that_passing_tests_ask_for_too_is_not_blamed(world):
    world.start(files={"tests/test_cdn.sh": f"{NEEDS_A_HOST}true\n"}, limits={"attempts": 1}).break_it()
    world.push({".loop/BACKLOG.md": "- [ ] Add alpha\n"})
    world.loopbot("run")
    assert "repair" in [event["kind"] for event in world.events("queued")]
