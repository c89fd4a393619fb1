"""The dimension of the simulated shapes whose neighbourhoods look most like the data's."""

import numpy as np

from idsam.dimension import trust
from idsam.dimension.calibration.network import predict, shipped_calibration
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS, summarise
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits, Uncertainty

TRAITS = Traits(fixed_k=NUM_NEIGHBOURS, bears_ties=True)
# Reading the neighbours' coordinates is the cost, so wide rows get fewer neighbourhoods.
_NEIGHBOURHOODS = (128, 1024)
_VALUES_PER_NEIGHBOUR = 2**23


def fit(nearest: Nearest) -> Fit:
    grams = np.concatenate(list(nearest.grams(_representatives(nearest))))
    summary = summarise(nearest.distances, grams, nearest.num_candidates)
    log_factor, error = predict(shipped_calibration(), summary.statistics)
    value = min(summary.by_angles * np.exp(log_factor), nearest.num_features)
    noise = trust.relative_error(nearest.distances, nearest.indices, nearest.centres)
    uncertainty = Uncertainty(np.nan_to_num(noise), float(error), nearest.num_features)
    return Fit(float(value), uncertainty=uncertainty)


def _representatives(nearest: Nearest) -> np.ndarray:
    """Queries at even steps from the densest place to the sparsest, whatever the rows' order."""
    by_radius = np.lexsort((nearest.distances[:, 0], nearest.distances[:, -1]))
    affordable = np.clip(_VALUES_PER_NEIGHBOUR // nearest.num_features, *_NEIGHBOURHOODS)
    count = min(affordable, len(by_radius))
    midpoints = (np.arange(count) + 0.5) / count
    return by_radius[(midpoints * len(by_radius)).astype(int)]
