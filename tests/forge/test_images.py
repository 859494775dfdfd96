"""Which links are fetched, from where, and who sees the token. Only the tests' own listeners are asked."""

import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

from loopbot.core.errors import Refused
from loopbot.forge import images
from loopbot.forge.gitea import images as gitea
from loopbot.forge.github import images as github
from loopbot.forge.gitlab import images as gitlab
from loopbot.forge.protocol import Connection
from tests.forge.test_contract import Clone
from tests.rig.fake_server import HANG_UP, Answer, FakeServer, route

ID, SECRET = "0a1b2c3d-0000-4000-8000-0123456789ab", "0123456789abcdef" * 2
HUB, TEA, LAB = "https://github.com", "https://tea.invalid/git", "https://lab.invalid/git"
HUB_FILE = "https://api.github.com/repos/o/r/contents/docs%2Fa%20b.png?ref=main"
TEA_FILE = "http://inside.invalid/api/v1/repos/o/r/media/main/a.png"
TEA_ATTACHMENT = f"http://inside.invalid/o/r/attachments/{ID}"
LAB_UPLOAD = f"{LAB}/api/v4/projects/o%2Fr/uploads/{SECRET}/a.png"


def source_of(forge, link, version="1.25.5"):
    """With a client that can make no request."""
    site, api, repo = {
        github: (HUB, "https://api.github.com", "/repos/o/r"),
        gitea: (TEA, "http://inside.invalid/api/v1", "/repos/o/r"),
        gitlab: (LAB, f"{LAB}/api/v4", "/projects/o%2Fr"),
    }[forge]
    home = SimpleNamespace(id=7, private=False, full_name="o/r", path_with_namespace="o/r")
    home.html_url = home.web_url = f"{site}/o/r"
    client = SimpleNamespace(repo=repo, web_url="http://inside.invalid/o/r")
    client.connection = Connection(api_url=api, repo="o/r", token="dummy")
    client.repository = client.project = lambda: home
    client.find = lambda *_, **__: version
    return forge.source_of(client, True, link)


@pytest.mark.parametrize(
    ("forge", "link", "url"),
    [
        (github, f"{HUB}/O/R/blob/main/docs/a%20b.png?raw=true", HUB_FILE),
        (github, "../blob/main/docs/a%20b.png?raw=true", HUB_FILE),
        (github, "https://raw.githubusercontent.com/o/r/refs/heads/main/docs/a%20b.png", HUB_FILE),
        (gitea, f"attachments/{ID}", TEA_ATTACHMENT),
        (gitea, f"/git/attachments/{ID}", TEA_ATTACHMENT),
        (gitea, f"{TEA}/attachments/{ID}?sudo=admin", TEA_ATTACHMENT),
        (gitea, f"{TEA}/o/r/attachments/{ID}", TEA_ATTACHMENT),
        (gitea, f"{TEA}/o/r/raw/branch/main/a.png", TEA_FILE),
        (gitlab, f"/uploads/{SECRET}/a.png", LAB_UPLOAD),
        (gitlab, f"{LAB}/o/r/uploads/{SECRET}/a.png", LAB_UPLOAD),
        (gitlab, f"{LAB}/-/project/7/uploads/{SECRET}/a.png", LAB_UPLOAD),
    ],
)
def test_the_token_goes_to_an_address_of_loopbots_own_making(forge, link, url):
    source = source_of(forge, link)
    assert source.url == url and "dummy" in str(source.headers)


@pytest.mark.parametrize(
    "link",
    [
        f"{HUB}/user-attachments/assets/{ID}",
        f"{HUB}/o/r/assets/12/{ID}",
        f"https://user-images.githubusercontent.com/12/34-{ID}.png",
        f"https://private-user-images.githubusercontent.com/12/34-{ID}.png?jwt=a.b",
        f"https://github-production-user-asset-6210df.s3.amazonaws.com/12/34-{ID}.png?X-Amz-Date=1%2F2",
    ],
)
def test_githubs_attachments_are_asked_for_without_the_token(link):
    assert source_of(github, link) == (link, {})


@pytest.mark.parametrize(
    ("forge", "link"),
    [
        (github, f"{HUB}/o/r2/raw/main/a.png"),
        (github, f"{HUB}/o/other/assets/12/{ID}"),
        (github, f"{HUB}/o/r/raw/main/%2e%2e/%2e%2e/%2e%2e/other/raw/main/a.png"),
        (github, f"{HUB}.invalid/user-attachments/assets/{ID}"),
        (github, f"{HUB}@elsewhere.invalid/user-attachments/assets/{ID}"),
        (github, f"http://github.com/user-attachments/assets/{ID}"),
        (github, "https://raw.githubusercontent.com/o/other/main/a.png"),
        (github, "https://api.github.com/user"),
        (gitea, f"{TEA}/o/other/attachments/{ID}"),
        (gitea, f"{TEA}/o/r/raw/../../../../user"),
        (gitea, f"{TEA}/o/r/raw/a\\..\\b"),
        (gitea, f"{TEA}/api/v1/user"),
        (gitea, f"//elsewhere.invalid/attachments/{ID}"),
        (gitea, f"file:///attachments/{ID}"),
        (gitlab, f"{LAB}/-/project/8/uploads/{SECRET}/a.png"),
        (gitlab, f"{LAB}/o/r/sub/-/raw/main/a.png"),
        (gitlab, f"/uploads/{SECRET}/..%2F..%2Fvariables"),
        (gitlab, f"/uploads/{SECRET}/a%0A.png"),
        (gitlab, ""),
    ],
)
def test_any_other_link_has_no_source(forge, link):
    assert source_of(forge, link) is None


