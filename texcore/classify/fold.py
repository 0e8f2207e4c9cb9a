"""One split of a feature matrix, and the Gram matrix that all splits share."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone

from texcore.errors import TexcoreError
from texcore.execution import get_memory_limit

MAX_GRAM_ENTRIES = 2**27  # 1 GB of float64
_MAX_SQUARED_NORM = 1e36  # libsvm stores its kernel as float32


def get_max_gram_entries() -> int:
    """Return the size limit of a Gram matrix, at most 1/8 of memory. Above it, classifiers use the features."""
    return min(MAX_GRAM_ENTRIES, get_memory_limit() // 64)


def create_scaling_error(cause: str) -> TexcoreError:
    return TexcoreError(
        f"{cause} The classifiers use the features as they are, so scale each column first, such as with "
        "sklearn.preprocessing.scale(features)."
    )


class Gram:
    """Inner products of every row of ``x`` with the rows ``train_rows``, the union of all training sets."""

    def __init__(self, x: np.ndarray, train_rows: np.ndarray) -> None:
        self.squared_norms = np.einsum("nd,nd->n", x, x)
        if self.squared_norms.max() > _MAX_SQUARED_NORM:
            raise create_scaling_error(f"Feature rows must have norms of at most 1e18; got {np.abs(x).max():.2g}.")
        self._products = x @ (x if len(train_rows) == len(x) else x[train_rows]).T
        self._column_indices = np.zeros(len(x), dtype=np.intp)
        self._column_indices[train_rows] = np.arange(len(train_rows))

    def get_block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return ``x[rows] @ x[columns].T``, copying 64 rows at a time so that they stay in the CPU cache."""
        block = np.empty((len(rows), len(columns)))
        indices = self._column_indices[columns]
        for start in range(0, len(rows), 64):
            chunk = slice(start, start + 64)
            self._products[rows[chunk]].take(indices, axis=1, out=block[chunk], mode="clip")
        return block


@dataclass(frozen=True)
class Fold:
    """Rows ``train`` and ``test`` of the float64 matrix ``x``. ``y`` holds the class codes of the training rows."""

    x: np.ndarray
    y: np.ndarray
    train: np.ndarray
    test: np.ndarray
    gram: Gram | None

    def predict_with_estimator(self, estimator: BaseEstimator) -> np.ndarray:
        """Fit a clone of ``estimator`` and predict the test rows: the fallback of each fast path."""
        return np.asarray(clone(estimator).fit(self.x[self.train], self.y).predict(self.x[self.test]))
