"""What an estimator is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.progress import progress
from idsam.dimension.calibration.folding import narrowed
from idsam.dimension.calibration.scales import Ruler
from idsam.dimension.geometry import grams_of


@dataclass(frozen=True)
class Nearest:
    """The k nearest neighbours of some query points. No distance is zero."""

    distances: np.ndarray  # (queries, k), ascending.
    indices: np.ndarray  # The neighbours' numbers among the points.
    centres: np.ndarray  # The queries' own.
    num_candidates: int
    num_features: int
    # The coordinates of some candidates, and after them those of some queries.
    points: Callable[[np.ndarray, np.ndarray], Rows]
    max_bytes: int  # For a copy of them.
    # The distances among some candidates, if the data is a matrix of those.
    given_distances: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def k(self) -> int:
        return self.distances.shape[1]

    def pairwise_distances(self, candidates: np.ndarray) -> np.ndarray:
        """Among some candidates, in any one unit."""
        if self.given_distances is not None:
            return self.given_distances(candidates)
        points = narrowed(self.points(candidates, np.arange(0)), self.max_bytes)
        every = np.arange(len(candidates))
        return Ruler(points, every).pairwise_distances(every, every)

    def map_grams(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """One value for every query, from its Gram matrix."""
        needed, places = np.unique(self.indices, return_inverse=True)
        queries = np.arange(len(self.indices))
        members = np.column_stack([len(needed) + queries, places.reshape(self.indices.shape)])
        blocks = grams_of(self.points(needed, queries), members)
        return np.concatenate([function(grams) for grams in progress(blocks, "Measuring angles")])
