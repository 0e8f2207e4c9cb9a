"""Intensity ranges: the sample values that decode as black and white, and their selection from the data."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from texcore.errors import TexcoreError

#: The sample values that map to levels 0 and 255.
IntensityRange = tuple[float, float]
#: Selects version 1 of the decoder, which scales each file separately. Classifiers of format 1 were trained with it.
LEGACY_PER_FILE_RANGE: IntensityRange = (-math.inf, math.inf)
UNIT_RANGE: IntensityRange = (0.0, 1.0)
UINT16_RANGE: IntensityRange = (0.0, 65535.0)
NO_DATA_REASON = "all of its pixels are NaN, infinite or marked as no data"

_BIT_DEPTHS = (8, 10, 12, 14, 16, 32)
_UNSIGNED_RANGES = [(0.0, 2.0**depth - 1) for depth in _BIT_DEPTHS]
_SIGNED_RANGES = [(-(2.0 ** (depth - 1)), 2.0 ** (depth - 1) - 1) for depth in _BIT_DEPTHS]
_MAX_OVERSHOOT = 0.02  # of a standard range: resampling and dark-frame subtraction exceed it slightly
_MIN_LEVEL_COUNT = 16
_MAX_LEVEL_COUNT = 320  # 256 levels, and outliers
_MAX_GRID_ERROR = 0.26  # in steps: rounding to 9 bits moves an 8-bit level by 0.25
_SAMPLE_SIZE = 2**16


class SampleStatistics(NamedTuple):
    """What the selection of a range needs from one image.

    Attributes
    ----------
    low, high : float
        The extremes without isolated pixels and no-data values.
    minimum, maximum : float
        The extremes of the samples that are near that interval.
    divisor : int
        The greatest common divisor of the samples, or 0 unless they are whole numbers.
    is_float, has_no_data : bool
        Whether the sample type is floating-point, and whether any sample is NaN, infinite or a no-data value.
    levels : array
        The distinct samples, or an empty array if there are too many for an 8-bit origin.
    """

    low: float
    high: float
    minimum: float
    maximum: float
    divisor: int
    is_float: bool
    has_no_data: bool
    levels: np.ndarray

    def to_array(self) -> np.ndarray:
        return np.array([*self[:-1], *self.levels], float)

    @classmethod
    def from_array(cls, array: np.ndarray) -> "SampleStatistics":
        low, high, minimum, maximum, divisor, is_float, has_no_data = array[:7].tolist()
        return cls(low, high, minimum, maximum, int(divisor), bool(is_float), bool(has_no_data), array[7:])

    @property
    def is_normalized(self) -> bool:
        """Whether the samples are fractions in [0, 1]."""
        return not self.divisor and _is_within(UNIT_RANGE, self.low, self.high)


def validate_range(intensity_range: Iterable[float]) -> IntensityRange:
    """Return ``intensity_range`` as two floats, or raise ``TexcoreError``."""
    try:
        low, high = map(float, () if isinstance(intensity_range, str) else intensity_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if (low, high) != LEGACY_PER_FILE_RANGE and not 0 < high - low < math.inf:
        raise TexcoreError(
            f"intensity_range must be two finite numbers, the value of black and the greater value of white, such as "
            f"(0, 4095); got {intensity_range!r}."
        )
    return low, high


def is_bit_depth_range(intensity_range: IntensityRange) -> bool:
    """Return whether ``intensity_range`` is that of a bit depth, which does not apply to fractions in [0, 1]."""
    shifted_ranges = [(0.0, 255 * 2.0 ** (depth - 8)) for depth in _BIT_DEPTHS]
    return intensity_range in (*_UNSIGNED_RANGES, *_SIGNED_RANGES, *shifted_ranges)


def scale_samples(values: np.ndarray, intensity_range: IntensityRange) -> np.ndarray:
    """Map ``intensity_range`` linearly to uint8 levels. Values outside it are clipped, and NaN is 0."""
    low, high = intensity_range
    with np.errstate(over="ignore"):
        levels: np.ndarray = values.astype(np.float32 if low == 0 and 1 <= high <= 65535 else np.float64)
        levels -= low
        levels *= 255 / (high - low)
    np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels)
    return np.asarray(np.rint(levels, out=levels), np.uint8)


def compute_statistics(values: np.ndarray) -> SampleStatistics:
    """Measure the (height, width) or (height, width, channels) samples of one image."""
    is_valid = np.isfinite(values)
    if not is_valid.any():
        raise ValueError(NO_DATA_REASON)
    valid = values.ravel() if is_valid.all() else values[is_valid]
    for no_data_value in _find_no_data_values(valid):
        is_valid &= values != no_data_value
        valid = values[is_valid]
    has_no_data = valid.size < values.size
    sample = _sort_sample(valid)
    low, high = _compute_trimmed_extremes(sample)
    if min(values.shape[:2]) > 1:  # a bright or dark feature of 2 × 2 pixels is signal, however rare
        filled = np.where(is_valid, values, sample[len(sample) // 2]) if has_no_data else values
        low = min(low, float(_reduce_blocks(np.maximum, filled).min()))
        high = max(high, float(_reduce_blocks(np.minimum, filled).max()))
    margin = np.float64(high - low) / 2
    inliers = valid[(valid >= low - margin) & (valid <= high + margin)]
    core = sample[(sample >= np.float64(low)) & (sample <= np.float64(high))]
    is_whole = max(-low, high) < 2**53 and not (core % 1).any()
    divisor = int(np.gcd.reduce(core.astype(np.int64))) if is_whole else 0
    levels = np.unique(sample)
    if len(levels) <= _MAX_LEVEL_COUNT and len(sample) < len(valid):
        levels = np.unique(valid)
    levels = levels[:0] if len(levels) > _MAX_LEVEL_COUNT else levels
    minimum, maximum, is_float = float(inliers.min()), float(inliers.max()), values.dtype.kind == "f"
    return SampleStatistics(low, high, minimum, maximum, divisor, is_float, has_no_data, levels.astype(float))


def select_range(statistics: Sequence[SampleStatistics]) -> IntensityRange:
    """Return the one range of the images with these ``statistics``. ``docs/images.md`` lists the rules."""
    varying = [image for image in statistics if image.low < image.high]
    if not varying:
        return _select_constant_range(statistics)
    low, high = min(image.low for image in varying), max(image.high for image in varying)
    divisors = [image.divisor for image in varying]
    divisor = math.gcd(*divisors) if all(divisors) else 0
    for full_range in (UNIT_RANGE, UINT16_RANGE) if divisor else (UNIT_RANGE,):
        if _is_spanned(full_range, low, high, 1 / 2):
            return full_range
    if original_range := _find_8_bit_range(varying, low, high):
        return original_range
    for standard_range, min_fraction in _list_standard_ranges(divisor, low, high):
        if _is_spanned(standard_range, low, high, min_fraction):
            return standard_range
    minimum, maximum = min(image.minimum for image in varying), max(image.maximum for image in varying)
    tolerance = (maximum - minimum) / 512
    return _round_within(minimum, tolerance), _round_within(maximum, tolerance)


def _sort_sample(values: np.ndarray) -> np.ndarray:
    """Return at most ``_SAMPLE_SIZE`` of the one-dimensional ``values``, sorted."""
    stride = 1 + 6 * math.ceil((len(values) / _SAMPLE_SIZE - 1) / 6)  # coprime to the number of channels
    return np.sort(values[::stride])


def _compute_trimmed_extremes(sample: np.ndarray) -> tuple[float, float]:
    """Drop 0.1% of the sorted ``sample`` at each end; of a small one, up to 1%."""
    count = min(len(sample) // 100, max(32, len(sample) // 1000))
    return float(sample[count]), float(sample[-1 - count])


def _reduce_blocks(function: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Apply the binary ``function`` over each 2 × 2 window."""
    rows = function(values[:-1], values[1:])
    return np.asarray(function(rows[:, :-1], rows[:, 1:]))


