"""The reader of users' label tables and trial tables: delimited UTF-8 text, and workbooks."""

import csv
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from texcore.data.workbooks import is_workbook, iterate_sheets
from texcore.errors import TexcoreError, format_suggestion, format_truncated_list

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_TEXT_BYTES = 2**28
MAX_LINE_COUNT = 5_000_000
CHUNK_CELL_COUNT = 200_000
_MAX_HEADER_ROW = 100
_SEPARATORS = ",;\t| "
_QUOTE_REMEDY = 'Remove the stray quote, or write it as "" inside a quoted cell.'

#: A row's line or row number, from 1, and its cells.
type _Row = tuple[int, list[str]]


class MissingColumnError(TexcoreError):
    """A table lacks the column ``name``."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class TableChunk(NamedTuple):
    """Consecutive rows, with the positions among them that follow a repeat of the header."""

    cells: pd.DataFrame
    section_starts: list[int]


@dataclass(frozen=True)
class _Header:
    row_number: int
    names: list[str]
    matched_names: list[str]

    @property
    def rank(self) -> tuple[int, bool]:
        """The order of preference. A title such as "Label" ranks below a row of several names."""
        return len(self.matched_names), sum(map(bool, self.names)) > 1


def read_table(path: str | os.PathLike[str], *, required: Sequence[str]) -> pd.DataFrame:
    """Read a table with every cell as text. The format is told by the content.

    Title rows, empty rows, repeats of the header and unnamed columns are left out.

    Parameters
    ----------
    path : path
        A workbook, or UTF-8 text that is separated by commas, semicolons, tabs, bars or spaces.
    required : sequence of str
        Column names, in any letter case. The header is the first row with the most of them, and must have one.

    Returns
    -------
    DataFrame
        Indexed by the line or row number in the file, from 1.

    Examples
    --------
    >>> from pathlib import Path
    >>> from texcore.data.tables import read_table
    >>> _ = Path("labels.csv").write_text("My samples\\nFile;Label\\na.png;007\\n\\nb.png;NA")
    >>> read_table("labels.csv", required=["file", "label"])
        File Label
    3  a.png   007
    5  b.png    NA
    """
    with prefix_errors(Path(path)):
        table = pd.concat(chunk.cells for chunk in iterate_table_chunks(Path(path), required=required))
    table.attrs["path"] = str(path)
    return table


def get_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return a column without the white space around its cells.

    Parameters
    ----------
    table : DataFrame
        From :func:`read_table`.
    name : str
        In any letter case. An exact match takes precedence.

    Returns
    -------
    Series of str

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore.data.tables import get_column
    >>> get_column(pd.DataFrame({"Label": [" brick"]}), "label").tolist()
    ['brick']
    """
    with prefix_errors(table.attrs["path"]) if "path" in table.attrs else nullcontext():
        cells = table[get_column_name(list(table.columns), name)]
    return pd.Series([cell.strip() for cell in cells.tolist()], cells.index, dtype=object, name=cells.name)


def get_column_name(names: Sequence[str], name: str) -> str:
    """Return the one of ``names`` that equals ``name``, exactly or else in any letter case."""
    matches = [other for other in names if other == name]
    matches = matches or [other for other in names if fold_name(other) == fold_name(name)]
    if not matches:
        raise MissingColumnError(f"there is no column {name!r}. {format_suggestion(name, names)}".strip(), name)
    if len(matches) > 1:
        raise TexcoreError(f"there is more than one column {name!r}. Rename or remove all but one.")
    return matches[0]


