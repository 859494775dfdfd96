"""A model for a command that keeps no ledger."""

import os
import time
from collections.abc import Iterable

from loopbot.agent import providers
from loopbot.agent.conversation import ModelSession
from loopbot.agent.driver import Driver
from loopbot.agent.meter import Meter, require_prices
from loopbot.core.progress import Progress
from loopbot.core.secrets import job_secrets
from loopbot.core.settings.config import Config


def open_session(config: Config, meter: Meter, models: Iterable[str], progress: Progress) -> ModelSession:
    """Raises UsageError for a missing key or price."""
    name = providers.provider(config)
    require_prices(config, models)
    deadline = time.monotonic() + config.limits.minutes * 60
    driver = Driver(lambda: providers.make_client(name), meter, deadline, progress)
    secrets = job_secrets(os.environ, named=config.install_env)
    return ModelSession(driver, config, progress, lambda *_: None, secrets)
