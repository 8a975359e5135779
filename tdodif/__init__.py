"""Self-training for semantic segmentation in fog. docs/using-a-model.md has the names below."""

import importlib
from pathlib import Path
from typing import Any

# A wheel carries the workflow inside the package; a checkout has it beside the package.
_package = Path(__file__).parent
ASSETS = _package if (_package / "workflow").is_dir() else _package.parent
WORKFLOW = str(ASSETS / "workflow" / "rules" / "all.smk")

# Imported on first use, so that jobs which run no network never load torch.
_PUBLIC = {
    "data.classes": ["IGNORE"],
    "data.images": ["read_image"],
    "flow.dis": ["dis_flow"],
    "labels.prediction": ["decode"],
    "labels.spatial": ["diffuse_spatial"],
    "labels.superpixels": ["slic"],
    "labels.temporal": ["diffuse_temporal", "match_pixels"],
    "labels.thresholds": [
        "add_to_histogram",
        "class_thresholds",
        "confident_labels",
        "empty_histogram",
    ],
    "models.inference": ["predict"],
    "models.model_file": ["load_model"],
    "training.losses": ["features_at", "spatial_loss", "temporal_loss"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = ["WORKFLOW"]
__all__ += _MODULE_OF


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tdodif' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tdodif.{_MODULE_OF[name]}"), name)
