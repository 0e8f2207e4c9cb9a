"""Scans a file of trials in any format, and keeps only what the analysis needs of it."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.data.tables import TableChunk, fold_name, iterate_table_chunks
from texcore.errors import TexcoreError
from texcore.psychophysics.database import NUMERIC_COLUMNS, iter_trials
from texcore.psychophysics.json_trials import is_json, iterate_json_chunks
from texcore.psychophysics.practice import classify_cells
from texcore.psychophysics.spelling import map_cells

MAX_DATABASE_BYTES = 2**29
#: The columns by which texcore's own records are recognized, in its database or in an exported ``trials.csv``.
_NATIVE_COLUMNS = {"planned_trials", "participant", "session", "trial", "block", "response", "rt_ms", "exposure_ms"}
_RESPONSE_TIME_COLUMN = re.compile(r"(.*\.)?(rt|(response|reaction)[ _]?time|latency)([ _]?\(?m?s\)?)?")
_HASH_MULTIPLIER = np.int64(0x5851F42D4C957F2D)


@dataclass(frozen=True)
class ScannedFile:
    """The rows of a file. Every table and array has one entry per row.

    Attributes
    ----------
    names : list of str
        All of the file's columns.
    cells : DataFrame
        The requested columns as stripped text, indexed by row number. texcore's own records keep every column, with
        ``NUMERIC_COLUMNS`` as numbers.
    practice_marks : DataFrame
        The ``PracticeMark`` of each cell, for the columns that have any.
    sections : array of int
        Increases at each repeated header or JSON list.
    row_hashes : array of int
        Of all cells that are not empty, whatever the order of the columns.
    response_times : array of float
        NaN where there is none.
    """

    names: list[str]
    cells: pd.DataFrame
    practice_marks: pd.DataFrame
    sections: np.ndarray
    row_hashes: np.ndarray
    response_times: np.ndarray

    @property
    def is_native(self) -> bool:
        """Whether the rows are texcore's own records."""
        return _NATIVE_COLUMNS.issubset(self.names)


def scan_file(path: Path, *, required: Sequence[str], optional: Iterable[str], practice: str) -> ScannedFile:
    """Scan ``path`` for the ``required`` and ``optional`` columns. The first required column holds the scores."""
    chunks = _iterate_chunks(path, required)
    first_chunk = next(chunks)
    is_native = _NATIVE_COLUMNS.issubset(first_chunk.cells.columns)
    selected_names = set(map(fold_name, [*required, *optional]))
    parts = [
        _scan_native_chunk(chunk) if is_native else _scan_chunk(chunk, selected_names, practice)
        for chunk in chain([first_chunk], chunks)
    ]
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    repeated_names = first_chunk.cells.columns[first_chunk.cells.columns.duplicated()]
    section_offsets = np.cumsum([0, *(part.sections[-1] for part in parts)], dtype=np.int32)
    return ScannedFile(
        [*names, *repeated_names],
        _concatenate_columns([part.cells for part in parts], "", object),
        _concatenate_columns([part.practice_marks for part in parts], 0, np.int8),
        np.concatenate([part.sections[:-1] + offset for part, offset in zip(parts, section_offsets, strict=False)]),
        np.concatenate([part.row_hashes for part in parts]),
        np.concatenate([part.response_times for part in parts]),
    )


def _iterate_chunks(path: Path, required: Sequence[str]) -> Iterator[TableChunk]:
    if path.exists() and not path.is_file():
        raise TexcoreError("the path must be a regular file. Pass the files themselves, such as DIRECTORY/*.csv.")
    with path.open("rb") as file:
        prefix = file.read(4096)
    if prefix.startswith(b"SQLite format 3\0"):
        return _iterate_database_chunks(path)
    if is_json(prefix):
        return iterate_json_chunks(path, required[0])
    return iterate_table_chunks(path, required=required)


