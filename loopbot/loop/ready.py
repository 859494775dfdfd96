"""Failing on whatever is missing before a claim is taken or money is spent."""

from msgspec.structs import astuple

from loopbot.agent import providers
from loopbot.agent.meter import require_prices
from loopbot.loop.decide import Decision
from loopbot.loop.job import Job


def get_ready(job: Job, decision: Decision) -> None:
    if decision.step == "idle":
        return
    if decision.calls_model and not job.client:
        providers.provider(job.config)
        require_prices(job.config, astuple(job.config.models))
    job.work_folder.sandbox(job.config)
    if decision.calls_model:
        providers.preload()
