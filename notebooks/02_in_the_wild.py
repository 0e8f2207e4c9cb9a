# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   paper: The survey (Scabini et al. 2025)
# ---

# %% [markdown]
# # Texture recognition in the wild
#
# **Which frozen model gives the best texture features?** This notebook repeats Table 3 of the survey (Scabini et al.
# 2025) and sets each measured cell beside the published one.
#
# A model turns each image into one vector, with no fine-tuning. Three classifiers with fixed settings are fitted to
# those vectors on each of a data set's splits: 1-NN, shrinkage LDA and a linear SVM. A cell is their mean accuracy.
# `preprocess = "paper"` feeds the images as the survey did; `"native"` is each checkpoint's own way.

# %% tags=["colab"]
# On Colab, this installs texcore and keeps Colab's own torch, NumPy and kernel. Elsewhere it does nothing.
import subprocess
import sys

repository, cache_on_drive = "", False
if "google.colab" in sys.modules:
    assert repository, "Set `repository` to texcore's git address."
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"git+{repository}"], check=True)
    from texcore.colab import prepare_colab

    prepare_colab(cache_on_drive)

# %% tags=["parameters"]
datasets = ["demo", "demo-noisy"]  # names from `texcore data list`, directories or label tables
models = ["ResNet50", "resnet18.a1_in1k", "facebook/dinov2-small", "lbp", "gabor", "rgb-histogram", "fisher-vector"]
poolings = [{"model": "resnet18.a1_in1k", "pooling": "radam"}, {"model": "facebook/dinov2-small", "pooling": "vortex"}]
pooling_datasets = ["demo-noisy"]
normalisation_models = []  # † checkpoints, such as "ViT-B/16 IN-21k"; any other is a stand-in
normalisation_datasets = ["demo"]
normalisation_variants = ["paper-own-norm", "native"]  # each is compared with "paper"
preprocess = "paper"
per_class = None  # a number, to try a subset
seed = 0  # of the cross-validation folds
device = "auto"
download = False  # fetch missing benchmarks
skip_unreadable = False
demo = True  # label every result as a demo result
output_dir = ""  # a directory to save the tables and figures in

# %%
import pandas as pd

import texcore as tc
from texcore import plots
from texcore.papers.claims import evaluate_claims
from texcore.papers.survey import accuracy, claims, coverage, figures, normalisation, studies, tables
from texcore.papers.survey.config import SurveyConfig
from texcore.runner.outputs import Outputs

out = Outputs("02_in_the_wild", output_dir, demo, sources=datasets)
config = SurveyConfig.from_parameters(globals())
jobs = studies.list_accuracy_jobs(config)

# %% [markdown]
# ## The data (Figure 3)
#
# The survey's five harder sets vary in light, viewpoint and context, and two of them are photographs from the web. The
# figure has one example from each of a few classes, for each data set of this run that is available.

# %%
grid = jobs.models.create_grid(config)
axes = plots.plot_samples(grid.available)
out.figure(
    "figure3_samples",
    axes,
    caption="The first image of up to eight classes of each data set, cropped square.",
    dataset=grid.available,
    sample_size=studies.format_sample_sizes([grid]),
    data=plots.tabulate_panels(axes),
    pixels=True,
)

# %% [markdown]
# ## Table 3
#
# Every model runs on every data set. Features and predictions are cached, so a second run, or a run with one more
# model, computes only what is new. A model or data set that is not available gives a cell marked "not run", with the
# reason.

# %%
study = tc.compare_models(grid)
out.say(studies.format_data_summaries(grid))
out.inputs(grid.provenance, grid.skipped_table())

# %% [markdown]
# RADAM and VORTEX pool all of a network's depths, not only its last. They have data sets of their own here, because
# RADAM's denser maps cost several times the plain model.

# %%
pooled_grid = jobs.poolings.create_grid(config)
pooled = tc.compare_models(pooled_grid)
out.inputs(pooled_grid.provenance, pooled_grid.skipped_table(), "poolings")
summary = pd.concat([study.summary, pooled.summary], ignore_index=True)

# %% [markdown]
# Cells are percentages. As in the survey, ± is the deviation **across the three classifiers**: it says how much they
# disagree, not how precise the mean is. A published figure stands beside a measurement only if that used the same
# checkpoint and preprocessing on the whole benchmark.

# %%
table3 = accuracy.join_published_accuracy(summary, "survey_table3")
out.save("table3", table3, keys=["model", "dataset"])
out.show("Table 3 for this run's models", tables.format_accuracy_table(table3))
out.say(tables.format_accuracy_findings(table3))
out.say(tables.format_replication_findings(table3), headline_rank=2)
out.coverage(coverage.count_accuracy_coverage(table3, 3, "datasets"))
out.save_predictions(study.predictions | pooled.predictions)

