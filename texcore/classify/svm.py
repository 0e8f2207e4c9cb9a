"""The linear one-vs-one SVM, on a precomputed kernel."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from sklearn.svm import SVC

from texcore.classify.fold import Fold, create_scaling_error, get_max_gram_entries

MAX_KERNEL_ROWS = 6000
ESTIMATOR = SVC(kernel="linear", C=1, random_state=0)
#: For overlapping classes, libsvm's iteration count grows with the features' total variance. Up to this variance, which
#: no histogram descriptor can exceed, it is unlimited.
_MAX_ORDINARY_VARIANCE = 3e4
#: The iteration limit of a pair of classes, by the largest variance that it applies to. It falls because libsvm's
#: float32 kernel stops resolving the margin: separable classes still converge at once, and overlapping classes never.
_ITERATION_LIMITS = {1e6: 5 * 10**7, 1e8: 10**7, np.inf: 10**6}
#: An iteration's cost is proportional to the row count, so a pair with more rows gets a proportionally lower limit.
_FULL_LIMIT_ROWS = 500
_QUICK_ITERATIONS_PER_ROW = 200


class _QuietSVC(SVC):  # type: ignore[misc]  # scikit-learn is untyped
    """Reports reaching ``max_iter`` in ``fit_status_`` only, because warning filters are not thread-safe."""

    def _warn_from_fit_status(self) -> None:
        pass


def predict(fold: Fold) -> np.ndarray:
    """Train with libsvm, then count its pairwise votes with matrix products.

    Raises ``TexcoreError`` if the features are so badly scaled that libsvm reaches its iteration limit.
    """
    variance, squared_offset = _measure_scale(fold)
    if squared_offset > 1e6 * max(variance, 1):  # a shift changes no SVM, but this one would swamp the float32 kernel
        return _predict_pairwise(replace(fold, x=fold.x - fold.x[fold.train].mean(axis=0), gram=None), variance)
    if fold.gram is None or len(fold.train) > MAX_KERNEL_ROWS:
        return _predict_pairwise(fold, variance)
    order = np.argsort(fold.y, kind="stable")  # libsvm's internal order, so that it reads the kernel contiguously
    train = fold.train[order]
    # libsvm fits every pair even after one reaches max_iter, so slow fits restart in _predict_pairwise, which stops.
    max_iter = -1 if variance <= _MAX_ORDINARY_VARIANCE else _QUICK_ITERATIONS_PER_ROW * int(np.bincount(fold.y).max())
    svm = _QuietSVC(kernel="precomputed", C=1, random_state=0, max_iter=max_iter)
    if svm.fit(fold.gram.get_block(train, train), fold.y[order]).fit_status_:
        return _predict_pairwise(fold, variance)
    kernel = fold.gram.get_block(fold.test, train[svm.support_])
    class_count = len(svm.classes_)
    # Row j of dual_coef_ weights a class's support vectors against the j-th of the other classes.
    ends = np.cumsum(svm.n_support_)
    contributions = np.stack([svm.dual_coef_[:, span] @ kernel[:, span].T for span in map(slice, [0, *ends], ends)])
    first, second = np.triu_indices(class_count, 1)
    margins = contributions[first, second - 1] + contributions[second, first] + svm.intercept_[:, None]
    if class_count == 2:  # scikit-learn flips the sign of a binary model
        margins = -margins
    if np.abs(margins).min() <= 1e-12 * max(fold.gram.squared_norms.max(), 1):  # rounding error could flip a vote
        is_ordinary = variance <= _MAX_ORDINARY_VARIANCE
        return fold.predict_with_estimator(ESTIMATOR) if is_ordinary else _predict_pairwise(fold, variance)
    winners = np.where(margins > 0, first[:, None], second[:, None]) + class_count * np.arange(len(fold.test))
    votes = np.bincount(winners.ravel(), minlength=class_count * len(fold.test)).reshape(-1, class_count)
    return np.asarray(svm.classes_[votes.argmax(axis=1)])


def _measure_scale(fold: Fold) -> tuple[float, float]:
    """Return the total variance of the training rows, and the squared norm of their mean."""
    weights = np.bincount(fold.train, minlength=len(fold.x)) / len(fold.train)
    mean = weights @ fold.x
    squared_norms = fold.gram.squared_norms if fold.gram else np.einsum("nd,nd->n", fold.x, fold.x)
    variance, squared_offset = weights @ squared_norms - mean @ mean, mean @ mean
    if variance < 1e-9 * squared_offset:  # the difference has lost its precision
        variance = fold.x[fold.train].var(axis=0).sum()
    return float(variance), float(squared_offset)


def _fit_pair(kernel: str, inputs: np.ndarray, y: np.ndarray, variance: float) -> SVC:
    """Fit two classes, within the iteration limit for features of total ``variance``."""
    max_iter = -1
    if variance > _MAX_ORDINARY_VARIANCE:
        limit = next(count for max_variance, count in _ITERATION_LIMITS.items() if variance <= max_variance)
        max_iter = max(min(limit, limit * _FULL_LIMIT_ROWS // len(y)), 10 * len(y))
    svm = _QuietSVC(kernel=kernel, C=1, random_state=0, max_iter=max_iter).fit(inputs, y)
    if svm.fit_status_:
        raise create_scaling_error(
            f"The SVM did not converge in {max_iter:,} iterations: the features' total variance is {variance:.2g}."
        )
    return svm


def _predict_pairwise(fold: Fold, variance: float) -> np.ndarray:
    """Fit each pair of classes separately, as libsvm does, so that only that pair's kernel is in memory."""
    classes, x_test = np.unique(fold.y), fold.x[fold.test]
    class_rows = [fold.train[fold.y == code] for code in classes]
    votes = np.zeros((len(x_test), len(classes)), int)
    max_entries = get_max_gram_entries()
    for first, second in combinations(range(len(classes)), 2):
        rows = np.concatenate([class_rows[first], class_rows[second]])
        x, y = fold.x[rows], np.arange(len(rows)) >= len(class_rows[first])
        margins = np.zeros(len(x_test))
        if len(rows) ** 2 <= max_entries:
            svm = _fit_pair("precomputed", fold.gram.get_block(rows, rows) if fold.gram else x @ x.T, y, variance)
            margins = x_test @ (svm.dual_coef_[0] @ x[svm.support_]) + svm.intercept_
        is_second = margins > 0
        if (is_tied := np.abs(margins) <= 1e-12 * max(np.square(x).sum(1).max(), 1)).any():
            is_second[is_tied] = _fit_pair("linear", x, y, variance).predict(x_test[is_tied])
        votes[np.arange(len(x_test)), np.where(is_second, second, first)] += 1
    return np.asarray(classes[votes.argmax(axis=1)])
