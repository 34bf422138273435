"""NetCDF files and Zarr stores, through xarray."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from geomir.bags import Reading, Tally
from geomir.errors import blaming
from geomir.readers import filenames
from geomir.readers.arrays import array_sources
from geomir.readers.dates import raster_time
from geomir.readers.source import Source

SUFFIXES = (".nc", ".nc4", ".netcdf", ".zarr")


def find_sources(paths: Sequence[Path], reading: Reading, left_out: Tally) -> list[Source]:
    sources = []
    for path in paths:
        cube, product = open_cube(path), filenames.product_of(path)
        if "geomir_format" in cube.attrs:
            left_out.add_named("file", "holding bags", [path.name])
            continue
        fallback = raster_time(path, {}, reading.time_pattern)
        steps = array_sources(cube, str(path), reading, fallback, product)
        sources += [replace(source, files=(path,)) for source in steps]
    return sources


def open_cube(path: Path) -> xr.Dataset:
    """Open lazily, and unscaled, so that --scale and --nodata replace the file's own."""
    how: dict[str, Any] = (
        {"engine": "zarr", "consolidated": False} if path.is_dir() else {"engine": "netcdf4"}
    )
    with blaming(path):
        return xr.open_dataset(
            path, mask_and_scale=False, decode_timedelta=False, cache=False, **how
        )
