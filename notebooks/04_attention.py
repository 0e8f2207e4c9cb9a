# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   paper: The survey (Scabini et al. 2025)
# ---

# %% [markdown]
# # Where a ViT looks
#
# **Does the class token attend to the texture, or to something else in the image?** This notebook repeats Figure 5 of
# the survey (Scabini et al. 2025), which compares a supervised ViT-B/16 with a self-supervised one.
#
# The map is the last block's attention from the class token to each patch, averaged over the heads, and laid over the
# image at its own size. The survey does not name its three images, so these are others.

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
attention_models = ["facebook/dinov2-small"]  # any plain ViT with a class token
dataset = "demo"
image_ids = ["brick/05.png", "cells/00.png", "dots/03.png"]  # leave empty for one image from each of three classes
preprocess = "paper"
device = "auto"
download = False  # fetch a missing benchmark
demo = True  # label every result as a demo result
output_dir = ""  # a directory to save the tables and figures in

# %%
import texcore as tc
from texcore import plots
from texcore.errors import format_count
from texcore.papers.survey import attention, coverage, figures, studies
from texcore.papers.survey.config import SurveyConfig
from texcore.runner.outputs import Outputs

out = Outputs("04_attention", output_dir, demo, sources=[dataset])
config = SurveyConfig.from_parameters(globals())

# %% [markdown]
# ## Figure 5
#
# Each model sees the same images, resized whole to its input size. The weights of the class token and of any register
# tokens are left out of the map.

# %%
(job,) = studies.list_attention_jobs(config)
grid = tc.Grid(job.datasets, job.models, preprocess, device=device, download=download)
study = attention.run_attention_study(grid, image_ids)
out.record(grid.provenance)
out.coverage(coverage.count_attention_coverage(grid.configs, study.maps))

# %% [markdown]
# Brightness follows the attention, relative to each map's own maximum.

# %%
out.figure(
    "figure5",
    figures.plot_attention(study.images, study.maps),
    caption="The class token's attention in each model's last block, averaged over the heads. Brightness is relative "
    "to each map's maximum. The survey does not name its images, so these are others.",
    dataset=grid.loaded,
    sample_size=format_count(len(study.images), "image"),
    data="attention",
    pixels=True,
)

# %% [markdown]
# Because each map has its own scale, the figure cannot show how concentrated attention is. The table does. `area` is
# the share of the image that a uniform map of the same entropy would cover: 1 is uniform. `on_patches` is the share of
# the attention that goes to the image at all, and not to the class token itself or to register tokens.

# %%
out.save("attention", study.table, keys=["model", "id"])
out.show("How attention is spread", study.table[["model", "id", "area", "on_patches", "status"]])
out.say(plots.format_not_run(study.table))

# %% [markdown]
# A map shows where the last block gathers from, not what the features depend on. Earlier blocks have already mixed the
# patches, and a bright patch in a blank region is often one that the model uses to store global information.
