"""Each family goes in, trains, comes out, and gives `tdodif predict`'s masks in its own library."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import segmentation_models_pytorch as smp
import torch
import torchvision
import transformers
import yaml
from PIL import Image

import tdodif
from tdodif.data.street import CLASSES
from tdodif.errors import UserError
from tdodif.jobs import ExportLabelsJob, TrainJob
from tdodif.models.checkpoints import read_weights
from tests.networks import Tiny, hub_folder
from tests.support import ROOT, call, pngs, run_here, save, view

SIZE = 96, 160
FRAME = view(3, 0, 0.02, SIZE).image
IMAGENET = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
PIXELS = IMAGENET(torch.tensor(FRAME).permute(2, 0, 1)[None] / 255)
MODEL = "round1/model.safetensors"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The other libraries compute in float32.
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    torch.manual_seed(0)
    for index in range(2):
        save(tmp_path / f"fog/{index}.png", view(2, index, 0.02, SIZE).image)
    save(tmp_path / "test/frame.png", FRAME)


def make(kind, model, classes=CLASSES):
    """Round 1's job of this `kind`, and all that it needs, in this process."""
    settings = {
        "classes": list(classes),
        "target": {"images": "fog", "sequential": False},
        "model": model,
        "recipe": "paper",
        "augment": {"crop": [72, 72]},
        "pseudo_labels": {"diffusion": ["spatial"]},
        "train": {"steps": 1, "batch_norm": "frozen", "lr": 1e-6},
    }
    run_here(settings, kind, n=1)


def predicted(*options, model=MODEL):
    call("predict", model, "test", "--out", "masks", *options)
    mask = np.array(Image.open("masks/frame.png"))
    assert len(np.unique(mask)) > 1, "a blank mask would prove nothing"
    return mask


def settled(network):
    """With batch-norm statistics that suit the street, so that random weights tell pixels apart."""
    for layer in network.modules():
        layer.momentum, layer.p = 1, 0
    network.train()(torch.cat([PIXELS, -PIXELS, PIXELS.flip(2) / 2]))
    return network.eval()


def strictly_loaded(network, name, original):
    call("export", MODEL, "--out", "adapted.pth", "--allow-import", name)
    weights = torch.load("adapted.pth", weights_only=True)
    assert not all(map(torch.equal, weights.values(), original.values(), strict=True)), (
        "it has trained"
    )
    network.load_state_dict(weights, strict=True)
    return network.eval()


@pytest.mark.parametrize(
    ("name", "build", "arguments"),
    [
        (
            "torchvision.models.segmentation:deeplabv3_mobilenet_v3_large",
            torchvision.models.segmentation.deeplabv3_mobilenet_v3_large,
            {"num_classes": 8, "weights_backbone": None, "aux_loss": True},
        ),
        (
            "segmentation_models_pytorch:FPN",
            smp.FPN,
            {"encoder_name": "resnet18", "encoder_weights": None, "classes": 8},
        ),
    ],
    ids=["torchvision", "smp"],
)
def test_a_packages_network_from_a_lightning_checkpoint(name, build, arguments):
    original = settled(build(**arguments)).state_dict()
    torch.save(
        {"epoch": 3, "state_dict": {f"net.{k}": v for k, v in original.items()}}, "last.ckpt"
    )
    make(TrainJob, {"name": name, "arguments": arguments, "checkpoint": "last.ckpt"})
    output = strictly_loaded(build(**arguments), name, original)(PIXELS)
    logits = output["out"] if isinstance(output, dict) else output
    assert np.mean(predicted("--allow-import", name) == logits.argmax(1)[0].numpy()) > 0.999


def test_espnet_keeps_its_twenty_outputs(reference_data):
    example = yaml.safe_load((ROOT / "examples/espnet-fog.yaml").read_text())["model"]
    name, checkpoint = (str(reference_data / example[key]) for key in ("name", "checkpoint"))
    settings = example | {"name": name, "checkpoint": checkpoint, "long_side": None}
    classes = list(dict.fromkeys(filter(None, example["mapping"])))
    make(TrainJob, settings, classes)
    from network import build  # its folder is importable

    network = strictly_loaded(build(2.0, 20), name, read_weights(Path(checkpoint)))
    probabilities = network(PIXELS)[0].softmax(0)
    sums = [
        sum(p for p, to in zip(probabilities, example["mapping"], strict=True) if to == c)
        for c in classes
    ]
    assert np.mean(predicted("--allow-import", name) == torch.stack(sums).argmax(0).numpy()) > 0.999
    odd = tdodif.predict(tdodif.load_model(MODEL, allow_import=name), FRAME[:75, :101])
    assert odd.shape == (75, 101)


@pytest.mark.parametrize("architecture", ["segformer", "dpt", "data2vec", "mask2former", "eomt"])
def test_a_hugging_face_model(tmp_path, architecture):
    original, _ = hub_folder(tmp_path / "hub", architecture, CLASSES)
    make(TrainJob, {"name": "hub"})
    call("export", MODEL, "--out", "adapted")
    model, report = type(original).from_pretrained("adapted", output_loading_info=True)
    assert not any(report.values())
    assert not all(map(torch.equal, model.parameters(), original.parameters(), strict=True)), (
        "it has trained"
    )
    processor = transformers.AutoImageProcessor.from_pretrained("adapted")
    # A frame that neither side must resize: random weights magnify each library's way of doing it.
    height, width = {"dpt": (64, 64), "data2vec": (64, 64), "eomt": (64, 106)}.get(
        architecture, SIZE
    )
    save(tmp_path / "test/frame.png", frame := FRAME[-height:, :width].copy())
    with torch.no_grad():
        output = model(**processor(frame, return_tensors="pt"))
    [mask] = processor.post_process_semantic_segmentation(output, target_sizes=[(height, width)])
    least = 0.98 if architecture == "mask2former" else 0.999  # whose processor resizes masks twice
    assert np.mean(predicted() == mask.numpy()) > least


class Logits(Tiny):
    def forward(self, images):
        logits = super().forward(images)[0]
        return torch.nn.functional.interpolate(logits, images.shape[2:], mode="bilinear")


class IdsOfBytes(Logits):
    def forward(self, images):
        return super().forward(images.permute(0, 3, 1, 2) / 58 - 2).argmax(1)


@pytest.mark.parametrize(
    ("network", "given"), [(Logits, PIXELS), (IdsOfBytes, torch.tensor(FRAME)[None])]
)
def test_an_onnx_file_labels_but_does_not_train(tmp_path, network, given):
    graph = network(8)
    graph.load_state_dict(settled(Logits(8)).state_dict())
    torch.onnx.export(graph.eval(), (given,), "theirs.onnx", input_names=["x"], verbose=False)
    make(ExportLabelsJob, {"name": "theirs.onnx"})
    assert len(pngs(tmp_path / "round1/labels")) == 2
    with pytest.raises(UserError, match="cannot train"):
        make(TrainJob, {"name": "theirs.onnx"})

    call("export", "round0/model.safetensors", "--out", "back.onnx")
    [[result]] = onnxruntime.InferenceSession("back.onnx").run(None, {"x": given.numpy()})
    mask = result.argmax(0) if result.ndim == 3 else result
    assert np.mean(predicted(model="round0/model.safetensors") == mask) > 0.999
    with pytest.raises(UserError, match="did not write it"):
        call("export", "round0/model.safetensors", "--out", "theirs.onnx")
