"""``texcore run``, ``diff``, ``share`` and ``init``."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from texcore.cli.accuracy_changes import describe_accuracy_changes
from texcore.cli.options import Scheduler, use_scheduler
from texcore.errors import format_count
from texcore.papers.outline import PAPERS
from texcore.runner.diff import TOLERANCE, diff_runs
from texcore.runner.project import PDF_VARIABLE, copy_project, find_project
from texcore.workers import get_dask_client

app = typer.Typer()
AllowLoss = Annotated[bool, Option("--allow-loss", help="Replace a notebook's results even if a measurement is lost.")]


@app.command("run")
def run_profile(
    profile: Annotated[str, Argument(help="demo, cpu, paper, or a YAML file.")] = "demo",
    only: Annotated[list[str] | None, Option(metavar="NOTEBOOK", help="Run only this notebook; repeatable.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter, or NOTEBOOK.KEY; repeatable.")
    ] = None,
    output: Annotated[Path | None, Option("-o", "--output", help="A new directory for the run.")] = None,
    update: Annotated[bool, Option("--update", help="Replace these notebooks' results in the run at -o.")] = False,
    allow_loss: AllowLoss = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate the downloads, time and disk space.")] = False,
    pdf: Annotated[bool, Option("--pdf", help="Save each figure as a PDF file too.")] = False,
    scheduler: Scheduler = None,
    project: Annotated[Path | None, Option(help="The directory that contains notebooks/ and params/.")] = None,
) -> None:
    """Execute a profile's notebooks into a new directory below outputs/runs, with a report."""
    from texcore.runner.profiles import make_plan
    from texcore.runner.run import run_plan, update_run

    project = find_project(project and project.expanduser())
    plan = make_plan(project, profile, only=only or (), settings=settings or (), papers=PAPERS)
    if dry_run:
        from texcore.cli.dry_run import estimate_run
        from texcore.cli.estimates import print_estimate

        typer.echo("Reading the cache and timing this machine...")
        print_estimate(estimate_run(plan.parameters()))
        return
    use_scheduler(scheduler or plan.scheduler)
    get_dask_client()  # an invalid address must fail once, not in each notebook
    if pdf:
        os.environ[PDF_VARIABLE] = "1"
    execute_plan = update_run if update else run_plan
    if not execute_plan(plan, project, output and output.expanduser(), report=typer.echo, allow_loss=allow_loss):
        raise typer.Exit(1)


@app.command("diff")
def compare_runs(
    first: Path,
    second: Path,
    tolerance: Annotated[float, Option(min=0, help="The largest absolute difference that is ignored.")] = TOLERANCE,
    max_lines: Annotated[int, Option("--most", min=1, help="The maximum number of lines in each section.")] = 40,
) -> None:
    """Show which numbers changed between two runs, and whether an accuracy moved by more than chance."""
    from texcore.runner.run_files import recover_run

    first, second = first.expanduser(), second.expanduser()
    recover_run(first)
    recover_run(second)
    diff = diff_runs(first, second, tolerance=tolerance)
    sections = {"Set-up (not counted)": diff.context, "Timings (not counted)": diff.timings, "Changes": diff.changes}
    file_pairs = [(first / file, second / file) for file in diff.prediction_files]
    sections["Accuracies, tested on the kept predictions"] = describe_accuracy_changes(file_pairs)
    for title, lines in sections.items():
        if lines:
            typer.echo("\n  ".join([f"{title}:", *lines[:max_lines]]))
        if len(lines) > max_lines:
            typer.echo(f"  ... and {len(lines) - max_lines} more")
    changes, tables = format_count(len(diff.changes), "change"), format_count(diff.tables, "table")
    typer.echo(f"{changes} in {tables}, at a tolerance of {tolerance:g}.")
    if diff.changes:
        raise typer.Exit(1)


@app.command("share")
def share_results(run: Path, directory: Path, allow_loss: AllowLoss = False) -> None:
    """Copy a run's report, tables and charts, without any image of a data set."""
    from texcore.runner.run import share_run

    share_run(run.expanduser(), directory.expanduser(), report=typer.echo, papers=PAPERS, allow_loss=allow_loss)


@app.command("init")
def init_project(directory: Path) -> None:
    """Copy the notebooks and profiles into a directory, for editing."""
    typer.echo(f"Wrote {len(copy_project(directory.expanduser()))} files. In {directory}, `texcore run` now uses them.")
