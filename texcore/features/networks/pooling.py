"""Pool a network's activations to one vector per image."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from texcore.errors import TexcoreError
from texcore.features.networks.layout import move_channels_first

#: The names of the parts of ``pooling="both"``. Saved classifiers store them, so they must not change.
OUTPUT, RADAM, VORTEX = "output", "radam", "vortex"


def pool_features(module: Any, images: Tensor, pooling: str) -> Tensor:
    """Run ``module`` on ``images``, and return (n, d) features by one of the ``POOLINGS``."""
    if pooling in TEXTURE_POOLINGS:
        return TEXTURE_POOLINGS[pooling](get_stage_maps(module, images))
    if pooling == "both":
        return torch.cat(list(pool_both(module, images).values()), dim=1)
    return _average_output(module(images), images, module)


def _average_output(output: Tensor, images: Tensor, module: Any) -> Tensor:
    """Average an (n, c, h, w) or (n, h, w, c) output over space, or an (n, t, c) output over tokens."""
    if output.ndim not in (2, 3, 4) or len(output) != len(images):
        raise TexcoreError(f"The model must return {len(images)} rows of 1 to 3 dimensions; got {tuple(output.shape)}.")
    if output.ndim == 4:
        return move_channels_first(output, images, module).mean((2, 3))
    return output if output.ndim == 2 else output.mean(1)


def pool_radam(maps: list[Tensor]) -> Tensor:
    """Random encoding of aggregated deep activation maps (Scabini et al. 2023).

    Each stage's channels are scaled to unit length over space, resized to the middle stage's grid and
    stacked. With a positional encoding added, they are summarised by four random autoencoders.

    Parameters
    ----------
    maps : list of (n, c_i, h_i, w_i) tensors

    Returns
    -------
    (n, Σ c_i) tensor
    """
    grid = maps[len(maps) // 2].shape[2:]
    scaled = [
        (m if m.shape[2:] == grid else interpolate(m, grid, mode="bilinear")).permute(0, 2, 3, 1)
        / _compute_norm(m.square().sum((2, 3)))[:, None, None]
        for m in maps
    ]
    stacked = torch.cat(scaled, dim=3).flatten(1, 2)
    stacked += _encode_positions(stacked.shape[2], *grid).to(stacked.device)
    return _sum_decoder_weights(stacked, encoders=4, bias=0)


def pool_vortex(maps: list[Tensor]) -> Tensor:
    """Orderless random encoding of the patch tokens of all a ViT's blocks (VORTEX, Scabini et al. 2025).

    Parameters
    ----------
    maps : list of (n, d, h, w) tensors

    Returns
    -------
    (n, d) tensor
    """
    if len({m.shape for m in maps}) > 1:
        raise TexcoreError("VORTEX needs a plain ViT, whose blocks have one shape. Use pooling='radam'.")
    tokens = torch.cat([m.permute(0, 2, 3, 1).flatten(1, 2) for m in maps], dim=1)
    tokens /= _compute_norm(tokens.square().sum(1, keepdim=True))
    return _sum_decoder_weights(tokens, encoders=16, bias=1)


def _compute_norm(squares: Tensor) -> Tensor:
    """Return the L2 norm with a positive floor, so that an all-zero channel stays zero."""
    return squares.sqrt().clamp_min(1e-10)


def _sum_decoder_weights(points: Tensor, encoders: int, bias: float) -> Tensor:
    """Return Σ β over one-neuron autoencoders, where h = sigmoid(X a + bias) and β = Xᵀ h / (h · h)."""
    hidden = torch.sigmoid(points @ _create_encoder_weights(points.shape[2], encoders).to(points.device) + bias)
    mixture = (hidden / hidden.square().sum(1, keepdim=True)).sum(2)
    return (mixture[:, None] @ points)[:, 0]


@cache
def _create_encoder_weights(width: int, encoders: int) -> Tensor:
    """Return (width, encoders) runs of the generator v ← (75 v + 74) mod 65537, centred and of unit length."""
    values = [1]
    while len(values) < width * encoders:
        values.append((75 * values[-1] + 74) % 65537)
    runs = torch.tensor(values, dtype=torch.float64).view(encoders, width).T
    centred = runs - runs.mean(0)
    return torch.div(centred, centred.norm(dim=0)).float()


@cache
def _encode_positions(channels: int, height: int, width: int) -> Tensor:
    """Return (height × width, channels) alternating sines and cosines of the column, then of the row."""
    half = -(-channels // 4) * 2
    rates = 10_000.0 ** (-torch.arange(0, half, 2) / half)
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    angles = torch.cat([columns.reshape(-1, 1) * rates, rows.reshape(-1, 1) * rates], dim=1)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :channels]


def get_stage_maps(module: Any, images: Tensor) -> list[Tensor]:
    """Return the (n, c, h, w) output of every stage of a CNN, or of every block of a ViT."""
    if not hasattr(module, "forward_intermediates"):
        raise TexcoreError(f"{type(module).__name__} does not expose its stages, so it takes only the default pooling.")
    return list(module.forward_intermediates(images, intermediates_only=True))


def pool_both(module: Any, images: Tensor) -> dict[str, Tensor]:
    """Return the model's output and, if it exposes its stages, the texture pooling that suits them, from one pass."""
    if not hasattr(module, "forward_intermediates"):
        return {OUTPUT: _average_output(module(images), images, module)}
    final_state, maps = module.forward_intermediates(images, intermediates_only=False)
    name = RADAM if len({m.shape for m in maps}) > 1 else VORTEX
    output = _average_output(module.forward_head(final_state), images, module)
    return {OUTPUT: output, name: TEXTURE_POOLINGS[name](maps)}


TEXTURE_POOLINGS = {RADAM: pool_radam, VORTEX: pool_vortex}
