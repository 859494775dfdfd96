"""Generated secrets, sent through every text field of every role and through gates, come out nowhere."""

import random
import re
import shlex
import string
import subprocess

import pytest
from msgspec import inspect

from loopbot.core.contract import Contract, Finish, NoChange, Proposals, Question
from loopbot.core.verdict import Verdict
from tests.rig import needs
from tests.rig.model import Turn, call, say
from tests.rig.world import RUNNER, approve, bash, make, restate

AWKWARD = [
    '"',
    "'",
    "\\",
    "\n",
    "\r\n",
    "<",
    "</b>",
    "&",
    "`",
    "*",
    "|",
    "$(x)",
    "%s",
    " ",
    "é",
    "\t",
    "]]>",
    "@",
]


class Secret:
    """Random words between awkward characters. No escaping changes a word, so each is what to search for."""

    def __init__(self, seed):
        chance = random.Random(seed)
        count = chance.choice([1, 2, 3, 4, 60])
        self.words = ["Q7" + "".join(chance.choices(string.ascii_letters, k=14)) for _ in range(count)]
        between = [chance.choice(AWKWARD) + chance.choice(["", *AWKWARD]) for _ in self.words]
        self.value = "".join(word + gap for word, gap in zip(self.words, between, strict=True)).strip()
        self.padding = "filler " * chance.choice([0, 0, 26, 68, 84, 280])  # so that cuts fall inside it

    @property
    def in_prose(self):
        return f"see {self.padding}{self.value} there"


def with_secret(shape, secret, **fixed):
    """An answer that has the secret in each of its text fields, whichever those are."""

    def filled(kind):
        match kind:
            case inspect.StrType():
                return secret.in_prose
            case inspect.ListType():
                return [filled(kind.item_type)]
            case inspect.DictType():
                return {secret.in_prose: 5}

    fields = {
        each.name: filled(each.type) for each in inspect.type_info(shape).fields if each.name not in fixed
    }
    return {name: value for name, value in fields.items() if value is not None} | fixed


def aloud(secret, *calls):
    return Turn([say(secret.in_prose), *calls])


def plan(secret):
    usual = restate()["input"]
    fixed = {"scope": [*usual["scope"], secret.value], "criteria": [*usual["criteria"], secret.in_prose]}
    return aloud(
        secret, call("restate", **with_secret(Contract, secret, kind="feat", milestones=[], **fixed))
    )


def done(secret):
    return aloud(secret, call("finish", **with_secret(Finish, secret, subject=f"feat: {secret.value}")))


def verdict(secret, passed, contract_wrong=""):
    def answer(request):
        rulings = approve(request)["input"]["criteria"]
        rulings = [each | {"passed": passed, "evidence": secret.in_prose} for each in rulings]
        check = f"printf '%s' {shlex.quote(secret.in_prose)}; false"
        findings = [{"text": secret.in_prose, "blocking": False, "check": check}]
        fixed = {"criteria": rulings, "findings": findings, "contract_wrong": contract_wrong}
        return aloud(secret, call("verdict", **with_secret(Verdict, secret, **fixed)))

    return answer


def prints(secret):
    """In a long file, so that the output is cut at some place in it."""
    quoted = shlex.quote(secret.value)
    return bash(
        f"for i in $(seq 400); do printf '%s filler\\n' {quoted}; done > /tmp/long.$$; cat /tmp/long.$$; rm /tmp/long.$$"
    )


def a_change_that_ships(secret):
    builder = [prints(secret), make(), done(secret), done(secret)]
    return {
        "planner": [prints(secret), plan(secret)],
        "builder": builder,
        "evaluator": [verdict(secret, True)],
    }


def a_change_that_fails(secret):
    evaluator = [prints(secret), verdict(secret, False), verdict(secret, False)]
    return {"builder": [make(), done(secret), done(secret)], "evaluator": evaluator}


def a_wrong_contract(secret):
    return {"evaluator": [verdict(secret, False, contract_wrong=secret.in_prose)]}


def questions(secret):
    question = aloud(secret, call("ask_human", **with_secret(Question, secret)))
    return {"planner": [question, restate("beta")], "builder": [make("beta"), question]}


