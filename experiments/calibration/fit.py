"""Fits the weights behind method="calibrated", and writes them into the package.

python -m experiments.calibration.fit SCRATCH_FOLDER

The simulations take about 45 minutes of one core. They are kept in the folder, so a second call
carries on. They draw on no benchmark.
"""

import argparse
from importlib import resources
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.calibration.simulate import Simulations, simulate
from idsam.dimension.calibration import network
from idsam.dimension.calibration.network import Calibration, Networks
from idsam.dimension.trust import Z_95

# Seeds of batches of simulations.
FOR_THE_WIDTH, FOR_THE_REPORT, FOR_THE_WEIGHTS = range(8), range(8, 16), range(16, 104)
NUM_NETWORKS, WIDTH = 5, 64
STEPS, BATCH_SIZE = 30_000, 128
# Without a floor, the networks would spend themselves on the shapes that are easy anyway.
SMALLEST_ERROR = 0.01


def first_networks(num_inputs: int) -> Networks:
    rng, arrays = np.random.default_rng(0), []
    for inputs, outputs in ((num_inputs, WIDTH), (WIDTH, WIDTH), (WIDTH, 2)):
        arrays.append(rng.normal(0, inputs**-0.5, (NUM_NETWORKS, inputs, outputs)))
        arrays.append(np.zeros((NUM_NETWORKS, 1, outputs)))
    return Networks(*arrays)


def loss(networks: Networks, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    """Absolute error for the factor, and a Laplace likelihood for the size of that error."""
    log_factors, log_errors = network.forward(networks, inputs)
    misses = jnp.abs(log_factors - targets)
    sizes = jnp.maximum(jax.lax.stop_gradient(misses), SMALLEST_ERROR)
    return jnp.mean(misses + 0.05 * (sizes * jnp.exp(-log_errors) + log_errors))


def train(inputs: np.ndarray, targets: np.ndarray) -> Networks:
    schedule = optax.warmup_cosine_decay_schedule(0, 5e-3, STEPS // 50, STEPS)
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=0.05))
    all_inputs, all_targets = jnp.asarray(inputs), jnp.asarray(targets)

    def step(state: Any, key: jax.Array) -> tuple[Any, None]:
        networks, moments = state
        rows = jax.random.randint(key, (NUM_NETWORKS, BATCH_SIZE), 0, len(inputs))
        gradient = jax.grad(loss)(networks, all_inputs[rows], all_targets[rows])
        updates, moments = optimizer.update(gradient, moments, networks)
        return (optax.apply_updates(networks, updates), moments), None

    networks = jax.tree.map(jnp.asarray, first_networks(inputs.shape[1]))
    keys = jax.random.split(jax.random.key(0), STEPS)
    (networks, _), _ = jax.lax.scan(step, (networks, optimizer.init(networks)), keys)
    return jax.tree.map(np.asarray, networks)


def log_factors_of(simulations: Simulations) -> np.ndarray:
    return np.log(simulations.dimensions / simulations.by_angles)


def calibrate(for_weights: Simulations, for_width: Simulations) -> Calibration:
    statistics = for_weights.statistics
    low, high = np.quantile(statistics, [0.0005, 0.9995], axis=0)
    blank = first_networks(statistics.shape[1])
    scales = Calibration(blank, statistics.mean(0), statistics.std(0), low, high, np.array(1.0))
    networks = train(network.standardised(scales, statistics), log_factors_of(for_weights))
    fitted = scales._replace(networks=networks)
    log_factors, errors = network.predict(fitted, for_width.statistics)
    scores = np.abs(log_factors - log_factors_of(for_width)) / errors
    return fitted._replace(widening=np.quantile(scores, 0.95) / Z_95)


def report(calibration: Calibration, simulations: Simulations) -> None:
    log_factors, errors = network.predict(calibration, simulations.statistics)
    misses = log_factors - log_factors_of(simulations)
    for low, high in ((1, 200), (1, 3), (4, 10), (11, 30), (31, 200)):
        rows = (low <= simulations.dimensions.round()) & (simulations.dimensions.round() <= high)
        print(
            f"Dimension {low} to {high}, {rows.sum()} shapes: "
            f"mean relative error {np.abs(np.expm1(misses[rows])).mean():.1%}, "
            f"coverage {np.mean(np.abs(misses[rows]) <= Z_95 * errors[rows]):.1%}, "
            f"median half-width {np.median(Z_95 * errors[rows]):.1%}"
        )


def main(scratch: Path) -> None:
    calibration = calibrate(simulate(scratch, FOR_THE_WEIGHTS), simulate(scratch, FOR_THE_WIDTH))
    report(calibration, simulate(scratch, FOR_THE_REPORT))
    arrays = calibration._asdict()
    arrays |= arrays.pop("networks")._asdict()
    path = str(resources.files("idsam.dimension.calibration") / network.WEIGHTS_FILE)
    np.savez(path, format_version=network.WEIGHTS_VERSION, **arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    main(**vars(parser.parse_args()))
