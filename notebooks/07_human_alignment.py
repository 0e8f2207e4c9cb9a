# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   paper: The perception paper (de Paolis et al. 2026)
# ---

# %% [markdown]
# # Do models confuse the textures that people confuse?
#
# **In the perception paper (de Paolis et al. 2026), 51 people picked the odd one of three textures, and their accuracy
# correlated with the ViTs' Information Imbalance but not with the CNN's.** This notebook repeats that analysis from the
# authors' published means, asks what six points can show, and then turns to data with single trials.
#
# The authors' trials are not public. To collect your own, see `texcore experiment` in the manual, and name the files
# in `responses`.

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
source_per_class = 3  # None for all images
sets = [
    {"method": "noise", "size": 128, "per_class": 2, "name": "Noise"},
    {"method": "victor-conte", "size": 128, "name": "V&C"},
    {"method": "portilla-simoncelli", "size": 128, "scales": 4, "name": "P&S"},
    {
        "method": "gatys",
        "size": 96,
        "model": "resnet18.a1_in1k",
        "iterations": 50,
        "per_class": 2,
        "name": "G (ResNet18)",
    },
]
layer_models = [
    {"model": "resnet18.a1_in1k", "name": "ResNet18"},
    {"model": "vit_tiny_patch16_224.augreg_in21k_ft_in1k", "name": "ViT-Ti/16"},
    {"model": "vit_small_patch16_224.dino", "name": "ViT-S/16-DINO"},
]
responses = []  # your own files, such as "experiment/responses.sqlite"
control_models = []  # other models for the model observers; empty for `layer_models`
observer_per_class = 3  # images a class for the model observers
alignment_data = ["victor-lab"]  # also victor-lab-all, material-triplets, or your own table of triplets
alignment_models = []  # other models for `alignment_data`; empty for `layer_models`
draws = 8  # samples of each of the Victor lab's textures
queries = None  # a share such as 0.5, for the authors' split into queries and candidates
seed = 0
device = "auto"
rank_device = "cpu"  # "auto" computes the distances on a GPU too
download = False  # fetch missing data
skip_unreadable = False
demo = True  # label every result as a demo result
output_dir = ""  # a directory to save the tables and figures in

# %%
import pandas as pd

from texcore import plots, psychophysics
from texcore.papers.claims import evaluate_claims
from texcore.papers.perception import (
    alignment,
    benchmark,
    claims,
    coverage,
    figures,
    observers,
    paper_setup,
    representations,
    stimuli,
    tables,
)
from texcore.papers.perception.config import PerceptionConfig
from texcore.published import published_table
from texcore.runner.outputs import Outputs

out = Outputs("07_human_alignment", output_dir, demo, sources=[source])
config = PerceptionConfig.from_parameters(globals())

# %% [markdown]
# ## The stimuli and their features
#
# The sets are made as in `05_stimuli`, from `seed`. Stimuli and features are cached, so notebooks that have the same
# parameters compute them once.

# %%
sets_study = stimuli.synthesize_sets(config)
out.inputs(sets_study.provenance, sets_study.list_skipped(), "sources")
out.say(plots.format_not_run(sets_study.summary))

# %% [markdown]
# Every layer of each model is read in one forward pass. A CNN is read twice: flattened, as in the paper, and averaged
# over space, as a control.

# %%
study = representations.extract_representations(config, sets_study)
out.inputs(study.provenance, study.skipped)
setup = paper_setup.describe_setup(config, study)
texture_names = list(study.select_textures().roles)
out.say(plots.format_not_run(study.summary))
out.coverage(coverage.list_participant_coverage(setup))

# %% [markdown]
# ## Figures 10 and 11: a trial
#
# Two references come from one set and the odd one from another. All three are of one class, and of different sources,
# so a participant can only use what distinguishes the sets. The discs are grey, and are shown for 200 ms.

# %%
axes = figures.plot_trial(sets_study.source, sets_study.last_set)
out.figure(
    "figures10_11",
    axes,
    caption="Figures 10 and 11. The three screens of a trial. The bottom disc is the odd one.",
    dataset=sets_study.provenance["data"],
    sample_size="1 trial",
    data=plots.tabulate_panels(axes),
    pixels=True,
)

# %% [markdown]
# ## Figures 9 and 4a: participants
#
# These are the authors' pooled means, for each choice of the odd and the reference set. Chance is one in three.

# %%
means = published_table("perception_accuracy")
published_source = {"dataset": "the authors' published means", "sample_size": "51 participants"}
out.figure(
    "figure9",
    plots.plot_conditions(figures.rename_roles(means), ["odd", "reference"], "Published means", 1 / 3),
    caption="Figure 9. Published accuracy for each odd and reference set. The means have no published intervals.",
    data=means,
    **published_source,
)

# %% [markdown]
# A pair's score is the mean of its two directions. A thick link joins two sets that participants often confused.

# %%
scores = alignment.load_human_scores()
out.figure(
    "figure4a",
    plots.plot_discrimination_graph(figures.rename_roles(scores), "A link is 1 − accuracy (published)"),
    caption="Figure 4a. How often the participants confused each two sets: 1 − accuracy, where chance is 0.67.",
    data=scores,
    **published_source,
)

