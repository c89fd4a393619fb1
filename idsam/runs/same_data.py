"""The check that a stored run goes on with the data that it began with."""

import logging
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.config.settings import DataSettings
from idsam.data.preprocessing.catalogue import to_record
from idsam.runs.fingerprints import other_data
from idsam.runs.run_data import RunData
from idsam.workdir.records import Resolved

log = logging.getLogger(__name__)

_DECODER_LEVELS = 0.25  # How far two JPEG libraries may move a set's mean, out of 255.


def check_same_data(workdir: Path, stored: Resolved, data: RunData) -> None:
    if data.fingerprints.match(stored.data_fingerprint, stored.files_fingerprint):
        for old, new in zip(stored.class_names, data.class_names, strict=True):
            if old != new:
                raise InputError(
                    f"{workdir} was started with other class names: {old!r} is now {new!r}. Its "
                    "model would keep the old ones, so choose another --workdir."
                )
        return
    if not _is_decoded_otherwise(stored, data):
        raise _misread(workdir, stored, data) or other_data(workdir)
    log.warning(
        "The pictures decode to other pixels than when %s was started. Their classes and "
        "statistics agree, as they would under another JPEG library, so the run goes on",
        workdir,
    )


def _misread(workdir: Path, stored: Resolved, data: RunData) -> InputError | None:
    """The refusal for a run of format 1, whose data may be the same and yet read otherwise."""
    if stored.preprocessor["kind"] != "byte_pixels":
        return None
    if stored.class_names != list(data.class_names):
        cause = (
            f"it took {listed(stored.class_names)} for the classes, not {listed(data.class_names)}"
        )
    elif data.fingerprints.files is None:
        return None
    elif data.train.source.dtype != np.uint8:
        cause = "it cut the pictures to 8 bits"
    else:
        cause = "it passed over colour profiles, some orientations and some file types"
    return InputError(
        f"{workdir} was started on other data, or the first release misread this data: {cause}. "
        "Its model still predicts and exports. To train, choose another --workdir."
    )


def _is_decoded_otherwise(stored: Resolved, data: RunData) -> bool:
    """Format 1 holds no digest of the files, so this is all that it has to go by."""
    if stored.files_fingerprint or not data.fingerprints.is_lossy:
        return False
    if (stored.class_names, stored.example_shape) != (
        list(data.class_names),
        list(data.example_shape),
    ):
        return False
    found = to_record(data.fit(DataSettings()))
    return all(
        np.allclose(found[name], stored.preprocessor[name], rtol=0, atol=_DECODER_LEVELS)
        for name in ("mean", "std")
    )
