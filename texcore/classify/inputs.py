"""Validation of features, labels and splits, before any classifier is fitted."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from texcore.data import Dataset, Split
from texcore.errors import TexcoreError, format_truncated_list
from texcore.features import Features
from texcore.features.frames import convert_to_array, create_join_keys, get_frame_ids

type SplitsLike = Iterable[Sequence[ArrayLike]]


def get_ids(rows: object) -> np.ndarray | None:
    """Return the ids of Features, or the index of a DataFrame or Series if it is unique and not the default one."""
    if not isinstance(rows, pd.DataFrame | pd.Series):
        return rows.ids if isinstance(rows, Features) else None
    ids = get_frame_ids(rows)
    return None if ids is None or not rows.index.is_unique else create_join_keys("The index", ids).to_numpy(str)


def join_by_id(features: ArrayLike, labels: ArrayLike | Dataset) -> tuple[ArrayLike, ArrayLike | Dataset]:
    """Return ``features`` in the row order of ``labels``, if both have ids, and a Dataset without skipped images."""
    if isinstance(features, pd.DataFrame) and isinstance(labels, Dataset):
        create_join_keys("features", features.index)  # rejects duplicate ids
    feature_ids = get_ids(features)
    label_ids = labels.ids if isinstance(labels, Dataset) else get_ids(labels)
    if feature_ids is None or label_ids is None or np.array_equal(feature_ids, label_ids):
        return features, labels
    if isinstance(labels, pd.Series) and set(label_ids).isdisjoint(feature_ids):  # a column of a filtered table
        return features, labels
    name = labels.name if isinstance(labels, Dataset) else "labels"
    skipped_ids = features.skipped if isinstance(features, Features) and isinstance(labels, Dataset) else {}
    if unmatched_ids := sorted(set(label_ids).symmetric_difference(feature_ids).difference(skipped_ids)):
        remedy = " A DataFrame's index holds ids; to pair rows by position, pass np.asarray(features)."
        raise TexcoreError(
            f"features and {name} differ in these ids: {format_truncated_list(unmatched_ids)}."
            + ("" if isinstance(features, Features) else remedy)
        )
    if isinstance(labels, Dataset):
        labels = labels.select(feature_ids)
        label_ids = labels.ids
    order = create_join_keys("features", feature_ids).get_indexer(label_ids)
    label_values = labels.labels if isinstance(labels, Dataset) else np.asarray(labels)
    return Features(convert_to_array("features", features)[order], label_ids, label_values), labels


def validate_features(features: ArrayLike, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, d) values and the row ids, which are indices for a plain array.

    Rejects ``labels`` that are a permutation of those that the features carry: rows would have the wrong labels.
    """
    values = convert_to_array("features", features) if isinstance(features, pd.DataFrame) else np.asarray(features)
    if values.ndim != 2 or values.shape[1] == 0 or values.dtype.kind not in "fiub":
        raise TexcoreError(f"features must be an (n, d) array of numbers; got {values.dtype} {values.shape}.")
    if len(values) != len(labels):
        raise TexcoreError(
            f"features and labels must have equal length; got {len(values)} rows of features and {len(labels)} labels. "
            "If images were skipped, pass the Dataset instead of its labels and splits: evaluate(features, dataset)."
        )
    ids = np.arange(len(labels)) if (feature_ids := get_ids(features)) is None else feature_ids
    if len(invalid_ids := ids[~np.isfinite(values).all(axis=1)]):
        raise TexcoreError(f"The features of these rows are NaN or infinite: {format_truncated_list(invalid_ids)}.")
    if isinstance(features, Features):
        _check_order(features.labels.tolist(), labels.tolist(), "features.labels")
    elif feature_ids is not None:
        classes = set(labels.tolist())
        named_classes = [next((name for name in id_.split("/")[:-1] if name in classes), "") for id_ in feature_ids]
        _check_order(named_classes, labels.tolist(), "the classes in the index of features")
    return values, ids


def _check_order(expected: Sequence[object], labels: Sequence[object], origin: str) -> None:
    if labels != expected and Counter(labels) == Counter(expected):
        raise TexcoreError(
            f"labels is a permutation of {origin}. Pass the Dataset to join the rows by id, or pass "
            "np.asarray(features) if the permutation is intentional."
        )


def validate_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's class code (its index into the classes)."""
    if labels.ndim != 1 or pd.isna(labels).any():
        raise TexcoreError("labels must be a 1-D array with no missing values.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise TexcoreError(
            f"Classification needs at least two classes; got {classes.tolist()}. "
            "Use one subdirectory per class, or give the path of a label table."
        )
    return classes, codes


def validate_splits(splits: SplitsLike, classes: np.ndarray, codes: np.ndarray) -> list[Split]:
    """Return ``splits`` as pairs of row indices. Boolean masks are converted."""
    index_pairs = []
    for index, split in enumerate(splits):
        if len(split) != 2:
            raise TexcoreError(f"Split {index} must be a (train, test) pair; got {len(split)} items.")
        train, test = (_validate_rows(subset, len(codes), index) for subset in split)
        if len(overlap := np.intersect1d(train, test)):
            raise TexcoreError(f"Split {index} has rows in both training and test: {format_truncated_list(overlap)}.")
        train_codes = np.unique(codes[train])
        if len(missing := classes[np.setdiff1d(codes[test], train_codes)]):
            raise TexcoreError(
                f"Split {index} tests classes missing from training: {format_truncated_list(missing)}. "
                "Add training images of them, or remove their test images."
            )
        if len(train_codes) < 2:
            raise TexcoreError(f"Split {index} must train on at least 2 classes; got only {classes[train_codes[0]]}.")
        if len(train_codes) == len(train):
            raise TexcoreError(f"Split {index} trains on 1 image per class; LDA requires a class with at least 2.")
        index_pairs.append((train, test))
    if not index_pairs:
        raise TexcoreError("splits must contain at least 1 (train, test) pair; got no splits.")
    return index_pairs


def _validate_rows(subset: ArrayLike, row_count: int, split_index: int) -> np.ndarray:
    rows = np.asarray(subset)
    if rows.dtype == bool and rows.shape == (row_count,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise TexcoreError(f"Split {split_index} has no training images or no test images.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= row_count:
        raise TexcoreError(f"Split {split_index} must be a pair of lists of row indices from 0 to {row_count - 1}.")
    return rows.astype(np.intp)
