"""``texcore data``: list, fetch and audit data sets."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import pandas as pd
import typer
from typer import Option

import texcore as tc
from texcore.cli import options
from texcore.data import BENCHMARKS, fetch, format_split_summary
from texcore.data.demo import DEMO_SETS
from texcore.data.judgements import JUDGEMENTS
from texcore.errors import NotDownloadedError, check_choice, format_count
from texcore.files import get_data_directory
from texcore.output_directory import replace_outputs
from texcore.runner.writing import render_figure, write_file

if TYPE_CHECKING:
    from texcore.data.audit import Audit

app = options.create_command_group("List, download and audit data sets.")
_PUBLIC_SETS = BENCHMARKS | JUDGEMENTS
_AUDIT_TABLES = ("unreadable", "classes", "duplicates", "groups", "leaked", "flat")


@app.command("list")
def list_data() -> None:
    """List the data sets, and whether each is downloaded and complete."""
    rows = [(name, "built in", "") for name in DEMO_SETS]
    rows += [(name, _describe_state(name), source.credit) for name, source in _PUBLIC_SETS.items()]
    typer.echo(f"Data directory (TEXCORE_DATA): {get_data_directory()}")
    options.print_table(pd.DataFrame(rows, columns=["name", "state", "credit"]))


def _describe_state(name: str) -> str:
    try:
        if name in JUDGEMENTS:
            return f"complete: human judgements in {format_count(len(JUDGEMENTS[name].get_paths()), 'file')}"
        dataset = BENCHMARKS[name].load()
    except NotDownloadedError:
        return "not downloaded"
    except tc.NotAvailableError as error:
        return str(error)
    return f"complete: {len(dataset)} images, {len(dataset.classes)} classes"


@app.command("fetch")
def fetch_data(
    name: str,
    url: Annotated[str | None, Option(help="A mirror of the official archive, or of a set's directory.")] = None,
    checksum: Annotated[str | None, Option(help="sha256:HEX, which overrides the archive's known checksum.")] = None,
    unverified: Annotated[bool, Option("--unverified", help="Accept an archive with no known checksum.")] = False,
) -> None:
    """Download a data set, verify it and unpack it into TEXCORE_DATA."""
    check_choice("data set", name := name.lower(), _PUBLIC_SETS)
    if name in JUDGEMENTS:
        size = format_count(len(JUDGEMENTS[name].get_paths(download=True, url=url)), "file")
    else:
        size = f"{len(fetch(name, url=url, checksum=checksum, unverified=unverified))} images"
    typer.echo(f"{name} is complete: {size}. Credit: {_PUBLIC_SETS[name].credit}.")


@app.command("audit")
def audit_data(
    data: options.Data,
    output: options.OutputDirectory,
    group_by: options.GroupBy = None,
    file_column: options.FileColumn = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    split_column: options.SplitColumn = None,
    intensity_range: options.IntensityRange = None,
) -> None:
    """Report unreadable and flat images, class sizes, groups, and copies, also resized, turned or lightly cropped."""
    from texcore import plots

    options.check_output_outside(output, data)
    dataset = tc.load_dataset(
        data,
        group_by=group_by,
        file_column=file_column,
        label_column=label_column,
        group_column=group_column,
        split_column=split_column,
        intensity_range=options.parse_intensity_range(intensity_range),
    )
    inputs, names = options.list_inputs(data, dataset), [f"{name}.csv" for name in _AUDIT_TABLES]
    with replace_outputs(output, "data audit", inputs=inputs, names=names) as staging_directory:
        audit = tc.audit(dataset)
        options.write_tables({name: getattr(audit, name) for name in _AUDIT_TABLES}, staging_directory)
        write_file(staging_directory / "classes.png", render_figure(plots.plot_class_sizes(audit.classes)))
        write_file(staging_directory / "duplicates.png", render_figure(plots.plot_duplicates(audit)))
    lines = [_format_audit_summary(audit), *plots.format_audit_findings(audit)]
    typer.echo("\n".join([*lines, f"Tables and the contact sheet: {output}"]))


def _format_audit_summary(audit: "Audit") -> str:
    """Return the line that ``evaluate`` would print, or why it could not split the readable images."""
    dataset = replace(audit.readable, ignored=dict(audit.unreadable.to_numpy()))
    if dataset.near_copies:  # reuse the groups, since a search for copies is most of the audit's time
        dataset = replace(dataset, sources=audit.groups["group"].to_numpy(str))
    try:
        return format_split_summary(dataset)
    except tc.TexcoreError as error:
        return f"{dataset.name} cannot be split: {error}"
