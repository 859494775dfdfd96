"""A view is called the same only if it was seen whole."""

import pytest

from tests.rig import shop
from tests.rig.world import finish

pytestmark = pytest.mark.long
STYLED = "<!doctype html><link rel=stylesheet href=style.css>"
LONG = "<div style='height: 3000px'></div><button id=last>Send</button>"
SHY = f"<style>#last:not(.seen) {{{{ opacity: 0 }}}}</style>{LONG}<script>{{}}.observe(last)</script>"
BOX = f"<main style='height: 700px; overflow: auto'>{LONG}</main>"
MENU = "<button onclick='last.hidden = false'>Menu</button><p id=last hidden>Log out</p>"
HIDING = {
    "shell": f"<main style='height: calc(100vh - 40px); overflow: auto'>{LONG}</main>",
    "sideways": "<pre style='overflow: auto' dir=rtl>" + "-" * 400 + "<b id=last>Send</b></pre>",
    "reveal": SHY.format(
        "new IntersectionObserver(([it]) => last.classList.toggle('seen', it.isIntersecting))"
    ),
    "frame": f'<iframe height=700 srcdoc="{STYLED}{LONG}"></iframe>',
    "shadow": f"<div><template shadowrootmode=open>{STYLED}{BOX}</template></div>",
    "menu": f"{MENU}<div style='height: 2000px'></div><script>onscroll = onresize = () => last.hidden = true</script>",
}
TICK = "setInterval(() => n.innerText = Math.min(+n.innerText + 1, 40), 20)"
COUNT = f"new IntersectionObserver(([it]) => it.isIntersecting && {TICK})"
PLAIN = {
    "code": "<pre style='overflow: auto'>" + "-" * 400 + "</pre><textarea>" + "line\n" * 5 + "</textarea>",
    "full": "<style>html, body { height: 100% } body { overflow-x: hidden }</style><p style='height: 2000px'>",
    "count": f"<div style='height: 1000px'></div><p id=n>0</p><script>{COUNT}.observe(n)</script>",
    "endless": "<div style='height: 900000px'></div>",
}
LOG_IN = ["fill [name=user] = ada", "press Enter"]


def changed_views(world, pages, views):
    shop.start(world, {f"src/site/{name}.html": STYLED + page for name, page in pages.items()})
    shop.script(world, "echo '#last { opacity: 0 }' >> src/site/style.css", views, "true", "chore")
    return [each["changed"] for each in world.run()["views"][:-1]]


def test_what_is_out_of_sight_is_scrolled_to(world):
    views = [{"path": f"/{name}.html", "steps": ["click button"] * (name == "menu")} for name in HIDING]
    assert dict(zip(HIDING, changed_views(world, HIDING, views), strict=True)) == dict.fromkeys(HIDING, True)
    assert len(shop.picture_urls(world.site.pulls()[0].body)) == len(HIDING)


def test_an_ordinary_page_that_scrolls_is_the_same(world):
    views = [{"path": f"/{name}.html"} for name in PLAIN]
    assert changed_views(world, PLAIN, views) == [False, False, False, None]


def test_a_list_that_is_closed_before_it_is_scrolled_is_not_the_same(world):
    lists = f"<main style='height: 200px; overflow: auto'>{'<p>Row' * 10}</main><div id=menu>{BOX}</div>"
    closing = "<script>addEventListener('{}', () => menu.hidden = true, true)</script>"
    pages = {event: lists + closing.format(event) for event in ("scroll", "resize")}
    assert changed_views(world, pages, [{"path": f"/{name}.html"} for name in pages]) == [None, None]


def test_a_page_that_was_asked_for_and_not_shown_is_not_the_same(world):
    router = "history.pushState(0, '', '/mine'); history.replaceState(0, '', '/login')"
    onward = "history.replaceState(scrollY, ''); history.pushState(0, '', '/next')"
    pages = {
        "links": f'<a href=/orders>Orders</a><button onclick="{router}">Mine</button><b onclick="{onward}">Next</b>'
    }
    views = [
        {"path": "/orders"},
        {"path": "/orders", "steps": ["press Escape"]},
        {"path": "/links.html", "steps": ["click a"]},
        {"path": "/links.html", "steps": ["click button"]},
        {"path": "/links.html", "steps": ["click b"]},
        {"path": "/account", "steps": LOG_IN},
        {"path": "/orders", "steps": [*LOG_IN, "go /links.html"]},
    ]
    assert changed_views(world, pages, views) == [None, None, None, None, False, False, False]
    assert "**`/orders → /account` at 1280 px** leads to another page" in world.site.pulls()[0].body


@pytest.mark.parametrize(
    "page",
    [
        "<iframe src=/secret></iframe>",
        "<p aria-hidden=true id=p style='text-transform: uppercase'></p>"
        "<script>fetch('/secret').then(r => r.text()).then(t => p.attachShadow({mode: 'closed'}).innerHTML = t)</script>",
    ],
)
def test_a_secret_that_no_screen_reader_gets_is_not_pictured_either(world, page):
    shop.start(world, {"src/site/key.html": STYLED + page}, sandbox={"env": ["SHOP_TOKEN"]})
    edit = "echo 'html { background: teal }' >> src/site/style.css"
    shop.script(world, edit, [{"path": "/key.html"}], "true", "chore").model.script(builder=[finish()])
    world.run(SHOP_TOKEN="dummy-shop-token-0123456789")
    body = world.site.pulls()[0].body
    assert "shows a secret of the job" in body and len(shop.picture_urls(body)) == 1  # the first page's


@pytest.mark.parametrize(
    ("edit", "pulls"), [("echo 'h1 { color: red }'", 1), ("echo 'h6 { color: red }'", 0)]
)
def test_a_changed_view_is_not_pushed_to_the_base(world, edit, pulls):
    shop.script(shop.start(world, deliver="push"), f"{edit} >> src/site/style.css", (), "true", "chore").run()
    assert len(world.site.pulls()) == pulls
    assert ("color: red" in world.read("src/site/style.css", "main")) == (not pulls)
