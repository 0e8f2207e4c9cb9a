"""Run every model on every data set, recording the status and provenance of each combination."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import TypedDict

import pandas as pd

from texcore.data import Dataset, DataSource, load_dataset
from texcore.data.loading import get_source_name
from texcore.errors import NotAvailableError, TexcoreError, format_truncated_list
from texcore.features.config import ExtractionConfig, ModelSpec
from texcore.features.extraction import Extractor
from texcore.features.features import Features
from texcore.status import Status

#: The columns that identify a row's cell.
CELL = ["dataset", "model", "preprocess"]


class CellRecord(TypedDict):
    """The columns that describe one cell of a grid. ``reason`` is empty unless the cell did not run."""

    dataset: str
    model: str
    preprocess: str
    checkpoint: str
    pooling: str
    survey_row: str
    status: Status
    reason: str


#: The ``data`` and ``models`` sections of a run's manifest: by name, the hashes and settings of each.
type StudyProvenance = dict[str, dict[str, object]]


@dataclass(frozen=True)
class Cell:
    """One model on one data set. ``extract`` returns its features for that set, or for a view of it."""

    dataset: Dataset
    config: ExtractionConfig
    extract: Callable[[Dataset], Features]


@dataclass
class Grid:
    """The data sets and models of a study.

    Parameters
    ----------
    datasets : list
        Each is a source as :func:`texcore.load_dataset` takes it: a name, a directory, a label table, a Dataset, or a
        mapping with the key ``source`` and any of that function's options.
    models : list
        Each is a model as :func:`texcore.extract` takes it, or a mapping with the key ``model`` and any of
        ``preprocess``, ``pooling``, ``weights`` and ``name``.
    preprocess : str
        The default for models that do not specify one.
    per_class : int, optional
        The maximum number of images of each class. A sampled data set is renamed.
    seed : int, optional
        The seed of the cross-validation folds. By default 0, or the seed that a Dataset already has. It does not
        change the images that ``per_class`` selects.
    download : bool
        Download missing benchmarks.
    device, skip_unreadable, progress
        See :func:`texcore.extract`.

    Attributes
    ----------
    configs : list of ExtractionConfig
    loaded : dict
        Each data set by name, or the reason why it is unavailable.
    provenance : dict
        The hashes of the data and the weights that were used.
    skipped : dict
        The error message of each omitted unreadable image, by (data set, id).
    """

    datasets: Iterable[DataSource]
    models: Iterable[ModelSpec]
    preprocess: str = "native"
    _: KW_ONLY
    per_class: int | None = None
    seed: int | None = None
    device: str = "auto"
    download: bool = False
    skip_unreadable: bool = False
    progress: bool = True
    provenance: StudyProvenance = field(init=False, default_factory=lambda: {"data": {}, "models": {}})
    skipped: dict[tuple[str, str], str] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.datasets, str | Mapping) or isinstance(self.models, str):
            raise TexcoreError(f"datasets and models must be lists; got {self.datasets!r} and {self.models!r}.")
        self.configs = _parse_models(self.models, self.preprocess)
        self.loaded: dict[str, Dataset | str] = {}
        for source in self.datasets:
            dataset: Dataset | str
            try:
                dataset = load_dataset(source, download=self.download, seed=self.seed).sample(self.per_class)
                name = dataset.name
            except NotAvailableError as error:
                name, dataset = get_source_name(source).lower(), str(error)
            if self.loaded.setdefault(name, dataset) is not dataset:
                raise TexcoreError(f"Two data sets are named {name}. List each once, or rename one directory or table.")

    @property
    def available(self) -> list[Dataset]:
        return [dataset for dataset in self.loaded.values() if isinstance(dataset, Dataset)]

    def skipped_table(self) -> pd.DataFrame:
        """Return ``skipped`` as a table."""
        return pd.DataFrame([(*key, text) for key, text in self.skipped.items()], columns=["dataset", "id", "reason"])

    def run[Result](self, work: Callable[[Cell], Result]) -> Iterator[tuple[CellRecord, Result | None]]:
        """Yield each cell's record and ``work(cell)``, or None if its model or data set is unavailable."""
        for config in self.configs:  # reject a mistyped name before any model runs
            Extractor(config).check()
        for config in self.configs:
            extractor = Extractor(config, self.device, progress=self.progress)
            model_error = ""
            for name, dataset in self.loaded.items():
                result, reason = None, dataset if isinstance(dataset, str) else model_error
                if isinstance(dataset, Dataset) and not reason:
                    try:
                        result = work(Cell(dataset, config, partial(self._extract_features, extractor)))
                    except NotAvailableError as error:
                        reason = model_error = str(error)
                    else:
                        name = self._record_dataset(dataset)
                record: CellRecord = {
                    "dataset": name,
                    "model": config.name,
                    "preprocess": config.preprocess,
                    "checkpoint": config.checkpoint,
                    "pooling": config.pooling,
                    "survey_row": config.survey_row,
                    "status": Status.NOT_RUN if reason else Status.MEASURED,
                    "reason": reason,
                }
                yield record, result

    def _extract_features(self, extractor: Extractor, dataset: Dataset) -> Features:
        features = extractor(dataset, self.skip_unreadable)
        self.skipped |= {(dataset.name, id_): reason for id_, reason in features.skipped.items()}
        identity = {key: value for key, value in features.provenance.items() if key != "view"}
        self.provenance["models"][extractor.config.name] = identity
        return features

    def _record_dataset(self, dataset: Dataset) -> str:
        """Add the images that were used to ``provenance``, and return the name of that subset."""
        used = dataset.select(id_ for id_ in dataset.ids if (dataset.name, id_) not in self.skipped)
        if used.name not in self.provenance["data"]:
            self.provenance["data"][used.name] = used.describe()
        return used.name


def _parse_models(models: Iterable[ModelSpec], preprocess: str) -> list[ExtractionConfig]:
    """Return configs with unique names, appending the preprocessing to a name that occurs more than once."""
    configs = [ExtractionConfig.parse(spec, preprocess=preprocess) for spec in models]
    counts = Counter(config.name for config in configs)
    configs = [replace(c, name=f"{c.name} [{c.preprocess}]") if counts[c.name] > 1 else c for c in configs]
    if repeats := [name for name, count in Counter(config.name for config in configs).items() if count > 1]:
        raise TexcoreError(f"These models are listed twice: {format_truncated_list(repeats)}. Set a unique `name`.")
    return configs
