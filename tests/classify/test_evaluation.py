"""The predictions of `evaluate` and `predict_splits` match scikit-learn's, and invalid input is rejected."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import texcore as tc
from texcore.classify import fold

ORACLES = {
    "knn": KNeighborsClassifier(1),
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "svm": SVC(kernel="linear", C=1),
}
ALTERNATING_SPLITS = [(np.arange(0, 12, 2), np.arange(1, 12, 2))]
X, Y = np.random.RandomState(0).normal(size=(12, 4)), np.repeat(["a", "b", "c"], 4)


def assert_predictions_match_sklearn(x, y, splits):
    table = tc.predict_splits(x, y, splits)
    for name, oracle in ORACLES.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = [
                oracle.fit(x[train].astype(float), y[train]).predict(x[test].astype(float)) for train, test in splits
            ]
        actual = table.loc[table["classifier"] == name, "predicted"]
        assert actual.tolist() == np.concatenate(expected).tolist(), name


def make_blobs(counts, width, seed):
    """Return (x, y, splits) for overlapping classes, with `counts` training rows and 10 test rows per class."""
    rng = np.random.RandomState(seed)
    y = np.concatenate([rng.permutation(np.repeat(np.arange(len(counts)), counts)), *[np.arange(len(counts))] * 10])
    x = rng.normal(size=(len(y), width)) + rng.normal(size=(len(counts), width))[y] * 1.5 / width**0.5
    return x * rng.uniform(0.3, 3, width), y, [(np.arange(sum(counts)), np.arange(sum(counts), len(y)))]


@given(
    st.lists(st.integers(1, 25), min_size=2, max_size=6).filter(lambda counts: max(counts) > 1),
    st.sampled_from([1, 2, 7, 40, 200]),
    st.integers(0, 999),
)
def test_predictions_match_sklearn_for_any_class_sizes_and_width(counts, width, seed):
    assert_predictions_match_sklearn(*make_blobs(counts, width, seed))


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: x.astype(np.float32),
        lambda x: np.maximum(x - 2, 0),
        lambda x: np.sign(x).astype(int),
        lambda x: np.hstack([x, np.full((len(x), 3), 0.1), x]),
        lambda x: x[np.arange(len(x)) % 17],
        lambda x: x * 1e-4,
        lambda x: x + 50,
        lambda x: x * 0,
    ],
    ids=["float32", "sparse", "ties", "constant and repeated columns", "repeated rows", "tiny", "offset", "zero"],
)
@pytest.mark.parametrize("width", [5, 90])
def test_predictions_match_sklearn_for_degenerate_features(transform, width):
    x, y, splits = make_blobs([12, 20, 9], width, 0)
    assert_predictions_match_sklearn(transform(x), y, splits)


@pytest.mark.parametrize("width", [10, 200])
def test_well_conditioned_features_need_no_fallback(monkeypatch, width):
    monkeypatch.delattr(fold.Fold, "predict_with_estimator")
    assert_predictions_match_sklearn(*make_blobs([30] * 4, width, 1))


@pytest.mark.parametrize("width", [20, 200])
@pytest.mark.parametrize("magnitude", [1e-4, 1e-6, 1e-7, 1e-8, 1e-10])
def test_predictions_match_sklearn_for_near_zero_features(monkeypatch, width, magnitude):
    """Some DINO features are 1e6 times smaller than the rest. scikit-learn ignores even smaller ones."""
    x, y, splits = make_blobs([30] * 4, width, 1)
    x[:, :4] = magnitude * (x[:, :4] + y[:, None] + 10)
    if magnitude >= 1e-4:
        monkeypatch.delattr(fold.Fold, "predict_with_estimator")
    assert_predictions_match_sklearn(x, y, splits)


@pytest.mark.parametrize("max_entries", [10, 2000, 10**6], ids=["no kernel", "pairwise kernel", "full kernel"])
def test_pairwise_svm_matches_sklearn(monkeypatch, max_entries):
    monkeypatch.setattr(fold, "MAX_GRAM_ENTRIES", max_entries)
    monkeypatch.setattr("texcore.classify.svm.MAX_KERNEL_ROWS", 10)
    assert_predictions_match_sklearn(*make_blobs([10, 25, 15, 20, 12], 8, 2))


def test_accuracies_match_cross_val_score_on_digits():
    x, y = (part[:500] for part in load_digits(return_X_y=True))
    table = tc.evaluate(x, y, StratifiedKFold(3).split(x, y))
    assert list(table.columns) == ["classifier", "split", "accuracy"]
    for name, oracle in ORACLES.items():
        assert table.loc[table["classifier"] == name, "accuracy"].tolist() == list(cross_val_score(oracle, x, y, cv=3))


@pytest.mark.parametrize(
    ("x", "y", "splits", "message"),
    [
        (np.where(np.arange(12)[:, None] == 7, np.nan, X), Y, ALTERNATING_SPLITS, "NaN or infinite: 7"),
        (X, ["a"] * 12, ALTERNATING_SPLITS, "at least two classes"),
        (X, [None, *Y[1:]], ALTERNATING_SPLITS, "no missing values"),
        (X, Y, [(range(8), range(8, 12))], "missing from training: c"),
        (X, Y, [(range(10), range(9, 12))], "both training and test: 9"),
        (X, Y, [([0, 4, 8], [1])], "1 image per class"),
        (X, Y, [(range(11), [12])], "from 0 to 11"),
        (X, Y, [(range(11), [])], "no test images"),
        (X, Y, [], "no splits"),
        (X[1:], Y, ALTERNATING_SPLITS, "11 rows of features and 12 labels"),
    ],
)
def test_invalid_input_raises_descriptive_error(x, y, splits, message):
    with pytest.raises(tc.TexcoreError, match=message):
        tc.evaluate(x, y, splits)


def test_features_are_joined_to_dataset_by_id(image_directory):
    dataset = tc.load_dataset(image_directory)
    features = tc.Features(X, dataset.ids, dataset.labels)
    order = np.random.RandomState(0).permutation(12)
    shuffled = tc.Features(X[order], dataset.ids[order], dataset.labels[order])
    pd.testing.assert_frame_equal(tc.predict_splits(shuffled, dataset), tc.predict_splits(features, dataset))
    with pytest.raises(tc.TexcoreError, match="differ in these ids"):
        tc.evaluate(replace(features, ids=np.char.upper(dataset.ids)), dataset)
    with pytest.raises(tc.TexcoreError, match=r"permutation of features\.labels"):
        tc.evaluate(shuffled, dataset.labels, dataset.splits)
    assert len(tc.evaluate(features, Y == "a", ALTERNATING_SPLITS)) == 3


def test_frame_is_joined_by_its_index(image_directory):
    dataset = tc.load_dataset(image_directory)
    values = np.random.RandomState(0).normal(size=(12, 3)) + 3 * (dataset.labels[:, None] == np.array(list("abc")))
    shuffled = pd.DataFrame(values, dataset.ids).sample(frac=1, random_state=0)
    expected = tc.evaluate(values, dataset)
    assert expected["accuracy"].mean() > 0.7
    assert tc.evaluate(shuffled, dataset).equals(expected)
    assert tc.evaluate(shuffled, pd.Series(dataset.labels, dataset.ids), dataset.splits).equals(expected)
    assert tc.evaluate(pd.DataFrame(values), dataset).equals(expected)
    with pytest.raises(tc.TexcoreError, match="permutation of the classes in the index"):
        tc.evaluate(shuffled, dataset.labels, dataset.splits)
    for frame, message in [
        (shuffled[1:], f"differ in these ids: {shuffled.index[0]}"),
        (pd.DataFrame(values)[::-1], "index holds ids"),
        (pd.concat([shuffled, shuffled[:1]]), "duplicate ids"),
        (shuffled.reset_index(), "set_index"),
    ]:
        with pytest.raises(tc.TexcoreError, match=message):
            tc.evaluate(frame, dataset)
