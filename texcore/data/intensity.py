"""The one intensity range of a data set, and the images that decode nearly flat."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

import numpy as np

from texcore.cache import Store
from texcore.data.image_file import try_hash_file
from texcore.data.images import ImageError, needs_intensity_range, read_image, read_statistics
from texcore.data.ranges import (
    LEGACY_PER_FILE_RANGE,
    IntensityRange,
    SampleStatistics,
    is_bit_depth_range,
    select_range,
    validate_range,
)
from texcore.errors import TexcoreError
from texcore.execution import map_in_threads, wrap_progress_bar

if TYPE_CHECKING:
    from texcore.data.dataset import Dataset

__all__ = ["LEGACY_PER_FILE_RANGE", "IntensityRange", "IntensityScale", "find_flat_images"]

#: An image is nearly flat if the central 99% of its pixels span fewer grey levels than this, in every channel.
MIN_LEVEL_SPAN = 16
_FLATNESS_SIDE = 256  # larger JPEG files are decoded at a reduced size
_MAX_CONTRAST_LOSS = 32  # the factor by which a common range may exceed that of the integers or of the floats
_SHARD_SIZE = 512
_SELECTION_LOCK = RLock()  # threads that read one data set measure it once


class IntensityScale:
    """The intensity range of the files at ``paths``: ``override``, or else selected from their samples on first use."""

    def __init__(self, paths: Sequence[Path], override: Iterable[float] | None = None) -> None:
        self.paths = paths
        self.override = None if override is None else validate_range(override)

    def get_range(self) -> IntensityRange | None:
        """Return the sample values that decode as black and white, or None if every file has 8-bit samples."""
        with _SELECTION_LOCK:
            return self._range

    def format_summary(self) -> str:
        """Return a phrase that states the range and its origin, or an empty string if there is no range."""
        if (intensity_range := self.get_range()) in (None, LEGACY_PER_FILE_RANGE):
            return ""
        notes = ["as set" if self.override else "from the data"]
        if not self.override and (count := sum(image.has_no_data for image in self._statistics.values())):
            notes.append(f"{count} {'image has' if count == 1 else 'images have'} no-data pixels")
        return f"intensity range {_format_range(intensity_range)} ({'; '.join(notes)})"

    @cached_property
    def _range(self) -> IntensityRange | None:
        if self.override == LEGACY_PER_FILE_RANGE:
            return self.override
        if self.override:
            return self.override if any(map(needs_intensity_range, self.paths)) else None
        return _select_common_range(self._statistics) if self._statistics else None

    @cached_property
    def _statistics(self) -> dict[Path, SampleStatistics]:
        """The statistics of each readable file that needs a range."""
        paths = list(filter(needs_intensity_range, self.paths))
        arrays = _load_measurements(paths, "samples", _measure_samples) if paths else {}
        return {paths[row]: SampleStatistics.from_array(array) for row, array in arrays.items() if len(array)}


def find_flat_images(dataset: "Dataset") -> list[str]:
    """Return the ids of the images that decode nearly flat with the range of ``dataset``, before any view."""
    intensity_range = dataset.intensity.get_range()
    measure_span = partial(_measure_span, intensity_range=intensity_range)
    spans = _load_measurements(dataset.paths, ["span", intensity_range], measure_span)
    return [str(dataset.ids[row]) for row, span in spans.items() if span[0] < MIN_LEVEL_SPAN]


def _measure_span(path: Path, intensity_range: IntensityRange | None) -> np.ndarray:
    """Return the number of levels that the central 99% of the pixels span, in the channel where it is greatest."""
    image = read_image(path, _FLATNESS_SIDE, intensity_range=intensity_range)
    cumulative = np.reshape(image.histogram(), (3, 256)).cumsum(axis=1) / (image.width * image.height)
    return np.array([((cumulative > 0.005) & (cumulative < 0.995)).sum(axis=1).max()])


def _measure_samples(path: Path) -> np.ndarray:
    statistics = read_statistics(path)
    return statistics.to_array() if statistics else np.empty(0)


def _load_measurements(
    paths: Sequence[Path], settings: object, measure: Callable[[Path], np.ndarray]
) -> dict[int, np.ndarray]:
    """Return ``measure(path)`` by row index for each readable file. Results are cached by content and ``settings``."""
    digests = list(map(try_hash_file, paths))
    store = Store("intensity", settings)
    arrays = store.get(digests)
    missing = {digest: path for digest, path in zip(digests, paths, strict=True) if digest and digest not in arrays}

    def measure_file(digest: str) -> tuple[str, np.ndarray] | None:
        try:
            array = measure(missing[digest])
        except ImageError:  # reported when the image is used
            return None
        return (digest, array) if try_hash_file(missing[digest]) == digest else None

    results = wrap_progress_bar(map_in_threads(measure_file, missing), len(missing), "Measuring intensities")
    for shard in batched(filter(None, results), _SHARD_SIZE):
        store.put(dict(shard))
        arrays.update(shard)
    return {row: arrays[digest] for row, digest in enumerate(digests) if digest in arrays}


def _select_common_range(statistics: dict[Path, SampleStatistics]) -> IntensityRange:
    """Select the range of all the files, or raise ``TexcoreError`` if its integers and floats have different units."""
    varying = {path: image for path, image in statistics.items() if image.low < image.high}
    integers = {path: image for path, image in varying.items() if not image.is_float}
    floats = {path: image for path, image in varying.items() if image.is_float}
    if not integers or not floats:
        return select_range(list(statistics.values()))
    integer_range = select_range(list(integers.values()))
    if is_bit_depth_range(integer_range):  # fractions then keep the range [0, 1]
        floats = {path: image for path, image in floats.items() if not image.is_normalized}
    common_range = select_range([*integers.values(), *floats.values()])
    if floats:
        float_range = select_range(list(floats.values()))
        if np.ptp(common_range) > _MAX_CONTRAST_LOSS * min(np.ptp(integer_range), np.ptp(float_range)):
            raise TexcoreError(
                f"The images of a data set must share one unit; got integers from {_format_range(integer_range)}, as "
                f"in {next(iter(integers))}, and floats from {_format_range(float_range)}, as in {next(iter(floats))}. "
                "Convert them to one unit, or set intensity_range (--intensity-range LOW:HIGH)."
            )
    return common_range


def _format_range(intensity_range: IntensityRange) -> str:
    return " to ".join(f"{value:.12g}" for value in intensity_range)
