"""The image decoder."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

import texcore as tc

COLOUR = np.random.RandomState(0).randint(0, 256, (12, 20, 3)).astype(np.uint8)
GREY = COLOUR[..., 0]


def read_pixels(path):
    image = tc.read_image(path)
    assert image.mode == "RGB"
    return np.asarray(image).astype(int)


def convert_to_rgb(grey):
    return np.dstack([grey] * 3)


def encode_16_bit_png(values, colour_type):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return encode_png(values.shape[1], values.shape[0], 16, colour_type, rows)


def write_lzw_tiff(path, values, **options):
    """Write ``values`` with LZW compression, which tifffile lacks: Pillow compresses their bytes as an 8-bit image."""
    data = np.frombuffer(values.tobytes(), np.uint8).reshape(len(values), -1)
    Image.fromarray(data).save(path, compression="tiff_lzw")
    with tifffile.TiffFile(path) as tiff:
        (offset,), (count,) = tiff.pages.first.dataoffsets, tiff.pages.first.databytecounts
    strips = iter([path.read_bytes()[offset : offset + count]])
    tifffile.imwrite(path, strips, shape=values.shape, dtype=values.dtype, compression="zlib", **options)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.LZW)


def encode_png(width, height, depth=8, colour_type=0, rows=b""):
    """Encode a PNG file from the specification, for variants that Pillow cannot write."""
    chunks = {b"IHDR": struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)}
    chunks |= {b"IDAT": zlib.compress(rows), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.TIF", "a.webp", "a.ppm", "kain é 布.PNG"])
def test_lossless_formats_round_trip(tmp_path, name):
    Image.fromarray(COLOUR).save(tmp_path / name, lossless=True)
    assert (read_pixels(tmp_path / name) == COLOUR).all()


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, COLOUR[:, ::-1]),
        (3, np.rot90(COLOUR, 2)),
        (4, COLOUR[::-1]),
        (5, COLOUR.transpose(1, 0, 2)),
        (6, np.rot90(COLOUR)),
        (7, np.rot90(COLOUR, 2).transpose(1, 0, 2)),
        (8, np.rot90(COLOUR, -1)),
    ],
)
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    assert np.array_equal(read_pixels(tmp_path / f"a.{suffix}"), COLOUR)


def test_jpeg_orientation_is_applied(tmp_path):
    upright = np.repeat(np.linspace(0, 255, 48, dtype=np.uint8)[:, None], 16, axis=1)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.JPG", exif=exif, quality=100)
    assert np.abs(read_pixels(tmp_path / "a.JPG") - convert_to_rgb(upright)).max() <= 2


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bit_grey_is_scaled_not_clipped(tmp_path, suffix):
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / f"a.{suffix}")
    assert (read_pixels(tmp_path / f"a.{suffix}") == convert_to_rgb(GREY)).all()


def test_16_bit_colour_png_is_scaled(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_16_bit_png(COLOUR * np.uint16(257), 2))
    assert (read_pixels(tmp_path / "a.png") == COLOUR).all()


@pytest.mark.parametrize(("colour_type", "pixels"), [(0, GREY), (2, COLOUR), (4, GREY), (6, COLOUR)])
def test_12_bit_data_in_png_keeps_its_low_bytes(tmp_path, colour_type, pixels):
    values, expected = pixels * np.uint16(16), np.broadcast_to(np.atleast_3d(pixels), COLOUR.shape).copy()
    if colour_type & 4:
        values = np.dstack([values, np.full(GREY.shape, 65535)])
        values[0, :, -1], expected[0] = 0, 255
    (tmp_path / "a.png").write_bytes(encode_16_bit_png(values, colour_type))
    assert np.array_equal(read_pixels(tmp_path / "a.png"), expected)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("layout", ["plain", "zlib", "lzw", "planar", "tiled", "turned", "turned lzw"])
def test_12_bit_data_is_restored_in_every_tiff_layout(tmp_path, pixels, byte_order, layout):
    values = (pixels * np.uint16(16)).astype(f"{byte_order}u2")
    options = {"photometric": "rgb" if pixels.ndim == 3 else "minisblack", "byteorder": byte_order}
    options |= {"zlib": {"compression": "zlib", "predictor": True}, "tiled": {"tile": (16, 16)}}.get(layout, {})
    if layout == "planar" and pixels.ndim == 3:
        values, options["planarconfig"] = np.moveaxis(values, -1, 0), "separate"
    if "turned" in layout:
        values, options["extratags"] = np.rot90(values), [(274, "H", 1, 6)]
    (write_lzw_tiff if "lzw" in layout else tifffile.imwrite)(tmp_path / "a.tif", values, **options)
    assert (read_pixels(tmp_path / "a.tif") == np.atleast_3d(pixels)).all()


@pytest.mark.parametrize("write", [tifffile.imwrite, write_lzw_tiff])
@pytest.mark.parametrize(
    ("dtype", "factor", "offset"),
    [("u4", 0x01010101, 0), ("i4", 0x01010101, -(2**31)), ("i2", 257, -(2**15)), ("i1", 1, -128), ("f4", 0.1, 20)],
)
def test_unsigned_signed_and_offset_samples_do_not_wrap(tmp_path, write, dtype, factor, offset):
    write(tmp_path / "a.tif", (GREY.astype(float) * factor + offset).astype(dtype))
    assert np.array_equal(read_pixels(tmp_path / "a.tif"), convert_to_rgb(GREY))


def test_full_range_16_bit_colour_equals_pillow(tmp_path):
    values = np.random.RandomState(0).randint(0, 65536, COLOUR.shape).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb")
    with Image.open(tmp_path / "a.tif") as image:
        assert np.array_equal(read_pixels(tmp_path / "a.tif"), image)


@pytest.mark.parametrize("extra_sample", ["assocalpha", "unassalpha"])
def test_16_bit_alpha_equals_pillow(tmp_path, extra_sample):
    values = np.dstack([COLOUR * np.uint16(200), np.full(GREY.shape, 200 * 257, np.uint16)])
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extrasamples=[extra_sample])
    with Image.open(tmp_path / "a.tif") as image:
        expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    assert np.abs(read_pixels(tmp_path / "a.tif") - expected).max() <= 1


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(16)])
@pytest.mark.parametrize("channel_count", [2, 3])
@pytest.mark.parametrize(("flavour", "axes"), [("imagej", "CYX"), ("imagej", "ZCYX"), ("ome", "CZYX"), ("ome", "TCYX")])
def test_channels_of_the_first_frame_are_red_green_and_blue(tmp_path, factor, channel_count, flavour, axes):
    values = np.moveaxis(COLOUR, -1, 0)[:channel_count] * factor
    if len(axes) == 4:
        values = np.stack([values, values // 2], axis=1 - axes.index("C"))
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", metadata={"axes": axes}, **{flavour: True})
    assert np.array_equal(read_pixels(tmp_path / "a.tif"), COLOUR * (np.arange(3) < channel_count))


def test_stack_without_channels_gives_its_first_frame(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(COLOUR, -1, 0), imagej=True, metadata={"axes": "ZYX"})
    assert np.array_equal(read_pixels(tmp_path / "a.tif"), convert_to_rgb(GREY))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("band_count", [4, 9])
@pytest.mark.parametrize("layout", ["contig", "separate", "imagej"])
def test_more_than_three_bands_are_refused(tmp_path, dtype, band_count, layout):
    values = np.stack([GREY.astype(dtype)] * band_count, axis=-1 if layout == "contig" else 0)
    options = {"imagej": True, "metadata": {"axes": "CYX"}} if layout == "imagej" else {"planarconfig": layout}
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", **options)
    with pytest.raises(tc.TexcoreError, match=f"a.tif: it has {band_count} bands.*save 1 or 3"):
        tc.read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("factor", [1, 256, 257])
def test_tiff_colour_map_may_have_8_or_16_bits(tmp_path, factor):
    palette = np.random.RandomState(0).randint(0, 256, (256, 3))
    tifffile.imwrite(tmp_path / "a.tif", GREY, photometric="palette", colormap=(palette.T * factor).astype(np.uint16))
    assert np.array_equal(read_pixels(tmp_path / "a.tif"), palette[GREY])


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("dtype", "factor"), [("<u2", 257), (">u2", 257), ("f2", 1 / 255), ("f4", 1 / 255), ("f8", 1 / 255), ("f4", 1)]
)
def test_high_bit_depth_tiff_is_scaled(tmp_path, pixels, dtype, factor):
    photometric = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", (pixels.astype(float) * factor).astype(dtype), photometric=photometric)
    assert (read_pixels(tmp_path / "a.tif") == np.atleast_3d(pixels)).all()


def test_floats_outside_unit_range_are_scaled_from_image_range(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[-3, -1, 2]], np.float32))
    assert read_pixels(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 102, 255]


@pytest.mark.parametrize(("dtype", "factor"), [("u1", 1), ("u2", 257)])
def test_white_is_zero_tiff_is_inverted(tmp_path, dtype, factor):
    tifffile.imwrite(tmp_path / "a.tif", GREY.astype(dtype) * factor, photometric="miniswhite")
    assert (read_pixels(tmp_path / "a.tif") == convert_to_rgb(255 - GREY)).all()


def test_palette_and_transparency_are_applied(tmp_path):
    image = Image.new("P", (2, 1))
    image.putpalette([10, 20, 30, 200, 0, 0])
    image.putpixel((1, 0), 1)
    image.save(tmp_path / "a.png", transparency=1)
    assert read_pixels(tmp_path / "a.png").tolist() == [[[10, 20, 30], [255, 255, 255]]]


@given(st.tuples(*[st.integers(0, 255)] * 4))
def test_alpha_is_composited_on_white(tmp_path, rgba):
    Image.new("RGBA", (1, 1), rgba).save(tmp_path / "a.png")
    alpha = rgba[3] / 255
    assert read_pixels(tmp_path / "a.png")[0, 0] == pytest.approx(alpha * np.array(rgba[:3]) + (1 - alpha) * 255, abs=1)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_is_converted_to_rgb(tmp_path, suffix):
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / f"a.{suffix}")
    assert read_pixels(tmp_path / f"a.{suffix}")[0, 0] == pytest.approx([0, 255, 255], abs=2)


def test_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    Image.fromarray(COLOUR).save(tmp_path / "a.png", icc_profile=swapped)
    assert np.abs(read_pixels(tmp_path / "a.png") - COLOUR[..., ::-1]).max() <= 1


def test_sun_raster_matches_raw_bytes(real_data):
    path = real_data / "outex/Outex_TC_00010/images/000000.ras"
    content = path.read_bytes()
    _, width, height, _, _, _, _, map_length = struct.unpack(">8I", content[:32])
    levels = np.frombuffer(content[32 + map_length :], np.uint8).reshape(height, width)
    palette = np.frombuffer(content[32 : 32 + map_length], np.uint8).reshape(3, -1).T
    assert (read_pixels(path) == (palette[levels] if map_length else convert_to_rgb(levels))).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp"])
@pytest.mark.parametrize("fraction", [0, 0.1, 0.8])
def test_error_names_truncated_file(tmp_path, suffix, fraction):
    path = tmp_path / f"truncated.{suffix}"
    Image.fromarray(np.tile(COLOUR, (5, 5, 1))).save(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(tc.TexcoreError, match=path.name):
        tc.read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_300, 50_000])
def test_oversized_image_is_rejected_before_decoding(tmp_path, side):
    (tmp_path / "a.png").write_bytes(encode_png(side, side))
    with pytest.raises(tc.TexcoreError, match=f"{side:,} × {side:,} pixels.*limit of 175,000,000 pixels; shrink it"):
        tc.read_image(tmp_path / "a.png")


def test_error_names_file_and_cause(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    Image.fromarray(COLOUR).save(tmp_path / "a.nef", "TIFF")
    tifffile.imwrite(tmp_path / "a.tif", np.full((2, 2), np.nan, np.float32))
    for name, cause in {
        "a.HEIC": "convert it",
        "a.nef": "camera raw",
        "a.tif": "NaN",
        "missing.png": "No such",
    }.items():
        with pytest.raises(tc.TexcoreError, match=f"{name}.*{cause}"):
            tc.read_image(tmp_path / name)
