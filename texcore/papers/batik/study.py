"""The batik paper's study."""

import pandas as pd

from texcore.classify import Grid, ProbeStudy, probe_study
from texcore.data import DataSource
from texcore.data.views import Augmented
from texcore.features.cost import measure_throughput
from texcore.papers.batik.config import BatikConfig
from texcore.papers.jobs import ExtractionJob


def list_probe_jobs(config: BatikConfig) -> tuple[ExtractionJob[DataSource]]:
    views = [None, *(Augmented(index, float(config.probe.degrees)) for index in range(config.probe.views))]
    return (ExtractionJob([config.probe_dataset], config.probe_models, "batik", config.probe_per_class, views),)


def run_probes(config: BatikConfig, grid: Grid) -> ProbeStudy:
    return probe_study(grid, seeds=range(config.first_seed, config.first_seed + config.seeds), probe=config.probe)


def format_data_summary(study: ProbeStudy) -> list[str]:
    return [study.format_split_summary()] if study.dataset else []


def format_first_run(study: ProbeStudy) -> pd.DataFrame:
    """Return the test metrics of the paper's single run."""
    hidden = ["split", "seed", "seconds", "train_images", "validation_images"]
    return study.first(study.runs).drop(columns=hidden).round(4)


def estimate_training_times(config: BatikConfig, study: ProbeStudy) -> pd.DataFrame:
    """Return the seconds for one seed: measured on cached features, and estimated with the backbone in the loop."""
    models = config.probe_models if study.dataset else []
    speeds = measure_throughput(models, devices=[config.device], batch_sizes=[16], repeats=1, warm_up=1)
    runs = study.first(study.runs).merge(speeds[["model", "images_per_second"]])
    image_counts = study.probe.epochs * (runs["train_images"] + runs["validation_images"]) + runs["test_images"]
    table = runs[["model", "images_per_second"]].assign(head_seconds=runs["seconds"])
    return table.assign(estimated_loop_seconds=image_counts / runs["images_per_second"])
