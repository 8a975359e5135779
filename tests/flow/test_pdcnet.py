import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tdodif.config.settings import PDCNET_MAX_CONFIDENCE
from tdodif.errors import UserError
from tdodif.flow.pdcnet import load_pdcnet, read_network
from tdodif.flow.pdcnet.correlation import Neighbourhoods
from tdodif.flow.pdcnet.grids import warp
from tdodif.flow.pdcnet.network import enlarge, preprocess
from tests.golden import golden_arrays, stand_in_weights

TOLERANCES = {
    "prep": 1e-5,
    "feat": 1e-3,
    "warped": 5e-3,
    "gocor": 1e-3,
    "corr_unc": 2e-2,
    "flow": 2e-2,
    "log_var": 2e-3,
    "weight": 2e-3,
    "p_r": 2e-4,
}


@pytest.fixture(scope="module")
def golden(reference_data):
    return golden_arrays(reference_data, "pdcnet")


@pytest.fixture(scope="module")
def checkpoints(reference_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    paths = {name: folder / f"{name}.pth.tar" for name in ("pdcnet", "pdcnet_plus")}
    for name, path in paths.items():
        torch.save({"state_dict": stand_in_weights(reference_data, name), "epoch": 1}, path)
    return paths


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield request.param


def as_batch(device, *frames):
    return torch.from_numpy(np.stack(frames)).to(device).permute(0, 3, 1, 2).float()


def encode(network, golden, device):
    return [network.encode(as_batch(device, golden[key])) for key in ("target", "source")]


def outputs(estimate, level, prefix=""):
    return {
        f"{prefix}flow{level}": estimate.flow,
        f"{prefix}log_var{level}": estimate.uncertainty[:, :2],
        f"{prefix}weight{level}": estimate.uncertainty[:, 2:],
    }


def assert_golden(found, golden):
    for key, batch in found.items():
        (tolerance,) = (value for part, value in TOLERANCES.items() if part in key)
        actual, expected = batch[0].squeeze().cpu(), golden[key].squeeze()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=key)


def record(module):
    seen = []
    module.register_forward_hook(lambda module, inputs, output: seen.append(output))
    return seen


def test_every_level_matches_the_published_implementation(checkpoints, golden, device):
    network = read_network(checkpoints["pdcnet"]).to(device)
    global_scores, local_scores = record(network.corr["corr_module"]), record(network.local_corr)
    summaries = {n: record(getattr(network, f"corr_uncertainty_decoder{n}")) for n in (4, 3, 2, 1)}
    far, near = encode(network, golden, device)

    levels = network(far, near)

    target = as_batch(device, golden["target"])
    prior2 = F.interpolate(levels[3].flow, (33, 41), mode="bilinear")
    prior2 = prior2 * prior2.new_tensor([328 / 256, 264 / 256]).view(2, 1, 1)
    found = {
        "prep_target": preprocess(target, 264, 328)[..., ::8, ::8],
        "prep_target_256": preprocess(target, 256, 256)[..., ::8, ::8],
        "gocor4": global_scores[0].mT.reshape(1, 256, 16, 16)[..., ::2, ::2],
        "warped3": warp(near[1], network.deconv4(levels[4].flow) / 8)[:, :4],
        "warped2": warp(near[2], prior2 / 8)[:, :4],
        "warped1": warp(near[3], network.deconv2(levels[2].flow) / 4)[:, :4],
    }
    found["flow"], found["p_r"] = enlarge(levels[1], (268, 331))
    for level, features in zip((4, 3, 2, 1), far, strict=True):
        found[f"feat_target{level}"] = features[:, :4]
        found[f"corr_unc{level}"] = summaries[level][0][..., ::2, ::2]
        found |= outputs(levels[level], level)
    for level, scores in zip((3, 2, 1), local_scores, strict=True):
        found[f"gocor{level}"] = scores[..., ::4, ::4]
    network.local_corr.iterations = 7
    found |= outputs(network(far, near)[1], 1, "iter7_")

    assert_golden(found, golden)
    tested_below = {key for key in golden if key.startswith(("small_", "plus_"))}
    assert set(found) == set(golden) - tested_below - {"target", "source"}


