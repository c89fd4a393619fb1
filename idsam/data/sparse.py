"""A SciPy sparse matrix as rows that are made dense when they are asked for."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from idsam.common.errors import InputError


@dataclass(frozen=True, eq=False)
class SparseRows:
    matrix: Any  # In compressed rows.

    @classmethod
    def of(cls, matrix: Any) -> Self:
        if matrix.ndim != 2 or matrix.dtype.kind not in "buif":
            raise InputError(
                f"The sparse data has shape {matrix.shape} and type {matrix.dtype}. It must be "
                "rows of real numbers."
            )
        return cls(matrix.tocsr())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return self.matrix[indices].toarray()
