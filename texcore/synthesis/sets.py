"""Stimulus sets: one synthesized image per source, with the source's id, class and splits."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from texcore.data import Dataset, DataSource, load_dataset
from texcore.data.intensity import IntensityScale
from texcore.data.stimuli import save_stimuli
from texcore.errors import UnreadableImagesError
from texcore.synthesis.pipeline import Provenance, Source, Stimulus, SynthesisPipeline


@dataclass(frozen=True, eq=False, repr=False)
class StimulusSet:
    """The result of :func:`stimulus_set`.

    Attributes
    ----------
    dataset : Dataset
        The stimuli, as files in the cache.
    table : DataFrame
        One row per stimulus: ``id``, the final ``error``, and the method's other details.
    provenance : dict
        The method, its settings and the seed.
    skipped : dict
        The reason for each skipped source, by id.
    """

    dataset: Dataset
    table: pd.DataFrame
    provenance: Provenance
    skipped: dict[str, str]

    def __repr__(self) -> str:
        return f"StimulusSet({self.dataset.name!r}, {len(self.dataset)} images)"

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write PNG files and a manifest, which :func:`texcore.load_dataset` reads back with the same ids."""
        save_stimuli(Path(folder), self.dataset, self.provenance, self.table.to_dict("records"), self.skipped)


def stimulus_set(
    dataset: DataSource,
    method: str,
    *,
    seed: int = 0,
    intensity_range: tuple[float, float] | None = None,
    device: str = "auto",
    batch_size: int | None = None,
    skip_unreadable: bool = False,
    progress: bool = True,
    **settings: Any,
) -> StimulusSet:
    """Synthesize one stimulus for each image of a data set.

    Each stimulus is cached as soon as it is finished, so an interrupted run resumes.

    Parameters
    ----------
    dataset : Dataset, name or directory
        The sources, as :func:`texcore.load_dataset` takes them.
    method : {"victor-conte", "portilla-simoncelli", "gatys", "noise"}
    seed, device, batch_size, progress
        As in :func:`texcore.synthesize`.
    intensity_range : (float, float), optional
        The values that decode as black and white in files of more than 8 bits. The default is the data set's range.
    skip_unreadable : bool, default False
        Skip unreadable and constant sources, and list them in ``skipped``.
    **settings
        The method's settings, such as ``size`` and ``iterations``.

    Returns
    -------
    StimulusSet
        Its ``dataset`` has the ids, classes and splits of the sources.

    Raises
    ------
    UnreadableImagesError
        Names every unreadable or constant source, after the others are finished.

    Examples
    --------
    >>> import texcore as tc
    >>> sources = tc.load_dataset("demo").sample(2)
    >>> stimuli = tc.stimulus_set(sources, "victor-conte", size=32)
    >>> stimuli.dataset.ids.tolist() == sources.ids.tolist()
    True
    >>> list(stimuli.table)
    ['id', 'error', 'coordinate', 'value']
    """
    pipeline = SynthesisPipeline(method, settings, seed, device, batch_size)
    return make_set(load_dataset(dataset, intensity_range=intensity_range), pipeline, skip_unreadable, progress)


def make_set(dataset: Dataset, pipeline: SynthesisPipeline, skip_unreadable: bool, progress: bool) -> StimulusSet:
    """Run ``pipeline`` on ``dataset``. See :func:`stimulus_set`."""
    stimuli, failures = pipeline.run(_list_sources(dataset), f"{pipeline.method} of {dataset.name}" if progress else "")
    if failures and (not skip_unreadable or not stimuli):
        paths = dict(zip(dataset.ids, dataset.paths, strict=True))
        raise UnreadableImagesError({str(paths[id_]): reason for id_, reason in failures.items()})
    selected = dataset.select(stimuli)
    # Stimuli of identical files differ but are not independent, so they inherit their sources' groups.
    name = f"{pipeline.method} of {selected.name}"
    synthesized = _replace_paths(selected, stimuli)
    synthesized = replace(synthesized, name=name, parent_name="", parent_size=0, sources=selected.groups)
    table = pd.DataFrame([{"id": id_, **stimuli[id_].details} for id_ in selected.ids.tolist()])
    return StimulusSet(synthesized, table, get_set_provenance(dataset, pipeline), failures)


def get_set_provenance(dataset: Dataset, pipeline: SynthesisPipeline) -> Provenance:
    """Return the provenance of ``pipeline``. If ``dataset`` has an intensity range, it is one of the settings."""
    provenance = pipeline.provenance.copy()
    if intensity_range := dataset.intensity.get_range():
        provenance["settings"] = provenance["settings"] | {"intensity_range": list(intensity_range)}
    return provenance


def load_cached_set(dataset: Dataset, pipeline: SynthesisPipeline) -> Dataset:
    """Return the stimuli of ``dataset`` that are already cached."""
    stimuli = pipeline.load_cached(_list_sources(dataset))
    return _replace_paths(dataset.select(stimuli), stimuli)


def _list_sources(dataset: Dataset) -> list[Source]:
    intensity_range = dataset.intensity.get_range()
    decoding = f"{dataset.view!r} {intensity_range}" if intensity_range else repr(dataset.view)
    return [
        Source(id_, f"{digest} {decoding}", dataset.file(row, digest).read)
        for row, (id_, digest) in enumerate(zip(dataset.ids.tolist(), dataset.digests(), strict=True))
    ]


def _replace_paths(dataset: Dataset, stimuli: dict[str, Stimulus]) -> Dataset:
    paths = tuple(stimuli[id_].path for id_ in dataset.ids)
    return replace(dataset, paths=paths, view=None, intensity=IntensityScale(paths))


def object_set(folder: DataSource, count: int | None = None, *, seed: int = 0) -> Dataset:
    """Draw an Object set (de Paolis et al. 2026): photographs that keep their ids, since they have no source texture.

    Parameters
    ----------
    folder : directory or Dataset
        The photographs.
    count : int, optional
        The number to draw. By default, all.
    seed : int, default 0
        For one seed, a smaller draw is a subset of a larger one.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> from texcore.synthesis import object_set
    >>> len(object_set("demo", 5))
    5
    """
    return load_dataset(folder).draw(count, seed)