def fold_name(name: str) -> str:
    """Return the key under which column names are compared."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def prefix_errors(path: Path | str) -> Iterator[None]:
    """Raise the errors of reading ``path`` as a ``TexcoreError`` whose message starts with the path."""
    try:
        yield
    except MissingColumnError as error:
        raise MissingColumnError(f"{path}: {error}", error.name) from error
    except TexcoreError as error:
        raise TexcoreError(f"{path}: {error}") from error
    except UnicodeError as error:
        raise TexcoreError(f"{path}: the file is not UTF-8 text. In a spreadsheet, save it as CSV UTF-8.") from error
    except OSError as error:
        raise TexcoreError(f"{path}: the file cannot be read ({error.strerror}).") from error


def open_text(path: Path) -> TextIO:
    """Open ``path`` as UTF-8 text, with or without a byte order mark."""
    return path.open(encoding="utf-8-sig", newline="")


def check_text_size(path: Path) -> None:
    """Raise ``TexcoreError`` if ``path`` exceeds ``MAX_TEXT_BYTES`` or ``MAX_LINE_COUNT``."""
    remedy = "Remove the rows or columns that are not needed."
    if (byte_count := path.stat().st_size) > MAX_TEXT_BYTES:
        raise TexcoreError(f"the file must have at most {MAX_TEXT_BYTES:,} bytes; got {byte_count:,}. {remedy}")
    if byte_count > MAX_LINE_COUNT:
        with path.open("rb") as file:
            blocks = iter(lambda: file.read(2**22), b"")
            line_count = sum(block.count(b"\n") or block.count(b"\r") for block in blocks)
        if line_count > MAX_LINE_COUNT:
            raise TexcoreError(f"the file must have at most {MAX_LINE_COUNT:,} lines; got {line_count:,}. {remedy}")


def iterate_table_chunks(path: Path, *, required: Sequence[str]) -> Iterator[TableChunk]:
    """Yield :func:`read_table`'s result in at least one chunk of rows. Call it within :func:`prefix_errors`."""
    header, rows = _open_workbook(path, required) if is_workbook(path) else _open_delimited(path, required)
    named_columns = [index for index, name in enumerate(header.names) if name]
    names, width = [header.names[index] for index in named_columns], named_columns[-1] + 1
    row_numbers: list[int] = []
    cells: list[str] = []
    section_starts: list[int] = []

    def create_chunk() -> TableChunk:
        values = np.array(cells, dtype=object).reshape(-1, width)[:, named_columns]
        return TableChunk(pd.DataFrame(values, np.array(row_numbers, np.int64), names, dtype=object), section_starts)

    last_matched_name = header.matched_names[-1]
    for row_number, row in rows:
        if not (row and row[0].strip()) and not "".join(row).strip():
            continue
        if last_matched_name in "".join(row) and _is_repeated_header(row_number, row, header):
            section_starts.append(len(row_numbers))
            continue
        if len(row) != width:
            if len(row) < width or "".join(row[len(header.names) :]).strip():
                cause = f"line {row_number} has {len(row)} cells, and the header has {width}."
                raise TexcoreError(f"{cause} Complete or remove the line, and quote any cell that has a separator.")
            row = row[:width]
        row_numbers.append(row_number)
        cells += row
        if len(cells) >= CHUNK_CELL_COUNT:
            yield create_chunk()
            row_numbers, cells, section_starts = [], [], []
    yield create_chunk()


def _is_repeated_header(row_number: int, row: list[str], header: _Header) -> bool:
    """Return whether ``row`` repeats ``header``, as in concatenated files. A different header is an error."""
    if header.matched_names[-1] not in (names := _strip_names(row)):
        return False
    if names[: len(header.names)] == header.names[: len(names)]:
        return True
    if len(header.matched_names) > 1 and set(header.matched_names) <= set(names):
        cause = f"line {row_number} is a header with other columns than that on line {header.row_number}."
        raise TexcoreError(f"{cause} Save each table as its own file.")
    return False


def _strip_names(row: list[str]) -> list[str]:
    """Strip white space, and the byte order mark that concatenated files have before each header."""
    return [cell.removeprefix("\ufeff").strip() for cell in row]


def _list_headers(rows: Iterable[_Row], required: Sequence[str]) -> list[_Header]:
    """Return each of ``rows`` as a candidate for the header."""
    required_names = set(map(fold_name, required))
    headers = []
    for row_number, row in rows:
        names = _strip_names(row)
        matched_names = [name for name in dict.fromkeys(names) if fold_name(name) in required_names]
        headers.append(_Header(row_number, names, matched_names))
    return headers


def _create_header_error(headers: list[_Header], required: Sequence[str]) -> TexcoreError:
    names = max(([name for name in header.names if name] for header in headers), key=len, default=[])
    if not names:
        return TexcoreError("the file is empty.")
    suggestion = format_suggestion(required[0], names)
    return MissingColumnError(f"there is no column {required[0]!r}. {suggestion}".strip(), required[0])


