"""XLA options that speed one program up on a CPU, and change at most the order of its sums."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax

Options = Mapping[str, Any]

# YNNPACK's convolutions leave cores idle. Left out of its list, they go to Eigen.
THREADED_CONVOLUTIONS: Options = {
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_REDUCE,LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    )
}
# For a small net, handing half of a loop to another core costs more than it saves.
SHORT_LOOPS: Options = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
RUN_ONCE: Options = {"xla_backend_optimization_level": 0}


def tuned_jit(
    function: Callable[..., Any], options: Options, **keywords: Any
) -> Callable[..., Any]:
    """`jax.jit`, with `options` on a CPU. They hold only outside other jitted functions."""

    @functools.cache  # Asking for the backend at import would come before `jax.distributed`.
    def program() -> Callable[..., Any]:
        chosen = dict(options) if _applies(options) else None
        return jax.jit(function, compiler_options=chosen, **keywords)

    return lambda *arguments: program()(*arguments)


def _applies(options: Options) -> bool:
    """XLA's options come and go between its versions, and it refuses one that it lacks."""
    if jax.default_backend() != "cpu":
        return False
    try:
        jax.jit(lambda: None).lower().compile(dict(options))
    except jax.errors.JaxRuntimeError:
        return False
    return True