def _find_no_data_values(values: np.ndarray) -> list[float]:
    """Return the extremes of ``values`` that a wide gap separates from all the others, such as -9999."""
    minimum, maximum = values.min(), values.max()
    others = values[(values > minimum) & (values < maximum)]
    if len(np.unique(sample := _sort_sample(others))) < 4:  # a mask or a drawing
        return []
    span = float(sample[-1]) - float(sample[0])
    gaps = {minimum: float(others.min()) - float(minimum), maximum: float(maximum) - float(others.max())}
    # A value such as 0 or 1 is more often a plain background, so it needs a wider gap.
    return [value for value, gap in gaps.items() if gap > span * (1 if value <= -999 else 2 if value >= 9999 else 16)]


def _is_within(intensity_range: IntensityRange, low: float, high: float) -> bool:
    black, white = intensity_range
    margin = _MAX_OVERSHOOT * (white - black)
    return black - margin <= low and high <= white + margin


def _is_spanned(intensity_range: IntensityRange, low: float, high: float, min_fraction: float) -> bool:
    """Return whether [low, high] lies in ``intensity_range`` and spans ``min_fraction`` of it."""
    black, white = intensity_range
    return _is_within(intensity_range, low, high) and high - low >= min_fraction * (white - black)


def _select_constant_range(statistics: Sequence[SampleStatistics]) -> IntensityRange:
    low, high = min(image.low for image in statistics), max(image.high for image in statistics)
    candidates = [UNIT_RANGE, (0.0, 255.0)] if statistics[0].is_float else [UINT16_RANGE]
    containing = (candidate for candidate in candidates if _is_within(candidate, low, high))
    return next(containing, (min(low, 0.0), max(high, 1.0)))


