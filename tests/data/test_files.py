"""Images as people really save them read the same as clean ones."""

import cv2
import numpy as np
import pytest
from PIL import Image

from tdodif.data.classes import CITYSCAPES
from tdodif.data.images import image_size, read_image
from tdodif.data.label_files import colour_palette
from tdodif.errors import UserError
from tests.support import save, view

IMAGE = view(1, 0, size=(37, 51)).image
LABELS = np.random.default_rng(0).choice([*range(19), 255], (37, 51)).astype(np.uint8)
COLOURS = colour_palette(CITYSCAPES)[LABELS]


@pytest.mark.parametrize("name", ["a.png", "a.TIFF", "a.BMP", "a.webp"])
def test_formats(tmp_path, name):
    np.testing.assert_array_equal(read_image(save(tmp_path / name, IMAGE, lossless=True)), IMAGE)


def test_grey_alpha_palette_and_16_bits(tmp_path):
    grey, path = IMAGE[..., 0], tmp_path / "a.png"
    for stored in (grey, grey.astype(np.uint16) * 257, np.dstack([grey, 255 + 0 * grey])):
        np.testing.assert_array_equal(read_image(save(path, stored)), np.dstack([grey] * 3))
    np.testing.assert_array_equal(read_image(save(path, np.dstack([IMAGE, 255 + 0 * grey]))), IMAGE)
    np.testing.assert_array_equal(
        read_image(save(path, Image.fromarray(COLOURS).quantize())), COLOURS
    )
    for path in (tmp_path / "a.png", tmp_path / "a.tif"):
        cv2.imwrite(str(path), IMAGE[..., ::-1].astype(np.uint16) * 257)
        np.testing.assert_array_equal(read_image(path), IMAGE)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_fewer_bits_in_a_16_bit_file_keep_their_brightness(tmp_path, name, bits):
    spare = np.random.default_rng(0).integers(2 ** (bits - 8), size=IMAGE.shape)
    stored = (IMAGE.astype(int) * 2 ** (bits - 8) + spare).astype(np.uint16)
    cv2.imwrite(str(tmp_path / name), stored[..., ::-1])
    np.testing.assert_array_equal(read_image(tmp_path / name), IMAGE)
    cv2.imwrite(str(tmp_path / name), stored[..., 1])
    np.testing.assert_array_equal(read_image(tmp_path / name)[..., 0], IMAGE[..., 1])


def test_a_dark_image_that_was_widened_to_16_bits_stays_dark(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), (IMAGE[..., ::-1] // 20).astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), IMAGE // 20)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = np.ascontiguousarray(np.rot90(IMAGE))
    options = {"quality": 100, "subsampling": 0} if name == "a.jpg" else {"lossless": True}
    path = save(tmp_path / name, sideways, exif=exif, **options)
    assert image_size(path) == IMAGE.shape[:2]
    np.testing.assert_allclose(read_image(path).astype(int), IMAGE, atol=4)


def test_a_window_is_that_part_of_the_whole_upright_image(tmp_path):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    save(tmp_path / "turned.jpg", IMAGE, exif=sideways)
    save(tmp_path / "palette.png", Image.fromarray(COLOURS).quantize())
    dim = np.uint16(IMAGE // 8)
    dim[0, 0] = 4095  # only this pixel, outside the window, tells that it has 12 bits
    cv2.imwrite(str(tmp_path / "deep.png"), dim)
    cv2.imwrite(str(tmp_path / "deep grey.png"), dim[..., 0])

    def window(size):
        return slice(5, size[0] - 3), slice(size[1] // 2, size[1])

    for path in tmp_path.iterdir():
        for at_least in (None, (16, 16)):
            whole = read_image(path, at_least)
            np.testing.assert_array_equal(
                read_image(path, at_least, window), whole[window(whole.shape)]
            )


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_a_truncated_image_is_named(tmp_path, name):
    path = save(tmp_path / name, view(1, 0).image)
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(UserError, match=name):
        read_image(path)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    with pytest.raises(UserError, match=r"huge\.png.*50,000,000 pixels"):
        image_size(save(tmp_path / "huge.png", Image.new("1", (9000, 6000))))
