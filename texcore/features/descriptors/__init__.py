"""Hand-engineered descriptors.

Each module has ``describe(pixels)``, the Pillow ``MODE`` of those pixels, and ``settings()``, which is
part of the cache key.
"""

from importlib import import_module

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from texcore.execution import count_cores
from texcore.features.encoder import Encoder
from texcore.versions import get_versions

#: Module name by descriptor name.
DESCRIPTORS = {"lbp": "lbp", "gabor": "gabor", "rgb-histogram": "histogram", "fisher-vector": "fisher"}
#: Larger images are downscaled to this side, in pixels; the others are not resized.
MAX_SIDE = 1024


def load_descriptor(name: str) -> Encoder:
    module = import_module(f"{__name__}.{DESCRIPTORS[name]}")

    def describe_image(image: Image.Image) -> np.ndarray:
        image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
        return np.asarray(module.describe(np.asarray(image.convert(module.MODE))))

    identity = {"model": name, "max_side": MAX_SIDE, "versions": get_versions("descriptors")} | module.settings()
    # Images are processed in parallel, so BLAS threads would oversubscribe the cores.
    return Encoder(identity, describe_image, np.stack, 4, count_cores(), lambda _: threadpool_limits(1, "blas"))
