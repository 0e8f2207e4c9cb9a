"""Vision models from the transformers library, behind the interface of a timm model."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel
from transformers.utils import logging

from texcore.data.retry import RetryPolicy
from texcore.errors import NotAvailableError, TexcoreError, format_truncated_list
from texcore.features.catalogue import CLIP_MIRRORS
from texcore.features.config import ExtractionConfig
from texcore.features.networks.backbone import (
    SURVEY_SIZE,
    Backbone,
    convert_statistics,
    get_weight_paths,
    handle_download_errors,
)
from texcore.features.networks.preprocessing import Preprocessor


class HuggingFaceModel(nn.Module):
    """Returns the pooler's output if it was trained, else the class token, else the last hidden state."""

    def __init__(self, model: Any, use_pooler: bool) -> None:
        super().__init__()
        self.model, self.use_pooler = model, use_pooler
        self.main_input = "input_ids" if model.config.model_type == "imagegpt" else "pixel_values"
        suffixes = "cls_token", "class_embedding", "distillation_token", "register_tokens"
        tokens = {name.rpartition(".")[2]: value for name, value in model.named_parameters() if name.endswith(suffixes)}
        self.has_class_token = bool(tokens)
        self.prefix_count = sum(value.numel() // value.shape[-1] for value in tokens.values())

    def _run_model(self, images: Tensor, **options: Any) -> Any:
        if self.main_input == "input_ids":
            return self.model(input_ids=images, use_cache=False, **options)
        return self.model(pixel_values=images, **options)

    def compute_hidden_states(self, images: Tensor) -> tuple[tuple[Tensor, ...], int]:
        """Return every hidden state, the embedding first, and the number of leading tokens that are not patches."""
        states = self._run_model(images, output_hidden_states=True).hidden_states
        return states, self.prefix_count if states[0].ndim == 3 else 0

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self._run_model(images))

    def forward_head(self, output: Any) -> Tensor:
        if self.use_pooler and output.get("pooler_output") is not None:
            return cast(Tensor, output.pooler_output.flatten(1))
        return cast(Tensor, output.last_hidden_state[:, 0] if self.has_class_token else output.last_hidden_state)

    def get_patch_grid(self, images: Tensor) -> tuple[int, int]:
        """Return the number of rows and columns of patches."""
        config = self.model.config
        if not isinstance(getattr(config, "patch_size", None), int) or hasattr(config, "depths"):
            raise TexcoreError(f"{config.model_type} is not a plain ViT: its tokens do not form a single grid.")
        return images.shape[2] // config.patch_size, images.shape[3] // config.patch_size

    def compute_last_attention(self, images: Tensor) -> Tensor:
        """Return the last block's (n, heads, tokens, tokens) softmax weights."""
        self.model.set_attn_implementation("eager")
        return cast(Tensor, self.model(pixel_values=images, output_attentions=True).attentions[-1])

    def forward_intermediates(self, images: Tensor, intermediates_only: bool) -> Any:
        output = self._run_model(images, output_hidden_states=True)
        maps = list(output.get("reshaped_hidden_states") or output.hidden_states)
        if maps[0].ndim != 4:
            rows, columns = self.get_patch_grid(images)
            maps = [state[:, -rows * columns :].transpose(1, 2).unflatten(2, (rows, columns)) for state in maps[1:]]
        return maps if intermediates_only else (output, maps)


@contextmanager
def _configure_loading() -> Iterator[None]:
    """Temporarily disable the logging, progress bars and safetensors conversion of transformers.

    :func:`load_huggingface` checks for missing tensors itself. The conversion would download a second copy of a
    ``.bin`` checkpoint (5.5 GB for iGPT-L).
    """
    with ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
        logging.disable_progress_bar()
        if (variable := "DISABLE_SAFETENSORS_CONVERSION") not in os.environ:
            restore.callback(os.environ.pop, variable, None)
            os.environ[variable] = "1"
        yield


def _load_pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    return RetryPolicy().call(lambda: auto_class.from_pretrained(name, trust_remote_code=False, **options))


