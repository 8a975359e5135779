"""Networks to plug in by import path. They load in a moment, unlike timm."""

import os

from torch import nn


class Tiny(nn.Module):
    def __init__(self, class_count):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(3, 16, 4, stride=4), nn.BatchNorm2d(16), nn.ReLU(), nn.Dropout2d(0.1)),
            *(nn.Conv2d(16, 16, 3, padding=2, dilation=2), nn.BatchNorm2d(16), nn.ReLU()),
        )
        self.classifier = nn.Conv2d(16, class_count, 1)
        self.classifier.bias.data[0] += float(os.environ.get("TINY_BIAS", 0))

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


def hub_folder(folder, architecture, names):
    """Save a small Hugging Face segmenter with random weights, and return it and its processor."""
    import transformers

    labels = {"id2label": dict(enumerate(names))}
    if architecture == "segformer":
        sizes = {"hidden_sizes": [8, 8, 16, 16], "num_attention_heads": [1] * 4, "depths": [1] * 4}
        config = transformers.SegformerConfig(decoder_hidden_size=24, **sizes, **labels)
    else:
        stages = [f"stage{index}" for index in range(1, 5)]
        kind = (
            transformers.ResNetConfig if "resnet" in architecture else transformers.ConvNextConfig
        )
        backbone = kind(hidden_sizes=[8] * 4, depths=[1] * 4, out_features=stages)
        config = transformers.UperNetConfig(
            backbone_config=backbone,
            hidden_size=24,
            auxiliary_in_channels=8,
            auxiliary_channels=4,
            **labels,
        )
    model = transformers.AutoModelForSemanticSegmentation.from_config(config).eval()
    model.save_pretrained(folder)
    processor = transformers.SegformerImageProcessor(
        image_mean=[0.2, 0.4, 0.6], image_std=[0.3, 0.2, 0.1]
    )
    processor.save_pretrained(folder)
    return model, processor
