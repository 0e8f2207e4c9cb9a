"""Accuracy and d′ by condition, with intervals that resample participants, and the noise ceiling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from texcore.errors import TexcoreError, check_choice
from texcore.psychophysics.exclusions import NO_RESPONSE, PRACTICE, get_exclusion_reasons
from texcore.psychophysics.file_trials import IS_SELECTED, NOT_SELECTED
from texcore.psychophysics.intervals import compute_mean_intervals, compute_pooled_intervals
from texcore.psychophysics.responses import CONDITION

CHANCE = {"oddity": 1 / 3, "2afc": 1 / 2}
MAX_CONDITION_COUNT = 200_000
_RESULT_COLUMNS = ["accuracy", "low", "high", "d_prime", "d_prime_low", "d_prime_high", "n_correct", "n_trials"]
_COUNT_COLUMNS = ["n_participants", "n_missing"]
_MEAN_COLUMNS = ["mean_accuracy", "mean_low", "mean_high"]


@dataclass(frozen=True)
class Analysis:
    """The tables of :func:`analyze`. Each has the column ``origin`` if any trial is simulated.

    Attributes
    ----------
    accuracy : DataFrame
        By condition: the pooled accuracy and its d′, the mean over participants, their intervals, and counts.
    participants : DataFrame
        Each participant's accuracy in each condition.
    exclusions : DataFrame
        Each ``participant`` and ``reason``, with the number of excluded trials.
    noise_ceiling : DataFrame
        The mean correlation, over conditions, of a participant with the others (``lower``) and with all (``upper``).
    trials : DataFrame
        Every trial, with any exclusion reason in ``excluded``.
    """

    by: tuple[str, ...]
    chance: float
    accuracy: pd.DataFrame
    participants: pd.DataFrame
    exclusions: pd.DataFrame
    noise_ceiling: pd.DataFrame
    trials: pd.DataFrame

    @property
    def kept(self) -> pd.DataFrame:
        """The trials that no rule excludes."""
        return self.trials[self.trials["excluded"] == ""]


def analyze(
    trials: pd.DataFrame,
    by: Sequence[str] = CONDITION,
    *,
    task: str = "oddity",
    keep_all: bool = False,
    min_accuracy: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Analysis:
    """Compute accuracy and d′ by condition, with confidence intervals, exclusions and the noise ceiling.

    Parameters
    ----------
    trials : DataFrame
        From :func:`read_trials` or :func:`simulate`: ``participant``, ``correct`` and the ``by`` columns.
    by : sequence of str, default ("odd", "reference")
        The columns that define a condition.
    task : {"oddity", "2afc"}, default "oddity"
        Determines d′ and the chance level. "oddity" has three alternatives.
    keep_all : bool, default False
        Disable the exclusion rules on sessions, timing and response patterns.
    min_accuracy : float, optional
        Exclude participants whose accuracy is lower.
    confidence : float, default 0.95
        The coverage of the intervals.
    seed : int, default 0
        Seeds the resampling of participants.

    Returns
    -------
    Analysis
        Its ``accuracy`` has one row per condition: the ``by`` columns, ``accuracy``, ``low``, ``high``, ``d_prime``,
        ``d_prime_low``, ``d_prime_high``, ``n_correct``, ``n_trials``, ``n_participants`` and ``n_missing``,
        in which every trial weighs the same; and ``mean_accuracy``, ``mean_low`` and ``mean_high``, in which every
        participant does.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore.psychophysics import analyze
    >>> trials = pd.DataFrame({"participant": list("aaab"), "viewing": "brief", "correct": [1, 1, 1, 0]})
    >>> analyze(trials, ["viewing"]).accuracy[["viewing", "accuracy", "mean_accuracy", "n_trials"]]
      viewing  accuracy  mean_accuracy  n_trials
    0   brief      0.75            0.5         4
    """
    check_choice("task", task, CHANCE)
    reserved = [*_RESULT_COLUMNS, *_COUNT_COLUMNS, *_MEAN_COLUMNS, "correct", "excluded", IS_SELECTED]
    by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if not by or {*by} & {*reserved}:
        raise TexcoreError(f"by must name at least one column, and none of {', '.join(reserved)}; got {by}.")
    if not 0 < confidence < 1:
        raise TexcoreError(f"confidence must be between 0 and 1; got {confidence}.")
    _check_trials(trials, by)
    reasons = get_exclusion_reasons(trials, keep_all=keep_all, min_accuracy=min_accuracy)
    if IS_SELECTED in trials:
        reasons = reasons.where(trials[IS_SELECTED] | (reasons == PRACTICE), NOT_SELECTED)
    trials = trials.assign(excluded=reasons)
    keys = list(dict.fromkeys([*by, "participant"]))
    participants, conditions = _count_by_participant(trials.loc[reasons == "", [*keys, "correct"]], by)
    accuracy = _summarize_conditions(participants, conditions, by, task=task, confidence=confidence, seed=seed)
    missing_counts = trials.loc[reasons == NO_RESPONSE, by].groupby(by, observed=True).size().rename("n_missing")
    accuracy["n_missing"] = accuracy[by].join(missing_counts, on=by)["n_missing"].fillna(0).astype(int)
    excluded = trials.loc[~reasons.isin(["", PRACTICE]), ["participant", "excluded"]]
    tables = [
        accuracy[[*by, *_RESULT_COLUMNS, *_COUNT_COLUMNS, *_MEAN_COLUMNS]],
        participants,
        excluded.groupby(["participant", excluded["excluded"].rename("reason")]).size().reset_index(name="n_trials"),
        _compute_noise_ceiling(participants, conditions),
    ]
    if "origin" in trials and (trials["origin"] == "simulated").any():
        tables = [table.assign(origin="simulated") for table in tables]
    return Analysis(tuple(by), CHANCE[task], tables[0], tables[1], tables[2], tables[3], trials)


def _check_trials(trials: pd.DataFrame, by: list[str]) -> None:
    """Refuse what ``groupby`` would drop or sum in silence."""
    for name in [*by, "participant", "correct"]:
        if name not in trials:
            check_choice("column", name, list(map(str, trials.columns)))
    scores = trials["correct"].dropna()
    if len(invalid := scores[~scores.isin([0, 1, False, True])]):
        raise TexcoreError(f"correct must be 1, 0 or missing; got {invalid.iloc[0]!r} in row {invalid.index[0]}.")
    for name in [*by, "participant"]:
        if len(rows := trials.index[trials[name].isna() & trials["correct"].notna()]):
            raise TexcoreError(f"{name} must have a value in every scored trial; got none in row {rows[0]}.")


def _count_by_participant(trials: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row for each condition and participant, in sorted order, and the code of each row's condition."""
    conditions = np.zeros(len(trials), np.int64)
    for name in by:
        conditions = _refine_codes(conditions, trials[name])
    if (condition_count := conditions.max(initial=-1) + 1) > MAX_CONDITION_COUNT:
        raise TexcoreError(
            f"by must give at most {MAX_CONDITION_COUNT:,} conditions; got {condition_count:,} for {by}."
        )
    cells = _refine_codes(conditions, trials["participant"])
    trial_counts = np.bincount(cells)
    correct_counts = np.bincount(cells, trials["correct"].to_numpy(float)).astype(int)
    rows = np.empty(len(trial_counts), np.int64)
    rows[cells] = np.arange(len(cells))
    keys = trials.drop(columns="correct").iloc[rows].reset_index(drop=True)
    counts = keys.assign(accuracy=correct_counts / trial_counts, n_correct=correct_counts, n_trials=trial_counts)
    return counts, conditions[rows]


