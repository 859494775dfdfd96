"""`doctor` opens the first page, and `--fix` finds `app`."""

import json

import pytest
import yaml

from tests.rig import shop
from tests.rig.model import call

pytestmark = pytest.mark.long
PROTECTED = {"protected": ["src/serve.py", "src/site/shop.js"]}  # no test loads them


def doctor(world, *options, **env):
    found = json.loads(world.loopbot("doctor", "--json", *options, **env).out)
    return {each["name"]: each for each in found["checks"]}, found["fix"]


def test_it_names_the_hosts_that_the_first_page_could_not_load(world):
    shop.start(world, {"src/site/index.html": shop.INDEX + "<script src='http://cdn.invalid/a.js'></script>"})
    checks, _ = doctor(world)
    assert checks["app"]["state"] == "ok"
    assert (
        "cdn.invalid" in checks["app hosts"]["detail"] and "`sandbox.allow`" in checks["app hosts"]["remedy"]
    )
    assert "names absent" in doctor(world, LOOPBOT_BROWSER="absent")[0]["browser"]["detail"]


def test_fix_takes_an_app_only_once_its_page_has_loaded(world):
    shop.start(world, app=None, **PROTECTED)
    assert "`doctor --fix` finds it" in doctor(world)[0]["app"]["detail"]
    draft = yaml.safe_load((world.checkout / ".loop/config.yml").read_text())
    answers = [draft | {"app": shop.APP | {"seed": "exit 7"}}, draft | {"app": shop.APP}]
    world.model.script(configurer=[call("configure", settings=yaml.safe_dump(each)) for each in answers])
    checks, fix = doctor(world, "--fix")
    assert "`app` is not set" in world.model.asked("configurer")[0].brief
    assert "`app.seed` exited 7" in fix["tried"][0] and fix["written"] == [".loop/config.yml"]
    assert checks["app"]["state"] == "ok" and "5077" in checks["app"]["detail"]
