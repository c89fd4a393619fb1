"""Amounts of memory, as people write them."""

import re

import psutil

from idsam.common.errors import InputError

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}


def memory_budget_bytes(budget: int | str | None) -> int:
    """Bytes from a number or from text such as "1.5GB"; by default, a quarter of the RAM."""
    if budget is None:
        return psutil.virtual_memory().total // 4
    match = re.fullmatch(r"(\d+\.?\d*) *([KMGT]?)I?B?", str(budget).strip().upper())
    if not match:
        raise InputError(f"The memory budget {budget!r} is not a size such as 800MB or 2GB.")
    return int(float(match[1]) * _UNITS[match[2]])


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
