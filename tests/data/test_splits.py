"""Cross-validation splits."""

import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import texcore as tc
from texcore.data.groups import merge_groups
from texcore.data.splits import StratifiedFolds


def test_identical_files_share_a_partition(image_directory):
    for number in range(4):
        shutil.copy(image_directory / "a/0.png", image_directory / f"a/copy{number}.png")
    dataset = tc.load_dataset(image_directory)
    copies = {row for row, id_ in enumerate(dataset.ids) if id_.startswith(("a/0", "a/copy"))}
    assert all(copies <= set(train) or copies <= set(test) for train, test in dataset.splits)


def test_error_names_class_with_one_image(image_directory, make_images):
    make_images(["singleton/1.png"])
    with pytest.raises(tc.TexcoreError, match="singleton"):
        _ = tc.load_dataset(image_directory).splits


@given(st.lists(st.integers(2, 25), min_size=1, max_size=6), st.integers(2, 10), st.integers(0, 99))
def test_folds_are_a_stratified_partition(counts, folds, seed):
    labels = np.random.RandomState(seed).permutation(np.repeat(np.arange(len(counts)), counts)).astype(str)
    ids = np.arange(len(labels)).astype(str)
    splits = tc.Dataset("x", ids, labels, (), StratifiedFolds(folds, grouped=False, seed=seed)).splits
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(labels)))
    for train, test in splits:
        assert set(labels[train]) == set(labels)
        assert sorted([*train, *test]) == list(range(len(labels)))
        assert all(abs(Counter(labels[test])[c] - n / len(splits)) < 1 for c, n in Counter(labels).items())


@given(st.integers(0, 999), st.integers(2, 6), st.integers(4, 12))
def test_groups_that_span_classes_stay_whole_and_every_class_trains(seed, class_count, group_count):
    rng = np.random.RandomState(seed)
    memberships = [rng.choice(group_count, rng.randint(2, group_count), replace=False) for _ in range(class_count)]
    labels, groups = np.repeat(np.arange(class_count), list(map(len, memberships))), np.concatenate(memberships)
    splits = StratifiedFolds(5, seed=seed).split_rows(labels, groups)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(labels)))
    for train, test in splits:
        assert set(groups[train]).isdisjoint(groups[test])
        assert set(labels[train]) == set(labels)


@given(st.lists(st.tuples(*[st.sampled_from(["", *"abcdefgh"])] * 2), min_size=1, max_size=20))
def test_merged_groups_are_the_transitive_closure(rows):
    columns = np.array(rows).T
    is_linked = np.eye(len(rows)) + sum((column[:, None] == column) & (column != "") for column in columns)
    groups = merge_groups(np.arange(len(rows)).astype(str), *columns)
    np.testing.assert_array_equal(groups[:, None] == groups, np.linalg.matrix_power(is_linked, len(rows)) > 0)


def test_each_fold_tests_one_specimen_of_each_class(make_images):
    dataset = tc.load_dataset(make_images(f"{label}/s{n // 2}/{n}.png" for label in "abc" for n in range(8)))
    assert [dataset.labels[test].tolist() for _, test in dataset.splits] == [list("aabbcc")] * 4


def test_seed_redraws_folds_and_survives_loading_and_sampling(image_directory):
    def list_tests(dataset):
        return [test.tolist() for _, test in dataset.splits]

    default, seeded = tc.load_dataset(image_directory), tc.load_dataset(image_directory, seed=3)
    assert list_tests(default) == list_tests(seeded.with_seed(0)) != list_tests(seeded)
    for grid in (tc.Grid([image_directory], ["lbp"], seed=3), tc.Grid([seeded], ["lbp"], per_class=4)):
        assert list_tests(grid.available[0]) == list_tests(seeded)
    features = np.random.RandomState(0).normal(size=(12, 2))
    assert tc.evaluate(features, default, seed=3).equals(tc.evaluate(features, seeded.labels, seeded.splits))
    with pytest.raises(tc.TexcoreError, match="must be None if splits is given"):
        tc.evaluate(features, default.labels, default.splits, seed=3)
