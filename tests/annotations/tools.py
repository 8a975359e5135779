"""What each labelling tool exports if a person imports a to_label folder and changes nothing.

Each function returns the path of the images and the path of the labels.
"""

import hashlib
import json
import shutil
import zipfile

import numpy as np
from PIL import Image
from pycocotools import mask as masks


def through_cvat(to_label, destination):
    """The unpacked "Segmentation mask 1.1", exported without images."""
    with zipfile.ZipFile(to_label / "cvat.zip") as archive:
        archive.extractall(destination)
    (destination / "dataset_meta.json").unlink(missing_ok=True)
    colours = {label["name"]: label["color"] for label in _cvat_labels(to_label)}
    lines = ["# label:color_rgb:parts:actions"]
    for name, colour in ({"background": "#000000"} | dict(sorted(colours.items()))).items():
        lines.append(f"{name}:{','.join(map(str, bytes.fromhex(colour[1:])))}::")
    (destination / "labelmap.txt").write_text("\n".join([*lines, ""]), encoding="utf-8")
    return to_label / "images", destination


def through_coco(to_label, destination):
    """CVAT's "COCO 1.0" with images, which holds masks as uncompressed run lengths."""
    shutil.copytree(to_label / "images", destination / "images" / "default")
    categories = [
        {"id": number, "name": label["name"], "supercategory": ""}
        for number, label in enumerate(_cvat_labels(to_label), 1)
    ]
    images, annotations = [], []
    for number, (image, ids) in enumerate(_prefilled(to_label), 1):
        height, width = ids.shape
        images.append({"id": number, "file_name": image.name, "height": height, "width": width})
        for class_id in np.unique(ids[ids != 255]).tolist():
            mask = ids == class_id
            changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
            counts = np.diff(changes, prepend=0, append=mask.size).tolist()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": class_id + 1,
                    "segmentation": {"counts": counts, "size": [height, width]},
                    "area": int(mask.sum()),
                    "bbox": masks.toBbox(masks.encode(np.asfortranarray(mask))).tolist(),
                    "iscrowd": 1,
                    "attributes": {"occluded": False},
                }
            )
    path = destination / "annotations" / "instances_default.json"
    path.parent.mkdir()
    document = {"categories": categories, "images": images, "annotations": annotations}
    path.write_text(json.dumps(document))
    return destination / "images" / "default", path


def through_label_studio(to_label, destination):
    """The JSON export, after each prediction was submitted as an annotation."""
    tasks = json.loads((to_label / "label-studio.json").read_text())
    for number, task in enumerate(tasks, 1):
        annotation = {
            "id": number,
            "result": task["predictions"][0]["result"],
            "was_cancelled": False,
            "created_at": "2025-03-01T10:00:00.000000Z",
            "updated_at": "2025-03-01T10:00:00.000000Z",
        }
        task.update(id=number, annotations=[annotation], predictions=[number], drafts=[])
    destination.mkdir(parents=True, exist_ok=True)
    path = destination / "project-1-at-2025-03-01-10-00-1a2b3c4d.json"
    path.write_text(json.dumps(tasks))
    return to_label / "images", path


def through_labelme(to_label, destination):
    """Labelme saves in place, so this is a copy of both folders."""
    for name in ("images", "labelme"):
        shutil.copytree(to_label / name, destination / name)
    return destination / "images", destination / "labelme"


def through_roboflow(to_label, destination):
    """The train folder of "Semantic Segmentation Masks", which numbers the classes its own way."""
    folder = destination / "train"
    folder.mkdir(parents=True)
    names = [label["name"] for label in _cvat_labels(to_label)]
    exported = ["background", *sorted(set(names) - {"background"})]
    rows = ["Pixel Value, Class", *(f"{value}, {name}" for value, name in enumerate(exported))]
    (folder / "_classes.csv").write_text("\n".join(rows), encoding="utf-8")
    values = np.zeros(256, np.uint8)
    values[: len(names)] = [exported.index(name) for name in names]
    for image, ids in _prefilled(to_label):
        digest = hashlib.sha256(image.read_bytes()).hexdigest()[:32]
        stem = f"{image.stem}_{image.suffix[1:]}.rf.{digest}"
        with Image.open(image) as pixels:
            pixels.convert("RGB").save(folder / f"{stem}.jpg", quality=95)
        Image.fromarray(values[ids]).save(folder / f"{stem}_mask.png")
    return folder, folder


def _cvat_labels(to_label):
    return json.loads((to_label / "cvat-labels.json").read_text())


def _prefilled(to_label):
    for image in sorted((to_label / "images").iterdir()):
        with Image.open(to_label / "labels" / f"{image.stem}.png") as ids:
            yield image, np.array(ids)