# %% [markdown]
# The authors' Figure 9 also shows each participant. That needs the single trials, so such points appear only for your
# own `responses`.

# %%
if responses:
    analysis = psychophysics.analyze(psychophysics.read_trials(responses))
    out.save("own_accuracy", analysis.accuracy, keys=analysis.by)
    out.figure(
        "figure9_own",
        plots.plot_analysis(analysis, "Your responses"),
        caption="Accuracy in each condition. Small points are participants, and lines are 95% intervals.",
        dataset="your responses",
        sample_size=tables.format_sample_size(analysis.accuracy["n_participants"], "participant"),
        data="own_accuracy",
    )
out.say(config.format_unset("responses", "file"))

# %% [markdown]
# ## Table 2 and Figure 4b, from the authors' numbers
#
# `p` treats the six pairs as independent, but they share four sets. `mantel_p` is exact: it is the fraction of the 24
# relabellings of those sets that correlate at least as highly. It is rarely small if one set stands apart from the
# other three, as V&C does, so a large value is no evidence against a correlation. The last row is a baseline with no
# model in it.

# %%
table2 = alignment.recompute_table2()
out.save("table2", table2, keys=["model"])
out.show("Table 2, from the published means and imbalances", table2.drop(columns=["pairs", "relabellings"]).round(4))

# %% [markdown]
# Each point is a pair of sets. The three pairs with V&C lie far from the other three, and that contrast alone accounts
# for most of each correlation.

# %%
points = psychophysics.with_scores(published_table("perception_imbalance"), scores)
out.figure(
    "figure4b",
    figures.plot_correlations(points, table2, "imbalance (published)"),
    caption="Figure 4b. Published accuracy against published imbalance, with the least-squares line.",
    dataset="the authors' published means and imbalances",
    sample_size="6 pairs of 4 sets",
    data=points,
)
out.say(tables.format_correlation_findings(table2))

# %% [markdown]
# ## The same, with measured imbalances
#
# These are the imbalances of Figure 3 in `06_representations`. All pairs are compared on the sources that every set
# has, and each pair's depth is chosen on other images than those that score it.

# %%
imbalances = alignment.compute_set_imbalances(config, study)
out.save("imbalances", imbalances, keys=["model", "first_set", "second_set"])
imbalance_size = f"{tables.format_sample_size(imbalances['n'])} per set"
out.say(tables.format_shared_sources(setup))

# %% [markdown]
# The human means stay the published ones, although those participants saw the authors' stimuli and not these.

# %%
fits = psychophysics.correlations(alignment.add_baseline(imbalances), scores)
out.save("correlations", fits, keys=["model"])
out.show(f"Correlations with people (N = {imbalance_size})", fits.drop(columns="p").round(3))

# %% [markdown]
# In the figures, a stand-in set has the paper's name for its role. The last findings repeat the row-order control of
# `06_representations`. If a mismatch of rows explained the paper's CNN entirely, a shuffled CNN would correlate with
# the participants as weakly as the paper's does.

# %%
points = psychophysics.with_scores(imbalances, scores)
out.figure(
    "figure4b_measured",
    figures.plot_correlations(points, fits, "imbalance (measured)"),
    caption="Published accuracy against measured imbalance. Horizontal lines are 95% intervals.",
    dataset=texture_names,
    sample_size=imbalance_size,
    data=points,
)
shuffled_fits = alignment.correlate_shuffled_cnns(config, study)
out.save("shuffled_correlations", shuffled_fits, keys=["model"])
out.say(tables.format_correlation_findings(fits) + tables.format_shuffle_findings(shuffled_fits))

# %% [markdown]
# ## Models as observers
#
# An imbalance gives one number for a pair of sets, while participants are far better when V&C is the reference than
# when it is the odd one. Here each model does the task itself, on grey discs: it takes the two nearest as the pair. A
# set with under three images in a class is left out. The figure shows the last layer, which is fixed in advance; the
# saved table has all ten depths. The models are `control_models`, if it names any.

# %%
model_accuracies = observers.score_model_observers(config, study)
out.save("model_observers", model_accuracies, keys=["model", "depth", "odd", "reference"])
out.figure(
    "model_observers",
    figures.plot_model_observers(model_accuracies, means),
    caption="Published accuracy against that of each model's last layer, by condition. The dotted line is equality.",
    dataset=sets_study.provenance["data"],
    sample_size=f"{observers.TRIAL_COUNT:,} trials per model",
    data="model_observers",
)

# %% [markdown]
# ## Real trials: Wallis et al. (2017)
#
# Twelve observers picked the odd one among photographs and their syntheses: by Portilla-Simoncelli (PS), or by Gatys up
# to a VGG layer. They saw the images briefly in the parafovea, or inspected them freely. Accuracy near one in three
# means that the synthesis passes for the photograph. Black lines are 95% intervals from resampling observers, and each
# small point is one observer.