@pytest.mark.parametrize("version", ["1.24.7", "11.0.1+gitea-1.22.0", None])
def test_an_older_gitea_gets_no_token_for_a_public_repositorys_attachment(version):
    assert source_of(gitea, f"/attachments/{ID}", version) == (TEA_ATTACHMENT, {})


class Listener(FakeServer):
    answer = Answer(200, b"image")

    @route("GET", "/.*")
    def anything(self, request):
        return self.answer


@pytest.fixture
def listener(tmp_path):
    with Listener(tmp_path, "/unused.git", {}) as server:
        yield server


@pytest.mark.parametrize("name", ["github", "gitlab"])
def test_neither_a_link_nor_a_redirect_leads_off_the_forge(open_site, listener, name):
    site = open_site(name)
    forge, link = site.forge(), site.upload("stranger", None, b"image")
    elsewhere = listener.url + link.removeprefix(site.server.url)
    with pytest.raises(Refused, match="not an attachment"):
        forge.image(elsewhere, 100, True)
    for location in (elsewhere, site.server.prefix + "/user"):
        site.server.fail("GET", "/uploads/|/storage/", 302, headers={"Location": location})
        with pytest.raises(Refused, match="does not follow"):
            forge.image(link, 100, True)
    assert not listener.requests and not any(path.endswith("/user") for _, path in site.server.requests)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Answer(302, None, {"Location": "/again"}), "too often"),
        (Answer(302, None, {"Location": "http://["}), "malformed"),
        (Answer(200, b"Sign in", {"Content-Type": "text/html"}), "does not show"),
        (Answer(502), "answered 502"),
        (Answer(HANG_UP), "did not deliver"),
    ],
)
def test_each_failure_is_a_plain_refusal(listener, answer, reason):
    listener.answer = answer
    with pytest.raises(Refused, match=reason):
        images.fetch(listener.url, 100, lambda link: images.Source(listener.url))


def test_a_slow_forge_is_not_waited_for(listener, monkeypatch):
    monkeypatch.setattr(images, "SECONDS", 0.05)
    started = time.monotonic()
    with listener.lock, pytest.raises(Refused):
        images.fetch(listener.url, 100, images.Source)
    assert time.monotonic() - started < 5


def test_a_public_github_repository_lends_strangers_no_token(open_site):
    site = open_site("github", enterprise=True)
    site.server.features["private"] = False
    assert site.forge().image(site.upload("stranger", None, b"image"), 100, True) == b"image"
    assert {method for method, _ in site.server.requests} == {"GET"}


def test_a_private_one_lends_it_only_for_an_operators_link(open_site):
    site = open_site("github", enterprise=True)
    link = site.upload("stranger", None, b"image")
    with pytest.raises(Refused):
        site.forge().image(link, 100, False)
    assert site.forge().image(link, 100, True) == b"image"


@pytest.mark.parametrize(("name", "raw"), [("github", "raw"), ("gitlab", "-/raw")])
def test_a_file_of_the_repository_is_fetched(open_site, tmp_path, name, raw):
    site = open_site(name)
    Clone(tmp_path / "clone", site)
    assert (
        site.forge().image(f"{site.server.web_url}/{raw}/main/README.md", 100, True) == b"one\ntwo\nthree\n"
    )


def test_a_private_gitea_repository_gives_its_own_files_and_no_others(open_site, tmp_path):
    site, other = open_site("gitea", private=True), open_site("gitea", private=True)
    Clone(tmp_path / "clone", site)
    own, theirs = (
        each.upload("operator", each.open_issue("operator", "See"), b"image") for each in (site, other)
    )
    forge = site.forge()
    assert forge.image(own, 100, True) == forge.image(site.server.url + own, 100, True) == b"image"
    readme = f"/{site.repo}/raw/branch/main/README.md"
    for _ in range(100):  # Gitea takes in a push some time after it has answered
        with suppress(Refused):
            forge.image(readme, 100, True)
            break
        time.sleep(0.1)
    assert forge.image(readme, 100, True) == b"one\ntwo\nthree\n"
    with pytest.raises(Refused):
        forge.image(theirs, 100, True)
