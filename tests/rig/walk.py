"""A seeded random walk over the real loop, in which people, the model, the forge and CI all misbehave."""

import random
import re
from collections import Counter

from loopbot.core import clock
from tests.rig.crash import Killer
from tests.rig.model import Fault, Turn
from tests.rig.world import bash, finish, honest

REPLY_USD, RUN_USD, DAY_USD, ATTEMPTS = 0.2, 1, 6, 2
BACKLOG = ".loop/BACKLOG.md"
REFUSED = "hopeless"  # the task that the model, or the forge, never takes
COMMANDS = ["go"] * 6 + ["go rev-1", "stop", "retry", "retry", "abandon", "verified", "help"]
BREAKAGES = [
    lambda text: text.replace("## NOW", "```\n## NOW"),
    lambda text: text.replace("## NOW", "<!--\n## NOW"),
    lambda text: text.replace("- [", "-["),
    lambda text: b"\xff\xfe\x00",
    lambda text: None,
]
MOVES = {
    "run": 12,
    "command": 6,
    "crash": 3,
    "merge": 4,
    "stranger": 1,
    "feedback": 1,
    "wait": 1,
    "open_issue": 1,
    "delete_issue": 2,
    "delete_comment": 2,
    "close": 2,
    "reopen": 4,
    "retarget": 2,
    "revert": 4,
    "rewrite_main": 1,
    "break_backlog": 1,
    "mend_backlog": 3,
}


def name_in(text):
    return re.search(r"(?i)\badd (\w+)", text)[1]


