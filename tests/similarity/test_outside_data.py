"""DataFrames, distance matrices, the correlation distance, rectangular imbalance matrices and unbiased CKA."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import texcore as tc
from tests.similarity.test_similarity import compute_expected, make_correlated_spaces, make_features
from texcore.similarity import MEASURES

A, B = make_correlated_spaces(60)
IDS = np.array([f"image {row}" for row in range(60)])
ORDER = np.random.RandomState(0).permutation(60)
RDM = squareform(pdist(B))


def compare_pair(a, b, measure, **options):
    return tc.compare_spaces({"a": a, "b": b}, measure, **options)["value"].item()


@pytest.mark.parametrize("measure", MEASURES)
def test_every_form_is_joined_by_id(measure):
    rdm_frame = pd.DataFrame(RDM, IDS, IDS).iloc[ORDER, ::-1]
    forms = [
        pd.DataFrame(B, IDS).iloc[ORDER],
        pd.DataFrame(B, list(map(Path, IDS))).iloc[ORDER].convert_dtypes(),
        pd.DataFrame(B),
        tc.DistanceMatrix(RDM[np.ix_(ORDER, ORDER)], IDS[ORDER]),
        tc.DistanceMatrix(rdm_frame),
        tc.DistanceMatrix(pdist(B[ORDER]), IDS[ORDER]),
        tc.DistanceMatrix(np.tril(RDM)),
        tc.DistanceMatrix(np.where(np.tri(60), np.nan, RDM), IDS),
        tc.DistanceMatrix(1e-200 * RDM**2, IDS, squared=True),
    ]
    expected = compare_pair(A, B, measure)
    assert [compare_pair(make_features(A), form, measure) for form in forms] == pytest.approx([expected] * len(forms))
    assert compare_pair(B, tc.DistanceMatrix(RDM), measure) == pytest.approx(2 / 60 if measure == "imbalance" else 1)


def test_integer_indexes_are_ids():
    expected = compute_expected(A, B)
    assert tc.information_imbalance(pd.DataFrame(A), pd.DataFrame(B).iloc[ORDER]) == expected
    assert (
        tc.information_imbalance(
            make_features(A, ORDER.astype(str)), pd.DataFrame(B, ORDER).sort_index().rename_axis("id")
        )
        == expected
    )
    series = pd.Series(B[:, 0], IDS).iloc[ORDER]
    assert tc.information_imbalance(make_features(A), series) == compute_expected(A, B[:, :1])


@given(st.integers(4, 70), st.integers(1, 6), st.floats(0, 1), st.integers(0, 999), st.booleans())
def test_tied_distance_matrix_matches_definition(count, level_count, fraction, seed, has_queries):
    rng = np.random.RandomState(seed)
    a, b = rng.randint(0, level_count, (count, 2)), rng.randint(0, 5, (count, 2))
    options = {"k": 1 + int(fraction**3 * (count - 3)), "queries": [0, 2] if has_queries else None}
    ratings = tc.DistanceMatrix(pdist(a, "cityblock") - 2)  # noise can make estimated distances negative
    actual = tc.information_imbalance(ratings, tc.DistanceMatrix(pdist(b, "cityblock")), **options)
    assert actual == compute_expected(a, b, metric="cityblock", **options)


def test_rsa_of_tied_ratings_matches_scipy():
    ratings = pdist(B).round() + 1
    matrix = tc.DistanceMatrix(squareform(ratings) + np.eye(60))  # on a scale that starts at 1
    assert compare_pair(A, matrix, "rsa") == pytest.approx(spearmanr(pdist(A), ratings).statistic)


def test_intrinsic_dimension_accepts_distances_with_duplicates():
    distances, expected = pdist(np.vstack([A, A[:9]])), pytest.approx(tc.intrinsic_dimension(A))
    assert tc.intrinsic_dimension(tc.DistanceMatrix(distances)) == expected
    assert tc.intrinsic_dimension(tc.DistanceMatrix(distances**2, squared=True)) == expected


def test_in_common_keeps_each_type():
    spaces = {"a": pd.DataFrame(A, IDS).iloc[ORDER[:50]], "b": tc.DistanceMatrix(RDM, IDS), "c": make_features(A[:40])}
    shared, rows = tc.in_common(spaces), [row for row in ORDER[:50] if row < 40]
    assert [type(space) for space in shared.values()] == [pd.DataFrame, tc.DistanceMatrix, tc.Features]
    assert tc.information_imbalance(shared["a"], shared["b"]) == compute_expected(A[rows], B[rows])
    with pytest.raises(tc.TexcoreError, match="no ids for plain"):
        tc.in_common(spaces | {"plain": A})


@pytest.mark.parametrize(
    "matrix",
    [
        RDM,
        np.triu(RDM),
        RDM + np.diag([np.nan] * 60),
        np.corrcoef(B),
        1 - np.corrcoef(B),
        pd.DataFrame(RDM, IDS, IDS).iloc[ORDER],
        pdist(B),
    ],
    ids=["square", "triangle", "NaN diagonal", "similarities", "rounded diagonal", "frame", "condensed"],
)
def test_bare_pairwise_matrix_is_rejected(matrix):
    with pytest.raises(tc.TexcoreError, match="DistanceMatrix"):
        compare_pair(A, matrix, "rsa")


def test_square_features_are_accepted():
    square = np.random.RandomState(0).normal(size=(60, 60))
    assert tc.information_imbalance(square, make_features(RDM)) == compute_expected(square, RDM)


@pytest.mark.parametrize(
    ("matrix", "ids", "message"),
    [
        (B, None, r"shape \(n, n\).*got \(60, 6\)"),
        (RDM, IDS[1:], "60 rows; got 59"),
        (RDM, ["x"] * 60, "duplicate ids: x"),
        ([[0, 1, 2], [1, 0, 3], [2, 4, 0]], "abc", r"symmetric.*\(b, c\)"),
        ([1, np.nan, 3], "abc", r"NaN or infinity for \(a, c\)"),
        (np.corrcoef(B), None, "must hold dissimilarities"),
        (pd.DataFrame(RDM, IDS, IDS).reset_index(names="file"), None, "other values in file"),
    ],
)
def test_invalid_distance_matrix_is_rejected(matrix, ids, message):
    with pytest.raises(tc.TexcoreError, match=message):
        tc.DistanceMatrix(matrix, ids)


def test_negative_distances_are_not_squared():
    with pytest.raises(tc.TexcoreError, match=r"at least 0 for CKA.*squared=True"):
        compare_pair(A, tc.DistanceMatrix(pdist(B) - 2), "cka")


def test_correlation_distance_matches_scipy():
    a = A + 50 * np.arange(60)[:, None]
    assert tc.information_imbalance(a, B, 2, distance="correlation") == compute_expected(
        a, B, k=2, metric="correlation"
    )
    matrix = tc.DistanceMatrix(pdist(a, "correlation"), squared=True)
    for measure in ("cka", "rsa", "mutual-knn"):
        assert compare_pair(a, matrix, measure, distance="correlation") == pytest.approx(1)
    tied = tc.information_imbalance(np.vstack([A, A, A]), np.vstack([B, B[ORDER], -B]), distance="correlation")
    affine = np.vstack([A + 900, 3 * A + 700, A / 7 - 80])
    assert tc.information_imbalance(affine, np.vstack([B, B[ORDER], -B]), distance="correlation") == pytest.approx(tied)
    with pytest.raises(tc.TexcoreError, match=r"constant, so correlation distance is undefined: 60"):
        tc.intrinsic_dimension(np.vstack([A, np.full(12, 0.1)]), distance="correlation")


@pytest.mark.parametrize("symmetric", [False, True])
def test_columns_may_repeat_the_row_names(symmetric):
    rows, columns = {"0": A, "1": A[:, :2]}, {"1": B, "0": B[:, :1], "2": A}
    frames = {name: pd.DataFrame(values, IDS).iloc[ORDER] for name, values in columns.items()}
    features = {name: make_features(values) for name, values in rows.items()}
    matrix = tc.imbalance_matrix(features, 2, columns=frames, symmetric=symmetric)
    assert (list(matrix.index), list(matrix.columns)) == (list(rows), list(columns))
    for (row, column), value in matrix.stack().items():
        forward, backward = compute_expected(rows[row], columns[column], k=2).expected
        assert value == pytest.approx((forward + backward) / 2 if symmetric else forward)


def compute_u_statistic(a, b):
    """Compute HSIC from its definition, as a mean over ordered quadruples of distinct points."""
    first, second = a @ a.T, b @ b.T
    i, j, q, r = np.array(list(permutations(range(len(a)), 4))).T
    return np.mean(first[i, j] * (second[i, j] + second[q, r] - 2 * second[i, q]))


@given(st.integers(4, 9), st.integers(2, 12), st.integers(0, 999))
def test_cka_matches_the_u_statistic(count, width, seed):
    a, b = make_correlated_spaces(count, width, seed=seed)
    expected = compute_u_statistic(a, b) / np.sqrt(compute_u_statistic(a, a) * compute_u_statistic(b, b))
    assert compare_pair(a + 5, b, "cka") == pytest.approx(expected, abs=1e-7)


def test_cka_of_independent_wide_arrays_is_near_zero():
    assert abs(compare_pair(*np.random.RandomState(0).normal(size=(2, 200, 2048)), "cka")) < 0.03


def test_undefined_cka_is_nan():
    assert np.isnan([compare_pair(A[:3], B[:3], "cka"), compare_pair(np.eye(60), B, "cka")]).all()
