"""Compares cells that different programs spell differently, such as 1 and 1.0."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from texcore.errors import TexcoreError

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0{1,2}")  # 1.000 is a thousand in some locales
_NUMBER = re.compile(r"[+-]?([0-9]{1,20}([.,][0-9]{0,20})?|[.,][0-9]{1,20})(e[+-][0-9]{1,2})?")
_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}


def map_cells(cells: pd.Series, function: Callable[[str], object], dtype: DTypeLike = object) -> np.ndarray:
    """Return ``function`` of each cell, with one call for each distinct cell."""
    codes, values = pd.factorize(cells.to_numpy(object))
    return np.asarray(np.fromiter(map(function, values), dtype, len(values))[codes])


def get_value_key(cell: str) -> str:
    """Return a key that is equal for cells that differ in Unicode form, white space, ".0" or a boolean's case."""
    key = " ".join(unicodedata.normalize("NFC", cell).split())
    if match := _WHOLE_NUMBER.fullmatch(key):
        return match[1]
    return _BOOLEANS.get(key, key)


def get_loose_key(cell: str) -> str:
    """Return a key that also ignores letter case and the notation of a number, such as 007, 7 or 7,00."""
    key = (cell if cell.isascii() and cell.isalnum() else get_value_key(cell)).casefold()
    return f"{Decimal(key.replace(',', '.')).normalize():f}" if _NUMBER.fullmatch(key) else key


def normalize_spellings(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Give one spelling, in NFC, to the cells with the same :func:`get_value_key`. Also return those merged.

    Cells that share only their :func:`get_loose_key` may or may not mean the same, so they are an error.
    """
    codes, spellings = pd.factorize(cells.to_numpy(object))
    hashes = pd.Series(np.fromiter((hash(get_loose_key(cell)) for cell in spellings), np.int64, len(spellings)))
    similar_indices = sorted(np.flatnonzero(hashes.duplicated(keep=False)), key=lambda index: len(spellings[index]))
    shortest_spellings: dict[str, str] = {}
    replaced_spellings = []
    for index in similar_indices:
        spelling = spellings[index]
        shortest = shortest_spellings.setdefault(get_loose_key(spelling), spelling)
        if get_value_key(shortest) != get_value_key(spelling):
            cause = f"{cells.name} is spelled both {shortest!r} and {spelling!r}."
            raise TexcoreError(f"{cause} Use one spelling if they mean the same; otherwise rename one.")
        if spelling != shortest:
            replaced_spellings.append(spelling)
            spellings[index] = shortest
    spellings[:] = [unicodedata.normalize("NFC", spelling) for spelling in spellings]
    return spellings[codes], replaced_spellings
