import io
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from itertools import count

import numpy as np
import pillow_heif
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw

from lenet import InputError, Status
from lenet.files import plain
from lenet.files.images import decode, decode_with_zoom, pixels_in

pillow_heif.register_heif_opener()


def _two():
    ink = Image.new("L", (120, 150))
    ImageDraw.Draw(ink).line([(35, 45), (50, 28), (75, 28), (85, 50), (35, 115), (92, 115)], 255, 7, joint="curve")
    return np.asarray(ink)


INK = _two()
PAPER = Image.fromarray(~INK)
FULL, NONE = np.full_like(INK, 255), np.zeros_like(INK)


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def layered(*channels):
    return Image.fromarray(np.dstack(channels))


def rounded_corners():
    alpha = Image.new("L", PAPER.size)
    ImageDraw.Draw(alpha).rounded_rectangle((0, 0, 119, 149), 40, 255)
    return layered(~INK & np.asarray(alpha), np.asarray(alpha))


FILES = {
    **{
        kind: saved(PAPER.convert("RGB"), kind)
        for kind in ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "HEIF", "AVIF")
    },
    "palette": saved(PAPER.convert("RGB").quantize(4), "PNG"),
    "CMYK JPEG": saved(PAPER.convert("CMYK"), "JPEG"),
    "CMYK TIFF": saved(PAPER.convert("CMYK"), "TIFF"),
    "fax": saved(PAPER.convert("1"), "TIFF", compression="group4"),
    "16-bit PNG": saved(Image.fromarray(60_000 - INK.astype(np.uint16) * 150), "PNG"),
    "12 bits in 16": saved(Image.fromarray(4000 - INK.astype(np.uint16) * 8), "TIFF"),
    "float TIFF": saved(Image.fromarray(INK / np.float32(255)), "TIFF"),
    "black in alpha alone": saved(layered(NONE, NONE, NONE, INK), "PNG"),
    "white on clear": saved(layered(FULL, FULL, FULL, INK), "WEBP", lossless=True),
    "grey on clear": saved(layered(FULL // 2, INK), "PNG"),
    "faint on clear": saved(layered(NONE, INK // 8), "PNG"),
    "junk under the clear": saved(
        layered(np.random.default_rng(0).integers(0, 256, INK.shape, "u1") & ~INK, INK), "PNG"
    ),
    "punched out": saved(layered(NONE, ~INK), "PNG"),
    "paper with clear corners": saved(rounded_corners(), "PNG"),
    "GIF with a clear colour": saved(Image.fromarray(INK), "GIF", transparency=0),
    "phone JPEG with a preview": saved(PAPER, "MPO", save_all=True, append_images=[PAPER.resize((30, 40))]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_reads_alike_whatever_it_is_called(client, tmp_path, name):
    (tmp_path / "scan.txt").write_bytes(FILES[name])
    assert client.predict(tmp_path / "scan.txt").label == "2"


@pytest.mark.parametrize(
    "image",
    [
        INK,
        INK > 0,
        INK // 255,
        INK.astype(np.int64),
        INK / 255,
        INK / 250,
        INK.astype(np.float32),
        (INK / 255 - 0.13) / 0.31,
        INK / 16,
        INK[None],
        INK[None, None],
        INK[:, :, None],
        np.stack([INK] * 3),
        np.dstack([NONE, NONE, NONE, INK]) / 255,
        np.asfortranarray(INK),
        PAPER,
        PAPER.convert("RGB").convert("YCbCr"),
        bytearray(FILES["PNG"]),
    ],
    ids=lambda image: f"{image.dtype}{image.shape}" if isinstance(image, np.ndarray) else type(image).__name__,
)
def test_arrays_and_objects(client, image):
    assert client.predict(image).label == "2"


def test_a_file_object_is_read_and_left_open(client):
    file = io.BytesIO(FILES["JPEG"])
    assert client.predict(file).label == "2"
    assert not file.closed


@pytest.mark.parametrize(
    "bad",
    [
        np.zeros(785),
        {},
        [[1], [1, 2]],
        ["a.png"],
        np.zeros((9, 28, 28)),
        np.zeros((0, 5)),
        INK * np.nan,
        np.array([["a"]]),
        None,
    ],
)
def test_what_is_no_image_is_refused(bad):
    with pytest.raises(InputError):
        decode(bad)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    {
        2: "FLIP_LEFT_RIGHT",
        3: "ROTATE_180",
        4: "FLIP_TOP_BOTTOM",
        5: "TRANSPOSE",
        6: "ROTATE_90",
        7: "TRANSVERSE",
        8: "ROTATE_270",
    }.items(),
)
def test_exif_orientation_is_applied_once(kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = saved(PAPER.transpose(Image.Transpose[stored]), kind, exif=exif)
    upright = np.atleast_3d(decode(file))[:, :, 0]
    assert np.abs(upright - np.asarray(PAPER, float)).mean() < 3


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "HEIF"])
def test_several_pages_are_never_cut_to_the_first(kind):
    file = saved(PAPER, kind, save_all=True, append_images=[PAPER.rotate(180)])
    for image in (file, Image.open(io.BytesIO(file))):
        with pytest.raises(InputError, match="several pages"):
            decode(image)


def test_a_tiffs_thumbnail_is_no_page():
    thumbnail = PAPER.resize((30, 40))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert np.array_equal(decode(saved(PAPER, "TIFF", save_all=True, append_images=[thumbnail])), ~INK)


@pytest.mark.parametrize("name", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "HEIF", "fax"])
@pytest.mark.parametrize("kept", [0, 0.05, 0.5, 0.9])
def test_a_cut_off_file_is_an_error(name, kept):
    with pytest.raises(InputError, match=r"cut off|not a picture|empty"):
        decode(FILES[name][: int(kept * len(FILES[name]))])


@given(st.sampled_from(sorted(FILES)), st.floats(0, 0.999), st.integers(1, 255))
def test_a_damaged_byte_never_escapes_as_another_error(client, name, place, change):
    file = bytearray(FILES[name])
    file[int(place * len(file))] ^= change
    (row,) = client.predict_many([file])
    assert row.error if row.status is Status.ERROR else not row.error
    if name == "PNG":  # which has checksums
        assert row.status is Status.ERROR or row.label == "2"


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    file = FILES["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["PNG"][33:]
    with pytest.raises(InputError, match="over 250,000,000 pixels"):
        decode(file)


def test_so_is_a_picture_that_is_too_long():
    with pytest.raises(InputError, match="65,535 a side"):
        decode(np.zeros((70_000, 20), np.uint8))


def test_a_200_megapixel_photo_is_read(client):
    photo = Image.new("L", (16_320, 12_240), 255)
    photo.paste(PAPER.resize((600, 750)), (11_000, 3_000))
    assert client.predict(saved(photo, "JPEG")).label == "2"


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_the_quick_way_through_a_png_gives_what_pillow_does(channels):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, channels), np.uint8).squeeze())
    assert np.array_equal(plain.decoded(saved(picture, "PNG")), np.asarray(picture))
    assert np.array_equal(decode(saved(picture, "PNG")), decode(picture))


