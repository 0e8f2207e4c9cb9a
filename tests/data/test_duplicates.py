"""Duplicate detection: the copies that it must find, and the distinct images that it must not group."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance
from scipy.ndimage import gaussian_filter
from skimage import data

import texcore as tc
from tests.support.duplicates import (
    KINDS,
    OUTLINES,
    PATTERNS,
    create_page,
    insert_duplicates,
    render_pattern_tile,
    save_copy,
    score_audit,
    simulate_signatures,
)
from texcore.data import neighbours
from texcore.data.alignment import compute_coarse_details
from texcore.data.duplicates import _find_first_rows
from texcore.data.signatures import compute_signature, split_signatures


def create_texture(rng, width=160, height=120):
    """Return tinted noise with detail at three scales."""
    field = sum(gaussian_filter(rng.normal(size=(height, width)), sigma) * sigma for sigma in (1, 3, 8))
    return Image.fromarray((rng.uniform(80, 170, 3) + 50 * field[..., None]).clip(0, 255).astype(np.uint8))


def find_groups(images):
    """Return the index of the first image of each image's group."""
    return _find_first_rows([compute_signature(image.convert("RGB")) for image in images]).tolist()


def create_copies(images, kinds, directory, rng):
    """Return one altered copy of each image, cycling through `kinds`."""
    for index, image in enumerate(images):
        save_copy(image, directory / f"{index}.jpg", kinds[index % len(kinds)], rng)
    return [tc.read_image(directory / f"{index}.jpg") for index in range(len(images))]


def test_duplicates_inserted_in_fmd_are_detected(real_data, tmp_path):
    inserted = insert_duplicates(tc.load_dataset(real_data / "fmd/image"), tmp_path / "images", 300, seed=1)
    is_detected, grouped_originals = score_audit(tc.audit(tmp_path / "images"), inserted)
    assert is_detected.mean() >= 0.98
    assert len(grouped_originals) < 10


