"""Simulated observers, for planning a study. Every result is labelled as simulated."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from texcore.errors import TexcoreError


def _sample_counts(means: np.ndarray, shape: tuple[int, ...], trials: int, spread: float, seed: int) -> np.ndarray:
    """Return (*shape, conditions) counts. Each observer's accuracy is beta-distributed around ``means``."""
    if not (spread**2 < means * (1 - means)).all():
        raise TexcoreError(f"Each accuracy p must satisfy spread² < p (1 − p); got {means} and spread={spread}.")
    if min(*shape, trials) < 1:
        raise TexcoreError(f"participants, trials and studies must be at least 1; got {min(*shape, trials)}.")
    rng, concentration = np.random.RandomState(seed), means * (1 - means) / max(spread, 1e-6) ** 2 - 1
    return rng.binomial(trials, rng.beta(means * concentration, (1 - means) * concentration, (*shape, len(means))))


def simulate(
    conditions: pd.DataFrame, participants: int, *, trials: int = 117, spread: float = 0.05, seed: int = 0
) -> pd.DataFrame:
    """Simulate a table of trials for :func:`analyze`.

    Parameters
    ----------
    conditions : DataFrame
        One row per condition, with the population's mean ``accuracy``.
    participants : int
        The number of simulated participants.
    trials : int, default 117
        Per participant and condition.
    spread : float, default 0.05
        The standard deviation of the true accuracy between participants, drawn independently for each condition.
    seed : int, default 0

    Returns
    -------
    DataFrame
        One row per trial: the other columns of ``conditions``, ``participant``, ``correct``, and ``origin``, which is
        "simulated".

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore.psychophysics import simulate
    >>> conditions = pd.DataFrame({"odd": ["a", "b"], "reference": ["b", "a"], "accuracy": [0.5, 0.8]})
    >>> simulate(conditions, 4, trials=10).shape
    (80, 5)
    """
    correct_counts = _sample_counts(conditions["accuracy"].to_numpy(), (participants,), trials, spread, seed)
    participant, condition, trial = np.indices((*correct_counts.shape, trials)).reshape(3, -1)
    table = conditions.drop(columns="accuracy").iloc[condition].reset_index(drop=True)
    names = np.array([f"simulated-{index + 1:03}" for index in range(participants)])
    correct = (trial < correct_counts[participant, condition]).astype(float)
    return table.assign(participant=names[participant], correct=correct, origin="simulated")


def power(
    accuracies: tuple[float, float],
    participants: Sequence[int],
    *,
    trials: int = 117,
    spread: float = 0.05,
    alpha: float = 0.05,
    studies: int = 2000,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate, by simulation, the power of a paired t-test between two conditions.

    Parameters
    ----------
    accuracies : pair of float
        The population's mean accuracy in each condition.
    participants : sequence of int
        The sample sizes to evaluate, each at least 2.
    trials : int, default 117
        Per participant and condition.
    spread : float, default 0.05
        The standard deviation of the true accuracy between participants, drawn independently for each condition.
    alpha : float, default 0.05
        The two-sided significance level.
    studies : int, default 2000
        The number of simulated studies per sample size.
    seed : int, default 0

    Returns
    -------
    DataFrame
        One row per sample size: the accuracies ``first`` and ``second``, ``participants``, ``power``, and ``origin``,
        which is "simulated".

    Examples
    --------
    >>> from texcore.psychophysics import power
    >>> power((0.40, 0.45), participants=[10, 40])["power"].round(1).tolist()
    [0.3, 0.9]
    """
    if min(participants) < 2:
        raise TexcoreError(f"participants must each be at least 2 for a paired test; got {min(participants)}.")
    rows = []
    for count in participants:
        correct_counts = _sample_counts(np.array(accuracies), (studies, count), trials, spread, seed)
        differences = correct_counts[..., 0] - correct_counts[..., 1]
        threshold = stats.t.ppf(1 - alpha / 2, count - 1) * differences.std(axis=1, ddof=1) / np.sqrt(count)
        rows.append((*accuracies, count, np.mean(np.abs(differences.mean(axis=1)) > threshold), "simulated"))
    return pd.DataFrame(rows, columns=["first", "second", "participants", "power", "origin"])
