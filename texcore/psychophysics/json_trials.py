"""Reads trials from jsPsych's JSON, from JSON Lines, and from JATOS's exports, which are JSON values in sequence."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.data.tables import CHUNK_CELL_COUNT, TableChunk, fold_name, open_text
from texcore.errors import TexcoreError

#: One JSON value is decoded whole, which takes up to 12 times its size.
MAX_JSON_BYTES = 2**27
#: A comment or a Markdown fence may come first, so that it is reported as invalid JSON and not as a missing column.
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?((//|```).*\n)*\s*(\[\s*)*(\{\s*["}]|\[\s*\])')
_NON_SPACE = re.compile(r"\S")
_WRAPPER_KEYS = ("trials", "data")

type _Record = dict[str, object]


def is_json(prefix: bytes) -> bool:
    """Return whether a file that starts with ``prefix`` holds JSON objects."""
    return bool(_JSON_START.match(prefix))


def iterate_json_chunks(path: Path, score_column: str) -> Iterator[TableChunk]:
    """Yield the trials as text cells, numbered from 1. Each list starts a section. Chunks may differ in columns."""
    if (byte_count := path.stat().st_size) > MAX_JSON_BYTES:
        limit = f"a JSON file must have at most {MAX_JSON_BYTES:,} bytes; got {byte_count:,}."
        raise TexcoreError(f"{limit} Export the results as several files.")
    records: list[_Record] = []
    names: _Record = {}
    section_starts: list[int] = []
    first_number = 1
    for value in _iterate_values(path):
        for record in _iterate_records(value, score_column, {}):
            if record is None:
                section_starts.append(len(records))
                continue
            records.append(record)
            names |= record
            if len(records) * max(len(names), 1) >= CHUNK_CELL_COUNT:
                yield TableChunk(_create_cells(records, list(names), first_number), section_starts)
                first_number += len(records)
                records, names, section_starts = [], {}, []
    yield TableChunk(_create_cells(records, list(names), first_number), section_starts)


def _iterate_values(path: Path) -> Iterator[object]:
    with open_text(path) as file:
        text = file.read()
    decoder = json.JSONDecoder(parse_float=str, parse_constant=str)
    position = 0
    while match := _NON_SPACE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, match.start())
        except (ValueError, RecursionError) as error:
            cause = f"the file is not valid JSON ({error})."
            raise TexcoreError(f"{cause} If it was cut short, export it again; otherwise correct it.") from error
        yield value


def _iterate_records(value: object, score_column: str, shared_fields: _Record) -> Iterator[_Record | None]:
    """Yield each trial in ``value``, and None at the start of each list.

    An object such as ``{"subject": "p1", "trials": [...]}`` gives its other fields to each of its trials.
    """
    if isinstance(value, list):
        yield None
        for item in value:
            yield from _iterate_records(item, score_column, shared_fields)
    elif not isinstance(value, dict):
        raise TexcoreError(f"each trial must be a JSON object; got {str(value)[:40]!r}.")
    elif key := _find_wrapper_key(value, score_column):
        fields = {name: item for name, item in value.items() if not isinstance(item, list | dict)}
        yield from _iterate_records(value[key], score_column, shared_fields | fields)
    else:
        yield shared_fields | value if shared_fields else value


def _find_wrapper_key(record: _Record, score_column: str) -> str | None:
    """Return the key of a list of scored trials in ``record``. A trial's own list, such as mouse samples, is none."""
    for key in _WRAPPER_KEYS:
        if isinstance(items := record.get(key), list):
            names = {name for item in items if isinstance(item, dict) for name in item}
            if fold_name(score_column) in map(fold_name, names):
                return key
    return None


def _create_cells(records: list[_Record], names: list[str], first_number: int) -> pd.DataFrame:
    cells = ["" if (value := record.get(name)) is None else str(value) for record in records for name in names]
    values = np.array(cells, dtype=object).reshape(len(records), len(names))
    return pd.DataFrame(values, np.arange(len(records)) + first_number, names, dtype=object)
