import io
import json
import zipfile
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image

from tdodif.annotations import BACKGROUND, images_in, read_legend, read_regions, write_for_tools
from tdodif.data.classes import CITYSCAPES, IGNORE, Classes
from tests.annotations import tools

AWKWARD = Classes(
    names=("sign: stop, red", '#2 <b>&"é', "background", "tar"),
    colours=((9, 9, 9), (9, 9, 9), (1, 2, 3), (0, 0, 0)),
)


def scene():
    """Class 1 holds class 3, which holds class 1 again. Class 0 has an unlabelled hole."""
    ids = np.zeros((180, 320), np.uint8)
    ids[:60] = 2
    ids[:20, :50] = ids[150:170, 20:60] = IGNORE
    for radius, class_id in ((60, 1), (35, 3), (12, 1)):
        cv2.circle(ids, (200, 90), radius, class_id, cv2.FILLED)
    ids[30:120, 80] = 3
    return ids


def fill(folder, classes, ids):
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    Image.new("RGB", ids.shape[::-1]).save(folder / "images" / "fog 1.5.jpg")
    Image.fromarray(ids).save(folder / "labels" / "fog 1.5.png")
    write_for_tools(folder, {"fog 1.5.jpg": ids}, classes)
    return folder


def named(ids, classes):
    return np.array([*classes.names, BACKGROUND])[np.minimum(ids, len(classes))]


def read_back(path, size):
    (image,) = images_in(str(path))
    ids, names = read_regions(str(path), image, size)
    return image, np.array(names)[ids]


@pytest.fixture(params=[CITYSCAPES, AWKWARD], ids=["cityscapes", "awkward"])
def classes(request):
    return request.param


@pytest.fixture
def to_label(tmp_path, classes):
    return fill(tmp_path / "to_label", classes, scene())


@pytest.mark.parametrize(
    ("through", "expected_image"),
    [(tools.through_coco, "fog 1.5.jpg"), (tools.through_label_studio, "images/fog 1.5.jpg")],
)
def test_masks_come_back_exactly(to_label, classes, tmp_path, through, expected_image):
    _, path = through(to_label, tmp_path / "export")
    image, names = read_back(path, scene().shape)
    assert image == expected_image
    assert np.array_equal(names, named(scene(), classes))


def test_cvat_masks_come_back_exactly(to_label, classes, tmp_path):
    _, folder = tools.through_cvat(to_label, tmp_path / "export")
    legend = read_legend(str(folder / "labelmap.txt"))
    colours = np.array(Image.open(folder / "SegmentationClass" / "fog 1.5.png"))
    names = [[legend[tuple(colour)] for colour in row] for row in colours.tolist()]
    assert np.array_equal(names, named(scene(), classes))
    assert (folder / "ImageSets" / "Segmentation" / "default.txt").read_text() == "fog 1.5\n"


def test_roboflow_masks_come_back_exactly(to_label, classes, tmp_path):
    _, folder = tools.through_roboflow(to_label, tmp_path / "export")
    (image,) = folder.glob("fog 1.5_jpg.rf.*.jpg")
    values = np.array(Image.open(folder / f"{image.stem}_mask.png"))
    names = np.array(list(read_legend(str(folder / "_classes.csv")).values()))
    assert np.array_equal(names[values], named(scene(), classes))


def test_labelme_polygons_are_few_and_close(to_label, classes, tmp_path):
    _, folder = tools.through_labelme(to_label, tmp_path / "export")
    image, names = read_back(folder / "fog 1.5.json", scene().shape)
    assert image == "../images/fog 1.5.jpg"
    expected = named(scene(), classes)
    assert (names == expected).mean() > 0.99
    for place in ((90, 200), (90, 225), (160, 40), (5, 5), (100, 80)):
        assert names[place] == expected[place]
    assert (names[expected != BACKGROUND] == BACKGROUND).sum() < 20  # no gaps between neighbours
    shapes = json.loads((folder / "fog 1.5.json").read_text())["shapes"]
    assert all(3 <= len(shape["points"]) <= 60 for shape in shapes)
    assert len(shapes) <= 9


def test_labelme_gets_no_specks(tmp_path):
    ids = np.zeros((90, 160), np.uint8)
    ids[5::9, 5::9] = 13
    ids[8::9, 8::9] = IGNORE
    document = json.loads((fill(tmp_path, CITYSCAPES, ids) / "labelme/fog 1.5.json").read_text())
    (shape,) = document["shapes"]
    assert shape["label"] == "road"
    assert sorted(shape["points"]) == [[0, 0], [0, 89], [159, 0], [159, 89]]


def test_nothing_prefilled_gives_nothing_to_read(tmp_path):
    fill(tmp_path, CITYSCAPES, np.full((9, 16), IGNORE, np.uint8))
    assert images_in(str(tmp_path / "labelme" / "fog 1.5.json")) == []


def test_predictions_are_not_annotations(to_label):
    assert images_in(str(to_label / "label-studio.json")) == []


def test_label_studio_config_keeps_names_as_text(to_label, classes):
    config = ElementTree.parse(to_label / "label-studio.xml")
    assert tuple(label.get("value") for label in config.iter("Label")) == classes.names


def test_cvat_gets_names_and_colours_that_it_can_tell_apart(tmp_path):
    with zipfile.ZipFile(fill(tmp_path, AWKWARD, scene()) / "cvat.zip") as archive:
        assert "labelmap.txt" not in archive.namelist()
        meta = json.loads(archive.read("dataset_meta.json"))
        objects = Image.open(io.BytesIO(archive.read("SegmentationObject/fog 1.5.png")))
    assert list(meta["label_map"].values()) == ["background", *AWKWARD.names[:2], "tar"]
    assert meta["segmentation_colors"] == [[0, 0, 0], [9, 9, 9], [9, 9, 8], [0, 0, 1]]
    pascal_voc = {(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0)}
    assert {colour for _, colour in objects.getcolors()} == pascal_voc


def test_the_same_input_gives_the_same_bytes(to_label, classes, tmp_path):
    again = fill(tmp_path / "again", classes, scene())
    for file in to_label.rglob("*.*"):
        assert file.read_bytes() == (again / file.relative_to(to_label)).read_bytes()
    with zipfile.ZipFile(again / "cvat.zip") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
