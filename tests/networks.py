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

    from tdodif.config.model import Model
    from tdodif.data.classes import resolve_classes
    from tdodif.data.street import CLASSES
    from tdodif.models.initial import initial_model

    torch.manual_seed(seed)
    return initial_model(
        Model(name="tests.networks:Tiny"), classes or resolve_classes(CLASSES)
    ).train()


def hub_folder(folder, architecture, names):
    """Save a small Hugging Face segmenter with random weights, and return it and its processor."""
    import torch
    import transformers as hf

    labels = {"id2label": dict(enumerate(names))}
    colours = {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.3, 0.2, 0.1]}
    stages = {"depths": [1] * 4, "out_features": [f"stage{index}" for index in range(1, 5)]}
    vit = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 64}
    square = {"size": {"height": 64, "width": 64}, **colours}
    auto, processor = hf.AutoModelForSemanticSegmentation, hf.SegformerImageProcessor(**colours)
    match architecture:
        case "segformer":
            sizes = {"hidden_sizes": [8, 8, 16, 16], "num_attention_heads": [1] * 4}
            config = hf.SegformerConfig(decoder_hidden_size=24, depths=[1] * 4, **sizes, **labels)
        case "upernet" | "upernet over resnet":
            kind = hf.ResNetConfig if "resnet" in architecture else hf.ConvNextConfig
            widths = {"hidden_size": 24, "auxiliary_in_channels": 8, "auxiliary_channels": 4}
            backbone = kind(hidden_sizes=[8] * 4, **stages)
            config = hf.UperNetConfig(backbone_config=backbone, **widths, **labels)
        case "dpt":
            neck = {"neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 24, "intermediate_size": 16}
            config = hf.DPTConfig(backbone_out_indices=[0, 1, 2, 3], **neck, **vit, **labels)
            processor = hf.DPTImageProcessor(resample=2, **square)
        case "data2vec":
            config = hf.Data2VecVisionConfig(
                out_indices=[0, 1, 2, 3], intermediate_size=16, **vit, **labels
            )
            processor = hf.BeitImageProcessor(resample=2, do_center_crop=False, **square)
        case "mask2former":
            widths = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], 32)
            widths |= dict.fromkeys(["dim_feedforward", "encoder_feedforward_dim"], 16)
            layers = {"encoder_layers": 1, "decoder_layers": 2, "num_attention_heads": 2}
            backbone = hf.SwinConfig(embed_dim=8, num_heads=[1] * 4, window_size=2, **stages)
            config = hf.Mask2FormerConfig(
                backbone_config=backbone, num_queries=6, **widths, **layers, **labels
            )
            auto, processor = (
                hf.AutoModelForUniversalSegmentation,
                hf.Mask2FormerImageProcessor(**colours),
            )
        case "eomt":
            config = hf.EomtConfig(num_queries=6, num_blocks=2, **vit, **labels)
            split = {"size": {"shortest_edge": 64, "longest_edge": None}, "do_split_image": True}
            auto, processor = (
                hf.AutoModelForUniversalSegmentation,
                hf.EomtImageProcessor(**split, **colours),
            )
    model = auto.from_config(config).eval()
    if hasattr(model, "class_predictor"):  # or all queries would say much the same
        with torch.no_grad():
            model.class_predictor.weight.mul_(30)
            for name, weight in model.named_parameters():
                if weight.ndim > 1 and ("mask" in name or "queries" in name):
                    weight.normal_(std=0.3)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor
