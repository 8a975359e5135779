"""Small trees with the public data sets' real file names."""

import json
import zlib

import cv2
import numpy as np

from tdodif.data.label_files import to_label_ids
from tests.support import save, view

# The street's classes as Cityscapes train ids.
TRAIN_IDS = np.uint8([10, 2, 5, 0, 1, 8, 7, 13])


def _scene(root, name, index, fog=0.0):
    """Write a street frame that no other name gets, and return its train ids."""
    frame = view(0, index % 12, fog)
    image = frame.image.copy()
    image[0, :4, 0] = list(zlib.crc32(name.encode()).to_bytes(4))
    save(root / name, image, compress_level=1)
    return TRAIN_IDS[frame.labels]


def listed(lists, name):
    return (lists / name).read_text().split()


def foggy_zurich(root, lists, count=None):
    """With a `count`, that many consecutive frames of one clip; else empty files of all of them."""
    splits = {
        s: listed(lists, f"foggy_zurich/RGB_{s}_filenames.txt")
        for s in ("light", "medium", "testv2")
    }
    if count:
        ordered = sorted(splits["light"] + splits["medium"])
        light = set(splits["light"])
        turn = next(
            i
            for i in range(count, len(ordered))
            if ordered[i - 1] in light and ordered[i] not in light
        )
        kept = ordered[turn - count // 2 : turn + count // 2]
        splits = {s: [n for n in names if n in kept] or names[:2] for s, names in splits.items()}
    (root / "lists_file_names").mkdir(parents=True)
    for split, names in splits.items():
        (root / f"lists_file_names/RGB_{split}_filenames.txt").write_bytes(
            "\r\n".join(names).encode()
        )
        for name in names:
            label = root / name.replace("RGB/", "gt_labelTrainIds/")
            if count:
                labels = _scene(root, name, int(name[-10:-4]), 0.02)
                if split == "testv2":
                    save(label, labels)
            else:
                for path in (root / name, label):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch()


def foggy_driving(root, lists, count):
    images = listed(lists, "foggy_driving/leftImg8bit_testall_filenames.txt")
    labels = listed(lists, "foggy_driving/gt_testall_filenames.txt")
    for index in np.linspace(0, len(images) - 1, count).astype(int):
        save(root / labels[index], to_label_ids(_scene(root, images[index], index, 0.02)))


def acdc(root, lists, count):
    for split in ("train", "val", "test"):
        for index, name in enumerate(listed(lists, f"acdc/rgb_anon_fog_{split}.txt")[:count]):
            labels = _scene(root, name, index, 0.02)
            if split != "test":
                label = name.replace("_rgb_anon", "_gt_labelTrainIds").replace("rgb_anon/", "gt/")
                save(root / label, labels)


def cityscapes(root, count=2):
    for split, city in (("train", "aachen"), ("val", "lindau")):
        for index in range(count):
            scene = f"{split}/{city}/{city}_{index:06d}_000019"
            labels = _scene(root, f"leftImg8bit/{scene}_leftImg8bit.png", index)
            save(root / f"gtFine/{scene}_gtFine_labelIds.png", to_label_ids(labels))
            save(root / f"gtFine/{scene}_gtFine_color.png", view(0, index).image)
            for beta in (0.005, 0.01, 0.02):
                _scene(root, f"leftImg8bit_foggy/{scene}_leftImg8bit_foggy_beta_{beta}.png", index)
            disparity = 1 + 256 * 0.2 * 100 / view(0, index).depth
            save(root / f"disparity/{scene}_disparity.png", disparity.astype(np.uint16))
            camera = root / f"camera/{scene}_camera.json"
            camera.parent.mkdir(parents=True, exist_ok=True)
            intrinsic = {"fx": 100, "fy": 100, "u0": 64, "v0": 48}
            camera.write_text(json.dumps({"intrinsic": intrinsic, "extrinsic": {"baseline": 0.2}}))


def gta5(root, count=2):
    for index in range(count):
        name = f"{index + 1:05d}.png"
        save(root / "labels" / name, to_label_ids(_scene(root, f"images/{name}", index)))
        save(root / "disparity" / name, (60000 / (1 + view(0, index).depth)).astype(np.uint16))


def synthia(root):
    _scene(root, "RGB/0000000.png", 0)
    own_ids = np.uint16([1, 2, 7, 3, 4, 6, 9, 8])[view(0, 0).labels]
    (root / "GT/LABELS").mkdir(parents=True)
    cv2.imwrite(
        str(root / "GT/LABELS/0000000.png"), np.dstack([0 * own_ids, 900 + own_ids, own_ids])
    )
