"""What a run would download and compute: its studies' jobs, compared with the cache and timed on this machine."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from texcore.cache import get_cache_path
from texcore.cli import speeds
from texcore.commands import format_command
from texcore.data import BENCHMARKS, Dataset, load_dataset
from texcore.data.benchmarks import Benchmark
from texcore.data.image_file import View
from texcore.data.judgements import JUDGEMENTS
from texcore.data.loading import get_source_name
from texcore.errors import NotAvailableError
from texcore.features import ExtractionConfig, Extractor
from texcore.features.catalogue import CLIP_MIRRORS
from texcore.features.cost import ArchitectureCost, get_architecture_cost
from texcore.features.networks.backbone import get_weight_paths
from texcore.papers.config import Config
from texcore.papers.jobs import DownloadJob, ImageSource, Job, Selection, SynthesisJob
from texcore.papers.notebooks import STUDIES
from texcore.synthesis.methods import read_settings
from texcore.synthesis.pipeline import SynthesisPipeline
from texcore.synthesis.sets import load_cached_set

#: The approximate size of a stimulus as PNG. The other methods give binary images.
_BYTES_PER_PIXEL = {"gatys": 3, "portilla-simoncelli": 1}


class RunEstimate(NamedTuple):
    """Seconds and bytes are NaN where they are unknown.

    Attributes
    ----------
    downloads : DataFrame
        The ``name``, ``bytes`` and ``kind`` of each data set and checkpoint that the run would download.
    work : DataFrame
        For each model or synthesis: its ``images``, how many are ``cached``, and the rest's ``seconds`` and ``bytes``.
    skipped_work : DataFrame
        The same for the data sets of ``fetch_commands``, which the run would mark as not run.
    fetch_commands : dict
        By name, the shell commands that obtain each data set that the run would not download.
    omissions : list of str
        The other reasons why the totals are partial.
    """

    downloads: pd.DataFrame
    work: pd.DataFrame
    skipped_work: pd.DataFrame
    fetch_commands: dict[str, list[str]]
    omissions: list[str]


class _WorkRow(NamedTuple):
    name: str
    images: int
    cached: int
    seconds: float
    bytes: float
    is_skipped: bool


@dataclass(frozen=True)
class _Images:
    """``dataset`` is None until the images are downloaded or synthesized. ``is_skipped`` if the run will lack them."""

    name: str
    count: int
    class_count: int
    dataset: Dataset | None = None
    is_skipped: bool = False


def estimate_run(parameters: Mapping[str, Mapping[str, Any]]) -> RunEstimate:
    """``parameters`` are by notebook name. Shared work counts once. No data and no missing weights are downloaded."""
    estimator = _Estimator()
    for name in filter(STUDIES.__contains__, parameters):
        config_class, list_jobs = STUDIES[name]
        estimator.config = config_class.from_parameters(parameters[name])
        for job in list_jobs(estimator.config):
            estimator.add_job(job)
    downloads = [(name, *row) for name, row in estimator.downloads.items()]
    omissions = [f"{name} is unavailable: {reason}" for name, reason in estimator.unavailable_models.items()]
    if names := sorted(parameters.keys() - STUDIES.keys() - {"10_claims"}):
        omissions.append(f"only texcore's own notebooks are estimated, not {', '.join(names)}")
    if any(values.get("objects") == "" for values in parameters.values()):
        omissions.append("the object photographs will not run, unless you add --set objects=DIRECTORY")
    return RunEstimate(
        pd.DataFrame(downloads, columns=["name", "bytes", "kind"]),
        _sum_by_name([row for row in estimator.rows.values() if not row.is_skipped]),
        _sum_by_name([row for row in estimator.rows.values() if row.is_skipped]),
        estimator.fetch_commands,
        omissions,
    )


def _sum_by_name(rows: list[_WorkRow]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_WorkRow._fields).drop(columns="is_skipped")
    return table.groupby("name", sort=False).agg(lambda column: column.sum(skipna=False)).reset_index()


def _list_fetch_commands(benchmark: Benchmark) -> list[str]:
    """``fetch`` refuses a non-empty directory, so the commands first rename one that exists."""
    options = [] if benchmark.checksum or benchmark.on_hub else ["--unverified"]
    commands = [format_command("data", "fetch", benchmark.name, *options)]
    if any(benchmark.directory.glob("*")):
        commands.insert(0, shlex.join(["mv", str(benchmark.directory), f"{benchmark.directory}.incomplete"]))
    return commands


def _has_cached_weights(repository: str) -> bool:
    files = get_weight_paths(repository)[0].rglob("*")
    return any(file.suffix in (".safetensors", ".bin") for file in files)


class _Estimator:
    def __init__(self) -> None:
        self.config = Config()
        self.downloads: dict[str, tuple[float, str]] = {}
        self.fetch_commands: dict[str, list[str]] = {}
        self.unavailable_models: dict[str, str] = {}
        self.rows: dict[str, _WorkRow] = {}
        self._commands_by_directory: dict[Path, list[str]] = {}  # the Outex suites share one archive
        self._has_features = get_cache_path("features").parent.exists()
        self._costs: dict[str, ArchitectureCost | None] = {}
        self._images: dict[str, _Images] = {}

    def add_job(self, job: Job) -> None:
        if isinstance(job, SynthesisJob):
            self._resolve_images(job)
        elif isinstance(job, DownloadJob):
            for source in job.datasets:
                self._resolve_images(source)
            for name in job.judgements:
                self._check_judgements(name)
            for model in map(ExtractionConfig.parse, job.models):
                self._get_cost(model)
        else:
            for parent, view, model in product(job.datasets, job.views, job.list_configs()):
                self._add_extraction(self._resolve_images(Selection(parent, per_class=job.per_class)), view, model)

    def _check_judgements(self, name: str) -> None:
        try:
            JUDGEMENTS[name].get_paths()
        except NotAvailableError:
            if self.config.download:
                self.downloads[name] = np.nan, "human judgements"
            else:
                self.fetch_commands[name] = [format_command("data", "fetch", name)]

    def _resolve_images(self, source: ImageSource) -> _Images:
        if (key := repr(source)) not in self._images:
            if isinstance(source, Selection | SynthesisJob):
                parent = self._resolve_images(source.source if isinstance(source, Selection) else source.images)
                self._images[key] = self._derive_images(source, parent)
            else:
                self._images[key] = self._load_images(source)
        return self._images[key]

    def _load_images(self, source: Any) -> _Images:
        with suppress(NotAvailableError):
            dataset = load_dataset(source)
            return _Images(dataset.name, len(dataset), len(dataset.classes), dataset)
        benchmark = BENCHMARKS[get_source_name(source).lower()]
        is_verifiable = bool(benchmark.checksum or benchmark.on_hub)
        is_fetched = self.config.download and is_verifiable and not any(benchmark.directory.glob("*"))
        if is_fetched:
            self.downloads[benchmark.name] = 1e6 * (benchmark.megabytes or np.nan), "data"
        else:
            commands = self._commands_by_directory.setdefault(benchmark.directory, _list_fetch_commands(benchmark))
            self.fetch_commands[benchmark.name] = commands
        return _Images(benchmark.name, benchmark.images, benchmark.classes, is_skipped=not is_fetched)

    def _derive_images(self, step: Selection | SynthesisJob, images: _Images) -> _Images:
        if isinstance(step, SynthesisJob):
            return self._add_synthesis(step, images)
        class_count = min(step.class_count or images.class_count, images.class_count)
        if images.dataset:
            dataset = step.apply(images.dataset)
            return _Images(images.name, len(dataset), class_count, dataset)
        limits = images.count * class_count // images.class_count, (step.per_class or 0) * class_count, step.count
        return replace(images, count=min(filter(None, limits)), class_count=class_count)

    def _get_cost(self, model: ExtractionConfig) -> ArchitectureCost | None:
        """Also record the weights as a download if they are missing."""
        if (key := repr(replace(model, name=""))) not in self._costs:
            self._costs[key] = None
            try:
                self._costs[key] = get_architecture_cost(model)
            except NotAvailableError as error:
                self.unavailable_models[model.model] = str(error)
        cost = self._costs[key]
        if cost and model.checkpoint and not Path(model.model).is_dir():
            repositories = {cost["repository"], CLIP_MIRRORS.get(model.model, cost["repository"])}
            if not any(map(_has_cached_weights, repositories)):
                self.downloads[model.model] = 4e6 * cost["parameters_m"], "weights"
        return cost

    def _lacks_weights(self, model: ExtractionConfig) -> bool:
        return model.model in self.downloads or model.model in self.unavailable_models

    def _add_synthesis(self, job: SynthesisJob, sources: _Images) -> _Images:
        """Return the stimuli, which have a data set only if all of them are cached."""
        settings, cached = read_settings(job.method, job.settings).model_dump(), None
        network = ExtractionConfig(settings["model"], weights=settings["weights"]) if "model" in settings else None
        if network:
            self._get_cost(network)
        if sources.dataset and not (network and self._lacks_weights(network)):
            with suppress(NotAvailableError):
                pipeline = SynthesisPipeline(job.method, job.settings, job.seed, self.config.device)
                cached = load_cached_set(sources.dataset, pipeline)
        missing_count = sources.count - len(cached or ())
        seconds = missing_count and speeds.estimate_synthesis_seconds(job.method, job.settings, self.config.device)
        size = settings["size"] ** 2 * _BYTES_PER_PIXEL.get(job.method, 0.2)
        name = f"{job.method} {settings} {job.seed} of {sources.name}"
        totals = sources.count, sources.count - missing_count, missing_count * seconds, missing_count * size
        self.rows.setdefault(
            repr([name, sources.count]), _WorkRow(f"synthesis: {job.name}", *totals, sources.is_skipped)
        )
        return replace(sources, name=name, dataset=None if missing_count else cached)

    def _add_extraction(self, images: _Images, view: View | None, model: ExtractionConfig) -> None:
        if (key := repr([images.name, images.count, view, replace(model, name="")])) in self.rows:
            return
        cost = None if model.is_descriptor else self._get_cost(model)
        if model.pooling == "flatten-compact" and (not cost or cost["family"] == "vit"):  # only a CNN is flattened
            return
        seconds = width = np.nan
        if model.is_descriptor:
            seconds, width = speeds.time_encoder(model.model, self.config.device)
        elif cost:
            seconds = speeds.estimate_network_seconds(cost["family"], cost["gmacs"], self.config.device)
            width = cost["features"]
            if model.pooling == "flatten-compact":
                seconds += speeds.time_matrix_product() * width * images.count / 2e9
                width = cost["layers"] * images.count
        cached_count = 0
        if images.dataset and self._has_features and not self._lacks_weights(model):
            cached_count = Extractor(model, "cpu").count_cached(replace(images.dataset, view=view))
        missing_count = images.count - cached_count
        seconds, size = (missing_count * seconds, missing_count * 4 * width) if missing_count else (0, 0)
        self.rows[key] = _WorkRow(model.name, images.count, cached_count, seconds, size, images.is_skipped)
