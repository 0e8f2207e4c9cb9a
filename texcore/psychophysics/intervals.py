"""Confidence intervals for a condition's accuracy, with participants as the sampling unit.

Each function takes ``counts``, with one row per participant and condition: ``n_correct``, ``n_trials``, and
``condition``, a sorted code from 0. It returns the lower and upper bounds of each condition, NaN for one participant.
"""

import numpy as np
import pandas as pd
from scipy import stats

_RESAMPLE_COUNT = 4000
#: For more participants, the linearized standard error is closer to the bootstrap's limit than 4,000 resamples are.
_MAX_RESAMPLED_PARTICIPANTS = 500
_CONDITION_BATCH_SIZE = 256
#: The weight, in participants, of the guesser whom the lower bound allows for.
_GUESSER_WEIGHT = 0.5


def compute_pooled_intervals(counts: pd.DataFrame, *, confidence: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return t intervals on the bootstrap standard error; percentile ones are too narrow for a dozen participants."""
    conditions, correct, total = (counts[name].to_numpy() for name in ("condition", "n_correct", "n_trials"))
    sizes, trial_counts = np.bincount(conditions), np.bincount(conditions, total)
    means = np.bincount(conditions, correct) / trial_counts
    errors = np.sqrt(np.bincount(conditions, (correct - means[conditions] * total) ** 2)) / trial_counts
    starts = sizes.cumsum() - sizes
    is_resampled = (sizes <= _MAX_RESAMPLED_PARTICIPANTS) & (errors > 1e-12)
    for size in np.unique(sizes[is_resampled]):
        weights = np.random.RandomState(seed).multinomial(size, np.full(size, 1 / size), _RESAMPLE_COUNT).astype(float)
        indices = np.flatnonzero(is_resampled & (sizes == size))
        for batch in np.array_split(indices, len(indices) // _CONDITION_BATCH_SIZE + 1):
            rows = starts[batch] + np.arange(size)[:, None]
            errors[batch] = np.std(weights @ correct[rows] / (weights @ total[rows]), axis=0)
    degrees = np.where(sizes > 1, sizes - 1, np.nan)
    half_widths = _get_t_quantiles(confidence, sizes) * errors * np.sqrt(sizes / degrees)
    # Equal accuracies do not imply zero uncertainty, so they get Wilson's interval.
    is_uniform = (errors < 1e-12) & (sizes > 1)
    shrinkage = stats.norm.ppf((1 + confidence) / 2) ** 2 / trial_counts
    centres = np.where(is_uniform, (means + shrinkage / 2) / (1 + shrinkage), means)
    wilson_half_widths = np.sqrt(shrinkage * means * (1 - means) + shrinkage**2 / 4) / (1 + shrinkage)
    half_widths = np.where(is_uniform, wilson_half_widths, half_widths)
    return np.clip(centres - half_widths, 0, means), np.clip(centres + half_widths, means, 1)


def compute_mean_intervals(counts: pd.DataFrame, *, confidence: float, chance: float) -> tuple[np.ndarray, np.ndarray]:
    """Return intervals for the mean of the participants' accuracies.

    They are Clopper-Pearson intervals on an effective number of trials, after Korn and Graubard (1998): the number
    whose binomial variance is the variance of the mean, at most what the trials themselves supply, and reduced by
    (z / t)² for the participants' degrees of freedom, but at least one per participant. A small sample often lacks the
    population's few guessers, so the variance for the lower bound includes a fraction of a participant at ``chance``.
    """
    conditions, total = counts["condition"].to_numpy(), counts["n_trials"].to_numpy()
    accuracies, sizes = counts["n_correct"].to_numpy() / total, np.bincount(conditions)
    means = np.bincount(conditions, accuracies) / sizes
    variances = np.bincount(conditions, (accuracies - means[conditions]) ** 2) / np.maximum(sizes - 1, 1)
    max_trial_counts = sizes.astype(float) ** 2 / np.bincount(conditions, 1 / total)
    correction = (stats.norm.ppf((1 + confidence) / 2) / _get_t_quantiles(confidence, sizes)) ** 2

    def count_effective_trials(variances: np.ndarray) -> np.ndarray:
        dispersions = variances / np.maximum(means * (1 - means), 1e-100)
        return np.asarray(np.maximum(correction / np.maximum(dispersions / sizes, 1 / max_trial_counts), sizes))

    guesser_variances = _GUESSER_WEIGHT * np.maximum(means - chance, 0) ** 2 / sizes
    low_counts, high_counts = count_effective_trials(variances + guesser_variances), count_effective_trials(variances)
    low = stats.beta.ppf((1 - confidence) / 2, means * low_counts, (1 - means) * low_counts + 1)
    high = stats.beta.ppf((1 + confidence) / 2, means * high_counts + 1, (1 - means) * high_counts)
    return np.where((means == 0) & (sizes > 1), 0, low), np.where((means == 1) & (sizes > 1), 1, high)


def _get_t_quantiles(confidence: float, sizes: np.ndarray) -> np.ndarray:
    distinct_sizes, indices = np.unique(sizes, return_inverse=True)
    return np.asarray(stats.t.ppf((1 + confidence) / 2, distinct_sizes - 1)[indices])
