"""Sentences computed from results."""

from typing import TYPE_CHECKING

import pandas as pd

from texcore.data import dataset_title
from texcore.data.audit import Audit
from texcore.errors import format_count, format_truncated_list
from texcore.status import NotRun, Status

if TYPE_CHECKING:
    from texcore.classify.classifier import Classifier


def format_not_run(table: pd.DataFrame) -> list[str]:
    """List each distinct reason why a requested row did not run.

    Parameters
    ----------
    table : DataFrame
        ``status`` and ``reason``. If it has the column ``requested``, rows in which that is False are ignored.

    Returns
    -------
    list of str
        Sentences that start with "Not run: ".

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore import plots
    >>> plots.format_not_run(pd.DataFrame({"status": ["measured", "not run"], "reason": ["", "no weights"]}))
    ['Not run: no weights.']
    """
    rows = table[table["requested"]] if "requested" in table else table
    return [NotRun(reason) for reason in rows.loc[rows["status"] == Status.NOT_RUN, "reason"].unique()]


def format_robustness_findings(curves: pd.DataFrame) -> list[str]:
    """Name the models with the smallest and largest drop in accuracy from the training level to their worst level.

    Parameters
    ----------
    curves : DataFrame
        Robustness curves: ``dataset``, ``model``, ``change``, ``trained``, ``accuracy``, ``status`` and ``reason``.

    Returns
    -------
    list of str
        A sentence for each data set and change, followed by those of :func:`format_not_run`.

    Examples
    --------
    >>> import pandas as pd
    >>> from texcore import plots
    >>> curves = pd.DataFrame({"model": list("aabb"), "trained": [True, False] * 2, "accuracy": [0.9, 0.8, 0.9, 0.5]})
    >>> plots.format_robustness_findings(curves.assign(dataset="wood", change="scale", status="measured", reason=""))
    ['On wood, the worst scale costs from 10.0 points (a) to 40.0 (b).']
    """
    sentences = []
    for (dataset, change), points in curves.dropna(subset="accuracy").groupby(["dataset", "change"], sort=False):
        baselines = points[points["trained"].astype(bool)].set_index("model")["accuracy"]
        losses = 100 * (baselines - points.groupby("model")["accuracy"].min())
        low, high = f"{losses.min():.1f}", f"{losses.max():.1f}"
        cost = f"from {low} points ({losses.idxmin()}) to {high} ({losses.idxmax()})"
        if low == high:
            cost = f"{low} points ({', '.join(losses.index)})"
        sentences.append(f"On {dataset_title(dataset)}, the worst {change} costs {cost}.")
    return sentences + format_not_run(curves)


def format_audit_findings(audit: Audit) -> list[str]:
    """Summarize an audit: the class sizes, the unreadable and flat images, the copies and the groups.

    Parameters
    ----------
    audit : Audit

    Returns
    -------
    list of str

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> plots.format_audit_findings(tc.audit(tc.load_dataset("demo").first_classes(2).sample(2)))[:2]
    ['4 readable images in 2 classes, of 2 each.', 'Unreadable files: none.']
    """
    sizes = audit.classes["images"]
    size_range = f"{sizes.min():,}" if sizes.min() == sizes.max() else f"{sizes.min():,} to {sizes.max():,}"
    size_clause = f", of {size_range} each" if len(sizes) > 1 else ""
    images = format_count(sizes.sum(), "readable image")
    sentences = [
        f"{images} in {format_count(len(sizes), 'class', 'classes')}{size_clause}.",
        f"Unreadable files: {format_truncated_list(audit.unreadable['id']) or 'none'}.",
        _format_copies(audit.duplicates),
    ]
    if (group_count := audit.groups["group"].nunique()) < len(audit.groups):
        sentences.append(f"Copies, specimens and a table's groups together give {format_count(group_count, 'group')}.")
    if len(audit.leaked):
        leaked = f"{format_count(len(audit.leaked), 'test image')} ({format_truncated_list(audit.leaked['id'])})"
        sentences.append(f"Left out of the score, with a copy or a group in training: {leaked}.")
    if len(audit.flat):
        sentences.append(f"Nearly flat when decoded: {format_truncated_list(audit.flat['id'])}.")
    if intensity_summary := audit.readable.intensity.format_summary():
        sentences.append(f"Decoded with the {intensity_summary}.")
    return sentences


def _format_copies(duplicates: pd.DataFrame) -> str:
    if (groups := duplicates.drop_duplicates("group")).empty:
        return "Copies: none."
    return (
        f"Copies: {len(duplicates):,} images in {format_count(len(groups), 'group')}. Groups of identical files: "
        f"{groups['exact'].sum()}; across classes: {groups['crosses_classes'].sum()}; across splits: "
        f"{groups['crosses_splits'].sum()}."
    )


def format_classifier_findings(classifier: "Classifier") -> list[str]:
    """Summarize a classifier: the selected candidate, its estimated accuracy and its mean predicted probability.

    Parameters
    ----------
    classifier : Classifier
        The result of :func:`texcore.fit`, or a loaded classifier.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import texcore as tc
    >>> from texcore import plots
    >>> classifier = tc.fit(tc.load_dataset("demo").first_classes(2).sample(8), "rgb-histogram", folds=2)
    >>> plots.format_classifier_findings(classifier)[0]
    'Chosen on 16 images: ... on rgb-histogram output.'
    """
    choice, estimate = classifier.linear.choice, classifier.about["estimate"]
    return [
        f"Chosen on {format_count(classifier.about['training_images'], 'image')}: {choice.classifier} at strength "
        f"{choice.strength:g}, on {choice.features}.",
        f"Estimated accuracy: {estimate['accuracy']:.1%} (95% interval {estimate['low']:.1%} to "
        f"{estimate['high']:.1%}), from {format_count(estimate['images'], 'prediction')} ({estimate['method']}).",
        f"Their mean probability is {estimate['mean_probability']:.1%}.",
    ]
