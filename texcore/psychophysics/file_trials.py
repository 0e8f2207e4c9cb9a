"""Turns the rows of one file into trials: scores them, selects them, and assigns their participants."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.data.tables import MissingColumnError, fold_name, get_column_name
from texcore.errors import TexcoreError, format_truncated_list
from texcore.psychophysics.overlaps import TrialFingerprints
from texcore.psychophysics.practice import find_practice_rows
from texcore.psychophysics.scoring import parse_scores, score_responses
from texcore.psychophysics.spelling import get_loose_key, map_cells
from texcore.psychophysics.trial_files import ScannedFile, scan_file

#: In texcore's own records, whether a trial meets ``where``. The exclusion rules need the other trials too.
IS_SELECTED = "is_selected"
NOT_SELECTED = "not selected by --where"
_PARTICIPANT_COLUMNS = ("participant", "prolific_pid", "participant_id", "subject", "subject_id")
_TRIAL_NUMBER_COLUMNS = {"trial", "trial_index", "trial_number", "trial_num", "trial_nr", "trial_no", "time_elapsed"}
_OPTIONAL_COLUMNS = (*_PARTICIPANT_COLUMNS, "trial_type", "task", "trial_index", "origin")


@dataclass(frozen=True)
class ReadOptions:
    """The options of :func:`read_trials`. ``where`` maps each column to the values that it may have."""

    participant: str | None
    correct: str
    response: str | None
    expected: str | None
    by: tuple[str, ...]
    where: Mapping[str, list[str]]
    practice: str

    @property
    def score_columns(self) -> list[str]:
        """The columns from which trials are scored."""
        return [self.response, self.expected] if self.response and self.expected else [self.correct]


@dataclass(frozen=True)
class FileTrials:
    """The trials of one file.

    Attributes
    ----------
    trials : DataFrame
        As :func:`read_trials` returns them.
    left_out : list of DataFrame
        Each has ``participant``, ``reason`` and ``n_trials``.
    other_row_count : int
        The rows that are not trials, such as instructions.
    has_ids : bool
        Whether the file has a participant column.
    fingerprints : TrialFingerprints or None
        None for texcore's own records, whose trials have ids.
    """

    trials: pd.DataFrame
    left_out: list[pd.DataFrame]
    other_row_count: int
    has_ids: bool
    fingerprints: TrialFingerprints | None


def read_file_trials(path: Path, default_participant: str, options: ReadOptions) -> FileTrials:
    """Read ``path``. ``default_participant`` names the participant of a jsPsych file without ids."""
    required = [*options.score_columns, *options.by, *filter(None, [options.participant]), *options.where]
    try:
        scanned = scan_file(path, required=required, optional=_OPTIONAL_COLUMNS, practice=options.practice)
        if not len(scanned.cells):
            raise TexcoreError("the file has no trials yet.")
        for name in required:
            get_column_name(scanned.names, name)
    except MissingColumnError as error:
        if error.name in options.score_columns:
            raise TexcoreError(f"{error} Name the scores with --correct, or with --response and --expected.") from error
        if error.name in options.by:
            raise TexcoreError(f"{error} Name the columns that define a condition with --by.") from error
        raise
    return _parse_trials(scanned, path, default_participant, options)


def _parse_trials(scanned: ScannedFile, path: Path, default_participant: str, options: ReadOptions) -> FileTrials:
    is_selected = _select_rows(scanned, options.where)
    scores, lacks_expected = _score_rows(scanned, options, is_selected)
    id_column = _find_id_column(scanned, options.participant)
    table = pd.DataFrame({name: _get_cells(scanned, name) for name in options.by}, scanned.cells.index, copy=False)
    is_trial = _find_trial_rows(scanned, scores)
    if id_column:
        table["participant"] = _get_cells(scanned, id_column)
    else:
        table["participant"] = _get_run_names(scanned, is_trial, default_participant)
    blank = table.isin(["", "null"] if _is_jspsych(scanned) else [""])
    is_trial &= ~(blank.any(axis=1).to_numpy() & np.isnan(scores))
    masks = {NOT_SELECTED: is_trial & ~is_selected}
    is_included = is_trial & is_selected
    practice_masks = find_practice_rows(
        scanned.practice_marks,
        is_included,
        names=scanned.names,
        practice="none" if scanned.is_native else options.practice,
        chosen_columns=[*options.by, *options.where],
    )
    for name, mask in practice_masks.items():
        masks[f"practice, by the column {name}"] = mask & is_included
        is_included = is_included & ~mask
    _check_complete(blank[is_included], scanned.cells.index[is_included & lacks_expected], options)
    table["correct"] = scores
    other_row_count = int((~is_trial).sum())
    if scanned.is_native:
        return FileTrials(
            _join_records(table, scanned, is_selected, options)[is_trial], [], other_row_count, True, None
        )
    if "origin" in scanned.cells and "origin" not in table:
        table["origin"] = scanned.cells["origin"]
    left_out = [_count_trials(table["participant"][mask], reason) for reason, mask in masks.items() if mask.any()]
    fingerprints = _create_fingerprints(path, scanned, id_column, scores, is_included)
    return FileTrials(table[is_included], left_out, other_row_count, bool(id_column), fingerprints)


def _get_cells(scanned: ScannedFile, name: str) -> pd.Series:
    return scanned.cells[get_column_name(scanned.names, name)]


def _get_text(scanned: ScannedFile, name: str) -> pd.Series:
    """Return a column as text, even if it is one of the numeric columns of texcore's own records."""
    cells = _get_cells(scanned, name)
    return cells if cells.dtype == object else cells.astype(str).where(cells.notna(), "")


