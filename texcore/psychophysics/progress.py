"""Each participant's progress in a study, for following it and for approving submissions."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.psychophysics.database import iter_progress
from texcore.psychophysics.exclusions import PRACTICE, get_exclusion_reasons

#: An unfinished run is active until this long after its last stored answer.
ACTIVITY_TIMEOUT = timedelta(minutes=10)
COLUMNS = (
    *("participant", "session", "study", "state", "answered", "planned", "started_utc", "last_answer_utc"),
    *("minutes", "accuracy", "usable_trials", "excluded_trials", "flags"),
)


class RunState(StrEnum):
    """Whether a run has all its answers, and otherwise whether one arrived within ``ACTIVITY_TIMEOUT``."""

    FINISHED = "finished"
    ACTIVE = "active"
    INACTIVE = "inactive"


def summarize_progress(path: Path, *, now: datetime | None = None) -> pd.DataFrame:
    """Return ``COLUMNS`` for each run of the database ``path``, which need not exist yet.

    ``answered`` and ``planned`` include the practice. ``accuracy`` is over all other answers. ``flags`` lists the
    default exclusion rules that apply, each with its trial count.
    """
    now = now or datetime.now(UTC)
    tables = [_summarize_runs(runs, trials, now) for runs, trials in iter_progress(path)] if path.exists() else []
    return pd.concat(tables).sort_index().reset_index(drop=True) if tables else pd.DataFrame(columns=list(COLUMNS))


def _summarize_runs(runs: pd.DataFrame, trials: pd.DataFrame, now: datetime) -> pd.DataFrame:
    runs = runs.rename(columns={"consented": "started_utc", "last_answer": "last_answer_utc"})
    started = pd.to_datetime(runs["started_utc"], utc=True)
    last_seen = pd.to_datetime(runs["last_answer_utc"].fillna(runs["started_utc"]), utc=True)
    is_recent = now - last_seen <= ACTIVITY_TIMEOUT
    conditions = [runs["answered"] == runs["planned"], is_recent]
    runs["state"] = np.select(conditions, [RunState.FINISHED, RunState.ACTIVE], RunState.INACTIVE)
    runs["minutes"] = ((last_seen - started).dt.total_seconds() / 60).round(1)

    trials["reason"] = get_exclusion_reasons(trials) if len(trials) else ""
    trials = trials[trials["reason"] != PRACTICE]
    is_usable = trials["reason"] == ""
    runs["accuracy"] = trials["correct"].astype(float).groupby(trials["run"]).mean().round(3)
    for name, mask in (("usable_trials", is_usable), ("excluded_trials", ~is_usable)):
        runs[name] = trials.loc[mask, "run"].value_counts().reindex(runs.index, fill_value=0)
    flags: dict[int, list[str]] = {run: [] for run in runs.index}
    for run, reason, count in trials[~is_usable].groupby(["run", "reason"]).size().reset_index().to_numpy():
        flags[run].append(f"{reason} ({count})")
    runs["flags"] = ["; ".join(reasons) for reasons in flags.values()]
    return runs[list(COLUMNS)]
