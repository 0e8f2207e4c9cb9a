"""Scores trials, from a column of scores or from a response and the expected response."""

import math

import numpy as np
import pandas as pd

from texcore.errors import TexcoreError, format_truncated_list
from texcore.psychophysics.spelling import get_loose_key, map_cells

_MISSING = ("", "null", "undefined", "na", "n/a", "nan", "none", "#n/a")
#: These are missing responses unless some trial expects them.
_AMBIGUOUS_ANSWERS = {"na", "none"}
_SCORES = dict.fromkeys(("true", "1", "yes", "y", "t", "correct"), 1.0)
_SCORES |= dict.fromkeys(("false", "0", "no", "n", "f", "incorrect"), 0.0)
_SCORES |= dict.fromkeys(_MISSING, math.nan)
_INVALID = -1.0
#: From this many trials, responses that share no value with the expected ones are taken to be coded differently.
_MIN_DISJOINT_TRIAL_COUNT = 10


def parse_scores(cells: pd.Series, is_selected: np.ndarray) -> np.ndarray:
    """Return 1, 0 or NaN for each cell. Any other value is an error in a selected row, and NaN elsewhere."""
    scores = map_cells(cells, lambda cell: _SCORES.get(get_loose_key(cell), _INVALID), float)
    if len(invalid := cells[is_selected & (scores == _INVALID)]):
        cause = f"row {invalid.index[0]} has {cells.name} = {invalid.iloc[0][:80]!r}, not true, false, 1 or 0."
        raise TexcoreError(f"{cause} Correct it, or score the trials with --response and --expected.")
    return np.where(scores == _INVALID, np.nan, scores)


def score_responses(responses: pd.Series, expected: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return 1, 0 or NaN for each row, and a mask of the rows that have a response but no expected one."""
    response_keys = pd.Series(map_cells(responses, _get_answer_key), dtype=object)
    expected_keys = pd.Series(map_cells(expected, _get_answer_key), dtype=object)
    has_expected = expected_keys != ""
    answers = expected_keys[has_expected].unique()
    has_response = ~response_keys.isin({"", *_AMBIGUOUS_ANSWERS.difference(answers)})
    is_scored = (has_response & has_expected).to_numpy()
    if is_scored.sum() >= _MIN_DISJOINT_TRIAL_COUNT and not response_keys[is_scored].isin(answers).any():
        values = [format_truncated_list(cells[is_scored].unique()) for cells in (responses, expected)]
        cause = f"{responses.name} ({values[0]}) and {expected.name} ({values[1]}) have no value in common."
        raise TexcoreError(f"{cause} Recode one of them, so that a correct response equals the expected one.")
    scores = np.where(is_scored, (response_keys == expected_keys).to_numpy(), np.nan)
    return scores, (has_response & ~has_expected).to_numpy()


def _get_answer_key(cell: str) -> str:
    """Return the key under which answers are compared, which is empty for a missing answer."""
    key = get_loose_key(cell)
    return "" if cell == "NA" or (key in _MISSING and key not in _AMBIGUOUS_ANSWERS) else key
