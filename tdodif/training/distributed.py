"""Running one function in several processes of one machine, for PyTorch DDP."""

import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing

from tdodif.errors import UserError, is_out_of_memory


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def launch(work: Callable[[], None], processes: int) -> None:
    """Call the picklable `work` once in each of `processes` processes, each on its own GPU."""
    if processes == 1:
        work()
        return
    if 0 < torch.cuda.device_count() < processes:
        raise UserError(
            f"compute.train_processes is {processes}, but this job sees "
            f"{torch.cuda.device_count()} GPUs. Lower it."
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            torch.multiprocessing.spawn(_join, (work, processes, folder), nprocs=processes)
        except torch.multiprocessing.ProcessRaisedException:
            for failure in folder.glob("error*"):
                raise pickle.loads(failure.read_bytes()) from None
            raise


def _join(index: int, work: Callable[[], None], processes: int, folder: Path) -> None:
    if torch.cuda.is_available():
        torch.cuda.set_device(index)
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    # A file rather than a port, which another job on the same node might hold.
    dist.init_process_group(backend, (folder / "group").as_uri(), rank=index, world_size=processes)
    try:
        work()
    except (UserError, RuntimeError) as error:
        if isinstance(error, UserError) or is_out_of_memory(error):
            # Handed over whole, since spawn() passes on nothing but a traceback's text.
            (folder / f"error{index}").write_bytes(pickle.dumps(error))
        raise
    dist.destroy_process_group()
