"""The checkpoints that the papers use."""

from pathlib import Path

import pandas as pd


def catalogue() -> pd.DataFrame:
    """Return the survey's checkpoints, one per row, in the order of its Table 3.

    Returns
    -------
    DataFrame
        The survey's ``name``, the timm tag ``model``, the ``family`` (cnn or vit), the input ``size`` that the survey
        used, and ``imagenet_norm``: whether the checkpoint was trained with the ImageNet normalisation that the survey
        applied to every model.

    Examples
    --------
    >>> import texcore as tc
    >>> tc.catalogue().set_index("name").loc["ResNet50", "model"]
    'resnet50.a1_in1k'
    """
    return pd.read_csv(Path(__file__).with_name("catalogue.csv"))


#: The catalogue's rows by timm tag.
SURVEY = {row["model"]: row for row in catalogue().to_dict("records")}
#: The perception paper's models. The paper gives no ids; these are inferred from its text and code.
PERCEPTION = {
    "VGG19-BN": "vgg19_bn.tv_in1k",
    "CLIP-B/32": "openai/clip-vit-base-patch32",
    "DINOv2-L": "facebook/dinov2-large",
    "iGPT-L": "openai/imagegpt-large",
}
#: By CLIP checkpoint, the timm repository with a copy of its weights, which loads if the original is unavailable.
CLIP_MIRRORS = {PERCEPTION["CLIP-B/32"]: "timm/vit_base_patch32_clip_224.openai"}
#: Checkpoint by short name.
NAMES = {row["name"]: tag for tag, row in SURVEY.items()} | PERCEPTION
