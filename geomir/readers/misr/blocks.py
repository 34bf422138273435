"""An orbit's 180 blocks, stacked into one image: where and when each of its rows lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import pyproj

from geomir import ragged
from geomir.errors import InputError
from geomir.readers.hdf4 import Hdf4File
from geomir.readers.misr import products


@dataclass(frozen=True, eq=False)
class Track:
    path_number: int
    shifts: np.ndarray
    """How many pixels each block lies across from the first, as the track curves."""

    @classmethod
    def of(cls, path_number: int, file: Hdf4File, band: str) -> "Track":
        steps = file.grid_attribute(f"{band}Band", f"_BLKSOM:{band}Band")
        fineness = file.shapes[field_of(band)][1] // products.LINES
        return cls(path_number, np.append(0, np.cumsum(steps)) / fineness)

    def position(self, block: np.ndarray, line: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """Give longitude and latitude. Blocks count from 0, and whole numbers are pixel centres."""
        along = products.ORIGIN_M[0] + (block * products.LINES + line + 0.5) * products.PIXEL_M
        across = products.ORIGIN_M[1] + (self.shifts[block] + sample + 0.5) * products.PIXEL_M
        return np.array(_projection(self.path_number)(along, across, inverse=True))


@lru_cache(maxsize=233)
def _projection(path_number: int) -> pyproj.Proj:
    return pyproj.Proj(proj="misrsom", path=path_number, ellps="WGS84")


def field_of(band: str) -> str:
    return f"{band} Radiance/RDQI"


def blocks_of(file: Hdf4File) -> range:
    """Give the blocks, counted from 0, that hold data: those in daylight, or a subset's."""
    first, last = (int(file.text(name) or 0) for name in ("Start_block", "End block"))
    if not 1 <= first <= last <= products.BLOCKS:
        raise InputError(f"{file.path} does not say which blocks it holds. Download it again.")
    return range(first - 1, last)


def row_times(file: Hdf4File, blocks: range | None = None) -> np.ndarray:
    """Give the time of each row, from those of the blocks' centres. Some blocks have none."""
    stated = pd.Series(file.column(*products.BLOCK_TIMES), dtype="str").str[:23]
    centres = pd.to_datetime(stated, format="ISO8601", errors="coerce").dropna()
    if not len(centres := centres[centres.astype("str") > "1999"]):
        raise InputError(f"{file.path} does not say when it was taken. Download it again.")
    blocks, step_ms = blocks or blocks_of(file), 1000 * products.BLOCK_S
    at = (np.arange(blocks.start * products.LINES, blocks.stop * products.LINES) + 0.5) / (
        products.LINES
    )
    known, ms = centres.index + 0.5, centres.to_numpy("datetime64[ms]").astype(float)
    return (np.interp(at, known, ms - step_ms * known) + step_ms * at).astype("datetime64[ms]")


def by_block(rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Give each block that some rows touch, which of them it holds, and their lines in it."""
    block, line = np.divmod(rows, products.LINES)
    for members in ragged.groups(block):
        yield int(block[members[0]]), members, line[members]
