"""The heat map of Information Imbalance."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import texcore as tc
from tests.support.figures import get_heatmap_values, get_texts, is_placeholder
from texcore import plots


def test_heatmap_shows_imbalance_matrix_from_row_to_column():
    points = np.random.RandomState(0).rand(30, 3)
    matrix = tc.imbalance_matrix({"xyz": points, "x": points[:, :1]})
    (ax,) = plots.plot_imbalance_matrix(matrix).flat
    assert_allclose(get_heatmap_values(ax), matrix)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("from", "to")
    assert ax.collections[0].get_clim() == (0, max(1, matrix.max(axis=None)))


def test_heatmap_accepts_rectangular_matrix_with_missing_values():
    matrix = pd.DataFrame([[0.1, None, 1.2], [0.4, 0.5, 0.6]], ["a", "b"], ["x", "y", "z"])
    (ax,) = plots.plot_imbalance_matrix(matrix).flat
    assert get_texts(ax.get_yticklabels()) == ["a", "b"]
    assert get_texts(ax.get_xticklabels()) == ["x", "y", "z"]
    assert get_texts(ax.texts) == ["0.10", "1.20", "0.40", "0.50", "0.60"]
    assert ax.collections[0].get_clim() == (0, 1.2)


def test_axis_labels_name_the_two_models():
    points, ids = np.random.RandomState(0).rand(30, 4), np.arange(30).astype(str)
    first = tc.Features(points, ids, ids, {"model": "cnn", "layers": [["0", 1], ["1", 3]]})
    second = tc.Features(points, ids, ids, {"model": "vit", "layers": [["0", 2], ["1", 1], ["2", 1]]})
    matrix = tc.imbalance_matrix(tc.Layers(first), columns=tc.Layers(second))
    (ax,) = plots.plot_imbalance_matrix(matrix).flat
    assert_allclose(get_heatmap_values(ax), matrix)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("from cnn", "to vit")


def test_large_heatmap_has_no_annotations():
    assert not plots.plot_imbalance_matrix(pd.DataFrame(np.ones((2, 16))))[0, 0].texts


def test_empty_matrix_gives_placeholder():
    assert is_placeholder(plots.plot_imbalance_matrix(pd.DataFrame()))
