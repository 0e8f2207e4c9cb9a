"""Small Hugging Face models with random weights.

Each function returns a model, its processor, and the number of leading tokens that are not patches.
"""

import numpy as np
import transformers

TINY_CONFIG = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
TINY_VIT = {"embed_dim": 24, "depth": 2, "num_heads": 3, "num_classes": 0}


def create_clip():
    text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.CLIPModel(transformers.CLIPConfig(vision_config=TINY_CONFIG, text_config=text))
    return model, transformers.CLIPImageProcessor(size=32, crop_size=32), 1


def create_dinov2():
    processor = transformers.BitImageProcessor(size={"shortest_edge": 36}, crop_size=32)
    return transformers.Dinov2Model(transformers.Dinov2Config(**TINY_CONFIG)), processor, 1


def create_registers():
    config = transformers.Dinov2WithRegistersConfig(**TINY_CONFIG, num_register_tokens=4)
    return transformers.Dinov2WithRegistersModel(config), create_dinov2()[1], 5


def create_igpt():
    clusters = np.random.RandomState(0).uniform(-1, 1, (512, 3)).tolist()
    processor = transformers.ImageGPTImageProcessor(clusters=clusters, size={"height": 8, "width": 8})
    config = transformers.ImageGPTConfig(n_embd=16, n_layer=3, n_head=2, n_positions=64)
    return transformers.ImageGPTForCausalImageModeling(config), processor, 0
