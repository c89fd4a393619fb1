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


# A dense net fits its rows within a few steps, and does best with some dropout from the start.
FOR_DENSE_NETS = {
    "first_keep_prob": 0.7,
    "lowest_keep_prob": 0.35,
    "highest_keep_prob": 0.9,
    "rank_power": 1.0,
    "full_gap": 0.0,
}
