# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   paper: The perception paper (de Paolis et al. 2026)
# ---

# %% [markdown]
# # Textures of rising complexity
#
# **What is left of a texture when only some of its statistics are kept?** The perception paper (de Paolis et al. 2026)
# makes three synthetic versions of each photograph, and orders them between noise and objects. This notebook makes
# those sets, and repeats its Figure 1.
#
# | method | what it keeps |
# | --- | --- |
# | `noise` | nothing: black and white pixels from a fair coin |
# | `victor-conte` | the one strongest correlation among the pixels of a 2 × 2 window, after a split at the median |
# | `portilla-simoncelli` | joint statistics of wavelet coefficients across position, orientation and scale, in grey |
# | `gatys` | the Gram matrices of several layers of a CNN, in colour |
#
# A stimulus keeps its source's id and class, and its seed comes from that id. Each is cached as it is finished.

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
source = "demo"  # a name from `texcore data list`, or a directory
classes = None  # a number, to use the first classes only
source_per_class = None  # a number, to use a subset; a set may also have a `per_class` of its own
per_class = None  # a further limit, which the survey's notebooks share
sets = [
    {"method": "noise", "size": 128},
    {"method": "victor-conte", "size": 128},
    {"method": "victor-conte", "size": 128, "block": 2, "whiten": True, "check": 2, "name": "victor-conte (whitened)"},
    {"method": "portilla-simoncelli", "size": 128, "scales": 4, "per_class": 3},
    {"method": "gatys", "size": 96, "model": "resnet18.a1_in1k", "iterations": 50, "per_class": 1},
]
objects = ""  # a directory of object photographs
object_count = None  # a number, to use a subset
curves = [
    {"method": "portilla-simoncelli", "size": 128, "scales": 4, "iterations": [1, 2, 5, 10, 20, 50]},
    {"method": "gatys", "size": 64, "model": "resnet18.a1_in1k", "iterations": [10, 30, 100]},
    {"method": "gatys", "size": 64, "model": "resnet18.a1_in1k", "optimizer": "adam", "iterations": [10, 30, 100]},
]
curve_images = 2
seed = 0
device = "auto"
download = False  # fetch a missing benchmark
skip_unreadable = False  # leave out unreadable and flat sources
demo = True  # label every result as a demo result
output_dir = ""  # a directory to save the tables and figures in

# %%
from texcore import plots
from texcore.papers.perception import coverage, figures, stimuli, tables
from texcore.papers.perception.config import PerceptionConfig
from texcore.runner.outputs import Outputs

out = Outputs("05_stimuli", output_dir, demo, sources=[source])
config = PerceptionConfig.from_parameters(globals())

# %% [markdown]
# ## Figure 1
#
# Each entry of `sets` gives one stimulus for each source. The paper's Gatys textures come from VGG19-BN. A set made
# with another network has that network in its name, and is a stand-in.

# %%
study = stimuli.synthesize_sets(config)
out.inputs(study.provenance, study.list_skipped())
out.say(plots.format_not_run(study.summary) + config.format_unset("objects", "directory"))
out.coverage(coverage.list_stimulus_coverage(config, study))

# %% [markdown]
# A row is one source, and complexity rises from left to right. The object photographs come from no texture, so they are
# unrelated to their row.

# %%
axes = figures.plot_stimuli(study, study.objects)
out.figure(
    "figure1",
    axes,
    caption="Figure 1. One source per row, with its synthesis in each set.",
    dataset=study.provenance["data"],
    sample_size=f"examples from sets of {tables.format_sample_size(study.summary['images'])}",
    data=plots.tabulate_panels(axes),
    pixels=True,
)

# %% [markdown]
# ## How well the statistics match
#
# Each error is that of the saved 8-bit image, in its method's own statistics, so compare errors only within a method.
# For Victor-Conte it is the sampled coordinate's distance from the request, which is sampling error alone. For the
# other two it is relative to the source's statistics: 0.05 is 5%.

# %%
by_image = study.by_image()
out.save("sets", study.summary, keys=["set"])
out.save("errors", by_image.dropna(subset="error"), keys=["set", "id"])
out.show("The sets and their final errors", study.summary.drop(columns="reason"))
out.say(tables.format_stimulus_findings(by_image))

# %% [markdown]
# ## The ten Victor-Conte axes
#
# In a window [a b; c d] with white as +1 and black as −1, gamma is the mean pixel. Each beta is the mean product of two
# neighbours, each theta that of the three cells in its name, and alpha that of all four. Each sample below sets one
# coordinate to the value at its left, and is otherwise as random as possible.

# %%
axes = plots.plot_victor_conte_axes(seed=seed)
out.figure(
    "victor_conte_axes",
    axes,
    caption="Maximum-entropy textures along each of the ten Victor-Conte coordinates.",
    dataset="generated textures",
    sample_size="1 sample per panel",
    data=plots.tabulate_panels(axes),
)

# %% [markdown]
# ## Convergence
#
# Each point is a run of that many iterations; faint lines are single images. The paper stops Portilla-Simoncelli at 10.
# It runs Gatys for 30,000 steps of Adam, each of which moves a pixel by under a hundredth of a grey level, so the start
# of that curve is nearly flat. A curve that stops before the dashed line does not show the error that
# the paper reaches. texcore's default is L-BFGS, whose steps cost about the same.

# %%
errors = stimuli.measure_convergence(config, study.source)
out.save("convergence", errors, keys=["set", "id", "iterations"])
out.figure(
    "convergence",
    figures.plot_convergence(errors),
    caption="The error of a synthesis against its iterations. Bold lines are medians, faint lines are single images, "
    "and the dashed line marks the end of the paper's schedule.",
    dataset=study.provenance["data"],
    sample_size=tables.format_sample_size(errors.groupby("set")["id"].nunique()),
    data="convergence",
)
out.say(plots.format_not_run(errors))
