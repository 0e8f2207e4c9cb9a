"""Read the labels and data of Matplotlib artists."""

import numpy as np


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def get_titles(axes):
    return [ax.get_title() for ax in axes.flat]


def get_legend_labels(axes):
    (legend,) = axes[0, 0].figure.legends
    return get_texts(legend.get_texts())


def get_line_points(ax, label):
    """Return the (n, 2) points of all lines with ``label``."""
    return np.concatenate([line.get_xydata() for line in ax.lines if line.get_label() == label])


def get_band_limits(band):
    """Return the (x, low, high) rows of a ``fill_between`` collection."""
    x, y = band.get_paths()[0].vertices.T
    return [(value, y[x == value].min(), y[x == value].max()) for value in np.unique(x)]


def get_heatmap_values(ax):
    """Return the matrix of a heat map, with NaN for masked cells."""
    return ax.collections[0].get_array().filled(np.nan)


def is_placeholder(axes):
    return axes[0, 0].figure.get_gid() == "placeholder"