class Walk:
    """A move returns False if the world does not allow it now. What people did is kept here, so that no
    check has to take loopbot's word for it."""

    def __init__(self, world, later, seed):
        self.world, self.site, self.later = world, world.site, later
        self.random, self.killer = random.Random(seed), Killer(world, codes=range(4))
        self.names = {"alpha", "beta"}
        self.given_up = set()  # names that a person may have meant to end
        self.commands = {}  # comment id: thread, of the operator's commands
        self.deleted = set()  # bodies of comments
        self.asked = Counter()  # by name: a person's words, each of which may buy new attempts
        self.paid_runs = set()  # (name, run)
        self.bought = Counter()  # by day
        self.runs = 0
        self.reopened, self.last_merge = set(), (None, None)
        self.is_calm = False  # the builder makes no more mistakes
        self.good_backlog = None  # while it is broken
        self.forge_refuses = self.random.random() < 0.4
        self._start()

    def _start(self):
        world, tasks = self.world, self.random.sample(["alpha", "beta", REFUSED], 3)
        limits = {"usd_per_run": RUN_USD, "usd_per_day": DAY_USD, "attempts": ATTEMPTS, "open_prs": 20}
        world.model.otherwise = self._reply
        world.start(*tasks, limits=limits)
        self.tips = {"main": world.heads()["main"], "release": world.push({}, "release")}
        self.tips["mine"] = world.push({"src/mine.txt": "mine"}, "mine")
        self.theirs = [self.site.open_pull("writer", "mine", "Mine"), self.site.open_issue("writer", "Mine")]
        self.theirs_at_first = self.their_threads()
        self.open_issue()
        if self.forge_refuses:
            self._refuse_pull_requests()

    def _refuse_pull_requests(self):
        serve = self.site.server.serve

        def refusing(request):
            if (
                request.method == "POST"
                and request.path.endswith("/pulls")
                and REFUSED.encode() in request.body
            ):
                self.site.server.fail("POST", r"/pulls$", 422)
            return serve(request)

        self.site.server.serve = refusing

    def _reply(self, request):
        name = re.search(r"# Task\n(?:<data.*\n)?Add (\w+)", request.brief)[1]
        self.paid_runs.add((name, self.runs))
        if name == REFUSED and not self.forge_refuses:
            return Fault(400, "invalid_request_error")
        self.bought[clock.day(clock.now())] += REPLY_USD
        block = honest(request)
        if request.role == "builder" and not self.is_calm and self.random.random() < 0.1:
            block = bash("echo no > src/old.txt") if request.turn == 1 else finish(name)
        usage = {"input_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        return Turn([block], usage=usage | {"output_tokens": int(REPLY_USD / 20e-6)})

    def their_threads(self):
        every = (*self.site.issues(), *self.site.pulls())
        return [(each, self.site.comments(each.ref)) for each in every if each.ref in self.theirs]

    def threads(self, state=None, kind=None):
        return [
            each
            for each in (*self.site.issues(), *self.site.pulls())
            if each.ref not in self.theirs and state in (None, each.state) and kind in (None, each.ref.kind)
        ]

    def _one(self, threads):
        return self.random.choice(threads) if threads else None

    def step(self):
        while True:
            (move,) = self.random.choices(list(MOVES), list(MOVES.values()))
            if getattr(self, move)() is not False:
                return print(move)  # for whoever reads a failure

    def run(self):
        self.runs += 1
        step = self.killer.spare() if self.killer.at is None else self.killer.run()
        print(f"  {step}: {self.killer.log.strip().rpartition(chr(10))[2] if step else 'killed'}")
        heads = self.site.server.repository.branches()
        assert {name: heads.get(name) for name in self.tips} == self.tips, "a person's branch was changed"
        assert self.their_threads() == self.theirs_at_first, "a person's thread was changed"
        names = [name_in(pull.title) for pull in self.own_pulls()]
        assert len(names) == len(set(names)), self.own_pulls()
        return step

    def own_pulls(self):
        """The open ones, less those that a person reopened after another had taken their place."""
        pulls = self.threads(kind="pull")
        return [
            pull
            for pull in self.threads("open", "pull")
            if pull.ref not in self.reopened
            or not any(name_in(each.title) == name_in(pull.title) and each != pull for each in pulls)
        ]

    def crash(self):
        self.killer.at = self.killer.moments + self.random.randrange(12)
        self.run()
        self.killer.at = None
        self.later(self.random.choice([0, 3600]))

    def wait(self):
        self.later(self.random.choice([60, 3600, 30_000]))

    def open_issue(self):
        self.names.add(name := f"f{len(self.names)}")
        self.site.label("operator", self.site.open_issue("stranger", f"Add {name}"))

    def say(self, thread, text):
        self.site.say("operator", thread.ref, text)
        print(f"  {thread.ref} {thread.title}: {text}")
        self.asked[name_in(thread.title)] += 1
        if text.startswith("/loop"):
            self.commands[self.site.thread(thread.ref).comments[-1].id] = thread.ref
        if text == "/loop abandon":
            self.given_up.add(name_in(thread.title))

    def command(self):
        thread = self._one(self.threads("open") or self.threads())
        return thread is not None and self.say(thread, f"/loop {self.random.choice(COMMANDS)}")

    def feedback(self):
        thread = self._one(self.threads("open"))
        return thread is not None and self.say(thread, "Make it nicer.")

    def stranger(self):
        thread = self._one(self.threads("open"))
        return thread is not None and self.site.say(
            "stranger", thread.ref, f"/loop {self.random.choice(COMMANDS)}"
        )

    def merge(self, pull=None):
        pull = pull or self._one(self.threads("open", "pull"))
        if pull is None or pull.draft or (self.good_backlog and pull.base == "main"):
            return False
        self.world.fetch()
        tree = self.world.git("merge-tree", f"origin/{pull.base}", f"origin/{pull.branch}", check=False)
        if not re.fullmatch(r"\w+", tree):  # a conflict, or no history in common
            return False
        self.site.merge(pull.ref, self.random.choice(["merge", "squash"]))
        self.tips[pull.base] = self.world.heads()[pull.base]
        self.last_merge = self.tips[pull.base], name_in(pull.title)
        return None

    def delete_issue(self):
        if (issue := self._one(self.threads(kind="issue"))) is None:
            return False
        if issue.title.startswith("Add f"):  # any other is only where loopbot spoke of a task
            self.given_up.add(name_in(issue.title))
        return self.site.delete_issue(issue.ref)

    def delete_comment(self):
        thread = self._one([each for each in self.threads() if self.site.comments(each.ref)])
        if thread is None:
            return False
        comments = self.site.thread(thread.ref).comments
        index = self.random.randrange(len(comments))
        self.commands.pop(comments[index].id, None)
        self.deleted.add(comments[index].body)
        return self.site.delete_comment(thread.ref, index)

    def close(self):
        if (pull := self._one(self.threads("open", "pull"))) is None:
            return False
        self.given_up.add(name_in(pull.title))
        return self.site.close("operator", pull.ref)

    def reopen(self):
        closed = self.threads("closed", "pull")
        heads = self.world.heads() if closed else {}
        if (pull := self._one([each for each in closed if each.branch in heads])) is None:
            return False
        self.reopened.add(pull.ref)
        return self.site.reopen(pull.ref)

    def retarget(self):
        pull = self._one(self.threads("open", "pull"))
        return pull is not None and self.site.retarget(pull.ref, "release" if pull.base == "main" else "main")

    def revert(self):
        commit, name = self.last_merge
        if self.tips["main"] != commit:
            return False
        if name.startswith("f"):  # its issue stays closed, while a task is open again
            self.given_up.add(name)
        self.tips["main"] = self.world.revert()
        return None

    def rewrite_main(self):
        self.world.rewrite_main()
        self.tips["main"] = self.world.heads()["main"]

    def break_backlog(self):
        if self.good_backlog:
            return False
        self.good_backlog = self.world.read(BACKLOG) + "\n"
        self.tips["main"] = self.world.push({BACKLOG: self.random.choice(BREAKAGES)(self.good_backlog)})
        return None

    def mend_backlog(self):
        if not self.good_backlog:
            return False
        self.tips["main"], self.good_backlog = self.world.push({BACKLOG: self.good_backlog}), None
        return None
