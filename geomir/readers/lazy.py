"""Turning a reader's functions into lazy xarray variables.

A swath is read by pixels and a grid by windows. Either can then be indexed in any way.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.core import indexing

from geomir import ragged

ReadPixels = Callable[[np.ndarray, np.ndarray], Mapping[str, np.ndarray]]
"""Takes flat arrays of rows and columns, and gives each layer's values at those pixels."""
ReadWindow = Callable[[slice, slice], np.ndarray]
"""Takes rows and columns, and gives one layer's values there."""

_SMALLEST_READ = 512


def layers_by_pixel(
    read: ReadPixels, shape: tuple[int, int], dtypes: Mapping[str, DTypeLike]
) -> dict[str, xr.Variable]:
    """Make a ``(y, x)`` variable of each layer, for a reader that calibrates only what is asked."""
    shared = _SharedRead(read)
    return {name: _variable(_Layer(shared, name, shape, dtype)) for name, dtype in dtypes.items()}


def layers_by_window(
    reads: Mapping[str, tuple[ReadWindow, DTypeLike]],
    shape: tuple[int, int],
    block: tuple[int, int],
) -> dict[str, xr.Variable]:
    """Make a ``(y, x)`` variable of each layer, for a file that is stored in blocks."""
    shared = _SharedRead(_FromWindows(reads, block))
    return {
        name: _variable(_Layer(shared, name, shape, dtype, read))
        for name, (read, dtype) in reads.items()
    }


def _variable(layer: "_Layer") -> xr.Variable:
    return xr.Variable(("y", "x"), indexing.LazilyIndexedArray(layer))


@dataclass(frozen=True)
class _FromWindows:
    reads: Mapping[str, tuple[ReadWindow, DTypeLike]]
    block: tuple[int, int]

    def __call__(self, rows: np.ndarray, cols: np.ndarray) -> dict[str, np.ndarray]:
        layers = {name: np.empty(len(rows), dtype) for name, (_, dtype) in self.reads.items()}
        for members in self._by_block(rows, cols):
            r, c = rows[members], cols[members]
            top, left, right = int(r.min()), int(c.min()), int(c.max()) + 1
            window = slice(top, int(r.max()) + 1), slice(left, right)
            inside = (r - top) * (right - left) + c - left
            for name, (read, _) in self.reads.items():
                layers[name][members] = read(*window).ravel()[inside]
        return layers

    def _by_block(self, rows: np.ndarray, cols: np.ndarray) -> list[np.ndarray]:
        """Group pixels by the file's blocks, so that memory follows them and not their span."""
        height, width = (side * -(-_SMALLEST_READ // side) for side in self.block)
        return ragged.groups(rows // height * (cols.max() // width + 1) + cols // width)


class _SharedRead:
    """Remembers the last read, because xarray asks for the same pixels one layer at a time."""

    def __init__(self, read: ReadPixels) -> None:
        self.read = read
        self.last: tuple[np.ndarray, np.ndarray, Mapping[str, np.ndarray]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"read": self.read, "last": None}

    def __call__(self, rows: np.ndarray, cols: np.ndarray) -> Mapping[str, np.ndarray]:
        last = self.last
        if last is None or not (np.array_equal(last[0], rows) and np.array_equal(last[1], cols)):
            last = self.last = rows, cols, self.read(rows, cols)
        return last[2]


class _Layer(xr.backends.BackendArray):
    def __init__(
        self,
        pixels: _SharedRead,
        name: str,
        shape: tuple[int, int],
        dtype: DTypeLike,
        window: ReadWindow | None = None,
    ) -> None:
        self.pixels, self.window, self.name = pixels, window, name
        self.shape, self.dtype = shape, np.dtype(dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        axes = list(zip(self.shape, key.tuple, strict=True))
        spans = [range(size)[k] for size, k in axes if isinstance(k, slice)]
        if self.window and len(spans) == 2 and all(span and span.step == 1 for span in spans):
            return self.window(*(slice(span.start, span.stop) for span in spans))
        rows, cols = (np.arange(size)[k] for size, k in axes)
        if not isinstance(key, indexing.VectorizedIndexer) and cols.ndim:
            rows = rows[..., None]
        rows, cols = np.broadcast_arrays(rows, cols)
        if not rows.size:
            return np.empty(rows.shape, self.dtype)
        values = self.pixels(rows.ravel(), cols.ravel())[self.name]
        return values.astype(self.dtype).reshape(rows.shape)
