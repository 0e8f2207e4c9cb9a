"""The reader of label tables and trial tables."""

import csv
import datetime
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from texcore.data import tables, workbooks
from texcore.data.tables import get_column, read_table
from texcore.errors import TexcoreError

CLEAN = "file,label,group\na.png,007,x\nb.png,NA,\nc.png,1.0,null\n"
EXPECTED = [["a.png", "007", "x"], ["b.png", "NA", ""], ["c.png", "1.0", "null"]]
REQUIRED = ("file", "label")


def read_cells(path):
    table = read_table(path, required=REQUIRED)
    return [list(row) for row in zip(*(get_column(table, name) for name in ("file", "label", "group")), strict=True)]


def write_text(tmp_path, text):
    (path := tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def create_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Empty"
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return workbook


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        CLEAN.replace("NA,", 'NA,""').replace(",", "   "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Label,,\n"Batch 2, of 5\n\n' + CLEAN,
        CLEAN.replace("\nb", "\n\n,,\n \nb"),
        CLEAN.replace("file,label", " FILE ,Label"),
        CLEAN.replace("\n", ",,\n"),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("\nb", "\n\ufefffile,label,group\nb"),
    ],
)
def test_saved_forms_give_same_cells(tmp_path, text):
    assert read_cells(write_text(tmp_path, text)) == EXPECTED


def test_index_holds_first_line_of_each_row(tmp_path):
    path = write_text(tmp_path, 'Title\nfile,label\na,"two\nlines"\n\nb,c\n')
    assert read_table(path, required=REQUIRED).index.tolist() == [3, 6]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.text('a0é ,;"\t|', max_size=5), min_size=2, max_size=2), max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 12),
)
def test_written_cells_round_trip_in_any_chunk_size(tmp_path_factory, rows, separator, quoting, chunk_cell_count):
    rows = [[f"{index}.png", *row] for index, row in enumerate(rows)]
    path = tmp_path_factory.mktemp("table") / "labels.txt"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([["file", "label", "group"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "CHUNK_CELL_COUNT", chunk_cell_count)
        assert read_cells(path) == [[cell.strip() for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("NA", '"NA'), "line 3 has a quote"),
        (CLEAN.replace("007", '"007').replace("1.0", '"1.0'), "line 2 has a quote"),
        (CLEAN.replace(",x", ',"x').replace("null", '5"'), "quote on line 2 joins the rows up to line 4"),
        (CLEAN.replace("NA,", "NA"), "line 3 has 2 cells"),
        (CLEAN.replace("NA,", "N,A,b"), "line 3 has 4 cells"),
        (CLEAN + "label,file,group\nd,d.png,x\n", "line 5 is a header with other columns"),
        (CLEAN.replace("file,label", "files,labels"), "no column 'file'. Did you mean 'files'"),
        (CLEAN.replace("group", "groups"), "no column 'group'. Did you mean 'groups'"),
        (CLEAN.replace("group", "label"), "more than one column 'label'"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "not UTF-8.*CSV UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("\n\n", "empty"),
    ],
)
def test_error_names_file_and_cause(tmp_path, text, message):
    with pytest.raises(TexcoreError, match=rf"labels\.csv: .*{message}"):
        read_cells(write_text(tmp_path, text))


def test_workbook_cells_are_read_as_displayed(tmp_path):
    rows = [[], [None, "Samples"], [None, "File", "Label", "Group"]]
    rows += [[None, "a", "007", 12], [None, "b", "NA", None], [], [None, "c", True, 0.1 + 0.2]]
    rows += [[None, "d", "#N/A", datetime.date(2026, 1, 2)], [None, "e", 3.0, 123456789012345]]
    workbook = create_workbook(Legend=[["label", "meaning"], ["007", "brick"]], Data=rows)
    workbook["Data"].merge_cells("D4:D5")
    workbook.save(path := tmp_path / "labels.csv")  # the content decides the format
    assert read_cells(path) == [
        ["a", "007", "12"],
        ["b", "NA", "12"],
        ["c", "TRUE", "0.3"],
        ["d", "#N/A", "2026-01-02"],
        ["e", "3", "123456789012345"],
    ]
    assert read_table(path, required=REQUIRED).index.tolist() == [4, 5, 7, 8, 9]


def test_several_candidate_sheets_are_refused_unless_hidden(tmp_path):
    header = ["file", "label", "group"]
    workbook = create_workbook(Old=[header, ["a", "b", "c"]], New=[header, ["d", "e", "f"]])
    workbook.save(path := tmp_path / "labels.xlsx")
    with pytest.raises(TexcoreError, match=r"several sheets.*'Old', 'New'"):
        read_cells(path)
    workbook["Old"].sheet_state = "hidden"
    workbook.save(path)
    assert read_cells(path) == [["d", "e", "f"]]


def test_archive_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "results.zip", "w") as archive:
        archive.writestr("labels.csv", CLEAN)
    with pytest.raises(TexcoreError, match="Extract it"):
        read_cells(path)


def test_oversized_tables_are_refused(tmp_path, monkeypatch):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(tables.MAX_TEXT_BYTES + 1)
    with pytest.raises(TexcoreError, match="at most 268,435,456 bytes"):
        read_cells(path)
    with pytest.raises(TexcoreError, match="at most 5,000,000 lines"):
        read_cells(write_text(tmp_path, CLEAN + "\n" * tables.MAX_LINE_COUNT))
    workbook = create_workbook(Data=[["file", "label"]])
    workbook["Data"]["XFD1000000"] = "stray"
    workbook.save(path := tmp_path / "sparse.xlsx")
    with pytest.raises(TexcoreError, match="extends to XFD1000000"):
        read_cells(path)
    create_workbook(Data=[["file", "label"], ["a" * 30_000, "b"]]).save(path)
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 30_000)
    with pytest.raises(TexcoreError, match="when uncompressed"):
        read_cells(path)
