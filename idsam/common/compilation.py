"""Keeping compiled programs on disk, so that the next process need not compile them again."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from idsam.common.cache import discard, prune_once
from idsam.common.storage import cache_directory

_FAILURE = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"


@contextlib.contextmanager
def cached_compilation() -> Iterator[None]:
    """Turns JAX's cache on for a block, or for a function. A user's own is left as it is."""
    if jax.config.values["jax_compilation_cache_dir"] is not None or not _is_safe():
        yield
        return
    folder = cache_directory() / "compiled"
    # JAX's own size limit reads the whole folder at each write, and fails after a kill.
    prune_once(cache_directory())
    ours = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_persistent_cache_enable_xla_caches": "none",  # A failed write to those is fatal.
    }
    theirs = {name: jax.config.values[name] for name in ours}
    _configure(ours)
    try:
        with _mending(folder):
            yield
    finally:
        _configure(theirs)


def _is_safe() -> bool:
    # Only process 0 writes. Once it skips a compilation, the others wait for its autotuning.
    if jax.process_count() > 1:
        return False
    # Before 0.10, loading a program for a CPU warns of SIGILL, and on macOS it can crash.
    return jax.default_backend() != "cpu" or jax.__version_info__ >= (0, 10)


@contextlib.contextmanager
def _mending(folder: Path) -> Iterator[None]:
    """JAX warns of a torn entry, and would never replace it. So the warning removes it."""
    show_others = warnings.showwarning

    def show(message: Warning | str, *place: Any, **more: Any) -> None:
        if not (failure := re.match(_FAILURE, str(message))):
            show_others(message, *place, **more)
        elif failure[1] == "reading":
            for entry in folder.glob(f"{failure[2]}-*-cache"):
                discard(entry)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _FAILURE)
        warnings.showwarning = show
        yield


def _configure(options: dict[str, Any]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # JAX reads the options once.
