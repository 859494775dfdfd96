"""What `init` and `doctor` say would run beside loopbot on GitLab."""

import re

import pytest
import yaml

from loopbot.git.checkout import Checkout
from loopbot.onboard.wakeups.report import examine_wakeups

MAKE = {"Makefile": "test:\n\ttrue\n"}
SETTINGS = {".loop/config.yml": "gates: {v1: ['true']}\nsandbox: {mode: none}"}
PUSHES = "{if: $CI_PIPELINE_SOURCE == 'push'}"


@pytest.fixture
def said(folder):
    def said(pipeline, files=None):
        folder.commit({".gitlab/loopbot.yml": "", ".gitlab-ci.yml": pipeline, **(files or {})})
        return {found.name: found.detail for found in examine_wakeups(Checkout(folder.checkout))}

    return said


def named(details):
    """The jobs that will run, and those that may."""
    will, _, may = details.get("wake-ups", "").partition("may also run")
    return tuple(" ".join(re.findall("`(.*?)`", part)) for part in (will, may))


def test_init_and_doctor_name_the_jobs_until_their_advice_is_taken(folder, doctor):
    jobs = {
        "unit": {"script": "make test"},
        "deploy": {"script": "./deploy", "rules": [{"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"}]},
        "release": {"script": "./release", "only": ["tags"]},
    }
    folder.commit(MAKE | SETTINGS | {".gitlab-ci.yml": yaml.safe_dump(jobs)})
    assert "wakes loopbot also runs `deploy`, `unit`." in folder.init()
    check = doctor(folder)["wake-ups"]
    assert (check["state"], named({"wake-ups": check["detail"]})) == ("warning", ("deploy unit", ""))

    without_rules, _, first_rule = map(yaml.safe_load, re.findall("`(.*?)`", check["remedy"]))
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


def test_jobs_are_judged_by_their_rules(said):
    conditions = {
        "branch": '$CI_COMMIT_BRANCH == "main"',
        "webhook": "$CI_PIPELINE_TRIGGERED",
        "pattern": "$CI_COMMIT_REF_NAME =~ /^MA/i && $CI_COMMIT_TAG == null",
        "and-first": "$CI_COMMIT_BRANCH || $CI_COMMIT_TAG && $CI_MERGE_REQUEST_IID",
        "brackets": "($CI_COMMIT_BRANCH || $CI_COMMIT_TAG) && $CI_MERGE_REQUEST_IID",
        "either": "$SECRET || $CI_COMMIT_BRANCH !~ /^release\\/.*/",
        "both": "$SECRET && $CI_COMMIT_TAG",
        "nightly": "$CI_PIPELINE_SCHEDULE_DESCRIPTION == 'nightly'",
        "from-file": "$CI_COMMIT_BRANCH =~ $LIVE",
        "switched-off": "$PUBLISH != 'no'",
        "unknown": "$SECRET == 'yes'",
        "made-of-others": "$TARGET == 'main'",
        "input": "'$[[ inputs.on ]]' == 'yes'",
        "broken": "($CI_COMMIT_TAG ==",
    }
    jobs = {name: {"script": "x", "rules": [{"if": condition}]} for name, condition in conditions.items()}
    values = {"LIVE": "/^(main|next)$/", "PUBLISH": {"value": "no"}, "TARGET": "$OTHER"}
    assert named(said(yaml.safe_dump({"variables": values, **jobs}, sort_keys=False))) == (
        "branch webhook pattern and-first either from-file",
        "unknown made-of-others input broken",
    )


def test_the_first_rule_decides_and_changes_always_apply(said):
    pipeline = """
        default: {image: x}
        changed: {script: x, rules: [{changes: [docs/*]}]}
        compared: {script: x, rules: [{changes: {paths: [docs/*], compare_to: v1}}]}
        shut: {script: x, rules: [{if: $CI_COMMIT_BRANCH, when: never}, {when: always}]}
        doubtful: {script: x, rules: [{if: $SKIP, when: never}, {when: always}]}
        by-hand: {script: x, when: manual}
        by-hand-too: {script: x, when: manual, rules: [{if: $CI_COMMIT_BRANCH}]}
        later: {script: x, when: manual, rules: [{when: delayed}]}
        downstream: {trigger: acme/site}
        alarm: {script: x, when: on_failure}
    """
    assert named(said(pipeline)) == ("changed later downstream", "compared doubtful alarm")


