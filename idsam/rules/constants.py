"""What can be set of `auto`. It is part of the config, so this file imports no JAX."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AutoConstants:
    """docs/dropout.md explains each, and docs/study.md tells how they were chosen."""

    first_keep_prob: float = 1.0
    lowest_keep_prob: float = 0.3
    highest_keep_prob: float = 1.0
    rank_power: float = 3.0
    full_gap: float = 0.35
    largest_rho: float = 0.3
