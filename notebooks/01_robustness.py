# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   paper: The survey (Scabini et al. 2025)
# ---

# %% [markdown]
# # Robustness to rotation, scale and illumination
#
# **Does a texture keep its identity when it is turned, magnified or relit?** The survey (Scabini et al. 2025,
# Table 2) answers with one accuracy for each of three Outex suites. This notebook repeats that table, and then
# draws what a single number hides: accuracy against the size of the change.
#
# Every accuracy is the mean of three classifiers on frozen features: 1-NN, shrinkage LDA and a linear SVM.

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
models = ["resnet18.a1_in1k", "facebook/dinov2-small", "lbp", "gabor"]
preprocess = "paper"
suites = []  # for Table 2: "outex10", "outex11", "outex12"
photographs = []  # "kth-tips2-b", for real changes of scale, pose and light
controlled = ["demo"]  # any data sets, directories or label tables, for controlled changes
controlled_per_class = 4
rotations = [0.0, 20.0, 45.0, 90.0]  # degrees
scales = [0.6, 1.0, 1.6]  # magnification
illuminants = [2300, 4000, 6500]  # kelvin; Outex's lamps are at 2300, 2856 and 4000
seed = 0  # of the cross-validation folds
device = "auto"
download = False  # fetch missing benchmarks
skip_unreadable = False
demo = True  # label every result as a demo result
output_dir = ""  # a directory to save the tables and figures in

# %%
import texcore as tc
from texcore import classify, plots
from texcore.papers.claims import evaluate_claims
from texcore.papers.survey import accuracy, claims, coverage, studies, tables
from texcore.papers.survey.config import SurveyConfig
from texcore.runner.outputs import Outputs

out = Outputs("01_robustness", output_dir, demo, sources=suites + photographs + controlled)
config = SurveyConfig.from_parameters(globals())

# %% [markdown]
# ## The data (Figure 3)
#
# The study has three parts, each with its own data sets: the Outex suites, photographs under real changes, and images
# that texcore changes itself. Every model runs on each part. A data set that is not available is left out of the
# figure, and its cells say "not run".

# %%
jobs = studies.list_robustness_jobs(config)
outex = jobs.suites.create_grid(config)
kth = jobs.photographs.create_grid(config)
crops = jobs.controlled.create_grid(config)
samples = outex.available + kth.available + crops.available
axes = plots.plot_samples(samples)
out.figure(
    "figure3_samples",
    axes,
    caption="The first image of up to eight classes of each data set, cropped square.",
    dataset=samples,
    sample_size=studies.format_sample_sizes([outex, kth, crops]),
    data=plots.tabulate_panels(axes),
    pixels=True,
)

# %% [markdown]
# ## Table 2
#
# Outex10 tests rotation, Outex11 scale, and Outex12 rotation with a change of lamp. Each suite has official lists: the
# classifiers train under one condition, and are tested under the others. A measurement stands beside a published cell
# only if it used the same checkpoint and preprocessing on the whole suite.

# %%
study = tc.compare_models(outex)
table2 = accuracy.join_published_accuracy(study.summary, "survey_table2")
out.inputs(outex.provenance, outex.skipped_table(), "suites")
out.save("table2", table2, keys=["model", "dataset"])
out.save_predictions(study.predictions)
out.coverage(coverage.count_accuracy_coverage(table2, 2, "suites"))

# %% [markdown]
# Cells are percentages, and ± is the deviation across the three classifiers. The hand-engineered row is quoted by the
# survey from the Outex paper, and is never rerun. In the full table, a model of this run that the survey lacks has a
# row of its own, marked "measured". A rank orders the averages, and is not a test.

# %%
if suites:
    out.show("Table 2 for this run's models", tables.format_accuracy_table(table2))
out.show(*tables.format_full_table(table2, 2))
out.say(config.format_unset("suites", "data set") or tables.format_accuracy_findings(table2))
out.say(tables.format_replication_findings(table2) + tables.format_rank_findings(table2, 2))

# %% [markdown]
# ## Real changes: KTH-TIPS2-b
#
# Each material has four physical samples, photographed at 9 scales, in 3 poses and under 4 lights. The classifiers
# train on three samples at one level of a factor, and are tested on the fourth sample at every level.

# %%
kth_curves = classify.kth_curves(kth)
out.inputs(kth.provenance, kth.skipped_table(), "photographs")
out.save("kth_curves", kth_curves, keys=["dataset", "model", "change", "level"])

# %% [markdown]
# The height of a curve at the dotted line is the cost of a new sample alone, and the fall to either side is the cost of
# the change. The bands are 95% intervals. They treat the 44 samples, not the images, as independent, which is why they
# are wide.

# %%
if photographs:
    out.figure(
        "kth_curves",
        plots.plot_robustness(kth_curves),
        caption="Accuracy on a new physical sample at each scale, pose and light, after training at the dotted line. "
        "Each band is the 95% interval of the curve of its colour, with the sample as the unit.",
        dataset=kth.loaded,
        sample_size=studies.format_sample_sizes([kth]),
        data="kth_curves",
    )
    out.show("Accuracy (%) on a new sample, at each level", plots.format_curve_table(kth_curves))
out.say(config.format_unset("photographs", "data set") + plots.format_robustness_findings(kth_curves))

# %% [markdown]
# ## Controlled changes
#
# Here texcore makes the change itself, so the test works on any images. Two precautions leave a classifier no other cue
# to the change. The window lies inside the image at every angle, so no corner is filled. And every view, the unchanged
# one too, is resampled the same way and only ever reduced, so all are nearly equally sharp. The illuminant is a black
# body applied in linear light, which models a lamp's colour but not its shadows.

# %%
axes = plots.plot_views(crops.available, config.changes)
out.figure(
    "controlled_views",
    axes,
    caption="One image at each level of each controlled change: degrees, magnification and kelvin.",
    dataset=crops.available[:1],
    sample_size="1 image",
    data=plots.tabulate_panels(axes),
    pixels=True,
)

# %% [markdown]
# The classifiers train on the unchanged views of each split's training images, and are tested on every view of its test
# images. Training and test crops therefore never come from one image.

# %%
curves = classify.controlled_curves(crops, config.changes)
out.say(studies.format_data_summaries(crops))
out.inputs(crops.provenance, crops.skipped_table(), "controlled")
out.save("controlled_curves", curves, keys=["dataset", "model", "change", "level"])

# %% [markdown]
# A flat curve is a robust model, whatever its height. Compare heights only within a panel: each kind of change has its
# own crop and resolution.

# %%
out.figure(
    "controlled_curves",
    plots.plot_robustness(curves),
    caption="Accuracy under each controlled change, after training on unchanged views (the dotted line). Each band is "
    "the 95% interval of the curve of its colour, with the source image or its specimen as the unit.",
    dataset=crops.loaded,
    sample_size=studies.format_sample_sizes([crops]),
    data="controlled_curves",
)
out.show("Accuracy (%) at each level", plots.format_curve_table(curves))
out.say(plots.format_robustness_findings(curves))

# %% [markdown]
# ## The claims about robustness
#
# Each is judged on the published Table 2, and again on the measured one, by the standard that `02_in_the_wild`
# describes. A demo shows the evidence, and passes no verdict.

# %%
evidence = claims.AccuracyEvidence(table2, predictions=accuracy.index_predictions(study))
out.save_verdicts("Verdicts on robustness", evaluate_claims(claims.ROBUSTNESS_CLAIMS, evidence, demo=demo))
