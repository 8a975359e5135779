"""Every family of models, and a lack of memory, on a real GPU."""

import copy

import numpy as np
import pytest
import torch

from tdodif.config.model import Model
from tdodif.config.settings import Train
from tdodif.data.classes import CAMVID
from tdodif.models.inference import predict_logits
from tdodif.models.initial import initial_model
from tdodif.parallel import Workers
from tdodif.training.loop import fit
from tdodif.training.objective import SelfTraining
from tdodif.training.optimiser import make_optimizer
from tests.networks import hub_folder, tiny_segmenter
from tests.support import view

pytestmark = pytest.mark.gpu
HUGGING_FACE = "segformer", "upernet", "dpt", "data2vec", "mask2former", "eomt"
OURS = "timm/test_vit", "timm/test_resnet", "timm/swin_tiny_patch4_window7_224", "refinenet101"


@pytest.fixture(params=[*OURS, *HUGGING_FACE])
def model(request, tmp_path):
    torch.manual_seed(0)
    if request.param in OURS:
        return initial_model(Model(name=request.param, pretrained=False), CAMVID)
    hub_folder(tmp_path, request.param, CAMVID.names)
    return initial_model(Model(name=str(tmp_path)), CAMVID)


def logits(model, images, **options):
    return np.stack([each.values for each in predict_logits(model, images, Workers(2), **options)])


def test_it_predicts_as_the_processor_does(model):
    images = [view(1, index).image for index in range(3)]
    expected, found = logits(model, images), logits(copy.deepcopy(model).place("cuda"), images)
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


def test_it_learns(model):
    scenes = [view(1, index, size=(64, 64)) for index in range(2)]
    crops = {
        "image": torch.tensor(np.stack([scene.image for scene in scenes])).permute(0, 3, 1, 2),
        "labels": torch.tensor(np.stack([scene.labels for scene in scenes])),
    }
    settings = Train(optimizer="muon", lr=1e-3, encoder_lr_factor=0.1, batch_norm="joint")
    objective = SelfTraining(model.place("cuda"), settings, torch.ones(len(CAMVID))).train()
    batch, optimizer = {"source": crops, "target": crops}, make_optimizer(model, settings)
    losses = [terms["target"] for terms in fit(objective, lambda _: batch, optimizer, steps=30)]
    assert np.mean(losses[-5:]) < np.mean(losses[4:9]) < losses[0]


@pytest.fixture
def small_card():
    """Lets a test say how many more megabytes there are."""

    def leave(megabytes):
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + megabytes * 2**20
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield leave
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture
def greedy():
    """A model that takes a kilobyte for each pixel."""

    def take(_, inputs):
        torch.empty(inputs[0].numel() // 3, 1024, dtype=torch.uint8, device="cuda")

    model = tiny_segmenter().place("cuda")
    model.register_forward_pre_hook(take)
    return model


def test_batches_that_do_not_fit_give_the_same_logits(greedy, small_card):
    images = [view(1, index, size=(256, 256)).image for index in range(20)]
    expected, before = logits(greedy, images), torch.cuda.memory_stats()["num_ooms"]
    small_card(400)
    np.testing.assert_allclose(logits(greedy, images), expected, atol=0.02)
    assert torch.cuda.memory_stats()["num_ooms"] == before + 2


def test_a_frame_that_does_not_fit_is_tiled(greedy, small_card, caplog):
    images = [view(1, 0, size=(600, 800)).image]
    expected = logits(greedy, images, tile=480)
    small_card(350)
    np.testing.assert_allclose(logits(greedy, images), expected, atol=0.02)
    assert "in tiles of 480" in caplog.text
