"""The estimator, with scikit-learn's conventions."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from idsam.dimension.intrinsic import intrinsic_dimension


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
        anchors: int | None = None,
        max_samples: int | None = None,
        repeats: int = 1,
        seed: int = 0,
        memory_budget: int | str | None = None,
    ) -> None:
        self.k = k
        self.method = method
        self.anchors = anchors
        self.max_samples = max_samples
        self.repeats = repeats
        self.seed = seed
        self.memory_budget = memory_budget

    def fit(self, X: Any, y: Any = None) -> Self:
        self.result_ = intrinsic_dimension(X, **self.get_params())
        self.dimension_ = self.result_.value
        self.dimension_pw_ = self.result_.local
        self.n_features_in_ = self.result_.num_features
        return self
