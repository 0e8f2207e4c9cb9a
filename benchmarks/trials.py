"""Measure the CPU time and peak memory of `texcore experiment analyze` on files at the size limits."""

import multiprocessing
import os
import sqlite3
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import openpyxl
import typer
from timing import print_results

from texcore.data.tables import MAX_LINE_COUNT, MAX_TEXT_BYTES
from texcore.data.workbooks import MAX_WORKBOOK_BYTES
from texcore.psychophysics.json_trials import MAX_JSON_BYTES
from texcore.psychophysics.trial_files import MAX_DATABASE_BYTES

FIXTURE = Path(__file__).parents[1] / "tests/fixtures/format_1.zip"


def format_trials(template: str, byte_count: float, row_count: float, trials_per_person: int) -> Iterator[str]:
    """Yield ``template`` for random trials, up to either limit. It takes an id, a condition, a time and a score."""
    rng = np.random.RandomState(0)
    row_count = int(min(row_count - 2, (byte_count - 10_000) / len(template.format(0, 0, 100.0, 0))))
    for start in range(0, row_count, 100_000):
        indices = np.arange(start, min(start + 100_000, row_count))
        times = rng.uniform(300, 999, len(indices))
        columns = (
            indices // trials_per_person,
            rng.randint(8, size=len(indices)),
            times,
            rng.binomial(1, 0.7, len(indices)),
        )
        yield "".join(map(template.format, *(column.tolist() for column in columns)))


def write_csv(path: Path, fraction: float, trials_per_person: int = 1000) -> None:
    with path.open("w") as file:
        file.write("participant,odd,rt,correct\n")
        template = "{:034x},kind{},{:.5f},{}\n"
        file.writelines(
            format_trials(template, fraction * MAX_TEXT_BYTES, fraction * MAX_LINE_COUNT, trials_per_person)
        )


def write_json(path: Path, fraction: float) -> None:
    template = '{{"subject":"{:05x}","odd":"k{}","rt":{:.1f},"correct":{}}},'
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        file.writelines(format_trials(template, fraction * MAX_JSON_BYTES, MAX_LINE_COUNT, 1000))
        file.write('{"note":"🙂"}]')  # one such character makes Python store the text in 4 bytes a character


def write_workbook(path: Path, fraction: float) -> None:
    """Write the sheet's XML directly, which is 20 times faster than openpyxl."""
    openpyxl.Workbook().save(empty_path := path.with_name("empty.xlsx"))
    names = ["participant", "odd", "rt", "correct", *"abcdefghijkl"]
    header = "".join(f'<c t="str"><v>{name}</v></c>' for name in names)
    template = '<row><c t="str"><v>{:05x}</v></c><c><v>{}</v></c><c><v>{:.1f}</v></c><c><v>{}</v></c>'
    template += "<c><v>1</v></c>" * 12 + "</row>"
    with (
        zipfile.ZipFile(empty_path) as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy,
    ):
        for name in set(source.namelist()) - {"xl/worksheets/sheet1.xml"}:
            copy.writestr(name, source.read(name))
        with copy.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(f"<worksheet><sheetData><row>{header}</row>".encode())
            for rows in format_trials(template, fraction * MAX_WORKBOOK_BYTES - 20_000, 2**20, 1000):
                sheet.write(rows.encode())
            sheet.write(b"</sheetData></worksheet>")


def write_database(path: Path, fraction: float) -> None:
    """Copy the runs of the released fixture, in the current format, until the file nears the limit."""
    from texcore.psychophysics.database import Database

    with zipfile.ZipFile(FIXTURE) as archive:
        path.write_bytes(archive.read("experiment/responses.sqlite"))
    Database(path).connection.close()
    with closing(sqlite3.connect(path)) as connection:
        new_columns = [row[1] for row in connection.execute("PRAGMA table_info(responses)")]
        new_columns = new_columns[new_columns.index("received") + 1 :]
        connection.execute(f"UPDATE responses SET {', '.join(f'{name} = 256.5' for name in new_columns)}")
        while (growth := 0.97 * fraction * MAX_DATABASE_BYTES / path.stat().st_size - 1) > 0.01:
            run_count = connection.execute("SELECT max(run) FROM runs").fetchone()[0]
            for table in ("runs", "plans", "responses"):
                connection.execute(
                    f"CREATE TEMP TABLE copied AS SELECT * FROM {table} WHERE run <= {growth * run_count}"
                )
                connection.execute(f"UPDATE copied SET run = run + {run_count}")
                if table == "runs":
                    connection.execute("UPDATE copied SET participant = printf('%024d', run)")
                connection.execute(f"INSERT INTO {table} SELECT * FROM copied")
                connection.execute("DROP TABLE copied")
            connection.commit()


def write_csv_of_many_participants(path: Path, fraction: float) -> None:
    write_csv(path, fraction, trials_per_person=1)


WRITERS: dict[str, Callable[[Path, float], None]] = {
    "csv": write_csv,
    "participants": write_csv_of_many_participants,
    "json": write_json,
    "excel": write_workbook,
    "database": write_database,
}


def main(
    cases: Annotated[list[str] | None, typer.Argument(help=f"Any of: {', '.join(WRITERS)}.")] = None,
    fraction: Annotated[float, typer.Option(help="Of each size limit.")] = 1.0,
) -> None:
    rows = []
    for case in cases or WRITERS:
        with TemporaryDirectory() as directory:
            path = Path(directory, "input")
            # A child inherits its parent's peak memory on Linux, so another process writes the file.
            writer = multiprocessing.get_context("spawn").Process(target=WRITERS[case], args=(path, fraction))
            writer.start()
            writer.join()
            arguments = ["experiment", "analyze", str(path), "--by=odd", "--keep-all", "-o", f"{directory}/results"]
            with subprocess.Popen([sys.executable, "-m", "texcore", *arguments], stdout=subprocess.PIPE) as process:
                output = process.stdout.read().decode()
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"The case {case} failed.")
            rows.append(
                {
                    "case": case,
                    "MB": path.stat().st_size / 1e6,
                    "result": next(line for line in output.splitlines() if line.startswith("Analysed")),
                    "CPU seconds": usage.ru_utime + usage.ru_stime,
                    "peak GB": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
                }
            )
    print_results(rows)


if __name__ == "__main__":
    typer.run(main)
