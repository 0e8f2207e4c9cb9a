"""The papers' numbers, as printed."""

from importlib.resources import files

import pandas as pd

from texcore.errors import check_choice

__all__ = ["published_table"]

TABLES = sorted(file.name.removesuffix(".csv") for file in files(__name__).iterdir() if file.name.endswith(".csv"))


def published_table(name: str) -> pd.DataFrame:
    """Load a table of published numbers.

    Parameters
    ----------
    name : str
        One of ``TABLES``:

        - ``survey_table1`` to ``survey_table4``: the survey's tables. Accuracies are percentages.
        - ``pooling_svm``: the SVM accuracies that the RADAM and VORTEX papers report.
        - ``perception_table1``, ``perception_table2``: the perception paper's tables.
        - ``perception_accuracy``, ``perception_imbalance``: values from that paper's analysis notebook.
        - ``batik_metrics``: the batik paper's test and validation metrics.

    Returns
    -------
    DataFrame
        The columns depend on the table. ``model`` is texcore's name for a row, and ``printed_name`` the paper's.
        ``quoted`` marks figures that the survey took from other papers.

    Examples
    --------
    >>> from texcore.published import published_table
    >>> table = published_table("survey_table3").set_index(["model", "dataset"])
    >>> float(table.at[("ResNet50", "fmd"), "accuracy"])
    81.8
    """
    check_choice("published table", name, TABLES)
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file)
