"""Smooth (C, h, w) floats as small whole numbers, which compress well.

Each value is rounded to a number of steps, less the one in the row above. Those differences
0, -1, 1, -2 and so on are stored as 0, 1, 2, 3. Both wrap around at 16 bits.
"""

import numpy as np
from numba import njit

_MOST = np.float32(32767)  # steps


@njit(cache=True, nogil=True, error_model="numpy")
def pack(values: np.ndarray, step: np.float32) -> np.ndarray:
    packed = np.empty(values.shape, np.uint16)
    for plane in range(len(values)):
        above = np.zeros(values.shape[2], np.int32)
        for y in range(values.shape[1]):
            row, result = values[plane, y], packed[plane, y]
            for x in range(len(row)):
                steps = np.int32(min(_MOST, max(-_MOST, np.rint(row[x] / step))))
                rise, above[x] = np.int16(steps - above[x]), steps
                result[x] = (rise << 1) ^ (rise >> 15)
    return packed


@njit(cache=True, nogil=True)
def unpack(packed: np.ndarray, step: np.float32) -> np.ndarray:
    values = np.empty(packed.shape, np.float32)
    for plane in range(len(packed)):
        steps = np.zeros(packed.shape[2], np.int16)
        for y in range(packed.shape[1]):
            row, result = packed[plane, y], values[plane, y]
            for x in range(len(row)):
                steps[x] += np.int16(row[x] >> 1) ^ -np.int16(row[x] & 1)
                result[x] = np.float32(steps[x]) * step
    return values
