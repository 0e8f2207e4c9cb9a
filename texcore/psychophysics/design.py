"""The odd-one-out experiment's settings, and the planning of each participant's trials."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import cycle, islice, permutations
from pathlib import PurePosixPath
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from texcore.data import Dataset
from texcore.errors import TexcoreError, format_truncated_list, validate_settings

POSITIONS = ("left", "right", "bottom")
MAX_TRIALS = 20_000
#: One planned trial, by column name: see ``Planner.trials``.
type Trial = dict[str, Any]


class Design(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The experiment's settings. The field names are the ``--set`` keys and are stored in ``experiment.json``.

    The defaults follow de Paolis et al. (2026), who do not state the sizes, the gap or the practice.
    """

    blocks: Annotated[int, Field(ge=1)] | None = None  # by default, one per class: 47 on DTD
    trials_per_block: Annotated[int, Field(ge=1, le=300)] = 30
    practice_trials: Annotated[int, Field(ge=0, le=300)] = 12
    blocks_between_breaks: Annotated[int, Field(ge=1)] = 1
    fixation_ms: Annotated[float, Field(ge=100, le=10_000)] = 400
    exposure_ms: Annotated[float, Field(gt=0, le=60_000)] = 200
    gap_ms: Annotated[float, Field(ge=0, le=10_000)] = 300
    feedback_ms: Annotated[float, Field(ge=0, le=10_000)] = 800
    disc_px: Annotated[int, Field(ge=16, le=1024)] = 256
    eccentricity: Annotated[float, Field(ge=0.6, le=3)] = 0.75  # from the cross to a disc's centre, in diameters
    seed: int = 0
    colour: bool = False
    min_disc_scale: Annotated[float, Field(gt=0, le=1)] = 0.8  # how far disc_px may shrink to fit a screen
    calibrate: bool = False  # measure the pixel size and the viewing distance; implied by disc_deg
    disc_deg: Annotated[float, Field(ge=0.5, le=30)] | None = None  # if set, disc_px is only the images' resolution

    @classmethod
    def read(cls, settings: Mapping[str, Any]) -> "Design":
        """Validate ``settings`` and fill in the defaults."""
        return validate_settings(cls, settings, "setting")


class Stimulus(NamedTuple):
    """``image`` is its name in trials. Stimuli synthesized from one image share ``source`` and ``group``."""

    image: str
    set: str
    label: str
    source: str
    group: str


def list_stimuli(sets: Mapping[str, Dataset]) -> list[Stimulus]:
    """List every image of ``sets`` as a stimulus for :class:`Planner`.

    Parameters
    ----------
    sets : mapping of str to Dataset
        The stimulus sets by name.

    Returns
    -------
    list of Stimulus
        ``image`` is "set/id". ``source`` is the id without its suffix, which a synthesis may have changed.

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore.psychophysics import list_stimuli
    >>> dataset = tc.load_dataset("demo").sample(3)
    >>> stimuli = list_stimuli({"a": dataset, "b": dataset})
    >>> len(stimuli) == 2 * len(dataset), stimuli[0].set
    (True, 'a')
    """
    return [
        Stimulus(f"{name}/{id_}", name, label, str(PurePosixPath(id_).with_suffix("")), group)
        for name, dataset in sets.items()
        for id_, label, group in np.column_stack([dataset.ids, dataset.labels, dataset.groups]).tolist()
    ]


