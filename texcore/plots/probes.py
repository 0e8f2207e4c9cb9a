"""Plots, tables and summaries of predictions and of linear probe studies."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from texcore.classify.probe import METRICS
from texcore.classify.probe_study import CURVE_METRICS, GROUPED, RANDOM, ProbeStudy
from texcore.data import dataset_title
from texcore.errors import format_count
from texcore.plots import style
from texcore.plots.similarity import draw_heatmap
from texcore.plots.style import AxesLike, apply_style
from texcore.plots.tables import format_interval

METRIC_LABELS = dict(zip(METRICS, ("accuracy", "macro precision", "macro recall", "macro F1"), strict=True))


def get_study_title(study: ProbeStudy) -> str:
    """Return the title of the study's data set, or an empty string if it was unavailable."""
    return dataset_title(study.dataset.name) if study.dataset else ""


@apply_style
def plot_validation_curves(study: ProbeStudy, *, axes: AxesLike = None) -> np.ndarray:
    """Plot validation accuracy, macro F1 and loss by epoch, under the headline split.

    The line is the mean over the seeds, and the band is its 95% interval.

    Parameters
    ----------
    study : ProbeStudy
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (1, 3) array of Axes

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> from texcore.classify.probe import Probe
    >>> from texcore.classify.probe_study import probe_study
    >>> grid = tc.Grid([tc.load_dataset("demo").first_classes(2).sample(10)], ["rgb-histogram"])
    >>> study = probe_study(grid, seeds=[0, 1], probe=Probe(epochs=2))
    >>> [ax.get_ylabel() for ax in plots.plot_validation_curves(study).flat]
    ['validation accuracy', 'validation macro F1', 'validation loss']
    """
    if study.curves.empty:
        return style.draw_placeholder(axes)
    axes = style.create_panels(axes, (1, 3), (11.5, 3.6))
    curves = study.summarize_curves()
    for ax, metric in zip(axes.flat, CURVE_METRICS, strict=True):
        for model, properties in style.assign_model_styles(curves["model"]).items():
            curve = curves[(curves["model"] == model) & (curves["metric"] == metric)]
            ax.fill_between(curve["epoch"], curve["low"], curve["high"], color=properties["color"], alpha=0.12, lw=0)
            ax.plot(curve["epoch"], curve["mean"], markersize=3, label=model, **properties)
        ax.set(xlabel="epoch", ylabel=f"validation {METRIC_LABELS.get(metric, metric)}")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5]))
    if curves["low"].notna().any():
        label = f"95% interval of the mean over {study.runs['seed'].nunique()} seeds"
        axes.flat[-1].fill_between([], [], color=style.GREY, alpha=0.3, lw=0, label=label)
    return style.finalize_panels(axes, grid="y")


@apply_style
def plot_confusion_matrix(predictions: pd.DataFrame, *, axes: AxesLike = None) -> np.ndarray:
    """Plot confusion matrices. A cell's number is a count, and its colour is its fraction of the row.

    Parameters
    ----------
    predictions : DataFrame
        The true and predicted classes: ``truth`` and ``label`` as in ``FitResult.held_out``, or ``label`` and
        ``predicted`` as in :func:`texcore.predict_splits` and ``ProbeStudy.predictions``. Each combination of the
        optional columns ``dataset``, ``model`` and ``classifier`` has a panel. Splits and seeds are summed.
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (1, n_panels) array of Axes
        The shape is (n_panels, 1) if one row would be wider than 13.5 inches.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore import plots
    >>> held_out = pd.DataFrame({"truth": ["ash", "ash", "oak"], "label": ["ash", "ash", "ash"]})
    >>> [text.get_text() for text in plots.plot_confusion_matrix(held_out)[0, 0].texts]
    ['2', '1']
    """
    if predictions.empty:
        return style.draw_placeholder(axes)
    truth, predicted = ("truth", "label") if "truth" in predictions else ("label", "predicted")
    keys = [column for column in ("dataset", "model", "classifier") if column in predictions]
    panels = list(predictions.groupby(keys, sort=False)) if keys else [((), predictions)]
    classes = sorted({*predictions[truth], *predictions[predicted]})
    names = [style.truncate_text(str(name), 26) for name in classes]
    side = min(0.22 * len(classes), 16) + 1.2 + 0.06 * max(map(len, names))
    shape = (1, len(panels)) if side * len(panels) <= 13.5 else (len(panels), 1)
    axes = style.create_panels(axes, shape, (max(5, side * shape[1]), side * shape[0] + 0.3))
    options = {"fmt": "d", "cbar": False, "square": True, "linewidths": 0.4, "linecolor": "0.9"}
    options["annot_kws"] = {"size": 7.5}
    for ax, (key, rows) in zip(axes.flat, panels, strict=True):
        counts = pd.crosstab(rows[truth].to_numpy(), rows[predicted].to_numpy())
        counts = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
        fractions = pd.DataFrame(counts / counts.sum(axis=1, keepdims=True).clip(1), names, names)
        draw_heatmap(ax, fractions, 1, "Blues", vmin=0, vmax=1, annot=counts, mask=counts == 0, **options)
        ax.tick_params("x", labelsize=8, labelrotation=90)
        ax.tick_params("y", labelsize=8)
        ax.set(title=", ".join(map(str, key)), xlabel="predicted", ylabel="true class")
    return axes


