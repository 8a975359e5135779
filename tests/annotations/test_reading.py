import base64
import io
import json
import os

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as masks

from tdodif.annotations import (
    BACKGROUND,
    brush,
    cityscapes_name,
    images_in,
    read_legend,
    read_regions,
)
from tdodif.annotations.mapillary import TO_CITYSCAPES
from tdodif.data.classes import CITYSCAPES
from tdodif.errors import UserError

SIZE = (20, 40)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="export.json"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8-sig")
        return str(tmp_path / name)

    return save


def drawn(path, image="a.jpg"):
    ids, names = read_regions(path, image, SIZE)
    assert (names[0], ids.shape) == (BACKGROUND, SIZE)
    return np.array(names)[ids]


def box(top, bottom, left, right):
    mask = np.zeros(SIZE, bool)
    mask[top:bottom, left:right] = True
    return mask


def coco(*annotations):
    return {
        "images": [
            {"id": 1, "file_name": "a.jpg", "height": 20, "width": 40},
            {"id": 2, "file_name": "untouched.jpg", "height": 20, "width": 40},
        ],
        "categories": [{"id": 3, "name": "road"}, {"id": 7, "name": "car"}],
        "annotations": [{"image_id": 1, "category_id": 7} | fields for fields in annotations],
    }


def labelme(*shapes):
    keys = ("label", "shape_type", "points", "mask")
    return {
        "imagePath": "a.jpg",
        "imageHeight": 20,
        "imageWidth": 40,
        "shapes": [dict(zip(keys, shape, strict=False)) for shape in shapes],
    }


def annotation(*values, **fields):
    results = [{"original_height": 20, "original_width": 40, "value": value} for value in values]
    return {"result": results, **fields}


def task(*annotations, image="a.jpg"):
    return {"data": {"image": image}, "annotations": list(annotations)}


CAR_POLYGON = [[4, 2, 10, 2, 10, 6, 4, 6]]
CAR_RECTANGLE = {"x": 10, "y": 10, "width": 15, "height": 20, "rectanglelabels": ["car"]}
CAR = box(2, 6, 4, 10)


@pytest.mark.parametrize(
    "segmentation",
    [
        [*CAR_POLYGON, [0, 0, 9, 9]],
        {"size": SIZE, "counts": [82, *[4, 16] * 5, 4, 614]},
        {"size": SIZE, "counts": masks.encode(np.asfortranarray(CAR))["counts"].decode()},
    ],
)
def test_coco_has_three_encodings(saved, segmentation):
    path = saved(coco({"segmentation": segmentation}))
    assert images_in(path) == ["a.jpg"]
    assert np.array_equal(drawn(path) == "car", CAR)


@pytest.mark.parametrize(("z_order", "car_pixels"), [(0, 24), (1, 0)])
def test_smaller_coco_regions_lie_on_top_within_a_layer(saved, z_order, car_pixels):
    road = {
        "category_id": 3,
        "segmentation": [[0, 0, 40, 0, 40, 20, 0, 20]],
        "attributes": {"z_order": z_order},
    }
    names = drawn(saved(coco({"segmentation": CAR_POLYGON}, road)))
    assert ((names == "car").sum(), (names == "road").sum()) == (car_pixels, 800 - car_pixels)


def test_labelme_paints_in_order(saved):
    file = io.BytesIO()
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(file, "PNG")
    document = labelme(
        ("road", "polygon", [[0, 10], [39, 10], [39, 19], [0, 19]]),
        ("car", "rectangle", [[9, 12], [4, 8]]),
        ("sign", "circle", [[20, 4], [20, 7]]),
        ("pole", "mask", [[38, 0], [40, 2]], base64.b64encode(file.getvalue()).decode()),
        ("_background_", "rectangle", [[30, 15], [31, 16]]),
        ("slip", "polygon", [[0, 0], [5, 5]]),
    )
    names = drawn(saved(document))
    assert np.array_equal(names == "car", box(8, 13, 4, 10))
    assert np.array_equal(
        names == "road", box(10, 20, 0, 40) & ~box(8, 13, 4, 10) & ~box(15, 17, 30, 32)
    )
    assert (names == "sign").sum() == 37
    assert np.argwhere(names == "pole").tolist() == [[0, 38], [1, 39]]
    assert "slip" not in names


