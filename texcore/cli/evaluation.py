"""``texcore evaluate``."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Option

import texcore as tc
from texcore.cli import options
from texcore.data import list_leaked_images
from texcore.errors import format_count, format_truncated_list
from texcore.output_directory import replace_outputs
from texcore.status import Status

app = typer.Typer()


@app.command("evaluate")
def evaluate_models(
    data: options.Data,
    models: Annotated[list[str], Option("--model", help=f"{options.MODEL_HELP} Repeatable.")],
    output: options.OutputDirectory,
    preprocess: options.Preprocess = "native",
    pooling: options.Pooling = "default",
    weights: options.Weights = "pretrained",
    precision: options.Precision = "float32",
    seed: Annotated[int, Option(help="The seed of the cross-validation folds.")] = 0,
    group_by: options.GroupBy = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    split_column: options.SplitColumn = None,
    intensity_range: options.IntensityRange = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    skip_unreadable: options.SkipUnreadable = False,
) -> None:
    """Compare models under the survey's protocol: 1-NN, LDA and a linear SVM on frozen features."""
    options.use_scheduler(scheduler)
    dataset = tc.load_dataset(
        data,
        seed=seed,
        group_by=group_by,
        file_column=file_column,
        label_column=label_column,
        group_column=group_column,
        split_column=split_column,
        intensity_range=options.parse_intensity_range(intensity_range),
    )
    specs = options.create_model_specs(models, pooling=pooling, weights=weights, precision=precision)
    grid = tc.Grid([dataset], specs, preprocess=preprocess, device=device, skip_unreadable=skip_unreadable)
    inputs = options.list_inputs(data, dataset)
    with replace_outputs(output, "evaluate", inputs=inputs, names=["leaked_images.csv"]) as staging_directory:
        if not skip_unreadable:  # otherwise the images are known only after the extraction
            options.print_split_summary(dataset)
        study = tc.compare_models(grid)
        if skip_unreadable:
            dataset = options.drop_images(dataset, {id_: reason for (_, id_), reason in grid.skipped.items()})
            options.print_split_summary(dataset)
        _print_accuracies(study.summary)
        _check_measurements_kept(study.summary, output)
        tables = {
            "results": study.by_classifier,
            "summary": study.summary,
            "splits": study.by_split(),
            "predictions": study.by_image(),
            "paired_tests": study.paired_tests(),
            "skipped": grid.skipped_table(),
            "leaked_images": list_leaked_images(dataset),
        }
        options.write_tables(tables, staging_directory)
    if grid.skipped:
        typer.echo(f"Left out {format_count(len(grid.skipped), 'unreadable image')}, listed in skipped.csv")
    if leaked_count := len(tables["leaked_images"]):
        typer.echo(f"Left {format_count(leaked_count, 'test image')} out of the score, listed in leaked_images.csv")
    typer.echo(f"Tables: {output}")
    if not study.predictions:
        raise typer.Exit(2)


def _print_accuracies(summary: pd.DataFrame) -> None:
    for row in summary.itertuples():
        if row.status == Status.NOT_RUN:
            typer.echo(f"{row.model} on {row.dataset}: {row.status}: {row.reason}")
        else:
            typer.echo(
                f"{row.model} on {row.dataset}: {row.accuracy:.1%} (95% interval {row.low:.1%} to {row.high:.1%}); "
                f"1-NN {row.knn:.1%}, LDA {row.lda:.1%}, SVM {row.svm:.1%}"
            )


def _check_measurements_kept(summary: pd.DataFrame, directory: Path) -> None:
    """Raise ``TexcoreError`` if ``summary`` would replace an earlier measurement in ``directory`` with "not run"."""
    if not (directory / "summary.csv").is_file():
        return
    earlier = pd.read_csv(directory / "summary.csv", dtype=str, keep_default_na=False)
    measured = earlier.loc[earlier["status"] == Status.MEASURED, "model"]
    not_run = summary.loc[summary["status"] == Status.NOT_RUN, "model"]
    lost = measured if len(not_run) == len(summary) else measured[measured.isin(not_run)]
    if len(lost):
        raise tc.TexcoreError(
            f"{directory} is kept as it was: it has measurements of {format_truncated_list(lost)}, which did not run "
            "this time. Choose another --output."
        )