def format_seed_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Format each test metric over the seeds as "mean (95% interval)", in percent.

    Parameters
    ----------
    summary : DataFrame
        ``ProbeStudy.summary()``: ``split``, ``model``, ``metric``, ``mean``, ``low`` and ``high``.

    Returns
    -------
    DataFrame
        A row for each split and model, and a column for each metric.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore import plots
    >>> row = {"split": "random", "model": "lbp", "metric": "macro_f1", "mean": 0.8, "low": 0.7, "high": 0.9}
    >>> plots.format_seed_table(pd.DataFrame([row])).loc[("random", "lbp"), "macro F1"]
    '80.0 (70.0–90.0)'
    """
    texts = list(map(format_interval, summary["mean"], summary["low"], summary["high"]))
    cells = summary.assign(text=texts, metric=summary["metric"].map(METRIC_LABELS))
    return cells.pivot_table("text", ["split", "model"], "metric", "first", sort=False).rename_axis(columns=None)


def format_probe_findings(study: ProbeStudy) -> list[str]:
    """Summarize a probe study: the best model, its rank over the seeds, the paired tests, and the effect of copies.

    Parameters
    ----------
    study : ProbeStudy

    Returns
    -------
    list of str
        Empty if no model ran.

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> from texcore.classify.probe import Probe
    >>> from texcore.classify.probe_study import probe_study
    >>> grid = tc.Grid([tc.load_dataset("demo").first_classes(2).sample(10)], ["rgb-histogram"])
    >>> study = probe_study(grid, seeds=[0, 1], probe=Probe(epochs=2))
    >>> plots.format_probe_findings(study)[0]
    'On demo (...), rgb-histogram has a mean accuracy of ... over 2 seeds.'
    """
    if study.runs.empty:
        return []
    return [format_best_accuracy(study), *format_wins(study), *format_pair_tests(study), format_leakage(study)]


def format_best_accuracy(study: ProbeStudy) -> str:
    """Name the model with the highest mean accuracy under the headline split, with its interval."""
    rows = study.summary().query("metric == 'accuracy' and split == @study.headline_split")
    best = rows.loc[rows["mean"].idxmax()]
    interval = "" if pd.isna(best["low"]) else f" (95% interval {best['low']:.1%} to {best['high']:.1%})"
    rank = "the highest mean accuracy," if len(rows) > 1 else "a mean accuracy of"
    accuracy = f"{best['mean']:.1%}{interval} over {format_count(best['seeds'], 'seed')}"
    return f"On {get_study_title(study)}, {best['model']} has {rank} {accuracy}."


def format_pair_tests(study: ProbeStudy) -> list[str]:
    """Name the pairs of models that differ in accuracy after Holm's adjustment. Empty if no pair could be tested."""
    tests = study.paired_tests().query("metric == 'accuracy' and split == @study.headline_split").dropna(subset="p")
    if tests.empty:
        return []
    level = "p < 0.05" if len(tests) == 1 else "p < 0.05 after Holm's adjustment"
    pairs = [f"{row.model} and {row.baseline}" for row in tests[tests["p_holm"] < 0.05].itertuples()]
    if not pairs:
        return [f"No difference in accuracy between the models is significant at {level}."]
    return [f"Accuracy differs at {level} between {'; between '.join(pairs)}."]


def format_wins(study: ProbeStudy) -> list[str]:
    """Count the seeds in which each model is the most accurate. Empty for a single model or seed."""
    runs = study.runs[study.runs["split"] == study.headline_split]
    by_seed = runs.pivot(index="seed", columns="model", values="accuracy")
    if min(by_seed.shape) < 2:
        return []
    win_counts = by_seed.eq(by_seed.max(axis=1), axis=0).sum().sort_values(ascending=False, kind="stable")
    winners = ", ".join(f"{model} in {count}" for model, count in win_counts[win_counts > 0].items())
    return [f"Of {len(by_seed)} seeds, the highest accuracy (ties included) belongs to {winners}."]


def format_leakage(study: ProbeStudy) -> str:
    """State the share of test images with a copy in training, and the effect of keeping copies together."""
    leaked_fraction = study.leakage()["share_with_copy"].mean()
    if not leaked_fraction:
        return "Under the random split, no test image has a copy in training."
    means = 100 * study.runs.pivot_table("accuracy", "model", "split")
    gains = means[GROUPED] - means[RANDOM]
    change = " to ".join(dict.fromkeys(f"{gain:+z.1f}" for gain in (gains.min(), gains.max())))
    return (
        f"Under the random split, {leaked_fraction:.1%} of test images have a copy in training. "
        f"Keeping copies together changes the mean accuracy by {change} points."
    )