def test_labelme_lines_and_points_have_a_width(saved):
    names = drawn(saved(labelme(("a", "line", [[0, 9], [9, 9]]), ("b", "point", [[30, 9]]))))
    assert ((names == "a").sum(), (names == "b").sum()) == (100, 97)


def test_labelme_paths_get_forward_slashes(saved):
    document = labelme(("car", "point", [[1, 1]])) | {"imagePath": "..\\images\\a.jpg"}
    assert images_in(saved(document)) == ["../images/a.jpg"]


def test_many_names_get_wider_ids(saved):
    path = saved(labelme(*((f"n{number}", "point", [[1, 1]]) for number in range(256))))
    ids, names = read_regions(path, "a.jpg", SIZE)
    assert (ids.dtype, names[ids[1, 1]]) == (np.uint16, "n255")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (CAR_RECTANGLE, CAR),
        (CAR_RECTANGLE | {"rotation": 90}, box(2, 8, 0, 4)),
        ({"points": [[10, 10], [25, 10], [25, 30], [10, 30]], "polygonlabels": ["car"]}, CAR),
        ({"format": "rle", "rle": brush.encode(CAR), "labels": ["car"]}, CAR),
    ],
)
def test_label_studio_shapes(saved, value, expected):
    path = saved([task(annotation(value, {"choices": ["foggy"]}))])
    assert np.array_equal(drawn(path) == "car", expected)


def test_label_studio_ellipses_turn_about_their_centre(saved):
    ellipse = {"x": 50, "y": 50, "radiusX": 20, "radiusY": 20, "rotation": 90}
    rows, columns = np.nonzero(
        drawn(saved([task(annotation(ellipse | {"ellipselabels": ["car"]}))])) == "car"
    )
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (2, 17, 16, 23)
    assert len(rows) == pytest.approx(np.pi * 8 * 4, rel=0.05)


def test_brush_masks_agree_with_label_studio():
    # label_studio_sdk.converter.brush.mask2rle made these bytes from the alphas 0, 255, 255, 40.
    packed = [0, 0, 0, 16, 57, 27, 252, 96, 19, 255, 198, 80]
    assert brush.decode(packed, (2, 2)).tolist() == [[False, True], [True, False]]


def test_brush_runs_may_be_longer_than_their_field():
    mask = np.zeros((200, 300), bool)
    mask[100:, 7] = mask[150:] = True
    assert np.array_equal(brush.decode(brush.encode(mask), mask.shape), mask)


def test_the_latest_label_studio_annotation_counts(saved):
    def named(name, day, **fields):
        value = CAR_RECTANGLE | {"rectanglelabels": [name]}
        return annotation(value, updated_at=f"2025-03-0{day}T10:00:00Z", **fields)

    path = saved(
        [
            task(named("car", 2), named("bus", 1), named("truck", 3, was_cancelled=True)),
            task(named("car", 1, was_cancelled=True), image="skipped.jpg"),
            task(annotation(), image="empty.jpg"),
            task(image="prefilled.jpg") | {"predictions": [named("car", 1)]},
        ]
    )
    assert images_in(path) == ["a.jpg"]
    assert set(drawn(path).flat) == {BACKGROUND, "car"}


def test_label_studio_json_min(saved):
    rows = [
        {"id": 1, "annotation_id": 4, "frame": "a.jpg", "tag": [CAR_RECTANGLE]},
        {"id": 2, "image": "untouched.jpg"},
    ]
    path = saved(rows)
    assert images_in(path) == ["a.jpg"]
    assert np.array_equal(drawn(path) == "car", CAR)


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("/data/upload/3/1a2b3c4d-20240101-a.jpg", "20240101-a.jpg"),
        ("http://localhost:8080/data/upload/3/1a2b3c4d-n%C3%A9.jpg", "né.jpg"),
        ("/data/local-files/?d=drive%201%5Ca.jpg", "drive 1/a.jpg"),
        ("s3://bucket/drive/a.jpg?signature=1", "drive/a.jpg"),
    ],
)
def test_label_studio_names_are_the_users_own(saved, reference, name):
    assert images_in(saved([task(annotation(CAR_RECTANGLE), image=reference)])) == [name]


@pytest.mark.parametrize("document", [{}, [], 3, [1], {"labels": []}, [{"name": "road"}]])
def test_other_json_is_no_export(saved, document):
    assert images_in(saved(document)) is None


