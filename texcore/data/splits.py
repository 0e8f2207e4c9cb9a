"""Split protocols, which divide a data set into training and test images."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from texcore.data.dataset import Dataset, Split
from texcore.errors import TexcoreError, format_truncated_list

_MAX_DRAW_COUNT = 100
_GROUP_REMEDY = (
    'The audit lists the groups. If the directories are not specimens, pass group_by="none" (--group-by none).'
)


class Partition(IntEnum):
    """The role of a directory or a table's row. The highest that a data set has is tested, and the others train."""

    TRAIN = 1
    VALIDATION = 2
    EVALUATION = 3
    TEST = 4


@dataclass(frozen=True)
class StratifiedFolds:
    """Repeated stratified cross-validation.

    With ``grouped``, each group is in one partition of every split. A data set with fewer groups than ``folds`` gets
    one fold for each group. One with specimens gets at most as many folds as its largest class has groups, so that
    equal classes are equally represented in training.
    """

    folds: int
    repeats: int = 1
    grouped: bool = True
    seed: int = 0

    def __call__(self, dataset: Dataset) -> list[Split]:
        groups = dataset.groups if self.grouped else np.arange(len(dataset))
        return self.split_rows(dataset.labels, groups, has_specimens=bool(dataset.group_keys))

    def with_seed(self, seed: int) -> "StratifiedFolds":
        return replace(self, seed=seed)

    def split_rows(self, labels: np.ndarray, groups: np.ndarray, *, has_specimens: bool = False) -> list[Split]:
        """Return the splits of rows with these ``labels`` and ``groups``."""
        classes, codes = np.unique(labels, return_inverse=True)
        group_counts = _count_distinct(codes, groups)
        if len(small_classes := classes[group_counts < 2]):
            raise TexcoreError(
                "Cross-validation needs at least 2 distinct images in each class; copies count as one, as do the "
                "images of one specimen or group. Add images to these classes, or remove them: "
                f"{format_truncated_list(small_classes, 20)}.{f' {_GROUP_REMEDY}' if has_specimens else ''}"
            )
        fold_count = min(self.folds, group_counts.max()) if has_specimens else self.folds
        rng = np.random.RandomState(self.seed)  # unlike Generator, its stream is stable across NumPy releases
        assignments = [assign_folds(labels, groups, fold_count, rng) for _ in range(self.repeats)]
        return [_split_by_mask(folds == fold) for folds in assignments for fold in np.unique(folds)]


def assign_folds(labels: np.ndarray, groups: np.ndarray, fold_count: int, rng: np.random.RandomState) -> np.ndarray:
    """Return each row's fold index, assigning shuffled ``groups`` round-robin within each class.

    A group that spans classes counts towards its rarest. That can leave all groups of another class in one fold, and
    the class without training images, so the shuffle is repeated until it does not.
    """
    codes = np.unique(labels, return_inverse=True)[1]
    _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    group_counts = _count_distinct(codes, group_indices)
    rows_by_rarity = np.lexsort((codes, group_counts[codes]))
    strata = codes[rows_by_rarity[np.unique(group_indices[rows_by_rarity], return_index=True)[1]]]
    for _ in range(_MAX_DRAW_COUNT):
        order = np.lexsort((rng.permutation(len(labels))[first_rows], strata))
        folds = (np.argsort(order) % fold_count)[group_indices]
        if (_count_distinct(codes, folds) >= np.minimum(group_counts, min(fold_count, 2))).all():
            break
    return np.asarray(folds)


