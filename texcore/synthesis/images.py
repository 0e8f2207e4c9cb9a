"""Synthesis from individual images."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, overload

import numpy as np
from PIL import Image

from texcore.cache import hash_values
from texcore.data.images import convert_to_srgb, read_image
from texcore.errors import TexcoreError
from texcore.synthesis.pipeline import Source, SynthesisPipeline

ImageInput = Image.Image | str | os.PathLike[str]


@overload
def synthesize(images: ImageInput, method: str, **options: Any) -> Image.Image: ...
@overload
def synthesize(images: Mapping[str, ImageInput], method: str, **options: Any) -> dict[str, Image.Image]: ...
@overload
def synthesize(images: Iterable[ImageInput], method: str, **options: Any) -> list[Image.Image]: ...
def synthesize(
    images: ImageInput | Iterable[ImageInput] | Mapping[str, ImageInput],
    method: str,
    *,
    seed: int = 0,
    intensity_range: tuple[float, float] | None = None,
    device: str = "auto",
    batch_size: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Image.Image | list[Image.Image] | dict[str, Image.Image]:
    """Synthesize a texture with the statistics of each of ``images``.

    Parameters
    ----------
    images : PIL image or path, or a list of them, or a mapping from ids to them
        Each is cropped to its central square and resized to the method's ``size``.
    method : {"victor-conte", "portilla-simoncelli", "gatys", "noise"}
    seed : int, default 0
        An image's noise depends on ``seed`` and its id (its pixels, if it has no id), never on its index.
    intensity_range : (float, float), optional
        The values that decode as black and white in images of more than 8 bits. By default, each image has its own.
    device : str, default "auto"
        The torch device, for "portilla-simoncelli" and "gatys".
    batch_size : int, optional
        Images per batch. The default depends on the method and the device. It affects rounding.
    progress : bool, default True
        Show a progress bar.
    **settings
        The method's settings, such as ``size`` and ``iterations``.

    Returns
    -------
    PIL image, list or dict
        The same structure as ``images``, with ``size`` × ``size`` images. ``info["error"]`` is the final error of
        every method but "noise".

    See Also
    --------
    stimulus_set : Synthesis from a data set.

    Examples
    --------
    >>> import texcore as tc
    >>> texture = tc.synthesize(tc.load_dataset("demo").image(0), "victor-conte", size=64)
    >>> texture.size, sorted(texture.info)
    ((64, 64), ['coordinate', 'error', 'value'])
    """
    pipeline = SynthesisPipeline(method, settings, seed, device, batch_size)
    is_single = isinstance(images, str) or not isinstance(images, Iterable)
    collection: Any = [images] if is_single else images
    has_ids = isinstance(images, Mapping)
    items: Iterable[tuple[Any, object]] = collection.items() if has_ids else enumerate(collection)
    sources = {key: _create_source(image, str(key) if has_ids else None, intensity_range) for key, image in items}
    stimuli, failures = pipeline.run(sources.values(), method if progress else "")
    if messages := [f"image {key}: {failures[source.id]}" for key, source in sources.items() if source.id in failures]:
        raise TexcoreError(f"Cannot synthesise from {'; '.join(messages)}.")
    textures = [stimuli[source.id].read_image() for source in sources.values()]
    if has_ids:
        return dict(zip(sources, textures, strict=True))
    return textures[0] if is_single else textures


def _create_source(image: object, id_: str | None, intensity_range: tuple[float, float] | None) -> Source:
    """Wrap ``image``. If ``id_`` is None, the hash of the pixels is the id."""
    if not isinstance(image, Image.Image | str | os.PathLike):
        raise TexcoreError(
            f"images must be PIL images or paths; got {type(image).__name__}. For an array, use "
            "PIL.Image.fromarray; for a data set, stimulus_set."
        )
    decode = partial(convert_to_srgb, image) if isinstance(image, Image.Image) else partial(read_image, image)
    read = partial(decode, intensity_range=intensity_range)
    digest = hash_values(np.asarray(read()))
    return Source(digest if id_ is None else id_, digest, read)
