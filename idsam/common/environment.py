"""The versions and the hardware behind a result."""

import importlib.metadata
import os
import platform

import jax

from idsam.common.version import VERSION


def describe_environment() -> dict[str, str]:
    packages = ("jax", "flax", "optax", "numpy")
    return {
        "idsam": VERSION,
        **{name: importlib.metadata.version(name) for name in packages},
        "python": platform.python_version(),
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "host": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }
