"""The paper's question on single human judgements: do ViTs predict them better than CNNs?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from texcore.data import Dataset
from texcore.data.loading import load_files
from texcore.errors import NotAvailableError, format_count
from texcore.papers.claims import Claim, Finding, Need, NextStep, Source, Verdict, decide_claim, withhold_verdict
from texcore.papers.conditions import Condition, require_above, require_all
from texcore.papers.jobs import DownloadJob, ExtractionJob, Job
from texcore.papers.perception.config import PerceptionConfig
from texcore.plots.alignment import format_alignment_table
from texcore.psychophysics.benchmark import Alignment, Evaluation, align, create_layer_config, load_triplets
from texcore.psychophysics.public_triplets import MATERIALS, VICTOR_SETS, count_public_images
from texcore.psychophysics.triplet_predictors import AXIS_WEIGHTS, FREE_EMBEDDING, Method
from texcore.psychophysics.triplet_scores import compare_groups
from texcore.psychophysics.triplets import ROLES, VOTES, HeldOut

MIN_FAMILY_SIZE = 3
#: The agreement with the majority of the network that Lagunas et al. (2019) trained, from their repository's README.
PUBLISHED_MATERIAL_MAJORITY = 0.82
_DIFFERENCES = ["difference", "low", "high", "observer_low", "observer_high"]


def run_benchmark(config: PerceptionConfig) -> Alignment:
    """Score ``alignment_models``, or else ``layer_models``, on each of ``alignment_data``."""
    models = config.alignment_models or config.layer_models
    return align(
        models,
        config.alignment_data,
        draws=config.draws,
        seed=config.seed,
        device=config.device,
        download=config.download,
    )


def list_benchmark_jobs(config: PerceptionConfig) -> list[Job]:
    """Return the downloads and the extraction of :func:`run_benchmark`. Nothing is downloaded."""
    datasets: list[Dataset] = []
    missing_names = []
    for source in config.alignment_data:
        try:
            datasets.append(load_triplets(source, draws=config.draws, seed=config.seed, download=False).images)
        except NotAvailableError:
            missing_names.append(name := source.lower())
            if config.download:  # only the number of images is needed for an estimate
                ids = [f"{name}/{index}" for index in range(count_public_images(name, config.draws))]
                datasets.append(replace(load_files(ids, list(map(Path, ids))), name=name))
    models = list(map(create_layer_config, config.alignment_models or config.layer_models))
    return [DownloadJob(judgements=missing_names), ExtractionJob(datasets, models)]


def _list_hits(evaluation: Evaluation, method: Method, families: Sequence[str]) -> list[np.ndarray]:
    rows = (row for row in evaluation.rows if row["method"] == method and row.get("family") in families)
    return [evaluation.hits[str(row["model"]), method] for row in rows]


def _compare_hits(evaluation: Evaluation, first: list[np.ndarray], second: list[np.ndarray]) -> pd.Series:
    """Return the difference of two groups' mean agreements, with intervals that treat the models as a sample too."""
    scorer = evaluation.scorer
    estimate = compare_groups(scorer.over_stimuli, first, second)
    observer_bounds = compare_groups(scorer.over_observers, first, second).bounds
    return pd.Series([estimate.value, *estimate.bounds, *observer_bounds], _DIFFERENCES)


def compare_families(result: Alignment) -> pd.DataFrame:
    """Return the mean agreement of the ViTs minus that of the CNNs, wherever both ran.

    ``low`` and ``high`` bound the 95% interval over stimuli and models; ``observer_low`` and ``observer_high`` that
    over observers and models.
    """

    def iter_rows() -> Iterator[list[object]]:
        for (dataset, held_out), evaluation in result.evaluations.items():
            for method in (Method.FROZEN, Method.LINEAR_MAP):
                vits, cnns = (_list_hits(evaluation, method, [family]) for family in ("vit", "cnn"))
                if vits and cnns:
                    yield [dataset, held_out, method, len(vits), len(cnns), *_compare_hits(evaluation, vits, cnns)]

    return pd.DataFrame(iter_rows(), columns=["dataset", "held_out", "method", "vits", "cnns", *_DIFFERENCES])


