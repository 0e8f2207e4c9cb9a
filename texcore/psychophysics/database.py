"""The response database: one SQLite file that also holds each trial's plan, so that it can be analysed alone."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import BaseModel, Field

from texcore.errors import TexcoreError, create_format_error
from texcore.psychophysics.design import Trial

FORMAT = 2
_PARTICIPANTS_PER_BATCH = 25
#: The numeric columns that the exclusion rules read. Those of the second group are absent or empty in format 1.
NUMERIC_COLUMNS = (
    *("block", "rt_ms", "exposure_ms", "planned_exposure_ms", "refresh_hz", "focus_lost", "planned_trials"),
    *("fullscreen", "repeated", "disc_width_px", "disc_height_px", "min_disc_px", "eccentricity_px"),
    *("viewport_width_px", "viewport_height_px", "pixel_ratio"),
)
_Measurement = Annotated[float, Field(ge=0, le=1e10)]


class Response(BaseModel, extra="forbid", strict=True):
    """The browser's measurements of one trial. Times are relative to the frame in which the discs appeared.

    The field names are the JSON keys that built pages send, so they must not change. Lengths are in CSS pixels, each
    ``pixel_ratio`` device pixels wide. A format 1 page omits the optional fields; only a calibration gives degrees.
    """

    trial: Annotated[int, Field(ge=0, le=10**6)]
    response: Literal["left", "right", "bottom"]
    rt_ms: _Measurement
    exposure_ms: _Measurement
    frames: _Measurement
    refresh_hz: _Measurement
    fixation_ms: _Measurement
    disc_px: _Measurement
    focus_lost: bool
    fullscreen: bool
    repeated: bool | None = None
    disc_width_px: _Measurement | None = None
    disc_height_px: _Measurement | None = None
    min_disc_px: _Measurement | None = None
    eccentricity_px: _Measurement | None = None
    viewport_width_px: _Measurement | None = None
    viewport_height_px: _Measurement | None = None
    pixel_ratio: _Measurement | None = None
    disc_deg: _Measurement | None = None
    eccentricity_deg: _Measurement | None = None
    viewing_distance_mm: _Measurement | None = None
    px_per_mm: _Measurement | None = None


_FORMAT_1_COLUMNS = "response, rt_ms, exposure_ms, frames, refresh_hz, fixation_ms, disc_px, focus_lost, fullscreen"
_FORMAT_2_COLUMNS = (
    "repeated, disc_width_px, disc_height_px, min_disc_px, eccentricity_px, viewport_width_px, viewport_height_px, "
    "pixel_ratio, disc_deg, eccentricity_deg, viewing_distance_mm, px_per_mm"
)
_RESPONSE_COLUMNS = f"{_FORMAT_1_COLUMNS}, {_FORMAT_2_COLUMNS}"
_IMAGE_COLUMNS = "left, left_source, right, right_source, bottom, bottom_source"
_PLAN_COLUMNS = f"block, class, odd, reference, odd_position, {_IMAGE_COLUMNS}"
#: The statements at index ``n`` convert format ``n`` to the next. An empty file has format 0.
_MIGRATIONS = [
    [
        """CREATE TABLE runs (run INTEGER PRIMARY KEY, participant TEXT NOT NULL, session TEXT NOT NULL,
        study TEXT NOT NULL, planned_exposure_ms REAL NOT NULL, consented TEXT DEFAULT CURRENT_TIMESTAMP,
        UNIQUE (participant, session))""",
        f"CREATE TABLE plans (run INTEGER, trial INTEGER, {_PLAN_COLUMNS}, PRIMARY KEY (run, trial)) WITHOUT ROWID",
        f"""CREATE TABLE responses (run INTEGER, trial INTEGER, {_FORMAT_1_COLUMNS},
        received TEXT DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (run, trial)) WITHOUT ROWID""",
    ],
    [f"ALTER TABLE responses ADD COLUMN {name}" for name in _FORMAT_2_COLUMNS.split(", ")],
]
_CHUNK_ROW_COUNT = 10_000
_SELECT_TRIALS = """
SELECT *, response = odd_position AS correct
FROM runs JOIN (SELECT run, count(*) AS planned_trials FROM plans WHERE {condition} GROUP BY run) USING (run)
JOIN responses USING (run) JOIN plans USING (run, trial)
ORDER BY run, trial
"""
_SELECT_RUNS = """
SELECT run, participant, session, study, consented,
    (SELECT count(*) FROM plans WHERE plans.run = runs.run) AS planned,
    (SELECT count(*) FROM responses WHERE responses.run = runs.run) AS answered,
    (SELECT max(received) FROM responses WHERE responses.run = runs.run) AS last_answer
FROM runs ORDER BY run
"""


def _get_format(connection: sqlite3.Connection, path: Path | None) -> int:
    """Return the format of a response database, or 0 if it has no tables."""
    if (stored_format := int(connection.execute("PRAGMA user_version").fetchone()[0])) > FORMAT:
        raise create_format_error(path, stored_format, FORMAT)
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        return 0
    columns = connection.execute("SELECT responses.* FROM runs, plans, responses LIMIT 0").description
    # A database that was restored from an SQL dump has lost its user_version.
    return stored_format or (2 if any(name == "repeated" for name, *_ in columns) else 1)


def _migrate_database(connection: sqlite3.Connection, path: Path | None) -> None:
    """Bring the tables to the current format in one transaction."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for version in range(_get_format(connection, path), FORMAT):
            for statement in _MIGRATIONS[version]:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")


