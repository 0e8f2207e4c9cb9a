"""The ids and the values of arrays and DataFrames."""

from collections.abc import Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from texcore.errors import TexcoreError, format_truncated_list


def get_frame_ids(frame: pd.DataFrame | pd.Series) -> np.ndarray | None:
    """Return the index of ``frame``, or None if it is the default one: unnamed, and 0 to n − 1 in order."""
    is_default = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return None if is_default else np.asarray(frame.index)


def create_join_keys(name: str, ids: Iterable[object]) -> pd.Index:
    """Return unique ``ids`` as text, so that the id 7 matches "7", and a path matches its string."""
    keys = pd.Index([id_.as_posix() if isinstance(id_, PurePath) else str(id_) for id_ in ids], dtype=object)
    if not keys.is_unique:
        raise TexcoreError(f"{name} has duplicate ids: {format_truncated_list(keys[keys.duplicated()].unique())}.")
    return keys


def convert_to_array(name: str, values: ArrayLike) -> np.ndarray:
    """Return ``values`` as a numeric array. A DataFrame's missing values become NaN."""
    if isinstance(values, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(values).infer_objects()
        if text_columns := [column for column, dtype in frame.dtypes.items() if dtype.kind not in "fiub"]:
            raise TexcoreError(
                f"The columns of {name} must be numeric; got other values in {format_truncated_list(text_columns)}. "
                "Move the ids to the index with set_index, and drop any labels."
            )
        if (array := np.asarray(values)).dtype == object:  # nullable or mixed column types
            array = frame.to_numpy(float, na_value=np.nan).reshape(values.shape)
        return array
    if (array := np.asarray(values)).dtype.kind not in "fiub":
        raise TexcoreError(f"{name} must be an array of numbers; got {array.dtype} {array.shape}.")
    return array
