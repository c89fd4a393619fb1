"""The runs that the `search` rule compares. Each is an ordinary one, inside the run's directory."""

import logging
from pathlib import Path

from idsam.config.loading import with_overrides
from idsam.config.settings import DropoutSettings, Settings

log = logging.getLogger(__name__)

VALIDATION_FRACTION = 0.1


def with_validation_split(settings: Settings) -> Settings:
    if settings.data.validation_fraction:
        return settings
    log.info("%.0f%% of the training data is held out, to choose on", 100 * VALIDATION_FRACTION)
    return with_overrides(settings, {"data.validation_fraction": VALIDATION_FRACTION})


def trial_folder(workdir: Path, keep_prob: float) -> Path:
    return workdir / "trials" / f"keep={keep_prob:.6g}"


def trial_settings(settings: Settings, keep_prob: float) -> Settings:
    fields = {"dropout.keep_prob": keep_prob, "dropout.rule": DropoutSettings.rule}
    return with_overrides(settings, fields)
