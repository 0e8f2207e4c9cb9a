"""Classifiers on frozen features, their evaluation, and its statistics."""

from texcore.classify.evaluation import CLASSIFIERS, evaluate, predict_splits
from texcore.classify.probe import Probe
from texcore.classify.probe_study import ProbeStudy, probe_study
from texcore.classify.robustness import controlled_curves, kth_curves, robustness_sample
from texcore.classify.statistics import accuracy_interval, paired_test
from texcore.classify.study import Study, compare_models
from texcore.features.grid import Grid
from texcore.status import Status

MEASURED, NOT_RUN = Status.MEASURED, Status.NOT_RUN

__all__ = [
    "CLASSIFIERS",
    "MEASURED",
    "NOT_RUN",
    "Grid",
    "Probe",
    "ProbeStudy",
    "Study",
    "accuracy_interval",
    "compare_models",
    "controlled_curves",
    "evaluate",
    "kth_curves",
    "paired_test",
    "predict_splits",
    "probe_study",
    "robustness_sample",
]
