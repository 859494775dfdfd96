"""The agents that `builder.agent` names: how each is started, and how it says that it has failed."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from loopbot.agent import providers
from loopbot.core.errors import UsageError
from loopbot.core.settings.config import CONFIG_PATH, Config


class Report(Struct, frozen=True):
    said: str = ""
    failure: str = ""  # whatever its exit code


class Agent:
    program: str
    package: str  # on npm

    def command(self, config: Config) -> str:
        """It reads the plan on standard input."""
        raise NotImplementedError

    def report(self, output: str) -> Report:
        raise NotImplementedError

    def require_service(self, config: Config) -> None:
        """The roles' own has been checked already."""


class Claude(Agent):
    program, package = "claude", "@anthropic-ai/claude-code"

    def command(self, config: Config) -> str:
        variables = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"]
        if providers.provider(config) != "anthropic":
            variables.append("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1")
        # The repository's own settings are for people: they could deny the shell, or name another server.
        options = [
            "-p",
            "--bare",
            "--setting-sources",
            "",
            "--no-session-persistence",
            "--output-format",
            "json",
        ]
        options += [
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash",
            "--model",
            config.models.builder,
        ]
        options += ["--effort", config.effort] if config.effort else []
        return shlex.join(["env", *variables, self.program, *options])

    def report(self, output: str) -> Report:
        result = next((each for each in _events(output) if each.get("type") == "result"), None)
        if result is None:
            return Report(output, "gave no result")
        said = str(result.get("result") or result.get("errors") or "")
        denials = result.get("permission_denials")
        if any(
            _field(each, "tool_name") == "Bash" for each in (denials if isinstance(denials, list) else ())
        ):
            return Report(said, "was denied its shell")
        return Report(said, "reported an error" if result.get("is_error") else "")


class Codex(Agent):
    program, package = "codex", "@openai/codex"

    def command(self, config: Config) -> str:
        options = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--model", config.models.builder]
        options.append("--dangerously-bypass-approvals-and-sandbox")  # it is in loopbot's
        settings = ["model_provider=loopbot", "web_search=disabled", "check_for_update_on_startup=false"]
        settings += ["analytics.enabled=false", "features.plugins=false"]
        settings += [f"model_reasoning_effort={config.effort}"] if config.effort else []
        settings += [f"model_providers.loopbot.{each}" for each in ("name=loopbot", "env_key=OPENAI_API_KEY")]
        options += [word for setting in settings for word in ("-c", setting)]
        return (
            f'{shlex.join([self.program, *options])} -c model_providers.loopbot.base_url="$OPENAI_BASE_URL" -'
        )

    def report(self, output: str) -> Report:
        events = list(_events(output))
        items = [event.get("item") for event in events]
        said = next((_field(each, "text") for each in items if _field(each, "type") == "agent_message"), "")
        ending = next(
            (each for each in events if each.get("type") in ("turn.completed", "turn.failed")), None
        )
        if ending is None:
            return Report(output, "gave no result")
        if ending["type"] == "turn.failed":
            return Report(_field(ending.get("error"), "message"), "reported an error")
        is_denied = any(_field(each, "status") == "declined" for each in items)
        return Report(said, "was denied its shell" if is_denied else "")

    def require_service(self, config: Config) -> None:
        if not os.environ.get("OPENAI_API_KEY", "").strip():
            reason = "`builder.agent` is codex, and OPENAI_API_KEY is not set."
            raise UsageError(reason, "Export it, or in CI add it to the `env` of loopbot's step.")
        if config.models.builder.startswith("claude-") and not os.environ.get("OPENAI_BASE_URL"):
            reason = f"`builder.agent` is codex, and `models.builder` is {config.models.builder}."
            raise UsageError(
                reason, f"Name one of OpenAI's models there, and give its `prices`, in {CONFIG_PATH}."
            )


AGENTS = {agent.program: agent for agent in (Claude(), Codex())}


def agent_of(config: Config) -> Agent | None:
    return AGENTS[config.builder.agent] if config.builder and config.builder.agent else None


def require_agent(config: Config) -> None:
    if not (agent := agent_of(config)):
        return
    if not shutil.which(agent.program):
        reason = f"`builder.agent` is {agent.program}, which is not on PATH."
        raise UsageError(reason, f"Run `npm install -g {agent.package}` before loopbot.")
    agent.require_service(config)


def _events(output: str) -> Iterator[dict[str, Any]]:
    """The lines that are JSON, the last one first."""
    for line in reversed(output.split("\n")):
        with suppress(ValueError, RecursionError):
            yield msgspec.json.decode(line.encode(errors="replace"), type=dict[str, Any])


def _field(value: object, name: str) -> str:
    return str(value.get(name) or "") if isinstance(value, dict) else ""