def _is_jspsych(scanned: ScannedFile) -> bool:
    return "trial_type" in scanned.names


def _select_rows(scanned: ScannedFile, where: Mapping[str, list[str]]) -> np.ndarray:
    is_selected = np.ones(len(scanned.cells), bool)
    for name, values in where.items():
        keys = map_cells(_get_text(scanned, name), get_loose_key)
        is_selected &= pd.Index(keys, object).isin(list(map(get_loose_key, values)))
    return is_selected


def _score_rows(scanned: ScannedFile, options: ReadOptions, is_selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's score, and a mask of the rows that have a response but no expected one."""
    columns = [_get_text(scanned, name) for name in options.score_columns]
    if len(columns) == 2:
        scores, lacks_expected = score_responses(*columns)
    else:
        scores, lacks_expected = parse_scores(columns[0], is_selected), np.zeros(len(is_selected), bool)
    if np.isnan(scores).all():
        raise TexcoreError(f"no row has a value in {' and '.join(options.score_columns)}.")
    return scores, lacks_expected


def _find_id_column(scanned: ScannedFile, participant: str | None) -> str | None:
    names = set(map(fold_name, scanned.names))
    participant = participant or next((name for name in _PARTICIPANT_COLUMNS if name in names), None)
    if participant is None and not _is_jspsych(scanned):
        raise TexcoreError(f"specify the id column with --participant; got {format_truncated_list(scanned.names, 20)}.")
    return participant


def _find_trial_rows(scanned: ScannedFile, scores: np.ndarray) -> np.ndarray:
    """Return a mask without jsPsych's row types that are never scored, such as instructions and fixations."""
    if not _is_jspsych(scanned):
        return np.ones(len(scores), bool)
    row_types = [scanned.cells[name].to_numpy() for name in ("trial_type", "task") if name in scanned.cells]
    return np.array(pd.Series(~np.isnan(scores)).groupby(row_types).transform("any"))


def _get_run_names(scanned: ScannedFile, is_trial: np.ndarray, file_name: str) -> pd.Series:
    """Return ``file_name`` for each row, with a number if the file holds several runs of the experiment.

    A run starts with each section, unless jsPsych's ``trial_index`` goes on increasing there.
    """
    is_start = np.diff(scanned.sections, prepend=-1) != 0
    indices = np.full(len(is_start), np.nan)
    if "trial_index" in scanned.cells:
        indices = pd.to_numeric(scanned.cells["trial_index"], errors="coerce").to_numpy(float)
        is_start &= ~(np.diff(indices, prepend=np.inf) > 0)
    runs = is_start.cumsum()
    numbered = pd.DataFrame({"run": runs, "trial_index": indices}, scanned.cells.index)[is_trial].dropna()
    if len(repeats := numbered.index[numbered.duplicated()]):
        cause = f"row {repeats[0]} repeats a trial_index, so the file holds several runs, but it has no id column."
        raise TexcoreError(f"{cause} Specify it with --participant, or save each run as its own file.")
    trial_runs = np.unique(runs[is_trial])
    names = [f"{file_name}#{number + 1}" for number in range(len(trial_runs))] if len(trial_runs) > 1 else [file_name]
    positions = trial_runs.searchsorted(runs).clip(max=len(names) - 1)
    return pd.Series(np.array(names, dtype=object)[positions], scanned.cells.index, object)


def _check_complete(blank: pd.DataFrame, rows_without_expected: pd.Index, options: ReadOptions) -> None:
    remedy = "Fill it in, or leave such rows out with --where."
    if len(incomplete := blank[blank.any(axis=1)]):
        raise TexcoreError(f"row {incomplete.index[0]} is scored, but has no {incomplete.iloc[0].idxmax()}. {remedy}")
    if len(rows_without_expected):
        raise TexcoreError(f"row {rows_without_expected[0]} has a response, but no {options.expected}. {remedy}")


def _join_records(
    table: pd.DataFrame, scanned: ScannedFile, is_selected: np.ndarray, options: ReadOptions
) -> pd.DataFrame:
    other_columns = scanned.cells.drop(columns=[*table.columns, "excluded", IS_SELECTED], errors="ignore")
    records = pd.concat([table, other_columns], axis=1)
    return records.assign(**{IS_SELECTED: is_selected}) if options.where else records


def _count_trials(participants: pd.Series, reason: str) -> pd.DataFrame:
    counts = participants.value_counts(sort=False)
    return pd.DataFrame({"participant": counts.index, "reason": reason, "n_trials": counts.to_numpy()})


def _create_fingerprints(
    path: Path, scanned: ScannedFile, id_column: str | None, scores: np.ndarray, is_included: np.ndarray
) -> TrialFingerprints:
    participants = np.zeros(is_included.sum(), np.int64)
    if id_column:
        participants = map_cells(
            _get_cells(scanned, id_column)[is_included], lambda cell: hash(get_loose_key(cell)), np.int64
        )
    return TrialFingerprints(
        path,
        scanned.cells.index.to_numpy()[is_included].astype(np.int32),
        scanned.sections[is_included],
        participants,
        scanned.row_hashes[is_included],
        scanned.response_times[is_included],
        scores[is_included] == 1,
        not _TRIAL_NUMBER_COLUMNS.isdisjoint(map(fold_name, scanned.names)),
    )
