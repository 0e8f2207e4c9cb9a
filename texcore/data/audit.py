"""The data set audit: unreadable and flat images, class sizes, duplicates and groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from texcore.data.dataset import Dataset
from texcore.data.duplicates import group_duplicates
from texcore.data.groups import merge_groups
from texcore.data.intensity import find_flat_images
from texcore.data.leakage import list_leaked_images
from texcore.data.loading import DataSource, load_dataset
from texcore.data.splits import GivenSplit, StratifiedFolds, get_splits_or_empty


@dataclass(frozen=True)
class Audit:
    """The result of :func:`audit`.

    Attributes
    ----------
    readable : Dataset
        The images that can be decoded.
    unreadable : DataFrame
        ``id`` and ``reason``. It includes dangling links and directories without images, which may be missing classes.
    classes : DataFrame
        ``label``, the number of readable ``images``, and the number that are ``distinct`` after grouping duplicates.
    duplicates : DataFrame
        One row for each image that has a duplicate: ``id``, ``group``, ``label``, and whether its group is ``exact``
        (identical files), ``crosses_classes`` and ``crosses_splits``. Groups that cross classes or splits come first.
    groups : DataFrame
        ``id``, ``group`` and ``label`` of each readable image. A group is the union of duplicates, specimen
        directories and a table's groups.
    leaked : DataFrame
        ``id`` and ``reason`` of each test image that is left out of the score.
    flat : DataFrame
        ``id`` and ``label`` of each image that decodes with almost no contrast.
    """

    readable: Dataset
    unreadable: pd.DataFrame
    classes: pd.DataFrame
    duplicates: pd.DataFrame
    groups: pd.DataFrame
    leaked: pd.DataFrame
    flat: pd.DataFrame


def audit(dataset: DataSource) -> Audit:
    """Decode every image, count the images of each class, and group duplicates. No model is required.

    Parameters
    ----------
    dataset : Dataset, str or path
        Any source that :func:`load_dataset` accepts.

    Returns
    -------
    Audit
        The ``readable`` data set, and the tables ``unreadable``, ``classes``, ``duplicates``, ``groups``, ``leaked``
        and ``flat``.

    Examples
    --------
    >>> import texcore as tc
    >>> result = tc.audit(tc.load_dataset("demo").first_classes(2).sample(2))
    >>> result.classes
          label  images  distinct
    0  blotches       2         2
    1     brick       2         2
    >>> len(result.unreadable), len(result.duplicates)
    (0, 0)
    """
    dataset = load_dataset(dataset)
    digests = dataset.digests()
    copy_keys, failures = group_duplicates(dataset.paths, digests)
    table = pd.DataFrame({"id": dataset.ids, "label": dataset.labels, "key": copy_keys, "digest": digests})
    known_groups = [] if dataset.sources is None else [dataset.sources]
    table["group"] = merge_groups(copy_keys, *known_groups, *dataset.group_keys)
    table = table.assign(membership=_encode_split_membership(dataset)).drop(index=list(failures))
    classes = table.groupby("label").agg(images=("id", "size"), distinct=("key", "nunique"))
    duplicates = table[table.duplicated("key", keep=False)]
    unique_counts = duplicates.groupby("key")[["digest", "label", "membership"]].transform("nunique")
    duplicates = duplicates.assign(
        first_id=duplicates.groupby("key")["id"].transform("min"),
        exact=unique_counts["digest"] == 1,
        crosses_classes=unique_counts["label"] > 1,
        crosses_splits=unique_counts["membership"] > 1,
    ).sort_values(["crosses_classes", "crosses_splits", "first_id", "id"], ascending=[False, False, True, True])
    columns = ["id", "group", "label", "exact", "crosses_classes", "crosses_splits"]
    readable = dataset.select(table["id"])
    reasons = [*dataset.ignored.items(), *((dataset.ids[row], reason) for row, reason in failures.items())]
    return Audit(
        readable,
        pd.DataFrame(reasons, columns=["id", "reason"]),
        classes.reindex(dataset.classes, fill_value=0).reset_index(),
        duplicates.assign(group=pd.factorize(duplicates["key"])[0] + 1)[columns].reset_index(drop=True),
        table.assign(group=pd.factorize(table["group"])[0] + 1)[["id", "group", "label"]].reset_index(drop=True),
        list_leaked_images(dataset),
        table.loc[table["id"].isin(find_flat_images(readable)), ["id", "label"]].reset_index(drop=True),
    )


def _encode_split_membership(dataset: Dataset) -> list[str]:
    """Return a code for each image. Codes are equal for images that are in the same partition of every split."""
    if isinstance(dataset.protocol, GivenSplit):
        return [dataset.protocol.partitions[id_].name for id_ in dataset.ids.tolist()]
    is_grouped = isinstance(dataset.protocol, StratifiedFolds) and dataset.protocol.grouped
    if is_grouped or not (splits := get_splits_or_empty(dataset)):
        return [""] * len(dataset)
    is_test = np.column_stack([np.isin(np.arange(len(dataset)), test) for _, test in splits])
    return [row.tobytes().hex() for row in is_test]
