"""Grids of data set images and of synthetic textures."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image, ImageOps

from texcore.data import Dataset, dataset_title
from texcore.data.images import ImageError
from texcore.data.views import CHANGES
from texcore.plots import style
from texcore.plots.style import AxesLike, apply_style

#: A row's label, and its images by title.
type ImageRow = tuple[str, Mapping[str, Image.Image | np.ndarray]]


def get_spaced_indices(length: int, count: int) -> np.ndarray:
    """Return at most ``count`` evenly spaced indices from 0 to ``length - 1``."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int)


def draw_image(ax: Axes, image: Image.Image | np.ndarray, title: str) -> None:
    """Draw an 8-bit greyscale or RGB ``image`` without ticks or a frame."""
    ax.imshow(image, cmap="gray", vmin=0, vmax=255)
    ax.set_title(title, size=9)
    ax.set(xticks=[], yticks=[], frame_on=False)


def draw_image_grid(
    rows: Sequence[ImageRow], panel_size: tuple[float, float], axes: AxesLike, *, repeat_titles: bool = False
) -> np.ndarray:
    """Draw ``rows`` in panels of ``panel_size`` inches. Only the first row has titles, unless ``repeat_titles``."""
    column_count = max((len(images) for _, images in rows), default=0)
    if not column_count:
        return style.draw_placeholder(axes)
    size = (0.4 + panel_size[0] * column_count, 0.6 + panel_size[1] * len(rows))
    axes = style.create_panels(axes, (len(rows), column_count), size)
    for index, (label, images) in enumerate(rows):
        axes[index, 0].set_ylabel(label.replace(" (", "\n(").replace("/", "/\n"))
        for ax, (title, image) in zip(axes[index], images.items(), strict=False):
            draw_image(ax, image, title if repeat_titles or index == 0 else "")
        style.hide_axes(axes[index, len(images) :])
    return axes


def tabulate_panels(axes: np.ndarray) -> pd.DataFrame:
    """List the panels of a grid of images.

    Parameters
    ----------
    axes : 2-D array of Axes
        The result of a function such as :func:`plot_samples`.

    Returns
    -------
    DataFrame
        For each panel that shows an image: its ``row`` and ``column`` index, ``row_label`` and ``title``. A panel
        without a title has that of its column.

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> plots.tabulate_panels(plots.plot_samples([tc.load_dataset("demo")], count=2)).values.tolist()
    [[0, 0, 'demo', 'blotches'], [0, 1, 'demo', 'weave']]
    """
    records = []
    for (row, column), ax in np.ndenumerate(axes):
        if ax.images:
            row_label = axes[row, 0].get_ylabel().replace("/\n", "/")
            title = ax.get_title() or axes[0, column].get_title()
            records.append((row, column, row_label.replace("\n", " "), title.replace("\n", " ")))
    return pd.DataFrame(records, columns=["row", "column", "row_label", "title"])


def _load_thumbnails(dataset: Dataset, count: int) -> dict[str, Image.Image]:
    """Return a square crop of the first readable image of each of ``count`` evenly spaced classes."""
    classes, thumbnails = dataset.classes, {}
    for index in get_spaced_indices(len(classes), count):
        for row in np.flatnonzero(dataset.labels == classes[index]).tolist():
            with suppress(ImageError):  # extraction reports unreadable files
                thumbnails[classes[index]] = ImageOps.fit(dataset.image(row), (200, 200))
                break
    return thumbnails


@apply_style
def plot_samples(datasets: Iterable[Dataset], *, count: int = 8, axes: AxesLike = None) -> np.ndarray:
    """Plot a row of example images for each data set, cropped square.

    Parameters
    ----------
    datasets : iterable of Dataset
    count : int, default 8
        The maximum number of classes in a row. Each class contributes its first readable image.
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (n_datasets, n_columns) array of Axes

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> plots.plot_samples([tc.load_dataset("demo")], count=3).shape
    (1, 3)
    """
    rows = [(dataset_title(dataset.name), _load_thumbnails(dataset, count)) for dataset in datasets]
    return draw_image_grid(rows, (1.3, 1.5), axes, repeat_titles=True)


@apply_style
def plot_views(
    datasets: Sequence[Dataset], changes: Mapping[str, Sequence[float]], *, axes: AxesLike = None
) -> np.ndarray:
    """Plot one image at each level of each controlled change.

    Parameters
    ----------
    datasets : sequence of Dataset
        The image is from the first one. An empty sequence gives a placeholder.
    changes : mapping
        The levels of "rotation", "scale" or "illuminant". The training level is added to each.
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (n_changes, n_levels) array of Axes

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> axes = plots.plot_views([tc.load_dataset("demo")], {"rotation": [45]})
    >>> [ax.get_title() for ax in axes.flat]
    ['0', '45']
    """
    if not datasets:
        return style.draw_placeholder(axes)
    rows: dict[str, dict[str, Image.Image]] = {change: {} for change in changes}
    for change, levels in changes.items():
        for level, view in CHANGES[change].create_views(levels).items():
            for image in _load_thumbnails(replace(datasets[0], view=view), 1).values():
                rows[change][f"{level:g}"] = image
    return draw_image_grid(list(rows.items()), (1.3, 1.5), axes, repeat_titles=True)


@apply_style
def plot_victor_conte_axes(
    *, values: Sequence[float] = (0.9, 0.45, -0.45, -0.9), seed: int = 0, axes: AxesLike = None
) -> np.ndarray:
    """Plot a sample of 32 × 32 checks at each of ``values`` along each of the ten Victor-Conte axes.

    Parameters
    ----------
    values : sequence of float, default (0.9, 0.45, -0.45, -0.9)
        The coordinate value of each row, from -1 to 1.
    seed : int, default 0
        Seeds the samples.
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (n_values, 10) array of Axes

    Examples
    --------
    >>> from texcore import plots
    >>> plots.plot_victor_conte_axes(values=[0.5]).shape
    (1, 10)
    """
    from texcore.synthesis.victor_conte import COORDINATES, sample

    random_state = np.random.RandomState(seed)
    rows = [
        (
            f"{value:+g}",
            {
                name.replace("-", "\n"): sample(name, value, size=128, check=4, seed=random_state)
                for name in COORDINATES
            },
        )
        for value in values
    ]
    axes = draw_image_grid(rows, (1.11, 1.15), axes)
    for ax in axes.flat:
        ax.set_frame_on(True)  # a nearly white sample needs a border
        ax.spines[:].set(visible=True, color=style.GREY)
    return axes