def test_a_file_is_parsed_again_only_once_it_changes(saved):
    path = saved(labelme(("car", "point", [[1, 1]])))
    assert drawn(path)[1, 1] == "car"
    first = os.stat(path).st_mtime_ns  # noqa: PTH116
    saved(labelme(("bus", "point", [[1, 1]])))
    os.utime(path, ns=(first, first))
    assert drawn(path)[1, 1] == "car"
    os.utime(path, ns=(first, first + 10**9))
    assert drawn(path)[1, 1] == "bus"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"shapes": [', "is no valid JSON"),
        (coco(), "has no annotations of a.jpg"),
        (coco({"bbox": [1, 1, 5, 5], "segmentation": []}), "'car' that is only a box"),
        (coco({"segmentation": {"size": SIZE, "counts": [5, 5]}}), "do not add up"),
        (coco({"segmentation": CAR_POLYGON, "category_id": 9}), "category 9 is not listed"),
        (labelme(("car", "star", [[1, 1]])), "unknown shape 'star'"),
        (labelme(("car", "polygon")), "'points' is missing"),
        ([task(annotation({"rle": brush.encode(CAR)[:-9], "labels": ["car"]}))], "cut short"),
        ([task(annotation({"vertices": [], "vectorlabels": ["car"]}))], "is no brush mask"),
    ],
)
def test_unusable_files_are_explained(saved, content, message):
    path = saved(content)
    with pytest.raises(UserError, match=message) as error:
        drawn(path)
    assert str(error.value).startswith(f"{path}: ")


@pytest.mark.parametrize(
    "document",
    [
        coco({"segmentation": CAR_POLYGON}),
        labelme(("car", "point", [[1, 1]])),
        [task(annotation(CAR_RECTANGLE))],
    ],
)
def test_another_size_is_refused(saved, document):
    with pytest.raises(UserError, match="labelled at 40x20 pixels, but the image has 20x40"):
        read_regions(saved(document), "a.jpg", (40, 20))


def test_cvat_legend(saved):
    text = "# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\n\r\n#1: a, b:1 , 2,3::\r\n"
    assert read_legend(saved(text, "labelmap.txt")) == {
        0: "background",
        (0, 0, 0): "background",
        1: "#1: a, b",
        (1, 2, 3): "#1: a, b",
    }


@pytest.mark.parametrize(
    "text",
    [
        "Pixel Value, Class\n0, background\n1, car, parked",
        "Pixel Value; Class;\r\n0; background;\r\n1; car, parked;\r\n;;\r\n",
        '"Class","Pixel Value","Note"\n"background","0","none"\n"car, parked","1",""',
    ],
)
def test_roboflow_legend(saved, text):
    assert read_legend(saved(text, "_classes.csv")) == {0: "background", 1: "car, parked"}


def test_mapillary_legend(saved):
    labels = [{"name": "animal--bird", "readable": "Bird", "color": [165, 42, 42]}]
    assert read_legend(saved({"labels": labels})) == {
        0: "animal--bird",
        (165, 42, 42): "animal--bird",
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("_classes.csv", "filename, cat, dog\na.jpg, 0, 1", "lists no classes"),
        ("labelmap.txt", "car:1,2,3::\nbus:1,2,3::", "'car' and 'bus' have the same colour"),
        ("labelmap.txt", "car:1,2,3::\nbus:4,5\nvan:7,8,9::", "has the line 'bus:4,5'"),
        ("_classes.csv", "Pixel Value, Class\n0, car\n, bus", "needs a whole number"),
        ("config.json", "{}", "'labels' is missing"),
    ],
)
def test_unusable_legends_are_explained(saved, name, text, message):
    with pytest.raises(UserError, match=message):
        read_legend(saved(text, name))


def test_mapillary_classes_count_as_cityscapes_classes():
    assert set(TO_CITYSCAPES.values()) == set(CITYSCAPES.names)
    expected = {
        "construction--flat--road": "road",
        "marking--discrete--arrow--left": "road",
        "human--person--individual": "person",
        "object--traffic-light--cyclists": "traffic light",
        "construction--barrier--curb": "sidewalk",
        "marking--discrete--crosswalk-zebra": None,
        "object--vehicle--caravan": None,
        "object--traffic-sign--back": None,
        "road": None,
    }
    assert {name: cityscapes_name(name) for name in expected} == expected