def test_pdcnet_plus_is_recognised_and_matches(checkpoints, golden, device):
    network = read_network(checkpoints["pdcnet_plus"]).to(device)
    assert_golden(outputs(network(*encode(network, golden, device))[1], 1, "plus_"), golden)


def test_small_frames_match_within_a_batch(checkpoints, golden, device):
    network = read_network(checkpoints["pdcnet"]).to(device)
    crops = (golden[key][100:172, 100:200] for key in ("target", "source"))
    far = network.encode(as_batch(device, *crops))
    near = tuple(level.flip(0) for level in far)
    flow, confidence = enlarge(network(far, near)[1], (72, 100))
    assert_golden({"small_flow": flow, "small_p_r": confidence}, golden)


def test_the_estimator_points_from_far_to_near(checkpoints, golden, device):
    estimate = load_pdcnet(checkpoints["pdcnet"], device)
    ((vectors, confidence),) = estimate([(golden["target"], golden["source"])])

    assert vectors.dtype == confidence.dtype == np.float32
    np.testing.assert_allclose(vectors, golden["flow"].transpose(1, 2, 0), rtol=0, atol=2e-2)
    np.testing.assert_allclose(confidence, golden["p_r"][0], rtol=0, atol=2e-4)
    assert golden["p_r"].max() == pytest.approx(PDCNET_MAX_CONFIDENCE, abs=2e-3)


def test_matches_that_leave_the_image_get_no_confidence(checkpoints, golden, tmp_path):
    weights = torch.load(checkpoints["pdcnet"])["state_dict"]
    weights["l_dc_conv7.bias"] += 1000  # moves the final flow, and not its uncertainty
    torch.save(weights, tmp_path / "shifted.pth")
    frame = golden["target"][:40, :40]
    (flow,) = load_pdcnet(tmp_path / "shifted.pth", "cpu")([(frame, frame)])
    assert not flow.confidence.any()


def test_a_tiny_black_pair_gives_the_same_finite_flow_on_any_thread_count(checkpoints):
    estimate, black = load_pdcnet(checkpoints["pdcnet"], "cpu"), np.zeros((8, 8, 3), np.uint8)
    threads, flows = torch.get_num_threads(), []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            flows += estimate([(black, black)])
    finally:
        torch.set_num_threads(threads)
    for first, second in zip(*flows, strict=True):
        assert first.shape[:2] == (8, 8)
        assert np.isfinite(first).all()
        np.testing.assert_array_equal(first, second)


def test_another_networks_weights_are_refused(checkpoints, tmp_path):
    weights = torch.load(checkpoints["pdcnet"])["state_dict"]
    weights["deconv3.weight"] = weights.pop("deconv4.weight")
    torch.save(weights, tmp_path / "other.pth")
    with pytest.raises(UserError, match=r"lacks 1 of .* deconv4\.weight"):
        load_pdcnet(tmp_path / "other.pth", "cpu")


def test_missing_weights_say_where_to_get_them_and_on_what_terms(tmp_path):
    with pytest.raises(UserError, match=r"absent\.pth.*drive\.google\.com.*non-commercial"):
        load_pdcnet(tmp_path / "absent.pth", "cpu")


def test_tiled_correlation_and_its_adjoint_equal_shifted_products():
    generator = torch.Generator().manual_seed(0)
    a, b, scores = (torch.randn(2, c, 11, 19, generator=generator) for c in (5, 5, 81))
    padded = F.pad(b, (4, 4, 4, 4))
    shifts = itertools.product(range(9), repeat=2)
    shifted = torch.stack([padded[..., y : y + 11, x : x + 19] for y, x in shifts], dim=1)

    around = Neighbourhoods(b)
    correlation = around.untile(around.correlate(around.tile(a)))
    combination = around.untile(around.combine(around.tile(scores)))

    torch.testing.assert_close(correlation, (a[:, None] * shifted).mean(2))
    torch.testing.assert_close(combination, (scores[:, :, None] * shifted).sum(1) / 5)
