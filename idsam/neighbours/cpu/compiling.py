"""Numba's part: compiling for this CPU, once for the machine."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.registry import cpu_target

from idsam.neighbours.cpu.instructions import FORMS, best_form

# Numba's own target, so that NUMBA_CPU_NAME=generic gives the portable form.
_, _CPU, _FLAGS = cpu_target.target_context.codegen().magic_tuple()
FEATURES = [flag[1:] for flag in _FLAGS.split(",") if flag.startswith("+")]
FORM_NAME = best_form(_CPU, FEATURES)
FORM = FORMS[FORM_NAME]

_SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}

# For the steps of a compiled function. They allocate nothing, so they count no references.
step = numba.njit(_nrt=False, no_cpython_wrapper=True, fastmath=False, **_OPTIONS)
# The terms of a sum may be added in any order, which every bound here allows for.
summing = numba.njit(_nrt=False, no_cpython_wrapper=True, fastmath={"reassoc"}, **_OPTIONS)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function for Python to call. It lets other threads run, and is kept on disk."""
    # Numba would miss a change in another file, but it keeps each name apart.
    function.__qualname__ += f"_{hashlib.sha256(_SOURCES).hexdigest()[:8]}"
    dispatcher = numba.njit(function, nogil=True, _nrt=False, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        dispatcher.enable_caching()

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except OSError:  # It is compiled, but the disk is full.
            return dispatcher(*arguments)

    return call
