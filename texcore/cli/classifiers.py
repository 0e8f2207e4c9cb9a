"""``texcore fit`` and ``texcore predict``."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
import typer
from typer import Argument, Option

import texcore as tc
from texcore.cli import options
from texcore.data.leakage import format_split_summary, get_estimate_splits
from texcore.data.loading import load_images
from texcore.errors import format_count
from texcore.files import is_stream, write_csv
from texcore.output_directory import check_output_file, replace_outputs
from texcore.runner.writing import render_figure, write_file

if TYPE_CHECKING:
    from texcore.classify.fitting import FitResult

app = typer.Typer()
_MODELS_HELP = f"{options.MODEL_HELP} Repeatable. Default: BEiTv2-B, DINOv2-B."
_REPORT_HELP = "Also write the held-out predictions, a confusion matrix and the worst errors to this directory."
_RANGE_HELP = "The values of black and white in 16-bit and float images. Default: those of training, or else measured."
_REPORT_NAMES = ("held_out.csv", "confusion.csv", "left_out.csv", "confusion.png", "errors.png")
#: The header that `predict` writes, with a classifier of any version.
_PREDICTIONS_HEADER = re.compile(
    rb"id,label,probability(,label_(\d+),probability_\2)*(,is_known,novelty,nearest_id)?\n"
)
_MAX_HEADER_BYTES = 1 << 20


@app.command("fit")
def fit_classifier(
    data: options.Data,
    output: Annotated[Path, Option("-o", "--output", dir_okay=False, help="The classifier file to write.")],
    models: Annotated[list[str] | None, Option("--model", help=_MODELS_HELP)] = None,
    report: Annotated[Path | None, Option(metavar="DIR", file_okay=False, help=_REPORT_HELP)] = None,
    weights: options.Weights = "pretrained",
    folds: Annotated[int, Option(min=2, help="The number of folds for the accuracy estimate.")] = 5,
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
    """Train a calibrated classifier, with its features and settings chosen by cross-validation."""
    from texcore.classify.classifier_file import is_classifier_file
    from texcore.classify.fitting import RECOMMENDED
    from texcore.plots.summaries import format_classifier_findings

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
    specs = options.create_model_specs(models or RECOMMENDED, weights=weights)
    to_stderr = is_stream(output)  # the output may be /dev/stdout

    def print_summary(images: tc.Dataset) -> None:
        typer.echo(format_split_summary(images, get_estimate_splits(images, folds, seed)[1]), err=to_stderr)

    with _open_report_directory(report, data, dataset) as staging_directory:
        check_output_file(output, inputs=options.list_inputs(data, dataset), is_replaceable=is_classifier_file)
        if not skip_unreadable:  # otherwise the images are known only after the extraction
            print_summary(dataset)
        classifier = tc.fit(dataset, specs, folds=folds, seed=seed, device=device, skip_unreadable=skip_unreadable)
        classifier.save(output)
        if skip_unreadable:
            print_summary(options.drop_images(dataset, classifier.about["skipped"]))
        omissions = classifier.about["skipped"] | dict(classifier.left_out.to_numpy().tolist())
        options.print_skipped(omissions, to_stderr=to_stderr)
        typer.echo("\n".join([*format_classifier_findings(classifier), f"Wrote {output}"]), err=to_stderr)
        if staging_directory:
            _write_report(classifier, dataset, omissions, staging_directory)
    if report:
        typer.echo(f"Report: {report}", err=to_stderr)


@contextmanager
def _open_report_directory(directory: Path | None, data: str, dataset: tc.Dataset) -> Iterator[Path | None]:
    """Yield the staging directory of ``--report``, or None without that option."""
    if directory is None:
        yield None
        return
    try:
        options.check_output_outside(directory, data)
    except tc.TexcoreError:
        message = f"--report must be outside {data}, or its figures would join the data set; got {directory}."
        raise tc.TexcoreError(message) from None
    inputs = options.list_inputs(data, dataset)
    with replace_outputs(directory, "fit", inputs=inputs, names=_REPORT_NAMES) as staging_directory:
        yield staging_directory


def _write_report(classifier: "FitResult", dataset: tc.Dataset, omissions: dict[str, str], directory: Path) -> None:
    from texcore import plots

    held_out = classifier.held_out
    tables = {
        "held_out": held_out,
        "confusion": held_out.groupby(["truth", "label"]).size().reset_index(name="images"),
        "left_out": pd.DataFrame(list(omissions.items()), columns=["id", "reason"]),
    }
    options.write_tables(tables, directory)
    write_file(directory / "confusion.png", render_figure(plots.plot_confusion_matrix(held_out)))
    write_file(directory / "errors.png", render_figure(plots.plot_errors(dataset, held_out, max_images=24)))


@app.command("predict")
def predict_classes(
    classifier: Annotated[Path, Argument(dir_okay=False, help="The file that `fit` wrote.")],
    images: Annotated[list[str], Argument(help="Image files, or directories to search recursively.")],
    output: Annotated[Path, Option("-o", "--output", dir_okay=False, help="The CSV file.")] = Path("predictions.csv"),
    top: Annotated[int, Option(min=1, help="The number of classes to list for each image.")] = 3,
    intensity_range: Annotated[str | None, Option(metavar="LOW:HIGH", help=_RANGE_HELP)] = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    skip_unreadable: options.SkipUnreadable = False,
) -> None:
    """Write each image's most probable classes, and whether it belongs to any class of the training set."""
    options.use_scheduler(scheduler)
    override, dataset = options.parse_intensity_range(intensity_range), load_images(images)
    check_output_file(output, inputs=[classifier, *images, *dataset.paths], is_replaceable=_is_predictions_table)
    model = tc.load_classifier(classifier)
    table = model.predict(dataset, top=top, device=device, skip_unreadable=skip_unreadable, intensity_range=override)
    write_csv(table, output)
    print_line = partial(typer.echo, err=is_stream(output))  # the output may be /dev/stdout
    options.print_skipped({**dataset.ignored, **table.attrs["skipped"]}, to_stderr=is_stream(output))
    if applied_range := table.attrs["intensity_range"]:
        origin = "as in training" if model.intensity_range else "from these images, since training had only 8-bit ones"
        low, high = applied_range
        print_line(f"Intensity range {low:.12g} to {high:.12g} ({'as set' if override else origin}).")
    print_line(f"Wrote {format_count(len(table), 'prediction')} to {output}")
    if model.detector is None:
        print_line(f"{classifier} has format 1. Fit it again to get is_known, novelty and nearest_id.")
    elif unknown_count := int((~table["is_known"]).sum()):
        print_line(f"is_known is false for {format_count(unknown_count, 'image')}, unlike any training class.")


def _is_predictions_table(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_PREDICTIONS_HEADER.fullmatch(file.readline(_MAX_HEADER_BYTES)))
