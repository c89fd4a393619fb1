"""Finding a prepared TFDS set, and preparing one that is missing."""

import importlib.util
import logging
import subprocess
import sys
from typing import Any

from idsam.common.errors import InputError

log = logging.getLogger(__name__)

_LOCAL_OPTION = "or give the path of a local .npz file or image folder as the source"


def prepared_builder(name: str, data_dir: str | None) -> Any:
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise InputError(
            f"{name!r} is no file or folder, and TFDS names need the `tfds` extra: "
            f"pip install '.[tfds]' in idsam's folder, {_LOCAL_OPTION}."
        ) from error

    def find() -> Any:
        try:
            return tfds.builder(name, data_dir=data_dir, file_format="array_record")
        except tfds.core.registered.DatasetNotFoundError as error:
            raise InputError(
                f"{name!r} is no file, folder or TFDS data set. Check the spelling."
            ) from error
        except ValueError as error:
            raise InputError(
                f"TFDS cannot open {name!r} as array_record ({error}). Give it a folder of its "
                f"own with --data-dir (in a config: data.dir), {_LOCAL_OPTION}."
            ) from error

    builder = find()
    if builder.is_prepared():
        return builder
    _prepare(name, str(builder.data_dir_root))
    return find()


def _has_tensorflow() -> bool:
    return importlib.util.find_spec("tensorflow") is not None


def _prepare(name: str, data_dir: str) -> None:
    if not _has_tensorflow():
        raise InputError(
            f"{name} is not yet prepared in {data_dir}, and preparing it needs the `prepare` "
            f"extra: pip install '.[prepare]' in idsam's folder, {_LOCAL_OPTION}."
        )
    log.info("Downloading and preparing %s in %s; this happens once", name, data_dir)
    # In a process of its own, TensorFlow cannot claim the accelerator.
    command = [sys.executable, "-m", "idsam.data.readers.tfds_child", name, data_dir]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if child.returncode:
        cause = child.stdout.strip() or f"exit status {child.returncode}"
        raise InputError(
            f"{name} could not be prepared in {data_dir} ({cause}). Try again, {_LOCAL_OPTION}."
        )
