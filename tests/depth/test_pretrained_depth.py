import numpy as np
import pytest
import torch
import transformers

from tdodif.data.street import render
from tdodif.depth.pretrained import PretrainedDepth
from tdodif.errors import UserError

MEAN, STD = np.float32([0.2, 0.4, 0.6]), np.float32([0.1, 0.2, 0.3])


def backbone():
    return transformers.Dinov2Config(
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=2,
        image_size=56,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )


def save_depth_anything(folder, kind):
    torch.manual_seed(0)
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone(),
        reassemble_hidden_size=16,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        head_hidden_size=8,
        initializer_range=0.15,
        depth_estimation_type=kind,
        max_depth=80,
    )
    model = transformers.DepthAnythingForDepthEstimation(config).eval()
    model.head.conv3.weight.data.abs_()  # or the last ReLU could leave nothing
    model.save_pretrained(folder)
    processor = transformers.DPTImageProcessor(
        size={"height": 56, "width": 56}, image_mean=MEAN.tolist(), image_std=STD.tolist()
    )
    processor.save_pretrained(folder)
    return model


@pytest.mark.parametrize("kind", ["metric", "relative"])
def test_output_is_metres_for_both_kinds_of_model(tmp_path, kind):
    model, image = save_depth_anything(tmp_path, kind), render(0, 0, (56, 56)).image
    with torch.no_grad():
        pixels = torch.from_numpy((np.float32(image) / 255 - MEAN) / STD).permute(2, 0, 1)
        raw = model(pixels[None]).predicted_depth[0].numpy()
    assert raw.std() > 1e-3 * raw.mean()

    depth = PretrainedDepth(str(tmp_path))(image)
    assert depth.dtype == np.float32
    if kind == "metric":
        np.testing.assert_allclose(depth, raw, rtol=1e-4)
    else:
        np.testing.assert_allclose(1 / depth, raw / np.median(raw[28:]) / 8, atol=1e-4)


def test_depth_has_the_size_of_the_image(tmp_path):
    save_depth_anything(tmp_path, "metric")
    model = PretrainedDepth(str(tmp_path))
    for size in [(3, 70), (45, 101)]:
        assert model(render(0, 0, size).image).shape == size


def test_zoedepth_is_metric_and_loses_its_padding(tmp_path):
    config = transformers.ZoeDepthConfig(
        backbone_config=backbone(),
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        bottleneck_features=8,
        num_relative_features=8,
        bin_embedding_dim=8,
    )
    transformers.ZoeDepthForDepthEstimation(config).save_pretrained(tmp_path)
    processor = transformers.ZoeDepthImageProcessor(
        size={"height": 56, "width": 56}, ensure_multiple_of=14
    )
    processor.save_pretrained(tmp_path)
    model = PretrainedDepth(str(tmp_path))

    def red_as_depth(pixel_values):
        return transformers.modeling_outputs.DepthEstimatorOutput(None, pixel_values[:, 0] + 2)

    model.model.forward = red_as_depth
    image = np.zeros((60, 90, 3), np.uint8)
    image[:, 20:] = 255
    depth = model(image)
    np.testing.assert_allclose(depth[:, :16], 1, atol=0.1)
    np.testing.assert_allclose(depth[:, 24:], 3, atol=0.1)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UserError, match=tmp_path.name):
        PretrainedDepth(str(tmp_path))


def test_weights_without_a_depth_head_are_refused(tmp_path):
    model = save_depth_anything(tmp_path, "metric")
    del model.head
    model.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="depth head"):
        PretrainedDepth(str(tmp_path))
