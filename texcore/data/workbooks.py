"""Reads the sheets of Excel and OpenDocument workbooks as rows of text."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from texcore.errors import TexcoreError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

#: The limit on a workbook's uncompressed size.
MAX_WORKBOOK_BYTES = 2**28
#: The limit on rows × columns of a sheet, which calamine allocates as a dense array.
MAX_SHEET_CELL_COUNT = 20_000_000
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP (xlsx, xlsb, ods) and OLE (xls, or an encrypted xlsx)
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_REMEDY = "Save the table as CSV UTF-8."


def is_workbook(path: Path) -> bool:
    """Return whether the content of ``path`` starts as a workbook's does."""
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def iterate_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the name and the rows, from row 1, of each visible worksheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_workbook_size(path)
        with path.open("rb") as file:  # from_path would choose the format by the suffix
            workbook = CalamineWorkbook.from_filelike(file)
        has_merged_cells = path.suffix.lower() != ".ods"
        for metadata in workbook.sheets_metadata:
            if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=has_merged_cells)
                yield metadata.name, _iterate_rows(sheet, has_merged_cells)
    except (CalamineError, zipfile.BadZipFile) as error:
        cause = f"the file is an archive, or a damaged or password-protected workbook ({error})."
        raise TexcoreError(f"{cause} Extract it if it is an archive. {_REMEDY}") from error


def _check_workbook_size(path: Path) -> None:
    byte_count = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist() if "/media/" not in member.filename)
            for name in archive.namelist():
                if name.startswith("xl/worksheets/"):
                    with archive.open(name) as sheet:
                        _check_sheet_size(sheet.read(4096))
    if byte_count > MAX_WORKBOOK_BYTES:
        limit = f"a workbook must hold at most {MAX_WORKBOOK_BYTES:,} bytes when uncompressed"
        raise TexcoreError(f"{limit}; got {byte_count:,}. {_REMEDY}")


def _check_sheet_size(xml_prefix: bytes) -> None:
    from openpyxl.utils import column_index_from_string

    if match := _LAST_CELL.search(xml_prefix):
        column, row = match[1].decode(), int(match[2])
        if column_index_from_string(column) * row > MAX_SHEET_CELL_COUNT:
            limit = f"a sheet must span at most {MAX_SHEET_CELL_COUNT:,} cells"
            raise TexcoreError(f"{limit}; got one that extends to {column}{row}. {_REMEDY}")


def _iterate_rows(sheet: "CalamineSheet", has_merged_cells: bool) -> Iterator[list[str]]:
    """Yield each row. A cell that is merged over several rows has its value in each of them."""
    if sheet.start is None:
        return
    first_column = sheet.start[1]
    continued_columns: dict[int, list[int]] = {}
    merged_ranges = sheet.merged_cell_ranges if has_merged_cells else []
    for (top, left), (bottom, _) in merged_ranges:
        if 0 <= left - first_column < sheet.width:
            for index in range(top + 1, bottom + 1):
                continued_columns.setdefault(index, []).append(left - first_column)
    previous_row: list[str] = []
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for index, values in enumerate(rows):
        row = [value if isinstance(value, str) else _format_cell(value) for value in values]
        for column in continued_columns.get(index, ()):
            row[column] = previous_row[column]
        yield row
        previous_row = row


def _format_cell(value: object) -> str:
    """Return ``value`` as a spreadsheet writes it to CSV, with 15 significant digits."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, bool):
        return str(value).upper()
    return str(getattr(value, "value", value))  # a CellError has its text, such as #N/A, in `value`
