"""Labels as tools save them give the same classes, or a message that says what to set."""

import json

import numpy as np
import pytest
from PIL import Image

from tdodif.checks import file_problems
from tdodif.config.datasets import Dataset
from tdodif.data.classes import CAMVID, CITYSCAPES, Classes
from tdodif.data.label_files import colour_palette, to_label_ids
from tdodif.layouts import list_frames
from tdodif.parallel import Workers
from tdodif.truth import labels_of
from tests.support import save, view

IMAGE = view(1, 0, size=(37, 51)).image
LABELS = np.random.default_rng(0).choice([*range(19), 255], (37, 51)).astype(np.uint8)
COLOURS = colour_palette(CITYSCAPES)[LABELS]
TWO = Classes(("other", "road"), ((1, 2, 3), (4, 5, 6)))
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128, 128, 0, 128]


def indexed(ids, palette):
    image = Image.fromarray(np.uint8(ids))
    image.putpalette(np.uint8(palette).tobytes())
    return image


def checked(classes=CITYSCAPES, key="source", **settings):
    given = {name: str(v) if hasattr(v, "exists") else v for name, v in settings.items()}
    listing = list_frames(Dataset(**given), key, lambda *_: [])
    listing.problems = listing.problems or list(file_problems(listing, classes, None, Workers()))
    return listing


def with_masks(folder, *masks, **settings):
    for index, mask in enumerate(masks):
        save(folder / f"images/{index}.png", IMAGE[: np.shape(mask)[0], : np.shape(mask)[1]])
        save(folder / f"labels/{index}.png", mask)
    return checked(images=folder / "images", labels=folder / "labels", **settings)


def read(listing, classes=CITYSCAPES):
    assert not listing.problems
    return [labels_of(frame, classes).tolist() for frame in listing.frames]


@pytest.mark.parametrize(
    ("stored", "encoding"),
    [
        (LABELS, None),
        (LABELS.astype(np.uint16), None),
        (np.dstack([LABELS] * 3), None),
        (COLOURS, None),
        (Image.fromarray(COLOURS).quantize(), None),
        (indexed(LABELS, colour_palette(CITYSCAPES)), None),
        (indexed(LABELS, [*CITYSCAPES.colours, *[(255, 255, 255)] * 237]), None),
        (indexed(LABELS, np.random.default_rng(1).integers(256, size=768)), None),
        (to_label_ids(LABELS), "label_ids"),
    ],
)
def test_every_form_of_a_mask(tmp_path, stored, encoding):
    assert read(with_masks(tmp_path, stored, encoding=encoding)) == [LABELS.tolist()]


@pytest.mark.parametrize(
    ("stored", "settings", "message"),
    [
        (to_label_ids(LABELS), {}, "label_ids"),
        (LABELS, {"encoding": "label_ids"}, "[255]"),
        (COLOURS, {"encoding": "train_ids"}, "encoding: colours"),
        (IMAGE, {}, "no class's"),
        (0 * IMAGE, {}, "`encoding: train_ids`"),
        (LABELS.astype(np.uint16) + 256, {}, "outside"),
        (np.uint8([[0, 255]]), {"classes": TWO}, "mapping: {0: other, 255: road}"),
        (np.uint8([[0, 1, 2]]), {"mapping": {0: "sky", 1: "road"}}, "values [2]"),
        (indexed([[0, 1, 3]], VOC), {"classes": CAMVID}, "`encoding: train_ids`"),
    ],
)
def test_masks_are_never_read_the_wrong_way(tmp_path, stored, settings, message):
    [problem] = with_masks(tmp_path, stored, **settings).problems
    assert message in problem


def test_a_data_sets_palette_masks_are_all_read_one_way(tmp_path):
    road, sky, car = (CITYSCAPES.colours[index] for index in (0, 10, 13))
    fitting, renumbered = indexed([[0, 1]], [road, (0, 0, 0)]), indexed([[0, 1]], [sky, car])
    assert read(with_masks(tmp_path, fitting, renumbered)) == [[[0, 255]], [[10, 13]]]
    stray = indexed([[0, 1]], [sky, (255, 0, 255)])
    [problem] = with_masks(tmp_path, renumbered, stray).problems
    assert "labels/1.png: has the colour [255, 0, 255]" in problem
    mended = with_masks(tmp_path, renumbered, stray, mapping={"#FF00FF": None})
    assert read(mended) == [[[10, 13]], [[10, 255]]]


