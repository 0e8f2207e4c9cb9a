"""Finds trials that would count twice: identical files, overlapping exports and repeated rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.errors import TexcoreError

_FALSE_ALARM_RATE = 1e-4
#: Response times are no evidence if two of them are equal more often than this.
_MAX_COLLISION_RATE = 0.15
_MIN_COLLISION_RATE = 0.005
#: An overlap is located by its first row or, if that is not unique, by its first 30.
_ANCHOR_LENGTHS = (1, 30)
#: Without response times, fewer equal rows than this are not taken for a copy.
_MIN_SHARED_ROW_COUNT = 10
#: A section is compared with this many earlier sections of each of its participants, which keeps the time linear.
_MAX_COMPARED_SECTIONS = 20
_REMEDY = "Remove the copy. If both are real, add a column that tells them apart, such as session."


@dataclass(frozen=True)
class TrialFingerprints:
    """What identifies each trial of one file.

    Attributes
    ----------
    participants : array of int
        A hash of the participant's id, or 0 if the file has no such column.
    row_hashes : array of int
        Of the whole row.
    response_times : array of float
        NaN where there is none.
    is_numbered : bool
        Whether the rows have a trial number, so that no two should be equal.
    """

    path: Path
    row_numbers: np.ndarray
    sections: np.ndarray
    participants: np.ndarray
    row_hashes: np.ndarray
    response_times: np.ndarray
    is_correct: np.ndarray
    is_numbered: bool


@dataclass(frozen=True, eq=False)
class _Section:
    """Consecutive rows of a file. ``row_hashes`` are in a stable order by ``participants``, which is sorted."""

    location: str
    participants: np.ndarray
    row_hashes: np.ndarray

    def get_row_hashes(self, participant: int) -> np.ndarray:
        start, stop = self.participants.searchsorted(participant), self.participants.searchsorted(participant, "right")
        return self.row_hashes[start:stop]


def check_overlaps(files: list[TrialFingerprints]) -> None:
    """Raise ``TexcoreError`` if ``files`` hold a trial twice."""
    if not (files := [file for file in files if len(file.row_hashes)]):
        return
    _check_identical_files(files)
    _check_response_times(files)
    _check_sections([section for file in files for section in _split_sections(file)])
    for file in files:
        if file.is_numbered:
            _check_numbered_rows(file)


def _check_identical_files(files: list[TrialFingerprints]) -> None:
    paths: dict[int, Path] = {}
    for file in files:
        if paths.setdefault(key := hash(file.row_hashes.tobytes()), file.path) != file.path:
            raise TexcoreError(f"{file.path} has the same trials as {paths[key]}, which would count twice. {_REMEDY}")


def _check_response_times(files: list[TrialFingerprints]) -> None:
    """Refuse a participant's run of response times and scores that occurs twice, whatever the other columns hold."""
    times = np.concatenate([file.response_times for file in files])
    participants = np.concatenate([file.participants for file in files])
    order = np.flatnonzero(~np.isnan(times))
    order = order[participants[order].argsort(kind="stable")]
    is_change = np.diff(times[order], prepend=0) != 0  # a constant, such as a deadline, is no evidence
    order = order[is_change]
    times, participants = times[order], participants[order]
    run_length = _get_improbable_run_length(times, participants)
    if run_length is None or (run_count := len(order) - run_length + 1) < 2:
        return
    times[np.concatenate([file.is_correct for file in files])[order]] *= -1  # the sign encodes the score
    run_hashes = participants[:run_count].view(np.uint64)
    for offset in range(run_length):
        run_hashes = pd.util.hash_array(run_hashes + times[offset : offset + run_count].view(np.uint32))
    is_repeat = pd.Series(run_hashes).duplicated().to_numpy() & (participants[:run_count] == participants[-run_count:])
    if is_repeat.any():
        repeat = is_repeat.argmax()
        original = np.argmax(run_hashes == run_hashes[repeat])
        first, second = _format_location(files, int(order[original])), _format_location(files, int(order[repeat]))
        cause = f"The trials from {second} repeat the response times of those from {first}, and would count twice."
        raise TexcoreError(f"{cause} Remove the copy.")


def _get_improbable_run_length(times: np.ndarray, participants: np.ndarray) -> int | None:
    """Return the length of a run of ``times`` that no participant repeats by chance, or None if they are too coarse."""
    if len(times) < 2:
        return None
    counts = np.unique(times, return_counts=True)[1]
    collision_rate = max(counts @ (counts - 1.0) / (len(times) * (len(times) - 1)), _MIN_COLLISION_RATE)
    if collision_rate > _MAX_COLLISION_RATE:
        return None
    pair_count = np.square(np.unique(participants, return_counts=True)[1], dtype=float).sum()
    # One participant's times are less spread than everyone's, so the rate is tripled.
    return math.ceil(math.log(_FALSE_ALARM_RATE / pair_count) / math.log(3 * collision_rate))


