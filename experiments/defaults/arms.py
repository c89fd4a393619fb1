"""The benchmark's arms, and the sweeps that train them."""

from pathlib import Path
from typing import Any

import idsam
from experiments.defaults.recipes import config_for
from experiments.defaults.settings import SEEDS, AnySetting
from experiments.dropout.data import full_size_p_prime
from idsam.config.fields import with_fields
from idsam.config.migrations import OLD_AUTO

KEEP_PROBS = (1.0, 0.85, 0.7, 0.5, 0.3)
RHOS = (0.0, 0.05, 0.1, 0.2, 0.4)

# Each family is one sweep, of these departures from the defaults.
FAMILIES: dict[str, dict[str, list[Any]]] = {
    "default": {"dropout.rule": ["auto"]},
    "rho": {"sam.rho": list(RHOS)},
    "keep_prob": {"dropout.keep_prob": list(KEEP_PROBS)},
    "asam": {"sam.adaptive": [True]},
    "thesis": {"sam.rho": [0.05]},  # Its keep probability depends on the data set.
    "old_auto": {f"auto.{name}": [value] for name, value in OLD_AUTO.items()},
}
OF_TABLES = ("rho",)  # The default of `table` is one of those.


def train_family(setting: AnySetting, family: str, public: Path, workdir: Path) -> None:
    """One sweep per seed, since the seed draws the splits too."""
    if setting.model == "mlp" and family not in OF_TABLES:
        return
    config, vary = config_for(setting, public, workdir), FAMILIES[family]
    if family == "thesis":
        vary = vary | {"dropout.keep_prob": [full_size_p_prime(public, setting.data)]}
    for seed in SEEDS:
        seeded = with_fields(config, {"seed": seed, "data.split_seed": seed})
        idsam.sweep(seeded, sweep_folder(workdir, setting, family, seed), seeds=1, vary=vary)


def sweep_folder(workdir: Path, setting: AnySetting, family: str, seed: int) -> Path:
    return workdir / setting.name / f"{family}-{seed}"