class Planner:
    """Draws trials from ``stimuli``. Every set must have three distinct sources in every class."""

    def __init__(self, stimuli: Iterable[Stimulus], design: Design) -> None:
        self.design = design
        self._pools: dict[tuple[str, str], list[Stimulus]] = defaultdict(list)
        for stimulus in sorted(stimuli, key=lambda stimulus: (stimulus.set, stimulus.source)):
            self._pools[stimulus.set, stimulus.label].append(stimulus)
        self.sets, self.classes = (sorted({key[axis] for key in self._pools}) for axis in (0, 1))
        if len(self.sets) < 2:
            raise TexcoreError(f"stimuli must contain at least 2 sets; got {len(self.sets)}.")
        pools = {f"{name}/{label}": self._pools[name, label] for name in self.sets for label in self.classes}
        if undersized := [key for key, pool in pools.items() if len(_select_distinct_sources(pool, [], 3)) < 3]:
            names = format_truncated_list([key + _format_copies(pools[key]) for key in undersized])
            raise TexcoreError(f"Each set must have 3 distinct sources in each class. These have fewer: {names}.")
        self.blocks = design.blocks or len(self.classes)
        if (trial_count := self.blocks * design.trials_per_block) > MAX_TRIALS:
            raise TexcoreError(f"blocks × trials_per_block must be at most {MAX_TRIALS:,}; got {trial_count:,}.")

    def trials(self, participant: str) -> list[Trial]:
        """Return the practice (block 0), then the blocks. They depend only on the design's seed and ``participant``.

        Each trial has ``trial``, ``block``, ``class``, ``odd``, ``reference`` and ``odd_position``, and for each
        position its image and source, such as ``left`` and ``left_source``.

        Over the blocks, the counts of the conditions, of the positions and of their combinations each differ by at
        most one. An image repeats only after the others of its set and class have been shown.
        """
        design, generator = self.design, random.Random(f"{self.design.seed} {participant}")

        def shuffle_items[Item](items: Iterable[Item]) -> list[Item]:
            return sorted(items, key=lambda _: generator.random())  # only random() is stable across versions

        conditions, positions = shuffle_items(permutations(self.sets, 2)), shuffle_items(range(3))
        queues = {key: shuffle_items(pool) for key, pool in self._pools.items()}
        labels = list(islice(cycle(shuffle_items(self.classes)), self.blocks))
        block_size, condition_count = design.trials_per_block, len(conditions)
        blocks = [(labels[-1], range(design.practice_trials))]
        blocks += [(label, range(i * block_size, (i + 1) * block_size)) for i, label in enumerate(labels)]
        rows: list[Trial] = []
        for block, (label, counters) in enumerate(blocks):
            for counter in shuffle_items(counters):
                odd, reference = conditions[counter % condition_count]
                # If the two cycles have a common period, shift the positions by one after each cycle of conditions.
                odd_index = positions[(counter + (counter // condition_count if condition_count % 3 == 0 else 0)) % 3]
                triplet = _draw_stimuli(queues[odd, label], queues[reference, label])
                triplet[1:] = shuffle_items(triplet[1:])
                triplet.insert(odd_index, triplet.pop(0))
                row: Trial = {"trial": len(rows), "block": block, "class": label, "odd": odd, "reference": reference}
                row["odd_position"] = POSITIONS[odd_index]
                for position, stimulus in zip(POSITIONS, triplet, strict=True):
                    row |= {position: stimulus.image, f"{position}_source": stimulus.source}
                rows.append(row)
        return rows


def _format_copies(pool: list[Stimulus]) -> str:
    """Return a parenthesis that names the stimuli of ``pool`` that count as one source, or an empty string."""
    images_by_key: dict[tuple[str, str], list[str]] = defaultdict(list)
    for stimulus in pool:
        images_by_key["group", stimulus.group].append(stimulus.image)
        images_by_key["source", stimulus.source].append(stimulus.image)
    copies = dict.fromkeys(format_truncated_list(images) for images in images_by_key.values() if len(images) > 1)
    return f" (copies, or images of one specimen, count once: {'; '.join(copies)})" if copies else ""


def _select_distinct_sources(queue: list[Stimulus], preselected: list[Stimulus], count: int) -> list[Stimulus]:
    """Extend ``preselected`` to at most ``count`` with the first stimuli of ``queue`` that have other sources."""
    selected = list(preselected)
    for stimulus in queue:
        if all(stimulus.source != other.source and stimulus.group != other.group for other in selected):
            selected.append(stimulus)
            if len(selected) == count:
                break
    return selected


def _draw_stimuli(odd: list[Stimulus], reference: list[Stimulus]) -> list[Stimulus]:
    """Return the odd stimulus and two references, and move each to the end of its queue."""
    triplet = next(triplet for first in odd if len(triplet := _select_distinct_sources(reference, [first], 3)) == 3)
    for queue, stimulus in zip((odd, reference, reference), triplet, strict=True):
        queue.append(queue.pop(queue.index(stimulus)))
    return triplet