def _list_standard_ranges(divisor: int, low: float, high: float) -> list[tuple[IntensityRange, float]]:
    """Return the candidate ranges in order of preference, each with the fraction of it that the data must span."""
    if not divisor:
        return [(UNIT_RANGE, 1 / 4), ((0.0, 255.0), 1 / 4), ((-1.0, 1.0), 1 / 2)]
    is_left_aligned = divisor in (16, 64) and high > 255 * divisor  # 12 or 10 bits in the high end of 16
    unsigned = [UINT16_RANGE] if is_left_aligned else _UNSIGNED_RANGES
    signed = _SIGNED_RANGES if low < 0 else []
    return [*((candidate, 1 / 8) for candidate in unsigned), *((candidate, 1 / 4) for candidate in signed)]


def _find_8_bit_range(statistics: Sequence[SampleStatistics], low: float, high: float) -> IntensityRange | None:
    """If the samples are 8-bit levels in another unit, return the range that restores those levels."""
    if not all(len(image.levels) for image in statistics):
        return None
    levels = np.unique(np.concatenate([image.levels for image in statistics]))
    core = levels[(levels >= low) & (levels <= high)]
    core = core[np.diff(core, prepend=-np.inf) > (high - low) / 4096]  # float32 and float64 round a level differently
    if not _MIN_LEVEL_COUNT <= len(core) <= 256 or not (step := _fit_step(core)):
        return None
    black = _select_black(levels, core, step)
    if math.isclose(step, 1) and black != 0 and not (core % 1).any():  # consecutive counts, which have a bit depth
        return None
    if black != 0 and (rounded_range := _find_rounded_range(core, step)):
        return rounded_range
    restored = black, _round_within(black + 255 * step, step / 16)
    standard_ranges = [UNIT_RANGE, *_UNSIGNED_RANGES, *_SIGNED_RANGES]
    return next((other for other in standard_ranges if np.abs(np.subtract(other, restored)).max() < step / 4), restored)


def _find_rounded_range(levels: np.ndarray, step: float) -> IntensityRange | None:
    """Return the bit depth to which ``levels`` were scaled and rounded. If they are few, that biases ``step``."""
    for black, white in _UNSIGNED_RANGES:
        positions = levels * (255 / white)
        is_on_grid = np.abs(positions - np.rint(positions).clip(0, 255)).max() <= _MAX_GRID_ERROR
        if is_on_grid and math.isclose(step, white / 255, rel_tol=0.02):
            return black, white
    return None


def _fit_step(levels: np.ndarray) -> float | None:
    """Return the step of an evenly spaced grid of at most 256 points that contains the sorted ``levels``, or None."""
    gaps, offsets = np.diff(levels), levels - levels[0]
    indices = np.append(0, np.rint(gaps / gaps[gaps < 1.6 * gaps.min()].mean()).cumsum())
    step, intercept = np.polyfit(indices, offsets, 1)
    max_error = np.abs(intercept + step * indices - offsets).max()
    return float(step) if indices[-1] <= 255 and max_error <= _MAX_GRID_ERROR * step else None


def _select_black(levels: np.ndarray, core: np.ndarray, step: float) -> float:
    """Return the most plausible value of level 0: zero, one that centres the range on zero, or else the roundest.

    ``core`` are the ``levels`` on the grid of ``step``. The others are rare, and may be defects.
    """
    origin = float(np.mean(core - step * np.rint((core - core[0]) / step)))
    last_core_index = round((core[-1] - origin) / step)
    positions = (levels[(levels >= core[-1] - 255.5 * step) & (levels <= core[0] + 255.5 * step)] - origin) / step
    indices = np.rint(positions[np.abs(positions - np.rint(positions)) <= _MAX_GRID_ERROR])
    if indices[-1] - indices[0] > 255:
        indices = np.array([0, last_core_index])
    # One level at each end may be a saturation value, which does not constrain the result.
    first, last = min(indices[1], 0), max(indices[-2], last_core_index)
    for expected in (0, -128 * step, -127.5 * step):
        if np.abs(origin + step * np.arange(last - 255, first + 1) - expected).min() <= _MAX_GRID_ERROR * step:
            return _round_within(expected, step / 16)
    candidates = origin + step * np.arange(indices[-1] - 255, indices[0] + 1)
    central_first = candidates[np.argsort(np.abs(candidates - candidates.mean()), kind="stable")]
    rounded = [_round_within(candidate, step / 16) for candidate in central_first.tolist()]
    return min(rounded, key=lambda value: len(np.format_float_scientific(value, trim="-").partition("e")[0]))


def _round_within(value: float, tolerance: float) -> float:
    """Return the number with the fewest significant digits that is within ``tolerance`` of ``value``."""
    candidates = (0.0, *(float(f"{value:.{digit_count}g}") for digit_count in range(1, 18)))
    return next(candidate for candidate in candidates if abs(candidate - value) <= tolerance)
