"""``texcore models`` and ``texcore extract``."""

from functools import partial
from pathlib import Path
from typing import Annotated
from zipfile import BadZipFile, ZipFile

import typer
from typer import Option

import texcore as tc
from texcore.cli import options
from texcore.data.loading import load_dataset_or_images
from texcore.features.catalogue import PERCEPTION
from texcore.features.descriptors import DESCRIPTORS
from texcore.files import is_stream
from texcore.output_directory import check_output_file

app = typer.Typer()
_ARRAY_NAMES = ("format", "features", "ids", "labels", "about")


@app.command("models")
def list_models() -> None:
    """List the survey's checkpoints and the hand-engineered descriptors."""
    models = tc.catalogue()
    models["name"] += models.pop("imagenet_norm").map({True: "", False: " †"})
    options.print_table(models)
    typer.echo("\n† Not trained with ImageNet normalisation, which --preprocess paper applies to every model.")
    typer.echo(f"The perception paper's: {', '.join(PERCEPTION)}.")
    typer.echo(f"Hand-engineered: {', '.join(DESCRIPTORS)}.")
    typer.echo("Any other timm name, Hugging Face id or saved model's directory works too.")


@app.command("extract")
def extract_features(
    data: options.Data,
    model: Annotated[str, Option(help=options.MODEL_HELP)],
    output: Annotated[Path, Option("-o", "--output", dir_okay=False, help="The .npz file to write.")],
    preprocess: options.Preprocess = "native",
    pooling: options.Pooling = "default",
    weights: options.Weights = "pretrained",
    precision: options.Precision = "float32",
    layers: Annotated[list[str] | None, Option(help="all, or a layer's name; repeatable.")] = None,
    clip: Annotated[float | None, Option(help="With --layers, clamp each image to this quantile.")] = None,
    group_by: options.GroupBy = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    split_column: options.SplitColumn = None,
    intensity_range: options.IntensityRange = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = None,
    scheduler: options.Scheduler = None,
    skip_unreadable: options.SkipUnreadable = False,
) -> None:
    """Write one feature vector for each image, with its id and label."""
    options.use_scheduler(scheduler)
    dataset = load_dataset_or_images(
        data,
        group_by=group_by,
        file_column=file_column,
        label_column=label_column,
        group_column=group_column,
        split_column=split_column,
        intensity_range=options.parse_intensity_range(intensity_range),
    )
    check_output_file(output, inputs=options.list_inputs(data, dataset), is_replaceable=_is_feature_file)
    print_line = partial(typer.echo, err=is_stream(output))  # the output may be /dev/stdout
    if dataset.classes == [""]:
        print_line(f"The labels are empty, since {data} has no clear classes. `texcore data audit` gives the cause.")
    for note in options.format_reading_notes(dataset):
        print_line(note)
    result = tc.extract(
        dataset,
        model,
        preprocess=preprocess,
        pooling=pooling,
        weights=weights,
        precision=precision,
        layers=layers,
        clip=clip,
        device=device,
        batch_size=batch_size,
        skip_unreadable=skip_unreadable,
    )
    features = result.joined if isinstance(result, tc.Layers) else result
    features.save(output)
    options.print_skipped(features.skipped, to_stderr=is_stream(output))
    print_line(f"Wrote {features.shape[0]} images × {features.shape[1]} features to {output}")


def _is_feature_file(path: Path) -> bool:
    """Return whether ``path`` has exactly the arrays of a feature file, without reading them."""
    try:
        with ZipFile(path) as archive:
            return set(archive.namelist()) == {f"{name}.npy" for name in _ARRAY_NAMES}
    except BadZipFile:
        return False
