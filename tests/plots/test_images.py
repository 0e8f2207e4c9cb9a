"""Grids of data set images and of synthetic textures."""

import numpy as np
from numpy.testing import assert_array_equal
from PIL import ImageOps

import texcore as tc
from tests.support.figures import get_titles, is_placeholder
from texcore import plots
from texcore.synthesis.victor_conte import COORDINATES, sample


def test_samples_show_first_readable_image_of_spaced_classes(image_directory):
    dataset = tc.load_dataset(image_directory)
    (image_directory / "a/0.png").write_bytes(b"not an image")
    axes = plots.plot_samples([dataset, dataset.first_classes(1)], count=2)
    assert get_titles(axes) == ["a", "c", "a", ""]
    assert axes[0, 0].get_ylabel() == dataset.name
    assert_array_equal(axes[0, 0].images[0].get_array(), ImageOps.fit(dataset.image(1), (200, 200)))
    assert not axes[1, 1].axison


def test_panel_table_has_a_row_for_each_image(image_directory):
    dataset = tc.load_dataset(image_directory)
    table = plots.tabulate_panels(plots.plot_samples([dataset, dataset.first_classes(1)], count=2))
    assert table.values.tolist() == [
        [0, 0, "images", "a"],
        [0, 1, "images", "c"],
        [1, 0, "images (4 of 12 images)", "a"],
    ]
    table = plots.tabulate_panels(plots.plot_victor_conte_axes(values=[0.5, -0.5]))
    assert table.iloc[-1].tolist() == [1, 9, "-0.5", "alpha"]


def test_views_show_each_level_and_training_level(make_images):
    dataset = tc.load_dataset(make_images(["a/0.png", "b/0.png"], size=(64, 64)))
    axes = plots.plot_views([dataset], {"rotation": [90], "illuminant": [3000]})
    assert get_titles(axes) == ["0", "90", "3000", "6500"]
    assert [ax.get_ylabel() for ax in axes[:, 0]] == ["rotation", "illuminant"]
    warm, neutral = (ax.images[0].get_array().mean(axis=(0, 1)) for ax in axes[1])
    assert warm[0] / warm[2] > neutral[0] / neutral[2]


def test_victor_conte_axes_show_seeded_sample_of_each_coordinate():
    axes, random_state = plots.plot_victor_conte_axes(values=[0.5, -0.5], seed=3), np.random.RandomState(3)
    assert get_titles(axes) == [name.replace("-", "\n") for name in COORDINATES] + [""] * 10
    assert [ax.get_ylabel() for ax in axes[:, 0]] == ["+0.5", "-0.5"]
    for ax, name in zip(axes[0], COORDINATES, strict=True):
        assert_array_equal(ax.images[0].get_array(), sample(name, 0.5, 128, 4, random_state))


def test_no_datasets_give_placeholders():
    assert is_placeholder(plots.plot_samples([]))
    assert is_placeholder(plots.plot_views([], {"rotation": [90]}))