def no_change(secret):
    return {"builder": [aloud(secret, call("close_item", **with_secret(NoChange, secret)))]}


def a_sweep(secret):
    return {"sweeper": [prints(secret), aloud(secret, call("propose", **with_secret(Proposals, secret)))]}


def no_answer(secret):
    helper = [prints(secret), Turn([say(secret.in_prose)], "end_turn")]
    delegated = call("delegate", kind="search", task=secret.in_prose)
    rambling = Turn([say(secret.in_prose)], "end_turn")
    return {
        "builder": [make(), delegated, call("no_such_tool", x=secret.value), rambling, rambling],
        "helper": helper,
    }


def files_that_hold_it(secret):
    path = "src/notes.txt"
    create = call("str_replace_based_edit_tool", command="create", path=path, file_text=secret.in_prose)
    view = call("str_replace_based_edit_tool", command="view", path=path)
    binary = bash(f"{{ printf '\\0'; cat {path}; }} > src/notes.bin")
    return {"builder": [make(), create, view, binary, *[done(secret)] * 4]}


def a_gate_that_prints_it(secret):
    test = 'for i in $(seq 400); do printf "%s filler\\n" "$DEPLOY_TOKEN"; done; grep -q never src/alpha.txt'
    return {"builder": [make(), bash(f"echo {shlex.quote(test)} > tests/test_alpha.sh"), *[done(secret)] * 4]}


STORIES = [
    *(a_change_that_ships, a_change_that_fails, a_wrong_contract, questions, no_change, a_sweep, no_answer),
    *(files_that_hold_it, a_gate_that_prints_it),
]
# As pytest does for a parameter, the runner puts it into the name and the message of each failed test.
ESCAPED = """$(printf %s "$DEPLOY_TOKEN" | sed 's/&/\\&amp;/g; s/</\\&lt;/g; s/>/\\&gt;/g; s/"/\\&quot;/g')"""
TELLING_RUNNER = RUNNER.replace("fault='<failure/>'", f'fault="<failure>{ESCAPED}</failure>"')


def everything_written(world, requests, logs):
    objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
    yield "git", subprocess.run(objects, cwd=world.site.server.repository.path, capture_output=True).stdout
    yield "forge", b"\n".join(request.path.encode() + request.body for request in requests)
    yield "log", "\n".join(logs).encode()
    for path in (*world.folder.glob("trace/*/*"), *world.folder.glob("summary")):
        yield path.name, path.read_bytes()


@pytest.mark.parametrize("seed", range(6 if needs.FULL else 1))
@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.__name__)
@pytest.mark.sampled
def test_no_secret_comes_out(world, monkeypatch, story, seed):
    secret, requests, serve = Secret(f"{story.__name__} {seed}"), [], world.site.server.serve
    monkeypatch.setattr(
        world.site.server, "serve", lambda request: requests.append(request) or serve(request)
    )
    tasks = {a_sweep: [], questions: ["alpha", "beta"]}.get(story, ["alpha"])
    sandbox = {"env": ["DEPLOY_TOKEN"]}
    world.start(
        *tasks,
        files={"run.sh": TELLING_RUNNER},
        sandbox=sandbox,
        sweep=story is a_sweep,
        limits={"attempts": 2},
    )
    script = story(secret)
    world.model.script(**script)

    env = {"DEPLOY_TOKEN": secret.value, "GITHUB_STEP_SUMMARY": str(world.folder / "summary")}
    commands = [["run"], ["run", "--json"], ["status"], ["status", "--json"]]
    logs = [text for each in commands for ran in [world.loopbot(*each, **env)] for text in (ran.out, ran.err)]

    assert all(len(world.model.queues[role]) < len(replies) for role, replies in script.items())
    written = dict(everything_written(world, requests, logs))
    assert b"***" in b"".join(written.values()) and "Traceback" not in "".join(logs)
    halves = "|".join(half for word in secret.words for half in (word[:8], word[8:])).encode()
    leaks = {
        place: found[0]
        for place, data in written.items()
        if (found := re.search(b"(?s).{0,80}(?:%s)" % halves, data))
    }
    assert not leaks
