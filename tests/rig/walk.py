"""A seeded random walk over the real loop, in which people, the model, the forge and CI all misbehave."""

import random
import re
from collections import Counter

from loopbot.core import clock
from loopbot.core.events.item import ROUND_NOTES
from tests.rig.crash import Killer
from tests.rig.model import Fault, Turn
from tests.rig.world import backlog_of, bash, finish, honest

REPLY_USD, RUN_USD, DAY_USD, ATTEMPTS = 0.2, 1, 6, 2
FILES = ".loop/tasks/*.md"
TEMPLATE = {".github/pull_request_template.md": "## Summary\n\n## Rollout\n\nSay how.\n\n- [ ] Announced\n"}
ENDINGS = ["to the list", "to teh list", "to the lsit", "to list.", "To The List"]  # all say the same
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
    "mend_a_typo": 4,
    "reword": 2,
    "move_task": 3,
    "add_a_twin": 3,
    "clear_a_twin": 3,
    "rename_file": 3,
    "edit_body": 2,
    "burst": 1,
}
NEED_THE_CLOCK = ("crash", "wait")  # a real server's cannot be moved


def name_in(text):
    return re.search(r"(?i)\b(?:add (?=\w)|(?=record merged))(\w+)", text)[1].lower()


class Walk:
    """A move returns False if the world does not allow it now. What people did is kept here, so that no
    check has to take loopbot's word for it."""

    def __init__(self, world, later, seed):
        self.world, self.site, self.is_real = world, world.site, world.site.name == "gitea"
        self.later = (lambda seconds: None) if self.is_real else later
        self.file = ".loop/tasks/first.md"
        self.endings = Counter()  # by name: what people did that may rightly lead to another pull request
        self.done_twins = Counter()
        self.words, self.written_in = {}, {}  # a text that is said once: its thread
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
        self.forge_refuses = self.random.random() < 0.4 and not self.is_real
        self._start()

    def _start(self):
        world, tasks = self.world, self.random.sample(["alpha", "beta", REFUSED], 3)
        limits = {"usd_per_run": RUN_USD, "usd_per_day": DAY_USD, "attempts": ATTEMPTS, "open_prs": 20}
        world.model.otherwise = self._reply
        limits["usd_per_day"] *= 100 if self.is_real else 1
        files = {
            self.file: backlog_of(*(f"{task} {ENDINGS[0]}" for task in tasks)) + "\n## NEXT\n\n",
            **TEMPLATE,
        }
        world.start(
            files=files, backlog=FILES, limits=limits, bookkeeping=self.random.choice(["commit", "separate"])
        )
        if self.is_real:
            self.site.await_first_push()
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
            if not (self.is_real and move in NEED_THE_CLOCK) and getattr(self, move)() is not False:
                return print(move)  # for whoever reads a failure

    def run(self):
        self.runs += 1
        step = self.killer.spare() if self.killer.at is None else self.killer.run()
        print(f"  {step}: {self.killer.log.strip().rpartition(chr(10))[2] if step else 'killed'}")
        heads = self.world.heads()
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
            self.commands[self.comments(thread.ref)[-1].id] = thread.ref
        if text == "/loop abandon":
            self.give_up(name_in(thread.title))

    def comments(self, ref):
        return [each for each in self.site.forge().comments(ref) if each.kind == "comment"]

    def give_up(self, name):
        self.given_up.add(name)
        self.endings[name] += 1

    def command(self):
        thread = self._one(self.threads("open") or self.threads())
        return thread is not None and self.say(thread, f"/loop {self.random.choice(COMMANDS)}")

    def feedback(self):
        thread = self._one(self.threads("open"))
        return thread is not None and self.say(thread, self._new_words(self.words, thread))

    def burst(self):
        if (pull := self._one(self.threads("open", "pull"))) is None:
            return False
        for _ in range(ROUND_NOTES + 3):
            self.site.say("operator", pull.ref, self._new_words(self.words, pull))
        self.asked[name_in(pull.title)] += 2
        return None

    def _new_words(self, where, thread):
        where[text := f"Remark {len(self.words) + len(self.written_in)}-{self.random.randrange(10**6)}."] = (
            thread.ref
        )
        return text

    def edit_body(self):
        if (pull := self._one(self.threads("open", "pull"))) is None:
            return False
        lines = pull.body.split("\n")
        lines.insert(self.random.randrange(len(lines) - 1), self._new_words(self.written_in, pull))
        return self.site.edit_issue("operator", pull.ref, "\n".join(lines))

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
        if self.is_real and self._edits_a_file_that_is_gone(pull):  # which Gitea takes for a conflict
            return False
        self.site.merge(pull.ref, self.random.choice(["merge", "squash"]))
        self.tips[pull.base] = self.world.heads()[pull.base]
        self.last_merge = self.tips[pull.base], name_in(pull.title)
        self.endings[name_in(pull.title)] += pull.base != "main"
        return None

    def _edits_a_file_that_is_gone(self, pull):
        base, branch = f"origin/{pull.base}", f"origin/{pull.branch}"
        edited = self.world.git("diff", "--name-only", "--diff-filter=M", f"{base}...{branch}").split()
        return not set(edited) <= set(self.world.git("ls-tree", "-r", "--name-only", base).split())

    def delete_issue(self):
        if (issue := self._one(self.threads(kind="issue"))) is None:
            return False
        if issue.title.startswith("Add f"):  # any other is only where loopbot spoke of a task
            self.give_up(name_in(issue.title))
        return self.site.delete_issue(issue.ref)

    def delete_comment(self):
        thread = self._one([each for each in self.threads() if self.site.comments(each.ref)])
        if thread is None:
            return False
        comments = self.comments(thread.ref)
        index = self.random.randrange(len(comments))
        self.commands.pop(comments[index].id, None)
        self.deleted.add(comments[index].body)
        self.words.pop(comments[index].body, None)
        return self.site.delete_comment(thread.ref, index)

    def close(self):
        if (pull := self._one(self.threads("open", "pull"))) is None:
            return False
        self.give_up(name_in(pull.title))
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
        if self.tips["main"] != commit or name == "record":
            return False
        self.endings[name] += 1
        if name.startswith("f"):  # its issue stays closed, while a task is open again
            self.given_up.add(name)
        self.tips["main"] = self.world.revert()
        return None

    def rewrite_main(self):
        self.endings.update(name_in(pull.title) for pull in self.threads(kind="pull"))
        self.world.rewrite_main()
        self.tips["main"] = self.world.heads()["main"]

    def break_backlog(self):
        if self.good_backlog:
            return False
        self.good_backlog = self.world.read(self.file) + "\n"
        self.tips["main"] = self.world.push({self.file: self.random.choice(BREAKAGES)(self.good_backlog)})
        return None

    def mend_backlog(self):
        if not self.good_backlog:
            return False
        self.tips["main"], self.good_backlog = self.world.push({self.file: self.good_backlog}), None
        return None

    def edit_backlog(self, edit, is_wanted=lambda line: True):
        """`edit` is given the file's lines, and the place of one task among them."""
        lines = [] if self.good_backlog else self.world.read(self.file).split("\n")
        places = [at for at, line in enumerate(lines) if line.startswith("- [") and is_wanted(line)]
        if not places:
            return False
        edit(lines, self.random.choice(places))
        self.tips["main"] = self.world.push({self.file: "\n".join(lines) + "\n"})
        return print("  " + " | ".join(filter(None, lines[1:])))

    def mend_a_typo(self):
        def mend(lines, at):
            lines[at] = re.sub("|".join(map(re.escape, ENDINGS)), self.random.choice(ENDINGS), lines[at])

        return self.edit_backlog(mend)

    def reword(self):
        def reword(lines, at):
            name = name_in(lines[at])
            lines[at] += f", as agreed on day {self.random.randrange(100)}"
            self.asked[name] += 1

        return self.edit_backlog(
            reword, lambda line: "[ ]" in line and "agreed" not in line and "human" not in line
        )

    def move_task(self):
        return self.edit_backlog(lambda lines, at: self._put_anywhere(lines, lines.pop(at)))

    def _put_anywhere(self, lines, line):
        places = [at + 1 for at, each in enumerate(lines) if each.startswith(("- [", "## "))]
        lines.insert(self.random.choice(places), line)

    def add_a_twin(self):
        def add(lines, at):
            title, is_done = lines[at][6:].removesuffix(" [human]"), self.random.random() < 0.6
            self._put_anywhere(lines, f"- [x] {title}" if is_done else f"- [ ] {title} [human]")
            self.done_twins[name_in(title)] += is_done

        return self.edit_backlog(add)

    def clear_a_twin(self):
        def clear(lines, at):
            self.done_twins[name_in(lines[at])] -= "[x]" in lines.pop(at)

        def is_a_twin(line):
            return "[human]" in line or ("[x]" in line and self.done_twins[name_in(line)])

        return self.edit_backlog(clear, is_a_twin)

    def rename_file(self):
        if self.good_backlog:
            return False
        old, self.file = self.file, f".loop/tasks/list-{self.random.randrange(10**6)}.md"
        self.tips["main"] = self.world.push({old: None, self.file: self.world.read(old) + "\n"})
        return None
