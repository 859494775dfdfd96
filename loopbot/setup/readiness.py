"""Whether a commit can be made ready for its gates: the sandbox, `tools`, `install`, `setup` and the services."""

import os
from collections.abc import Iterator

from loopbot.core.errors import LACKS_A_FILE, SetupFailed, Unavailable
from loopbot.core.settings.config import Config, tool_name
from loopbot.core.settings.tools_lock import versions_in
from loopbot.core.text import count, in_a_row
from loopbot.core.threads import Diagnosis
from loopbot.proof.advice import advice_on, advice_on_an_install
from loopbot.proof.collect import Collector, require_packages
from loopbot.sandbox.install.installer import Recipe
from loopbot.sandbox.stage import Stage
from loopbot.setup.wording import TOOLCHAINS, with_output


def get_ready(head: str, collector: Collector) -> Iterator[Diagnosis]:
    config, name = collector.config, "packages"
    try:
        require_packages(collector.store, head, config)
        name = "tools"
        if tools := collector.sandbox.tools:
            names, versions = map(tool_name, config.tools.wanted), versions_in(tools.builds)
            yield Diagnosis("tools", "ok", ", ".join(f"{each} {versions.get(each, '')}" for each in names))
        name = "setup"
        prepared = collector.installer.prepared(Recipe(head))
        if config.install:
            yield _install(config, is_reused=bool(prepared.install))
        yield Diagnosis("setup", "ok", f"{count(len(config.setup), 'command')} ran on {head[:7]}")
        name = "services"
        collector.require_ready(head)
        if config.services:
            yield Diagnosis("services", "ok", f"{', '.join(config.services)} answered")
    except SetupFailed as error:
        name = "install" if name == "setup" and config.install and isinstance(error, Unavailable) else name
        remedy = error.advice or advice_on_an_install(error.output) or advice_on(error.output, config)
        remedy = remedy or f"Make it work in a fresh clone with an empty home. {TOOLCHAINS}"
        yield Diagnosis(name, "failed", with_output(error.reason, error.output), remedy)


def _install(config: Config, is_reused: bool) -> Diagnosis:
    if config.install_from and not is_reused:
        detail = "it reads files that `install_from` does not list, so a proof runs it on every tree"
        return Diagnosis("install", "warning", detail, LACKS_A_FILE)
    if config.install_env and not config.install_from:
        detail = "it ran, but without `install_env`"
        return Diagnosis("install", "warning", detail, "That needs `install_from`.")
    if unset := [name for name in config.install_env if not os.environ.get(name)]:
        detail = f"it ran, but without {' or '.join(unset)}, which `install_env` names"
        return Diagnosis("install", "warning", detail, "See that the job has it, as a secret.")
    again = "" if config.install_from else "; with no `install_from`, a proof runs it on each of four trees"
    return Diagnosis("install", "ok", f"{count(len(config.install), 'command')} ran{again}")


def isolation(stage: Stage) -> Diagnosis:
    sandbox = stage.sandbox
    if sandbox.mode.name == "none":
        detail = "none: the model's code can read this job's secrets and use the network"
        return Diagnosis("sandbox", "warning", detail, "Install bubblewrap, and remove `sandbox.mode`.")
    if not (sandbox.mode.hides_files and sandbox.mode.closes_network):
        return Diagnosis(
            "sandbox", "warning", sandbox.description(), "Allow namespaces, and install bubblewrap."
        )
    if sandbox.settings.network:
        remedy = "Remove `sandbox.network`, and list the hosts that the gates need under `sandbox.allow`."
        return Diagnosis("sandbox", "warning", sandbox.description(), remedy)
    trees = "overlays" if stage.has_overlays else "copies, which is slower than overlays"
    hosts = in_a_row(sandbox.settings.allow) or "no host"
    return Diagnosis(
        "sandbox", "ok", f"{sandbox.description()}: roles and gates reach {hosts}; trees are {trees}"
    )
