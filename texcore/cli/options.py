"""Options and output functions that the commands share."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Argument, Option

from texcore.data import Dataset, format_split_summary
from texcore.errors import TexcoreError
from texcore.features.descriptors import DESCRIPTORS
from texcore.files import write_csv
from texcore.workers import SCHEDULER

MODEL_HELP = "A name from `texcore models`, a timm name, a Hugging Face id or a saved model's directory."
Data = Annotated[
    str,
    Argument(help="A name from `texcore data list`, a directory with one subdirectory per class, or a label table."),
]
GroupBy = Annotated[
    str | None,
    Option(
        help="What identifies a specimen: none, a directory level, a table's column or a regular expression on ids."
    ),
]
FileColumn = Annotated[str | None, Option(metavar="COL", help="A label table's column of paths. Default: file.")]
LabelColumn = Annotated[str | None, Option(metavar="COL", help="A label table's column of classes. Default: label.")]
GroupColumn = Annotated[str | None, Option(metavar="COL", help="A label table's column of groups. Default: group.")]
SplitColumn = Annotated[str | None, Option(metavar="COL", help="A label table's column of splits. Default: split.")]
IntensityRange = Annotated[
    str | None,
    Option(metavar="LOW:HIGH", help="The values of black and white in 16-bit and float images. Default: measured."),
]
OutputDirectory = Annotated[Path, Option("-o", "--output", file_okay=False, help="The directory for the results.")]
Preprocess = Annotated[
    str, Option(help="native (the checkpoint's own), native-draft, paper (the survey's), paper-own-norm or batik.")
]
Pooling = Annotated[
    str, Option(help="default, radam, vortex or both; for layers, mean, class-token, flatten or flatten-compact.")
]
Weights = Annotated[str, Option(help="pretrained, random, or a checkpoint file for a timm architecture.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
BatchSize = Annotated[int | None, Option(help="The number of images per batch.")]
Precision = Annotated[str, Option(help="float32; int8 for a ViT on an x86 processor; float16 on a GPU.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
SkipUnreadable = Annotated[bool, Option("--skip-unreadable", help="Skip unreadable images, and list them.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeatable.")]


def create_command_group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def use_scheduler(address: str | None) -> None:
    """Set the scheduler in the environment, so that notebook kernels inherit it."""
    if address:
        os.environ[SCHEDULER] = address


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    return dict(setting.partition("=")[::2] for setting in settings or ())


def parse_intensity_range(value: str | None) -> tuple[float, float] | None:
    """Parse two numbers that a colon, a comma or a space separates."""
    if value is None:
        return None
    with suppress(ValueError):
        low, high = map(float, re.split(r"\s*[:,\s]\s*", value.strip()))
        if -math.inf < low < high < math.inf:
            return low, high
    raise TexcoreError(f"--intensity-range must be LOW:HIGH with LOW below HIGH, such as 0:4095; got {value!r}.")


def create_model_specs(models: Iterable[str], **settings: str) -> list[dict[str, str]]:
    """Apply ``settings`` to the networks among ``models``, but not to the descriptors."""
    return [{"model": model} | ({} if model.lower() in DESCRIPTORS else settings) for model in models]


def check_output_outside(output: Path, data: str) -> None:
    """Refuse an ``output`` inside the directory ``data``. A label table lists its images, so none can join it."""
    root = Path(data).expanduser()
    if root.is_dir() and output.resolve().is_relative_to(root.resolve()):
        raise TexcoreError(f"--output must be outside {data}, or its images would join the data set; got {output}.")


def list_inputs(data: str, dataset: Dataset) -> list[Path]:
    """Return the files that a command reads: ``data``, which may be a label table, and the images."""
    return [Path(data).expanduser(), *dataset.paths]


def drop_images(dataset: Dataset, reasons: Mapping[str, str]) -> Dataset:
    """Return ``dataset`` without the ids in ``reasons``, which its summary then lists as left out."""
    if not reasons:
        return dataset
    subset = dataset.select(id_ for id_ in dataset.ids if id_ not in reasons)
    return replace(subset, ignored={**dataset.ignored, **reasons})


def print_split_summary(dataset: Dataset) -> None:
    try:
        typer.echo(format_split_summary(dataset))
    except TexcoreError as error:
        raise TexcoreError(f"{dataset.name}: {error}") from error


def format_reading_notes(dataset: Dataset) -> list[str]:
    """Return what a command that makes no split says of its data: the paths without images, and the intensity range."""
    notes = [f"Left out {name}: {reason}" for name, reason in dataset.ignored.items()]
    if summary := dataset.intensity.format_summary():
        notes.append(f"{dataset.name}: {summary}.")
    return notes


def write_tables(tables: Mapping[str, pd.DataFrame], directory: Path) -> None:
    for name, table in tables.items():
        write_csv(table, directory / f"{name}.csv")


def print_skipped(skipped: Mapping[str, str], *, to_stderr: bool = False) -> None:
    for image_id, reason in skipped.items():
        typer.echo(f"Left out {image_id}: {reason}", err=to_stderr)


def print_table(table: pd.DataFrame) -> None:
    rows = [list(table.columns), *(list(map(str, row)) for row in table.itertuples(index=False))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
