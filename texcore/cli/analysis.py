"""``texcore experiment analyze``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
import typer
from typer import Argument, Option

import texcore as tc
from texcore.cli import options
from texcore.errors import TexcoreError, check_choice, format_count
from texcore.files import write_csv
from texcore.output_directory import replace_outputs
from texcore.runner.writing import render_figure, write_file

if TYPE_CHECKING:
    from texcore.psychophysics import Analysis
    from texcore.psychophysics.responses import TrialSet

_TABLE_NAMES = ("accuracy", "participants", "exclusions", "noise_ceiling", "trials")
_PRINTED_COLUMNS = (
    *("accuracy", "low", "high", "mean_accuracy", "mean_low", "mean_high"),
    *("d_prime", "n_trials", "n_participants", "n_missing"),
)
_MAX_PRINTED_ROW_COUNT = 200
_MAX_GRAPH_NODE_COUNT = 50


def analyze_responses(
    files: Annotated[list[Path], Argument(dir_okay=False, help="responses.sqlite, or trials as CSV, Excel or JSON.")],
    output: options.OutputDirectory,
    participant: Annotated[str | None, Option(metavar="COL", help="The column of participant ids.")] = None,
    correct: Annotated[str, Option(metavar="COL", help="The column of true or false, 1 or 0.")] = "correct",
    response: Annotated[str | None, Option(metavar="COL", help="For unscored trials: the column of answers.")] = None,
    expected: Annotated[str | None, Option(metavar="COL", help="For unscored trials: the right answers.")] = None,
    where: Annotated[list[str] | None, Option(metavar="COL=VALUE", help="Keep only these trials. Repeatable.")] = None,
    practice: Annotated[str, Option(metavar="COL", help="The column that marks practice; auto; or none.")] = "auto",
    by: Annotated[list[str] | None, Option(metavar="COL", help="Repeatable. Default: odd and reference.")] = None,
    task: Annotated[str, Option(help="oddity (of three) or 2afc; it determines d′ and chance.")] = "oddity",
    keep_all: Annotated[
        bool, Option("--keep-all", help="Disable the exclusions for timing and response bias.")
    ] = False,
    min_accuracy: Annotated[float | None, Option(min=0, max=1, help="Exclude participants below this.")] = None,
    models: Annotated[
        list[str] | None, Option("--model", help=f"Score it trial by trial. {options.MODEL_HELP}")
    ] = None,
    images: Annotated[Path | None, Option(help="For --model, if not in public/images beside the first file.")] = None,
    device: options.Device = "auto",
) -> None:
    """Compute accuracy and d′ by condition, with intervals, exclusions, a noise ceiling and figures."""
    from texcore.psychophysics import analyze
    from texcore.psychophysics.accuracy import CHANCE
    from texcore.psychophysics.directory import IMAGES
    from texcore.psychophysics.responses import CONDITION, create_read_options, read_trial_set

    check_choice("task", task, CHANCE)
    read_options = create_read_options(
        participant=participant,
        correct=correct,
        by=by or CONDITION,
        response=response,
        expected=expected,
        where=_parse_where(where or []),
        practice=practice,
    )
    with replace_outputs(output, "experiment analyze", inputs=files, mode=0o600) as directory:
        trial_set = read_trial_set(files, read_options)
        analysis = analyze(trial_set.trials, read_options.by, task=task, keep_all=keep_all, min_accuracy=min_accuracy)
        analysis = _add_exclusions(analysis, trial_set.left_out)
        options.write_tables({name: getattr(analysis, name) for name in _TABLE_NAMES}, directory)
        if not analysis.accuracy.empty:
            _write_figures(analysis, directory)
            if models:
                alignment = _align_models(analysis, models, images or files[0].parent / IMAGES, device)
                write_csv(alignment, directory / "model_alignment.csv")
    _print_summary(analysis, trial_set, len(files))
    if analysis.accuracy.empty:
        raise TexcoreError(f"No trial is left: see {output / 'exclusions.csv'}. --keep-all disables the exclusions.")
    _print_accuracy(analysis)
    typer.echo(f"Tables and figures: {output}")


def _parse_where(conditions: list[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for condition in conditions:
        name, separator, value = map(str.strip, condition.partition("="))
        if not (name and separator) or name.endswith(("!", "<", ">")) or value.startswith("="):
            raise TexcoreError(f"--where must be COLUMN=VALUE, such as phase=test; got {condition!r}.")
        values.setdefault(spellings.setdefault(name.casefold(), name), []).append(value)
    return values


def _add_exclusions(analysis: "Analysis", left_out: pd.DataFrame) -> "Analysis":
    if left_out.empty:
        return analysis
    if "origin" in analysis.exclusions:
        left_out = left_out.assign(origin="simulated")
    tables = [table for table in (left_out, analysis.exclusions) if len(table)]
    return replace(analysis, exclusions=pd.concat(tables, ignore_index=True))


def _write_figures(analysis: "Analysis", directory: Path) -> None:
    from texcore import plots
    from texcore.psychophysics import pair_scores
    from texcore.psychophysics.responses import CONDITION

    write_file(directory / "accuracy.png", render_figure(plots.plot_analysis(analysis)))
    if analysis.by == CONDITION and analysis.accuracy[list(CONDITION)].stack().nunique() <= _MAX_GRAPH_NODE_COUNT:
        title = "1 − accuracy (simulated)" if "origin" in analysis.accuracy else "1 − accuracy"
        axes = plots.plot_discrimination_graph(pair_scores(analysis.accuracy), title=title)
        write_file(directory / "pairs.png", render_figure(axes))


def _align_models(analysis: "Analysis", models: list[str], images: Path, device: str) -> pd.DataFrame:
    from texcore.psychophysics import trial_alignment

    scores = {}
    for model in models:
        scores[model] = trial_alignment(analysis.kept, tc.extract(images, model, layers="all", device=device))
    return pd.concat(scores, names=["model"]).reset_index(level=0)


def _print_summary(analysis: "Analysis", trial_set: "TrialSet", file_count: int) -> None:
    from texcore.psychophysics.exclusions import PRACTICE

    trial_count = len(trial_set.trials) + trial_set.left_out["n_trials"].sum()
    typer.echo(f"Read {format_count(trial_count, 'trial')} from {format_count(file_count, 'file')}.")
    for note in trial_set.notes:
        typer.echo(note)
    if practice_count := (analysis.trials["excluded"] == PRACTICE).sum():
        typer.echo(f"Left out {format_count(practice_count, 'practice trial')}.")
    for reason, counts in analysis.exclusions.groupby("reason")["n_trials"]:
        typer.echo(f"Left out {_format_trials(counts.sum(), len(counts))}: {reason}")
    participant_count = analysis.participants["participant"].nunique()
    typer.echo(f"Analysed {_format_trials(analysis.accuracy['n_trials'].sum(), participant_count)}.")


def _format_trials(trial_count: int, participant_count: int) -> str:
    return f"{format_count(trial_count, 'trial')} of {format_count(participant_count, 'participant')}"


def _print_accuracy(analysis: "Analysis") -> None:
    table = analysis.accuracy.head(_MAX_PRINTED_ROW_COUNT)
    columns = [*analysis.by, *_PRINTED_COLUMNS, *table.columns.intersection(["origin"]).difference(analysis.by)]
    options.print_table(table[columns].round(dict.fromkeys(_PRINTED_COLUMNS, 3)))
    if omitted_count := len(analysis.accuracy) - len(table):
        typer.echo(f"accuracy.csv has {format_count(omitted_count, 'more condition')}.")
    typer.echo("accuracy pools the trials; mean_accuracy weighs each participant equally. The intervals are 95%.")
