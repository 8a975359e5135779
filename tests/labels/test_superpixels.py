import numpy as np
import pytest
from PIL import Image
from skimage import measure, segmentation

from tdodif.labels.superpixels import MAX_SUPERPIXELS, slic


def achievable_accuracy(ids, labels):
    """The percentage of labelled pixels that agree with the majority of their superpixel."""
    known = labels != 255
    votes = np.zeros((int(ids.max()) + 1, 255))
    np.add.at(votes, (ids[known], labels[known]), 1)
    return 100 * votes.max(1).sum() / known.sum()


@pytest.mark.parametrize("size", [(1, 1), (1, 90), (90, 1), (2, 3), (37, 53), (200, 310)])
@pytest.mark.parametrize("count", [1, 7, 500, MAX_SUPERPIXELS])
@pytest.mark.parametrize("brightest", [0, 255])
def test_ids_are_connected_regions_numbered_without_gaps(size, count, brightest):
    image = np.random.default_rng(0).integers(0, brightest + 1, (*size, 3), np.uint8)
    ids = slic(image, count)
    assert (ids.shape, ids.dtype) == (size, np.uint16)
    regions = measure.label(ids, background=-1, connectivity=1).max()
    assert regions == len(np.unique(ids)) == ids.max() + 1
    assert 0.6 <= regions / min(count, ids.size) <= 1.4
    assert np.array_equal(ids, slic(image, count))


def test_borders_follow_an_edge_that_is_off_the_grid():
    y, x = np.indices((120, 160))
    disc = np.hypot(y - 57, x - 83) < 41
    image = np.where(disc[..., None], (200, 40, 40), (40, 90, 200)).astype(np.uint8)
    assert achievable_accuracy(slic(image, 50), disc.astype(int)) > 99.5


@pytest.mark.parametrize("count", [0, MAX_SUPERPIXELS + 1])
def test_an_impossible_count_is_refused(count):
    with pytest.raises(ValueError, match="count"):
        slic(np.zeros((4, 4, 3), np.uint8), count)


@pytest.mark.parametrize("subset", ["day", "fog/train", "dusk/train"])
def test_as_accurate_as_scikit_image_with_as_many_segments(reference_data, subset):
    folder = reference_data / "data/camvid" / subset
    paths = sorted((folder / "images").rglob("*.jpg"))
    gains = []
    for path in paths[:: len(paths) // 6]:
        image = np.array(Image.open(path))
        labels = np.array(Image.open(folder / "labels" / path.parent.name / f"{path.stem}.png"))
        theirs = segmentation.slic(image, 500, sigma=1)
        ours = slic(image, int(theirs.max()))
        gains.append(achievable_accuracy(ours, labels) - achievable_accuracy(theirs, labels))
    assert np.mean(gains) > -0.5
