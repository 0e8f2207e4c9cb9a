"""How much of each of the survey's tables a run measured."""

from collections.abc import Iterable

import pandas as pd

from texcore.data import dataset_title
from texcore.features import ExtractionConfig
from texcore.published import published_table
from texcore.status import Coverage, Status

_ATTENTION_MODELS = ["ViT-B/16 IN-21k", "ViT-B/16-DINO"]


def count_accuracy_coverage(joined: pd.DataFrame, number: int, dataset_parameter: str) -> list[Coverage]:
    """Count the cells, checkpoints and data sets of Table ``number`` that ``join_published_accuracy`` has measured.

    Rows that the survey quotes from other papers do not count. Other models and data sets are listed as stand-ins only
    if none of the survey's cells ran.
    """
    part = f"Table {number}"
    expected = published_table(f"survey_table{number}").query("not quoted")
    measured = joined.dropna(subset="measured")
    cells = measured.merge(expected[["model", "dataset"]])
    named = cells if len(cells) else measured[~measured["dataset"].isin(expected["dataset"])]
    models = named["model"] if len(cells) else named.loc[~named["model"].isin(expected["model"]), "model"]
    titles = expected["dataset"].map(dataset_title), named["dataset"].map(dataset_title)
    model_reason = "Each needs its weights, and an entry in `models`. The `paper` profile lists them all."
    if not named["dataset"].isin(expected["dataset"]).any():
        model_reason = "None of the table's data sets was measured."
    dataset_reason = f"Each must be complete, and listed in `{dataset_parameter}`. `texcore data fetch NAME` gets one."
    return [
        Coverage(part, "cells", len(cells), len(expected), headline=True),
        Coverage.from_names(part, "checkpoints", expected["model"], models, reason=model_reason, headline=number == 3),
        Coverage.from_names(part, "data sets", *titles, reason=dataset_reason),
    ]


def count_cost_coverage(costs: pd.DataFrame, timings: pd.DataFrame) -> list[Coverage]:
    """Count Table 1's checkpoints in ``costs``, and Table 4's architectures in ``timings`` at all its batch sizes."""
    counted = costs.loc[costs["status"] == Status.MEASURED, "survey_row"]
    records = [Coverage.from_names("Table 1", "checkpoints", costs["survey_row"], counted)]
    table4 = published_table("survey_table4")
    cells = timings[timings["survey_row"].isin(table4["model"]) & timings["batch_size"].isin(table4["batch_size"])]
    cells = cells.dropna(subset="images_per_second")
    for name, rows in (("CPU", cells[cells["device"] == "cpu"]), ("GPU", cells[cells["device"] != "cpu"])):
        size_counts = rows.groupby("survey_row")["batch_size"].nunique()
        complete = size_counts.index[size_counts == table4["batch_size"].nunique()]
        reason = f"Each must be in `timed_models`, with `batch_sizes` 1, 8 and 16 and a {name} in `timed_devices`."
        unit = f"architectures timed on a {name}"
        records.append(Coverage.from_names("Table 4", unit, table4["model"], complete, reason=reason))
    return records


def count_attention_coverage(configs: Iterable[ExtractionConfig], measured_names: Iterable[str]) -> list[Coverage]:
    """Count Figure 5's checkpoints among the ``configs`` that have one of ``measured_names``."""
    rows = {config.name: config.survey_row or config.name for config in configs}
    reason = "Each needs its weights, and an entry in `attention_models`."
    models = [rows[name] for name in measured_names]
    return [Coverage.from_names("Figure 5", "checkpoints", _ATTENTION_MODELS, models, reason=reason)]