def test_a_mapping_sends_ids_and_colours_many_to_one(tmp_path):
    binary = with_masks(
        tmp_path, np.uint8([[0, 255]]), classes=TWO, mapping={0: "other", 255: "road"}
    )
    assert read(binary, TWO) == [[[0, 1]]]
    paint = np.uint8([[(128, 0, 192), CAMVID.colours[3], (9, 9, 9), CAMVID.colours[0]]])
    mapping = {"128,0,192": "road", "[9, 9, 9]": None}
    listing = with_masks(tmp_path, paint, classes=CAMVID, mapping=mapping)
    assert read(listing, CAMVID) == [[[3, 3, 255, 0]]]
    assert "never show building, pole, pavement," in listing.warnings[0]
    assert read(with_masks(tmp_path, np.uint8([[10, 11, 255]]), classes=CAMVID), CAMVID) == [
        [[10, 255, 255]]
    ]


@pytest.mark.parametrize(
    ("photo", "masks"),
    [
        ("a.jpg", {"a_mask.png": LABELS}),
        ("a.png", {"a_L.png": COLOURS}),
        ("a.jpg", {"a.png": LABELS}),
        (
            "a_leftImg8bit.png",
            {
                "a_gtFine_labelIds.png": to_label_ids(LABELS),
                "a_gtFine_color.png": IMAGE,
                "a_gtFine_instanceIds.png": LABELS,
            },
        ),
    ],
)
def test_masks_beside_their_photos(tmp_path, photo, masks):
    for name, pixels in {photo: IMAGE, **masks}.items():
        save(tmp_path / name, pixels)
    assert read(checked(images=tmp_path, labels=tmp_path)) == [LABELS.tolist()]


def test_only_a_source_and_a_test_set_need_every_label(tmp_path):
    with_masks(tmp_path, LABELS, LABELS)
    (tmp_path / "labels/0.png").unlink()
    folders = {"images": tmp_path / "images", "labels": tmp_path / "labels"}
    for key in ("source", "test.t"):
        assert "0.png has no label file" in checked(key=key, **folders).problems[0]
    assert [bool(f.label) for f in checked(key="target", **folders).frames] == [False, True]
    assert read(checked(key="labelled", **folders)) == [LABELS.tolist()]


def test_real_labelme_files_equal_their_masks(reference_data):
    data = reference_data / "data"
    drawn, stored = (
        np.array(read(checked(key="labelled", images=data / "real-fog", labels=labels)))
        for labels in (data / "real-fog-labels/labelme", data / "real-fog-labels/labels")
    )
    assert len(drawn) == 3
    assert np.mean(drawn == stored) > 0.995


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/10k/train/a.jpg", "labels/sem_seg/masks/train/a.png"),
        ("seg/images/train/a.jpg", "seg/labels/train/a_train_id.png"),
    ],
)
def test_bdd100k_with_classes_of_ones_own(tmp_path, image, mask):
    save(tmp_path / image, IMAGE[:1, :4])
    save(tmp_path / mask, np.uint8([[0, 1, 10, 255]]))
    assert read(checked(layout="bdd100k", root=tmp_path)) == [[[0, 1, 10, 255]]]
    own = checked(CAMVID, layout="bdd100k", root=tmp_path, mapping={"sidewalk": "pavement"})
    assert read(own, CAMVID) == [[[3, 4, 0, 255]]]


@pytest.mark.parametrize(("folder", "config"), [("", "config"), ("v2.0/", "config_v2.0")])
def test_mapillary_stands_for_cityscapes_unless_mapped(tmp_path, folder, config):
    names = "animal--bird", "construction--flat--road", "marking--general", "nature--sky"
    entries = [{"name": name, "readable": name, "color": [i, 0, 0]} for i, name in enumerate(names)]
    (tmp_path / f"{config}.json").write_text(json.dumps({"labels": entries}))
    save(tmp_path / "training/images/a.jpg", IMAGE[:1, :4])
    save(tmp_path / f"training/{folder}labels/a.png", indexed([[0, 1, 2, 3]], VOC))
    assert read(checked(layout="mapillary", root=tmp_path)) == [[[255, 0, 0, 10]]]
    mapped = checked(layout="mapillary", root=tmp_path, mapping={"marking--general": None})
    assert read(mapped) == [[[255, 0, 255, 10]]]
