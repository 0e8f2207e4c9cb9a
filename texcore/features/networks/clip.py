"""Build transformers' CLIP ViT-B/32 from the copy of OpenAI's weights in timm's repository."""

from collections.abc import Mapping
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from transformers import CLIPImageProcessor, CLIPVisionConfig, CLIPVisionModel

from texcore.data.retry import RetryPolicy

#: The parts of open_clip's tensor names that transformers spells differently, in the order of replacement.
_RENAMED_PARTS = {
    "visual.": "",
    "class_embedding": "embeddings.class_embedding",
    "conv1": "embeddings.patch_embedding",
    "positional_embedding": "embeddings.position_embedding.weight",
    "ln_pre": "pre_layrnorm",
    "ln_post": "post_layernorm",
    "transformer.resblocks": "encoder.layers",
    "ln_": "layer_norm",
    ".attn.": ".self_attn.",
    "c_fc": "fc1",
    "c_proj": "fc2",
}


def load_clip_mirror(repository: str, *, pretrained: bool) -> tuple[Any, Any]:
    """Return the image encoder and its processor. The defaults of both classes are this checkpoint's settings."""
    model = CLIPVisionModel(CLIPVisionConfig())
    if pretrained:
        path = RetryPolicy().call(lambda: hf_hub_download(repository, "open_clip_model.safetensors"))
        getattr(model, "vision_model", model).load_state_dict(_convert_state(load_file(path)))
    return model, CLIPImageProcessor()


def _convert_state(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    converted = {}
    for name, tensor in state.items():
        if not name.startswith("visual.") or name == "visual.proj":
            continue
        for part, replacement in _RENAMED_PARTS.items():
            name = name.replace(part, replacement)
        if "in_proj_" in name:
            for letter, chunk in zip("qkv", tensor.chunk(3), strict=True):
                converted[name.replace("in_proj_", f"{letter}_proj.")] = chunk
        else:
            converted[name] = tensor
    return converted
