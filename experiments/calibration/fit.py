"""Fits the weights behind method="calibrated", and writes them into the package.

python -m experiments.calibration.fit SCRATCH_FOLDER

The simulations take about 15 minutes of one core. They are kept in the folder, so a second call
carries on. They draw on no benchmark.
"""

import argparse
import itertools
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.calibration.simulate import FADING, GAPLESS, Truth, simulate
from idsam.common.progress import progress
from idsam.dimension.calibration import network
from idsam.dimension.calibration.evidence import CANDIDATES, Evidence, evidence_of
from idsam.dimension.calibration.network import Weights
from idsam.dimension.calibration.scales import NUM_SCALES
from idsam.dimension.calibration.views import Views
from idsam.dimension.estimators.calibrated import agreeing_range

# Seeds of batches of simulations.
FOR_THE_REPORT = (*range(6), FADING, GAPLESS)
FOR_THE_WEIGHTS = (*range(6, 53), *range(FADING + 1, FADING + 9))
FOR_THE_WEIGHTS += 2 * tuple(range(GAPLESS + 1, GAPLESS + 4))  # Slow to simulate, so used twice.
NUM_NETWORKS, WIDTH, LOCAL_WIDTH = 2, 64, 32
STEPS, BATCH_SIZE = 8000, 32
RANGES = ((1, 3), (4, 10), (11, 30), (31, 1000))  # Of dimensions, for the report.
HIDDEN_SHARE = 0.2  # A scale at which the shape has less of the variance is ruled by noise.
VAGUENESS = 0.5  # The deviation of the logarithm, for data that has no one dimension.


class Examples(NamedTuple):
    evidence: Evidence
    by_scale: np.ndarray  # The probabilities that the networks should give, as is the next.
    jointly: np.ndarray


def first_weights(evidence: Evidence, seed: int) -> Weights:
    of_scale, by_candidate, of_whole = (each.shape[-1] for each in evidence)
    shapes = {
        "scale_1": (of_scale, WIDTH),
        "scale_2": (WIDTH, WIDTH),
        "context": (WIDTH, LOCAL_WIDTH),
        "local_1": (by_candidate, LOCAL_WIDTH),
        "local_2": (LOCAL_WIDTH, LOCAL_WIDTH),
        "by_scale": (LOCAL_WIDTH, 1),
        "overall": (2 * WIDTH, WIDTH),
        "joint_1": (2 * LOCAL_WIDTH + NUM_SCALES + of_whole, WIDTH),
        "rivals": (WIDTH, WIDTH),
        "joint_2": (WIDTH, WIDTH),
        "jointly": (WIDTH, 1),
    }
    rng = np.random.default_rng(seed)
    return {
        name: rng.normal(0, inputs**-0.5, (inputs + 1, outputs)).astype(np.float32)
        for name, (inputs, outputs) in shapes.items()
    }


def moments(evidence: Evidence) -> Weights:
    """Each term's mean and deviation."""
    flat = {
        name: each[:2000].reshape(-1, each.shape[-1]) for name, each in evidence._asdict().items()
    }
    return {
        name: np.array([terms.mean(0, dtype=float), terms.std(0, dtype=float) + 1e-3], np.float32)
        for name, terms in flat.items()
    }


def targets(dimensions: np.ndarray, apparent: np.ndarray) -> np.ndarray:
    """A dimension between two candidates is shared between them.

    Where there is none, the networks are to give the apparent one, and to be unsure of it.
    """
    places = np.interp(dimensions, CANDIDATES, np.arange(len(CANDIDATES)))
    sharp = np.maximum(1 - np.abs(places[..., None] - np.arange(len(CANDIDATES))), 0)
    scores = np.log(CANDIDATES / apparent[..., None]) / VAGUENESS
    vague = np.exp(-(scores**2) / 2) * np.gradient(np.log(CANDIDATES))
    vague /= vague.sum(axis=-1, keepdims=True)
    return np.where(np.isnan(dimensions)[..., None], vague, sharp).astype(np.float32)


