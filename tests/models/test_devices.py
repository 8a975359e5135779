"""Prediction and flow on stand-ins for GPUs, which compute on the CPU."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from tdodif.data.maps import Flow
from tdodif.errors import UserError
from tdodif.flow.batching import match_pairs
from tdodif.labels.prediction import decode, likeliest_classes
from tdodif.models import inference
from tdodif.models.device import half_type
from tdodif.models.inference import predict_logits
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import Workers
from tests.networks import tiny_segmenter

REFERENCE = tiny_segmenter().eval()


class StayOnTheCpu(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        options = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        moves = func is torch.Tensor.to and isinstance(args[-1], torch.device)
        return args[0] if moves else func(*args, **options)


@pytest.fixture
def card(monkeypatch):
    """A second card, which has room for `pixels` at once and notes what it is asked."""
    card = SimpleNamespace(device="cuda:1", pixels=2**30, passes=[], waited_for=[])

    def admit(_, inputs):
        count, _, height, width = inputs[0].shape
        card.passes.append((count, height, width))
        if count * height * width > card.pixels:
            raise torch.OutOfMemoryError

    def stream(device="cuda:0"):
        event = SimpleNamespace(synchronize=lambda: card.waited_for.append(str(device)))
        return SimpleNamespace(record_event=lambda: event)

    card.model = tiny_segmenter().eval()
    card.model.register_forward_pre_hook(admit)
    monkeypatch.setattr(Segmenter, "device", property(lambda _: torch.device(card.device)))
    monkeypatch.setattr(torch.cuda, "current_stream", stream)
    monkeypatch.setattr(inference, "mixed_precision", lambda _: torch.no_grad())
    with StayOnTheCpu():
        yield card


def noise(count, size=(64, 96)):
    return list(np.random.default_rng(0).integers(0, 256, (count, *size, 3), np.uint8))


def predicted(model, images, **options):
    return np.stack([each.values for each in predict_logits(model, images, Workers(), **options)])


@torch.no_grad()
def exact(images):
    return REFERENCE(torch.tensor(np.stack(images)).permute(0, 3, 1, 2)).logits


@pytest.mark.parametrize(
    ("count", "size", "batches"),
    [(1, (64, 96), [1]), (19, (64, 96), [16, 3]), (2, (1080, 1920), [1, 1])],
)
def test_batches_are_never_padded_and_wait_for_their_own_card(card, count, size, batches):
    images = noise(count, size)
    np.testing.assert_allclose(predicted(card.model, images), exact(images), atol=1e-4)
    assert card.passes == [(each, *size) for each in batches]
    assert card.waited_for == ["cuda:1"] * len(batches)


def test_a_batch_that_does_not_fit_is_halved_for_good(card):
    card.pixels, images = 5 * 64 * 96, noise(22)
    np.testing.assert_allclose(predicted(card.model, images), exact(images), atol=1e-4)
    assert [count for count, *_ in card.passes] == [16, 8, 4, 4, 4, 4, 4, 2]


def test_a_frame_that_does_not_fit_is_tiled_with_one_warning(card, caplog):
    images = noise(3, (600, 800))
    expected = predicted(card.model, images, tile=320)
    card.pixels = 400 * 400
    np.testing.assert_array_equal(predicted(card.model, images), expected)
    assert caplog.text.count("800x600, so such frames are predicted in tiles of 320") == 1


def test_a_card_with_room_for_no_tile_gives_up(card):
    card.pixels = 100 * 100
    with pytest.raises(torch.OutOfMemoryError):
        predicted(card.model, noise(1, (600, 800)))


def test_other_accelerators_get_float32_and_no_call_to_cuda(card):
    card.device, images = "mps", noise(2)
    np.testing.assert_allclose(predicted(card.model, images), exact(images), atol=1e-4)
    assert card.waited_for == []
    assert half_type(torch.device("mps")) is None


def test_each_card_gets_the_16_bit_type_that_it_has(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda d: [(8, 6), (7, 5)][d.index])
    assert [half_type(torch.device("cuda", i)) for i in (0, 1)] == [torch.bfloat16, torch.float16]


@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_a_frame_that_overflows_float16_is_redone_in_float32(card, monkeypatch, device):
    def overflow(_, inputs, output):
        if torch.is_autocast_enabled("cpu"):
            output.logits[inputs[0][:, 0, 0, 0] == 0, 2, 3, 4] = torch.nan

    monkeypatch.setattr(inference, "mixed_precision", lambda _: torch.autocast("cpu", torch.half))
    card.device, images = device, noise(3)
    images[1][0, 0] = 0
    card.model.register_forward_hook(overflow)
    errors = np.abs(predicted(card.model, images) - exact(images).numpy()).max(axis=(1, 2, 3))
    assert errors[1] < 1e-5 < min(errors[0], errors[2]) < 0.01


def test_a_model_that_gives_nan_in_float32_too_is_refused():
    model = tiny_segmenter()
    model.network.model.classifier.bias.data[1] = torch.nan
    with pytest.raises(UserError, match="NaN or infinite, even in float32"):
        predicted(model, noise(1))


def test_flow_halves_a_batch_that_does_not_fit(card):
    batches = []

    def match(far, near, size):
        batches.append(len(far[0]))
        if batches[-1] > 5:
            raise torch.OutOfMemoryError
        return [Flow(pair, None) for pair in torch.stack([far[0], near[0]], 1).tolist()]

    network = SimpleNamespace(encode=lambda frames: (frames[:, 0, 0, 0],), match=match)
    frames = (np.full((4, 6, 3), level, np.uint8) for level in range(23))
    flows = match_pairs(network, torch.device("cuda"), pairwise(frames))
    assert [flow.vectors for flow in flows] == [[level, level + 1] for level in range(22)]
    assert batches == [16, 8, 4, 4, 4, 4, 4, 2]


@pytest.mark.parametrize("size", [(1080, 1920), (75, 101), (19, 26), (7, 9), (1, 1), (10, 300)])
@pytest.mark.parametrize("ties", [False, True])
def test_classes_alone_equal_those_that_are_scored(size, ties):
    logits = np.random.default_rng(0).normal(size=(11, 19, 26)).astype(np.float32)
    logits = logits.round() if ties else logits
    np.testing.assert_array_equal(likeliest_classes(logits, size), decode(logits, size).classes)
