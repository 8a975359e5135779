import numpy as np
import torch
from torch.nn import functional as F

from tdodif.data.images import resize_image
from tdodif.models.ensemble import mean_logits
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tests.networks import tiny_segmenter
from tests.support import view

IMAGES = [view(1, index).image for index in range(5)]


def test_one_zoom_is_the_plain_prediction():
    model = tiny_segmenter()
    np.testing.assert_equal(
        list(mean_logits(model, IMAGES, Workers(), [1])),
        list(predict_logits(model, IMAGES, Workers())),
    )


def test_zooms_are_averaged_and_every_second_is_mirrored():
    model = tiny_segmenter()

    def look(image, size):
        [logits] = predict_logits(model, [resize_image(image, size)], Workers())
        return F.interpolate(torch.tensor(logits.values)[None], (24, 32), mode="bilinear")[0]

    results = mean_logits(model, iter(IMAGES), Workers(3), [1, 1.5, 0.5])
    for image, logits in zip(IMAGES, results, strict=True):
        mirrored = look(image[:, ::-1].copy(), (144, 192)).flip(2)
        expected = (look(image, (96, 128)) + mirrored + look(image, (48, 64))) / 3
        assert logits.size == (96, 128)
        np.testing.assert_allclose(logits.values, expected, atol=1e-5)
