"""Labels, superpixels and correspondences stay aligned through every augmentation."""

import numpy as np
import pytest

from tdodif.config.settings import Augment
from tdodif.data.bonnet import Bonnet
from tdodif.data.images import resize_map
from tdodif.data.manifest import Frame
from tdodif.data.maps import Flow
from tdodif.jobs.inputs import Hidden
from tdodif.models.spec import Spec
from tdodif.parallel import Workers
from tdodif.store import FLOW, LABELS, SUPERPIXELS
from tdodif.training.samples import TargetCrops
from tests.support import save

HEIGHT, WIDTH, SHIFT = 120, 160, (9, -14)


@pytest.fixture
def stores(tmp_path):
    """Frames whose red and green are the row and column of what they show, and whose blue is 0."""
    rows, columns = np.indices((HEIGHT, WIDTH))
    frames = []
    for name, (down, right) in (("far", (0, 0)), ("near", SHIFT)):
        image = np.dstack([rows - down + 20, columns - right + 20, 0 * rows]).astype(np.uint8)
        frames.append(Frame(name, str(save(tmp_path / f"{name}.png", image)), shard="s"))
    frames[0].near = "near"
    blocks = (rows // 20 * 8 + columns // 20).astype(np.uint8)
    vectors = np.broadcast_to(np.float32(SHIFT[::-1]), (HEIGHT, WIDTH, 2))
    for store, record in (
        (LABELS, {"final": blocks, "prediction": blocks}),
        (SUPERPIXELS, blocks.astype(np.uint16)),
        (FLOW, Flow(vectors, np.ones((HEIGHT, WIDTH), np.float32))),
    ):
        store.write(tmp_path / store.kind / "s.h5", frames, [record] * 2, Workers())
    return frames, {name: tmp_path / name for name in ("labels", "superpixels", "flow")}


def far_samples(stores, crop, long_side=None, bonnet=None):
    frames, folders = stores
    spec = Spec(name="", classes=(), colours=(), long_side=long_side)
    augment = Augment(crop=crop, zoom=(0.6, 1.8))
    hidden = Hidden(given=bonnet or Bonnet())
    crops = TargetCrops(frames, spec, augment, hide=hidden.hide, **folders)
    samples = [crops.draw(index, [0]) for index in range(24)]
    with_matches = [sample for sample in samples if sample["valid"].any()]
    assert len(with_matches) == 12, "each epoch has the far frame once"
    return with_matches


def shown(image, points):
    rows, columns = (points * image.shape[1:]).astype(int).T
    return image[:2, rows, columns].T.astype(int) - 20


@pytest.mark.parametrize(
    ("crop", "long_side"), [((64, 80), None), ((160, 200), None), ((64, 80), 120)]
)
def test_everything_follows_the_image(stores, crop, long_side):
    flipped = set()
    for sample in far_samples(stores, crop, long_side):
        image = resize_map(sample["image"].transpose(1, 2, 0), sample["labels"].shape).astype(int)
        inside = image[..., 2] == 0
        row, column = image[..., 0] - 20, image[..., 1] - 20
        clear = inside & (abs(row % 20 - 10) < 8) & (abs(column % 20 - 10) < 8)
        for name in ("labels", "superpixels"):
            np.testing.assert_array_equal(
                sample[name][clear], (row // 20 * 8 + column // 20)[clear]
            )
        assert (sample["labels"][~inside] == 255).all()
        assert (sample["superpixels"][~inside] == -1).all()

        valid = sample["valid"]
        anchors, negatives = (
            shown(sample["image"], sample[k][valid]) for k in ("anchors", "negatives")
        )
        assert abs(anchors - shown(sample["near"], sample["positives"][valid])).max() <= 2
        assert (anchors // 20 != negatives // 20).any(axis=1).mean() > 0.9
        flipped.add(bool(np.diff(column[0][inside[0]]).mean() < 0))
    assert flipped == {False, True}


def test_the_bonnet_is_left_out_of_the_spatial_loss(stores):
    for sample in far_samples(stores, (160, 200), bonnet=Bonnet(rows=(60, 120))):
        assert 0 <= sample["superpixels"].max() < 24
