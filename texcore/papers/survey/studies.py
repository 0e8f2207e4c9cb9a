"""The jobs of the survey's four notebooks, and the panels of its Figure 4."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from texcore.classify import Grid
from texcore.data import DataSource, dataset_title
from texcore.data.leakage import format_split_summary
from texcore.errors import format_count
from texcore.features.cost import count_architecture_costs
from texcore.papers.claims import Basis
from texcore.papers.jobs import DownloadJob, ExtractionJob, list_views
from texcore.papers.survey.accuracy import format_dataset_list, join_published_accuracy, select_additional_cells
from texcore.papers.survey.config import SurveyConfig
from texcore.papers.survey.efficiency import compute_measured_tradeoff, compute_published_tradeoff
from texcore.papers.survey.normalisation import list_variants
from texcore.published import published_table


class RobustnessJobs(NamedTuple):
    suites: ExtractionJob[DataSource]
    photographs: ExtractionJob[DataSource]
    controlled: ExtractionJob[DataSource]


class AccuracyJobs(NamedTuple):
    models: ExtractionJob[DataSource]
    poolings: ExtractionJob[DataSource]
    normalisation: ExtractionJob[DataSource]


class EfficiencyJobs(NamedTuple):
    models: ExtractionJob[DataSource]
    suites: ExtractionJob[DataSource]


def list_robustness_jobs(config: SurveyConfig) -> RobustnessJobs:
    views = list_views(config.changes)
    return RobustnessJobs(
        ExtractionJob(config.suites, config.models, config.preprocess),
        ExtractionJob(config.photographs, config.models, config.preprocess),
        ExtractionJob(config.controlled, config.models, config.preprocess, config.controlled_per_class, views),
    )


def list_accuracy_jobs(config: SurveyConfig) -> AccuracyJobs:
    variants = list_variants(config.normalisation_models, config.normalisation_variants)
    return AccuracyJobs(
        ExtractionJob(config.datasets, config.models, config.preprocess, config.per_class),
        ExtractionJob(config.pooling_datasets, config.poolings, config.preprocess, config.per_class),
        ExtractionJob(config.normalisation_datasets, variants, per_class=config.per_class),
    )


def list_efficiency_jobs(config: SurveyConfig) -> EfficiencyJobs:
    return EfficiencyJobs(list_accuracy_jobs(config).models, list_robustness_jobs(config).suites)


def list_attention_jobs(config: SurveyConfig) -> tuple[DownloadJob]:
    return (DownloadJob([config.dataset], config.attention_models),)


def format_data_summaries(grid: Grid) -> list[str]:
    """Return a line for each available data set, on what was read and how it is split."""
    return [format_split_summary(dataset) for dataset in grid.available]


def format_sample_sizes(grids: Iterable[Grid]) -> str:
    """Return the number of images in each available data set of ``grids``, for a figure's caption."""
    sizes = {dataset.name: format_count(len(dataset), "image") for grid in grids for dataset in grid.available}
    return ", ".join(size if len(sizes) == 1 else f"{size} in {dataset_title(name)}" for name, size in sizes.items())


def compute_tradeoffs(grid: Grid, summary: pd.DataFrame, suite_summary: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the points of Figure 4 by panel title.

    ``summary`` has the accuracies of ``grid``, and ``suite_summary`` those of its models on Table 2's suites. A model
    that is not the survey's joins a table's panel if it ran on all its data sets. If it ran on only some, a further
    panel averages the published rows over the same ones.
    """
    measured_names = {name for table in (summary, suite_summary) for name in table.dropna(subset="accuracy")["model"]}
    costs = count_architecture_costs(config for config in grid.configs if config.name in measured_names)
    panels, subset_panels = {}, {}
    for number, accuracies in ((2, suite_summary), (3, summary)):
        table = f"survey_table{number}"
        networks = join_published_accuracy(accuracies[accuracies["model"].isin(costs["model"])], table)
        additional = select_additional_cells(networks, table)
        panels[f"Published: Table {number}'s average"] = compute_published_tradeoff(table, additional, costs)
        datasets = additional["dataset"].unique()
        if 0 < len(datasets) < published_table(table)["dataset"].nunique():
            title = f"Published: Table {number} on {format_dataset_list(datasets)}"
            subset_panels[title] = compute_published_tradeoff(table, additional, costs, datasets)
    panels = {
        f"{title}, with measured models" if (points["basis"] == Basis.MEASURED).any() else title: points
        for title, points in (panels | subset_panels).items()
    }
    datasets = summary.dropna(subset="accuracy")["dataset"].unique()
    panels[f"Measured: {format_dataset_list(datasets)}"] = compute_measured_tradeoff(summary, costs)
    return {f"({letter}) {title}": points for letter, (title, points) in zip("abcde", panels.items(), strict=False)}