class Database:
    """The server's queries, on the file ``path`` or, for None, in memory. Writes are committed by ``with connection``.

    A run is one participant's trials. Its participant id and session id together are its key.
    """

    def __init__(self, path: Path | None) -> None:
        if path and not path.exists():
            path.touch(mode=0o600)
        self.connection = sqlite3.connect(path or ":memory:", timeout=30, check_same_thread=False)
        try:
            # The default journal mode writes every commit to the main file, so a copy of that file alone is complete.
            # EXTRA also syncs the journal's deletion, without which a power cut can roll back a commit.
            self.connection.execute("PRAGMA synchronous = EXTRA")
            _migrate_database(self.connection, path)
        except (sqlite3.DatabaseError, TexcoreError) as error:
            self.connection.close()
            raise TexcoreError(f"Cannot open {path} as a texcore response database: {error}") from error
        self.connection.row_factory = sqlite3.Row

    def find_run(self, participant: str, session: str) -> int | None:
        query = "SELECT run FROM runs WHERE participant = ? AND session = ?"
        row = self.connection.execute(query, [participant, session]).fetchone()
        return row["run"] if row else None

    def has_participant(self, participant: str) -> bool:
        return bool(self.connection.execute("SELECT 1 FROM runs WHERE participant = ?", [participant]).fetchone())

    def count_runs(self) -> int:
        return int(self.connection.execute("SELECT count(*) FROM runs").fetchone()[0])

    def create_run(self, participant: str, session: str, study: str, exposure_ms: float, plan: Iterable[Trial]) -> int:
        insert = "INSERT INTO runs (participant, session, study, planned_exposure_ms) VALUES (?, ?, ?, ?)"
        run = self.connection.execute(insert, [participant, session, study, exposure_ms]).lastrowid or 0
        self._insert_rows("plans", _PLAN_COLUMNS, run, plan)
        return run

    def get_plan(self, run: int) -> list[sqlite3.Row]:
        return self.connection.execute("SELECT * FROM plans WHERE run = ? ORDER BY trial", [run]).fetchall()

    def count_trials(self, table: Literal["plans", "responses"], run: int) -> int:
        query = f"SELECT coalesce(max(trial) + 1, 0) FROM {table} WHERE run = ?"
        return int(self.connection.execute(query, [run]).fetchone()[0])

    def store_responses(self, run: int, responses: Iterable[Response]) -> None:
        """Store each response whose ``trial`` is the next of ``run``. Duplicate and out-of-order ones are ignored."""
        next_trial, trial_count = self.count_trials("responses", run), self.count_trials("plans", run)
        for response in responses:
            if response.trial == next_trial < trial_count:
                self._insert_rows("responses", _RESPONSE_COLUMNS, run, [response.model_dump()])
                next_trial += 1

    def _insert_rows(self, table: str, columns: str, run: int, trials: Iterable[Trial]) -> None:
        insert = f"INSERT INTO {table} (run, trial, {columns}) VALUES (:run, :trial, :{columns.replace(', ', ', :')})"
        self.connection.executemany(insert, ({"run": run, **trial} for trial in trials))


@contextmanager
def _open_snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a private temporary copy of ``path``, because a long query on the file would block the server's commits."""
    with closing(sqlite3.connect("")) as snapshot:
        try:
            # mode=rw never creates the file and opens a write-protected one. Unlike mode=ro, it can recover from the
            # journal of a killed server, which is the only case in which it writes.
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=30, uri=True)) as source:
                source.execute("BEGIN")
                stored_format = _get_format(source, path)
                source.backup(snapshot)
        except (sqlite3.DatabaseError, TexcoreError) as error:
            raise TexcoreError(f"Cannot open {path} as a texcore response database: {error}") from error
        if not stored_format:
            _migrate_database(snapshot, path)
        yield snapshot


def iter_trials(path: Path) -> Iterator[pd.DataFrame]:
    """Yield every stored trial in chunks, with the columns of the file's format. Block 0 is the practice."""
    with _open_snapshot(path) as snapshot:
        query = _SELECT_TRIALS.format(condition="block > 0")
        row_count = 0
        for records in pd.read_sql(query, snapshot, chunksize=_CHUNK_ROW_COUNT):
            records.index += row_count
            row_count += len(records)
            yield records.drop(columns="run")


def iter_progress(path: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield the runs of a few participants at a time, indexed by ``run``, and their trials without the images."""
    with _open_snapshot(path) as snapshot:
        runs = pd.read_sql(_SELECT_RUNS, snapshot, index_col="run")
        stored_columns = pd.read_sql(_SELECT_TRIALS.format(condition="FALSE"), snapshot).columns
        columns = stored_columns.intersection(
            ["run", "participant", "session", "response", "correct", *NUMERIC_COLUMNS]
        )
        for participants in batched(runs["participant"].unique(), _PARTICIPANTS_PER_BATCH):
            batch = runs[runs["participant"].isin(participants)]
            query = _SELECT_TRIALS.format(condition=f"block > 0 AND run IN ({', '.join(map(str, batch.index))})")
            yield batch, pd.read_sql(f"SELECT {', '.join(columns)} FROM ({query})", snapshot)
