"""A reference to one image file, which can be sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from texcore.data.images import ImageError, read_image
from texcore.data.ranges import IntensityRange
from texcore.files import hash_file

#: A transform applied to each image as it is read. Its ``repr`` is part of cache keys, so use a frozen dataclass.
View = Callable[[Image.Image], Image.Image]


@dataclass(frozen=True)
class ImageFile:
    """A reference to one image, sent to workers. Its results are cached under ``digest`` and the settings."""

    path: Path
    view: View | None
    digest: str = ""
    intensity_range: IntensityRange | None = None

    def read(self, min_side: int | None = None) -> Image.Image:
        """Decode the file, verify ``digest`` and apply ``view``. For ``min_side``, see :func:`read_image`."""
        if self.digest and not self.path.exists():  # not an ImageError, which skip_unreadable would suppress
            raise OSError(f"{self.path} is missing or inaccessible. Workers need the images at the same path.")
        image = read_image(self.path, None if self.view else min_side, intensity_range=self.intensity_range)
        if self.digest and try_hash_file(self.path) != self.digest:
            raise ImageError(self.path, "it changed while it was being read")
        return self.view(image) if self.view else image


def try_hash_file(path: Path) -> str:
    try:
        return hash_file(path)
    except OSError:
        return ""
