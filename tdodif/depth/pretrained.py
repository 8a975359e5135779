"""Depth from a pretrained Hugging Face model."""

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoImageProcessor, AutoModelForDepthEstimation, PretrainedConfig

from tdodif.depth.scale import to_metres
from tdodif.errors import UserError
from tdodif.hub import inert_config, pinned_revision

# Nothing in a model's output tells metres from relative inverse depth, so each family is listed.
# Depth Anything comes in both kinds, and says which in its config.
IS_METRIC = {"depth_pro": True, "dpt": False, "glpn": True, "zoedepth": True}


class PretrainedDepth:
    """The depth model with the Hugging Face id or in the folder `name`. No remote code is run."""

    def __init__(self, name: str, device: torch.device | str = "cpu") -> None:
        try:
            revision = pinned_revision(name)
            config = inert_config(PretrainedConfig.get_config_dict(name, revision=revision)[0])
            options: dict = {"revision": revision, "trust_remote_code": False}
            self.processor = AutoImageProcessor.from_pretrained(name, **options)
            self.model, loading = AutoModelForDepthEstimation.from_pretrained(
                name, config=config, output_loading_info=True, **options
            )
        except (OSError, RuntimeError, ValueError, SafetensorError) as error:
            raise UserError(f"{name}: cannot be loaded as a depth model. {error}") from error
        # Only the head is checked: published DPT weights lack a layer that is never used.
        if any("head" in key for key in loading["missing_keys"]):
            raise UserError(f"{name}: has no weights for a depth head. Choose a depth model.")
        self.is_metric = _is_metric(name, self.model.config)
        self.model.to(device, torch.float32).eval()

    @torch.inference_mode()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        """The float32 (H, W) depth in metres of a uint8 RGB image (H, W, 3)."""
        inputs = self.processor(image, return_tensors="pt", input_data_format="channels_last")
        outputs = self.model(**inputs.to(self.model.device))
        sizes = {"target_sizes": [image.shape[:2]]}
        if self.model.config.model_type == "zoedepth":  # it must take its own padding off again
            sizes["source_sizes"] = sizes["target_sizes"]
        (result,) = self.processor.post_process_depth_estimation(outputs, **sizes)
        values = result["predicted_depth"].cpu().numpy().reshape(image.shape[:2])
        # Bicubic enlarging can overshoot below zero at an edge.
        return np.where(values > 0, values, np.nan) if self.is_metric else to_metres(values)


def _is_metric(name: str, config: PretrainedConfig) -> bool:
    if config.model_type == "depth_anything":
        return config.depth_estimation_type == "metric"
    if config.model_type not in IS_METRIC:
        families = ", ".join(["depth_anything", *IS_METRIC])
        raise UserError(f"{name}: is a {config.model_type} model. Use one of {families}.")
    return IS_METRIC[config.model_type]
