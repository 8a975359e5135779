"""Replayed steps against a plain loop, on a real GPU."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn

from tdodif.models import device
from tdodif.training import loop
from tdodif.training.muon import Muon

pytestmark = pytest.mark.gpu
STEPS = 25


class Fitting(nn.Module):
    def __init__(self, factor):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.PReLU())
        self.factor, self.calls = factor, 0

    def forward(self, batch):
        self.calls += 1
        error = (self.layers(batch["pair"]["given"]) - batch["pair"]["wanted"]).square().mean()
        return {"error": error * self.factor(batch), "elapsed": batch["elapsed"]}


def pairs(index):
    given, wanted = torch.randn(2, 16, 8, generator=torch.Generator().manual_seed(index))
    return {"pair": {"given": given, "wanted": wanted}}


def trained(objective, optimizer):
    objective = copy.deepcopy(objective).cuda()
    optimizer = optimizer(objective.parameters(), 0.01)
    history = loop.fit(objective, pairs, optimizer, steps=STEPS, rate_factor=lambda done: 1 - done)
    return objective, history


@pytest.mark.parametrize("optimizer", [torch.optim.AdamW, Muon])
@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    ("factor", "calls"),
    [
        (lambda batch: 1 + batch["elapsed"], 4),
        (lambda batch: 1 if batch["elapsed"] < 0.5 else 2, STEPS + 1),
        (lambda batch: batch["pair"]["given"].round().unique().sum().abs(), STEPS + 1),
    ],
    ids=["replayed", "branches", "changes shape"],
)
def test_training_gives_what_plain_steps_give(monkeypatch, optimizer, half, factor, calls):
    for module in (device, loop):
        monkeypatch.setattr(module, "half_type", lambda _: half)
    ours, history = trained(Fitting(factor), optimizer)
    monkeypatch.setattr(loop, "Replay", lambda passes, _: passes)
    plain, expected = trained(Fitting(factor), optimizer)
    assert (ours.calls, plain.calls) == (calls, STEPS)
    torch.testing.assert_close(history, expected)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("draw", [random.random, np.random.rand, lambda: torch.rand(()).item()])
def test_a_number_that_the_processor_draws_is_drawn_anew_for_each_step(draw):
    assert trained(Fitting(lambda _: draw()), torch.optim.AdamW)[0].calls == STEPS + 1
