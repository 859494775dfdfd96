"""One role's run: turns with the model until it calls a tool that ends it. The history only grows."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loopbot.agent.driver import CACHED, Block, Driver, Reply
from loopbot.agent.images import Allowance, Images
from loopbot.agent.tools import (
    SHELL_BYTES,
    Bash,
    Delegate,
    Edit,
    OnBase,
    OnBoth,
    Read,
    Shown,
    ToolError,
    Tools,
    TryGuards,
    definition,
)
from loopbot.core.errors import AccountRefused, Refused
from loopbot.core.pages import View
from loopbot.core.progress import Progress
from loopbot.core.secrets import mask, scrub
from loopbot.core.settings.config import Config
from loopbot.core.text import count, map_text, one_line, printable, shorten

FIRST_MAX_TOKENS, LAST_MAX_TOKENS = 32_000, 128_000
MAX_ANSWER_BYTES = 100_000
TURNS_OF_WARNING = 5
_WORKING_TOOLS = (Bash, Edit, Read, View, Delegate, TryGuards, OnBoth, OnBase)

Offered = Mapping[str, type[Struct]]
HandOver = Callable[[str], None] | None  # gets the notes when a full context is replaced


class NoResult(Exception):
    """The role ended without an answer."""


class Role(Struct, frozen=True):
    name: str  # also its prompt's file
    model: str
    offered: Offered
    shell: str = "shell"  # the file that tells it of its shell

    @property
    def final_tools(self) -> list[str]:
        return [name for name, shape in self.offered.items() if shape not in _WORKING_TOOLS]


class ModelSession(Struct, frozen=True):
    """What every role of one run shares."""

    driver: Driver
    config: Config
    progress: Progress
    trace: Callable[[str, Block], None]
    secrets: tuple[str, ...] = ()
    images: Images | None = None


class Conversation:
    def __init__(
        self, session: ModelSession, role: Role, tools: Tools, brief: str, hand_over: HandOver = None
    ) -> None:
        has_a_browser = tools.browser is not None and role.name != "helper"
        role = replace(role, offered={**role.offered, "browser": View}) if has_a_browser else role
        self._session, self._role, self._tools = session, role, tools
        self._brief, self._hand_over = self._masked(brief), hand_over
        limits = {"bytes": f"{SHELL_BYTES:,}", "minutes": f"{session.config.limits.gate_minutes:g}"}
        prompt = f"{_prompt(role.name)}\n{_prompt(role.shell).format(**limits)}"
        prompt += _about_pages(role.name) if has_a_browser else ""
        unused = () if has_a_browser else ("views",)
        self._body: Block = {
            "system": [{"type": "text", "text": prompt, "cache_control": CACHED}],
            "tools": [definition(name, shape, role.model, unused) for name, shape in role.offered.items()],
            **({"output_config": {"effort": session.config.effort}} if session.config.effort else {}),
        }
        self._messages: list[Block] = []
        self._unsent: list[Block] = self._opening(self._brief)
        self._ending: Block = {}
        self._most_tokens = session.config.limits.reply_tokens or LAST_MAX_TOKENS
        self._max_tokens = min(FIRST_MAX_TOKENS, self._most_tokens)
        self._turn = 0
        self._model = role.model
        self._steps: list[str] = []

    @property
    def notes(self) -> str:
        """What has been said and tried, for whoever carries on."""
        return "\n".join(self._steps[-40:])

    def push_back(self, objection: str) -> Any:
        """Answer the call that ended the run with an objection, and run on."""
        self._ending.update(content=self._masked(objection), is_error=True)
        self._steps.append(f"- The harness objected: {shorten(self._scrubbed(objection), 2000)}")
        return self.run()

    def run(self) -> Any:
        """The input of the ending tool, or for a role with none, its last words."""
        nudged = False
        while self._turn < self._session.config.limits.turns:
            self._turn += 1
            self._session.progress.doing(f"{self._role.name}: turn {self._turn}")
            reply = self._ask_later() if self._turn > 1 else self._ask_at_first()
            if reply.stop_reason == "tool_use" and _calls(reply):
                if (ending := self._act(reply)) is not None:
                    return ending
                if reply.prompt_tokens > self._session.config.limits.context_tokens:
                    self._start_afresh()
                self._unsent += self._warning()
            elif reply.stop_reason in ("end_turn", "stop_sequence", "tool_use"):
                self._hear(reply)
                if not self._role.final_tools:
                    return self._words(reply)
                self._ask_for_an_answer(reply, was_asked=nudged)
                nudged = True
            else:
                self._recover(reply)
        raise NoResult(f"The {self._role.name} used all {self._turn} turns (`limits.turns`).")

    def _ask_for_an_answer(self, reply: Reply, was_asked: bool) -> None:
        if was_asked:
            said = one_line(self._words(reply), 500)
            raise NoResult(f"The {self._role.name} stopped without an answer: {said}")
        nudge = _text(f"End by calling {' or '.join(self._role.final_tools)}.")
        self._unsent = [*map(_not_run, _calls(reply)), nudge]

    def _recover(self, reply: Reply) -> None:
        """After a reply that was cut short, get ready for another turn, or raise NoResult."""
        match reply.stop_reason:
            case "pause_turn":
                self._hear(reply)
            case "max_tokens" if self._max_tokens < self._most_tokens:
                # A call that was cut short can look whole, so the reply is dropped.
                self._max_tokens = min(2 * self._max_tokens, self._most_tokens)
            case "max_tokens":
                most = f"{self._most_tokens:,} (`limits.reply_tokens`)"
                raise NoResult(f"The {self._role.name}'s reply ended with max_tokens, at {most}.")
            case "refusal" if other := self._second_model(reply):
                self._session.progress.say(
                    f"{self._model} declined, so {other} goes on as the {self._role.name}."
                )
                self._model = other
            case "schema_enforcement_failed":
                pass
            case "model_context_window_exceeded" if len(self._messages) > 1:
                self._start_afresh()
            case _:
                reason = self._scrubbed(f"{reply.stop_reason} {reply.stop_details}".strip())
                raise NoResult(f"The {self._role.name}'s reply ended with {reason}")

    def _second_model(self, refusal: Reply) -> str:
        """Anthropic's advice for harmless work that is declined. Only a model that the settings name is sure
        to be served, and in the right region. A second refusal stands."""
        if self._model != self._role.model or '"reasoning_extraction"' in refusal.stop_details:
            return ""
        models = self._session.config.models
        return next(
            (each for each in (models.planner, models.evaluator, models.sweep) if each != self._model), ""
        )

    def _warning(self) -> list[Block]:
        """A role that runs out of turns loses all its work, so it hears of that in time."""
        left = self._session.config.limits.turns - self._turn
        if left > TURNS_OF_WARNING:
            return []
        notice = f"The harness: you have {count(left, 'turn')} left, and must give your answer by then."
        return [_text(notice)]

    def _opening(self, text: str) -> list[Block]:
        blocks = [_text(text), *(self._session.images.blocks() if self._session.images else ())]
        self._pictures = Allowance(blocks)
        return blocks

    def _ask_at_first(self) -> Reply:
        """An image that the service cannot take must not cost the task."""
        images = self._session.images
        try:
            reply = self._ask()
            if not (reply.stop_reason == "model_context_window_exceeded" and images and images.withdraw()):
                return reply
        except Refused as refusal:
            if isinstance(refusal, AccountRefused) or not (images and images.withdraw()):
                raise
        self._session.progress.say("The request was refused, so it is sent again without its images.")
        self._messages, self._unsent = [], self._opening(self._brief)
        return self._ask()

    def _ask_later(self) -> Reply:
        """Nor must a picture in a tool's result."""
        results = self._unsent
        try:
            return self._ask()
        except Refused as refusal:
            if isinstance(refusal, AccountRefused) or not self._pictures.withdraw(results):
                raise
        self._session.progress.say("The request was refused, so it is sent again without its new pictures.")
        return self._ask()

    def _ask(self) -> Reply:
        if self._unsent:
            self._append("user", self._unsent)
            self._unsent = []
        body = {**self._body, "messages": self._messages}
        return self._session.driver.reply(self._model, self._max_tokens, body)

    def _append(self, speaker: str, content: list[Block]) -> None:
        self._messages.append({"role": speaker, "content": content})
        self._session.trace(self._role.name, self._messages[-1])

    def _hear(self, reply: Reply) -> None:
        if content := reply.to_send_back:
            self._append("assistant", content)
        if words := self._words(reply):
            self._steps.append(f"- Said: {one_line(words, 600)}")

    def _start_afresh(self) -> None:
        self._session.progress.say(f"The {self._role.name}'s context is full; a fresh one takes over.")
        if self._hand_over:
            self._hand_over(self.notes)
        taking_over = f"# Taking over\nAn earlier context got this far; its files stand.\n{self.notes}"
        self._messages, self._unsent = [], self._opening(f"{self._brief}\n\n{taking_over}")

    def _act(self, reply: Reply) -> Struct | None:
        self._hear(reply)
        ending = None
        for call in _calls(reply):
            result = _not_run(call)
            self._unsent.append(result)
            if ending is not None:
                continue
            try:
                request = self._parse(call)
                if isinstance(request, _WORKING_TOOLS):
                    result.update(content=self._as_content(self._use(request)), is_error=False)
                else:
                    ending, self._ending = request, result
            except ToolError as error:
                result.update(content=self._masked(str(error)) or "[failed]")
            if ending is None:
                content = result["content"]
                self._steps.append(
                    self._step(call, content if isinstance(content, str) else content[0]["text"])
                )
        return ending

    def _as_content(self, result: str | Shown) -> str | list[Block]:
        if isinstance(result, Shown):
            return [_text(self._masked(result.text)), self._pictures.block_for(result.picture)]
        return self._masked(result) or "[no output]"

    def _step(self, call: Block, result: str) -> str:
        given = call["input"].values() if isinstance(call["input"], dict) else ()
        asked = " ".join(self._scrubbed(str(each)) for each in given if isinstance(each, str | int))
        return f"- {self._scrubbed(call['name'])}: {one_line(asked)} -> {one_line(self._scrubbed(result)[-200:])}"

    def _masked(self, text: str) -> str:
        """For the model, which must be able to see and mend a token that is in a file."""
        return mask(printable(mask(text, self._session.secrets)), self._session.secrets)

    def _scrubbed(self, text: str) -> str:
        """For people and the record."""
        return scrub(text, self._session.secrets)

    def _words(self, reply: Reply) -> str:
        said = "\n".join(block["text"] for block in reply.content if block["type"] == "text")
        return self._scrubbed(said).strip()

    def _parse(self, call: Block) -> Struct:
        if call["name"] not in self._role.offered:
            raise ToolError(f"There is no such tool. You have: {', '.join(self._role.offered)}.")
        try:
            given = msgspec.json.encode(call["input"])
            if call["name"] in self._role.final_tools:
                if len(given) > MAX_ANSWER_BYTES:
                    raise ValueError(f"it is over {MAX_ANSWER_BYTES // 1000} KB. Say less.")
                given = msgspec.json.encode(map_text(call["input"], self._scrubbed))
            return msgspec.json.decode(given, type=self._role.offered[call["name"]])
        except (ValueError, RecursionError) as error:
            raise ToolError(f"Invalid input: {error}") from None

    def _use(
        self, request: Bash | Edit | Read | View | Delegate | TryGuards | OnBoth | OnBase
    ) -> str | Shown:
        if isinstance(request, View):
            assert self._tools.browser
            self._session.progress.doing(f"{self._role.name}: browser {self._scrubbed(request.label)}")
            return self._tools.browser(request)
        if isinstance(request, TryGuards | OnBoth | OnBase):
            return self._tools.ask_harness(request)
        if isinstance(request, Read):
            self._session.progress.doing(f"{self._role.name}: read {self._scrubbed(request.url)}")
            return self._tools.read(request)
        if isinstance(request, Bash):
            self._session.progress.doing(f"{self._role.name}: $ {self._scrubbed(request.command)}")
            return self._tools.bash(request)
        if isinstance(request, Edit):
            name = Path(self._scrubbed(request.path)).name
            self._session.progress.doing(f"{self._role.name}: {request.command} {name}")
            return self._tools.edit(request)
        offered = {name: shape for name, shape in self._role.offered.items() if shape in (Bash, Edit, Read)}
        helper = Role("helper", getattr(self._session.config.models, request.kind), offered)
        session, task = replace(self._session, images=None), request.task or "Nothing to do."
        conversation = Conversation(session, helper, self._tools, task)
        try:
            return shorten(conversation.run(), 8000)
        except NoResult as failure:
            raise ToolError(str(failure)) from None


def _prompt(name: str) -> str:
    return files("loopbot.agent").joinpath("prompts", f"{name}.md").read_text(encoding="utf-8")


def _about_pages(role: str) -> str:
    own = files("loopbot.agent").joinpath("prompts", "pages", f"{role}.md")
    return "\n" + _prompt("pages/shared") + ("\n" + _prompt(f"pages/{role}") if own.is_file() else "")


def _text(text: str) -> Block:
    return {"type": "text", "text": printable(text)}


def _calls(reply: Reply) -> list[Block]:
    return [block for block in reply.content if block["type"] == "tool_use"]


def _not_run(call: Block) -> Block:
    return {"type": "tool_result", "tool_use_id": call["id"], "content": "not run", "is_error": True}
