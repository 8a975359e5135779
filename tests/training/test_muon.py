import copy

import pytest
import torch
from torch import nn

from tdodif.config.model import Model
from tdodif.config.settings import Pretrain
from tdodif.data.classes import CAMVID
from tdodif.models.initial import initial_model
from tdodif.training.muon import Muon, orthogonalised
from tdodif.training.optimiser import make_optimizer


def with_singular_values(values, rows, columns):
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(side, len(values))).Q for side in (rows, columns))
    return left, left * values @ right.T, right


@pytest.mark.parametrize("shape", [(12, 40), (40, 12), (12, 12)])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_directions_keep_their_place_and_get_about_the_same_length(shape, scale):
    left, matrix, right = with_singular_values(scale * torch.logspace(0, -1.5, 12), *shape)
    in_its_basis = left.T @ orthogonalised(matrix[None])[0].float() @ right
    lengths = in_its_basis.diagonal()
    assert 0.6 < lengths.min() < lengths.max() < 1.3
    assert (in_its_basis - lengths.diag()).abs().max() < 0.15  # bfloat16 on some processors


def test_a_weight_without_a_slope_stays_where_it_is():
    assert not orthogonalised(torch.zeros(1, 3, 5)).any()


def test_weights_of_one_shape_move_as_each_would_alone():
    torch.manual_seed(0)
    together = [nn.Parameter(torch.randn(6, 4, 3, 3)) for _ in range(3)]
    alone = copy.deepcopy(together)
    for scale, *twins in zip((1e-3, 1, 1e3), together, alone, strict=True):
        twins[0].grad = scale * torch.randn(6, 4, 3, 3)
        twins[1].grad = twins[0].grad.clone()
    for weights in (together, *([weight] for weight in alone)):
        Muon(weights, 0.1).step()
    torch.testing.assert_close(together, alone, atol=5e-3, rtol=0)


def network():
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(4, 6, 3), nn.Conv2d(6, 6, 3, groups=6))
    return layers.to(memory_format=torch.channels_last)


def step(model, optimizer, seed):
    torch.manual_seed(seed)
    slopes = [torch.randn(weight.shape) for weight in model.parameters()]
    for weight, slope in zip(model.parameters(), slopes, strict=True):
        weight.grad = slope.clone()
    optimizer.step()
    return slopes


def test_filters_follow_the_equations_and_the_other_weights_follow_adam():
    model, peer = network(), network()
    muon, adam = (
        kind(each.parameters(), 0.1, (0.8, 0.999), weight_decay=0.5)
        for kind, each in ((Muon, model), (torch.optim.AdamW, peer))
    )
    expected, velocity = model[0].weight.detach().flatten(1).clone(), 0
    for seed in range(3):
        slope = step(model, muon, seed)[0].flatten(1)
        step(peer, adam, seed)
        velocity = 0.8 * velocity + slope
        direction = orthogonalised((slope + 0.8 * velocity)[None])[0].float()
        expected = 0.95 * expected - 0.1 * 0.25 * 36**0.5 * direction
    torch.testing.assert_close(model[0].weight.flatten(1), expected, atol=5e-3, rtol=0)
    torch.testing.assert_close(list(model.parameters())[1:], list(peer.parameters())[1:])


def test_it_goes_on_from_its_saved_state_as_if_it_had_not_stopped():
    model = network()
    optimizer = Muon(model.parameters())
    step(model, optimizer, 0)
    again = copy.deepcopy(model)
    resumed = Muon(again.parameters())
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(model, optimizer, 1)
    step(again, resumed, 1)
    torch.testing.assert_close(again.state_dict(), model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("frozen", "asked", "kind"),
    [(True, None, Muon), (False, None, torch.optim.AdamW), (True, "adam", torch.optim.AdamW)],
)
def test_round_0_uses_it_by_default_only_under_a_frozen_encoder(frozen, asked, kind):
    settings = Model(name="timm/test_vit", pretrained=False, freeze_encoder=frozen)
    assert type(make_optimizer(initial_model(settings, CAMVID), Pretrain(optimizer=asked))) is kind
