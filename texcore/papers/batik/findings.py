"""What the batik notebook gives the report: headline findings, sample sizes, coverage and predictions."""

import pandas as pd

from texcore.classify.probe_study import ProbeStudy
from texcore.errors import format_count
from texcore.papers.batik.power import estimate_power, format_power
from texcore.papers.batik.published import PAPER_DATASET, PUBLISHED, has_paper_dataset, match_paper_models
from texcore.plots.probes import format_best_accuracy, format_leakage, format_pair_tests, format_wins, get_study_title
from texcore.status import Coverage

_PART = "Sections 4.1 to 4.7"
#: With fewer test images per class, the confusion matrices pool the seeds.
_MIN_IMAGES_PER_CLASS = 5


def format_headlines(study: ProbeStudy) -> list[str]:
    """Return the best accuracy, the paired tests, and their power if the paper's models ran."""
    if study.runs.empty:
        return []
    best = format_best_accuracy(study)
    if not has_paper_dataset(study):
        best += " This is not the paper's data set."
    return [best, *format_pair_tests(study), *format_power(estimate_power(study))]


def format_details(study: ProbeStudy) -> list[str]:
    """Return the findings that are not headlines: the ranking by seed, and the effect of copies."""
    return [] if study.runs.empty else [*format_wins(study), format_leakage(study)]


def format_sample_size(study: ProbeStudy, subset: str) -> str:
    """Return the size of the "test" or "validation" ``subset``, and the number of seeds."""
    runs = study.runs[study.runs["split"] == study.headline_split]
    if study.dataset is None or runs.empty:
        return "no images"
    size = format_count(round(runs[f"{subset}_images"].mean()), f"{subset} image")
    return f"{size} of {len(study.dataset):,} per seed, {format_count(runs['seed'].nunique(), 'seed')}"


def select_confusion_predictions(study: ProbeStudy) -> pd.DataFrame:
    """Return the first seed's predictions, as in the paper, or all seeds' if it has under 5 test images per class."""
    first = study.first(study.predictions)
    if first["id"].nunique() >= _MIN_IMAGES_PER_CLASS * study.predictions["label"].nunique():
        return first
    return study.predictions[study.predictions["split"] == study.headline_split]


def format_prediction_count(predictions: pd.DataFrame) -> str:
    count = format_count(len(predictions.drop_duplicates(["seed", "id"])), "test prediction")
    return f"{count} per model, from {format_count(predictions['seed'].nunique(), 'seed')}"


def collect_predictions(study: ProbeStudy) -> dict[tuple[str, str], pd.DataFrame]:
    """Return the headline split's test predictions by (data set, model), with the seed as ``split``."""
    if study.dataset is None:
        return {}
    runs = study.runs[study.runs["split"] == study.headline_split]
    rows = study.predictions.merge(runs[["model", "split", "seed", "train_images"]])
    rows = rows.drop(columns="split").rename(columns={"seed": "split", "train_images": "train_size"})
    rows["group"] = rows["id"].map(pd.Series(study.dataset.groups, study.dataset.ids))
    return {(study.models["dataset"].iloc[0], str(model)): table for model, table in rows.groupby("model", sort=False)}


def measure_coverage(study: ProbeStudy) -> list[Coverage]:
    """Count the paper's models and data set that ``study`` has."""
    paper_names = {name: model for model, name in match_paper_models(study).items()}
    homonyms = {name: f"{name} (another checkpoint)" for name in PUBLISHED.index}
    models = study.runs["model"].map(lambda name: (homonyms | paper_names).get(name, name))
    datasets = [PAPER_DATASET] if has_paper_dataset(study) else [get_study_title(study)] if study.dataset else []
    model_reason, dataset_reason = "Add their checkpoints to `probe_models`.", "Set `probe_dataset=batik`."
    return [
        Coverage.from_names(_PART, "models", PUBLISHED.index, models, reason=model_reason, headline=True),
        Coverage.from_names(_PART, "data sets", [PAPER_DATASET], datasets, reason=dataset_reason, headline=True),
    ]
