"""Dissimilarities that were measured or computed elsewhere, such as an RDM or human judgements."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from texcore.errors import TexcoreError, format_truncated_list
from texcore.features.frames import convert_to_array, create_join_keys, get_frame_ids

#: Relative to the largest entry; covers the rounding error of a float32 computation.
_SYMMETRY_TOLERANCE = 1e-5
#: Smaller feature arrays can be symmetric by chance.
_MIN_KERNEL_SIZE = 5


class DistanceMatrix:
    """Pairwise dissimilarities, which every similarity function accepts in place of features.

    Parameters
    ----------
    matrix : (n, n) array or DataFrame, or (n (n − 1) / 2,) array
        A symmetric matrix, one triangle with 0 or NaN in the other, or the condensed form of SciPy's ``pdist``.
        Larger values mean less similar. The diagonal is ignored, unless it shows that the values are similarities.
    ids : (n,) collection, optional
        The id of each row. By default they are a DataFrame's index. Without ids, rows pair by position.
    squared : bool, default False
        Whether the entries are proportional to squared Euclidean distances, as cosine, correlation and crossnobis
        distances are. Only CKA and the intrinsic dimension depend on it.

    Attributes
    ----------
    matrix : (n, n) float64 array
        Symmetric, with a zero diagonal.
    ids : (n,) array or None

    Examples
    --------
    >>> import pandas as pd
    >>> import texcore as tc
    >>> ratings = tc.DistanceMatrix([[0, 2, 7], [2, 0, 4], [7, 4, 0]], ["silk", "wool", "bark"])
    >>> features = pd.DataFrame({"roughness": [0.9, 0.1, 0.3]}, index=["bark", "silk", "wool"])
    >>> tc.compare_spaces({"ratings": ratings, "features": features}, "rsa")["value"].item()
    1.0
    """

    def __init__(self, matrix: ArrayLike, ids: Collection[Any] | None = None, *, squared: bool = False) -> None:
        if isinstance(matrix, pd.DataFrame):
            ids = get_frame_ids(matrix) if ids is None else ids
            matrix = _align_columns(matrix)
        values = _expand_to_square(convert_to_array("matrix", matrix))
        self.ids = None if ids is None else pd.Index(list(ids), dtype=object, tupleize_cols=False).to_numpy()
        if self.ids is not None and len(create_join_keys("ids", self.ids)) != len(values):
            raise TexcoreError(f"ids must have one id for each of the {len(values)} rows; got {len(self.ids)}.")
        self.matrix = _make_symmetric(values, np.arange(len(values)) if self.ids is None else self.ids)
        self.squared = squared

    def __len__(self) -> int:
        return len(self.matrix)

    def __repr__(self) -> str:
        return f"DistanceMatrix({len(self)} × {len(self)})"

    def take(self, rows: Any) -> "DistanceMatrix":
        """Select ``rows`` and the same columns, given as indices or as a boolean mask."""
        ids = None if self.ids is None else self.ids[rows]
        return DistanceMatrix(self.matrix[np.ix_(rows, rows)], ids, squared=self.squared)


def is_pairwise_matrix(values: np.ndarray) -> bool:
    """Return whether (n, d) ``values`` have the structure of pairwise distances or similarities, not of features."""
    if values.shape[0] != values.shape[1] or len(values) < 3:
        return False
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    tolerance = _SYMMETRY_TOLERANCE * np.ptp(values)
    has_upper, has_lower = np.triu(values, 1).any(), np.tril(values, -1).any()
    is_hollow = np.abs(values.diagonal()).max() <= tolerance
    if not tolerance or not (has_upper and has_lower):  # constant features, one-hot features or one triangle
        return bool(is_hollow and has_upper != has_lower)
    return bool((is_hollow or len(values) >= _MIN_KERNEL_SIZE) and np.abs(values - values.T).max() <= tolerance)


def _align_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return ``frame`` with its columns in the order of its rows, if both have the same labels."""
    row_keys, column_keys = create_join_keys("matrix", frame.index), create_join_keys("matrix", frame.columns)
    positions = column_keys.get_indexer(row_keys)
    return frame.iloc[:, positions] if len(row_keys) == len(column_keys) and (positions >= 0).all() else frame


def _expand_to_square(values: np.ndarray) -> np.ndarray:
    """Return a square float64 copy of ``values``. The condensed form fills the upper triangle."""
    count = (1 + math.isqrt(1 + 8 * values.size)) // 2
    if values.shape == (count * (count - 1) // 2,):
        square = np.zeros((count, count))
        square[~np.tri(count, dtype=bool)] = values
        return square
    if values.ndim != 2 or values.shape[0] != values.shape[1] or not values.size:
        raise TexcoreError(f"matrix must have shape (n, n), or (n (n − 1) / 2,) as from pdist; got {values.shape}.")
    return values.astype(float)


def _make_symmetric(values: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Validate ``values``, which this modifies, and return them with both triangles filled and a zero diagonal."""
    diagonal = np.nan_to_num(values.diagonal(), posinf=0)
    np.fill_diagonal(values, 0)
    for triangle in (is_lower := np.tri(len(values), k=-1, dtype=bool), is_lower.T):
        if not np.nan_to_num(values[triangle]).any():
            values[triangle] = values.T[triangle]
    if (is_invalid := ~np.isfinite(values)).any():
        pairs = _format_pairs(is_invalid, ids)
        raise TexcoreError(f"matrix must have a finite value for every pair; got NaN or infinity for {pairs}.")
    tolerance = _SYMMETRY_TOLERANCE * np.abs(values).max()
    if (is_asymmetric := np.abs(values - values.T) > tolerance).any():
        raise TexcoreError(
            f"matrix must be symmetric; got two different values for {_format_pairs(is_asymmetric, ids)}. "
            "To average them, pass (matrix + matrix.T) / 2."
        )
    if diagonal.mean() > max(values.sum() / max(values.size - len(values), 1), tolerance):
        raise TexcoreError(
            f"matrix must hold dissimilarities; got a diagonal of mean {diagonal.mean():g}, above that of the other "
            "entries. Convert similarities first, such as with matrix.max() - matrix."
        )
    return np.asarray((values + values.T) / 2)


def _format_pairs(mask: np.ndarray, ids: np.ndarray) -> str:
    rows, columns = np.nonzero(np.triu(mask | mask.T))
    suffix = f" and {len(rows) - 3} more" if len(rows) > 3 else ""
    return format_truncated_list([f"({a}, {b})" for a, b in zip(ids[rows[:3]], ids[columns[:3]], strict=True)]) + suffix
