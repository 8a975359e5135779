"""Networks to plug in by import path. They load in a moment, unlike timm."""

from torch import nn


class Tiny(nn.Module):
    def __init__(self, class_count):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(3, 16, 4, stride=4), nn.BatchNorm2d(16), nn.ReLU(), nn.Dropout2d(0.1)),
            *(nn.Conv2d(16, 16, 3, padding=2, dilation=2), nn.BatchNorm2d(16), nn.ReLU()),
        )
        self.classifier = nn.Conv2d(16, class_count, 1)

    def forward(self, images):
        features = self.body(images)
        return self.classifier(features), features


class ThreeClasses(Tiny):
    def __init__(self, class_count):
        super().__init__(3)


def tiny_segmenter(classes=None, seed=0):
    import torch

    from tdodif.data.classes import resolve_classes
    from tdodif.data.street import CLASSES
    from tdodif.models.build import create

    torch.manual_seed(seed)
    return create("tests.networks:Tiny", classes or resolve_classes(CLASSES), pretrained=False)
