"""Euclidean 1-nearest-neighbour classification from inner products."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from texcore.classify.fold import Fold

ESTIMATOR = KNeighborsClassifier(n_neighbors=1)


def predict(fold: Fold) -> np.ndarray:
    """Return the class code of each test row's nearest training row.

    Falls back to scikit-learn if a row of another class is tied for nearest, within rounding error.
    """
    if fold.gram is None:
        return fold.predict_with_estimator(ESTIMATOR)
    norms = fold.gram.squared_norms
    distances = norms[fold.train] - 2 * fold.gram.get_block(fold.test, fold.train)  # omits the test row's squared norm
    predicted = fold.y[distances.argmin(axis=1)]
    tolerance = 8 * fold.x.shape[1] * np.finfo(float).eps * norms.max()
    is_tied = distances <= distances.min(axis=1, keepdims=True) + tolerance
    return fold.predict_with_estimator(ESTIMATOR) if (is_tied & (fold.y != predicted[:, None])).any() else predicted
