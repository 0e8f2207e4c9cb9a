"""Reads and combines the trials of texcore's databases and of other laboratories' files."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.data.tables import prefix_errors
from texcore.errors import TexcoreError, format_count, format_truncated_list
from texcore.psychophysics.file_trials import IS_SELECTED, FileTrials, ReadOptions, read_file_trials
from texcore.psychophysics.overlaps import check_overlaps
from texcore.psychophysics.spelling import normalize_spellings

CONDITION = ("odd", "reference")
MAX_TRIAL_COUNT = 5_000_000
_EXCLUSION_COLUMNS = ["participant", "reason", "n_trials"]

type Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class TrialSet:
    """The trials of some files, and an account of how they were read.

    Attributes
    ----------
    trials : DataFrame
        As :func:`read_trials` returns them.
    left_out : DataFrame
        The ``n_trials`` that each ``participant`` lost for each ``reason``, which are not in ``trials``.
    notes : list of str
        One sentence for each thing that was merged, split or passed over.
    """

    trials: pd.DataFrame
    left_out: pd.DataFrame
    notes: list[str]


def read_trials(
    files: Files,
    *,
    participant: str | None = None,
    correct: str = "correct",
    by: Sequence[str] = CONDITION,
    response: str | None = None,
    expected: str | None = None,
    where: Mapping[str, object] | None = None,
    practice: str = "auto",
) -> pd.DataFrame:
    """Read and concatenate the trials of ``files``. Column names are case-insensitive.

    Parameters
    ----------
    files : path or iterable of paths
        texcore's ``responses.sqlite``, UTF-8 delimited tables, workbooks, JSON, JSON Lines or JATOS exports.
    participant : str, optional
        The column of participant ids. By default, the first of several conventional names. In a jsPsych file with
        none, each run is one participant, named after the file.
    correct : str, default "correct"
        The column of scores: true, yes or 1; false, no or 0; or missing.
    by : sequence of str, default ("odd", "reference")
        The columns that define a condition.
    response, expected : str, optional
        Two columns that replace ``correct``: a trial is correct if they are equal.
    where : mapping, optional
        Keep the trials in which each of these columns has its value, or one of its list of values.
    practice : str, default "auto"
        The column that marks practice trials, which are left out. "auto" recognizes the conventional ones, and "none"
        keeps every trial.

    Returns
    -------
    DataFrame
        One row per trial: the ``by`` columns, ``participant``, and ``correct`` (1, 0, or NaN if missing).
        ``attrs["left_out"]`` counts the trials left out for each reason, and ``attrs["notes"]`` lists what was merged.
        texcore's own records keep all their rows and columns for :func:`analyze`, with ``where`` in ``is_selected``.

    Examples
    --------
    >>> from pathlib import Path
    >>> from texcore.psychophysics import read_trials
    >>> _ = Path("trials.csv").write_text("subject,viewing,correct\\np1,brief,yes\\np1,long,no")
    >>> read_trials("trials.csv", by=["viewing"])
      viewing participant  correct
    0   brief          p1      1.0
    1    long          p1      0.0
    >>> read_trials("trials.csv", by=["viewing"], where={"viewing": "long"}).attrs["left_out"]
    {'not selected by --where': 1}
    """
    options = create_read_options(
        participant=participant,
        correct=correct,
        by=by,
        response=response,
        expected=expected,
        where=where or {},
        practice=practice,
    )
    trial_set = read_trial_set(files, options)
    counts = trial_set.left_out.groupby("reason")["n_trials"].sum()
    trial_set.trials.attrs = {"left_out": counts.to_dict(), "notes": trial_set.notes}
    return trial_set.trials


def create_read_options(
    *,
    participant: str | None,
    correct: str,
    by: Sequence[str],
    response: str | None,
    expected: str | None,
    where: Mapping[str, object],
    practice: str,
) -> ReadOptions:
    """Validate the options of :func:`read_trials`."""
    if bool(response) != bool(expected):
        raise TexcoreError(f"response and expected must be given together; got {response=} and {expected=}.")
    if response and correct != "correct":
        raise TexcoreError(f"correct must not be given with response and expected; got {correct=}.")
    allowed_values = {
        name: list(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else [str(value)]
        for name, value in where.items()
    }
    columns = (by,) if isinstance(by, str) else tuple(dict.fromkeys(by))
    return ReadOptions(participant, correct, response, expected, columns, allowed_values, practice)


def read_trial_set(files: Files, options: ReadOptions) -> TrialSet:
    """Read ``files`` as :func:`read_trials` does, and also return who lost which trials."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    parts = _read_files(paths, options)
    check_overlaps([part.fingerprints for part in parts if part.fingerprints])
    notes = _describe_files(parts)
    left_out = [counts for part in parts for counts in part.left_out]
    file_indices = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.trials) for part in parts])
    is_native = np.array([part.fingerprints is None for part in parts])[file_indices]
    trials = pd.concat([part.trials for part in parts if len(part.trials)] or [parts[0].trials], ignore_index=True)
    del parts
    if not is_native.all():
        notes += _normalize_columns(trials, [*options.by, "participant"])
    if is_native.any():
        is_copy = is_native & _find_copied_records(trials)
        if is_copy.any():
            copies = format_count(is_copy.sum(), "trial")
            notes.append(f"Counted {copies} once, which several copies of a database hold.")
            trials, file_indices = trials[~is_copy].reset_index(drop=True), file_indices[~is_copy]
        if options.where:
            trials[IS_SELECTED] = trials[IS_SELECTED].ne(False)
    notes += _describe_shared_participants(trials["participant"], file_indices)
    trial_set = TrialSet(trials.infer_objects(), _sum_counts(left_out), notes)
    _check_selection(trial_set, options)
    return trial_set