def test_similar_textures_and_blank_images_are_not_duplicates(tmp_path):
    inserted = insert_duplicates(tc.load_dataset("demo"), tmp_path / "images", 24, seed=0)
    for level in (0, 1, 255):
        Image.new("L", (9, 1), level).save(tmp_path / f"images/dots/blank {level}.png")
    is_detected, grouped_originals = score_audit(tc.audit(tmp_path / "images"), inserted)
    assert is_detected.mean() >= 0.9
    assert grouped_originals.empty


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**31), width=st.integers(40, 240), height=st.integers(40, 240))
def test_all_eight_orientations_form_one_group_in_any_order(seed, width, height):
    rng = np.random.RandomState(seed)
    textures = [np.asarray(create_texture(rng, width, height)) for _ in range(3)]
    images = [np.rot90(base, turns) for pixels in textures for base in (pixels, pixels[::-1]) for turns in range(4)]
    order = rng.permutation(len(images))
    sources = (order // 8).tolist()
    assert find_groups(Image.fromarray(images[row]) for row in order) == [sources.index(source) for source in sources]


@pytest.mark.parametrize("method", Image.Transpose)
def test_turned_crop_is_detected(method):
    rng = np.random.RandomState(method)
    images = [create_texture(rng) for _ in range(10)]
    assert find_groups([*images, images[4].crop((14, 2, 157, 110)).transpose(method)]) == [*range(10), 4]


@pytest.mark.parametrize(("mode", "contrast"), [("L", 1), ("L", 0.15), ("RGB", 0.15)])
def test_copies_of_greyscale_and_low_contrast_images_are_detected(tmp_path, mode, contrast):
    rng = np.random.RandomState(0)
    images = [ImageEnhance.Contrast(create_texture(rng, 400, 240).convert(mode)).enhance(contrast) for _ in KINDS]
    assert find_groups(images + create_copies(images, KINDS, tmp_path, rng)) == [*range(len(images))] * 2


def test_clusters_larger_than_the_neighbour_count_are_joined():
    rng = np.random.RandomState(0)
    texture = np.asarray(create_texture(rng))
    crops = (texture, texture[5:-5, 7:-7], texture[:-10, 12:])
    images = [(crop + rng.normal(0, 1, crop.shape)).clip(0, 255).astype(np.uint8) for crop in crops for _ in range(20)]
    assert find_groups([*map(Image.fromarray, images), create_texture(rng)]) == [0] * 60 + [60]


def test_chain_is_one_group_although_its_ends_do_not_overlap():
    panorama = create_texture(np.random.RandomState(0), 400, 120)
    frames = [panorama.crop((left, 0, left + 120, 120)) for left in range(0, 280, 10)]
    assert find_groups([frames[0], frames[-1]]) == [0, 1]
    assert set(find_groups(frame.transpose(method) for frame in frames for method in Image.Transpose)) == {0}


@pytest.mark.parametrize(("outline", "colour"), list(product(OUTLINES, ("white", "black"))))
def test_plain_background_neither_groups_images_nor_hides_copies(tmp_path, outline, colour):
    rng = np.random.RandomState(0)
    swatches = [Image.fromarray(rng.randint(90, 170, (100, 100), np.uint8)) for _ in range(8)]
    images = [create_page(swatch, outline, side, colour) for swatch, side in zip(swatches, [130, 260] * 4, strict=True)]
    copies = create_copies(images, KINDS[:4], tmp_path, rng)
    assert find_groups(images + copies) == [*range(8)] * 2


def test_copy_without_its_plain_background_is_detected():
    swatch = create_texture(np.random.RandomState(0))
    pages = [create_page(swatch, "rectangle", side) for side in (90, 280)]
    assert find_groups([swatch, *pages]) == [0, 0, 0]


def test_equal_shapes_of_different_colours_are_not_duplicates():
    colours = ("red", "green", "navy", "grey", "black", "teal")
    discs = [create_page(Image.new("RGB", (1, 1), colour), "ellipse", 200) for colour in colours]
    assert find_groups([*discs, discs[2].resize((300, 240))]) == [*range(6), 2]


def test_shared_scale_bar_does_not_group_dark_images():
    rng = np.random.RandomState(0)
    images = [create_texture(rng, 320, 240).point(lambda level: level // 8) for _ in range(8)]
    for image in images:
        ImageDraw.Draw(image).text((20, 200), "|--| 50 um", "white", font_size=24)
    assert find_groups(images) == [*range(8)]


@pytest.mark.parametrize("side", [100, 128, 170])
def test_tiles_of_a_brick_wall_are_not_duplicates(side):
    wall, corners = data.brick(), product(range(0, 513 - side, side), repeat=2)
    tiles = [Image.fromarray(wall[top : top + side, left : left + side]) for top, left in corners]
    assert find_groups([*tiles, tiles[3].rotate(90)]) == [*range(len(tiles)), 3]


@pytest.mark.parametrize(("side", "period", "noise"), [(48, 7.4, 20), (200, 30.7, 20), (128, 19.6, 5), (160, 47, 3)])
def test_tiles_of_regular_patterns_are_not_duplicates_but_their_copies_are(tmp_path, side, period, noise):
    rng = np.random.RandomState(0)
    tiles = [render_pattern_tile(pattern, side, period, noise, rng) for pattern in PATTERNS for _ in range(8)]
    copies = create_copies(tiles[::4], ("turned", "flipped"), tmp_path, rng)
    assert find_groups(tiles + copies) == [*range(40), *range(0, 40, 4)]


def test_noisy_tiles_of_equal_phase_are_not_duplicates():
    rng = np.random.RandomState(0)
    checks = 60 + 130 * ((np.indices((128, 128)) // 16).sum(axis=0) % 2)
    tiles = [Image.fromarray((checks + rng.normal(0, 5, checks.shape)).astype(np.uint8)) for _ in range(12)]
    assert find_groups(tiles) == [*range(12)]


def test_turned_copies_of_noise_free_patterns_are_detected(tmp_path):
    rng = np.random.RandomState(0)
    tiles = [render_pattern_tile(pattern, 160, 23, 0, rng) for pattern in PATTERNS]
    assert find_groups(tiles + create_copies(tiles, ("turned",), tmp_path, rng)) == [*range(5)] * 2


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (300, 2), (20, 20)])
def test_tiny_and_nearly_blank_images_are_not_duplicates(size):
    images = [Image.new("RGB", size, colour) for colour in ("white", "black", "red")]
    for image in images:
        image.putpixel((0, 0), (0, 90, 200) if image.width > 1 else image.getpixel((0, 0)))
    assert find_groups(images) == [0, 1, 2]


def test_forest_search_finds_copies_with_leaves_of_bounded_size(monkeypatch):
    monkeypatch.setattr(neighbours, "_MAX_LEAF_SIZE", 32)
    histograms, thumbnails = split_signatures(np.concatenate(simulate_signatures(900, 100, seed=0)))
    index, rows = neighbours.NeighbourIndex(histograms, thumbnails, compute_coarse_details(thumbnails)), np.arange(1000)
    candidates = index.find_neighbours(rows >= 900, rows)
    assert (candidates == rows[:100, None, None]).any(axis=(1, 2)).mean() >= 0.98
    assert max(len(leaf) for leaves in index._trees for leaf in leaves) <= 32