def examples_of(views: Views, truth: Truth) -> Examples:
    """Where noise rules, a scale is to say so by giving the noise's dimension."""
    true, apparent = truth.dimension[:, None], np.maximum(views.by_angles, views.mle)
    of_noise = np.maximum(truth.noise_dimension[:, None], true)
    by_scale = targets(np.where(truth.shape_shares < HIDDEN_SHARE, of_noise, true), apparent)
    return Examples(evidence_of(views), by_scale, targets(truth.dimension, apparent[:, 0]))


def score(logits: jax.Array, wanted: np.ndarray) -> jax.Array:
    """The cross-entropy, and a term by which a near miss costs less than a far one."""
    misses = jnp.cumsum(jax.nn.softmax(logits) - wanted, axis=-1)
    distance = jnp.sum(misses**2 * np.gradient(np.log(CANDIDATES)), axis=-1)
    return jnp.mean(optax.softmax_cross_entropy(logits, wanted) + 5 * distance)


def train(examples: Examples, seed: int) -> Weights:
    schedule = optax.warmup_cosine_decay_schedule(0, 6e-3, STEPS // 30, STEPS)
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=0.08))
    fixed = moments(examples.evidence)

    def loss(weights: Weights, batch: Examples) -> jax.Array:
        by_scale, jointly = network.forward({**weights, **fixed}, batch.evidence, jnp)
        return score(by_scale, batch.by_scale) + score(jointly, batch.jointly)

    @jax.jit
    def step(weights: Weights, state: Any, batch: Examples) -> tuple[Weights, Any]:
        updates, state = optimizer.update(jax.grad(loss)(weights, batch), state, weights)
        return optax.apply_updates(weights, updates), state

    weights = first_weights(examples.evidence, seed)
    state = optimizer.init(weights)
    batches = np.random.default_rng(seed).integers(len(examples.jointly), size=(STEPS, BATCH_SIZE))
    for rows in progress(batches, "Fitting", unit="step"):
        batch = jax.tree.map(lambda each, rows=rows: each[rows], examples)
        weights, state = jax.block_until_ready(step(weights, state, batch))
    return jax.tree.map(np.asarray, {**weights, **fixed})


def report(networks: list[Weights], evidence: Evidence, truth: Truth) -> None:
    by_scale, jointly = network.probabilities(networks, evidence)
    answers = [network.verdict(each) for each in jointly]
    values, (lows, highs) = (np.transpose(each) for each in zip(*answers, strict=True))
    is_answer = np.array(
        [
            any(agreeing_range([network.verdict(each) for each in scales], answer))
            for scales, answer in zip(by_scale, answers, strict=True)
        ]
    )
    true, is_noisy = truth.dimension, truth.noise_dimension > 0
    print(f"Shapes with no dimension that got an answer: {is_answer[np.isnan(true)].mean():.1%}")
    print("Kind, dimension, answered; of those: mean relative error, coverage, median half-width")
    for kind, (low, high) in itertools.product(("Clean", "Noisy"), RANGES):
        rows = (is_noisy == (kind == "Noisy")) & (low <= true.round()) & (true.round() <= high)
        answered = rows & is_answer
        shares = (
            is_answer[rows].mean(),
            np.abs(values / true - 1)[answered].mean(),
            np.mean(((lows <= true) & (true <= highs))[answered]),
            np.median(((highs - lows) / 2 / values)[answered]),
        )
        print(f"| {kind} | {low} to {high} |", *(f"{each:.1%} |" for each in shares))


def save(networks: list[Weights]) -> None:
    stacked: Any = {name: np.stack([each[name] for each in networks]) for name in networks[0]}
    path = str(resources.files("idsam.dimension.calibration") / network.WEIGHTS_FILE)
    np.savez(path, format_version=network.WEIGHTS_VERSION, **stacked)


def main(scratch: Path) -> None:
    examples = examples_of(*simulate(scratch, FOR_THE_WEIGHTS))
    networks = [train(examples, seed) for seed in range(NUM_NETWORKS)]
    save(networks)
    views, truth = simulate(scratch, FOR_THE_REPORT)
    report(networks, evidence_of(views), truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    main(**vars(parser.parse_args()))
