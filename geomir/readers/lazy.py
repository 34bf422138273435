"""Turning a reader's function of pixel positions into lazy xarray variables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.core import indexing

ReadPixels = Callable[[np.ndarray, np.ndarray], Mapping[str, np.ndarray]]
"""Takes flat arrays of rows and columns, and gives each layer's values at those pixels."""


def lazy_layers(
    read: ReadPixels, shape: tuple[int, int], dtypes: Mapping[str, DTypeLike]
) -> dict[str, xr.Variable]:
    """Make one ``(y, x)`` variable for each layer that `read` returns.

    Scattered pixels reach `read` as they are, so a reader calibrates only what is asked for.
    """
    shared = _SharedRead(read)
    return {
        name: xr.Variable(("y", "x"), indexing.LazilyIndexedArray(_Layer(shared, name, shape, t)))
        for name, t in dtypes.items()
    }


class _SharedRead:
    """Remembers the last read, because xarray asks for the same pixels one layer at a time."""

    def __init__(self, read: ReadPixels) -> None:
        self.read = read
        self.last: tuple[np.ndarray, np.ndarray, Mapping[str, np.ndarray]] | None = None

    def __call__(self, rows: np.ndarray, cols: np.ndarray) -> Mapping[str, np.ndarray]:
        last = self.last
        if last is None or not (np.array_equal(last[0], rows) and np.array_equal(last[1], cols)):
            last = self.last = rows, cols, self.read(rows, cols)
        return last[2]


class _Layer(xr.backends.BackendArray):
    def __init__(
        self, read: _SharedRead, name: str, shape: tuple[int, int], dtype: DTypeLike
    ) -> None:
        self.read, self.name, self.shape, self.dtype = read, name, shape, np.dtype(dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, cols = (np.arange(size)[k] for size, k in zip(self.shape, key.tuple, strict=True))
        if not isinstance(key, indexing.VectorizedIndexer) and cols.ndim:
            rows = rows[..., None]
        rows, cols = np.broadcast_arrays(rows, cols)
        if not rows.size:
            return np.empty(rows.shape, self.dtype)
        values = self.read(rows.ravel(), cols.ravel())[self.name]
        return values.astype(self.dtype).reshape(rows.shape)