def _open_workbook(path: Path, required: Sequence[str]) -> tuple[_Header, Iterator[_Row]]:
    """Return the header and the later rows of the one sheet that has the ``required`` columns."""
    all_headers: list[_Header] = []
    tables: dict[str, tuple[_Header, Iterator[_Row]]] = {}
    for sheet_name, sheet_rows in iterate_sheets(path):
        rows = enumerate(sheet_rows, 1)
        first_rows = list(islice(rows, _MAX_HEADER_ROW))
        headers = _list_headers(first_rows, required)
        all_headers += headers
        header = max(headers, key=lambda header: header.rank, default=None)
        if header and header.matched_names:
            tables[sheet_name] = header, chain(first_rows[header.row_number :], rows)
    if not tables:
        raise _create_header_error(all_headers, required)
    # A sheet with only one of the names, such as a legend, does not compete with a sheet that has several.
    sheet_names = [name for name, (header, _) in tables.items() if len(header.matched_names) > 1] or list(tables)
    if len(sheet_names) > 1:
        cause = f"several sheets could hold the table: {format_truncated_list([repr(name) for name in sheet_names])}."
        raise TexcoreError(f"{cause} Save the one that you mean as its own file, or hide the others.")
    return tables[sheet_names[0]]


def _open_delimited(path: Path, required: Sequence[str]) -> tuple[_Header, Iterator[_Row]]:
    """Return the header and the later rows, under the separator that gives the best header."""
    check_text_size(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))  # jsPsych stores whole pages in a cell
    with open_text(path) as file:
        first_lines = [line[: 2**20] for line in islice(file, _MAX_HEADER_ROW)]
    if any("\0" in line for line in first_lines):
        raise TexcoreError("the file has NUL bytes, so it is damaged or not UTF-8 text. Save it as CSV UTF-8.")
    candidates: list[tuple[_Header, str]] = []
    for separator in _SEPARATORS:
        # The words of a title or a comment are not a header, so spaces separate only if nothing else does.
        if separator == " " and any(header.matched_names or len(header.names) > 1 for header, _ in candidates):
            break
        rows = _split_lines(first_lines, separator)
        candidates += [(header, separator) for header in _list_headers(rows, required)]
    if not any(header.matched_names for header, _ in candidates):
        raise _create_header_error([header for header, _ in candidates], required)
    header, separator = max(candidates, key=lambda candidate: candidate[0].rank)
    return header, _iterate_delimited_rows(path, separator, header)


def _split_lines(lines: list[str], separator: str) -> Iterator[_Row]:
    """Yield the row that starts on each line, so that a stray quote in a title cannot hide the header."""
    for index in range(len(lines)):
        reader = csv.reader(lines[index:], delimiter=separator, skipinitialspace=separator != "\t", strict=True)
        with suppress(csv.Error):
            row = next(reader)
            yield index + reader.line_num, row


def _iterate_delimited_rows(path: Path, separator: str, header: _Header) -> Iterator[_Row]:
    with open_text(path) as file:
        lines = islice(file, header.row_number, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
        line_number = header.row_number + 1
        try:
            for row in reader:
                last_line_number = header.row_number + reader.line_num
                if last_line_number > line_number and _has_merged_rows(row, separator, len(header.names)):
                    cause = f"a quote on line {line_number} joins the rows up to line {last_line_number} into one."
                    raise TexcoreError(f"{cause} {_QUOTE_REMEDY}")
                yield line_number, row
                line_number = last_line_number + 1
        except csv.Error as error:
            cause = f"line {line_number} has a quote that does not close at the end of a cell."
            raise TexcoreError(f"{cause} {_QUOTE_REMEDY}") from error


def _has_merged_rows(row: list[str], separator: str, width: int) -> bool:
    """Return whether each line of a multi-line ``row`` is a complete row, as between two stray quotes."""
    lines = [line for line in separator.join(row).splitlines() if line.strip()]
    return len(lines) > 1 and all(line.count(separator) == width - 1 for line in lines)
