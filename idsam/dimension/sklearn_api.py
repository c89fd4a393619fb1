"""The estimator, with scikit-learn's conventions."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from idsam.dimension.intrinsic import intrinsic_dimension
from idsam.neighbours.cache import Folder


class DimensionEstimator(BaseEstimator):
    """`intrinsic_dimension` as an estimator; the parameters are that function's.

    Attributes:
        dimension_: The estimate.
        dimension_pw_: The local estimate at each row.
        result_: The whole `IntrinsicDimension`.
    """

    def __init__(
        self,
        k: int = 20,
        method: str = "mle",
        *,
        metric: str = "euclidean",
        reference: Any = None,
        anchors: int | None = None,
        max_samples: int | None = None,
        repeats: int = 1,
        seed: int = 0,
        memory_budget: int | str | None = None,
        cache_dir: Folder | None = None,
    ) -> None:
        self.k = k
        self.method = method
        self.metric = metric
        self.reference = reference
        self.anchors = anchors
        self.max_samples = max_samples
        self.repeats = repeats
        self.seed = seed
        self.memory_budget = memory_budget
        self.cache_dir = cache_dir

    def fit(self, X: Any, y: Any = None) -> Self:
        self.result_ = intrinsic_dimension(X, **self.get_params(deep=False))
        self.dimension_ = self.result_.value
        self.dimension_pw_ = self.result_.local
        self.n_features_in_ = self.result_.num_features
        return self
