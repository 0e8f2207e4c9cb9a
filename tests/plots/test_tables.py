"""The cells of formatted tables."""

import pandas as pd

from texcore import plots


def test_percent_table_keeps_order_and_marks_missing_cells():
    rows = [("wood", "lbp", 0.8, 0.7, 0.9), ("wood", "gabor", None, None, None), ("fmd", "gabor", 0.5, 0.4, 0.6)]
    summary = pd.DataFrame(rows, columns=["dataset", "model", "accuracy", "low", "high"])
    assert plots.format_percent_table(summary, ["dataset"]).to_dict("split") == {
        "index": ["lbp", "gabor"],
        "columns": ["wood", "FMD"],
        "data": [["80.0 (70.0–90.0)", "not run"], ["not run", "50.0 (40.0–60.0)"]],
    }


def test_comparison_table_shows_signed_points():
    rows = [("fmd", "lbp", 0.8, 0.05, -0.01, 0.11, 0.1), ("fmd", "gabor", *[None] * 5)]
    tests = pd.DataFrame(rows, columns=["dataset", "model", "accuracy", "difference", "low", "high", "p"])
    table = plots.format_comparison_table(tests)
    assert table.iloc[0].tolist() == ["FMD", "lbp", "80.0", "+5.0 (-1.0 to +11.0)", 0.1]
    assert table.iloc[1, :4].tolist() == ["FMD", "gabor", "not run", "–"]


def test_curve_table_names_datasets_only_if_there_are_several():
    curves = pd.DataFrame({"dataset": ["wood", "wood", "fmd"], "level": [1, 2, 1], "accuracy": [0.9, 0.6, 0.5]})
    curves = curves.assign(model="lbp", change="scale")
    assert plots.format_curve_table(curves).to_dict("split") == {
        "index": ["wood: lbp", "FMD: lbp"],
        "columns": [("scale", 1), ("scale", 2)],
        "data": [["90.0", "60.0"], ["50.0", "not run"]],
    }
    assert plots.format_curve_table(curves[:2]).index.tolist() == ["lbp"]
    assert plots.format_curve_table(curves.assign(accuracy=None)).empty
