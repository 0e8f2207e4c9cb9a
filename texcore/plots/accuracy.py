"""Plots of classification accuracy."""

import numpy as np
import pandas as pd

from texcore.data import dataset_title
from texcore.plots import style
from texcore.plots.style import BLACK, GREY, AxesLike, apply_style
from texcore.status import Status

#: Each classifier's label and marker.
_CLASSIFIERS = {"knn": ("1-NN", "v"), "lda": ("LDA", "s"), "svm": ("SVM", "x")}
#: Each change's axis label and scale. The scale is None for categorical levels.
_CHANGE_AXES = {
    "rotation": ("rotation (degrees)", "linear"),
    "scale": ("magnification", "log"),
    "illuminant": ("colour temperature (K)", "log"),
    "pose": ("pose (degrees)", "linear"),
    "illumination": ("direction of the light", None),
}


@apply_style
def plot_accuracy(summary: pd.DataFrame, *, axes: AxesLike = None) -> np.ndarray:
    """Plot each model's accuracy and 95% interval in percent, with a panel for each data set that has a result.

    Parameters
    ----------
    summary : DataFrame
        ``Study.summary``: ``dataset``, ``model``, ``accuracy``, ``low`` and ``high``, from 0 to 1. The columns
        ``knn``, ``lda``, ``svm`` and ``published`` are marked if present. A missing accuracy is labelled "not run".
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (1, n_datasets) array of Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore import plots
    >>> summary = pd.DataFrame({"dataset": "wood", "model": ["lbp"], "accuracy": 0.8, "low": 0.7, "high": 0.9})
    >>> plots.plot_accuracy(summary)[0, 0].get_title()
    'wood'
    """
    datasets, models = summary.dropna(subset="accuracy")["dataset"].unique(), summary["model"].unique()
    if not len(datasets):
        return style.draw_placeholder(axes)
    size = (max(7, 3 + 3 * len(datasets)), 1.4 + 0.36 * len(models))
    axes = style.create_panels(axes, (1, len(datasets)), size, sharey=True)
    y, colours = np.arange(len(models)), list(map(style.get_model_colour, models))
    for ax, dataset in zip(axes.flat, datasets, strict=True):
        rows = summary[summary["dataset"] == dataset].set_index("model")
        percent = 100 * rows.reindex(models, columns=["accuracy", "low", "high", "published", *_CLASSIFIERS])
        ax.hlines(y, percent["low"], percent["high"], color=colours)
        ax.scatter(percent["accuracy"].to_numpy(float), y, color=colours, zorder=2)
        ax.plot([], [], "o-", color=GREY, label="measured mean, 95% interval")
        for column, (label, marker) in _CLASSIFIERS.items():
            if column in summary:
                ax.plot(percent[column], y + 0.28, marker, color=BLACK, mfc="none", mew=0.6, ms=4, label=label)
        if percent["published"].notna().any():
            ax.plot(percent["published"], y, "|", color=BLACK, markersize=13, markeredgewidth=1.5, label="published")
        for index in y[percent["accuracy"].isna()]:
            ax.text(0.02, index, Status.NOT_RUN, transform=ax.get_yaxis_transform(), va="center", color=GREY)
        ax.set(title=dataset_title(dataset), xlabel="accuracy (%)", ylim=(len(models) - 0.4, -0.6))
        ax.set_yticks(y, models)
    return style.finalize_panels(axes, 5, grid="x")


@apply_style
def plot_robustness(curves: pd.DataFrame, *, axes: AxesLike = None) -> np.ndarray:
    """Plot accuracy in percent against the level of each change, with 95% bands.

    Parameters
    ----------
    curves : DataFrame
        Robustness curves: ``dataset``, ``model``, ``change``, ``level``, ``trained``, ``accuracy``, ``low``, ``high``.
    axes : Axes or array of Axes, optional
        Existing axes, one for each panel. By default a new figure is created.

    Returns
    -------
    (n_datasets, n_changes) array of Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore import plots
    >>> curves = pd.DataFrame({"level": [0, 45], "trained": [True, False], "accuracy": [0.9, 0.6]})
    >>> curves = curves.assign(dataset="wood", model="lbp", change="rotation", low=[0.8, 0.5], high=[1.0, 0.7])
    >>> plots.plot_robustness(curves)[0, 0].get_xlabel()
    'rotation (degrees)'
    """
    measured = curves.dropna(subset="accuracy")
    if measured.empty:
        return style.draw_placeholder(axes)
    datasets, changes = measured["dataset"].unique(), measured["change"].unique()
    styles = style.assign_model_styles(measured["model"])
    size = (max(7, 3.8 * len(changes)), 0.7 + 3.2 * len(datasets))
    axes = style.create_panels(axes, (len(datasets), len(changes)), size, sharey="row")
    for row, dataset in zip(axes, datasets, strict=True):
        row[0].set_ylabel("accuracy (%)")
        for ax, change in zip(row, changes, strict=True):
            points = measured[(measured["dataset"] == dataset) & (measured["change"] == change)]
            label, scale = _CHANGE_AXES[change]
            points = points.assign(x=pd.to_numeric(points["level"]) if scale else pd.factorize(points["level"])[0])
            for training_level in points.loc[points["trained"].astype(bool), "x"].unique():
                ax.axvline(training_level, color=GREY, linestyle=":", label="training level")
            for model, curve in points.groupby("model", sort=False):
                colour = styles[model]["color"]
                ax.fill_between(curve["x"], 100 * curve["low"], 100 * curve["high"], color=colour, alpha=0.08, lw=0)
                ax.plot(curve["x"], 100 * curve["accuracy"], markersize=4, label=model, **styles[model])
            ax.set(title=dataset_title(dataset), xlabel=label, xscale=scale or "linear")
            ax.set_xticks(points["x"].unique(), points["level"].unique())
            ax.minorticks_off()
    return style.finalize_panels(axes, grid="y")
