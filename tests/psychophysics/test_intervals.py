"""The pooled accuracy, the mean over participants, their intervals, and the noise ceiling."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from texcore.errors import TexcoreError
from texcore.psychophysics import analyze, wallis_analysis
from texcore.psychophysics.intervals import compute_mean_intervals

STUDY_COUNT = 4000
#: Each population's sampler of true accuracies, and its mean.
POPULATIONS = {
    "symmetric": (lambda rng, shape: rng.beta(14, 6, shape), 0.7),
    "near ceiling": (lambda rng, shape: rng.beta(1.7, 0.3, shape), 0.85),
    "near chance": (lambda rng, shape: 1 / 3 + 2 / 3 * rng.beta(0.5, 4.5, shape), 0.4),
    "some guessers": (lambda rng, shape: np.where(rng.rand(*shape) < 0.15, 1 / 3, 0.92), 0.15 / 3 + 0.85 * 0.92),
}


def expand_counts(correct_counts, trial_counts):
    rows = [
        (index, trial < k)
        for index, (k, n) in enumerate(zip(correct_counts, trial_counts, strict=True))
        for trial in range(n)
    ]
    return pd.DataFrame(rows, columns=["participant", "correct"]).assign(kind="a")


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("participant_count", [3, 5, 10, 40])
@pytest.mark.parametrize("design", ["3 to 1000", "two with 1000, others 5", "two with 400, others 40"])
def test_mean_interval_covers_93_percent_with_unequal_trial_counts(population, participant_count, design):
    rng, shape = np.random.RandomState(0), (STUDY_COUNT, participant_count)
    is_frequent = np.broadcast_to(np.arange(participant_count) < 2, shape)
    trial_counts = {
        "3 to 1000": np.exp(rng.uniform(np.log(3), np.log(1000), shape)).astype(int),
        "two with 1000, others 5": np.where(is_frequent, 1000, 5),
        "two with 400, others 40": np.where(is_frequent, 400, 40),
    }[design]
    sample_accuracies, true_mean = POPULATIONS[population]
    correct_counts = rng.binomial(trial_counts, sample_accuracies(rng, shape))
    counts = pd.DataFrame({"n_correct": correct_counts.ravel(), "n_trials": trial_counts.ravel()})
    counts["condition"] = counts.index // participant_count
    low, high = compute_mean_intervals(counts, confidence=0.95, chance=1 / 3)
    assert np.mean((low <= true_mean) & (true_mean <= high)) >= 0.93
    t_widths = 2 * stats.t.ppf(0.975, participant_count - 1) * stats.sem(correct_counts / trial_counts, axis=1)
    assert np.mean(high - low) < (1.15 if participant_count == 40 else 1.75) * np.mean(t_widths)


def test_wallis_pooled_and_mean_accuracies_differ(real_data, monkeypatch):
    monkeypatch.setenv("TEXCORE_DATA", str(real_data))
    analysis, _ = wallis_analysis()
    row = analysis.accuracy.set_index(list(analysis.by)).loc["conv1", "Parafoveal"]
    assert (row["accuracy"], row["mean_accuracy"]) == pytest.approx((0.752, 0.696), abs=0.0005)
    assert row["mean_low"] < 0.696 < row["mean_high"]


@pytest.mark.parametrize("correct_count", [0, 7, 10])
def test_equal_accuracies_still_give_intervals(correct_count):
    row = analyze(expand_counts([correct_count] * 4, [10] * 4), ["kind"]).accuracy.iloc[0]
    test = stats.binomtest(4 * correct_count, 40)
    assert (row["low"], row["high"]) == pytest.approx(test.proportion_ci(method="wilson"))
    assert 0 <= row["mean_low"] <= test.proportion_ci().low < test.proportion_ci().high <= row["mean_high"] <= 1


def test_one_participant_gives_no_interval():
    row = analyze(expand_counts([5], [5]), ["kind"]).accuracy.iloc[0]
    assert row[["accuracy", "mean_accuracy"]].tolist() == [1, 1]
    assert row[["low", "high", "mean_low", "mean_high"]].isna().all()


def test_pooled_interval_of_many_participants_matches_scipy_bootstrap():
    rng = np.random.RandomState(0)
    trial_counts = rng.randint(1, 30, 800)
    correct_counts = rng.binomial(trial_counts, rng.beta(3, 2, 800))
    row = analyze(expand_counts(correct_counts, trial_counts), ["kind"]).accuracy.iloc[0]
    bootstrap = stats.bootstrap(
        (correct_counts, trial_counts),
        lambda correct, total, axis: correct.sum(axis) / total.sum(axis),
        paired=True,
        n_resamples=3000,
        method="percentile",
        random_state=0,
    )
    assert (row["low"], row["high"]) == pytest.approx(bootstrap.confidence_interval, abs=0.0015)


def test_noise_ceiling_matches_pairwise_correlations_with_missing_cells():
    rng = np.random.RandomState(0)
    trials = pd.DataFrame({"participant": rng.randint(12, size=150), "kind": rng.randint(9, size=150)})
    trials["correct"] = rng.rand(150) < trials["kind"] / 9
    scores = trials.pivot_table("correct", "participant", "kind")
    lower = [scores.loc[name].corr(scores.drop(index=name).mean()) for name in scores.index]
    upper = scores.corrwith(scores.mean(), axis=1)
    ceiling = analyze(trials, ["kind"]).noise_ceiling.iloc[0].tolist()
    assert ceiling == pytest.approx([np.mean(lower), upper.mean(), 12, 9])


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"kind": ["a", None]}, "kind must have a value"), ({"correct": [1, 2]}, "correct must be 1, 0 or missing")],
)
def test_analyze_refuses_rows_that_it_would_drop_or_miscount(columns, message):
    with pytest.raises(TexcoreError, match=message):
        analyze(expand_counts([1], [2]).assign(**columns), ["kind"])


def test_analysis_without_kept_trials_is_empty():
    analysis = analyze(expand_counts([1, 2], [4, 4]), ["kind"], min_accuracy=0.9)
    assert analysis.accuracy.empty
    assert analysis.exclusions["n_trials"].tolist() == [4, 4]
