"""The survey's tables and summaries, formatted for display."""

import pandas as pd

from texcore.data import dataset_title
from texcore.errors import format_truncated_list
from texcore.papers.survey.accuracy import format_dataset_list, pivot_datasets, rank_models, select_additional_cells
from texcore.papers.survey.scores import combine_differences
from texcore.papers.survey.throughput import CARD_PEAK_TFLOPS
from texcore.plots.summaries import format_not_run
from texcore.plots.tables import pivot_by_model
from texcore.published import published_table
from texcore.status import Status


def _format_means(means: pd.Series, deviations: pd.Series) -> list[str | None]:
    """Format each pair as "mean ± deviation". A missing mean gives None, which ``pivot_by_model`` fills."""
    return [
        None if pd.isna(mean) else f"{mean:.1f}" if pd.isna(deviation) else f"{mean:.1f} ± {deviation:.1f}"
        for mean, deviation in zip(means, deviations, strict=True)
    ]


def format_accuracy_table(table: pd.DataFrame) -> pd.DataFrame:
    """Format the requested models and data sets of ``join_published_accuracy``, as "mean ± classifiers' deviation"."""
    keys = table[["model", "dataset"]]
    rows = table[keys.isin(keys[table["requested"]].to_dict("list")).all(axis=1)]
    texts = {name: _format_means(rows[name], rows[f"{name}_std"]) for name in ("measured", "published")}
    grid = pivot_by_model(rows.assign(dataset=rows["dataset"].map(dataset_title), **texts), ["dataset"], list(texts))
    return grid.loc[:, ~grid.isin(["–"]).all()]


def format_full_table(joined: pd.DataFrame, number: int) -> tuple[str, pd.DataFrame]:
    """Return a caption, and every row of Table ``number`` ranked together with the other models in ``joined``.

    The rank is by the average over the table's data sets on which those models ran, or over all if there are none.
    """
    name = f"survey_table{number}"
    published, additional = published_table(name), select_additional_cells(joined, name)
    datasets = published["dataset"].unique()
    ranked_datasets = [dataset for dataset in datasets if dataset in set(additional["dataset"])] or list(datasets)
    ranking = rank_models(name, additional, ranked_datasets)
    cells = [
        published.assign(text=_format_means(published["accuracy"], published["std"])),
        additional.assign(text=_format_means(additional["measured"], additional["measured_std"])),
    ]
    grid = pivot_datasets(pd.concat([rows[["model", "dataset", "text"]].astype(object) for rows in cells]), "text")
    grid.loc[additional["model"].unique()] = grid.loc[additional["model"].unique()].fillna(Status.NOT_RUN.value)
    table = ranking[["rank", "basis"]].join(grid.fillna("–").rename(columns=dataset_title))
    table["average"] = ranking["average"].map("{:.1f}".format, na_action="ignore")
    caption = f"Table {number} in full, ranked by the average over {format_dataset_list(ranked_datasets)}"
    return caption, table.rename_axis(None)


def format_rank_findings(joined: pd.DataFrame, number: int) -> list[str]:
    """Give each model that is not in Table ``number`` its rank among the published rows, on the sets that it ran on."""
    name = f"survey_table{number}"
    additional = select_additional_cells(joined, name)
    sentences = []
    for model, cells in additional.groupby("model", sort=False):
        ranking = rank_models(name, cells, cells["dataset"]).dropna()
        average = combine_differences(cells[["measured", "low", "high"]])
        sentences.append(
            f"On {format_dataset_list(cells['dataset'])}, {model} measures {average.points:.1f}% (95% interval "
            f"{average.low:.1f} to {average.high:.1f}). Of the {len(ranking) - 1} published rows, "
            f"{ranking.at[model, 'rank'] - 1} would rank above it."
        )
    if joined["measured"].notna().any() and additional.empty and joined["difference"].isna().all():
        datasets = format_dataset_list(published_table(name)["dataset"].unique(), "or")
        sentences.append(f"No model of this run is ranked here: that needs the whole of {datasets}.")
    return sentences