def _read_files(paths: list[Path], options: ReadOptions) -> list[FileTrials]:
    if not paths:
        raise TexcoreError("files must name at least one file; got none.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise TexcoreError("files must be distinct; got one file twice, whose trials would count twice.")
    parts, trial_count = [], 0
    for path, name in zip(paths, _get_default_participants(paths), strict=True):
        with prefix_errors(path):
            parts.append(read_file_trials(path, name, options))
            if (trial_count := trial_count + len(parts[-1].trials)) > MAX_TRIAL_COUNT:
                limit = f"the files must hold at most {MAX_TRIAL_COUNT:,} trials; got {trial_count:,} up to this one."
                raise TexcoreError(f"{limit} Select some with --where, or pass fewer files.")
    return parts


def _get_default_participants(paths: list[Path]) -> list[str]:
    """Return each file's stem. Files with the same stem get their path from their common directory."""
    absolute_paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    directories = defaultdict(list)
    for path in absolute_paths:
        directories[path.stem.casefold()].append(path.parent)
    roots = {stem: os.path.commonpath(parents) for stem, parents in directories.items()}
    return [path.relative_to(roots[path.stem.casefold()]).with_suffix("").as_posix() for path in absolute_paths]


def _describe_files(parts: list[FileTrials]) -> list[str]:
    notes = []
    if row_count := sum(part.other_row_count for part in parts):
        notes.append(f"Passed over {format_count(row_count, 'row')} without a trial, such as instructions.")
    if names := [name for part in parts if not part.has_ids for name in part.trials["participant"].unique()]:
        notes.append(f"With no id column, each run is one participant: {format_truncated_list(names)}.")
    return notes


def _normalize_columns(trials: pd.DataFrame, names: list[str]) -> list[str]:
    """Unify the spellings in the text columns ``names``, in place, and return a note for each that changed."""
    notes = []
    for name in dict.fromkeys(names):
        cells = trials[name]
        if pd.api.types.infer_dtype(cells) != "string":  # a numeric column of texcore's records, beside another table
            cells = pd.to_numeric(cells, errors="coerce")
            if cells.isna().any():
                raise TexcoreError(f"{name} must be a number in every file, as it is in texcore's own records.")
            trials[name] = cells
            continue
        trials[name], replaced_spellings = normalize_spellings(cells)
        if replaced_spellings:
            spellings = format_truncated_list(list(map(repr, replaced_spellings)))
            notes.append(f"In {name}, merged {spellings} with another spelling of the same value.")
    return notes


def _find_copied_records(trials: pd.DataFrame) -> np.ndarray:
    """Return a mask of the records that an earlier copy of their database holds too."""
    keys = trials[["participant", "session", "trial", "response"]].assign(rt_ms=trials["rt_ms"].round(2))
    return np.asarray(keys.duplicated())


def _describe_shared_participants(participants: pd.Series, file_indices: np.ndarray) -> list[str]:
    if not len(file_indices) or file_indices[0] == file_indices[-1]:
        return []
    first_files = pd.Series(file_indices).groupby(participants.to_numpy(object), sort=False).transform("first")
    names = participants[first_files.to_numpy() != file_indices].unique()
    if not len(names):
        return []
    participants = format_count(len(names), "participant")
    return [f"Combined the trials of {participants} from several files: {format_truncated_list(names)}."]


def _sum_counts(counts: list[pd.DataFrame]) -> pd.DataFrame:
    if not counts:
        return pd.DataFrame(columns=_EXCLUSION_COLUMNS).astype({"n_trials": int})
    return pd.concat(counts).groupby(["participant", "reason"], as_index=False, sort=False)[["n_trials"]].sum()


def _check_selection(trial_set: TrialSet, options: ReadOptions) -> None:
    trials = trial_set.trials
    if len(trials) and (IS_SELECTED not in trials or trials[IS_SELECTED].any()):
        return
    if not options.where:
        raise TexcoreError("Every trial is marked as practice. Keep them with --practice none.")
    conditions = " and ".join(f"{name}={' or '.join(values)}" for name, values in options.where.items())
    raise TexcoreError(f"No trial, other than practice, has {conditions}. Check the values of --where.")