def _refine_codes(codes: np.ndarray, values: pd.Series) -> np.ndarray:
    """Return the rank, from 0, of each pair of a code and a value."""
    value_codes, distinct_values = pd.factorize(values, sort=True)
    return np.asarray(np.unique(codes * len(distinct_values) + value_codes, return_inverse=True)[1])


def _summarize_conditions(
    participants: pd.DataFrame, conditions: np.ndarray, by: list[str], *, task: str, confidence: float, seed: int
) -> pd.DataFrame:
    counts = participants[["n_correct", "n_trials"]].assign(condition=conditions)
    sizes = np.bincount(conditions)
    table = participants[by].iloc[sizes.cumsum() - sizes].reset_index(drop=True)
    for name in ("n_correct", "n_trials"):
        table[name] = np.bincount(conditions, counts[name]).astype(int)
    table["n_participants"] = sizes
    table["accuracy"] = table["n_correct"] / table["n_trials"]
    table["low"], table["high"] = compute_pooled_intervals(counts, confidence=confidence, seed=seed)
    margin = 0.5 / table["n_trials"].to_numpy()
    for source, name in (("accuracy", "d_prime"), ("low", "d_prime_low"), ("high", "d_prime_high")):
        table[name] = d_prime(table[source].to_numpy().clip(margin, 1 - margin), task=task)
    table["mean_accuracy"] = np.bincount(conditions, participants["accuracy"]) / sizes
    table["mean_low"], table["mean_high"] = compute_mean_intervals(counts, confidence=confidence, chance=CHANCE[task])
    return table


