"""The interface that every synthesis method implements."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ConfigDict, Field

from texcore.errors import TexcoreError
from texcore.execution import Batcher
from texcore.synthesis.methods import Details, Identity

MAX_SIZE = 2048
Size = Annotated[int, Field(ge=16, le=MAX_SIZE)]
#: An image with integer values from 0 to 255, and its entry in the manifest.
Result = tuple[np.ndarray, Details]


@dataclass(frozen=True)
class Batch:
    """Preprocessed sources, one random generator for each, and the path at which a long run may save its state."""

    sources: list[np.ndarray]
    randoms: list[np.random.RandomState]
    checkpoint: Path


@dataclass(frozen=True)
class Synthesizer:
    """A loaded synthesis method.

    Attributes
    ----------
    prepare : callable
        Converts an image to a source array. Raises ``TexcoreError`` if the method cannot use the image.
    make : callable
        Synthesizes one image for each source of a ``Batch``.
    identity : dict
        The values besides the settings that determine the output.
    threads, context
        See :mod:`texcore.workers`.
    """

    prepare: Callable[[Image.Image], np.ndarray]
    make: Callable[[Batch], list[Result]]
    identity: Identity = field(default_factory=dict)
    batch_size: int = 1
    threads: int = 1
    context: Callable[[int], AbstractContextManager[Any]] = nullcontext
    batcher: Batcher = field(default_factory=Batcher)


class Settings(BaseModel):
    """A method's settings. The field names are the ``--set`` keys and are stored in ``stimuli.json``."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    def load_identity(self) -> Identity | None:
        """Return the ``identity`` that ``load`` would give, or None if it is unknown without loading."""
        return {}

    def load(self, device: str) -> Synthesizer:
        raise NotImplementedError


def crop_central_square(image: Image.Image, size: int, mode: str) -> np.ndarray:
    """Return the largest central square, resized to ``size``. A constant one raises: its stimulus would be blank."""
    pixels = np.asarray(ImageOps.fit(image.convert(mode), (size, size), Image.Resampling.LANCZOS))
    if is_flat(pixels):
        raise TexcoreError(f"its central square is one flat {'grey' if mode == 'L' else 'colour'}, with no texture")
    return pixels


def is_flat(pixels: np.ndarray) -> bool:
    return bool((pixels == pixels[0, 0]).all())
