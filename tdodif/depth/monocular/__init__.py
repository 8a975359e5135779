"""Depth learnt from video alone: Monodepth2 (Godard et al., 2019) with CorDA's changes.

Train a `ViewSynthesis` objective on `Triplets`, then `predict` with its depth network.
"""

from tdodif.depth.monocular.networks import DepthNetwork, predict
from tdodif.depth.monocular.objective import ViewSynthesis
from tdodif.depth.monocular.triplets import Triplets

__all__ = ["DepthNetwork", "Triplets", "ViewSynthesis", "predict"]
