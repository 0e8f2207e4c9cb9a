"""The perception paper's tables and summaries, formatted for display."""

import pandas as pd

from texcore.errors import format_count
from texcore.papers.perception.controls import EARLY, JOINED, SHUFFLED
from texcore.papers.perception.depths import MIN_SOURCES
from texcore.papers.perception.estimates import format_interval
from texcore.papers.perception.paper_setup import PAPER_CNN, Setup
from texcore.papers.perception.published_imbalances import compute_published_gap
from texcore.papers.perception.representations import FLATTENED
from texcore.published import published_table
from texcore.status import NotRun, Status

_MAX_DIFFERENCE = 0.05


def _format_values(table: pd.DataFrame, column: str, format_spec: str = "z.2f") -> pd.Series:
    """Return each value of ``column`` with the interval ``low`` to ``high``."""
    texts = [
        Status.NOT_RUN.value if pd.isna(value) else format_interval(value, low, high, format_spec)
        for value, low, high in table[[column, "low", "high"]].to_numpy(float)
    ]
    return pd.Series(texts, table.index, dtype=str)


def format_sample_size(counts: pd.Series, unit: str = "image") -> str:
    """Return "200 images", or "150 to 200 images" if ``counts`` differ."""
    if counts.dropna().empty:
        return format_count(0, unit)
    smallest, largest = int(counts.min()), int(counts.max())
    return format_count(largest, unit) if smallest == largest else f"{smallest:,} to {format_count(largest, unit)}"


def format_shared_sources(setup: Setup) -> list[str]:
    """State the N of the comparisons, or why there are none."""
    if not setup.kinds:
        return []
    sources = format_count(setup.source_count, "source")
    if setup.source_count < MIN_SOURCES:
        return [NotRun(f"the sets share {sources}, and a comparison needs {MIN_SOURCES}")]
    return [f"Every comparison uses the {sources} that all sets share, because an imbalance depends on N."]


def format_architecture_table(table1: pd.DataFrame) -> pd.DataFrame:
    """Format Table 1 with sizes in millions to one decimal, without the published architecture and objective."""
    table = table1.drop(columns=["published_architecture", "published_objective"]).round(1)
    return table.set_axis(table.columns.str.removesuffix("_m").str.replace("_", " "), axis=1)


def format_published_table(table: pd.DataFrame) -> pd.DataFrame:
    """Format ``join_published_imbalances``'s table, indexed by model and pair."""
    columns = {
        "model": table["model"],
        "pair": table["first"].astype(str) + "–" + table["second"].astype(str),
        "measured": _format_values(table, "value"),
        "lowest, on all images": table["lowest"].astype(float).round(2),
        "published": table["published"].astype(float).round(2),
        "published for": table["published_model"],
        "stand-in": table["is_stand_in"].map({True: "yes", False: "no"}),
    }
    return pd.DataFrame(columns).set_index(["model", "pair"])


def format_published_findings(table: pd.DataFrame) -> list[str]:
    """Compare the imbalances of the paper's own models and sets with the authors'."""
    rows = table[~table["is_stand_in"].astype(bool)]
    if rows.empty:
        return []
    differences = (rows["value"] - rows["published"]).abs()
    worst = rows.loc[differences.idxmax()]
    return [
        f"Within {_MAX_DIFFERENCE} of the authors' value: {(differences <= _MAX_DIFFERENCE).sum()} of "
        f"{format_count(len(rows), 'imbalance')} in {' and '.join(rows['model'].unique())}, on {worst['n']:,} DTD "
        f"images. The farthest is {format_interval(*worst[['value', 'low', 'high']])}, "
        f"against {worst['published']:.2f}."
    ]


def format_layer_table(late_layers: pd.DataFrame) -> pd.DataFrame:
    """Format ``LayerImbalances.late`` as sets by models."""
    cells = late_layers.assign(text=_format_values(late_layers, "value", ".3f"))
    return cells.pivot_table("text", "set", "model", "first", sort=False).rename_axis(index=None, columns=None)


def format_gap_table(gaps: pd.DataFrame, rows: str) -> pd.DataFrame:
    """Format ``compute_gaps_by``'s table as "gap (interval)", indexed by the column named ``rows`` and by CNN."""
    cells = gaps.assign(
        comparison="between " + gaps["comparison"].astype(str), text=_format_values(gaps, "gap", "+z.2f")
    )
    table = cells.pivot_table("text", [rows, "model"], "comparison", "first", sort=False)
    return table.rename_axis(index=[None, None], columns=None)


