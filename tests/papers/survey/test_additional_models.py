"""A model that is not the survey's, among the published ones; and a run's coverage of the survey."""

import numpy as np
import pandas as pd
import pytest

import texcore as tc
from tests.support.survey_summaries import create_summary
from texcore.classify import Study
from texcore.features import ExtractionConfig
from texcore.papers.survey import coverage, studies, tables
from texcore.papers.survey.accuracy import index_predictions, join_published_accuracy

CUSTOM_MODEL = ExtractionConfig("test_resnet", "paper", name="own")
RESNET = ExtractionConfig("ResNet50", "paper")
TABLE3_DATASETS = ["outex13", "outex14", "dtd", "fmd", "kth-tips2-b"]


def join_cells(*cells, number=3):
    return join_published_accuracy(create_summary(*cells), f"survey_table{number}")


@pytest.mark.parametrize(
    ("number", "datasets", "accuracy", "expected"),
    [
        (3, TABLE3_DATASETS, 0.845, ["BEiTv2-B/16", "own", "ViT-B/16-DINO"]),  # the abstract's 85.7 and 84.1
        (3, ["fmd"], 0.9, ["BEiTv2-B/16", "Swin-B", "own", "Fractal Pooling"]),
        (2, ["outex10", "outex11", "outex12"], 0.985, ["BEiT-B/16", "own", "ViT-B/16 IN-21k"]),
    ],
)
def test_own_model_is_ranked_on_the_sets_that_it_ran_on(number, datasets, accuracy, expected):
    joined = join_cells(*((CUSTOM_MODEL, dataset, accuracy) for dataset in datasets), number=number)
    _, table = tables.format_full_table(joined, number)
    assert table.index[: len(expected)].tolist() == expected
    assert table.index[table["basis"] == "measured"].tolist() == ["own"]
    assert table.at["own", "rank"] == expected.index("own") + 1
    (sentence,) = tables.format_rank_findings(joined, number)
    assert f" {expected.index('own')} would rank above it" in sentence


def test_full_table_keeps_published_figures_and_marks_gaps():
    caption, table = tables.format_full_table(join_cells((CUSTOM_MODEL, "fmd", 0.9), (RESNET, "fmd", 0.5)), 3)
    assert caption.endswith("average over FMD")
    assert table.loc["own", ["FMD", "DTD", "average"]].tolist() == ["90.0 ± 1.0", "not run", "90.0"]
    assert table.loc["ResNet50", ["basis", "FMD"]].tolist() == ["published", "81.8 ± 3.9"]
    assert table.loc["Multilevel Pooling", ["rank", "average"]].isna().all()
    assert len(table) == 33


def test_a_subset_of_a_benchmark_is_not_ranked():
    joined = join_cells((CUSTOM_MODEL, "fmd (100 of 1000 images)", 0.9))
    assert set(tables.format_full_table(joined, 3)[1]["basis"]) == {"published"}
    assert tables.format_rank_findings(joined, 3)[0].startswith("No model of this run is ranked")


def test_figure4_has_published_costs_and_the_own_models_measured_ones():
    summary = create_summary((CUSTOM_MODEL, "fmd", 0.99), (ExtractionConfig("lbp"), "fmd", 0.4))
    suites = create_summary(*((CUSTOM_MODEL, f"outex{number}", 0.9) for number in (10, 11, 12)))
    panels = studies.compute_tradeoffs(tc.Grid([], [CUSTOM_MODEL, "lbp"]), summary, suites)
    assert list(panels) == [
        "(a) Published: Table 2's average, with measured models",
        "(b) Published: Table 3's average",
        "(c) Published: Table 3 on FMD, with measured models",
        "(d) Measured: FMD",
    ]
    table2, table3, subset, measured = (points.set_index("model") for points in panels.values())
    assert table2.loc["own", ["accuracy", "basis"]].tolist() == [90, "measured"]
    assert table3.loc["SigLIP2", ["gmacs", "parameters_m", "features"]].tolist() == [35, 428, 1152]
    assert table3.at["Swin-B", "accuracy"] == pytest.approx(np.mean([89.8, 68.6, 78.6, 90.5, 88.4]))
    assert not {"MobileViT-S", "own", "lbp"} & set(table3.index)
    assert subset.at["ResNet50", "accuracy"] == 81.8
    assert subset.index[subset["front_gmacs"]].tolist() == measured.index.tolist() == ["own"]


def test_accuracy_coverage_is_counted_against_the_paper():
    joined = join_cells((RESNET, "fmd", 0.8), (RESNET, "dtd", 0.7), (CUSTOM_MODEL, "kth-tips2-b", 0.9))
    cells, checkpoints, datasets = coverage.count_accuracy_coverage(joined, 3, "datasets")
    assert (cells.covered_count, cells.total_count) == (2, 27 * 5)
    assert (checkpoints.covered, len(checkpoints.missing), checkpoints.stand_ins) == (["ResNet50"], 26, [])
    assert "an entry in `models`" in checkpoints.reason
    assert datasets.missing == ["Outex13", "Outex14", "KTH-TIPS2-b"]


def test_stand_ins_do_not_count_as_coverage():
    joined = join_cells((RESNET, "demo", 0.8), (CUSTOM_MODEL, "demo", 0.9), number=2)
    cells, checkpoints, datasets = coverage.count_accuracy_coverage(joined, 2, "suites")
    assert (cells.covered_count, cells.total_count) == (0, 23 * 3)
    assert (checkpoints.covered_count, checkpoints.stand_ins) == (0, ["own"])
    assert checkpoints.reason == "None of the table's data sets was measured."
    assert (datasets.covered_count, datasets.stand_ins) == (0, ["demo"])


def test_an_architecture_counts_as_timed_only_at_every_batch_size():
    costs = pd.DataFrame({"survey_row": ["ResNet50"], "status": "measured"})
    timings = pd.DataFrame({"survey_row": ["ResNet50"] * 3 + ["Swin-B"], "batch_size": [1, 8, 16, 1], "device": "cpu"})
    timings = pd.concat([timings.assign(images_per_second=1.0), timings.assign(device="cuda")])
    _, cpu, gpu = coverage.count_cost_coverage(costs, timings)
    assert (cpu.covered, cpu.total_count, gpu.covered_count) == (["ResNet50"], 19, 0)


def test_only_the_surveys_models_have_their_predictions_indexed():
    renamed = ExtractionConfig("ResNet50", "paper", name="baseline")
    summary = create_summary((renamed, "fmd", 0.8), (renamed, "dtd", np.nan), (CUSTOM_MODEL, "fmd", 0.9))
    study = Study(summary, pd.DataFrame(), {("fmd", "baseline"): "first", ("fmd", "own"): "second"})
    assert index_predictions(study) == {("fmd", "ResNet50"): "first"}


def test_figure4_has_only_published_points_if_no_data_set_is_available():
    grid = tc.Grid(["dtd"], [RESNET, CUSTOM_MODEL])
    summary = tc.compare_models(grid).summary
    panels = studies.compute_tradeoffs(grid, summary, summary[:0])
    assert [set(points["basis"]) for points in panels.values()] == [{"published"}, {"published"}, set()]