# %%
wallis, notes = psychophysics.wallis_analysis(download=download)
if wallis:
    out.save("wallis_accuracy", wallis.accuracy, keys=wallis.by)
    out.save("wallis_noise_ceiling", wallis.noise_ceiling, keys=["n_conditions"])
    accuracy_table = wallis.accuracy.pivot(index=wallis.by[1], columns=wallis.by[0], values="accuracy")
    out.show("Accuracy in Wallis et al. (2017), by synthesis and viewing condition", accuracy_table.round(3))
    out.figure(
        "wallis",
        plots.plot_analysis(wallis, "Wallis et al. (2017)"),
        caption="Accuracy by synthesis (image_model) and viewing condition (presentation_cond). Small points are "
        "observers, boxes span their quartiles, and black lines are 95% intervals.",
        dataset="wallis2017",
        sample_size=tables.format_sample_size(wallis.accuracy["n_participants"], "observer"),
        data="wallis_accuracy",
    )
out.say(notes)

# %% [markdown]
# ## Real trials: which of two is more like a third?
#
# Six points cannot rank models, so the paper's question is put to single judgements of similarity: the Victor lab's,
# among binary textures that are sampled again here, and those of Lagunas et al. (2019), among rendered materials. A
# layer chooses the image at the smaller cosine distance, and scores the fraction of judgements that it predicts. Each
# layer is chosen, and each map and baseline fitted, on other triplets than those that score it. With stimuli held
# out, the fit has seen none of a triplet's three stimuli.

# %%
human = benchmark.run_benchmark(config)
out.record(human.provenance)
keys = ["dataset", "held_out", "model", "method"]
out.save("alignment", human.summary, keys=keys)
out.save("alignment_layers", human.layers, keys=["dataset", "model", "layer"])
out.save("alignment_subsets", human.subsets, keys=[*keys, "subset"])
out.save("alignment_comparisons", human.comparisons, keys=[*keys, "baseline"])
out.save("victor_lab", human.observers, keys=[*keys, "observer"])
out.say([*config.format_unset("alignment_data", "data set"), *plots.format_not_run(human.summary)])

# %% [markdown]
# The noise ceiling runs from the majority of the other votes to that of all votes. The first is itself noisy, so a good
# predictor can exceed it. `majority` is the fraction of untied triplets whose majority is predicted.

# %%
judged = {"dataset": human.layers["dataset"].unique(), "sample_size": benchmark.format_sample_size(human)}
has_models = not human.layers.empty
if has_models:
    out.show_tables(benchmark.format_agreement_tables(human.summary))
    caption = "Human judgements predicted by each model and baseline, with 95% intervals. Grey is the noise ceiling."
    out.figure("alignment", plots.plot_alignment(human.summary), caption=caption, data="alignment", **judged)
    caption = "Human judgements predicted by each layer. Bands are 95% intervals over stimuli."
    axes = plots.plot_layer_agreement(human.layers, human.summary)
    out.figure("alignment_layers", axes, caption=caption, data="alignment_layers", **judged)
out.say(benchmark.format_linear_map_findings(human))

# %% [markdown]
# The families' intervals treat both the stimuli and the models as samples. The models also differ in their training
# data and objectives, so a difference need not come from the architecture.

# %%
families = benchmark.compare_families(human)
out.save("alignment_families", families, keys=["dataset", "held_out", "method"])
has_families = not families.empty
if has_families:
    out.show("ViTs minus CNNs, in percentage points", benchmark.format_family_table(families))
out.say(benchmark.format_family_findings(families), headline_rank=3)

# %% [markdown]
# ## How many participants? (simulated)
#
# Simulated observers do 117 trials in each of two conditions, as in the paper's design, and their own accuracies vary
# with a deviation of 0.05, which is an assumption. Each cell is the share of 2,000 simulated studies in which a paired
# t-test at the 5% level finds the difference.

# %%
power = alignment.simulate_power(config)
out.save("power", power, keys=["first", "second", "participants"])
caption = "Simulated power to tell each accuracy from 0.4"
out.show(caption, power.pivot(index="second", columns="participants", values="power"))

# %% [markdown]
# ## The claims about participants
#
# A verdict on the measured imbalances needs the stimuli that the participants saw: all of DTD, with Gatys textures from
# VGG19-BN by the paper's Adam schedule. The six pairs share four sets, so a difference between two correlations has a
# wide interval. Each inconclusive claim says what would settle it.
#
# Each rule is fixed in `texcore.papers`, and its verdict is computed from the results above. `10_claims` gathers the
# verdicts of all the notebooks, with their rules. A demo shows the evidence, and passes no verdict.

# %%
evidence = claims.ParticipantEvidence(setup, imbalances)
paper_verdicts = evaluate_claims(claims.PARTICIPANT_CLAIMS, evidence, demo=demo)
benchmark_verdicts = evaluate_claims(benchmark.BENCHMARK_CLAIMS, human, demo=demo)
out.save_verdicts("Verdicts on participants", pd.concat([paper_verdicts, benchmark_verdicts], ignore_index=True))