def _index_gap_texts(gaps: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """Return each measured gap with its interval, by (model, comparison, condition)."""
    measured = gaps.dropna(subset="gap")
    keys = zip(measured["model"], measured["comparison"], measured["condition"], strict=True)
    return dict(zip(keys, _format_values(measured, "gap", "+z.2f"), strict=True))


def format_gap_findings(gaps: pd.DataFrame, setup: Setup) -> list[str]:
    """State each CNN's gap at its best depth, in its early layers and after the shuffle, from ``compute_gaps_by``."""
    texts, sentences = _index_gap_texts(gaps), []
    for (model, comparison, condition), text in texts.items():
        if condition == JOINED:
            label = model if model in setup.paper_models else f"{model}, a stand-in"
            early, shuffled = (texts[model, comparison, control] for control in (EARLY, SHUFFLED))
            sentences.append(
                f"{label}: between {comparison}, the gap is {text} at the best depth, {early} in early layers, and "
                f"{shuffled} with rows shuffled within class."
            )
    return sentences or [NotRun(f"the gap needs a CNN, a ViT and two texture sets that share {MIN_SOURCES} sources")]


def format_gap_headline(gaps: pd.DataFrame, setup: Setup) -> list[str]:
    """Compare the first flattened CNN's gap between sets with the authors'."""
    texts = _index_gap_texts(gaps)
    models = [model for model, kind in setup.kinds.items() if kind == FLATTENED and (model, "sets", JOINED) in texts]
    return [
        f"Between texture sets, {'' if model in setup.paper_models else 'the stand-in '}"
        f"{model.removesuffix(f' ({FLATTENED})')}'s imbalance less the ViTs' is {texts[model, 'sets', JOINED]}; "
        f"with shuffled rows, {texts[model, 'sets', SHUFFLED]}. Published, for {PAPER_CNN}: "
        f"{compute_published_gap():+.2f}."
        for model in models[:1]
    ]


def format_correlation_findings(fits: pd.DataFrame) -> list[str]:
    """Compare the models' correlations with the baseline's, which ``add_baseline`` puts in the last row of ``fits``."""
    if len(fits) < 2:
        return [NotRun("a correlation needs a model, and three of the paper's four texture sets")]
    models, baseline = fits.iloc[:-1], fits.iloc[-1]
    r = models.set_index("model")["r"]
    lowest, highest = f"{r.min():z.2f}", f"{r.max():z.2f}"
    better = ", ".join(r.index[r > baseline["r"]]) or "no model"
    return [
        f"r is {lowest} for {', '.join(r.index)}."
        if lowest == highest
        else f"r ranges from {lowest} for {r.idxmin()} to {highest} for {r.idxmax()}.",
        f"Knowing only whether the pair includes V&C gives r = {baseline['r']:.3f}; r is higher for {better}.",
        f"The smallest exact p is {models['mantel_p'].min():.3f}; none can be under 1 / {baseline['relabellings']}.",
    ]


def format_shuffle_findings(fits: pd.DataFrame) -> list[str]:
    """Compare the correlations of ``correlate_shuffled_cnns`` with the one that the paper reports for its CNN."""
    published = published_table("perception_table2").set_index("model").at[PAPER_CNN, "r"]
    return [
        f"With rows shuffled within class, {row.model} has r = {row.r:z.2f}. The paper's {PAPER_CNN} has {published}."
        for row in fits.itertuples()
    ]


def format_stimulus_findings(images: pd.DataFrame) -> list[str]:
    """Name each set's largest error, or a Victor-Conte set's selected coordinates, from ``StimulusStudy.by_image``."""
    sentences = []
    for name, rows in images.dropna(subset="error").groupby("set", sort=False):
        if (frequencies := rows["coordinate"].value_counts(normalize=True)).empty:
            sentences.append(f"In {name}, the largest error is that of {rows.loc[rows['error'].idxmax(), 'id']}.")
        else:
            shares = ", ".join(f"{coordinate} for {share:.0%}" for coordinate, share in frequencies.head(4).items())
            sentences.append(f"In {name}, the largest coordinate is {shares} of the sources.")
    return sentences
