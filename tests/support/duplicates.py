"""Known duplicates and known distinct images, for the audit's tests and benchmark."""

import shutil

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from texcore.data.signatures import compute_signature

KINDS = ("resized", "recompressed", "flipped", "turned", "cropped", "combined")
OUTLINES = ("rectangle", "ellipse", "cross", "labelled")
PATTERNS = ("stripes", "twill", "checks", "dots", "bricks")
_FLIPS = (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)
_TURNS = tuple(method for method in Image.Transpose if method not in _FLIPS)


def save_copy(image, path, kind, rng):
    """Save `image` as a JPEG file at `path`, altered as `kind` says. A crop removes up to 10% from each side."""
    if kind in ("cropped", "combined"):
        image = ImageOps.crop(image, tuple(int(border) for border in rng.uniform(0, 0.1, 4) * (image.size * 2)))
    if kind in ("resized", "combined"):
        image = image.resize([int(side) for side in np.multiply(image.size, rng.uniform(0.3, 1.5))])
    if methods := {"flipped": _FLIPS, "turned": _TURNS, "combined": _FLIPS + _TURNS}.get(kind):
        image = image.transpose(methods[rng.randint(len(methods))])
    image.save(path, "JPEG", quality=int(rng.randint(20, 60)) if kind in ("recompressed", "combined") else 92)


def insert_duplicates(dataset, output_directory, count, seed):
    """Copy `dataset` to `output_directory`, add `count` altered copies, and return their source, id and kind."""
    for id_, path in zip(dataset.ids, dataset.paths, strict=True):
        (output_directory / id_).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, output_directory / id_)
    rng, records = np.random.RandomState(seed), []
    for index, row in enumerate(rng.permutation(len(dataset))[:count]):
        copy_id, kind = f"{dataset.ids[row]}.copy.jpg", KINDS[index % len(KINDS)]
        save_copy(dataset.image(row), output_directory / copy_id, kind, rng)
        records.append((dataset.ids[row], copy_id, kind))
    return pd.DataFrame(records, columns=["source", "copy", "kind"])


def score_audit(audit, inserted):
    """Return whether each copy is grouped with its source, and the ids of originals grouped with another original."""
    groups = audit.duplicates.set_index("id")["group"]
    is_detected = inserted["copy"].map(groups) == inserted["source"].map(groups)
    original_groups = groups.drop(inserted["copy"], errors="ignore")
    return is_detected, original_groups.index[original_groups.duplicated(keep=False)]


def create_page(image, outline, side, colour="white"):
    """Return a 400 x 320 page of `colour` with `image` at its centre, `side` pixels wide and cut to `outline`."""
    mask = Image.new("L", (side, side))
    draw = ImageDraw.Draw(mask)
    if outline == "cross":
        draw.rectangle((0.3 * side, 0, 0.7 * side, side), 255)
        draw.rectangle((0, 0.3 * side, side, 0.7 * side), 255)
    else:
        (draw.ellipse if outline == "ellipse" else draw.rectangle)((0, 0, side, side), 255)
    page = Image.new("RGB", (400, 320), colour)
    page.paste(image.resize(mask.size), ((page.width - side) // 2, (page.height - side) // 2), mask)
    if outline == "labelled":
        ImageDraw.Draw(page).text((20, 285), "Sample, 10 mm", "grey", font_size=22)
    return page


def render_pattern_tile(pattern, side, period, noise, rng):
    """Return a tile of a regular `pattern` at a random phase, with Gaussian noise of standard deviation `noise`."""
    y, x = np.indices((side, side)) / period + rng.uniform(0, 2, (2, 1, 1))
    waves = {
        "stripes": lambda: np.sin(2 * np.pi * x),
        "twill": lambda: np.sin(2 * np.pi * (x + y)),
        "checks": lambda: np.tanh(4 * np.sin(2 * np.pi * x) * np.sin(2 * np.pi * y)),
        "dots": lambda: np.tanh(20 * (np.hypot(x % 1 - 0.5, y % 1 - 0.5) - 0.3)),
        "bricks": lambda: np.tanh(30 * (np.minimum(abs(y % 1 - 0.5), abs((x + (y + 0.5) // 1) % 2 - 1)) - 0.08)),
    }
    pixels = 128 + 70 * waves[pattern]() + rng.normal(0, noise, x.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGB")


def simulate_signatures(image_count, copy_count, seed):
    """Return the signatures of `image_count` tinted 1/f noise images, then turned crops of the first `copy_count`."""
    rng, signatures, copies = np.random.RandomState(seed), [], []
    frequencies = np.hypot(np.fft.fftfreq(72)[:, None], np.fft.rfftfreq(72)) + 0.01
    for index in range(image_count):
        field = np.fft.irfft2(np.exp(2j * np.pi * rng.rand(*frequencies.shape)) / frequencies ** rng.uniform(1, 1.6))
        pixels = rng.uniform(60, 190, 3) + (field / field.std())[..., None] * rng.uniform(15, 50, 3)
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        signatures.append(compute_signature(image))
        if index < copy_count:
            crop = ImageOps.crop(image, tuple(rng.randint(0, 8, 4).tolist()))
            copies.append(compute_signature(crop.transpose(_TURNS[index % len(_TURNS)])))
    return signatures + copies
