"""Distinguish (n, c, h, w) feature maps from the (n, h, w, c) maps of Swin and similar networks."""

from torch import Tensor, nn


def move_channels_first(maps: Tensor, images: Tensor, module: nn.Module) -> Tensor:
    """Return the 4-D ``maps`` that ``module`` computed from ``images`` as an (n, c, h, w) view."""
    return maps.permute(0, 3, 1, 2) if _is_channels_last(maps, images, module) else maps


def _is_channels_last(maps: Tensor, images: Tensor, module: nn.Module) -> bool:
    """The spatial axes are the two with the aspect ratio of ``images``, up to rounding.

    If both readings fit, as for 96 × 96 × 96 maps, the strides reveal a preceding ``permute``. Contiguous maps are
    channels-last if a part of ``module`` declares that format.
    """
    height, width = images.shape[-2:]
    fits_last, fits_first = (
        abs(rows * width - columns * height) < max(height, width) for rows, columns in (maps.shape[1:3], maps.shape[2:])
    )
    if not (fits_last and fits_first):
        return fits_last
    if not maps.is_contiguous():
        return maps.stride(2) == 1
    return any(getattr(part, "output_fmt", "") == "NHWC" or "Swin" in type(part).__name__ for part in module.modules())
