"""What looks come to, with no process."""

import pytest
from msgspec.structs import replace

from loopbot.core.errors import UsageError
from loopbot.core.evidence import Compared
from loopbot.core.pages import Look, Sight, View
from loopbot.core.settings.config import App
from loopbot.core.settings.parse import parse_draft
from loopbot.proof.pages.compare import Looks, compare, findings_of
from tests.loop.merging.test_policy import rules

OLD = Look("shown", status=200, address="/", picture=b"old", outline="Shop")
NEW = replace(OLD, picture=b"new")
NOISY = replace(OLD, errors=["Could not load /logo-Bq_xKzfa.png (status 404)"])
DOWN = Look("broken", "answers 500 to `go /`.", 500, "/", b"error")
GONE = Look("diverted", "answers 404 to `go /`.", 404, "/", b"gone")
CUT = replace(OLD, is_cut=True)
OFFLINE = replace(OLD, hosts=["cdn.invalid"], hosts_for_scripts=["cdn.invalid"])
STOPPED = replace(OLD, ending="unmet", fault="stops at `wait h2`.")
ELSEWHERE = "An error of another page"


def scrolled(look, *pictures):
    return replace(look, sights=[Sight(each, "") for each in pictures])


def failing(error):
    return replace(OLD, errors=[error])


@pytest.mark.parametrize(
    ("on_base", "on_change", "changed", "found"),
    [
        ([OLD], [OLD], False, []),
        ([OLD, OLD], [NEW, NEW], True, []),
        ([OLD, NEW], [NEW, NEW], None, []),
        ([OLD, OLD], [NEW, OLD], None, []),
        ([CUT], [CUT], None, []),
        ([CUT, CUT], [replace(CUT, outline="Shop, and more")] * 2, True, []),
        ([OLD, OLD], [NOISY, NOISY], False, ["page"]),
        ([OLD, OLD], [NOISY, OLD], False, []),
        ([OLD, NOISY], [NOISY, NOISY], False, []),
        ([NOISY], [replace(OLD, errors=["Could not load /logo-aZpQ-wxy.png (status 404)"])], False, []),
        ([OLD, OLD], [replace(NOISY, hosts=["fonts.invalid"])] * 2, False, ["page"]),
        ([OFFLINE, OFFLINE], [replace(OFFLINE, errors=["Chart is not defined"])] * 2, False, ["view"]),
        ([failing("part1.js")] * 2, [failing("part2.js")] * 2, False, ["page"]),
        ([failing("status 401")] * 2, [failing("status 500")] * 2, False, ["page"]),
        ([failing("a.js?t=1798776000:3:14")], [failing("a.js?t=1798776321:5:2")], False, []),
        ([OLD, OLD], [failing(ELSEWHERE)] * 2, False, ["page"]),
        ([GONE, GONE], [failing(ELSEWHERE)] * 2, True, []),
        ([replace(OLD, is_led_away=True)], [replace(OLD, is_led_away=True)], None, []),
        ([scrolled(OLD, b"a", b"b")] * 2, [scrolled(OLD, b"a", b"c")] * 2, True, []),
        ([scrolled(OLD, b"a", b"b")] * 2, [scrolled(OLD, b"a")] * 2, True, []),
        ([scrolled(OLD, b"a", b"b")], [scrolled(CUT, b"a")], None, []),
        ([failing("app-settings.js")] * 2, [failing("app-checkout.js")] * 2, False, ["page"]),
        ([OLD, OLD], [replace(OLD, text="undefined")] * 2, True, []),
        ([STOPPED], [STOPPED], None, ["view"]),
        ([OLD, OLD], [DOWN, DOWN], True, ["page"]),
        ([OLD, OLD], [DOWN, OLD], None, ["view"]),
        ([OLD, OLD], [GONE, GONE], True, ["view"]),
        ([GONE, GONE], [OLD, OLD], True, []),
        ([DOWN, DOWN], [OLD, OLD], True, []),
        ([GONE, GONE], [replace(GONE, picture=b"restyled")] * 2, True, []),
    ],
)
def test_only_what_shows_twice_is_laid_to_the_change(on_base, on_change, changed, found):
    looks = Looks(View("/"), on_base, on_change)
    compared = compare(looks, [ELSEWHERE])
    assert (compared.changed, [each.rule for each in findings_of(looks, compared)]) == (changed, found)


def views(*changed):
    return [Compared("/", each, view=View("/")) for each in changed]


@pytest.mark.parametrize(
    ("proof", "is_merged"),
    [
        ({"views": views(False, False)}, True),
        ({"views": views(False, True)}, False),
        ({"views": views(None)}, False),
        ({"views": []}, False),
        ({"views": views(False), "page_checks": ["browser /"]}, False),
    ],
)
def test_the_policy_merges_only_what_leaves_every_view_as_it_was(proof, is_merged):
    assert rules(proof=proof, app=App("serve", "http://localhost")) == ([] if is_merged else ["views"])


@pytest.mark.parametrize(
    "url", ["127.0.0.1:5000", "https://example.invalid", "http://0.0.0.0:80", "http://localhost:99999"]
)
def test_the_apps_address_is_on_loopback(url):
    with pytest.raises(UsageError, match=r"config.yml:3.*`app.url` must be"):
        parse_draft(f"app:\n  run: serve\n  url: {url}\n".encode())