@pytest.mark.parametrize("large", [False, True])
def test_no_flipped_bit_in_a_png_gives_another_picture(large):
    pixels = np.random.default_rng(0).integers(0, 256, (300, 300) if large else (9, 9), np.uint8)
    whole = saved(Image.fromarray(pixels), "PNG")
    for place in range(0, len(whole), 997 if large else 1):
        file = bytearray(whole)
        file[place] ^= 4
        with suppress(InputError):
            assert np.array_equal(decode(file), pixels)


TINTED = Image.fromarray(np.dstack([~INK, ~INK // 2 + 60, FULL - 40]))
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


@pytest.mark.parametrize(
    "image",
    [
        *FILES.values(),
        saved(TINTED, "PNG"),
        saved(TINTED.quantize(8), "PNG"),
        saved(TINTED.quantize(8), "PNG", transparency=0),
        saved(PAPER.convert("1"), "PNG"),
        saved(TINTED, "JPEG", progressive=True),
        saved(TINTED, "JPEG", xmp=XMP),
        saved(TINTED, "JPEG") + b"trailer",
        saved(TINTED.resize((1500, 1500)), "JPEG"),
    ],
    ids=count(),
)
def test_a_file_gives_the_very_pixels_that_pillow_finds_in_it(image):
    assert np.array_equal(decode(image), decode(Image.open(io.BytesIO(image))))


def test_a_small_jpeg_that_claims_a_vast_picture_is_refused():
    file = bytearray(FILES["JPEG"])
    struct.pack_into(">HH", file, file.index(b"\xff\xc0") + 5, 30_000, 30_000)
    with pytest.raises(InputError, match="over 250,000,000 pixels"):
        decode(file)


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(FILES)),
    st.lists(st.tuples(st.integers(0, 400), st.binary(min_size=1, max_size=4)), min_size=1, max_size=3),
)
def test_a_damaged_header_gives_a_picture_or_an_input_error(name, changes):
    file = bytearray(FILES[name])
    for place, content in changes:
        file[place : place + len(content)] = content
    if pixels_in(bytes(file)) < 4_000_000:
        with suppress(InputError):
            pixels = decode(file)
            assert (pixels.dtype, pixels.shape[2:] in ((), (3,)), pixels.size > 0) == (np.uint8, True, True)


def test_tensors_flat_rows_and_hugging_face_cells(sample, tmp_path):
    digit = sample[0][0]
    (tmp_path / "a.png").write_bytes(file := saved(Image.fromarray(digit), "PNG"))
    for image in [
        torch.tensor(digit),
        torch.tensor(digit / 255, requires_grad=True)[None],
        torch.tensor(digit, dtype=torch.bfloat16)[None, None],
        torch.tensor(digit).ravel(),
        digit.ravel(),
        digit.reshape(1, 784) / 255,
        digit.ravel().astype(object),
        digit.ravel().tolist(),
        digit.tolist(),
        {"bytes": file, "path": "gone.png"},
        {"bytes": None, "path": str(tmp_path / "a.png")},
    ]:
        assert np.array_equal(decode(image), digit)


def test_pillow_is_left_as_it_was_and_torch_is_not_imported():
    program = """
import sys
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
from lenet.files.images import decode
assert decode(sys.stdin.buffer.read()).shape == (150, 120, 3)
assert Image.MAX_IMAGE_PIXELS == limit and "HEIF" not in Image.OPEN
assert not {"torch", "pillow_heif"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], input=FILES["HEIF"], check=True)


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "group4"})])
def test_a_scan_over_pillows_limit_is_read(monkeypatch, kind, options):
    file = saved(PAPER.convert("1").resize((3600, 4500)), kind, **options)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 7_000_000)
    pixels, zoom = decode_with_zoom(file)
    assert zoom == 2
    assert np.array_equal(pixels[::15, ::15] > 127, np.asarray(PAPER.convert("1")))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_running_out_of_memory_is_not_called_corrupt():
    program = """
import resource, sys
from lenet.files.images import decode
file, pages = sys.stdin.buffer.read(), int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (30 << 20),) * 2)
decode(file)
"""
    file = saved(Image.new("1", (9000, 9000)), "PNG")
    done = subprocess.run([sys.executable, "-c", program], input=file, capture_output=True, check=False)
    assert b"InputError: there is not enough memory" in done.stderr.splitlines()[-1]


def test_every_valid_png_decodes(shared):
    files = sorted((shared / "formats" / "pngsuite").glob("*.png"))
    assert len(files) > 150
    for file in files:
        with Image.open(file) as picture:
            assert np.array_equal(decode(file), decode(picture)), file
    # One picture, in 8 and in 16 bits with alpha, and interlaced or not.
    assert np.array_equal(decode(files[0].with_name("basi6a16.png")), decode(files[0].with_name("basn6a16.png")))


def test_real_photos_come_out_upright(shared):
    first, *others = (decode(file) for file in sorted((shared / "formats" / "exif").glob("*.jpg")))
    assert len(others) == 8
    assert all(np.abs(other.astype(float) - first).mean() < 6 for other in others)
