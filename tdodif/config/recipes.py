"""How each recipe differs from the defaults. None touches round 0, so all can share it."""

from typing import Any

# The published recipes have none of what `recommended` adds.
_PLAIN_LABELS = {"zooms": [1], "portion": 0.2}
_PLAIN_TRAINING = {
    "epochs": 10,
    "class_balance": 0,
    "dice_weight": 0,
    "batch_norm": "target",
    "average": False,
    "restyle": 0,
}

RECIPES: dict[str, dict[str, Any]] = {
    "recommended": {},
    "paper": {
        "rehearse": {"steps": 0},
        "pseudo_labels": {**_PLAIN_LABELS, "diffusion": ["temporal", "spatial"]},
        "train": {
            **_PLAIN_TRAINING,
            "lr": 1e-4,
            "encoder_lr_factor": 1,
            "momentum": 0.5,
            "weight_decay": 0,
            "lr_decay": 0,
            "spatial_weight": 0.1,
            "temporal_weight": 5,
        },
    },
    "corda": {
        "rehearse": {"steps": 0},
        "pseudo_labels": {**_PLAIN_LABELS, "diffusion": []},
        "train": {
            **_PLAIN_TRAINING,
            "optimizer": "sgd",
            "lr": 2.5e-3,
            "weight_decay": 5e-4,
            "lr_decay": 0.9,
            "target_weight": 0,
            "mix_weight": 1,
            "depth_weight": 0.01,
        },
    },
}