def format_agreement_tables(summary: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split ``Alignment.summary`` into a table for each data set and held-out unit, keyed by its caption."""
    keys = ["dataset", "held_out"]
    tables = {}
    for (dataset, held_out), rows in summary.dropna(subset="agreement").groupby(keys, sort=False):
        caption = f"Percent of human judgements predicted in {dataset}, with {held_out} held out (95% intervals)"
        tables[caption] = format_alignment_table(rows).droplevel(keys)
    return tables


def format_family_table(families: pd.DataFrame) -> pd.DataFrame:
    """Return :func:`compare_families` for display, in percentage points."""
    table = families.set_index(["dataset", "held_out", "method"])
    return table.assign(**(100 * table[_DIFFERENCES].astype(float)).round(1)).dropna(axis=1, how="all")


def format_sample_size(result: Alignment) -> str:
    """Return the number of judgements and stimuli on which each data set is scored, with triplets held out."""
    tables = {name: e.scorer.table for (name, kind), e in result.evaluations.items() if kind == HeldOut.TRIPLETS}
    return ", ".join(
        f"{table[VOTES].to_numpy().sum():,} judgements of {len(np.unique(table[ROLES]))} stimuli ({name})"
        for name, table in tables.items()
    )


def _format_difference(row: pd.Series) -> str:
    return f"{100 * row['difference']:+.1f} points (95% interval {100 * row['low']:+.1f} to {100 * row['high']:+.1f})"


def format_family_findings(families: pd.DataFrame) -> list[str]:
    """Return a sentence for each data set, on the frozen layers."""
    rows = families[(families["held_out"] == HeldOut.TRIPLETS) & (families["method"] == Method.FROZEN)]
    return [
        f"Human judgements predicted on {row['dataset']}, {format_count(row['vits'], 'frozen ViT')} minus "
        f"{format_count(row['cnns'], 'CNN')}: {_format_difference(row)}."
        for _, row in rows.iterrows()
    ]


def format_linear_map_findings(result: Alignment) -> list[str]:
    """Return sentences on the material triplets' majorities, as ranges over the models so that none is selected."""
    rows = result.summary[result.summary["dataset"] == MATERIALS].dropna(subset="majority")
    if not (rows["method"] == Method.LINEAR_MAP).any():
        return []

    def format_range(held_out: HeldOut, method: Method) -> str:
        values = rows.loc[(rows["held_out"] == held_out) & (rows["method"] == method), "majority"]
        return " to ".join(dict.fromkeys(f"{value:.1%}" for value in (values.min(), values.max())))

    return [
        f"On the official material test triplets, a linear map of a frozen network predicts "
        f"{format_range(HeldOut.TRIPLETS, Method.LINEAR_MAP)} of the majorities; the published figure for the trained "
        f"network of Lagunas et al. is {PUBLISHED_MATERIAL_MAJORITY:.1%}.",
        f"Those triplets share their materials with the training triplets, and a free embedding that sees no image "
        f"predicts {rows.loc[rows['model'] == FREE_EMBEDDING, 'majority'].item():.1%}.",
        f"On materials that the fit never saw, the maps predict {format_range(HeldOut.STIMULI, Method.LINEAR_MAP)}, "
        f"and the frozen layers {format_range(HeldOut.STIMULI, Method.FROZEN)}.",
    ]


def _find_evaluation(result: Alignment, datasets: Sequence[str]) -> Evaluation | None:
    """Return the evaluation, with triplets held out, of the first of ``datasets`` that ran."""
    return next(filter(None, (result.evaluations.get((name, HeldOut.TRIPLETS)) for name in datasets)), None)


def _test_lead(evaluation: Evaluation, first: list[np.ndarray], second: list[np.ndarray]) -> tuple[Condition, str]:
    """Return the condition that ``first`` leads over stimuli and, if they have ids, observers; and the evidence."""
    row, total = _compare_hits(evaluation, first, second), evaluation.scorer.votes.sum()
    means = " against ".join(f"{np.sum(group) / len(group) / total:.1%}" for group in (first, second))
    conditions = [require_above(row["low"], row["high"])]
    evidence = f"{means} of {total:,.0f} judgements in {evaluation.keys['dataset']}: {_format_difference(row)}."
    if evaluation.scorer.table["observer"].nunique() > 1:
        conditions.append(require_above(row["observer_low"], row["observer_high"]))
        evidence += f" Over observers, {100 * row['observer_low']:+.1f} to {100 * row['observer_high']:+.1f}."
    return require_all(conditions), evidence


def _evaluate_vit_lead(datasets: Sequence[str], result: Alignment) -> Finding:
    evaluation = _find_evaluation(result, datasets)
    vits, cnns = (_list_hits(evaluation, Method.FROZEN, [name]) if evaluation else [] for name in ("vit", "cnn"))
    if not (evaluation and vits and cnns):
        return Finding(Verdict.NOT_RUN, f"It needs {datasets[0]} in `alignment_data`, a CNN and a ViT.")
    condition, figures = _test_lead(evaluation, vits, cnns)
    next_step = NextStep(Need.MORE_DATA, "more CNNs and ViTs in `alignment_models`, and judgements of more stimuli")
    families = f"{format_count(len(vits), 'ViT')} and {format_count(len(cnns), 'CNN')}"
    finding = decide_claim(condition, f"{families} predict {figures}", next_step)
    if min(len(vits), len(cnns)) >= MIN_FAMILY_SIZE:
        return finding
    next_step = NextStep(Need.MORE_DATA, f"at least {MIN_FAMILY_SIZE} models of each family in `alignment_models`")
    return withhold_verdict(finding, "Too few models ran to speak of a family.", next_step)


def _evaluate_coordinate_baseline(result: Alignment) -> Finding:
    evaluation = _find_evaluation(result, VICTOR_SETS)
    if not evaluation or not (networks := _list_hits(evaluation, Method.FROZEN, ["vit", "cnn"])):
        return Finding(Verdict.NOT_RUN, f"It needs {VICTOR_SETS[0]} in `alignment_data`, and a network.")
    condition, figures = _test_lead(evaluation, networks, [evaluation.hits[AXIS_WEIGHTS, Method.BASELINE]])
    next_step = NextStep(Need.MORE_DATA, "more `draws` and `alignment_models`, and judgements by more observers")
    evidence = f"{format_count(len(networks), 'network')} and the fitted axes predict {figures}"
    return decide_claim(condition, evidence, next_step)


_RULE = "The 95% interval of the difference in mean agreement, with layers chosen on other triplets, is above zero"
_FAMILY_RULE = f"It needs {MIN_FAMILY_SIZE} models of each family."

BENCHMARK_CLAIMS: tuple[Claim[Alignment], ...] = (
    Claim(
        "vits-predict-materials",
        Source.CHECK,
        "ViTs predict people's judgements of material similarity better than CNNs do.",
        f"{_RULE} over stimuli and models. {_FAMILY_RULE}",
        partial(_evaluate_vit_lead, [MATERIALS]),
    ),
    Claim(
        "vits-predict-trials",
        Source.CHECK,
        "ViTs predict people's judgements of the Victor lab's textures better than CNNs do.",
        f"{_RULE} over stimuli and models, and over observers and models. {_FAMILY_RULE}",
        partial(_evaluate_vit_lead, VICTOR_SETS),
    ),
    Claim(
        "networks-beat-coordinates",
        Source.CHECK,
        "Networks predict the Victor lab's judgements better than Victor-Conte coordinates with fitted axis weights.",
        f"{_RULE} over stimuli and models, and over observers and models.",
        _evaluate_coordinate_baseline,
    ),
)
