"""The survey's formatted tables and summaries."""

import numpy as np
import pandas as pd

from texcore.papers.survey import tables

ACCURACIES = pd.DataFrame(
    [
        ("a", "fmd", True, 80.0, 1.0, 82.5, 0.5, "measured", ""),
        ("a", "wood", True, 70.0, 2.0, None, None, "measured", ""),
        ("b", "fmd", True, None, None, 60.0, None, "not run", "no weights"),
        ("c", "fmd", False, None, None, 50.0, 1.5, "not run", "not in this profile"),
    ],
    columns=[
        "model",
        "dataset",
        "requested",
        "measured",
        "measured_std",
        "published",
        "published_std",
        "status",
        "reason",
    ],
).eval("low = measured - 5\nhigh = measured + 5\ndifference = measured - published")
TIMINGS = pd.DataFrame({"model": ["a", "b"], "device": "gpu", "batch_size": 8, "images_per_second": [10.04, 20.0]})


def test_accuracy_table_shows_requested_cells_without_empty_published_columns():
    assert tables.format_accuracy_table(ACCURACIES).to_dict("split") == {
        "index": ["a", "b"],
        "columns": [("FMD", "measured"), ("FMD", "published"), ("wood", "measured")],
        "data": [["80.0 ± 1.0", "82.5 ± 0.5", "70.0 ± 2.0"], ["not run", "60.0", "not run"]],
    }


def test_accuracy_findings_state_best_model_and_reasons():
    assert tables.format_accuracy_findings(ACCURACIES) == [
        "On FMD, the highest measured accuracy is that of a: 80.0% (95% interval 75.0 to 85.0).",
        "On wood, the highest measured accuracy is that of a: 70.0% (95% interval 65.0 to 75.0).",
        "Not run: no weights.",
    ]


def test_replication_findings_for_no_cell_one_cell_and_several():
    figures = "a on FMD: 80.0% (95% interval 75.0 to 85.0), published 82.5."
    assert tables.format_replication_findings(ACCURACIES[1:]) == []
    assert tables.format_replication_findings(ACCURACIES) == [f"One published cell was rerun, {figures}"]
    assert tables.format_replication_findings(ACCURACIES.fillna({"difference": 1})) == [
        f"4 rerun cells are within 2.50 points of the survey's. The furthest is {figures}"
    ]


def test_lead_findings_use_the_holm_column():
    tests = pd.DataFrame({"model": ["b", "c"], "difference": [-0.2, 0.05], "low": [-0.3, 0.01], "high": [-0.1, 0.09]})
    tests = tests.assign(dataset="fmd", baseline="a", p=[0.001, 0.04], p_holm=[0.002, 0.08])
    (sentence,) = tables.format_lead_findings(tests)
    assert "is c: +5.0 points (95% interval +1.0 to +9.0)" in sentence
    assert "not significant" in sentence
    assert tables.format_lead_findings(tests[:0]) == []


def test_cost_table_groups_measured_and_published_columns():
    row = {"model": "a", "size": 224, "features": 768, "published_features": 384.0, "disagrees": "features"}
    row |= {"counts_head": True}
    row |= {"gmacs": 17.56, "gmacs_without_attention": 16.84, "published_gflops": 16.9}
    cells = tables.format_cost_table(pd.DataFrame([row | {"parameters_m": 85.79, "published_parameters_m": 86.0}])).loc[
        "a"
    ]
    assert cells["features"].to_dict() == {"measured": 768, "published": 384}
    assert cells["multiply-adds (billions)"].to_dict() == {
        "measured": "17.6",
        "less attention": "16.8",
        "published": "16.9",
    }
    assert cells["parameters (millions)"].to_dict() == {"measured": "85.8", "published": "86.0", "head counted": "yes"}


def test_throughput_table_marks_missing_measurements_and_published_values():
    timings = TIMINGS.assign(images_per_second=[10.04, np.nan], std=[0.5, np.nan], published=[np.nan, 30.0])
    assert tables.format_throughput_table(timings).to_dict() == {
        ("gpu", "batch 8", "measured"): {"a": "10.0 ± 0.5", "b": "not run"},
        ("gpu", "batch 8", "published"): {"a": "–", "b": "30.0"},
    }


def test_published_throughput_table_flags_cells_above_peak():
    table = tables.format_published_throughput_table(TIMINGS.assign(exceeds_peak=[False, True]))
    assert table.to_dict() == {("gpu", "batch 8"): {"a": "10.0", "b": "20.0 ⚑"}}


def test_cost_findings_separate_errors_from_a_counted_head():
    table1 = pd.DataFrame({"model": ["a", "b"], "disagrees": ["", "features"], "counts_head": [True, False]})
    errors, heads = tables.format_cost_findings(table1)
    assert errors.endswith("disagree with the architecture: b.")
    assert heads.endswith("not treated as an error: a.")


def test_peak_findings_count_flagged_cells():
    table4 = pd.DataFrame({"exceeds_peak": [True, False, False], "implied_tflops": [120.4, 9.0, np.nan]})
    (sentence,) = tables.format_peak_findings(table4)
    assert "1 of Table 4's 2 GPU timings" in sentence
    assert sentence.endswith("11.3 TFLOP/s, up to 120.")
