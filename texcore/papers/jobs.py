"""Descriptions of a study's work. Its notebook executes them, and the dry run estimates their cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from texcore.data import Dataset, DataSource
from texcore.data.image_file import View
from texcore.data.views import CHANGES
from texcore.features import ExtractionConfig, ModelSpec
from texcore.features.grid import Grid
from texcore.papers.config import Config

type ImageSource = DataSource | Selection | SynthesisJob
type Job = ExtractionJob[Any] | SynthesisJob | DownloadJob


@dataclass(frozen=True)
class Selection:
    """A subset of images that need not exist yet: the first classes, then a sample of each, then a draw of any."""

    source: ImageSource
    class_count: int | None = None
    per_class: int | None = None
    count: int | None = None
    seed: int = 0

    def apply(self, dataset: Dataset) -> Dataset:
        return dataset.first_classes(self.class_count).sample(self.per_class).draw(self.count, seed=self.seed)


@dataclass(frozen=True)
class SynthesisJob:
    """One stimulus for each of ``images``."""

    name: str
    images: Selection
    method: str
    settings: Mapping[str, Any]
    seed: int


@dataclass(frozen=True)
class ExtractionJob[Source: ImageSource]:
    """The features of each of ``models``, for each of ``views`` of each of ``datasets``."""

    datasets: Sequence[Source]
    models: Sequence[ModelSpec]
    preprocess: str = "native"
    per_class: int | None = None
    views: Sequence[View | None] = (None,)

    def list_configs(self) -> list[ExtractionConfig]:
        return [ExtractionConfig.parse(spec, preprocess=self.preprocess) for spec in self.models]

    def create_grid(self: "ExtractionJob[DataSource]", config: Config) -> Grid:
        return Grid(
            self.datasets,
            self.models,
            self.preprocess,
            per_class=self.per_class,
            seed=config.seed,
            device=config.device,
            download=config.download,
            skip_unreadable=config.skip_unreadable,
        )


@dataclass(frozen=True)
class DownloadJob:
    """Work whose cost is mainly its downloads."""

    datasets: Sequence[DataSource] = ()
    models: Sequence[ModelSpec] = ()
    judgements: Sequence[str] = ()


def list_views(changes: Mapping[str, Sequence[float]]) -> list[View]:
    """Return the views that :func:`texcore.classify.controlled_curves` extracts for ``changes``."""
    return [view for change, levels in changes.items() for view in CHANGES[change].create_views(levels).values()]
