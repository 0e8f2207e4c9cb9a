import shutil

import pandas as pd
import pytest

import texcore as tc
from texcore.runner.diff import diff_runs


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (lambda table: table.assign(seconds="1")[::-1], []),
        (lambda table: table.assign(value="2.0000000001"), []),
        (lambda table: table.assign(value=["2", "3"]), ["[007] value: 2 -> 3"]),
        (lambda table: table.assign(value=["", "2"]), ["[NA] value: 2 -> empty"]),
        (lambda table: table[:1], ["row [007] is only in the first run"]),
        (lambda table: table.drop(columns="value"), ["column value is only in the first run"]),
    ],
)
def test_diff_reports_changed_cells_rows_and_columns(finished_run, tmp_path, edit, changes):
    run_copy, file = shutil.copytree(finished_run, tmp_path / "run_copy"), "tables/works/numbers.csv"
    edited = edit(pd.read_csv(run_copy / file, dtype=str, keep_default_na=False))
    edited.to_csv(run_copy / file, index=False)
    difference = diff_runs(finished_run, run_copy)
    assert difference.changes == [f"{file}: {change}" for change in changes]
    assert any("seconds:" in line for line in difference.timings) == (set(edited["seconds"]) == {"1"})


def test_diff_reports_missing_table_and_rejects_missing_manifest(finished_run, tmp_path):
    run_copy = shutil.copytree(finished_run, tmp_path / "run_copy")
    (run_copy / "tables/works/numbers.csv").unlink()
    assert "missing from" in diff_runs(finished_run, run_copy).changes[0]
    with pytest.raises(tc.TexcoreError, match="not a run"):
        diff_runs(finished_run, tmp_path)
