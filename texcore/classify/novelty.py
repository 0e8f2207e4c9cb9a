"""Novelty detection: whether an image belongs to any class that a classifier was trained on.

Three statistics are combined: the cosine and Euclidean distances to the nearest training image, and the negated highest
class score. A linear score can be high far from all the data, and one close image does not make a class, so neither
kind suffices alone. A blank image is never known unless training had one: in a colour histogram, for example, a white
square is close to any small object on a white background.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from texcore.classify.selection import Part, Selection, compute_block_scales, normalize_rows
from texcore.data import Dataset
from texcore.data.intensity import find_flat_images

#: The fraction of held-out images of the training classes that count as known.
ACCEPTANCE = 0.95
MAX_COMPONENTS = 256
_MAX_BASIS_ROWS = 2000
_MAX_CALIBRATION_ROWS = 5000  # keeps the calibration's time linear in the number of training images
_BATCH_SIZE = 256
_WEIGHTS = (0.5, 0.5, 1.0)  # the two distances together weigh as much as the class score
# If the held-out statistics barely vary, these floors keep rounding errors from exceeding the threshold.
_MIN_DEVIATION = 1e-3
_MIN_THRESHOLD = 2.0
_MAX_BLANK_SPAN = 2  # in 8-bit levels, which allows for compression artefacts
_MIN_BLANK_NOVELTY = 2.0


class NeighborIndex(NamedTuple):
    """The training images in the coordinates ``(x - centre) * scales``: their ``norms``, and their ``directions``.

    The directions are float16 unit vectors in ``basis``, the leading principal components, to bound the file's size.
    """

    centre: np.ndarray
    scales: np.ndarray
    basis: np.ndarray
    directions: np.ndarray
    norms: np.ndarray

    def find_nearest(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each input's nearest training row by cosine, and the (n, 2) cosine and Euclidean distances to it.

        An input is normalised before its projection, so any component outside ``basis`` adds to the distances.
        """
        directions = normalize_rows(self.directions).astype(np.float32)
        rows, distances = np.empty(len(inputs), np.intp), np.empty((len(inputs), 2))
        for start in range(0, len(inputs), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            queries = (inputs[batch] - self.centre) * self.scales
            cosines = normalize_rows(queries).astype(np.float32) @ self.basis.T @ directions.T
            rows[batch] = cosines.argmax(axis=1)
            cosine_distances = (1 - cosines.max(axis=1)).clip(0)
            query_norms, nearest_norms = np.linalg.norm(queries, axis=1), self.norms[rows[batch]]
            squares = (query_norms - nearest_norms) ** 2 + 2 * query_norms * nearest_norms * cosine_distances
            distances[batch] = np.column_stack([cosine_distances, np.sqrt(squares)])
        return rows, distances


class NoveltyDetector(NamedTuple):
    """The index ``neighbors`` of the training images ``ids``, and the calibration from held-out images.

    ``medians`` and ``deviations`` standardise the three statistics, and ``threshold`` applies to their combination.
    ``has_blank_images`` is whether any training image is blank.
    """

    neighbors: NeighborIndex
    ids: np.ndarray
    medians: np.ndarray
    deviations: np.ndarray
    threshold: float
    has_blank_images: bool

    def compute_novelty(
        self, inputs: np.ndarray, scores: np.ndarray, is_blank: np.ndarray | bool = False
    ) -> pd.DataFrame:
        """Return ``is_known``, ``novelty`` and ``nearest_id`` for the linear model's ``inputs`` and ``scores``."""
        rows, distances = self.neighbors.find_nearest(inputs)
        novelty = _combine_statistics(_stack_statistics(distances, scores), self.medians, self.deviations)
        novelty /= self.threshold
        if not self.has_blank_images:
            novelty = np.where(is_blank, novelty.clip(_MIN_BLANK_NOVELTY), novelty)
        return pd.DataFrame({"is_known": novelty <= 1, "novelty": novelty, "nearest_id": self.ids[rows]})


def fit_detector(
    parts: Mapping[Part, np.ndarray],
    ids: np.ndarray,
    selection: Selection,
    seed: int,
    *,
    has_blank_images: bool = False,
) -> NoveltyDetector:
    """Index the training rows ``parts``, and calibrate on each fold of ``selection`` with an index of the others.

    The threshold is the conformal quantile: the ceil(0.95 (n + 1))-th smallest held-out value, or else the largest.
    """
    blocks = [normalize_rows(parts[part]) for part in selection.linear.choice.parts]
    rows = np.random.RandomState(seed).permutation(len(ids))[:_MAX_CALIBRATION_ROWS]
    distances = np.empty((len(rows), 2))
    for fold in np.unique(selection.folds[rows]):
        index = build_index([block[selection.folds != fold] for block in blocks], seed)
        is_test = selection.folds[rows] == fold
        distances[is_test] = index.find_nearest(np.hstack([block[rows[is_test]] for block in blocks]))[1]
    statistics = _stack_statistics(distances, selection.held_out_scores[rows])
    medians, deviations = np.median(statistics, axis=0), statistics.std(axis=0).clip(_MIN_DEVIATION)
    values = np.sort(_combine_statistics(statistics, medians, deviations))
    quantile = values[min(ceil(ACCEPTANCE * (len(values) + 1)), len(values)) - 1]
    threshold = max(float(quantile), _MIN_THRESHOLD)
    return NoveltyDetector(build_index(blocks, seed), ids, medians, deviations, threshold, has_blank_images)


def find_blank_images(dataset: Dataset) -> np.ndarray:
    """Return a mask of the images that have a single colour."""
    is_blank = pd.Index(dataset.ids).isin(find_flat_images(dataset))
    for row in np.flatnonzero(is_blank):
        is_blank[row] = np.ptp(dataset.image(int(row)).getextrema(), axis=1).max() <= _MAX_BLANK_SPAN
    return np.asarray(is_blank)


def build_index(blocks: Sequence[np.ndarray], seed: int) -> NeighborIndex:
    """Index the rows of the L2-normalised feature ``blocks``, each scaled to unit total variance."""
    from sklearn.utils.extmath import randomized_svd

    scales, x = compute_block_scales(blocks), np.hstack(blocks)
    x -= (centre := x.mean(axis=0))
    x *= scales
    x = x.astype(np.float32)
    sample = x[np.random.RandomState(seed).permutation(len(x))[:_MAX_BASIS_ROWS]]
    basis = randomized_svd(sample, min(MAX_COMPONENTS, *sample.shape), n_iter=2, random_state=seed)[2]
    directions = normalize_rows(x @ basis.T).astype(np.float16)
    return NeighborIndex(centre, scales, np.ascontiguousarray(basis), directions, np.linalg.norm(x, axis=1))


def _stack_statistics(distances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.column_stack([distances, -scores.max(axis=1)])


def _combine_statistics(statistics: np.ndarray, medians: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Sum the softplus of each standardised statistic, so that an extremely low one cannot cancel a high one."""
    return np.asarray(np.logaddexp(0, (statistics - medians) / deviations) @ _WEIGHTS)
