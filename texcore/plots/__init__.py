"""Plots, formatted tables and summaries of the library's results.

Each ``plot_*`` function returns a 2-D array of Matplotlib axes, whose figure is ``axes[0, 0].figure``. It opens no
pyplot figure and changes no global setting. If there is nothing to plot, the figure is a placeholder that says so, and
its gid is "placeholder". Each ``format_*`` function returns a table for display, or a list of sentences.
"""

from texcore.plots.accuracy import plot_accuracy, plot_robustness
from texcore.plots.alignment import format_alignment_table, plot_alignment, plot_layer_agreement
from texcore.plots.galleries import (
    plot_class_sizes,
    plot_confused_pairs,
    plot_duplicates,
    plot_errors,
    plot_feature_map,
)
from texcore.plots.images import plot_samples, plot_victor_conte_axes, plot_views, tabulate_panels
from texcore.plots.probes import format_probe_findings, format_seed_table, plot_confusion_matrix, plot_validation_curves
from texcore.plots.psychophysics import plot_analysis, plot_conditions, plot_discrimination_graph
from texcore.plots.similarity import plot_imbalance_matrix
from texcore.plots.summaries import (
    format_audit_findings,
    format_classifier_findings,
    format_not_run,
    format_robustness_findings,
)
from texcore.plots.tables import format_comparison_table, format_curve_table, format_percent_table

__all__ = [
    "format_alignment_table",
    "format_audit_findings",
    "format_classifier_findings",
    "format_comparison_table",
    "format_curve_table",
    "format_not_run",
    "format_percent_table",
    "format_probe_findings",
    "format_robustness_findings",
    "format_seed_table",
    "plot_accuracy",
    "plot_alignment",
    "plot_analysis",
    "plot_class_sizes",
    "plot_conditions",
    "plot_confused_pairs",
    "plot_confusion_matrix",
    "plot_discrimination_graph",
    "plot_duplicates",
    "plot_errors",
    "plot_feature_map",
    "plot_imbalance_matrix",
    "plot_layer_agreement",
    "plot_robustness",
    "plot_samples",
    "plot_validation_curves",
    "plot_victor_conte_axes",
    "plot_views",
    "tabulate_panels",
]
