"""Orbax checkpoints. A new one is whole on disk before an old one goes."""

import logging
import shutil
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
from jax.experimental import multihost_utils

from idsam.common.errors import InputError
from idsam.common.sizes import format_bytes
from idsam.common.storage import FORMAT_VERSION, check_version
from idsam.training.step import TrainState

log = logging.getLogger(__name__)

_KEPT = 2
_METADATA_BYTES = 10**6
# Orbax writes this into every step, which it gives its final name only once that is complete.
_MARKER = "_CHECKPOINT_METADATA"


def saved_steps(workdir: Path) -> list[int]:
    markers = (workdir / "checkpoints").glob(f"*/{_MARKER}")
    return sorted(int(marker.parent.name) for marker in markers if marker.parent.name.isdigit())


def discard_unfinished(workdir: Path) -> None:
    whole = set(map(str, saved_steps(workdir)))
    for folder in (workdir / "checkpoints").glob("[0-9]*"):
        if folder.name not in whole:
            log.warning("Discarding the unfinished checkpoint %s", folder)
            shutil.rmtree(folder)


def save(workdir: Path, state: TrainState) -> None:
    step, earlier = int(state.step), saved_steps(workdir)
    multihost_utils.sync_global_devices("listed the checkpoints")
    if step in earlier:
        return
    items = ocp.args.Composite(
        format=ocp.args.JsonSave({"format_version": FORMAT_VERSION}),
        variables=ocp.args.StandardSave(state.variables),
        progress=ocp.args.StandardSave(_progress(state)),
    )
    try:
        _check_room(workdir, state)
        with _checkpointer() as checkpointer:
            checkpointer.save(_folder(workdir, step), args=items)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        raise InputError(
            f"The checkpoint of step {step} could not be written to {workdir} "
            f"({str(error)[:300]}). Earlier ones are whole; free some space and run again."
        ) from error
    if jax.process_index() == 0:
        for old in earlier[: 1 - _KEPT]:
            (_folder(workdir, old) / _MARKER).unlink()  # First, so that half of it is never read.
            shutil.rmtree(_folder(workdir, old))


def restore(workdir: Path, step: int, like: TrainState) -> TrainState:
    """The state at `step`, laid over the devices as `like` is."""
    items = _read(workdir, step, variables=like.variables, progress=_progress(like))
    state = like._replace(variables=None)  # type: ignore[arg-type]
    leaves = [items["progress"][name] for name in _progress(like)]
    return jax.tree.unflatten(jax.tree.structure(state), leaves)._replace(
        variables=items["variables"]
    )


def restore_variables(workdir: Path, step: int, like: dict[str, Any]) -> dict[str, Any]:
    return _read(workdir, step, variables=like)["variables"]


def _check_room(workdir: Path, state: TrainState) -> None:
    """A write that fails halfway fills the disk for everyone else, and is noisy."""
    needed = _METADATA_BYTES + sum(leaf.nbytes for leaf in jax.tree.leaves(state))
    if (free := shutil.disk_usage(workdir).free) < needed:
        raise OSError(f"it takes {format_bytes(needed)}, and {format_bytes(free)} are free")


def _progress(state: TrainState) -> dict[str, jax.Array]:
    """All but the model. Keyed by position, it does not depend on Optax's names for its states."""
    leaves = jax.tree.leaves(state._replace(variables=None))  # type: ignore[arg-type]
    return {str(position): leaf for position, leaf in enumerate(leaves)}


def _read(workdir: Path, step: int, **templates: Any) -> Any:
    folder = _folder(workdir, step)

    def read(**items: Any) -> Any:
        try:
            with _checkpointer() as checkpointer:
                return checkpointer.restore(folder, args=ocp.args.Composite(**items))
        except Exception as error:  # Orbax wraps what it meets in a bare Exception.
            raise InputError(
                f"The checkpoint {folder} cannot be read ({str(error)[:300]}). If it is damaged, "
                "remove that folder, and the one before it will be used."
            ) from error

    check_version(read(format=ocp.args.JsonRestore())["format"].get("format_version"), folder)
    return read(**{name: ocp.args.StandardRestore(like) for name, like in templates.items()})


def _folder(workdir: Path, step: int) -> Path:
    return (workdir / "checkpoints" / str(step)).absolute()


def _checkpointer() -> ocp.Checkpointer:
    return ocp.Checkpointer(ocp.CompositeCheckpointHandler())
