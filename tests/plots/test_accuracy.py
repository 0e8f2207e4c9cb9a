"""The accuracy and robustness plots."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import texcore as tc
from tests.support.figures import (
    get_band_limits,
    get_legend_labels,
    get_line_points,
    get_texts,
    get_titles,
    is_placeholder,
)
from texcore import plots

SUMMARY = pd.DataFrame(
    [
        ("wood", "lbp", 0.8, 0.7, 0.9, 0.75),
        ("wood", "gabor", 0.5, 0.4, 0.6, 0.45),
        ("stone", "lbp", 0.3, 0.2, 0.4, 0.25),
        ("absent", "lbp", *[None] * 4),
    ],
    columns=["dataset", "model", "accuracy", "low", "high", "knn"],
)


def test_accuracy_plot_shows_percentages_intervals_and_missing_cells():
    axes = plots.plot_accuracy(SUMMARY)
    assert get_titles(axes) == ["wood", "stone"]
    assert get_legend_labels(axes) == ["measured mean, 95% interval", "1-NN"]
    wood, stone = axes.flat
    intervals, means = wood.collections
    assert get_texts(wood.get_yticklabels()) == ["lbp", "gabor"]
    assert_allclose(means.get_offsets(), [(80, 0), (50, 1)])
    assert_allclose(intervals.get_segments(), [[(70, 0), (90, 0)], [(40, 1), (60, 1)]])
    assert_allclose(get_line_points(wood, "1-NN")[:, 0], [75, 45])
    assert [(text.get_text(), text.get_position()[1]) for text in stone.texts] == [("not run", 1)]


def test_accuracy_plot_accepts_study_summary():
    study = tc.compare_models(tc.Grid([tc.load_dataset("demo").first_classes(2)], ["rgb-histogram"]))
    axes = plots.plot_accuracy(study.summary)
    assert_allclose(axes[0, 0].collections[1].get_offsets()[:, 0], 100 * study.summary["accuracy"])
    assert get_legend_labels(axes)[1:] == ["1-NN", "LDA", "SVM"]


def test_robustness_plot_shows_numeric_and_categorical_levels():
    curves = pd.DataFrame({"change": ["scale"] * 2 + ["illumination"] * 2, "level": ["1", "2", "front", "side"]})
    curves = curves.assign(dataset="wood", model="lbp", trained=[True, False] * 2, accuracy=[0.9, 0.6, 0.8, 0.7])
    axes = plots.plot_robustness(curves.assign(low=curves["accuracy"] - 0.1, high=curves["accuracy"] + 0.05))
    scale, illumination = axes.flat
    assert (scale.get_xlabel(), scale.get_xscale()) == ("magnification", "log")
    assert_allclose(get_line_points(scale, "lbp"), [(1, 90), (2, 60)])
    assert_allclose(get_line_points(scale, "training level")[:, 0], 1)
    assert_allclose(get_band_limits(scale.collections[0]), [(1, 80, 95), (2, 50, 65)])
    assert_allclose(get_line_points(illumination, "lbp"), [(0, 80), (1, 70)])
    assert get_texts(illumination.get_xticklabels()) == ["front", "side"]


def test_results_without_accuracy_give_placeholders():
    assert is_placeholder(plots.plot_accuracy(SUMMARY.assign(accuracy=np.nan)))
    assert is_placeholder(plots.plot_robustness(SUMMARY.assign(accuracy=np.nan)))
