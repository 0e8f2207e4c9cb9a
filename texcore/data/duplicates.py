"""Grouping duplicate images: identical, resized, recompressed, flipped, turned or slightly cropped.

Each image is compared only with its nearest neighbours by layout, colour and detail.
"""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from texcore.cache import Store, get_or_compute
from texcore.data.images import ImageError, read_image
from texcore.data.signatures import SIDE, compute_signature, measure_colour_distances, split_signatures
from texcore.execution import map_in_threads, wrap_progress_bar

_PAIRS_PER_TASK = 64


def group_duplicates(paths: Sequence[Path], digests: Sequence[str]) -> tuple[np.ndarray, dict[int, str]]:
    """Return each file's group key, and the failure reason for each unreadable row index.

    The key is the smallest digest among the file's duplicates, or a unique name if the file cannot be opened.
    """
    keys = [digest or f"unopened {row}" for row, digest in enumerate(digests)]
    signatures, failures = _load_signatures(dict(zip(keys, paths, strict=True)))
    readable_keys, group_keys = sorted(signatures), {}
    if len(readable_keys) > 1:
        ordered = [signatures[key] for key in readable_keys]
        first_rows = get_or_compute("duplicates", readable_keys, lambda: _find_first_rows(ordered), "first")
        group_keys = {key: readable_keys[row] for key, row in zip(readable_keys, first_rows, strict=True)}
    groups = np.array([group_keys.get(key, key) for key in keys])
    return groups, {row: failures[key] for row, key in enumerate(keys) if key in failures}


def _load_signatures(paths: dict[str, Path]) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the signatures and the failure reasons by key, computing the signatures that are not cached."""
    store, failures = Store("signatures", [SIDE]), {}
    signatures = store.get(paths)

    def read_signature(key: str) -> tuple[str, np.ndarray] | None:
        try:
            return key, compute_signature(read_image(paths[key]))
        except ImageError as error:
            failures[key] = error.reason
            return None

    missing_keys = [key for key in paths if key not in signatures]
    results = wrap_progress_bar(map_in_threads(read_signature, missing_keys), len(missing_keys), "Finding duplicates")
    for shard in batched(filter(None, results), 512):
        store.put(dict(shard))
        signatures.update(shard)
    return signatures, failures


def _find_first_rows(signatures: Sequence[np.ndarray]) -> np.ndarray:
    """Return, for each of ``signatures``, the index of the first signature of its duplicate group."""
    region_counts = np.array([len(signature) for signature in signatures])
    images = np.repeat(np.arange(len(signatures)), region_counts)
    with threadpool_limits(1, "blas"):
        groups = _merge_duplicate_regions(np.concatenate(signatures), images)
    _, first_rows, inverse = np.unique(groups[region_counts.cumsum() - 1], return_index=True, return_inverse=True)
    return np.asarray(first_rows[inverse])


def _merge_duplicate_regions(regions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the group of each signature row in ``regions``, after merging the ``groups`` that hold duplicates.

    A row's neighbours are in distinct groups. If a merge joins two of them, or one of them and the row, the row is
    searched again, so that many copies of one image never hide another match.
    """
    from texcore.data.alignment import compute_coarse_details
    from texcore.data.matching import is_duplicate_pair
    from texcore.data.neighbours import NeighbourIndex

    histograms, thumbnails = split_signatures(regions)
    details = np.concatenate(list(map(compute_coarse_details, np.array_split(thumbnails, -(-len(regions) // 512)))))
    index, rows = NeighbourIndex(histograms, thumbnails, details), np.arange(len(regions))
    tested_codes = np.empty(0, np.int64)

    def filter_duplicates(pairs: np.ndarray) -> np.ndarray:
        distances = measure_colour_distances(*histograms[pairs.T])
        return pairs[list(map(is_duplicate_pair, thumbnails[pairs], details[pairs], distances))]

    neighbours = index.find_neighbours(np.ones(len(rows), bool), groups)
    while True:
        group_counts = _count_groups(groups, neighbours)
        for column in neighbours.T.reshape(-1, len(rows)):  # nearest first, which spares tests within a group
            codes = np.minimum(rows, column) * len(rows) + np.maximum(rows, column)
            codes = np.setdiff1d(codes[groups != groups[column]], tested_codes)
            tested_codes = np.concatenate([tested_codes, codes])
            pairs = np.column_stack(np.divmod(codes, len(rows)))
            blocks = np.array_split(pairs, len(pairs) // _PAIRS_PER_TASK + 1)
            groups = _merge_groups(groups, np.concatenate(list(map_in_threads(filter_duplicates, blocks))))
        is_outdated = _count_groups(groups, neighbours) < group_counts
        if not is_outdated.any():
            return groups
        neighbours[is_outdated] = index.find_neighbours(is_outdated, groups)


def _count_groups(groups: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the number of distinct ``groups`` among each row and its ``neighbours``."""
    labels = np.column_stack([groups, groups[neighbours].reshape(len(groups), -1)])
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(labels)), axis=1))


def _merge_groups(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return new ``groups``, in which the two rows of each of the (m, 2) ``pairs`` are together."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs)), tuple(groups[pairs].T)), shape=(len(groups), len(groups)))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1][groups])
