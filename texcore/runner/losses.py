"""Find the notebooks whose new results would replace a measurement with "not run".

A notebook's tables, figures and prose describe one another, so its results are replaced or kept as a whole.
"""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from texcore.errors import format_count, format_truncated_list
from texcore.runner.manifest import NotebookEntry, NotebookStatus, read_manifest
from texcore.runner.saved_tables import VERDICTS_FILE, Row, create_file_finder, get_rows, read_cells
from texcore.runner.sections import list_omissions, load_section
from texcore.status import Status

_STATUS_COLUMNS = ("status", "verdict")
_REASON_COLUMNS = ("reason", "evidence")


class _Result(NamedTuple):
    """One notebook's entry in the run in ``directory``."""

    directory: Path
    name: str
    entry: NotebookEntry

    def read_table(self, file: str) -> pd.DataFrame:
        return read_cells(create_file_finder(self.directory)(file))

    def list_omissions(self) -> list[tuple[str, str]]:
        return list_omissions(load_section(create_file_finder(self.directory), self.name, self.entry))


def find_losses(source: Path, destination: Path) -> dict[str, str]:
    """Return, for each notebook that succeeded in ``source``, what copying it to ``destination`` would lose, or ""."""
    old_entries = read_manifest(destination)["notebooks"] if (destination / "manifest.json").exists() else {}
    return {
        name: _describe_loss(_Result(destination, name, old_entries[name]), _Result(source, name, entry))
        if name in old_entries
        else ""
        for name, entry in read_manifest(source)["notebooks"].items()
        if entry["status"] == NotebookStatus.OK
    }


def _describe_loss(old: _Result, new: _Result) -> str:
    """A row that merely disappears was deselected. It is lost if something else is newly marked as not run."""
    lost_counts, reasons = Counter[str](), _list_new_omissions(old, new)
    old_layouts, new_layouts = old.entry.get("tables", {}), new.entry.get("tables", {})
    for file, layout in (new_layouts | old_layouts).items():
        keys = [key for key in layout["keys"] if key in new_layouts.get(file, layout)["keys"]]
        old_measured, old_not_run = _split_by_status(old.read_table(file))
        new_measured, new_not_run = _split_by_status(new.read_table(file))
        lost_counts[Path(file).name] = len(get_rows(old_measured, keys) - get_rows(new_measured, keys))
        known_keys = get_rows(old_not_run, keys) if len(new_measured) or old_measured.empty else set()
        reasons += _list_reasons(new_not_run, keys, known_keys)
        if len(old_measured) and Path(file).name == VERDICTS_FILE and file not in new_layouts:
            reasons.append("it saved no verdicts")
    # Even without a measured verdict, a gathering notebook has the evidence of the notebooks that it read.
    lacks_verdicts = new.entry.get("gathers") and old.entry["status"] == NotebookStatus.OK
    if not reasons or not (lost_counts.total() or (lacks_verdicts and _list_new_omissions(old, new))):
        return ""
    losses = [f"{format_count(count, 'row')} of {file}" for file, count in lost_counts.items() if count]
    cause, *other_causes = dict.fromkeys(reason.rstrip(".") for reason in reasons)
    suffix = f" (and {format_count(len(other_causes), 'other reason')})" if other_causes else ""
    return f"{format_truncated_list(losses, 3) or 'its evidence'} would be lost. Not run: {cause}{suffix}."


def _split_by_status(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows that have a result, and those that are marked as not run."""
    is_not_run = table.filter(_STATUS_COLUMNS).eq(Status.NOT_RUN.value).any(axis=1).astype(bool)
    return table[~is_not_run], table[is_not_run]


def _list_reasons(not_run: pd.DataFrame, keys: list[str], known_keys: set[Row]) -> list[str]:
    """Return the reason of each row whose ``keys`` are not among ``known_keys``."""
    rows = sorted(get_rows(not_run, [*keys, *_REASON_COLUMNS]))
    new_rows = [row for row in rows if row[: len(keys)] not in known_keys]
    return ["".join(row[len(keys) :]) or " ".join(row).strip() for row in new_rows]


def _list_new_omissions(old: _Result, new: _Result) -> list[str]:
    """Return the "Not run" sentences under each heading that has more than it had, since their wording can change."""
    old_omissions, new_omissions = dict(old.list_omissions()), dict(new.list_omissions())
    headings = Counter(new_omissions.values()) - Counter(old_omissions.values())
    return [reason for reason, heading in new_omissions.items() if heading in headings and reason not in old_omissions]
