"""Measurements beside their baselines. Run nothing else on the machine meanwhile."""
