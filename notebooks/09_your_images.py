# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   paper: Beyond the papers
# ---

# %% [markdown]
# # Your own images
#
# **Is your set clean, which model suits it, and how good a classifier can it give?** Set `folder` to a directory with
# one subdirectory for each class, or to a table with the columns `file` and `label`, and run everything.
#
# The models below are small, for a quick first look. For the best accuracy, set `own_models` to
# `["BEiTv2-B/16", "facebook/dinov2-base"]`. Unreadable files are listed and left out.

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
folder = "demo"
own_models = ["facebook/dinov2-small", "resnet18.a1_in1k", "lbp"]
robustness_per_class = 20  # images a class for the robustness curves; None for all
changes = {"rotation": [45, 90], "scale": [0.6, 1.6], "illuminant": [2856]}
seed = 0  # of the cross-validation folds
device = "auto"
download = False  # fetch a missing benchmark
demo = True  # label the results of the built-in images as demo results
output_dir = ""  # a directory to save the tables, figures and classifier in

# %%
import texcore as tc
from texcore import plots
from texcore.data.leakage import format_split_summary
from texcore.errors import format_count
from texcore.papers import your_images
from texcore.plots.galleries import embed_features
from texcore.runner.outputs import Outputs

out = Outputs("09_your_images", output_dir, demo, sources=[folder])
config = your_images.ImagesConfig.from_parameters(globals())

# %% [markdown]
# ## The audit
#
# The audit decodes every file, counts the classes and finds copies. It needs no model, and changes no file. The rest of
# the notebook uses the readable images.

# %%
audit = tc.audit(tc.load_dataset(folder, download=download, seed=seed))
images = audit.readable
sample = {"dataset": images.name, "sample_size": format_count(len(images), "image")}
out.save("unreadable", audit.unreadable, keys=["id"])
out.save("flat", audit.flat, keys=["id"])
out.say(plots.format_audit_findings(audit))

# %% [markdown]
# Only distinct images add information, so a class that is mostly copies is smaller than it looks.

# %%
out.save("classes", audit.classes, keys=["label"])
caption = "The distinct images and the copies in each class, for at most the 100 smallest classes."
out.figure("classes", plots.plot_class_sizes(audit.classes), caption=caption, data="classes", **sample)

# %% [markdown]
# A copy in another class means that one label is wrong. A copy across a split inflates the accuracy, so the splits that
# texcore makes keep copies together. It cannot see which different photographs show one object: put those in one
# directory below their class, or give them one `group` in a label table.

# %%
out.save("duplicates", audit.duplicates, keys=["id"])
if audit.duplicates.size:
    caption = "Two images of each group of copies, for up to 18 groups. Red groups cross classes or splits."
    out.figure("duplicates", plots.plot_duplicates(audit), caption=caption, data="duplicates", pixels=True, **sample)

# %% [markdown]
# Each group stays on one side of every split. If the set has its own test images, those with a copy or a group in
# training are listed in `leaked.csv`, and are not scored.

# %%
out.save("groups", audit.groups, keys=["id"])
out.save("leaked", audit.leaked, keys=["id"])
out.say([format_split_summary(images)])

# %% [markdown]
# ## Which model?
#
# This is the survey's protocol: the mean accuracy of 1-NN, LDA and a linear SVM on each model's frozen features.

# %%
grid = your_images.ComparisonGrid([images], own_models, seed=seed, device=device)
study = tc.compare_models(grid)
out.inputs(grid.provenance, grid.skipped_table())
out.save("models", study.summary, keys=["model"])
out.save_predictions(study.predictions)

# %% [markdown]
# Intervals can overlap although two models differ, because both are tested on the same images. The paired test uses
# that, and compares each model with the first.

# %%
out.show("Accuracy (%), with its 95% interval", plots.format_percent_table(study.summary, ["dataset"]))
paired_tests = study.paired_tests()
if paired_tests.size:
    out.show("Paired with the first model, in points", plots.format_comparison_table(paired_tests))
out.say(plots.format_not_run(study.summary))

# %% [markdown]
# ## How robust is it?
#
# The classifiers train on unchanged crops, and are tested on rotated, magnified and relit ones. A flat curve is a
# robust model. If your future images will vary in one of these ways, prefer the model whose curve is flat for it, or
# add such images to the training set.

# %%
robustness = your_images.compute_robustness(config, images)
if robustness.curves.size:
    out.save("robustness", robustness.curves, keys=["model", "change", "level"])
    out.figure(
        "robustness",
        plots.plot_robustness(robustness.curves),
        caption="Mean accuracy of three classifiers at each level of a change, with its 95% interval.",
        dataset=images.name,
        sample_size=format_count(len(robustness.sample), "image"),
        data="robustness",
    )
out.say(robustness.findings)

# %% [markdown]
# ## A classifier
#
# `fit` tries each model's output and texture pooling, alone and together, under two classifiers. The scores of its
# candidates are a little optimistic, since the best was selected from them.

# %%
classifier = tc.fit(images, your_images.list_available_models(config, study), seed=seed, device=device)
out.save("candidates", classifier.candidates, keys=["features", "classifier", "strength"])
out.show("The best candidates", classifier.candidates.head(5).round(3))

# %% [markdown]
# The estimate repeats the whole selection inside each training set, so it is not optimistic. It is the figure to quote.

# %%
out.save("held_out", classifier.held_out, keys=["id"])
out.say(plots.format_classifier_findings(classifier))

# %% [markdown]
# The classifier's file names its models, and does not hold their weights. Its name has a hash of its content, so
# another fit never replaces it. In the command, replace `IMAGES` with image files or directories.

# %%
path = out.save_file("classifier.safetensors", classifier.save)
out.say(your_images.format_saved_classifier(path, out.folder))
print("Use it with:", your_images.format_predict_command(path))

# %% [markdown]
# ## The feature space, and the worst errors
#
# On a t-SNE map, near points are alike, but the distances between clusters mean little. The errors shown are those with
# the highest probability, which are often wrong labels.

# %%
points = embed_features(images, classifier)
caption = "A t-SNE map of the features that the classifier uses. A ring marks each held-out error."
sample_size = format_count(len(points), "image")
axes = plots.plot_feature_map(images, classifier, points=points)
out.figure("feature_map", axes, caption=caption, dataset=images.name, sample_size=sample_size, data=points)

# %% [markdown]
# Check the label of each image below. If the label is right, the class needs more training images like that one.

# %%
caption = "The held-out errors with the highest predicted probability, up to 12."
sample_size = format_count(len(classifier.held_out), "held-out image")
axes = plots.plot_errors(images, classifier.held_out)
out.figure("errors", axes, caption=caption, dataset=images.name, sample_size=sample_size, data="held_out", pixels=True)
