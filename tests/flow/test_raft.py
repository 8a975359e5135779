from urllib.error import URLError

import numpy as np
import pytest
import torch
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large, raft_small

from tdodif.errors import UserError
from tdodif.flow.consistency import round_trip_confidence
from tdodif.flow.raft import load_raft


def random_model(build, path):
    torch.manual_seed(0)
    model = build().eval()
    torch.save(model.state_dict(), path)
    return model


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("build", [raft_small, raft_large])
def test_both_directions_equal_torchvisions_own_forward_pass(tmp_path, build, device):
    model = random_model(build, tmp_path / "raft.pth")
    frames = np.random.default_rng(0).integers(0, 256, (2, 128, 136, 3), np.uint8)
    images = torch.from_numpy(frames).permute(0, 3, 1, 2)
    with torch.no_grad():
        far, near = Raft_Large_Weights.DEFAULT.transforms()(images, images.flip(0))
        forward, backward = model(far, near)[-1].permute(0, 2, 3, 1).numpy()

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        (flow,) = load_raft(tmp_path / "raft.pth", device)([(frames[0], frames[1])])

    np.testing.assert_allclose(flow.vectors, forward, atol=1e-2)
    np.testing.assert_allclose(flow.confidence, round_trip_confidence(forward, backward), atol=1e-2)


@pytest.mark.parametrize("size", [(8, 8), (131, 45)])
def test_black_frames_of_any_size_work(tmp_path, size):
    random_model(raft_small, tmp_path / "raft.pth")
    black = np.zeros((*size, 3), np.uint8)
    (flow,) = load_raft(tmp_path / "raft.pth", "cpu")([(black, black)])
    assert (flow.vectors.shape, flow.confidence.shape) == ((*size, 2), size)
    assert flow.vectors.dtype == flow.confidence.dtype == np.float32
    assert np.isfinite(flow.vectors).all()


def test_a_failed_download_says_what_to_fetch(monkeypatch):
    def offline(*args, **kwargs):
        raise URLError("no route")

    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", offline)
    with pytest.raises(UserError, match=r"no route.*download\.pytorch\.org.*flow\.weights"):
        load_raft(None, "cpu")
