"""A view is called the same only if it was seen whole."""

import pytest

from tests.rig import shop
from tests.rig.world import finish

pytestmark = pytest.mark.long
STYLED = "<!doctype html><link rel=stylesheet href=style.css>"
LONG = "<div style='height: 3000px'></div><button id=last>Send</button>"
REVEAL = "new IntersectionObserver(([it]) => it.isIntersecting && last.classList.add('seen')).observe(last)"
PAGES = {
    "shell": f"{STYLED}<main style='height: calc(100vh - 40px); overflow: auto'>{LONG}</main>",
    "box": f"{STYLED}<main style='height: 200px; overflow: auto'>{LONG}</main>",
    "reveal": f"{STYLED}<style>#last:not(.seen) {{ opacity: 0 }}</style>{LONG}<script>{REVEAL}</script>",
    "plain": f"{STYLED}<div style='height: 3000px'></div>",
}


def test_what_is_out_of_sight_is_brought_into_it_or_not_claimed(world):
    shop.start(world, {f"src/site/{name}.html": page for name, page in PAGES.items()})
    views = [*({"path": f"/{name}.html"} for name in PAGES), {"path": "/orders"}]
    receipt = shop.script(
        world, "echo '#last { opacity: 0 }' >> src/site/style.css", views, "true", "chore"
    ).run()
    assert [each["changed"] for each in receipt["views"]] == [True, None, True, False, None, False]
    assert "**`/orders → /account` at 1280 px** leads to another page" in world.site.pulls()[0].body


@pytest.mark.parametrize(
    "page",
    [
        "<iframe src=/secret></iframe>",
        "<p aria-hidden=true id=p></p><script>fetch('/secret').then(r => r.text()).then(t => p.innerHTML = t)</script>",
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
