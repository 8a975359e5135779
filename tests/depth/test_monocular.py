import pickle

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from skimage.metrics import structural_similarity

from tdodif.data.images import write_image
from tdodif.data.street import render, street_camera, true_flow
from tdodif.data.street.drive import FIELD_OF_VIEW, _pose
from tdodif.depth.monocular import DepthNetwork, Triplets, ViewSynthesis, photometric, predict
from tdodif.errors import UserError
from tdodif.training.loop import fit

SIZE = (48, 72)


def random_images(count):
    return torch.rand(count, 1, 3, 6, 7, generator=torch.Generator().manual_seed(0))


def test_rigid_motion_equals_scipys_and_is_undone_by_its_inverse():
    pose = torch.tensor([[0.3, -0.2, 0.5, 1, 2, 3], [0, 0, 0, 0, 0, 0]])
    rotation, translation = photometric.rigid_motion(pose)
    expected = Rotation.from_rotvec(pose[:, :3].numpy()).as_matrix()
    np.testing.assert_allclose(rotation, expected, atol=1e-6)
    back, shift = photometric.inverted(rotation, translation)
    point = torch.tensor([[4.0], [-5], [6]])
    torch.testing.assert_close(back[0] @ (rotation @ point + translation)[0] + shift[0], point)


def test_reprojection_with_true_depth_and_motion_follows_the_true_flow():
    (eye, axes), (next_eye, next_axes) = _pose(0, 4), _pose(0, 5)
    motion = next_axes @ axes.T, (next_axes @ (eye - next_eye))[:, None]
    focal, (height, width) = street_camera(SIZE).fx, SIZE
    coordinates = np.indices(SIZE, np.float32)[::-1].copy()
    sampled = photometric.reproject(
        torch.from_numpy(coordinates)[None],
        torch.from_numpy(1 / render(0, 4, SIZE).depth)[None, None],
        tuple(torch.tensor(part).float()[None] for part in motion),
        torch.tensor([[2 * focal / width, 2 * focal / height, 0, 0]]),
    )
    vectors, visible = true_flow(0, 4, SIZE)
    moved = (sampled[0].numpy() - coordinates).transpose(1, 2, 0)
    np.testing.assert_allclose(moved[visible], vectors[visible], atol=1e-3)


def test_photometric_error_mixes_scikit_images_ssim_with_the_difference():
    a, b = random_images(2)
    x, y = a[0].numpy(), b[0].numpy()
    _, similarity = structural_similarity(
        x, y, win_size=3, data_range=1, channel_axis=0, use_sample_covariance=False, full=True
    )
    expected = (0.85 * (1 - similarity) / 2 + 0.15 * abs(x - y)).mean(0)
    error = photometric.photometric_error(a, b)[0]
    np.testing.assert_allclose(error[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-5)


def test_each_pixel_counts_its_best_candidate():
    frame, *candidates = random_images(5)
    errors = [photometric.photometric_error(image, frame)[0] for image in candidates]
    expected = np.mean([min(error[pixel] for error in errors) for pixel in np.ndindex(6, 7)])
    loss = photometric.reprojection_loss(frame, candidates[:2], candidates[2:])
    assert loss.item() == pytest.approx(expected)


def test_a_standing_camera_teaches_nothing():
    frame, rebuilt = random_images(2)
    photometric.reprojection_loss(frame, [rebuilt.requires_grad_()], [frame]).backward()
    assert not rebuilt.grad.any()


def test_smoothness_equals_a_loop_over_neighbouring_pixels():
    frame, inverse = random_images(2)
    colour, relative = frame[0].numpy(), (inverse[0, 0] / inverse[0, 0].mean()).numpy()
    expected = 0
    for dy, dx in [(0, 1), (1, 0)]:
        costs = []
        for y, x in np.ndindex(6 - dy, 7 - dx):
            edge = abs(colour[:, y + dy, x + dx] - colour[:, y, x]).mean()
            costs.append(abs(relative[y + dy, x + dx] - relative[y, x]) * np.exp(-edge))
        expected += np.mean(costs)
    assert photometric.smoothness_loss(inverse[:, :1], frame).item() == pytest.approx(expected)


def test_batches_depend_on_the_step_alone_and_keep_each_pixel_on_its_ray(tmp_path):
    # Red and green hold a pixel's distance from the image's centre, and blue its frame.
    y, x = abs(np.indices((40, 120)) - np.array([19.5, 59.5])[:, None, None])
    paths = tuple(tmp_path / f"{index}.png" for index in range(3))
    for index, path in enumerate(paths):
        write_image(path, np.uint8(np.dstack([2 * x, 2 * y, np.full_like(x, index)])))
    batches = Triplets([paths], 90, size=(20, 30), crop=(12, 16), batch_size=5, seed=0)
    batch, other = batches(3), batches(4)
    torch.testing.assert_close(pickle.loads(pickle.dumps(batches))(3), batch)
    assert not torch.equal(batch["intrinsics"], other["intrinsics"])

    assert batch["frames"][0, :, 2, 0, 0].tolist() == [0, 1, 2]
    rays = photometric.pixel_rays(batch["intrinsics"], (12, 16))
    np.testing.assert_allclose(60 * rays[:, :2].abs(), batch["frames"][:, 1, :2] / 2, atol=1e-3)


@pytest.mark.parametrize("encoder", ["resnet10t", "test_convnext"])
def test_any_convolutional_encoder_predicts_at_any_size(encoder):
    depth = predict(DepthNetwork(encoder, False), render(0, 0, (31, 50)).image, (45, 77))
    assert (depth.shape, depth.dtype) == ((31, 50), np.float32)
    assert np.median(depth[15:]) == pytest.approx(8, rel=1e-3)


@pytest.mark.parametrize("encoder", ["no_such_encoder", "test_vit"])
def test_an_unusable_encoder_is_named(encoder):
    with pytest.raises(UserError, match=encoder):
        DepthNetwork(encoder, False)


def test_a_short_drive_teaches_the_depth_of_another_street(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(40)]
    for index, path in enumerate(paths):
        write_image(path, render(0, index, SIZE).image)
    triplets = list(zip(paths, paths[1:], paths[2:], strict=False))
    torch.manual_seed(0)
    objective = ViewSynthesis(DepthNetwork("test_resnet", False))
    batches = Triplets(triplets, FIELD_OF_VIEW, SIZE, SIZE, batch_size=4, seed=0)
    fit(objective, batches, torch.optim.Adam(objective.parameters(), 2e-3), steps=100)

    view = render(1, 0, SIZE)
    near = view.depth < 50
    depth, truth = predict(objective.depth, view.image, SIZE)[near], view.depth[near]
    error = abs(depth * np.median(truth) / np.median(depth) - truth) / truth
    assert error.mean() < 0.35  # a flat guess scores about 0.65
