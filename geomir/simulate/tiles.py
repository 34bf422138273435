"""Writing a MODIS land tile as NASA does: stored integers on a sinusoidal grid, in HDF4."""

from pathlib import Path

import numpy as np
import pandas as pd

from geomir.sampling.grid import Grid
from geomir.simulate.granules import Datasets, write_datasets

CLEAR_LAND, CLOUDY_LAND = 0b1000, 0b1001
REFLECTANCE = {"scale_factor": 1e-4, "valid_range": [-100, 16000], "units": "reflectance"}

_TILE_M = 1_111_950.52


def write_tile(
    folder: Path, product: str, day: np.datetime64, grid: Grid, datasets: Datasets
) -> Path:
    """Write datasets that cover `grid`, which may be a subset of a tile."""
    west, north = grid.to_xy(grid.rows.start, grid.cols.start)
    east, south = grid.to_xy(grid.rows.stop, grid.cols.stop)
    tile = f"h{int(west / _TILE_M + 18.001):02}v{int(9.001 - north / _TILE_M):02}"
    structure = (
        f"XDim={len(grid.cols)}\nYDim={len(grid.rows)}\n"
        f"UpperLeftPointMtrs=({west:.6f},{north:.6f})\nLowerRightMtrs=({east:.6f},{south:.6f})\n"
        "Projection=GCTP_SNSOID\n"
    )
    path = folder / f"{product}.A{pd.Timestamp(day):%Y%j}.{tile}.061.simulated.hdf"
    return write_datasets(path, datasets, {"StructMetadata.0": structure})
