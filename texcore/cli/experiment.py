"""``texcore experiment``: build, serve and follow the odd-one-out experiment."""

import logging
import os
import shlex
import socket
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
import typer
from typer import Argument, Option

from texcore.cli import options
from texcore.errors import TexcoreError
from texcore.files import write_csv

app = options.create_command_group("Run the odd-one-out experiment in a browser, and analyse it.")
_QUERY = "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
_Study = Annotated[Path, Argument(help="The directory that `build` wrote.")]


@app.command("build")
def write_experiment(
    stimuli: Annotated[list[str], Argument(help="The sets, as DATA or NAME=DATA; or their parent directory.")],
    consent: Annotated[Path, Option(dir_okay=False, help="Your consent text, as a plain text file.")],
    output: Annotated[Path, Option("-o", "--output", file_okay=False, help="A new directory.")],
    completion: Annotated[str, Option(help="Prolific's completion code, or a URL to open at the end.")] = "",
    screen_out: Annotated[str, Option(help="Prolific's Screened out code, or a URL, for ineligible people.")] = "",
    no_consent: Annotated[str, Option(help="Prolific's No consent code, or a URL, for people who decline.")] = "",
    instructions: Annotated[
        Path | None, Option(dir_okay=False, help="Your instructions, as a plain text file.")
    ] = None,
    texts: Annotated[Path | None, Option(dir_okay=False, help="Your edited copy of `experiment texts`.")] = None,
    settings: options.Settings = None,
) -> None:
    """Write a self-contained experiment. This requires npm, to fetch jsPsych."""
    from texcore.psychophysics import Design
    from texcore.psychophysics.directory import build_experiment, find_sets
    from texcore.psychophysics.redirects import PROLIFIC_URL

    design = Design.read(options.parse_settings(settings))
    planner, redirects, *_ = build_experiment(
        find_sets(stimuli),
        consent,
        output,
        design,
        completion,
        screen_out=screen_out,
        no_consent=no_consent,
        texts=texts,
        instructions=instructions,
    )
    counts = f"{planner.blocks} × {design.trials_per_block} trials"
    typer.echo(f"Wrote {counts} on {', '.join(planner.sets)}, in {'colour' if design.colour else 'grey'}.")
    for outcome, url in zip(("Completed", "Screened out", "No consent"), redirects, strict=True):
        typer.echo(f"{outcome}: {url or 'no redirect'}")
    if redirects.completion_url.startswith(PROLIFIC_URL) and not redirects.screen_out_url:
        typer.echo("The study asks about vision and epilepsy. For that, Prolific requires a paid code: --screen-out.")
    typer.echo(f"Try it with: texcore experiment serve {shlex.quote(str(output))} --preview")


@app.command("texts")
def write_texts(output: Annotated[Path, Argument(dir_okay=False, help="A new YAML file.")]) -> None:
    """Write every text of the page, to edit or translate for `build --texts`."""
    from texcore.psychophysics.texts import TEMPLATE

    if output.exists():
        raise TexcoreError(f"{output} exists, and may hold your edits. Name a new file.")
    output.write_bytes(TEMPLATE.read_bytes())
    typer.echo(f"Edit {output}, and pass it to `texcore experiment build --texts`.")


@app.command("serve")
def serve_experiment(
    directory: _Study,
    host: Annotated[str, Option(help="The address to listen on. Keep it on loopback, behind HTTPS.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    max_participants: Annotated[int, Option(min=0, help="Reject new participants once this many have started.")] = 5000,
    preview: Annotated[bool, Option("--preview", help="Try the study: save nothing, and redirect nobody.")] = False,
) -> None:
    """Serve the experiment, and store each trial in the directory's responses.sqlite."""
    import uvicorn

    from texcore.psychophysics.server import create_app, logger

    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%Y-%m-%d %H:%M:%S"))
    with _open_listener(host, port) as listener:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        server = create_app(directory, max_participants, preview=preview)
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        if preview:
            typer.echo(f"Open {url} to try it. This is a preview: no response is saved.")
        else:
            typer.echo(f"Open {url} to take part. Prolific's study link is your public address, then\n{_QUERY}")
        config = uvicorn.Config(server, log_level="warning", access_log=False)  # URLs contain participant ids
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise TexcoreError(f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it creates
    return listener


@app.command("status")
def print_status(
    directory: _Study,
    csv: Annotated[Path | None, Option(dir_okay=False, help="Also write the table, with session ids, here.")] = None,
) -> None:
    """Print who has started, is active and has finished. It can run while the server does."""
    from texcore.psychophysics.directory import DATABASE, load_experiment
    from texcore.psychophysics.progress import RunState, summarize_progress

    if not (directory / DATABASE).exists():
        load_experiment(directory)  # raises unless it is a study that has not been served yet
    runs = summarize_progress(directory / DATABASE)
    if csv:
        _write_status(runs, csv, directory)
    counts = ", ".join(f"{(runs['state'] == state).sum()} {state}" for state in RunState)
    typer.echo(f"{len(runs)} started: {counts}.")
    if len(runs):
        table = runs.assign(
            participant=runs["participant"].map(lambda id_: id_ if id_.isprintable() else repr(id_)),
            progress=runs["answered"].astype(str) + "/" + runs["planned"].astype(str),
            accuracy=runs["accuracy"].map(lambda accuracy: "" if pd.isna(accuracy) else f"{accuracy:.2f}"),
        )
        options.print_table(table[["participant", "state", "progress", "minutes", "accuracy", "flags"]])


def _write_status(runs: pd.DataFrame, path: Path, study_directory: Path) -> None:
    """Write ``runs`` to ``path`` with the database's permissions. Only an earlier status table is replaced."""
    from texcore.psychophysics.directory import DATABASE

    path = path.resolve()
    if path.is_relative_to((study_directory / "public").resolve()):
        raise TexcoreError(f"--csv must be outside {study_directory / 'public'}, which anyone can load; got {path}.")
    if path.exists():
        header = ",".join(runs.columns).encode()
        if not path.is_file() or path.read_bytes().splitlines()[:1] not in ([], [header]):
            raise TexcoreError(f"--csv must be a new file or an earlier status table; got {path}. Name another.")
    database = study_directory / DATABASE
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".status-", dir=path.parent) as private_directory:
        write_csv(runs, staged_path := Path(private_directory, path.name))
        staged_path.chmod(database.stat().st_mode & 0o666 if database.exists() else 0o600)
        staged_path.replace(path)
