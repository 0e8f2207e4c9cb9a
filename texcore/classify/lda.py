"""Linear discriminant analysis with Ledoit-Wolf shrinkage, without per-class covariance matrices.

scikit-learn standardises each class, shrinks its covariance towards a multiple of the identity, rescales
it, and pools the results by the priors. The pooled matrix is therefore D + ZᵀZ, where D is diagonal
and Z holds the centred training rows, weighted per class. With fewer rows than features,
the Woodbury identity solves the system in the dual (row) space.
"""

import numpy as np
from scipy.linalg import cho_solve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from texcore.classify.fold import Fold

ESTIMATOR = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
_EPS = np.finfo(float).eps
_MAX_CONDITION = 0.1 / _EPS  # above this condition number, scikit-learn's least squares may drop directions


def predict(fold: Fold) -> np.ndarray:
    """Return the test rows' class codes. Falls back to scikit-learn if rounding error could change a prediction."""
    classes, class_sizes = np.unique(fold.y, return_counts=True)
    priors = class_sizes / len(fold.y)
    rows = fold.x[fold.train[np.argsort(fold.y, kind="stable")]]
    means = np.empty((len(classes), rows.shape[1]))
    diagonal = np.zeros(rows.shape[1])
    for index, class_rows in enumerate(np.split(rows, np.cumsum(class_sizes)[:-1])):  # views: `rows` becomes Z
        means[index] = class_rows.mean(axis=0)
        class_rows -= means[index]
        shrinkage, target = _estimate_shrinkage(class_rows, means[index])
        diagonal += priors[index] * shrinkage * target
        class_rows *= np.sqrt((1 - shrinkage) / len(rows))

    if diagonal.min() * _MAX_CONDITION <= diagonal.max():
        return fold.predict_with_estimator(ESTIMATOR)
    centre = priors @ means  # centring changes no prediction, and keeps the scores small
    scale, trace = diagonal**-0.5, np.vdot(rows, rows)
    rows *= scale
    means = (means - centre) * scale
    is_dual = len(rows) < rows.shape[1]
    gram = rows @ rows.T if is_dual else rows.T @ rows
    # The trace and the Frobenius norm of ZᵀZ both bound its largest eigenvalue; the Frobenius norm is tighter.
    max_eigenvalue = diagonal.max() + (trace if is_dual else np.sqrt(diagonal @ gram**2 @ diagonal))
    if diagonal.min() * _MAX_CONDITION <= max_eigenvalue:
        return fold.predict_with_estimator(ESTIMATOR)
    gram[np.diag_indices_from(gram)] += 1
    factor = np.linalg.cholesky(gram).T  # NumPy releases the GIL, and the transpose has LAPACK's memory layout
    solution = cho_solve((factor, False), rows @ means.T if is_dual else means.T, check_finite=False)
    weights = means.T - rows.T @ solution if is_dual else solution
    bias = np.log(priors) - 0.5 * np.einsum("kd,dk->k", means, weights)
    x_test, weights = fold.x[fold.test] - centre, weights * scale[:, None]
    scores = x_test @ weights + bias
    top_two = np.sort(scores, axis=1)[:, -2:]
    # First-order bound on how much scikit-learn's rounding of the covariance can change a difference of two scores.
    max_weight_norm = np.linalg.norm(weights, axis=0).max()
    tolerance = 2 * _EPS * max_eigenvalue * np.linalg.norm(x_test / diagonal, axis=1) * max_weight_norm
    is_tied = np.diff(top_two, axis=1)[:, 0] <= tolerance + 1e-12 * np.abs(top_two).max(initial=1)
    return fold.predict_with_estimator(ESTIMATOR) if is_tied.any() else classes[scores.argmax(axis=1)]


def _estimate_shrinkage(centred: np.ndarray, mean: np.ndarray) -> tuple[float, np.ndarray]:
    """Return one class's Ledoit-Wolf shrinkage λ, and the diagonal of the shrinkage target."""
    n, d = centred.shape
    variance = np.einsum("nd,nd->d", centred, centred) / n
    variance[variance <= n * _EPS * variance + (n * mean * _EPS) ** 2] = 1  # StandardScaler's constant-feature test
    standardized = centred * variance**-0.5
    squared_norms = np.einsum("nd,nd->n", standardized, standardized)
    gram = standardized @ standardized.T if n < d else standardized.T @ standardized  # equal Frobenius norms
    mu = squared_norms.sum() / (n * d)
    norm = np.vdot(gram, gram) / n**2
    error = (squared_norms @ squared_norms / n - norm) / (n * d)
    distance = (norm - d * mu**2) / d
    shrinkage = min(error / distance, 1) if error > 0 and distance > 0 else 0
    return shrinkage, mu * variance
