"""What the rule against leakage did to a data set, and the splits of ``fit``'s accuracy estimate.

The rule is in ``Dataset.groups`` and the split protocols: no group has images on both sides of a split.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from texcore.data.benchmarks import BENCHMARKS
from texcore.data.dataset import Dataset, Split
from texcore.data.splits import GivenSplit, ListedSplits, StratifiedFolds, drop_leaked_rows
from texcore.errors import TexcoreError, format_count, format_truncated_list


def list_leaked_images(dataset: Dataset) -> pd.DataFrame:
    """List the test images that are left out of the score, because they have a copy or a group in training.

    Parameters
    ----------
    dataset : Dataset
        Only a user's own training and test split can leak. The table is empty for other data sets.

    Returns
    -------
    DataFrame
        ``id`` and ``reason``, which names a training image.

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore.data import list_leaked_images
    >>> len(list_leaked_images(tc.load_dataset("demo")))
    0
    """
    records = []
    if (split := _get_given_split(dataset)) is not None:
        train, test = split
        copy_ids, group_ids = (
            dict(zip(keys[train[::-1]], dataset.ids[train[::-1]], strict=True))
            for keys in (dataset.copy_groups, dataset.groups)
        )
        for row in test:
            if copy_id := copy_ids.get(dataset.copy_groups[row]):
                relation = "a copy of" if dataset.sources is None else "in the same group as"
                records.append((dataset.ids[row], f"it is {relation} the training image {copy_id}"))
            elif group_id := group_ids.get(dataset.groups[row]):
                records.append((dataset.ids[row], f"it is in the same group as the training image {group_id}"))
    return pd.DataFrame(records, columns=["id", "reason"])


def _get_given_split(dataset: Dataset) -> Split | None:
    """Return a user's training and test rows before the leaked ones are dropped, or None for another protocol."""
    if isinstance(dataset.protocol, GivenSplit):
        return dataset.protocol.find_rows(dataset)
    if isinstance(dataset.protocol, ListedSplits) and dataset.sources is not None and len(dataset.splits) == 1:
        train, test = dataset.splits[0]  # a saved stimulus set, whose source's leaked images are on neither side
        return train, np.setdiff1d(np.arange(len(dataset)), np.concatenate([train, test]))
    return None


def get_estimate_splits(dataset: Dataset, fold_count: int, seed: int) -> tuple[np.ndarray, list[Split]]:
    """Return the training rows of ``fit``'s final classifier, and the splits of its accuracy estimate.

    A data set with one fixed split keeps it, less the leaked test images, and its training rows are the returned
    array itself. Any other is cross-validated by group.
    """
    if not isinstance(dataset.protocol, GivenSplit | ListedSplits) or len(dataset.splits) > 1:
        return np.arange(len(dataset)), StratifiedFolds(fold_count, seed=seed)(dataset)
    train, test = drop_leaked_rows(dataset, dataset.splits[0])
    if missing := sorted(set(dataset.classes).difference(dataset.labels[train])):
        raise TexcoreError(f"These classes have test images but no training images: {format_truncated_list(missing)}.")
    StratifiedFolds(fold_count).split_rows(dataset.labels[train], dataset.groups[train])  # as model selection will
    return train, [(train, test)]


def format_split_summary(dataset: Dataset, splits: Sequence[Split] | None = None) -> str:
    """Say in one line what was read: the classes, images and groups, the protocol, and what was left out.

    Parameters
    ----------
    dataset : Dataset
    splits : list of (train, test) row indices, optional
        The splits that are used, if they are not ``dataset.splits``.

    Returns
    -------
    str

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore.data import format_split_summary
    >>> format_split_summary(tc.load_dataset("demo"))
    'demo: 12 classes, 192 images, 192 groups; stratified 4-fold cross-validation by group, seed 0; nothing left out.'
    """
    return format_summary_line(dataset, _format_protocol(dataset, splits), len(list_leaked_images(dataset)))


def format_summary_line(dataset: Dataset, protocol: str, leaked_count: int = 0) -> str:
    """Return :func:`format_split_summary`'s line with the description ``protocol``."""
    counts = [
        format_count(len(dataset.classes), "class", "classes"),
        format_count(len(dataset), "image"),
        format_count(len(np.unique(dataset.groups)), "group"),
    ]
    omissions = []
    if leaked_count:
        images = format_count(leaked_count, "test image")
        omissions.append(f"{images} with a copy or a group in training")
    if dataset.ignored:
        omissions.append(format_truncated_list([f"{id_} ({reason})" for id_, reason in dataset.ignored.items()], 3))
    clauses = [
        ", ".join(counts),
        protocol,
        f"left out: {', and '.join(omissions)}" if omissions else "nothing left out",
        dataset.intensity.format_summary().rstrip("."),
    ]
    return f"{dataset.name}: {'; '.join(filter(None, clauses))}."


def _format_protocol(dataset: Dataset, splits: Sequence[Split] | None) -> str:
    protocol = dataset.protocol
    if splits is not None and len(splits) > 1 and not _has_splits(dataset, splits):
        return f"stratified {len(splits)}-fold cross-validation by group"
    splits = dataset.splits if splits is None else splits
    if isinstance(protocol, StratifiedFolds) and len(splits) > 1:
        repeats = f"{protocol.repeats} × " if protocol.repeats > 1 else ""
        unit = "group" if protocol.grouped else "image"
        fold_count = len(splits) // protocol.repeats
        return f"{repeats}stratified {fold_count}-fold cross-validation by {unit}, seed {protocol.seed}"
    origin = "official" if dataset.whole_name in BENCHMARKS else "given"
    if len(splits) > 1:
        return f"the {len(splits)} {origin} splits"
    return f"the {origin} split of {len(splits[0][0]):,} training and {len(splits[0][1]):,} test images"


def _has_splits(dataset: Dataset, splits: Sequence[Split]) -> bool:
    """Return whether ``splits`` test the same rows as the data set's own."""
    pairs = zip(splits, dataset.splits, strict=False)
    return len(splits) == len(dataset.splits) and all(np.array_equal(given[1], default[1]) for given, default in pairs)
