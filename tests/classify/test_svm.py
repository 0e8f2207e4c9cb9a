"""Badly scaled features give scikit-learn's predictions, or a quick error that advises scaling."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import texcore as tc
from texcore.classify import fold, svm


def split_alternately(row_count):
    return np.arange(0, row_count, 2), np.arange(1, row_count, 2)


def predict_svm(x, y):
    return tc.predict_splits(x, y, [split_alternately(len(y))]).query("classifier == 'svm'")["predicted"].tolist()


def predict_reference(x, y):
    train, test = split_alternately(len(y))
    return SVC(kernel="linear").fit(x[train], y[train]).predict(x[test]).tolist()


@pytest.mark.parametrize("magnitude", [1e7, 1e30, 1e200])
@pytest.mark.parametrize("class_count", [2, 5])
def test_overlapping_classes_with_huge_values_advise_scaling(magnitude, class_count):
    x = np.random.RandomState(0).uniform(size=(60, 3))
    y = np.arange(60) // 2 % class_count
    with pytest.raises(tc.TexcoreError, match="scale each column"):
        predict_svm(x * [magnitude, magnitude, 1], y)
    assert predict_svm(scale(x), y) == predict_reference(scale(x), y)


@pytest.mark.parametrize("max_entries", [10, 10**6], ids=["no kernel", "full kernel"])
def test_fitting_stops_at_the_first_pair_that_does_not_converge(monkeypatch, max_entries):
    monkeypatch.setattr(fold, "MAX_GRAM_ENTRIES", max_entries)
    iteration_counts, fit = [], SVC.fit

    def record_iterations(self, x, y):
        iteration_counts.append(fit(self, x, y).n_iter_.sum())
        return self

    monkeypatch.setattr(SVC, "fit", record_iterations)
    with pytest.raises(tc.TexcoreError, match="did not converge"):
        predict_svm(np.random.RandomState(0).uniform(0, 1e7, (400, 2)), np.arange(400) // 2 % 10)
    assert sum(iteration_counts) < 2 * 10**6


@pytest.mark.parametrize(("load", "step"), [(load_wine, 1), (load_breast_cancer, 2)])
def test_slow_fits_of_unscaled_measurements_match_sklearn(load, step):
    x, y = (array[::step] for array in load(return_X_y=True))
    assert x.var(axis=0).sum() > svm._MAX_ORDINARY_VARIANCE
    assert predict_svm(x, y) == predict_reference(x, y)


def test_separable_classes_with_huge_values_are_classified():
    y = np.arange(60) // 2 % 3
    x = 1e7 * (np.random.RandomState(0).normal(size=(60, 3)) + 20 * np.eye(3)[y])
    assert predict_svm(x, y) == y[1::2].tolist()


def test_large_offset_changes_no_prediction():
    y = np.arange(90) // 2 % 3
    x = np.random.RandomState(0).normal(size=(90, 4)) + y[:, None]
    assert predict_svm(x + 1e7, y) == predict_reference(x, y)