def _iterate_database_chunks(path: Path) -> Iterator[TableChunk]:
    if (byte_count := path.stat().st_size) > MAX_DATABASE_BYTES:
        limit = f"a database must have at most {MAX_DATABASE_BYTES:,} bytes; got {byte_count:,}."
        raise TexcoreError(f"{limit} Copy it, and keep only some of the runs in each copy.")
    for records in iter_trials(path):
        text_columns = records.columns.difference(NUMERIC_COLUMNS)
        text = {name: records[name].astype(str).where(records[name].notna(), "") for name in text_columns}
        yield TableChunk(records.assign(**text), [])


def _scan_native_chunk(chunk: TableChunk) -> ScannedFile:
    source = chunk.cells.loc[:, ~chunk.cells.columns.duplicated()]
    columns = {
        name: _parse_measurements(cells) if name in NUMERIC_COLUMNS else map_cells(cells, str.strip)
        for name, cells in source.items()
    }
    zeros = np.zeros(len(source), np.int8)
    return ScannedFile(
        list(columns), _create_frame(columns, source.index), source[[]], _count_sections(chunk), zeros, zeros
    )


def _parse_measurements(cells: pd.Series) -> np.ndarray:
    if pd.api.types.infer_dtype(cells) == "string":
        cells = cells.str.replace(",", ".")
    return np.asarray(pd.to_numeric(cells, errors="coerce"))


def _scan_chunk(chunk: TableChunk, selected_names: set[str], practice: str) -> ScannedFile:
    index = chunk.cells.index
    columns, marks = {}, {}
    row_hashes = np.zeros(len(index), np.int64)
    response_times = np.full(len(index), np.nan, np.float32)
    for name, cells in chunk.cells.items():
        folded_name = fold_name(name)
        codes, values = pd.factorize(cells.to_numpy())
        stripped = [value.strip() for value in values]
        folded = [value.casefold() for value in stripped]
        if folded_name in selected_names:
            columns[name] = np.array(stripped, dtype=object)[codes]
        if (value_marks := classify_cells(name, folded, practice)).any():
            marks[name] = value_marks[codes]
        hashes = [0 if value in ("", "null") else hash((folded_name, value.removesuffix(".0"))) for value in folded]
        row_hashes += _shuffle_hash_bits(np.array(hashes, np.int64))[codes]
        if _RESPONSE_TIME_COLUMN.fullmatch(folded_name):
            response_times = np.fmax(response_times, np.array(list(map(_parse_time, stripped)), np.float32)[codes])
    frames = _create_frame(columns, index), _create_frame(marks, index)
    return ScannedFile(list(chunk.cells.columns), *frames, _count_sections(chunk), row_hashes, response_times)


def _shuffle_hash_bits(hashes: np.ndarray) -> np.ndarray:
    """Scramble tuple hashes, which are nearly linear in their items, so that sums of them do not collide."""
    return np.asarray((hashes ^ (hashes >> 29)) * _HASH_MULTIPLIER)


def _parse_time(cell: str) -> float:
    try:
        return time if 0 < (time := float(cell.replace(",", "."))) < 1e30 else math.nan
    except ValueError:
        return math.nan


def _count_sections(chunk: TableChunk) -> np.ndarray:
    """Return the number of sections that start up to each row, followed by their number in the whole chunk."""
    return np.bincount(np.array(chunk.section_starts, int), minlength=len(chunk.cells) + 1).cumsum(dtype=np.int32)


def _create_frame(columns: dict[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    """Return a table that shares the arrays, without inferring their types."""
    series = {name: pd.Series(values, index, values.dtype, copy=False) for name, values in columns.items()}
    return pd.DataFrame(series, index, copy=False)


def _concatenate_columns(tables: list[pd.DataFrame], fill_value: object, dtype: type) -> pd.DataFrame:
    """Concatenate ``tables``, with ``fill_value`` where one lacks a column."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        parts: list[np.ndarray] = [
            table[name].to_numpy() if name in table else np.full(len(table), fill_value, dtype) for table in tables
        ]
        columns[name] = np.concatenate([part for part in parts if len(part)] or parts)
    return _create_frame(columns, pd.Index(np.concatenate([table.index for table in tables])))
