"""For the programs' entry points."""

import gc


def speed_up_imports() -> None:
    """Importing torch makes a million lasting objects, which the collector would keep scanning."""
    gc.set_threshold(200_000)
