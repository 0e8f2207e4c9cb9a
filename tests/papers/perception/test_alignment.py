"""The perception paper's Table 2."""

from itertools import combinations

import pandas as pd
import pytest

from texcore.papers.perception.alignment import load_human_scores, recompute_table2
from texcore.psychophysics import correlations


def test_recomputed_table_2_matches_the_paper():
    table = recompute_table2().set_index("model")
    assert table["r"].tolist() == pytest.approx([0.6648, 0.9559, 0.9631, 0.9363, 0.974], abs=5e-4)
    assert table["p"][:4].round(3).tolist() == [0.150, 0.003, 0.002, 0.006]
    assert table["mantel_p"].iloc[-1] == 6 / 24  # six of the 24 permutations fix V&C


def test_imbalances_equal_to_the_human_scores_have_the_minimum_mantel_p():
    scores = load_human_scores()
    rows = [(first, second, scores.at[first, second]) for first, second in combinations(sorted(scores), 2)]
    imbalances = pd.DataFrame(rows, columns=["first", "second", "imbalance"]).assign(model="")
    assert correlations(imbalances, scores)[["r", "mantel_p"]].to_numpy().tolist() == [pytest.approx([1, 1 / 24])]
