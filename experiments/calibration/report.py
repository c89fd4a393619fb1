"""Scores the shipped weights on simulations that they were not fitted on, and takes them apart.

python -m experiments.calibration.report SCRATCH_FOLDER
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.calibration.fit import NUM_BATCHES, rows_of
from experiments.calibration.labels import Labels, labels_of
from experiments.calibration.simulate import simulate
from idsam.dimension.calibration.evidence import Evidence, features_of
from idsam.dimension.calibration.network import Beliefs, Ensemble, beliefs_about, shipped_ensemble
from idsam.dimension.calibration.readings import conclude
from idsam.dimension.calibration.views import Views

FOR_THE_REPORT = {name: range(1000, 1000 - (-count // 17)) for name, count in NUM_BATCHES.items()}
GROUPS = {
    "chains": ("nearest_two", "close_pairs", "tree_degrees", "tree_depth", "tree_edges"),
    "bends": ("bends", "axis_bends"),
    "growth across scales": ("variance_growth", "radius"),
    "distances": ("distance_growth", "density_spread", "against_mle"),
    "angles": ("log_by_angles", "against_angles", "cosine_variance", "inner_cosine_variance"),
}


def beliefs_of(views: Views, ensemble: Ensemble) -> Beliefs:
    starts = range(0, len(views.radii), 100)
    blocks = [beliefs_about(rows_of(views, slice(at, at + 100)), ensemble) for at in starts]
    return Beliefs(*map(np.concatenate, zip(*blocks, strict=True)))


def outcomes(beliefs: Beliefs, labels: Labels) -> np.ndarray:
    """For each simulation: answered, sure and wrong, readings, and the best reading's error."""
    found = []
    for at, truths in enumerate(np.transpose([labels.shape, labels.fine, labels.coarse])):
        readings, _, _, reason = conclude(rows_of(beliefs, at), ceiling=np.inf)
        is_right = any(x.interval[0] <= true <= x.interval[1] for x in readings for true in truths)
        error = min(abs(each.value / truths[0] - 1) for each in readings)
        found.append(
            (not reason, not reason and not is_right, len(readings), np.nan if reason else error)
        )
    return np.array(found, float)


def print_row(name: str, found: np.ndarray) -> None:
    answered, wrong, readings = found[:, :3].mean(axis=0)
    errors = found[np.isfinite(found[:, 3]), 3]
    error = f"{errors.mean():.1%}" if len(errors) else ""
    print(f"| {name} | {answered:.0%} | {wrong:.1%} | {readings:.2f} | {error} |", flush=True)


def blinded(ensemble: Ensemble, views: Views, is_hidden: Callable[[str, str], bool]) -> Ensemble:
    """With some features held at their means. `is_hidden` takes a table's name and a feature's."""
    moments = []
    tables = features_of(rows_of(views, 0))._asdict()
    for (table, features), (mean, deviation) in zip(tables.items(), ensemble.moments, strict=True):
        widths = [each.shape[-1] for each in features.values()]
        hidden = np.repeat([is_hidden(table, name) for name in features], widths)
        moments.append((mean, np.where(hidden, np.inf, deviation)))
    return ensemble._replace(moments=Evidence(*moments), usual_novelty=np.inf)


def main(scratch: Path) -> None:
    views, facts, families = simulate(scratch, FOR_THE_REPORT)
    labels, whole = labels_of(views, facts), shipped_ensemble()
    beliefs = beliefs_of(views, whole)
    found = outcomes(beliefs, labels)
    print("| Family | Answered | Sure and wrong | Readings | Mean error of the answers |")
    for family in NUM_BATCHES:
        print_row(family, found[families == family])
    print_row("All", found)

    one_head = beliefs._replace(fine=beliefs.shape, coarse=beliefs.shape)
    print_row("Without the fine and coarse readings", outcomes(one_head, labels))
    never = np.zeros_like(beliefs.novelty)
    print_row("Without `no_dimension`", outcomes(beliefs._replace(no_dimension=never), labels))
    variants = {
        "One network": whole._replace(networks=whole.networks[:1]),
        "Blind to the whole's axes": blinded(whole, views, lambda table, _: table == "of_whole"),
    }
    for group, names in GROUPS.items():
        variants[f"Blind to {group}"] = blinded(whole, views, lambda _, name: name in names)  # noqa: B023
    for name, ensemble in variants.items():
        print_row(name, outcomes(beliefs_of(views, ensemble), labels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    main(**vars(parser.parse_args()))
