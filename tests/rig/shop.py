"""A small shop with pages, for a `World`. Its suite passes whatever they look like."""

import re
from io import BytesIO

from tests.rig import needs
from tests.rig.model import call
from tests.rig.world import bash, finish

APP = {"run": "python3 src/serve.py", "url": "http://127.0.0.1:5077", "seed": "echo tea > stock.txt"}
SERVER = """\
import http.server
import os
import time


class Handler(http.server.SimpleHTTPRequestHandler):
    def say(self, text, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        if self.path == "/stock":
            self.say(open("stock.txt").read())
        elif self.path == "/now":
            self.say(f"<p>{time.time()}</p>")
        elif self.path == "/secret":
            self.say(f"<p>{os.environ.get('SHOP_TOKEN')}</p>")
        elif self.path == "/away":
            self.say("", 302, Location="http://elsewhere.invalid/")
        elif self.path == "/orders":
            self.say("", 302, Location="/account")
        elif self.path == "/export":
            self.say("tea", Content_Disposition="attachment")
        elif self.path == "/die":
            os._exit(3)
        elif self.path == "/stream":
            self.say("<p>more")
            while True:
                self.wfile.write(b" and more")
                time.sleep(0.1)
        elif self.path == "/account" and "user=ada" not in self.headers.get("Cookie", ""):
            self.say('<form method="post"><input name="user"><button>Log in</button></form>')
        elif self.path == "/account":
            self.say("<h1>Orders of ada</h1>")
        else:
            self.directory = "src/site"
            super().do_GET()

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.say("", 303, Location="/account", Set_Cookie=form)


http.server.ThreadingHTTPServer(("127.0.0.1", 5077), Handler).serve_forever()
"""
INDEX = """\
<!doctype html>
<meta charset="utf-8">
<link rel="stylesheet" href="/style.css">
<h1>Tea shop</h1>
<img src="/logo.svg" alt="Logo" width="40" height="40">
<p><a id="terms" href="/terms.html">teashop.example/terms_of_sale_for_every_kind_of_tea_that_we_have_ever_sold</a></p>
<button id="buy">Buy</button> <span id="cart">0 in the cart</span>
<div class="spinner"></div><img src="/blink.gif" alt="New" width="20">
<p id="today"></p>
<script src="/shop.js"></script>
"""
STYLE = """\
body { font: 16px sans-serif; margin: 16px; }
.spinner { width: 20px; height: 20px; background: teal; animation: spin 1s linear infinite; }
@keyframes spin { to { transform: rotate(360deg); } }
"""
SCRIPT = """\
document.querySelector('#buy').onclick = () => { document.querySelector('#cart').textContent = '1 in the cart'; };
document.querySelector('#today').textContent = `${new Date().toISOString()} ${Math.random()}`;
"""
FILES = {
    "src/serve.py": SERVER,
    "src/site/index.html": INDEX,
    "src/site/style.css": STYLE,
    "src/site/shop.js": SCRIPT,
    "src/site/logo.svg": '<svg xmlns="http://www.w3.org/2000/svg"><circle cx="20" cy="20" r="18"/></svg>\n',
    "src/site/terms.html": "<h1>Terms</h1>\n",
}
PHONE = {"path": "/", "width": 375}
WRAP = "echo 'a { overflow-wrap: anywhere; }' >> src/site/style.css"
FITS = "browser / --width 375 'expect document.documentElement.scrollWidth <= innerWidth'"


def start(world, files=None, **settings):
    needs.program("chromium")
    needs.module("playwright")
    needs.sandbox()
    return world.start(
        "wrapping",
        files=FILES | {"src/site/blink.gif": _animation()} | (files or {}),
        **{"app": APP} | settings,
    )


def _animation():
    first, *others = (needs.module("PIL.Image").new("L", (4, 4), shade) for shade in range(0, 250, 10))
    first.save(file := BytesIO(), "GIF", save_all=True, append_images=others, duration=20, loop=0)
    return file.getvalue()


def script(world, edit=WRAP, views=(PHONE,), check=FITS, kind="fix", builder=(), **fields):
    """The roles for one task. The evaluator puts `check` on each criterion."""
    criteria = ["The link fits at 375 px", "The link is whole", "The heading stays"]
    contract = {
        "objective": "Wrap the link",
        "kind": kind,
        "scope": ["src/**", "tests/**"],
        "criteria": criteria,
    }
    rulings = [{"number": n, "passed": True, "evidence": "saw it", "check": check} for n in (1, 2, 3)]
    world.model.script(
        planner=[call("restate", **contract, views=list(views), **fields)],
        builder=[bash(edit), *builder, finish(subject=f"{kind}: wrap the link")],
        evaluator=[call("verdict", criteria=rulings)],
    )
    return world


def picture_urls(body):
    return re.findall(r"!\[Before and after\]\((.+?)\)", body)
