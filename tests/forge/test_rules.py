"""`doctor` holds the settings against each forge's rules."""

import pytest

from loopbot.core.settings.config import CommitSettings, PullSettings
from loopbot.forge.rules import Pattern, Rules, Signer, compare
from tests.forge.test_contract import BRANCH, HOSTED, Clone, needs_of

KEY = "ssh-ed25519 AAAAdummy"
LEDGER = "loopbot-ledger"
OTHER = CommitSettings(author="Bot <bot@example.org>")
PLAIN, SIGNED_OFF = CommitSettings(subject="plain"), CommitSettings(signoff=True)


def message(regex, branches=("main",), negated=False):
    return Rules(patterns=[Pattern("message", regex, branches, negated)])


@pytest.mark.parametrize(
    ("rules", "settings", "state", "remedy"),
    [
        (Rules(), {"commit": OTHER, "ignore_checks": ("*",)}, None, ""),
        (Rules(signatures=True), {}, "failed", "LOOPBOT_SIGNING_KEY"),
        (Rules(signatures=True), {"public_key": KEY}, None, ""),
        (Rules(signatures=True), {"public_key": KEY + "2"}, "failed", "Add it"),
        (Rules(), {"public_key": KEY + "2"}, "warning", "Add it"),
        (Rules(), {"public_key": KEY, "commit": OTHER}, "warning", "commit.author"),
        (Rules(), {"public_key": KEY, "commit": CommitSettings(author="B <Second@a.invalid>")}, None, ""),
        (Rules(sign_off=True), {}, "failed", "commit.signoff: true"),
        (Rules(sign_off=True), {"commit": SIGNED_OFF}, None, ""),
        (Rules(own_address=True), {"commit": OTHER}, "failed", "commit.author"),
        (Rules(patterns=[Pattern("address", r"@example\.org\z", ["main"])]), {}, "failed", "commit.author"),
        (Rules(patterns=[Pattern("address", r"@example\.org\z", ["main"])]), {"commit": OTHER}, None, ""),
        (
            Rules(patterns=[Pattern("branch", "^loopbot/", [LEDGER, BRANCH])]),
            {},
            "failed",
            f"allow {LEDGER}.",
        ),
        (message("Signed-off-by: ", [LEDGER, "main"]), {}, "failed", "commit.signoff: true"),
        (message("Signed-off-by: ", [LEDGER, "main"]), {"commit": SIGNED_OFF}, None, ""),
        (message("^(feat|fix): "), {}, None, ""),
        (message("^(feat|fix): "), {"commit": PLAIN}, "failed", "commit.subject: conventional"),
        (message("^(feat|fix): ", [LEDGER, "main"]), {}, "failed", f"Exclude {LEDGER}"),
        (message("^[a-z]", negated=True), {}, "failed", "commit.subject: plain"),
        (message(r"^SHOP-\d+"), {}, "warning", "commit.subject: plain"),
        (message(r"^SHOP-\d+"), {"commit": PLAIN}, None, ""),
        (message(r"^\pL[[:digit:]]"), {}, None, ""),
        (message(r"^\pL"), {}, None, ""),
        (Rules(dismisses_approvals=True), {}, "warning", "bookkeeping: separate"),
        (Rules(dismisses_approvals=True), {"bookkeeping": "separate"}, None, ""),
        (
            Rules(required_checks=["Vercel [web]"]),
            {"ignore_checks": ("vercel*",)},
            "warning",
            "ignore_checks",
        ),
        (Rules(required_checks=["tests"]), {"ignore_checks": ("Vercel*",)}, None, ""),
    ],
)
def test_each_rule_names_the_setting_that_meets_it(rules, settings, state, remedy):
    signer = Signer(addresses=["second@a.invalid"], keys=[f"{KEY} a comment"], how_to_add="Add it.")
    found = compare(needs_of(**settings), rules, signer, "Bot <bot@a.invalid>").values()
    faults = [each for each in found if each.state != "ok"]
    assert [each.state for each in faults] == ([state] if state else [])
    assert all(remedy in each.remedy for each in faults)


@pytest.fixture
def open_started(open_site, tmp_path):
    def opener(name, **options):
        site = open_site(name, **options)
        Clone(tmp_path / "clone", site)
        site.create_label("loop")
        return site

    return opener


def faults(site, **settings):
    found = site.forge().diagnose(needs_of(**settings))
    assert all(each.remedy for each in found if each.state != "ok")
    return {each.name: each.state for each in found if each.state != "ok"}


