"""The public data sets, exactly as their downloads unpack."""

from collections.abc import Iterator
from pathlib import Path

from tdodif.annotations import cityscapes_name, read_legend
from tdodif.config.datasets import Dataset
from tdodif.data.legend import Legend, stored_key
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.layouts.walk import Listing, find_files

_TRAIN_IDS = "cityscapes_train_ids"


def _stems(folder: str, suffix: str) -> list[str]:
    """The relative paths below `folder` that end in `suffix`, without it."""
    paths = find_files(folder, {suffix.rpartition(".")[2]})
    if stems := [path.removesuffix(suffix) for path in paths if path.endswith(suffix)]:
        return stems
    raise UserError(f"{Path(folder).resolve()} has no *{suffix} files. Check the download.")


def _city_frames(dataset: Dataset, role: str, images: str, suffix: str) -> Iterator[Frame]:
    root = dataset.root
    for split in dataset.split or ["val" if role == "test" else "train"]:
        for stem in _stems(f"{root}/{images}/{split}", f"{suffix}.png"):
            scene = f"{split}/{stem}"
            yield Frame(
                name=scene + suffix,
                image=f"{root}/{images}/{scene}{suffix}.png",
                sequence=scene.rpartition("/")[0],
                split=split,
                label=f"{root}/gtFine/{scene}_gtFine_labelIds.png" if split != "test" else "",
                encoding="label_ids",
                depth=f"{root}/disparity/{scene}_disparity.png",
                right=f"{root}/rightImg8bit/{scene}_rightImg8bit.png",
                camera=f"{root}/camera/{scene}_camera.json",
            )


def cityscapes(dataset: Dataset, role: str) -> Listing:
    return Listing(list(_city_frames(dataset, role, "leftImg8bit", "_leftImg8bit")))


def foggy_cityscapes(dataset: Dataset, role: str) -> Listing:
    refined = Path(str(dataset.root), "leftImg8bit_foggyDBF").is_dir()
    images = "leftImg8bit_foggyDBF" if refined else "leftImg8bit_foggy"
    suffixes = [f"_leftImg8bit_foggy_beta_{beta:g}" for beta in dataset.beta]
    return Listing([f for suffix in suffixes for f in _city_frames(dataset, role, images, suffix)])


def foggy_zurich(dataset: Dataset, role: str) -> Listing:
    """Only the listed frames: the others include look-alikes of the test frames."""
    root, frames = dataset.root, []
    for split in dataset.split or (["testv2"] if role == "test" else ["light", "medium"]):
        listed = Path(f"{root}/lists_file_names/RGB_{split}_filenames.txt")
        if not listed.is_file():
            raise UserError(f"no file list at {listed.resolve()}. Check `root` and `split`.")
        for line in listed.read_text(encoding="utf-8-sig").split():
            name = line.removeprefix("RGB/").removesuffix(".png")
            label = f"{root}/gt_labelTrainIds/{name}.png" if split.startswith("test") else ""
            clip = name.rpartition("_frame_")[0]  # numbers restart in each clip of a video
            frames.append(Frame(name, f"{root}/{line}", clip, split, label, _TRAIN_IDS))
    return Listing(frames)


def foggy_driving(dataset: Dataset, role: str) -> Listing:
    root, frames = dataset.root, []
    for split in dataset.split or ["test", "test_extra"]:
        truth = "gtFine" if split == "test" else "gtCoarse"
        for stem in _stems(f"{root}/leftImg8bit/{split}", "_leftImg8bit.png"):
            name = f"{split}/{stem}_leftImg8bit"
            label = f"{root}/{truth}/{split}/{stem}_{truth}_labelIds.png"
            image = f"{root}/leftImg8bit/{name}.png"
            frames.append(Frame(name, image, split, split, label, "label_ids"))
    return Listing(frames)


def acdc(dataset: Dataset, role: str) -> Listing:
    root, frames = dataset.root, []
    for condition in dataset.condition:
        for split in dataset.split or ["val" if role == "test" else "train"]:
            for stem in _stems(f"{root}/rgb_anon/{condition}/{split}", "_rgb_anon.png"):
                scene = f"{condition}/{split}/{stem}"
                name, drive = f"{scene}_rgb_anon", scene.rpartition("/")[0]
                label = f"{root}/gt/{scene}_gt_labelTrainIds.png" if split != "test" else ""
                image = f"{root}/rgb_anon/{name}.png"
                frames.append(Frame(name, image, drive, split, label, _TRAIN_IDS))
    return Listing(frames)


def bdd100k(dataset: Dataset, role: str) -> Listing:
    """The semantic segmentation set, as it is published now or as it was under `seg`."""
    root, frames = dataset.root, []
    images, masks, suffix = "images/10k", "labels/sem_seg/masks", ""
    if not Path(f"{root}/{images}").is_dir() and Path(f"{root}/seg").is_dir():
        images, masks, suffix = "seg/images", "seg/labels", "_train_id"
    for split in dataset.split or ["val" if role == "test" else "train"]:
        for name in (f"{split}/{stem}" for stem in _stems(f"{root}/{images}/{split}", ".jpg")):
            label = f"{root}/{masks}/{name}{suffix}.png" if split != "test" else ""
            frames.append(
                Frame(name, f"{root}/{images}/{name}.jpg", split, split, label, _TRAIN_IDS)
            )
    return Listing(frames)


def mapillary(dataset: Dataset, role: str) -> Listing:
    """Mapillary Vistas. Its classes stand for Cityscapes' unless `mapping` says otherwise."""
    root, frames = dataset.root, []
    splits = dataset.split or ["validation" if role == "test" else "training"]
    versions = [v for v in ("v1.2", "v2.0") if any(Path(str(root)).glob(f"*/{v}/labels"))]
    masks, config = (f"{versions[0]}/", f"config_{versions[0]}") if versions else ("", "config")
    for split in splits:
        for stem in _stems(f"{root}/{split}/images", ".jpg"):
            label = f"{root}/{split}/{masks}labels/{stem}.png" if split != "testing" else ""
            image = f"{root}/{split}/images/{stem}.jpg"
            frames.append(Frame(f"{split}/{stem}", image, split, split, label, "train_ids"))
    names = {stored_key(key): name for key, name in read_legend(f"{root}/{config}.json").items()}
    aliases = {stored_key(name): cityscapes_name(name) for name in names.values()}
    return Listing(frames, legend=Legend(names=names, aliases=aliases))


def _stills(root: str | None, images: str, labels: str, encoding: str) -> list[Frame]:
    return [
        Frame(n, f"{root}/{images}/{n}.png", label=f"{root}/{labels}/{n}.png", encoding=encoding)
        for n in _stems(f"{root}/{images}", ".png")
    ]


def gta5(dataset: Dataset, role: str) -> Listing:
    return Listing(_stills(dataset.root, "images", "labels", "label_ids"))


def synthia(dataset: Dataset, role: str) -> Listing:
    """SYNTHIA-RAND-CITYSCAPES."""
    frames = _stills(dataset.root, "RGB", "GT/LABELS", "synthia")
    for frame in frames:
        frame.depth = f"{dataset.root}/Depth/Depth/{frame.name}.png"
    return Listing(frames)
