"""Recognizes the practice trials of other laboratories' tables."""

import re
from collections.abc import Collection
from enum import IntEnum

import numpy as np
import pandas as pd

from texcore.data.tables import fold_name, get_column_name
from texcore.errors import TexcoreError, format_count

_SEPARATOR = r"[ _.-]?"
_FLAG_COLUMN = re.compile(rf"(is{_SEPARATOR})?(practi[cs]e|prac|warm{_SEPARATOR}up)({_SEPARATOR}(trials?|block))?")
_LOOP_COLUMN = re.compile(r".*practi[cs]e.*\.thisn")  # PsychoPy fills a loop's counter only in that loop's trials
_PHASE_COLUMN = re.compile(
    rf"((trial|test|task|exp|experiment){_SEPARATOR})?(task|phase|block|part|stage|section|session|type|mode|trial)"
    rf"({_SEPARATOR}(type|name|label|id|kind))?"
)
_PRACTICE = re.compile(r"(?!(no|non|not|post|after)[ _-])(.*[ _-])?(practi[cs]e|prac)([ _.-].*|\d+|trials?|block)?")
_SYNONYM = re.compile(
    r"(train(ing)?|warm[ _-]?up|demo|example|tutorial|instructions?|familiari[sz]ation)([ _.-].*|\d+)?"
)
_TRUE = re.compile(r"true|yes|y|t|1(\.0+)?")
_FALSE = re.compile(r"|false|no|n|f|0(\.0+)?|null|na|n/a|nan|none|main|test|experiment(al)?")


class PracticeMark(IntEnum):
    """What one cell says of its trial."""

    NONE = 0
    AMBIGUOUS = 1
    PRACTICE = 2


def classify_cells(column: str, cells: Collection[str], practice: str) -> np.ndarray:
    """Return the ``PracticeMark`` of each of ``cells``, which are stripped and case-folded.

    ``practice`` is "auto", "none" or the name of the one column that marks practice.
    """
    name = fold_name(column)
    if practice == "auto":
        is_flag = _FLAG_COLUMN.fullmatch(name)
        if _LOOP_COLUMN.fullmatch(name):
            marks = [PracticeMark.PRACTICE if cell[:1].isdigit() else PracticeMark.NONE for cell in cells]
        elif is_flag or _PHASE_COLUMN.fullmatch(name):
            marks = list(map(_classify_flag if is_flag else _classify_phase, cells))
        else:
            return np.fromiter(map({"practice", "practise"}.__contains__, cells), np.int8, len(cells))  # AMBIGUOUS
    elif practice != "none" and name == fold_name(practice):
        is_practice = (_TRUE.fullmatch(cell) or _classify_phase(cell) for cell in cells)
        marks = [PracticeMark.PRACTICE if value else PracticeMark.NONE for value in is_practice]
    else:
        return np.zeros(len(cells), np.int8)
    return np.array(marks, np.int8)


def _classify_flag(cell: str) -> PracticeMark:
    if _TRUE.fullmatch(cell) or _PRACTICE.fullmatch(cell):
        return PracticeMark.PRACTICE
    return PracticeMark.NONE if _FALSE.fullmatch(cell) else PracticeMark.AMBIGUOUS


def _classify_phase(cell: str) -> PracticeMark:
    if _PRACTICE.fullmatch(cell):
        return PracticeMark.PRACTICE
    return PracticeMark.AMBIGUOUS if _SYNONYM.fullmatch(cell) else PracticeMark.NONE


def find_practice_rows(
    marks: pd.DataFrame, is_trial: np.ndarray, *, names: list[str], practice: str, chosen_columns: Collection[str]
) -> dict[str, np.ndarray]:
    """Return a mask of the practice trials for each column of ``marks`` that has any.

    ``names`` are all of the file's columns. Under "auto", ``chosen_columns`` (those of ``by`` and ``where``) mark
    nothing, because the user has already separated their values. An ambiguous mark on another trial is an error.
    """
    if practice == "auto":
        marks = marks.drop(columns=[name for name in marks if fold_name(name) in map(fold_name, chosen_columns)])
    elif practice != "none":
        get_column_name(names, practice)
    masks = {name: is_trial & (marks[name].to_numpy() == PracticeMark.PRACTICE) for name in marks}
    is_included = is_trial & ~np.any(list(masks.values()), axis=0)
    for name in marks:
        if len(rows := marks.index[is_included & (marks[name].to_numpy() == PracticeMark.AMBIGUOUS)]):
            trials = format_count(len(rows), "trial")
            raise TexcoreError(
                f"the column {name!r} may mark {trials} as practice, the first in row {rows[0]}. "
                f"Leave them out with --practice {name} or --where {name}=VALUE, or keep them with --practice none."
            )
    return {name: mask for name, mask in masks.items() if mask.any()}
