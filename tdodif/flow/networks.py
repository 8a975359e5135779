"""The flow estimators that are networks, by their `flow.method`."""

from pathlib import Path

from tdodif.flow import FlowEstimator
from tdodif.flow.pdcnet import load_pdcnet
from tdodif.flow.raft import load_raft
from tdodif.models.device import default_device


def network_estimator(method: str, weights: str | None) -> FlowEstimator:
    if method == "pdcnet":
        return load_pdcnet(Path(str(weights)), default_device())
    return load_raft(Path(weights) if weights else None, default_device())
