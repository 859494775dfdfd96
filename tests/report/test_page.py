"""The HTML page, in a real browser."""

import os
import re
import subprocess
import threading
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loopbot.render.report.page import as_html
from tests.report.ledgers import busy, queued, receipt, report_of
from tests.rig import needs

QUIET = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Dom(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(self.server.page.encode())


@pytest.fixture
def browse(tmp_path):
    """Opens a page in chromium, and gives what chromium printed and the paths that it asked for."""
    command = [needs.program("chromium"), *QUIET, f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)  # it refuses to start as root otherwise
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def browser(page, *flags):
            server.page, server.asked = page, []
            url = f"http://127.0.0.1:{server.server_port}/"
            done = subprocess.run([*command, *flags, url], capture_output=True, check=True, timeout=120)
            return done.stdout.decode(), set(server.asked) - {"/favicon.ico"}

        yield browser
        server.shutdown()


def test_titles_stay_text_and_nothing_else_is_loaded(browse):
    title = "</td><script>document.title='ran'</script><img src=/image onerror=alert(1)> é 日本 &amp;"
    history = [
        *busy(6),
        queued("<i>", title),
        receipt("1", "<i>", caught=[title], pull_request="javascript:alert(1)"),
        receipt("2", "linked", title=title, pull_request='https://forge.invalid/" onclick="alert(1)'),
    ]
    html, asked = browse(as_html(report_of(history)), "--dump-dom")

    dom = Dom(html)
    assert asked == {"/"}
    assert dom.texts.count(title) == 3
    assert {"svg", "rect", "table"} <= dom.tags and not dom.tags & {"script", "img", "i", "link"}
    assert not [name for name, _ in dom.attributes if name.startswith("on") or name == "src"]
    links = [url for name, url in dom.attributes if name == "href"]
    assert 'https://forge.invalid/" onclick="alert(1)' in links
    assert all(url.startswith("https://forge.invalid/") for url in links)


def test_the_page_follows_the_readers_colour_scheme(browse, tmp_path):
    page, pictures = as_html(report_of(busy(6))), []
    for scheme in (0, 1):
        file = tmp_path / f"{scheme}.png"
        browse(page, f"--screenshot={file}", f"--blink-settings=preferredColorScheme={scheme}")
        pictures.append(file.read_bytes())
    assert pictures[0] != pictures[1]


def test_columns_are_to_scale_on_a_true_time_axis():
    days = [receipt("1", usd=1), receipt("2", day=1, usd=4), receipt("3", day=3, usd=None)]
    page = as_html(report_of(days))
    bars = re.findall(r'<rect class="cost" x="(.*?)" .*? height="(.*?)"', page)
    (x0, low), (x1, high), (x3, unknown) = ((float(x), float(height)) for x, height in bars)
    assert (high / low, (x3 - x0) / (x1 - x0), unknown) == pytest.approx((4, 3, 0), abs=0.02)
    assert page.count(">?</text>") == 1
