"""A procedural street, driven through in any fog, with exact labels, depth and optical flow.

`scene` lays out the solids, `rays` finds which one each ray hits, `surfaces` colours the hits,
and `drive` moves the camera.
"""

from tdodif.data.street.drive import View, render, street_camera, true_flow
from tdodif.data.street.scene import CLASSES

__all__ = ["CLASSES", "View", "render", "street_camera", "true_flow"]