# %% [markdown]
# ## How precise, and which classifier?
#
# The intervals cover the sampling of test and training images. Where several images show one physical sample, as in
# KTH-TIPS2-b, the sample is the unit, and the interval is wider for it. The small markers are the three classifiers.

# %%
out.figure(
    "accuracy",
    figures.plot_published_accuracy(table3),
    caption="Each model's measured accuracy: the mean of three classifiers (dot) with its 95% interval (line), each "
    "classifier alone (small markers), and the published figure if there is one (bar).",
    dataset=grid.available,
    sample_size=studies.format_sample_sizes([grid]),
    data="table3",
    headline_rank=1,
)

# %% [markdown]
# A mean can hide a classifier that fails on one model's features: 1-NN is sensitive to a few large dimensions, and the
# SVM's fixed penalty to the features' scale. The table gives each classifier alone.

# %%
by_classifier = pd.concat([study.by_classifier, pooled.by_classifier], ignore_index=True)
out.save("by_classifier", by_classifier, keys=["dataset", "model", "classifier"])
out.show("Accuracy (%) and its 95% interval", plots.format_percent_table(by_classifier, ["dataset", "classifier"]))

# %% [markdown]
# Two models can differ although their intervals overlap, because both are tested on the same images. The paired test
# uses that. It compares each model with the first. `p_holm` is adjusted for the number of models on a data set, so it
# is the one to read; the interval and `p` are not.

# %%
tests = study.paired_tests()
out.save("paired_tests", tests, keys=["dataset", "model"])
out.show("Difference from the baseline, in points, with its 95% interval", plots.format_comparison_table(tests))
out.say(tables.format_lead_findings(tests), headline_rank=4)

# %% [markdown]
# ## Texture pooling
#
# The RADAM and VORTEX papers report the linear SVM alone, so that is the figure to compare. It is usually above the
# survey's mean of three classifiers.

# %%
svm = accuracy.join_published_poolings(summary)
out.save("poolings", svm, keys=["model", "dataset"])
out.show("SVM accuracy (%) beside the pooling's own paper", svm.drop(columns="reason").round(1))

# %% [markdown]
# ## The whole published table
#
# The survey quotes four rows from other papers, which used other classifiers: hand-engineered, Multilevel Pooling,
# DTPNet and Fractal Pooling. They are never rerun. A model of this run that the survey lacks, such as your own or one
# of texcore's descriptors, is ranked among the published rows and marked "measured", if it ran on a whole benchmark.
# A rank orders the averages, and is not a test: rows a few points apart may be equally good.

# %%
out.show(*tables.format_full_table(table3, 3))
out.say(tables.format_rank_findings(table3, 3))

# %% [markdown]
# ## An experiment on normalisation
#
# The survey gives ImageNet's normalisation to every model, and † marks a checkpoint that was trained with another.
# `paper-own-norm` is the survey's preprocessing with one thing changed: the checkpoint's own normalisation. `native`
# also has the checkpoint's own antialiased resize and crop. Each variant is one more pass over the images, but
# `paper` shares its features with Table 3.

# %%
variants = jobs.normalisation.create_grid(config)
variant_study = tc.compare_models(variants)
effects = normalisation.compare_preprocessing(variant_study)
out.save_predictions(variant_study.predictions, "preprocessing_predictions")
out.inputs(variants.provenance, variants.skipped_table(), "normalisation")
out.save("preprocessing", effects, keys=["dataset", "model"])

# %% [markdown]
# Each variant is paired with `paper`, image by image. A gain with `p_holm` below 0.05 is a cost of the survey's
# protocol, not of the checkpoint.

# %%
if normalisation_models:
    caption = "Accuracy (%), and its gain over the survey's preprocessing in points"
    out.show(caption, plots.format_comparison_table(effects))
out.say(config.format_unset("normalisation_models", "model") + plots.format_not_run(effects))
gains = normalisation.format_gains(effects)
out.say(gains[:1], headline_rank=1)
out.say(gains[1:])

# %% [markdown]
# ## The claims about accuracy
#
# A claim about Table 3 is judged twice: on the **published** table, which asks whether the paper's numbers support its
# words, and on the **measured** one, which asks whether they replicate. Quoted rows keep their published figures in
# both.
#
# "Holds" and "does not hold" each need a 95% interval that excludes the other, adjusted where one of several
# comparisons could decide. Measured models get paired tests. The published table has no predictions, so its cells are
# compared as independent binomial estimates, with KTH-TIPS2-b as its 44 samples. That is conservative: "inconclusive"
# there means that the table alone cannot show a difference, not that there is none. A demo passes no verdict.

# %%
evidence = claims.AccuracyEvidence(table3, effects, accuracy.index_predictions(study))
out.save_verdicts("Verdicts on accuracy", evaluate_claims(claims.ACCURACY_CLAIMS, evidence, demo=demo))
