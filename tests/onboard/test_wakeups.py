"""What `init` and `doctor` say would run beside loopbot on GitLab."""

import re

import pytest
import yaml

from loopbot.git.checkout import Checkout
from loopbot.onboard.wakeups import examine_wakeups

MAKE = {"Makefile": "test:\n\ttrue\n"}
SETTINGS = {".loop/config.yml": "gates: {v1: [make test]}\nsandbox: {mode: none}"}
PUSHES = "{if: $CI_PIPELINE_SOURCE == 'push'}"


@pytest.fixture
def said(folder):
    def said(pipeline, files=None):
        folder.commit({".gitlab/loopbot.yml": "", ".gitlab-ci.yml": pipeline, **(files or {})})
        return {found.name: found.detail for found in examine_wakeups(Checkout(folder.checkout))}

    return said


def named(details):
    return re.findall("`(.*?)`", details["wake-ups"])


def test_init_and_doctor_name_the_jobs_until_their_advice_is_taken(folder, doctor):
    jobs = {
        "unit": {"script": "make test"},
        "deploy": {"script": "./deploy", "rules": [{"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"}]},
    }
    folder.commit(MAKE | SETTINGS | {".gitlab-ci.yml": yaml.safe_dump(jobs)})
    assert "wakes loopbot may also run `deploy`, `unit`." in folder.init()
    check = doctor(folder)["wake-ups"]
    assert (check["state"], named({"wake-ups": check["detail"]})) == ("warning", ["deploy", "unit"])

    first_rule, _, _, without_rules = map(yaml.safe_load, re.findall("`(.*?)`", check["remedy"]))
    jobs["unit"] |= without_rules
    jobs["deploy"]["rules"].insert(0, first_rule)
    folder.write({".gitlab-ci.yml": yaml.safe_dump(jobs)})
    assert doctor(folder)["wake-ups"]["state"] == "ok"
    assert "wakes loopbot" not in folder.init()


def test_nothing_is_said_where_loopbot_is_alone_or_not_on_gitlab(folder, doctor):
    folder.write(MAKE | SETTINGS)
    assert "stands" not in folder.init("--forge", "gitlab")
    folder.git("clean", "-fd", ".gitlab")
    folder.commit({".gitlab-ci.yml": "deploy: {script: ./deploy}"})
    assert "wake-ups" not in doctor(folder)


def test_only_a_guard_counts_and_an_include_needs_one_too(said):
    pipeline = """
include:
  - local: .gitlab/loopbot.yml
  - {local: ours.yml, rules: [if: $CI_PIPELINE_SOURCE !~ /^(schedule|trigger|api)$/]}
  - .deploy.yml
  - {project: acme/ci, file: all.yml}
stages: [test]
.guarded: {rules: &guard [{if: $CI_PIPELINE_SOURCE =~ /^(schedule|trigger|api)$/, when: never}, when: always]}
.hidden: {script: a}
by-anchor: {script: !reference [.hidden, script], rules: *guard}
too-late: {script: a, rules: [when: always, {if: $CI_PIPELINE_SOURCE =~ /^(schedule|trigger|api)$/, when: never}]}
in-part: {script: a, except: [schedules]}
"""
    assert named(said(pipeline)) == ["too-late", "in-part", ".deploy.yml", "acme/ci all.yml"]


def test_a_workflow_with_rules_is_named_until_the_advice_is_taken(folder, said):
    assert "CI workflow" in said(f"workflow: {{rules: [{PUSHES}]}}")
    (found,) = (each for each in examine_wakeups(Checkout(folder.checkout)) if each.name == "CI workflow")
    assert "CI workflow" not in said(f"workflow: {{rules: [{found.remedy.split('`')[1]}, {PUSHES}]}}")


def test_a_pipeline_that_cannot_be_read_is_not_called_safe(said):
    assert "no other job" not in str(said("deploy: ["))


@pytest.mark.parametrize(("wake", "unguarded"), [("false", []), ("true", ["usual"])])
def test_with_wake_a_guard_must_name_the_source_pipeline_too(said, wake, unguarded):
    pipeline = f"""
include: [{{local: .gitlab/loopbot.yml, inputs: {{wake: {wake}}}}}]
usual: {{script: a, except: [schedules, triggers, api]}}
wider: {{script: a, rules: [if: $CI_PIPELINE_SOURCE !~ /^(schedule|trigger|api|pipeline)$/]}}
"""
    assert named(said(pipeline)) == unguarded
