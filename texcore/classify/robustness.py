"""Accuracy against the magnitude of an image transformation: train under one condition, test under each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from texcore.classify.evaluation import predict_splits
from texcore.classify.statistics import Interval, accuracy_interval
from texcore.data import Dataset
from texcore.data.splits import StratifiedFolds
from texcore.data.views import CHANGES, SMALLEST_SOURCE
from texcore.errors import TexcoreError, check_choice
from texcore.features.grid import CELL, Cell, Grid

type CurvePoint = tuple[str, str, bool, float, float, float]
_POINT_COLUMNS = ["change", "level", "trained", *Interval._fields]

_KTH_FILENAME = re.compile(r"scale_(\d+)_im_(\d+)_")
# Images 1 to 12 of each scale, from Table 5 of the KTH-TIPS2 documentation.
_KTH_POSES = ["0"] * 3 + ["22.5"] * 3 + ["-22.5"] * 3 + ["0", "22.5", "-22.5"]
_KTH_LIGHTS = ["frontal", "top", "side"] * 3 + ["ambient"] * 3
#: Scales 2 to 10 are a quarter of an octave apart, and the camera is nearest at 2.
_KTH_ZOOMS = {scale: f"{2 ** ((6 - scale) / 4):.2f}" for scale in range(10, 1, -1)}


def controlled_curves(grid: Grid, changes: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """Measure accuracy under synthetic rotation, scale and illuminant changes.

    The classifiers are trained on untransformed views of each split's training images, and tested on transformed
    views of its test images, so training and test crops never come from the same image.

    Parameters
    ----------
    grid : Grid
        The data sets and models.
    changes : mapping
        Levels for any of "rotation" (degrees), "scale" (magnification) and "illuminant" (kelvin).

    Returns
    -------
    DataFrame
        ``dataset``, ``model``, ``preprocess``, ``change``, ``level``, ``trained`` (true at the training level), the
        mean ``accuracy`` of the three classifiers with its 95% interval ``low`` to ``high``, ``status`` and ``reason``.

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore.classify import controlled_curves
    >>> grid = tc.Grid(["demo"], ["rgb-histogram"], per_class=4)
    >>> controlled_curves(grid, {"rotation": [90]})[["change", "level", "trained"]]
         change level  trained
    0  rotation     0     True
    1  rotation    90    False
    """
    for change in changes:
        check_choice("change", change, CHANGES)
    views = {change: CHANGES[change].create_views(levels) for change, levels in changes.items()}

    def iter_points(cell: Cell) -> Iterator[CurvePoint]:
        for change, views_by_level in views.items():
            features = [cell.extract(replace(cell.dataset, view=view)) for view in views_by_level.values()]
            dataset = cell.dataset.select(features[0].ids)
            levels = [f"{level:g}" for level in views_by_level]
            conditions = np.repeat(levels, len(dataset))
            train_level = f"{CHANGES[change].base:g}"
            yield from _iter_curve(change, np.concatenate(features), dataset, conditions, levels, train_level)

    return _collect_points(grid, iter_points)


def robustness_sample(dataset: Dataset, per_class: int | None) -> Dataset:
    """Sample distinct images that are large enough to magnify, as input for :func:`controlled_curves`.

    Parameters
    ----------
    dataset : Dataset
    per_class : int or None
        Maximum number of images per class; None for all.

    Returns
    -------
    Dataset
        At most one image per set of copies, without classes that have fewer than 2 groups, and with new stratified
        folds that keep each group together.

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore.classify import robustness_sample
    >>> sample = robustness_sample(tc.load_dataset("demo"), per_class=2)
    >>> len(sample) // len(sample.classes)
    2
    """
    copy_groups = dataset.copy_groups
    if dataset.group_keys:  # a copy that is dropped may be what joins two specimens
        dataset = replace(dataset, group_keys=(dataset.groups,))
    distinct = dataset.select(dataset.ids[np.unique(copy_groups, return_index=True)[1]]).sample(per_class)
    large_rows = [row for row in range(len(distinct)) if min(distinct.image(row).size) >= SMALLEST_SOURCE]
    large = distinct.select(distinct.ids[large_rows])
    group_counts = pd.Series(large.groups).groupby(large.labels).transform("nunique")
    seed = dataset.protocol.seed if isinstance(dataset.protocol, StratifiedFolds) else 0
    return replace(dataset.select(large.ids[group_counts > 1]), protocol=StratifiedFolds(5, seed=seed))


def kth_curves(grid: Grid) -> pd.DataFrame:
    """Measure accuracy across the scales, poses and illuminations recorded in KTH-TIPS2-b.

    Training uses three samples of each material at one level of one factor (the middle scale, the frontal
    pose, the frontal light). Testing uses the fourth sample, at each level.

    Parameters
    ----------
    grid : Grid
        The models, and data sets with KTH-TIPS2-b's file names.

    Returns
    -------
    DataFrame
        The columns of :func:`controlled_curves`. ``change`` is "scale", "pose" or "illumination".

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore.classify import kth_curves
    >>> curves = kth_curves(tc.Grid(["kth-tips2-b"], ["rgb-histogram"]))  # "not run" until the data set is fetched
    >>> curves.columns.tolist()[3:7]
    ['change', 'level', 'trained', 'accuracy']
    """

    def iter_points(cell: Cell) -> Iterator[CurvePoint]:
        features = cell.extract(cell.dataset)
        dataset = cell.dataset.select(features.ids)
        zooms, poses, lights = np.array([_parse_kth_conditions(image_id) for image_id in dataset.ids]).T
        values = features.values
        yield from _iter_curve("scale", values, dataset, zooms, list(_KTH_ZOOMS.values()), _KTH_ZOOMS[6])
        yield from _iter_curve("pose", values, dataset, poses, ["-22.5", "0", "22.5"], "0")
        yield from _iter_curve("illumination", values, dataset, lights, list(dict.fromkeys(_KTH_LIGHTS)), "frontal")

    return _collect_points(grid, iter_points)


def _parse_kth_conditions(image_id: str) -> tuple[str, str, str]:
    """Return the zoom, pose and illumination encoded in a KTH-TIPS2-b file name."""
    match = _KTH_FILENAME.search(image_id)
    if not match or int(match[1]) not in _KTH_ZOOMS or not 1 <= int(match[2]) <= 12:
        raise TexcoreError(f"File names must contain scale_<2-10>_im_<1-12>_, as in KTH-TIPS2-b; got {image_id}.")
    return _KTH_ZOOMS[int(match[1])], _KTH_POSES[int(match[2]) - 1], _KTH_LIGHTS[int(match[2]) - 1]


def _iter_curve(
    change: str, values: np.ndarray, dataset: Dataset, conditions: np.ndarray, levels: list[str], train_level: str
) -> Iterator[CurvePoint]:
    """Yield a point per level. Row i of ``values`` is image ``i % len(dataset)`` under ``conditions[i]``."""
    images = np.arange(len(values)) % len(dataset)
    is_train_level = conditions == train_level
    splits = [(np.isin(images, train) & is_train_level, np.isin(images, test)) for train, test in dataset.splits]
    predictions = predict_splits(values, dataset.labels[images], splits, cache=True)
    rows = predictions["id"].to_numpy()
    predictions["group"] = dataset.groups[images[rows]]
    for level in levels:
        if (mask := conditions[rows] == level).any():
            yield change, level, level == train_level, *accuracy_interval(predictions[mask])


def _collect_points(grid: Grid, iter_points: Callable[[Cell], Iterator[CurvePoint]]) -> pd.DataFrame:
    """Return one row per point, or a single row without a point for a cell that has none."""
    results = grid.run(lambda cell: [dict(zip(_POINT_COLUMNS, point, strict=True)) for point in iter_points(cell)])
    rows = [{**record, **point} for record, points in results for point in points or [{}]]
    return pd.DataFrame(rows, columns=[*CELL, *_POINT_COLUMNS, "status", "reason"])
