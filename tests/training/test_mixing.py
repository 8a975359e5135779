"""CorDA's loss on mixed crops, against a loop over pixels."""

import math

import numpy as np
import pytest
import torch

from tdodif.config.settings import Train
from tdodif.models.output import Output
from tdodif.training import mixing

SHAPE, CLASSES = (2, 4, 5), 3


class Fixed(torch.nn.Module):
    """Gives one output, and notes what it was shown."""

    def __init__(self):
        super().__init__()
        final, initial = 6 * torch.randn(2, 2, CLASSES, *SHAPE[1:])
        self.output = Output(final, final, initial, 40 * torch.rand(2, 2, 2, *SHAPE[1:]))

    def forward(self, images):
        self.shown = images
        return self.output


def crops():
    labels = torch.tensor([0, 1, 2, 255], dtype=torch.uint8)[torch.randint(4, SHAPE)]
    depth = torch.where(torch.rand(SHAPE) < 0.2, math.inf, 5 + 60 * torch.rand(SHAPE))
    image = torch.randint(256, (2, 3, *SHAPE[1:])).byte()
    return {"image": image, "labels": labels, "depth": depth, "usable": torch.rand(SHAPE) < 0.8}


@pytest.mark.parametrize(("target_weight", "elapsed"), [(0, 0.5), (1, 0.5), (0, 0.05)])
def test_mixed_labels_and_weights(monkeypatch, target_weight, elapsed):
    torch.manual_seed(0)
    student, teacher, source, target = Fixed(), Fixed(), crops(), crops()
    pasted = source["labels"] % 2 == 1
    monkeypatch.setattr(mixing, "class_mask", lambda labels: pasted)
    monkeypatch.setattr(mixing, "_distort", lambda images: images)
    settings = Train(mix_weight=2, depth_weight=0.01, target_weight=target_weight)
    terms = mixing.ClassMixing(teacher, settings)(student, source, target, elapsed)

    pixels = list(np.ndindex(SHAPE))
    taught = teacher.output.initial_logits if elapsed <= 0.1 else teacher.output.logits
    probabilities = {(b, y, x): taught[b, :, y, x].softmax(0) for b, y, x in pixels}
    sure = np.mean([probabilities[at].max() >= 0.968 for at in pixels if target["usable"][at]])
    assert 0 < sure < 1
    labels, trust, agreement = {}, {}, {}
    for at in pixels:
        b, y, x = at
        origin = source if pasted[at] else target
        assert student.shown[b, :, y, x].tolist() == origin["image"][b, :, y, x].tolist()
        if pasted[at] or (target_weight and target["labels"][at] != 255):
            labels[at], trust[at] = int(origin["labels"][at]), 1
        else:
            labels[at] = int(probabilities[at].argmax()) if target["usable"][at] else 255
            trust[at] = sure
        by_source, by_target = student.output.inverse_depths[b, 1, :, y, x].tolist()
        metres = float(origin["depth"][at])
        gap = abs(by_source - by_target) * (metres + 0.01) / 655.36
        agreement[at] = 1 if math.isinf(metres) else min(1, max(0, 1 - gap) + 0.001)

    total, mean_agreement = 0, np.mean(list(agreement.values()))
    for logits in (student.output.logits, student.output.initial_logits):
        for at in (at for at in pixels if labels[at] != 255):
            cost = -logits[at[0], :, at[1], at[2]].log_softmax(0)[labels[at]]
            total += trust[at] * agreement[at] / mean_agreement * float(cost) / len(pixels)
    assert float(terms["mixed"]) == pytest.approx(2 * total, rel=1e-4)
