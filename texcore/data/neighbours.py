"""The search for each thumbnail's nearest neighbours by layout, colour and detail, in any of its eight orientations.

Large sets are searched within the leaves of a random projection forest, so the time is about linear in their size.
"""

from collections.abc import Iterator

import numpy as np
from scipy.fft import dct

from texcore.execution import map_in_threads

_SCORE_COUNT, _NEIGHBOUR_COUNT = 3, 2  # neighbours for each score
_LAYOUT_DCT_SIZE, _DETAIL_DCT_SIZE = 6, 12
_COLOUR_WEIGHT = 10  # between unrelated images, the colour score varies far less than the layout score
_MIN_DETAIL_SCORE = 0.5  # an uncropped copy scores higher, so lower ones are not worth a test
_TREE_COUNT, _MAX_LEAF_SIZE = 10, 512
_BLOCK_SIZE = 64


class NeighbourIndex:
    """An index of (n, bins) ``histograms``, (n, side, side) ``thumbnails`` and their coarse ``details``.

    Colour and layout change little with a crop. Detail does change, but separates images of similar colour and layout.
    """

    def __init__(self, histograms: np.ndarray, thumbnails: np.ndarray, details: np.ndarray) -> None:
        self._colours = _normalize_rows(histograms.astype(np.float32)) * np.float32(np.sqrt(_COLOUR_WEIGHT))
        self._layouts = _compute_spectra(thumbnails, _LAYOUT_DCT_SIZE)
        margin = details.shape[1] // 6  # an outline that many images share would dominate the score
        self._details = _compute_spectra(details[:, margin:-margin, margin:-margin], _DETAIL_DCT_SIZE)
        rows = np.arange(len(histograms))
        if len(rows) <= _TREE_COUNT * _MAX_LEAF_SIZE // 2:  # the exhaustive search is no slower
            self._trees = [[rows]]
        else:
            magnitudes = np.hypot(self._layouts, self._layouts.swapaxes(1, 2))  # equal in all orientations
            keys = np.hstack([self._colours, magnitudes.reshape(len(rows), -1) / 2])
            rng = np.random.RandomState(0)
            self._trees = [list(_iter_leaves(keys, rows, rng)) for _ in range(_TREE_COUNT)]

    def find_neighbours(self, is_query: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return (queries, scores, neighbours) rows: the nearest to each row of the mask ``is_query``, by each score.

        A score's neighbours are in different ``groups``, other than the query's. Missing ones are the query's row.
        """
        queries = np.flatnonzero(is_query)
        shape = (len(queries), _SCORE_COUNT, len(self._trees), _NEIGHBOUR_COUNT)
        scores, neighbours = np.empty(shape, np.float32), np.empty(shape, np.intp)

        def search_leaf(task: tuple[int, np.ndarray, np.ndarray]) -> None:
            tree, leaf, rows = task
            colour_scores = self._colours[rows] @ self._colours[leaf].T
            layout_scores = _correlate_spectra(self._layouts[rows], self._layouts[leaf]) + colour_scores
            detail_scores = _correlate_spectra(self._details[rows], self._details[leaf])
            detail_scores[detail_scores < _MIN_DETAIL_SCORE] = -np.inf
            leaf_scores = np.stack([layout_scores, colour_scores, detail_scores], axis=1)
            np.copyto(leaf_scores, -np.inf, where=groups[rows, None, None] == groups[leaf])
            best_scores, columns = _select_best(leaf_scores, groups[leaf])
            positions = np.searchsorted(queries, rows)
            scores[positions, :, tree], neighbours[positions, :, tree] = best_scores, leaf[columns]

        tasks = (
            (tree, leaf, rows[start : start + _BLOCK_SIZE])
            for tree, leaves in enumerate(self._trees)
            for leaf in leaves
            for rows in [leaf[is_query[leaf]]]
            for start in range(0, len(rows), _BLOCK_SIZE)
        )
        list(map_in_threads(search_leaf, tasks))
        candidates = neighbours.reshape(len(queries), _SCORE_COUNT, -1)
        best_scores, columns = _select_best(scores.reshape(candidates.shape), groups[candidates])
        return np.where(best_scores > -np.inf, np.take_along_axis(candidates, columns, -1), queries[:, None, None])


def _normalize_rows(values: np.ndarray) -> np.ndarray:
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-3))


def _compute_spectra(images: np.ndarray, size: int) -> np.ndarray:
    """Return each image's lowest (size, size) DCT coefficients, with zero mean and unit norm."""
    basis = dct(np.eye(images.shape[1]), axis=0)[:size].astype(np.float32)
    spectra = np.concatenate([basis @ block.astype(np.float32) @ basis.T for block in np.array_split(images, 100)])
    spectra[:, 0, 0] = 0
    return _normalize_rows(spectra.reshape(len(spectra), -1)).reshape(spectra.shape)


def _correlate_spectra(queries: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Return the (queries, spectra) correlations, each the maximum over the eight orientations."""
    size = queries.shape[1]
    # A flip negates the odd coefficients along its axis.
    signs = np.array([np.ones(size), np.resize([1, -1], size)], np.float32)
    flips = (signs[:, None, :, None] * signs[None, :, None, :]).reshape(4, 1, size, size)
    oriented = np.concatenate([queries * flips, queries.swapaxes(1, 2) * flips])
    products = oriented.reshape(-1, size**2) @ spectra.reshape(len(spectra), -1).T
    return np.asarray(products.reshape(8, len(queries), -1).max(axis=0))


def _select_best(scores: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the last axis's highest ``scores`` of distinct ``groups``, and their indices. Modifies ``scores``."""
    best_scores, best_columns = [], []
    for _ in range(_NEIGHBOUR_COUNT):
        best_columns.append(columns := scores.argmax(axis=-1, keepdims=True))
        best_scores.append(np.take_along_axis(scores, columns, -1))
        np.putmask(scores, groups == np.take_along_axis(np.broadcast_to(groups, scores.shape), columns, -1), -np.inf)
    return np.concatenate(best_scores, axis=-1), np.concatenate(best_columns, axis=-1)


def _iter_leaves(keys: np.ndarray, rows: np.ndarray, rng: np.random.RandomState) -> Iterator[np.ndarray]:
    """Yield the leaves of a tree that halves ``rows`` along the difference of two random ``keys``, recursively."""
    if len(rows) <= _MAX_LEAF_SIZE:
        yield rows
        return
    first, second = keys[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(keys[rows] @ (first - second), kind="stable")], 2):
        yield from _iter_leaves(keys, half, rng)