def _format_location(files: list[TrialFingerprints], position: int) -> str:
    """Return the file and row of the trial at ``position`` in the concatenation of ``files``."""
    stops = np.cumsum([len(file.row_numbers) for file in files])
    index = int(stops.searchsorted(position, "right"))
    return f"row {files[index].row_numbers[position - stops[index]]} of {files[index].path}"


def _split_sections(file: TrialFingerprints) -> Iterator[_Section]:
    starts = np.flatnonzero(np.diff(file.sections, prepend=-1))
    stops = np.append(starts[1:], len(file.sections))
    is_long = stops - starts >= _MIN_SHARED_ROW_COUNT
    if len(starts) > 1 and not is_long.any():  # such as one JSON list per trial
        starts, stops, is_long = starts[:1], stops[-1:], np.array([True])
    for start, stop in zip(starts[is_long], stops[is_long], strict=True):
        order = start + file.participants[start:stop].argsort(kind="stable")
        location = f"row {file.row_numbers[start]} of {file.path}"
        yield _Section(location, file.participants[order], file.row_hashes[order])


def _check_sections(sections: list[_Section]) -> None:
    """Refuse two sections in which the rows of every participant that they share overlap."""
    if len(sections) < 2:
        return
    section_participants = [np.unique(section.participants) for section in sections]
    participants = np.concatenate(section_participants)
    order = participants.argsort(kind="stable")
    indices = np.repeat(np.arange(len(sections)), list(map(len, section_participants)))[order]
    participants = participants[order]
    pairs: set[tuple[int, int]] = set()
    for distance in range(1, _MAX_COMPARED_SECTIONS + 1):
        is_shared = participants[distance:] == participants[:-distance]
        pairs.update(zip(indices[:-distance][is_shared].tolist(), indices[distance:][is_shared].tolist(), strict=True))
    for first, second in sorted(pairs):
        shared_participants = np.intersect1d(section_participants[first], section_participants[second], True)
        if row_count := _count_section_overlap(sections[first], sections[second], shared_participants):
            locations = f"The trials from {sections[second].location} and those from {sections[first].location}"
            raise TexcoreError(f"{locations} share {row_count:,} rows, which would count twice. {_REMEDY}")


def _count_section_overlap(first: _Section, second: _Section, participants: np.ndarray) -> int:
    total = 0
    for participant in participants:
        rows = first.get_row_hashes(participant), second.get_row_hashes(participant)
        if participant == 0:  # without ids, different people's rows are often equal in part
            count = len(rows[0]) * np.array_equal(*rows)
        else:
            count = max(_count_overlap(*rows), _count_overlap(*reversed(rows)))
        if not count:
            return 0
        total += count
    return total if total >= _MIN_SHARED_ROW_COUNT else 0


def _count_overlap(earlier: np.ndarray, later: np.ndarray) -> int:
    """Return the number of rows that ``later`` copies from ``earlier``, or 0.

    A copy starts in ``earlier`` and agrees with it until either ends; or it reorders rows that are all distinct.
    """
    content = earlier.tobytes()
    offsets = [0]
    for anchor_length in _ANCHOR_LENGTHS:
        anchor = later[:anchor_length].tobytes()
        if len(later) >= anchor_length and content.count(anchor) == 1:
            offsets.append(content.find(anchor) // earlier.itemsize)
    for offset in offsets:
        length = min(len(earlier) - offset, len(later))
        if np.array_equal(earlier[offset : offset + length], later[:length]):
            return length
    is_distinct = all(len(np.unique(rows)) == len(rows) for rows in (earlier, later))
    return len(later) if is_distinct and np.isin(later, earlier).all() else 0


def _check_numbered_rows(file: TrialFingerprints) -> None:
    """Refuse a timed row that equals the one before, and a participant whose every row occurs twice."""
    is_repeat = (np.diff(file.row_hashes, prepend=0) == 0) & ~np.isnan(file.response_times)
    has_copy = pd.Series(file.row_hashes).duplicated(keep=False)
    if has_copy.any():
        groups = has_copy.groupby(file.participants)
        is_doubled = groups.transform("all") & (groups.transform("size") >= 2 * _MIN_SHARED_ROW_COUNT)
        is_repeat |= (is_doubled & pd.Series(file.row_hashes).duplicated()).to_numpy() & (file.participants != 0)
    if is_repeat.any():
        repeat = is_repeat.argmax()
        original = np.argmax(file.row_hashes == file.row_hashes[repeat])
        cause = f"row {file.row_numbers[repeat]} repeats row {file.row_numbers[original]}, and would count twice."
        raise TexcoreError(f"{file.path}: {cause} {_REMEDY}")
