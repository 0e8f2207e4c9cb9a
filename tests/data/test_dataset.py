"""Subsets, and the built-in data sets."""

from dataclasses import replace

import texcore as tc


def test_samples_are_nested_and_named_by_size(image_directory):
    dataset = tc.load_dataset(image_directory)
    assert dataset.sample(2).name == "images (6 of 12 images)"
    assert dataset.sample(2).sample(1).name == "images (3 of 12 images)"
    assert replace(dataset.sample(2), name="renamed").sample(1).name == "renamed (3 of 12 images)"
    assert set(dataset.sample(2).ids) < set(dataset.sample(3).ids)
    assert dataset.sample(4) is dataset


def test_missing_demo_image_is_regenerated_identically():
    demo = tc.load_dataset("demo")
    expected = demo.describe()
    assert (len(set(demo.digests())), len(demo.classes)) == (192, 12)
    demo.paths[20].unlink()
    assert tc.load_dataset("DEMO").describe() == expected
