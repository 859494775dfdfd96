"""How each contender is installed, started, and told what to do."""

import json
import os
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks.measure import Repository, Run
from benchmarks.peers.fix import FIXED, MODEL, TASK
from loopbot.agent.driver import Block
from loopbot.agent.script import call

ROOT = Path(__file__).resolve().parents[2]
DONE = [{"type": "text", "text": "The greeting says hello."}]

Command = list[str | Path]


class Contender(ABC):
    name: str
    env: dict[str, str] = {}

    @abstractmethod
    def command(self, installed: Path | None) -> Command:
        """Run from that installation; with None, from this Python's environment."""

    @abstractmethod
    def replies(self, commands: list[str]) -> list[list[Block]]: ...

    def fixed(self, repository: Repository, run: Run) -> bool:
        return (repository.root / "src/greet.sh").read_text() == FIXED


class Installable(Contender):
    @abstractmethod
    def install(self, folder: Path) -> None:
        """With the user's own registry settings, and with nothing cached, as on a new CI runner."""


def _installer(*command: str | Path, **variables: str) -> None:
    env = os.environ | {"UV_NO_CACHE": "1", "UV_PYTHON_DOWNLOADS": "never"} | variables
    subprocess.run(command, env=env, check=True, stdout=sys.stderr)


class Floor(Contender):
    name = "floor"

    def command(self, installed: Path | None) -> Command:
        return [sys.executable, Path(__file__).with_name("floor.py"), MODEL, TASK]

    def replies(self, commands: list[str]) -> list[list[Block]]:
        return [*([call("bash", command=command)] for command in commands), DONE]


class Loopbot(Installable):
    name = "loopbot"
    env = {"PYTHONPATH": str(ROOT), "LOOPBOT_FORGE": "local"}

    def install(self, folder: Path) -> None:
        """By the action's own script, from a copy without bytecode, which is what a runner downloads."""
        source = folder / "source"
        for name in ("loopbot", "action"):
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "requirements.txt", source)
        _installer(
            "bash",
            source / "action/install.sh",
            CLOUD="false",
            GITHUB_ACTION_PATH=str(source),
            GITHUB_OUTPUT=str(folder / "outputs"),
            RUNNER_ENVIRONMENT="self-hosted",  # so that it changes nothing on this machine
            RUNNER_TEMP=str(folder),
        )

    def command(self, installed: Path | None) -> Command:
        python: Command = [*installed.glob("*/venv/bin/python"), "-I"] if installed else [sys.executable]
        return [*python, "-m", "loopbot", "run", "--json"]

    def replies(self, commands: list[str]) -> list[list[Block]]:
        """The planner runs the first command and the evaluator the last, each in its only turn."""
        first, *building, last = (call("bash", command=command) for command in commands)
        criteria = ["greet.sh prints hello", "greet.sh still prints the name", "a new test checks for hello"]
        contract = call(
            "restate", objective=TASK, kind="fix", scope=["src/**", "tests/**"], criteria=criteria
        )
        rulings = [{"number": number, "passed": True, "evidence": "ran it"} for number in (1, 2, 3)]
        return [
            [first, contract],
            *([each] for each in building),
            [call("finish", subject="fix: say hello", summary="The greeting says hello.")],
            [last, call("verdict", criteria=rulings)],
        ]

    def fixed(self, repository: Repository, run: Run) -> bool:
        receipt = json.loads(run.output)
        if (receipt["outcome"], receipt["tier"], receipt["sandbox"]) != ("shipped", "V2", "bubblewrap"):
            return False
        return repository.run("git", "show", f"{receipt['branch']}:src/greet.sh").output == FIXED


class Mini(Installable):
    name = "mini-swe-agent"
    env = {
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",  # the bundled price list may be older than the model
        # Its model library would otherwise download each of these.
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
        "LITELLM_LOCAL_BLOG_POSTS": "True",
        "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    }

    def install(self, folder: Path) -> None:
        _installer("uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder)
        _installer("uv", "pip", "install", "--quiet", "--python", folder, "mini-swe-agent")

    def command(self, installed: Path | None) -> Command:
        assert installed
        return [
            installed / "bin/mini",
            "--yolo",
            "--exit-immediately",
            "-m",
            f"anthropic/{MODEL}",
            "-t",
            TASK,
        ]

    def replies(self, commands: list[str]) -> list[list[Block]]:
        every = [*commands, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
        return [[call("bash", command=command)] for command in every]


class ClaudeCode(Installable):
    name = "Claude Code"
    env = {
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }

    def install(self, folder: Path) -> None:
        quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        places: Command = ["--prefix", folder, "--cache", folder / "cache"]
        _installer("npm", "install", *quiet, *places, "@anthropic-ai/claude-code")

    def command(self, installed: Path | None) -> Command:
        assert installed
        allowed = ["--permission-mode", "default", "--allowedTools", "Bash"]
        return [installed / "node_modules/.bin/claude", "--print", TASK, "--model", MODEL, *allowed]

    def replies(self, commands: list[str]) -> list[list[Block]]:
        return [*([call("Bash", command=command)] for command in commands), DONE]


LOOPBOT, FLOOR, MINI, CLAUDE_CODE = Loopbot(), Floor(), Mini(), ClaudeCode()