def d_prime(accuracy: np.ndarray, *, task: str = "oddity") -> np.ndarray:
    """Convert accuracy to the sensitivity d′.

    The oddity observer chooses the item furthest from the other two. Its accuracy is a noncentral F probability
    (Frijters 1979; Macmillan and Creelman 2005, chapter 9).

    Parameters
    ----------
    accuracy : float or array
        Proportions correct, from 0 to 1.
    task : {"oddity", "2afc"}, default "oddity"

    Returns
    -------
    float or array
        The shape of ``accuracy``. For "oddity", 0 at or below chance.

    Examples
    --------
    >>> from texcore.psychophysics import d_prime
    >>> d_prime([0.3, 0.6]).round(1)
    array([0., 2.])
    """
    if task == "2afc":
        sensitivity: np.ndarray = np.sqrt(2) * stats.norm.ppf(accuracy)
    else:
        grid = np.linspace(1e-3, 12, 2401)
        sensitivity = np.interp(accuracy, stats.ncf.sf(3, 1, 1, 2 / 3 * grid**2), grid, left=0)
    return sensitivity


def _compute_noise_ceiling(participants: pd.DataFrame, conditions: np.ndarray) -> pd.DataFrame:
    """Return bounds on any model's correlation with one participant (Nili et al. 2014)."""
    id_codes, accuracies = pd.factorize(participants["participant"])[0], participants["accuracy"].to_numpy()
    sizes, sums = np.bincount(conditions), np.bincount(conditions, accuracies)
    is_shared = sizes[conditions] > 1
    shared_counts = np.bincount(id_codes, is_shared)
    is_used = shared_counts[id_codes] >= 3
    id_codes = pd.factorize(id_codes[is_used])[0]
    accuracies, conditions, is_shared = accuracies[is_used], conditions[is_used], is_shared[is_used]
    other_means = (sums[conditions] - accuracies) / np.maximum(sizes[conditions] - 1, 1)
    lower = _correlate_within(id_codes[is_shared], accuracies[is_shared], other_means[is_shared])
    upper = _correlate_within(id_codes, accuracies, (sums / sizes)[conditions])
    is_defined = ~np.isnan(lower)
    bounds = pd.DataFrame({"lower": lower[is_defined], "upper": upper[is_defined]})
    return pd.DataFrame([{**bounds.mean(), "n_participants": len(bounds), "n_conditions": len(sizes)}])


def _correlate_within(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Pearson's r within each group, or NaN where either variable is constant."""
    sizes = np.bincount(groups)
    first = first - (np.bincount(groups, first) / sizes)[groups]
    second = second - (np.bincount(groups, second) / sizes)[groups]
    norms = np.sqrt([np.bincount(groups, first**2), np.bincount(groups, second**2)])
    norms[norms < 1e-10] = np.nan
    return np.asarray(np.bincount(groups, first * second) / norms.prod(axis=0))
