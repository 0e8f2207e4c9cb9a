"""``texcore synthesize``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import texcore as tc
from texcore.cli import options
from texcore.data import Dataset
from texcore.data.stimuli import MANIFEST, check_destination, load_stimuli
from texcore.output_directory import replace_outputs
from texcore.output_directory.transaction import recover_directory
from texcore.synthesis import METHODS
from texcore.synthesis.pipeline import SynthesisPipeline
from texcore.synthesis.sets import get_set_provenance, make_set

app = typer.Typer()


@app.command("synthesize")
def synthesize_stimuli(
    data: options.Data,
    method: Annotated[str, Option(help=", ".join(METHODS))],
    output: Annotated[Path, Option("-o", "--output", file_okay=False, help="A new directory, or a set to resume.")],
    seed: int = 0,
    settings: options.Settings = None,
    per_class: Annotated[int | None, Option(help="The maximum number of images per class.")] = None,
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
    """Synthesize a stimulus from each image, with its id and class. An interrupted run resumes."""
    options.use_scheduler(scheduler)
    recover_directory(output, "synthesize")
    dataset = tc.load_dataset(
        data,
        group_by=group_by,
        file_column=file_column,
        label_column=label_column,
        group_column=group_column,
        split_column=split_column,
        intensity_range=options.parse_intensity_range(intensity_range),
    ).sample(per_class)
    options.check_output_outside(output, data)
    method_settings = options.parse_settings(settings)
    pipeline = SynthesisPipeline(method, method_settings, seed=seed, device=device, batch_size=batch_size)
    check_destination(output, get_set_provenance(dataset, pipeline))
    earlier = load_stimuli(output, output.name) if (output / MANIFEST).is_file() else None
    _check_stimuli_kept(earlier, dataset, output)
    names = [MANIFEST, *(path.relative_to(output).as_posix() for path in earlier.paths)] if earlier else []
    inputs = options.list_inputs(data, dataset)
    with replace_outputs(output, "synthesize", inputs=inputs, names=names, unmarked_names=names) as staging_directory:
        for note in options.format_reading_notes(dataset):
            typer.echo(note)
        stimuli = make_set(dataset, pipeline, skip_unreadable=skip_unreadable, progress=True)
        _check_stimuli_kept(earlier, stimuli.dataset, output)
        stimuli.save(staging_directory)
    options.print_skipped(stimuli.skipped)
    if "error" in stimuli.table:
        errors = stimuli.table.set_index("id")["error"]
        typer.echo(f"Final error: median {errors.median():.3g}, worst {errors.max():.3g} ({errors.idxmax()})")
    typer.echo(f"Wrote {len(stimuli.dataset)} images and {MANIFEST} to {output}")


def _check_stimuli_kept(earlier: Dataset | None, dataset: Dataset, directory: Path) -> None:
    if earlier and (ids := set(earlier.ids) - set(dataset.ids)):
        raise tc.TexcoreError(
            f"{directory} contains stimuli that this set lacks, such as {min(ids)}. Choose another output directory."
        )
