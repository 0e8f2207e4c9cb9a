"""Model observers, which perform the odd-one-out trials from their features."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from texcore.errors import TexcoreError, format_truncated_list
from texcore.features import Features
from texcore.psychophysics.design import POSITIONS
from texcore.psychophysics.responses import CONDITION
from texcore.similarity.distances import MetricSpace


def observe(trials: pd.DataFrame, features: Features) -> pd.DataFrame:
    """Return a model's choice on each trial: the image outside the pair with the smallest cosine distance.

    Parameters
    ----------
    trials : DataFrame
        The columns ``left``, ``right`` and ``bottom`` hold ids of ``features``.
    features : Features

    Returns
    -------
    (trials, 3) DataFrame
        The probabilities of choosing ``left``, ``right`` and ``bottom``. Ties divide the probability equally.

    Examples
    --------
    >>> import numpy as np, pandas as pd, texcore as tc
    >>> from texcore.psychophysics import observe
    >>> ids = np.array(["a", "b", "c"])
    >>> features = tc.Features(np.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0]]), ids, ids)
    >>> trials = pd.DataFrame({"left": ["a", "c"], "right": ["b", "b"], "bottom": ["c", "a"]})
    >>> observe(trials, features).idxmax(axis=1).tolist()
    ['bottom', 'left']
    """
    if not set(POSITIONS) <= set(trials):
        raise TexcoreError("trials must have the columns left, right and bottom, which only texcore's database has.")
    image_ids = trials[list(POSITIONS)].to_numpy()
    rows = pd.Index(features.ids).get_indexer(image_ids.ravel()).reshape(-1, 3)
    if (rows < 0).any():
        raise TexcoreError(f"features lacks these image ids: {format_truncated_list(pd.unique(image_ids[rows < 0]))}.")
    space = MetricSpace(features.values, "cosine", "the features", features.ids)
    pair_distances = np.column_stack([space.compute_exact(rows[:, a], rows[:, b]) for a, b in ((1, 2), (0, 2), (0, 1))])
    nearest = pair_distances == pair_distances.min(axis=1, keepdims=True)
    return pd.DataFrame(nearest / nearest.sum(axis=1, keepdims=True), trials.index, list(POSITIONS))


def _get_choice_probabilities(choices: pd.DataFrame, positions: pd.Series) -> np.ndarray:
    """Return each trial's probability, in ``choices``, of its entry in ``positions``."""
    return np.asarray(choices.to_numpy()[np.arange(len(choices)), choices.columns.get_indexer(positions)])


def trial_alignment(trials: pd.DataFrame, layers: Mapping[str, Features]) -> pd.DataFrame:
    """Compare each layer's choices with the participants', trial by trial.

    Parameters
    ----------
    trials : DataFrame
        Trials from texcore's database, such as ``Analysis.kept``.
    layers : mapping of str to Features
        The features of the trials' images, by layer name.

    Returns
    -------
    DataFrame
        One row per ``layer``: its ``accuracy``; its ``agreement`` with the participants' choices; and ``kappa``, the
        agreement beyond what the two accuracies in each condition explain, averaged over participants, with the 95%
        interval ``low`` to ``high``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, texcore as tc
    >>> from texcore.psychophysics import trial_alignment
    >>> ids = np.array(["a", "b", "c"])
    >>> features = tc.Features(np.array([[1.0, 0.0], [1.0, 0.1], [0.0, 1.0]]), ids, ids)
    >>> trials = pd.DataFrame({"left": ["a", "c"], "right": ["b", "b"], "bottom": ["c", "a"]})
    >>> trials = trials.assign(participant="p", odd="x", reference="y", odd_position="left", correct=[0, 1])
    >>> alignment = trial_alignment(trials.assign(response=["bottom", "left"]), {"output": features})
    >>> alignment[["layer", "accuracy", "agreement", "kappa"]]
        layer  accuracy  agreement  kappa
    0  output       0.5        1.0    1.0
    """
    rows = []
    for name, features in layers.items():
        choices = observe(trials, features)
        table = trials.assign(model=_get_choice_probabilities(choices, trials["odd_position"]))
        table["same"] = _get_choice_probabilities(choices, trials["response"])
        rates = table.groupby(["participant", *CONDITION])[["model", "correct"]].transform("mean")
        table["expected"] = rates.prod(axis=1) + (1 - rates).prod(axis=1) / 2  # two errors agree half of the time
        means = table.groupby("participant")[["same", "expected"]].mean()
        kappa = ((means["same"] - means["expected"]) / (1 - means["expected"])).dropna()
        half_width = stats.t.ppf(0.975, len(kappa) - 1) * kappa.sem()
        mean = kappa.mean()
        rows.append((name, table["model"].mean(), table["same"].mean(), mean, mean - half_width, mean + half_width))
    return pd.DataFrame(rows, columns=["layer", "accuracy", "agreement", "kappa", "low", "high"])
