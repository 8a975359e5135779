"""For the programs' entry points."""

import ctypes
import gc
import platform


def speed_up_imports() -> None:
    """Importing torch makes a million lasting objects, which the collector would keep scanning."""
    gc.set_threshold(200_000)


def keep_freed_memory() -> None:
    """glibc returns each large tensor to the system, and faulting in the next one's pages takes
    a fifth of a convolutional network's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
        for option, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)
