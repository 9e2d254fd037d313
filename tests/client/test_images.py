import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw

from lenet import InputError, Status
from lenet.files.images import decode
from lenet.files.png import plain_png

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
    "bad", [np.zeros(784), np.zeros((9, 28, 28)), np.zeros((0, 5)), INK * np.nan, np.array([["a"]]), None]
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
    upright = np.atleast_3d(decode(saved(PAPER.transpose(Image.Transpose[stored]), kind, exif=exif)))[:, :, 0]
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
    assert np.array_equal(plain_png(saved(picture, "PNG")), np.asarray(picture))
    assert np.array_equal(decode(saved(picture, "PNG")), decode(picture))


def test_every_valid_png_decodes(shared):
    files = sorted((shared / "formats" / "pngsuite").glob("*.png"))
    assert len(files) > 150
    assert all(decode(file).dtype == np.uint8 for file in files)
    # One picture, in 8 and in 16 bits with alpha, and interlaced or not.
    assert np.array_equal(decode(files[0].with_name("basi6a16.png")), decode(files[0].with_name("basn6a16.png")))


def test_real_photos_come_out_upright(shared):
    first, *others = (decode(file) for file in sorted((shared / "formats" / "exif").glob("*.jpg")))
    assert len(others) == 8
    assert all(np.abs(other.astype(float) - first).mean() < 6 for other in others)