def format_cost_table(table: pd.DataFrame) -> pd.DataFrame:
    """Format Table 1, from ``join_published_costs``."""
    headers = {
        "size": ("input", "pixels"),
        "features": ("features", "measured"),
        "published_features": ("features", "published"),
        "gmacs": ("multiply-adds (billions)", "measured"),
        "gmacs_without_attention": ("multiply-adds (billions)", "less attention"),
        "published_gflops": ("multiply-adds (billions)", "published"),
        "parameters_m": ("parameters (millions)", "measured"),
        "published_parameters_m": ("parameters (millions)", "published"),
        "counts_head": ("parameters (millions)", "head counted"),
        "disagrees": ("disagrees", ""),
    }
    table = table.assign(counts_head=table["counts_head"].map({True: "yes", False: ""}))
    cells = table.set_index("model").rename_axis(None)[list(headers)].astype({"published_features": "Int64"})
    cells = cells.astype(object).map(lambda cell: f"{cell:.1f}" if isinstance(cell, float) else cell, "ignore")
    return cells.set_axis(pd.MultiIndex.from_tuples(list(headers.values())), axis=1)


def format_throughput_table(timings: pd.DataFrame) -> pd.DataFrame:
    """Format Table 4 in images per second, from ``join_published_throughput``."""
    cells = timings.assign(
        batch="batch " + timings["batch_size"].astype(str),
        measured=_format_means(timings["images_per_second"], timings["std"]),
        published=timings["published"].map("{:.1f}".format, na_action="ignore"),
    )
    return pivot_by_model(cells, ["device", "batch"], ["measured", "published"])


def format_published_throughput_table(table: pd.DataFrame) -> pd.DataFrame:
    """Format Table 4 as published, with a flag on each cell that exceeds the GPU's peak throughput."""
    texts = [f"{row.images_per_second:.1f}{' ⚑' if row.exceeds_peak else ''}" for row in table.itertuples()]
    cells = table.assign(batch="batch " + table["batch_size"].astype(str), text=texts)
    return pivot_by_model(cells, ["device", "batch"], ["text"]).droplevel(-1, axis=1)


def format_accuracy_findings(table: pd.DataFrame) -> list[str]:
    """Name the best model on each data set, and what did not run, from ``join_published_accuracy``."""
    sentences = []
    for dataset, rows in table.dropna(subset="measured").groupby("dataset", sort=False):
        best = rows.loc[rows["measured"].idxmax()]
        sentences.append(
            f"On {dataset_title(dataset)}, the highest measured accuracy is that of {best['model']}: "
            f"{best['measured']:.1f}% (95% interval {best['low']:.1f} to {best['high']:.1f})."
        )
    return sentences + format_not_run(table)


def format_replication_findings(table: pd.DataFrame) -> list[str]:
    """State the largest gap between a measured and a published cell, from ``join_published_accuracy``."""
    gaps = table["difference"].dropna().abs()
    if gaps.empty:
        return []
    row = table.loc[gaps.idxmax()]
    cell = f"{row['model']} on {dataset_title(row['dataset'])}"
    figures = (
        f"{row['measured']:.1f}% (95% interval {row['low']:.1f} to {row['high']:.1f}), published {row['published']:.1f}"
    )
    if len(gaps) == 1:
        return [f"One published cell was rerun, {cell}: {figures}."]
    count = f"{len(gaps)} rerun cells are within {gaps.max():.2f} points of the survey's"
    return [f"{count}. The furthest is {cell}: {figures}."]


def format_lead_findings(tests: pd.DataFrame) -> list[str]:
    """State the largest difference from the baseline on each data set, from ``Study.paired_tests``."""
    sentences = []
    for row in tests.loc[tests.groupby("dataset", sort=False)["difference"].idxmax()].itertuples():
        outcome = "significant" if row.p_holm < 0.05 else "not significant"
        sentences.append(
            f"On {dataset_title(row.dataset)}, the best alternative to {row.baseline} is {row.model}: "
            f"{100 * row.difference:+.1f} points (95% interval {100 * row.low:+.1f} to {100 * row.high:+.1f}), "
            f"{outcome} after Holm's adjustment."
        )
    return sentences


def format_cost_findings(table1: pd.DataFrame) -> list[str]:
    """Name the rows of ``join_published_costs`` that disagree, apart from those that only count a head."""
    sentences = []
    for label, mask in (
        ("Rows of Table 1 that disagree with the architecture", table1["disagrees"] != ""),
        ("Rows that count a classification head, which is not treated as an error", table1["counts_head"]),
    ):
        sentences.append(f"{label}: {format_truncated_list(table1.loc[mask, 'model'], 12) or 'none'}.")
    return sentences


def format_peak_findings(table4: pd.DataFrame) -> list[str]:
    """Count the flagged cells of ``check_published_throughput``."""
    return [
        f"As published, {table4['exceeds_peak'].sum()} of Table 4's {table4['implied_tflops'].count()} GPU timings "
        f"imply more arithmetic than the card's peak of {CARD_PEAK_TFLOPS:.1f} TFLOP/s, up to "
        f"{table4['implied_tflops'].max():.0f}."
    ]
