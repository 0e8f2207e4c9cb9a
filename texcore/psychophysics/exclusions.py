"""The rules that exclude trials and participants."""

import math

import pandas as pd

from texcore.psychophysics.database import NUMERIC_COLUMNS

PRACTICE, NO_RESPONSE = "practice", "no response"
MIN_RT_MS = 150
#: The rules on a participant's response patterns apply from this many trials.
MIN_TRIAL_COUNT = 30


def _find_display_faults(trials: pd.DataFrame) -> dict[str, pd.Series]:
    """Return a mask for each rule on what was shown. A trial without the measurements, as in format 1, passes."""
    measured = trials.reindex(columns=list(NUMERIC_COLUMNS)).apply(pd.to_numeric, errors="coerce").astype(float)
    width, height, eccentricity = measured["disc_width_px"], measured["disc_height_px"], measured["eccentricity_px"]
    tolerance = 1 / measured["pixel_ratio"]  # one device pixel
    # The discs' centres are at 30, 150 and 270 degrees around the centre of the viewport.
    overflow_x = math.sqrt(3) * eccentricity + width - measured["viewport_width_px"]
    overflow_y = 2 * eccentricity + height - measured["viewport_height_px"]
    return {
        "trial: it had been shown before": measured["repeated"] == 1,
        "trial: the page was not in full screen": (measured["fullscreen"] == 0) & width.notna(),
        "trial: the discs were not round": (width - height).abs() > tolerance,
        "trial: the discs were too small": width < measured["min_disc_px"] - tolerance,
        "trial: the discs did not fit the window": (overflow_x > tolerance) | (overflow_y > tolerance),
    }


def get_exclusion_reasons(
    trials: pd.DataFrame, *, keep_all: bool = False, min_accuracy: float | None = None
) -> pd.Series:
    """Return the first rule that excludes each trial, or an empty string.

    Most rules need the columns of texcore's database, so other tables lose only their missing responses. ``keep_all``
    disables every rule except missing responses, practice trials and ``min_accuracy``.
    """
    reasons = pd.Series("", trials.index, dtype=object)

    def exclude_rows(mask: pd.Series, reason: str) -> None:
        reasons[mask.reindex(trials.index, fill_value=False).astype(bool) & (reasons == "")] = reason

    def aggregate_by_participant(values: pd.Series, function: str = "mean") -> pd.Series:
        """Aggregate ``values`` over each participant's remaining trials."""
        return values[reasons == ""].groupby(trials["participant"]).transform(function)

    if "planned_trials" in trials:
        exclude_rows(trials["block"] == 0, PRACTICE)
    exclude_rows(trials["correct"].isna(), NO_RESPONSE)
    if "planned_trials" in trials and not keep_all:
        native = trials[trials["planned_trials"].notna()]
        session_sizes = native.groupby(["participant", "session"])["correct"].transform("size")
        longest_rows = session_sizes.groupby(native["participant"]).transform("idxmax")
        longest_session = native.loc[longest_rows, "session"].to_numpy()
        exclude_rows(native["session"] != longest_session, "trial: not from the participant's longest session")
        exclude_rows(native["focus_lost"] == 1, "trial: the page lost focus")
        frame_error = (native["exposure_ms"] - native["planned_exposure_ms"]).abs() * native["refresh_hz"] / 1000
        exclude_rows(frame_error > 1.5, "trial: the exposure was off by over 1.5 frames")
        for reason, mask in _find_display_faults(native).items():
            exclude_rows(mask, reason)
        trial_count = aggregate_by_participant(trials["correct"], "size").reindex(trials.index)
        is_incomplete = trial_count < trials["planned_trials"] / 2
        exclude_rows(is_incomplete, "participant: under half of the planned trials are usable")
        has_min_trials = trial_count >= MIN_TRIAL_COUNT
        fast_rate = aggregate_by_participant(trials["rt_ms"] < MIN_RT_MS)
        exclude_rows(has_min_trials & (fast_rate > 0.2), f"participant: over 20% of answers in {MIN_RT_MS} ms")
        for key in native["response"].unique():
            key_rate = aggregate_by_participant(trials["response"] == key)
            exclude_rows(has_min_trials & (key_rate > 0.8), "participant: over 80% of answers on one key")
    if min_accuracy is not None:
        accuracy = aggregate_by_participant(trials["correct"])
        exclude_rows(accuracy < min_accuracy, f"participant: accuracy under {min_accuracy:g}")
    return reasons
