"""The benchmark's arms, and the sweeps that train them."""

from pathlib import Path
from typing import Any

import idsam
from experiments.defaults.recipes import config_for
from experiments.defaults.settings import SEEDS, AnySetting
from experiments.dropout.data import full_size_p_prime
from idsam.config.fields import with_fields

KEEP_GRID = {f"keep_{value:g}": value for value in (1.0, 0.85, 0.7, 0.5, 0.3)}
RHO_GRID = {f"rho_{value:g}": value for value in (0.0, 0.05, 0.1, 0.2, 0.4)}
# The same grid for the cheaper SAM, whose rare ascents are three times as long.
CHEAP_GRID = {f"every_4_rho_{value:g}": value for value in (0.15, 0.3, 0.6, 1.2)}

# Each arm's departures from the defaults.
ARMS: dict[str, dict[str, Any]] = {
    "default": {"dropout.rule": "auto"},
    **{name: {"sam.rho": rho} for name, rho in RHO_GRID.items()},
    **{name: {"dropout.keep_prob": keep_prob} for name, keep_prob in KEEP_GRID.items()},
    "every_4": {"sam.every": 4},
    **{name: {"sam.every": 4, "sam.rho": rho} for name, rho in CHEAP_GRID.items()},
    "keep_1_rho_0": {"dropout.keep_prob": 1.0, "sam.rho": 0.0},
    "thesis": {"sam.rho": 0.05},  # Its keep probability depends on the data set.
}


def arms_of(setting: AnySetting) -> list[str]:
    """The dropout benchmark has the tables' other arms. The default of `table` is in the grid."""
    return list(RHO_GRID if setting.model == "mlp" else ARMS)


def train_arm(setting: AnySetting, arm: str, public: Path, workdir: Path) -> None:
    """One sweep per seed, since the seed draws the splits too."""
    config = config_for(setting, public, workdir)
    vary = {name: [value] for name, value in ARMS[arm].items()}
    if arm == "thesis":
        vary["dropout.keep_prob"] = [full_size_p_prime(public, setting.data)]
    for seed in SEEDS:
        seeded = with_fields(config, {"seed": seed, "data.split_seed": seed})
        idsam.sweep(seeded, sweep_folder(workdir, setting, arm, seed), seeds=1, vary=vary)


def sweep_folder(workdir: Path, setting: AnySetting, arm: str, seed: int) -> Path:
    return workdir / setting.name / f"{arm}-{seed}"