def test_only_needs_every_key_and_except_any(said):
    pipeline = """
        main: {script: x, only: [main]}
        pattern: {script: x, only: [/^ma/]}
        nightly: {script: x, only: [schedules]}
        requests: {script: x, only: [merge_requests, tags, pushes, develop]}
        upstream: {script: x, only: [main@acme/site]}
        tagged: {script: x, only: {refs: [branches], variables: [$CI_COMMIT_TAG]}}
        changed: {script: x, only: {changes: [docs/*]}}
        half: {script: x, except: [schedules]}
        out: {script: x, except: {refs: [tags], variables: [$CI_COMMIT_BRANCH]}}
    """
    assert named(said(pipeline)) == ("main pattern nightly changed half", "upstream")


def test_rules_come_through_extends_anchors_and_references(said):
    pipeline = f"""
        .pushes: &pushes {{rules: [{PUSHES}]}}
        .middle: {{extends: .pushes}}
        .always: {{rules: [{{when: always}}]}}
        .circle: {{extends: .circle, rules: [!reference [.circle, rules]]}}
        extended: {{script: x, extends: [.always, .middle]}}
        last-wins: {{script: x, extends: [.middle, .always]}}
        cleared: {{script: x, extends: .middle, rules: null}}
        anchored: {{script: x, <<: *pushes}}
        referred: {{script: x, rules: [!reference [.middle, rules]]}}
        referred-in: {{script: x, rules: !reference [.always, rules]}}
        lost: {{script: x, rules: [!reference [.elsewhere, rules]]}}
        orphan: {{script: x, extends: .elsewhere}}
        circle: {{script: x, extends: .circle}}
    """
    assert named(said(pipeline)) == ("last-wins cleared referred-in", "lost orphan circle")


def test_local_includes_are_followed_and_others_are_named(said):
    pipeline = f"""
        include:
          - /ci/*.yml
          - {{local: pushes.yml, rules: [{PUSHES}]}}
          - {{local: perhaps.yml, rules: [{{if: $EXTRA}}]}}
          - {{template: Jobs/SAST.gitlab-ci.yml}}
          - {{project: acme/ci, file: x.yml, rules: [{PUSHES}]}}
          - {{project: acme/loopbot, file: ci-templates/gitlab.yml}}
        overridden: {{only: [tags]}}
        kept: {{image: x}}
    """
    files = {
        "ci/a.yml": "include: [ci/deep/b.yml, ci/a.yml]\noverridden: {script: x}\nkept: {script: x, only: [tags]}",
        "ci/broken.yml": "a: [",
        "ci/deep/b.yml": "spec: {inputs: {}}\n---\nnested: {script: x}",
        "ci/deep/c.yml": "not-included: {script: x}",
        "pushes.yml": "deploy: {script: x}",
        "perhaps.yml": "extra: {script: x}",
    }
    details = said(pipeline, files)
    assert named(details) == ("nested", "extra")
    assert re.findall("`(.*?)`", details["CI includes"]) == ["ci/broken.yml", "Jobs/SAST.gitlab-ci.yml"]


def test_a_workflow_that_shuts_loopbot_out_is_named_until_the_advice_is_taken(folder, said):
    rules = [{"if": "$CI_PIPELINE_SOURCE =~ /push|schedule/"}]
    detail = said(yaml.safe_dump({"workflow": {"rules": rules}}))["CI workflow"]
    assert detail.endswith("keep loopbot from being woken by a webhook or its own request for a next job")

    (found,) = examine_wakeups(Checkout(folder.checkout))
    rules.insert(0, yaml.safe_load(found.remedy.split("`")[1]))
    assert "CI workflow" not in said(yaml.safe_dump({"workflow": {"rules": rules}}))


def test_a_workflow_rule_sets_variables_for_the_jobs_that_inherit_them(said):
    pipeline = """
        variables: {WOKEN: 'no'}
        workflow:
          rules:
            - {if: $CI_PIPELINE_SOURCE != 'push', variables: {WOKEN: 'yes'}}
            - when: always
        deploy: {script: x, rules: [{if: $WOKEN != 'yes'}]}
        report: {script: x, rules: [{if: $WOKEN == 'yes'}]}
        apart: {script: x, inherit: {variables: false}, rules: [{if: $WOKEN != 'yes'}]}
    """
    assert named(said(pipeline)) == ("report", "apart")
