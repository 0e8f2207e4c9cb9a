"""Correlates the imbalances between texture sets with participants' accuracy in discriminating those sets."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats


def pair_scores(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Average the accuracy of each pair of sets over its two directions.

    Parameters
    ----------
    accuracy : DataFrame
        The columns ``odd``, ``reference`` and ``accuracy``, as in ``Analysis.accuracy``.

    Returns
    -------
    (sets, sets) DataFrame
        Symmetric, with NaN for a pair that lacks a direction.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore.psychophysics import pair_scores
    >>> accuracy = pd.DataFrame({"odd": ["a", "b"], "reference": ["b", "a"], "accuracy": [0.5, 1.0]})
    >>> float(pair_scores(accuracy).at["a", "b"])
    0.75
    """
    table = accuracy.pivot_table("accuracy", "odd", "reference")
    return (table + table.T) / 2


def with_scores(imbalances: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Join each pair of sets with its human score, and drop the pairs that have a set outside ``scores``.

    Parameters
    ----------
    imbalances : DataFrame
        One row per pair, with set names in ``first`` and ``second``.
    scores : (sets, sets) DataFrame
        From :func:`pair_scores`, with the same set names.

    Returns
    -------
    DataFrame
        The columns of ``imbalances``, and ``human``.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore.psychophysics import with_scores
    >>> sets = ["a", "b", "c"]
    >>> scores = pd.DataFrame([[0, 0.4, 0.6], [0.4, 0, 0.9], [0.6, 0.9, 0]], sets, sets)
    >>> imbalances = pd.DataFrame({"model": "m", "first": list("aab"), "second": list("bcc"), "imbalance": [1, 3, 6]})
    >>> with_scores(imbalances, scores)["human"].tolist()
    [0.4, 0.6, 0.9]
    """
    scored = imbalances[imbalances[["first", "second"]].isin(list(scores.index)).all(axis=1)]
    return scored.assign(human=[scores.at[row.first, row.second] for row in scored.itertuples()])


def correlations(imbalances: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Correlate each model's imbalances with the human scores.

    The parametric ``p`` assumes independent pairs, but pairs share sets. The exact Mantel test permutes the sets in
    every possible way, and ``mantel_p`` is the fraction that correlates at least as highly: for four sets, at
    least 1 / 24.

    Parameters
    ----------
    imbalances : DataFrame
        The columns ``model``, ``first``, ``second`` and ``imbalance``.
    scores : (sets, sets) DataFrame
        From :func:`pair_scores`, with the same set names.

    Returns
    -------
    DataFrame
        ``model``, ``pairs``, Pearson's ``r``, ``p``, ``mantel_p`` and ``relabellings``. A model with fewer than three
        pairs or a constant imbalance has no row.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore.psychophysics import correlations
    >>> sets = ["a", "b", "c"]
    >>> scores = pd.DataFrame([[0, 0.4, 0.6], [0.4, 0, 0.9], [0.6, 0.9, 0]], sets, sets)
    >>> imbalances = pd.DataFrame({"model": "m", "first": list("aab"), "second": list("bcc"), "imbalance": [1, 3, 6]})
    >>> correlations(imbalances, scores)[["model", "r", "mantel_p"]].round(2)
      model    r  mantel_p
    0     m  1.0      0.17
    """
    rows = []
    for model, pairs in with_scores(imbalances, scores).groupby("model", sort=False):
        if len(pairs) < 3 or pairs["imbalance"].nunique() < 2:
            continue
        pair_names = pairs[["first", "second"]].to_numpy()
        codes, sets = pd.factorize(pair_names.ravel())
        permuted_r = [
            np.corrcoef(pairs["imbalance"], scores.loc[order, order].to_numpy()[codes[::2], codes[1::2]])[0, 1]
            for order in map(list, permutations(sets))
        ]
        r, p = stats.pearsonr(pairs["imbalance"], pairs["human"])
        rows.append((model, len(pairs), r, p, np.mean(np.array(permuted_r) >= r - 1e-12), len(permuted_r)))
    return pd.DataFrame(rows, columns=["model", "pairs", "r", "p", "mantel_p", "relabellings"])
