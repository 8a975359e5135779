"""Masks between key frames, on a film whose true labels stand in for the network."""

from itertools import count, islice

import cv2
import numpy as np
import pytest

from tdodif.data.maps import Logits
from tdodif.deploy.in_between import by_key_frames, key_stride
from tdodif.labels.prediction import likeliest_classes
from tdodif.parallel import Workers

HEIGHT, WIDTH = 240, 360


def paper(seed, height, width):
    noise = np.random.default_rng(seed).uniform(0, 255, (height // 6, width // 6, 3))
    return cv2.resize(noise, (width, height)).astype(np.uint8)


class Film:
    """A striped wall passes at 4 pixels a frame, and a box crosses it at 2 the other way."""

    def __init__(self, length, contrast=1.0):
        self.images, self.labels, self.asked = [], [], []
        wall, box = paper(0, HEIGHT, 2 * WIDTH), paper(1, 60, 60)
        for time in range(length):
            columns = np.arange(WIDTH) + 4 * time
            image, labels = wall[:, columns], np.tile(columns // 24 % 2, (HEIGHT, 1))
            place = np.s_[90:150, 100 + 2 * time : 160 + 2 * time]
            image[place], labels[place] = box, 2
            self.images.append((180 + contrast * (image - 180.0)).astype(np.uint8, order="C"))
            self.labels.append(labels)

    def predict(self, images, workers):
        for image in images:
            [index] = (i for i, own in enumerate(self.images) if own is image)
            self.asked.append(index)
            certain = np.eye(3, dtype=np.float32)[self.labels[index]]
            halved = cv2.resize(certain, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            yield Logits(np.ascontiguousarray(halved.transpose(2, 0, 1)), image.shape[:2])

    def masks(self, threads=1):
        found = by_key_frames(self.predict, 3, self.images, Workers(threads))
        return [likeliest_classes(*logits) for logits in found]


@pytest.mark.parametrize("contrast", [1, 0.15])
def test_masks_follow_the_motion_even_in_fog(contrast):
    film = Film(7, contrast)
    masks = film.masks()
    assert film.asked == [0, 3, 6]
    for index in (1, 2, 4, 5):
        assert np.mean(masks[index] == film.labels[index]) > 0.98
        assert np.mean(masks[3 * round(index / 3)] == film.labels[index]) < 0.86, "a mere copy"


@pytest.mark.parametrize(
    ("length", "keys"), [(0, []), (1, [0]), (2, [0, 1]), (4, [0, 3]), (9, [0, 3, 6, 8])]
)
def test_every_frame_gets_the_same_mask_on_any_number_of_threads(length, keys):
    film = Film(length)
    alone = film.masks()
    assert (len(alone), film.asked) == (length, keys)
    np.testing.assert_equal(film.masks(threads=3), alone)


def wiped(image):
    image[:, 150:190] = 20
    return image


@pytest.mark.parametrize(
    "change",
    [
        wiped,
        lambda image: paper(2, HEIGHT, WIDTH),
        lambda image: cv2.add(image, (90, 0, 0, 0)),
        lambda image: image[:200].copy(),
    ],
    ids=["a wiper", "another scene", "a red flash", "another size"],
)
def test_a_frame_that_its_key_frames_do_not_explain_is_predicted(change):
    film = Film(7)
    film.images[4] = change(film.images[4])
    film.masks()
    assert sorted(film.asked) == [0, 3, 4, 6]


def test_nothing_is_carried_across_a_cut():
    film = Film(4)
    for index in (2, 3):
        film.images[index] = paper(2, HEIGHT, WIDTH)
        film.labels[index] = np.full((HEIGHT, WIDTH), 2)
    masks = film.masks()
    assert np.mean(masks[1] == film.labels[1]) > 0.95
    np.testing.assert_array_equal(masks[2], 2)


@pytest.mark.parametrize("size", [(1, 1), (9, 700), (700, 9)])
def test_an_endless_video_of_any_shape_is_read_only_a_little_ahead(size):
    numbers = count()

    def predict(images, workers):
        return (Logits(np.ones((2, 1, 1), np.float32), size) for _ in images)

    images = (np.zeros((*size, 3), np.uint8) for _ in numbers)
    for logits in islice(by_key_frames(predict, 3, images, Workers(2)), 20):
        np.testing.assert_allclose(logits.values, 1, rtol=1e-6)
    assert next(numbers) < 30


def test_slow_videos_have_only_key_frames():
    rates = 0.5, 10, 15000 / 1001, 20, 24000 / 1001, 30, 120
    assert list(map(key_stride, rates)) == [1, 1, 2, 2, 3, 3, 3]
