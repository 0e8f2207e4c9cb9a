"""The attention of a ViT's class token."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from texcore.data.views import resize_to_image
from texcore.errors import TexcoreError
from texcore.features.config import ExtractionConfig, ModelSpec
from texcore.features.encoder import ModelIdentity
from texcore.features.identities import save_identity
from texcore.features.networks.devices import select_device, use_inference_mode
from texcore.features.networks.loading import load_backbone

_NOT_PLAIN_VIT = "{} is not a plain ViT with a class token, so it has no class-token attention map."


def compute_attention_maps(
    images: Iterable[Image.Image], model: ModelSpec, *, preprocess: str = "native", device: str = "auto"
) -> list[np.ndarray]:
    """Return the last block's attention from the class token to the patches, averaged over the heads.

    Parameters
    ----------
    images : iterable of PIL images
    model : model specification
        A plain ViT with a class token.
    preprocess, device : str
        See :func:`texcore.extract`. The whole image is resized to the model's square, so ``"native"`` does not crop.

    Returns
    -------
    list of (height, width) arrays
        At each image's size. A pixel holds its patch's softmax weight. The weights of the class, register and
        distillation tokens are omitted, so those of the patches sum to less than one.
    """
    images = list(images)
    weights, _ = compute_patch_attention(images, ExtractionConfig.parse(model, preprocess=preprocess), device)
    return list(map(resize_to_image, weights, images))


def compute_patch_attention(
    images: Iterable[Image.Image], config: ExtractionConfig, device: str
) -> tuple[list[np.ndarray], ModelIdentity]:
    """Return each image's (rows, columns) attention weights, and the identity of the model."""
    if config.is_descriptor:
        raise TexcoreError(_NOT_PLAIN_VIT.format(config.name))
    backbone, torch_device = load_backbone(config), select_device(device)
    module = backbone.module.to(torch_device)
    is_native = config.preprocess.startswith("native")
    prepare = backbone.create_preprocessor("paper-own-norm" if is_native else config.preprocess)
    maps = []
    for image in images:
        source = image.convert("RGB")
        if is_native:
            source = source.resize((backbone.size, backbone.size), Image.Resampling.BICUBIC)
        with use_inference_mode(torch_device):
            weights, (rows, columns) = _read_last_attention(module, prepare(source)[None].to(torch_device), config.name)
            maps.append(weights[0, :, 0, -rows * columns :].mean(0).view(rows, columns).cpu().numpy())
    identity = backbone.compute_identity() | {"preprocess": config.preprocess}
    save_identity(config, identity, backbone.sources, "attention")
    return maps, identity


def _read_last_attention(module: Any, images: Tensor, name: str) -> tuple[Tensor, tuple[int, int]]:
    """Return the (1, heads, tokens, tokens) weights and the patch grid. In timm, they are the dropout's input."""
    if hasattr(module, "compute_last_attention") and module.has_class_token:  # a HuggingFaceModel
        grid = module.get_patch_grid(images)
        return module.compute_last_attention(images), grid
    try:
        attention, (patch_height, patch_width) = module.blocks[-1].attn, module.patch_embed.patch_size
        dropout, class_token = attention.attn_drop, module.cls_token
    except (AttributeError, TypeError) as error:
        raise TexcoreError(_NOT_PLAIN_VIT.format(name)) from error
    grid = images.shape[2] // patch_height, images.shape[3] // patch_width
    weights: list[Tensor] = []
    attention.fused_attn = False  # the fused kernel never materialises the weights
    with dropout.register_forward_pre_hook(lambda _, inputs: weights.append(inputs[0])):
        module(images)
    token_count = grid[0] * grid[1] + getattr(module, "num_prefix_tokens", 1)
    if class_token is None or not weights or weights[0].shape[2:] != (token_count, token_count):
        raise TexcoreError(_NOT_PLAIN_VIT.format(name))
    return weights[0], grid
