"""Depth from files, stereo pairs, pretrained models or video.

Every source gives float32 (H, W) depth z in metres: inf where infinitely far, NaN where unknown.
Only `pretrained` and `monocular` import torch.
"""
