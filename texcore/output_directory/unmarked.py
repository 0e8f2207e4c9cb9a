"""Recognise the output of texcore versions that kept no record of the files that they wrote."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median_low

#: The header of each table, by command and file name. These are a released format.
_HEADERS = {
    "evaluate": {
        "results.csv": "dataset,model,preprocess,classifier,accuracy,low,high,status,reason",
        "summary.csv": "dataset,model,preprocess,accuracy,low,high,std,knn,lda,svm,status,reason,checkpoint,pooling,"
        "survey_row",
        "splits.csv": "dataset,model,classifier,split,accuracy",
        "predictions.csv": "dataset,model,classifier,split,id,label,predicted,correct",
        "paired_tests.csv": "dataset,model,baseline,difference,low,high,p",
        "skipped.csv": "dataset,id,reason",
    },
    "audit": {
        "unreadable.csv": "id,reason",
        "classes.csv": "label,images,distinct",
        "duplicates.csv": "id,group,label,exact,crosses_classes,crosses_splits",
    },
    "analyze": {
        "accuracy.csv": ".*accuracy,low,high,d_prime,d_prime_low,d_prime_high,n_correct,n_trials,n_participants.*",
        "participants.csv": ".*participant,accuracy,n_correct,n_trials(,origin)?",
        "exclusions.csv": "participant,reason,n_trials(,origin)?",
        "noise_ceiling.csv": "lower,upper,n_participants,n_conditions(,origin)?",
        "trials.csv": ".*,excluded(,origin)?",
        "model_alignment.csv": "model,layer,accuracy,agreement,kappa,low,high",
    },
}
_FIGURES = {"audit": ("classes.png", "duplicates.png"), "analyze": ("accuracy.png", "pairs.png")}
_FIGURE_SIGNATURE = re.compile(rb"\x89PNG.*Software\0Matplotlib.*pHYs\0\0\x17\x12", re.DOTALL)  # 150 dpi
_HEADER_BYTES = 1 << 16
#: A file that is this much newer than the command's other files was edited.
MAX_DELAY_SECONDS = 60
#: It is written after an extraction, which can take hours.
_DELAYED_NAMES = {"model_alignment.csv"}


def list_unmarked_names(command: str) -> list[str]:
    """Return the name of each file that those versions of ``command`` could write."""
    return [*_HEADERS.get(command, ()), *_FIGURES.get(command, ())]


def find_unmarked_outputs(directory: Path, command: str) -> set[str]:
    """Return the names of the files that ``command`` wrote in ``directory``.

    One familiar header could be a coincidence, so at least half of the command's tables must have theirs.
    """
    headers = _HEADERS.get(command, {})
    tables = {
        name for name, header in headers.items() if re.match(f"{header}\n".encode(), _read_start(directory / name))
    }
    if not tables or 2 * len(tables) < len(headers):
        return set()
    figures = {name for name in _FIGURES.get(command, ()) if _FIGURE_SIGNATURE.match(_read_start(directory / name))}
    return drop_edited_files(directory, (tables | figures) - _DELAYED_NAMES) | (tables & _DELAYED_NAMES)


def drop_edited_files(directory: Path, names: Iterable[str]) -> set[str]:
    """Return the existing files among ``names``, which were written together, less those that are much newer."""
    times = {name: (directory / name).stat().st_mtime for name in names if (directory / name).is_file()}
    deadline = median_low(times.values() or [0]) + MAX_DELAY_SECONDS
    return {name for name, time in times.items() if time <= deadline}


def _read_start(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)