@pytest.mark.parametrize("name", HOSTED)
def test_before_a_first_run_only_unknown_names_are_faults(open_started, name):
    site = open_started(name)
    wanted = PullSettings(labels=("LOOP", "typo"), reviewers=("@Writer", "nobody", site.bot, "no/team"))
    found = [each for each in site.forge().diagnose(needs_of(pull_request=wanted)) if each.state != "ok"]
    assert [(each.state, each.detail.split("`")[1::2], each.remedy.split("`")[1]) for each in found] == [
        ("warning", ["typo"], "pull_request.labels"),
        ("warning", ["nobody", site.bot, "no/team"], "pull_request.reviewers"),
    ]


def test_gitea_shows_an_administrator_more_than_a_writer(open_started):
    site = open_started("gitea")
    site.protect(enable_status_check=True, status_check_contexts=["ci / *"])
    assert faults(site, deliver="push", ignore_checks=("ci / lint",)) == {
        "branch main": "failed",
        "required checks": "warning",
    }
    site.add_collaborator(site.bot, "admin")
    assert faults(site, public_key=KEY) == {"signatures": "failed", "approvals": "warning"}
    key = site.signing_key().with_suffix(".pub").read_text()
    assert faults(site, public_key=key, bookkeeping="separate") == {}


def test_githubs_rulesets_are_read(open_started):
    site = open_started("github")
    site.server.features["web_commit_signoff_required"] = True
    site.server.rules["main"] = [
        "required_signatures",
        ("pull_request", {"dismiss_stale_reviews_on_push": True}),
        ("required_status_checks", {"required_status_checks": [{"context": "Vercel"}]}),
        ("commit_message_pattern", {"operator": "contains", "pattern": "Signed-off-by:"}),
        ("committer_email_pattern", {"operator": "ends_with", "pattern": ".org", "negate": True}),
    ]
    assert faults(site, commit=OTHER, ignore_checks=("Vercel*",)) == {
        **dict.fromkeys(["signatures", "commit messages", "commit author"], "failed"),
        **dict.fromkeys(["sign-off rule", "approvals", "required checks"], "warning"),
    }
    site.server.signing_keys.append(KEY)
    mended = {"public_key": KEY, "commit": SIGNED_OFF, "bookkeeping": "separate"}
    assert faults(site, **mended) == {}
    (base,) = (each for each in site.forge().diagnose(needs_of(deliver="push", **mended)) if each.remedy)
    assert (base.name, base.state) == ("branch main", "failed") and "`deliver: pr`" in base.remedy


def test_githubs_classic_protection_is_read_as_far_as_it_is_shown(open_started):
    site = open_started("github")
    site.server.protected.add("main")
    site.server.protection = {
        "required_signatures": {"enabled": True},
        "required_status_checks": {"contexts": ["Vercel"]},
        "required_pull_request_reviews": {"dismiss_stale_reviews": True},
    }
    assert faults(site, ignore_checks=("Vercel",)) == {"required checks": "warning"}
    site.server.roles["loopbot"] = "admin"
    assert faults(site) == {"signatures": "failed", "approvals": "warning"}


def test_a_github_app_can_have_no_key(open_site):
    found = open_site("github", actions_token=True).forge().diagnose(needs_of(public_key=KEY))
    assert "An app can have no key" in next(each.remedy for each in found if each.name == "signatures")


def test_gitlabs_push_rules_are_read_by_a_maintainer(open_started):
    site = open_started("gitlab")
    site.server.is_premium = True
    assert faults(site) == {"approvals": "warning"}
    site.server.members["loopbot"], site.server.resets_approvals = 40, False
    assert faults(site) == {}
    site.server.push_rule = {
        **dict.fromkeys(
            ["reject_unsigned_commits", "reject_non_dco_commits", "commit_committer_check"], True
        ),
        "commit_message_regex": "^Signed-off-by:",
        "commit_message_negative_regex": None,
        "author_email_regex": "",
        "branch_name_regex": "^feature/",
    }
    names = ["signatures", "sign-off rule", "commit author", "commit messages", "branch names"]
    assert faults(site, commit=OTHER) == dict.fromkeys(names, "failed")
    site.server.push_rule["branch_name_regex"] = ""
    for usage, left in (("auth", {"signatures": "failed"}), ("auth_and_signing", {})):
        site.server.keys = [{"key": KEY, "usage_type": usage}]
        assert faults(site, commit=SIGNED_OFF, public_key=KEY) == left
