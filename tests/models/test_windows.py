import json
from itertools import pairwise

import numpy as np
import pytest
import safetensors.torch
import torch

from tdodif.config.model import Model
from tdodif.data.classes import CAMVID
from tdodif.models.initial import initial_model
from tdodif.models.model_file import load_model, save_model
from tdodif.models.windows import Windows

PATCH = 16  # test_vit's


def transformer():
    torch.manual_seed(0)
    settings = Model(name="timm/test_vit", pretrained=False, freeze_encoder=True)
    return initial_model(settings, CAMVID).eval()


def noise(rows, columns):
    return 255 * torch.rand(2, 3, PATCH * rows, PATCH * columns)


@pytest.mark.parametrize("seed", range(20))
def test_windows_of_any_size_blend_back_into_what_they_were_cut_from(seed):
    grid, size = np.random.default_rng(seed).integers(1, 40, (2, 2)).tolist()
    values = torch.rand(2, 3, *grid)
    windows = Windows(grid, size)
    parts = windows.cut(values)
    assert {part.shape[-2:] for part in parts} == {tuple(np.minimum(grid, size))}
    torch.testing.assert_close(windows.blend(parts), values)


@pytest.mark.parametrize(
    ("grid", "size", "count"),
    [
        ((20, 30), (20, 30), 1),
        ((24, 32), (24, 32), 1),
        ((24, 40), (24, 40), 1),
        ((24, 41), (24, 29), 2),
        ((36, 48), (36, 26), 2),
        ((49, 65), (27, 35), 4),
    ],
)
def test_windows_change_their_shape_to_be_few(grid, size, count):
    parts = Windows.fewest(grid, (24, 32)).cut(torch.zeros(grid))
    assert [part.shape for part in parts] == [size] * count


@pytest.mark.parametrize("usual", [(8, 8), (24, 32), (37, 37)])
def test_the_fewest_windows_cover_any_frame_share_an_eighth_and_keep_their_area(usual):
    for grid in np.random.default_rng(0).integers(usual, 5 * np.array(usual), (100, 2)).tolist():
        windows = Windows.fewest(grid, usual)
        assert 0.9 <= np.prod(windows.size) / np.prod(usual) <= 1.25
        assert all(0.8 <= ratio <= 1.5 for ratio in np.divide(windows.size, usual))
        parts = windows.cut(torch.from_numpy(np.indices(grid)))
        for axis, length in enumerate(grid):
            spans = [set(s) for s in sorted({(*p[axis].unique().tolist(),) for p in parts})]
            assert set.union(*spans) == set(range(length))
            assert all(len(a & b) >= len(a) / 8 for a, b in pairwise(spans))


def test_one_window_fades_into_the_next():
    blended = Windows((1, 6), (1, 4)).blend([torch.zeros(1, 4), torch.full((1, 4), 3.0)])
    assert blended.tolist() == [[0, 0, 1, 2, 3, 3]]


def test_a_transformer_sees_a_large_frame_as_crops_of_the_size_it_trained_on(tmp_path):
    whole, windowed, images = transformer(), transformer(), noise(4, 7)
    windowed.limit_view((4 * PATCH, 4 * PATCH))
    save_model(tmp_path / "m.safetensors", windowed)
    ours = load_model(tmp_path / "m.safetensors", "cpu").network.encoder(images)
    left, right = (whole.network.encoder(images.narrow(3, x * PATCH, 4 * PATCH)) for x in (0, 3))
    for level, a, b in zip(ours, left, right, strict=True):
        shared = (a[..., 3:] + b[..., :1]) / 2
        torch.testing.assert_close(level, torch.cat([a[..., :3], shared, b[..., 1:]], dim=3))


def test_a_frame_that_is_barely_larger_than_the_window_stays_whole():
    model, images = transformer(), noise(8, 9)
    expected = model(images).logits
    model.limit_view((8 * PATCH, 8 * PATCH))
    assert torch.equal(model(images).logits, expected)


def test_the_feature_cache_tells_windows_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("TDODIF_FEATURE_CACHE", str(tmp_path))
    model, images = transformer(), noise(4, 7)
    whole = model(images).logits
    model.limit_view((4 * PATCH, 4 * PATCH))
    assert not torch.equal(model(images).logits, whole)


def test_a_model_file_of_version_1_opens_and_sees_whole_frames(tmp_path):
    model, images = transformer(), noise(4, 7)
    header = {
        "version": 1,
        "name": "timm/test_vit",
        "classes": CAMVID.names,
        "colours": CAMVID.colours,
        "mean": model.spec.mean,
        "std": model.spec.std,
        "long_side": None,
        "pretrained_encoder": False,
        "frozen_encoder": True,
        "huggingface_config": None,
        "correlation_channels": None,
    }
    path = tmp_path / "m.safetensors"
    safetensors.torch.save_file(
        model.network.model.state_dict(prefix="network."), path, {"tdodif": json.dumps(header)}
    )
    loaded = load_model(path, "cpu")
    assert loaded.spec == model.spec.model_copy(update={"stretched_encoder": True})
    torch.testing.assert_close(loaded(images).logits, model(images).logits, atol=1e-4, rtol=0)
