import numpy as np
import pandas as pd
import pytest

from tests.support.triplets import simulate_triplet_set
from texcore.papers.claims import Verdict, evaluate_claims
from texcore.papers.perception import benchmark
from texcore.papers.perception.config import PerceptionConfig
from texcore.psychophysics.benchmark import Alignment, Evaluation
from texcore.psychophysics.triplet_predictors import AXIS_WEIGHTS, Method
from texcore.psychophysics.triplets import VOTES, HeldOut

HOLDS, FAILS, INCONCLUSIVE = Verdict.HOLDS, Verdict.FAILS, Verdict.INCONCLUSIVE


def simulate_alignment(vits, cnns, *, dataset="victor-lab-all", axes=0.6, vit_observers="ABCDEF"):
    """Each number is a predictor's agreement. The ViTs have theirs with ``vit_observers``, and otherwise 0.6."""
    rng = np.random.RandomState(0)
    triplets = simulate_triplet_set(rng.normal(size=(60, 2)), 1500, observers="ABCDEF")
    evaluation = Evaluation(triplets, HeldOut.TRIPLETS, triplets.split_triplets(0))
    counts, is_included = triplets.table[VOTES].sum(axis=1), triplets.table["observer"].isin(list(vit_observers))
    for family, agreements in (("vit", [np.where(is_included, value, 0.6) for value in vits]), ("cnn", cnns)):
        for index, agreement in enumerate(agreements):
            evaluation.add_hits(f"{family} {index}", Method.FROZEN, rng.binomial(counts, agreement), family=family)
    evaluation.add_hits(AXIS_WEIGHTS, Method.BASELINE, rng.binomial(counts, axes))
    return Alignment({(dataset, HeldOut.TRIPLETS): evaluation})


def get_verdicts(result):
    return evaluate_claims(benchmark.BENCHMARK_CLAIMS, result, demo=False).set_index("id")["verdict"]


@pytest.mark.parametrize(
    ("vits", "cnns", "expected"),
    [
        ([0.7, 0.71, 0.72], [0.6, 0.61, 0.62], HOLDS),
        ([0.6, 0.61, 0.62], [0.7, 0.71, 0.72], FAILS),
        ([0.7, 0.71, 0.72], [0.6, 0.61, 0.75], INCONCLUSIVE),  # the means differ, but so do the models
        ([0.7, 0.71, 0.72], [0.6], INCONCLUSIVE),
        ([0.7, 0.71, 0.72], [], Verdict.NOT_RUN),
    ],
)
@pytest.mark.parametrize(
    ("dataset", "claim"), [("victor-lab", "vits-predict-trials"), ("material-triplets", "vits-predict-materials")]
)
def test_family_verdict_follows_the_interval(vits, cnns, expected, dataset, claim):
    assert get_verdicts(simulate_alignment(vits, cnns, dataset=dataset))[claim] == expected


def test_lead_with_one_observer_is_inconclusive():
    result = simulate_alignment([0.9] * 3, [0.6] * 3, vit_observers="A")
    (row,) = benchmark.compare_families(result).itertuples()
    assert row.difference == pytest.approx(0.05, abs=0.01)
    assert row.observer_low < 0 < row.low
    assert get_verdicts(result)["vits-predict-trials"] == INCONCLUSIVE


@pytest.mark.parametrize(("axes", "expected"), [(0.6, HOLDS), (0.7, INCONCLUSIVE), (0.8, FAILS)])
def test_coordinate_verdict_follows_the_interval(axes, expected):
    assert get_verdicts(simulate_alignment([0.7], [0.7], axes=axes))["networks-beat-coordinates"] == expected


def test_each_measured_evaluation_has_its_own_agreement_table():
    columns = ["dataset", "held_out", "model", "agreement"]
    rows = [
        ("woods", "triplets", "first", 0.7),
        ("woods", "triplets", "second", 0.8),
        ("woods", "stimuli", "first", 0.6),
        ("metals", "triplets", "first", np.nan),
    ]
    unset = dict.fromkeys(["low", "high", "observer_low", "observer_high", "majority"], np.nan)
    summary = pd.DataFrame(rows, columns=columns).assign(method="frozen", layer="", **unset)
    tables = benchmark.format_agreement_tables(summary)
    assert [table["agreement"].to_dict() for table in tables.values()] == [
        {("first", "frozen"): "70.0", ("second", "frozen"): "80.0"},
        {("first", "frozen"): "60.0"},
    ]
    first_caption, second_caption = tables
    assert "in woods, with triplets held out" in first_caption
    assert "in woods, with stimuli held out" in second_caption


def test_benchmark_without_data_is_not_run():
    result = benchmark.run_benchmark(PerceptionConfig())
    assert set(get_verdicts(result)) == {Verdict.NOT_RUN}
    assert benchmark.format_family_findings(benchmark.compare_families(result)) == []
    assert benchmark.format_linear_map_findings(result) == []


def test_jobs_count_images_that_are_not_downloaded():
    config = PerceptionConfig(alignment_data=["victor-lab-all", "material-triplets"], draws=3, download=True)
    download, extraction = benchmark.list_benchmark_jobs(config)
    assert download.judgements == config.alignment_data
    assert list(map(len, extraction.datasets)) == [435, 100]
    assert {model.layers for model in extraction.list_configs()} == {"all"}
