"""Images, labels and videos as people really save them read the same as clean ones."""

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from tdodif.data import video
from tdodif.data.classes import CAMVID, CITYSCAPES
from tdodif.data.images import image_size, read_image
from tdodif.data.label_files import colour_palette, read_labels, to_label_ids, write_labels
from tdodif.errors import UserError
from tests.support import save, view, write_clip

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


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = np.ascontiguousarray(np.rot90(IMAGE))
    options = {"quality": 100, "subsampling": 0} if name == "a.jpg" else {"lossless": True}
    path = save(tmp_path / name, sideways, exif=exif, **options)
    assert image_size(path) == IMAGE.shape[:2]
    np.testing.assert_allclose(read_image(path).astype(int), IMAGE, atol=4)


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_a_truncated_image_is_named(tmp_path, name):
    path = save(tmp_path / name, view(1, 0).image)
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(UserError, match=name):
        read_image(path)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    with pytest.raises(UserError, match=r"huge\.png.*50,000,000 pixels"):
        image_size(save(tmp_path / "huge.png", Image.new("1", (9000, 6000))))


def test_every_form_of_a_label_map(tmp_path):
    path = tmp_path / "a.png"
    renumbered = Image.fromarray(COLOURS).quantize()
    for stored in (LABELS, LABELS.astype(np.uint16), np.dstack([LABELS] * 3), COLOURS, renumbered):
        np.testing.assert_array_equal(read_labels(save(path, stored), CITYSCAPES), LABELS)
    write_labels(path, LABELS, CITYSCAPES)
    np.testing.assert_array_equal(read_labels(path, CITYSCAPES), LABELS)
    save(path, to_label_ids(LABELS))
    np.testing.assert_array_equal(read_labels(path, CITYSCAPES, "label_ids"), LABELS)
    assert read_labels(save(path, np.uint8([[10, 11, 255]])), CAMVID).tolist() == [[10, 255, 255]]


@pytest.mark.parametrize(
    ("stored", "encoding", "message"),
    [
        (to_label_ids(LABELS), "", "label_ids"),
        (LABELS, "label_ids", r"\[255\]"),
        (COLOURS, "train_ids", "encoding: colours"),
        (IMAGE, "", "no class's"),
        (0 * IMAGE, "", "set `encoding`"),
        (LABELS.astype(np.uint16) + 256, "", "outside"),
    ],
)
def test_labels_are_never_read_in_the_wrong_encoding(tmp_path, stored, encoding, message):
    with pytest.raises(UserError, match=rf"odd\.png.*{message}"):
        read_labels(save(tmp_path / "odd.png", stored), CITYSCAPES, encoding)


def numbered(count):
    return [np.full((32, 48, 3), index, np.uint8) for index in range(count)]


@pytest.mark.parametrize("name", ["a.mp4", "a b:c.mkv"])
def test_video_is_sampled_by_time(tmp_path, name):
    def shown(times, rate):
        path = write_clip(tmp_path / name, numbered(len(times)), times)
        frames = [int(frame[0, 0, 0]) for frame in video.read_video(path, rate)]
        assert rate is None or len(frames) == video.sample_count(path, rate)
        return frames

    steady = [index / 10 for index in range(25)]
    assert shown(steady, 1) == [0, 10, 20]
    assert shown(steady, 2) == [0, 5, 10, 15, 20]
    assert shown(steady, None) == list(range(25))
    assert shown([0, 0.1, 0.2, 0.9, 1.6, 1.7, 1.8, 3.0, 3.1], 1) == [0, 3, 6, 7]


def test_rotated_video_comes_out_upright(tmp_path):
    upright = view(1, 0).image
    path = write_clip(tmp_path / "a.mp4", [np.rot90(upright, -1)] * 2, [0, 0.1], rotation=90)
    np.testing.assert_array_equal(next(video.read_video(path, 1)), upright)


def test_a_broken_video_is_named(tmp_path):
    path = write_clip(tmp_path / "cut.mp4", numbered(5), range(5))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match=r"cut\.mp4"):
        video.sample_count(path, 1)


def test_hd_video_has_its_colours_as_bt_709_defines_them(tmp_path):
    red, green, blue = 200, 40, 60
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    planes = (
        16 + luma * 219 / 255,
        *(128 + d * 224 / 255 for d in ((blue - luma) / 1.8556, (red - luma) / 1.5748)),
    )
    pixels = np.rint(planes).astype(np.uint8)[:, None, None] * np.ones((3, 64, 64), np.uint8)
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        options = {"crf": "0", "x264-params": "colormatrix=bt709"}
        stream = container.add_stream("libx264", rate=1, options=options)
        stream.height, stream.width, stream.pix_fmt = 64, 64, "yuv444p"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="yuv444p")))
        container.mux(stream.encode())
    [image] = video.read_video(tmp_path / "clip.mp4")
    np.testing.assert_allclose(image[0, 0], (red, green, blue), atol=2)