def _load_parts(name: str, *, pretrained: bool) -> tuple[Any, Any, list[str]]:
    """Return the model, its image processor, and the names of the tensors that its checkpoint lacks."""
    try:
        model_config = _load_pretrained(AutoConfig, name)
    except ValueError as error:
        raise TexcoreError(f"transformers cannot load {name}: {error}") from error
    vision_config = getattr(model_config, "vision_config", model_config)
    takes_images = any(hasattr(vision_config, key) for key in ("num_channels", "image_size", "patch_size"))
    if not takes_images and model_config.model_type != "imagegpt":
        raise TexcoreError(f"{name} ({model_config.model_type}) is not a vision model.")
    with torch.device("cpu"):  # also when the model is built on the meta device
        processor = _load_pretrained(AutoImageProcessor, name)
    if not pretrained:
        return AutoModel.from_config(model_config), processor, []
    model, report = _load_pretrained(AutoModel, name, output_loading_info=True)
    return model, processor, sorted(report["missing_keys"])


def load_huggingface(config: ExtractionConfig) -> Backbone:
    name = repository = config.model
    if config.weights not in ("pretrained", "random"):
        raise TexcoreError(f"{name} takes no weights file. Pass the directory that save_pretrained wrote as the model.")
    try:
        with _configure_loading(), handle_download_errors(name):
            model, processor, missing = _load_parts(name, pretrained=config.weights == "pretrained")
    except NotAvailableError:
        if name not in CLIP_MIRRORS:
            raise
        from texcore.features.networks.clip import load_clip_mirror

        repository, missing = CLIP_MIRRORS[name], []
        with handle_download_errors(name):
            model, processor = load_clip_mirror(repository, pretrained=config.weights == "pretrained")
    model_config = model.config
    vision_config = getattr(model_config, "vision_config", model_config)
    if hasattr(model, "vision_model"):  # the image encoder of CLIP and similar models
        model, missing = model.vision_model, [key for key in missing if key.startswith("vision_model.")]
    if untrained := [key for key in missing if "pooler" not in key and "mask_token" not in key]:
        raise TexcoreError(f"The checkpoint {name} has no weights for {format_truncated_list(untrained)}.")
    if model_config.model_type == "vit_mae":  # disable the random masking and shuffling of patches
        model.embeddings.random_masking = lambda tokens, noise=None: (tokens, None, None)

    use_pooler = not any("pooler" in key for key in missing)
    module = HuggingFaceModel(model.to(torch.float32), use_pooler)

    channel_count = getattr(vision_config, "num_channels", 3)
    if channel_count not in (1, 3):
        raise TexcoreError(f"{name} must take grey or RGB images; got num_channels={channel_count}.")
    is_normalised = getattr(processor, "do_normalize", False)
    statistics = (processor.image_mean, processor.image_std) if is_normalised else (0.0, 1.0)
    mean, std = (
        convert_statistics(values if isinstance(values, list | tuple) else [values] * 3, channel_count)
        for values in statistics
    )
    options = {"do_convert_rgb": False, "image_mean": mean, "image_std": std} if channel_count == 1 else {}

    def preprocess_image(image: Image.Image) -> Tensor:
        source = image.convert("L") if channel_count == 1 else image
        with torch.device("cpu"):
            return cast(Tensor, processor(images=source, return_tensors="pt", **options)[module.main_input][0])

    settings = {k: v for k, v in model_config.to_dict().items() if k not in ("_name_or_path", "transformers_version")}
    return Backbone(
        name=Path(name).resolve().name if Path(name).is_dir() else name,
        module=module,
        native=Preprocessor(preprocess_image),
        mean=mean,
        std=std,
        size=preprocess_image(Image.new("RGB", (SURVEY_SIZE,) * 2)).shape[-1],  # many models accept no other size
        config={"model": settings, "processor": processor.to_json_string(), "pooler": use_pooler},
        sources=get_weight_paths(repository),
        channel_count=channel_count,
    )
