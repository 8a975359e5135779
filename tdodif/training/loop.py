"""The one training loop: resumable, reproducible, on one device or several."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.models.device import half_type
from tdodif.parallel import progress
from tdodif.store import FORMAT_VERSION, check_version
from tdodif.training.curves import Curves
from tdodif.training.distributed import rank, world_size
from tdodif.training.kernels import training_kernels
from tdodif.training.weight_gradients import WeightGradients

Batch = Mapping[str, Any]  # of tensors, or of further batches

# Between saves; or 50 times what a save takes, if that is longer.
SAVE_SECONDS = float(os.environ.get("TDODIF_SAVE_SECONDS", 30))
_CHECK_STEPS = 10  # reading a loss makes the processor wait for the GPU


@dataclass(frozen=True)
class Progress:
    """Where a job keeps its state and curves. State saved under another fingerprint is ignored."""

    folder: Path
    fingerprint: str

    @property
    def state_file(self) -> Path:
        return self.folder / "state.pt"


def fit(
    objective: nn.Module,
    batches: Callable[[int], Batch],
    optimizer: torch.optim.Optimizer,
    *,
    steps: int,
    seed: int = 0,
    rate_factor: Callable[[float], float] = lambda _: 1.0,
    after_step: Callable[[int], None] = lambda _: None,
    loader_workers: int = 0,
    saved: Progress | None = None,
) -> list[dict[str, float]]:
    """Minimise the sum of the named terms that `objective(batch)` returns; give them per step.

    `batches` must be a pure function of its index, and all other state must be in `objective`'s
    state dict: that is what makes a resumed run equal an uninterrupted one. Each batch gains the
    key `elapsed`, the share of the steps that is done, which `rate_factor` also receives.
    """
    device = next(objective.parameters()).device
    scaler = torch.GradScaler(device.type, enabled=half_type(device) == torch.float16)
    parts: dict[str, Any] = {"objective": objective, "optimizer": optimizer, "scaler": scaler}
    rates = [group["lr"] for group in optimizer.param_groups]
    history = _resume(saved, parts) if saved else []
    start = len(history)
    if world_size() > 1:
        objective = DistributedDataParallel(
            objective, find_unused_parameters=True, broadcast_buffers=False
        )
    # Other loaders import torch anew, which takes seconds. But DDP may not survive a fork.
    forks = loader_workers and sys.platform == "linux" and world_size() == 1
    loader = DataLoader(
        _Batches(batches),
        batch_size=None,
        sampler=range(start * world_size() + rank(), steps * world_size(), world_size()),
        num_workers=loader_workers,
        multiprocessing_context="fork" if forks else None,
        pin_memory=device.type == "cuda",
    )
    # Several processes would average their gradients before these are there.
    alone = world_size() == torch.get_num_threads() == 1
    aside = WeightGradients(loader_workers) if alone else None
    leader = rank() == 0
    stream: Iterable[Batch | UserError] = loader
    unread: list[dict[str, Tensor]] = []
    next_save = time.monotonic() + SAVE_SECONDS
    with Curves(saved.folder if saved and leader else None, history) as curves:
        for step, batch in enumerate(progress(stream, steps, "train", start), start):
            if isinstance(batch, UserError):
                raise batch
            torch.manual_seed(
                int(np.random.SeedSequence([seed, step, rank()]).generate_state(1)[0])
            )
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * rate_factor(step / steps)
            with training_kernels(device, aside):
                terms = objective({**_to(batch, device), "elapsed": step / steps})
            optimizer.zero_grad()
            scaler.scale(torch.stack(list(terms.values())).sum()).backward()
            if aside:
                aside.collect()
            scaler.step(optimizer)
            scaler.update()
            after_step(step)

            unread.append({name: value.detach() for name, value in terms.items()})
            if len(unread) == _CHECK_STEPS or step + 1 == steps:
                while unread:
                    history.append(_finite(unread.pop(0), len(history)))
                    curves.add(history[-1])
                if saved and leader and time.monotonic() >= next_save:
                    began = time.monotonic()
                    _save(saved, parts, history)
                    next_save = began + max(SAVE_SECONDS, 50 * (time.monotonic() - began))
    return history


class _Batches(Dataset[Batch | UserError]):
    def __init__(self, batches: Callable[[int], Batch]) -> None:
        self.batches = batches

    def __getitem__(self, index: int) -> Batch | UserError:
        try:
            return self.batches(index)
        except UserError as error:  # raised in a worker, it would arrive wrapped in a traceback
            return error


def _to(batch: Batch, device: torch.device) -> Batch:
    return {
        name: part.to(device, non_blocking=True) if isinstance(part, Tensor) else _to(part, device)
        for name, part in batch.items()
    }


def _finite(terms: Mapping[str, Tensor], step: int) -> dict[str, float]:
    values = {name: value.item() for name, value in terms.items()}
    if broken := [name for name, value in values.items() if not math.isfinite(value)]:
        raise UserError(
            f"The loss term {', '.join(broken)} is not finite at step {step + 1}. "
            "Lower `lr`, or that term's weight."
        )
    return values


def _save(saved: Progress, parts: Mapping[str, Any], history: list[dict[str, float]]) -> None:
    state = {name: part.state_dict() for name, part in parts.items()}
    header = {"version": FORMAT_VERSION, "fingerprint": saved.fingerprint, "history": history}
    with atomic(saved.state_file) as partial, partial.open("wb") as file:
        torch.save(state | header, file)


def _resume(saved: Progress, parts: Mapping[str, Any]) -> list[dict[str, float]]:
    """Load a matching saved state into `parts`, and return the losses of the steps it had done."""
    if not saved.state_file.exists():
        return []
    state = torch.load(saved.state_file, map_location="cpu", weights_only=True)
    check_version(saved.state_file, state["version"])
    if state["fingerprint"] != saved.fingerprint:
        return []
    for name, part in parts.items():
        part.load_state_dict(state[name])
    logging.getLogger(__name__).warning("Resuming at step %d.", len(state["history"]) + 1)
    return state["history"]