def _count_distinct(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the number of distinct ``values`` for each class code."""
    indices = np.unique(values, return_inverse=True)[1]
    return np.bincount(np.unique(codes * len(values) + indices) // max(len(values), 1))


def split_three_ways(labels: np.ndarray, seed: int, groups: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Return training, validation and test row indices: scikit-learn's stratified 70/30 split, with the 30 halved.

    This is the batik paper's split. With ``groups``, whole groups are assigned. A class of fewer than 7 groups cannot
    be stratified: one group goes to training, then one to test, one to validation, and the rest to training.
    """
    from sklearn.model_selection import train_test_split

    groups = np.arange(len(labels)) if groups is None else groups
    first_rows = np.sort(np.unique(groups, return_index=True)[1])
    classes, codes, sizes = np.unique(labels[first_rows], return_inverse=True, return_counts=True)
    partitions: list[list[int]] = [[], [], []]
    if len(rows := first_rows[sizes[codes] >= 7]):
        train, held_out = train_test_split(rows, test_size=0.3, stratify=labels[rows], random_state=seed)
        validation, test = train_test_split(held_out, test_size=0.5, stratify=labels[held_out], random_state=seed)
        partitions = [list(train), list(validation), list(test)]
    rng = np.random.RandomState(seed)
    for label in classes[sizes < 7]:
        for index, row in enumerate(rng.permutation(first_rows[labels[first_rows] == label])):
            partitions[{1: 2, 2: 1}.get(index, 0)].append(row)
    if not all(partitions):
        raise TexcoreError(
            "A training, validation and test split needs a class with at least 3 distinct images; copies count as "
            "one, as do the images of one specimen or group."
        )
    return tuple(np.flatnonzero(np.isin(groups, groups[partition])) for partition in partitions)


def split_batik(dataset: Dataset) -> list[Split]:
    """Test on the batik paper's test images, and train on all others."""
    return [_split_by_mask(np.isin(np.arange(len(dataset)), split_three_ways(dataset.labels, 42)[2]))]


@dataclass(frozen=True)
class ListedSplits:
    """Fixed splits, each given as (training ids, test ids)."""

    lists: Sequence[tuple[Collection[str], Collection[str]]]

    def __call__(self, dataset: Dataset) -> list[Split]:
        def find_rows(ids: set[str]) -> np.ndarray:
            return np.flatnonzero([id_ in ids for id_ in dataset.ids.tolist()])

        return [(find_rows(set(train)), find_rows(set(test))) for train, test in self.lists]


@dataclass(frozen=True, eq=False)
class GivenSplit:
    """A user's own split: the partition of each id. Test images with a group in training are on neither side."""

    partitions: Mapping[str, Partition]

    def __call__(self, dataset: Dataset) -> list[Split]:
        return [drop_leaked_rows(dataset, self.find_rows(dataset))]

    def find_rows(self, dataset: Dataset) -> Split:
        """Return the training and the test rows as the user gave them."""
        test_partition = max(self.partitions.values())
        return _split_by_mask(np.array([self.partitions[id_] == test_partition for id_ in dataset.ids.tolist()], bool))


def create_protocol(partitions: Mapping[str, Partition]) -> Callable[[Dataset], list[Split]]:
    """Return the protocol of a user's images: their own split if ``partitions`` has one, or cross-validation."""
    return GivenSplit(partitions) if len(set(partitions.values())) > 1 else StratifiedFolds(5)


def drop_leaked_rows(dataset: Dataset, split: Split) -> Split:
    """Return ``split`` without the test rows that have a group in training."""
    train, test = split
    is_leaked = np.isin(dataset.groups[test], dataset.groups[train])
    if len(test) and is_leaked.all():
        raise TexcoreError(
            f"Every test image of {dataset.name} has a duplicate or a group among the training images, so none can be "
            "scored. Test on other images, or remove the split to cross-validate by group."
            + (f" {_GROUP_REMEDY}" if dataset.group_keys else "")
        )
    return train, test[~is_leaked]


def split_by_sample(dataset: Dataset) -> list[Split]:
    """Hold out each sample in turn, for ids of the form class/sample/file."""
    samples = np.array([id_.split("/")[1] for id_ in dataset.ids])
    return [_split_by_mask(samples == sample) for sample in np.unique(samples)]


def get_splits_or_empty(dataset: Dataset) -> list[Split]:
    """Return the splits of ``dataset``, or an empty list if it has too few images to split."""
    try:
        return dataset.splits
    except TexcoreError:
        return []


def _split_by_mask(is_test: np.ndarray) -> Split:
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)
