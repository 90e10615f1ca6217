"""How this package's loops are compiled, and the array types that they pass."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Box = tuple[slice, ...]
Spacing = tuple[float, float, float]

# Serial and free of the GIL, so that callers bring their own threads. Dividing by zero gives NaN, as in NumPy.
kernel = njit(nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True)
# The same for sums whose order of addition does not matter, which lets LLVM vectorise them.
summing_kernel = njit(
    nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True, fastmath={"reassoc", "contract"}
)
