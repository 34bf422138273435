"""Writing Cloud-Optimised GeoTIFFs a strip at a time."""

import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
import rasterio.shutil
import xarray as xr
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from geomir.outputs.provenance import Provenance, as_tags
from geomir.readers.lazy import layers_by_window
from geomir.readers.scene import crs_of, extent_of, step_of

_OPTIONS = {
    "driver": "COG",
    "compress": "deflate",
    "level": 1,
    "predictor": "yes",
    "overview_resampling": "average",
    "num_threads": "all_cpus",
    "bigtiff": "if_safer",
}
_CACHE_BYTES = 32 << 20
_BLOCK = 512


class Layout(NamedTuple):
    height: int
    width: int
    crs: Any
    transform: rasterio.Affine | None
    units: Mapping[str, str]
    """By the name of each band, in order."""

    @classmethod
    def of(cls, frame: xr.Dataset, units: Mapping[str, str]) -> "Layout":
        """Lay bands on the coordinates of a north-up map."""
        west, _, _, north = extent_of(frame)
        transform = rasterio.Affine(step_of(frame, "x"), 0, west, 0, step_of(frame, "y"), north)
        return cls(frame.sizes["y"], frame.sizes["x"], crs_of(frame), transform, units)


def writing(
    strips: Iterable[np.ndarray], layout: Layout, path: Path, made_by: Provenance
) -> Iterator[np.ndarray]:
    """Pass on strips of ``(band, row, column)`` while writing them as float32. NaN is nodata."""
    plain, (height, width, crs, transform, units) = path.with_suffix(".strips"), layout
    top = written = read = 0
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
            with rasterio.open(
                plain, "w", "GTiff", width, height, len(units), crs, transform, "float32", np.nan
            ) as raster:
                raster.descriptions, raster.units = tuple(units), tuple(units.values())
                raster.update_tags(**as_tags(made_by))
                for strip in strips:
                    raster.write(strip, window=((top, top := top + strip.shape[1]), (0, width)))
                    written = _checksum(strip, written)
                    yield strip
            rasterio.shutil.copy(plain, path, **_OPTIONS)
            plain.unlink()
            # GDAL reports some failures to write, such as a full disk, only in its log.
            with rasterio.open(path) as raster:
                for top in range(0, height, _BLOCK):
                    rows = top, min(top + _BLOCK, height)
                    read = _checksum(raster.read(window=(rows, (0, width))), read)
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(f"{path.name} is not whole. The disk may be full") from error
    if read != written:
        raise OSError(f"{path.name} does not read back as it was written")


def write_cog(
    strips: Iterable[np.ndarray], layout: Layout, path: Path, made_by: Provenance
) -> None:
    deque(writing(strips, layout, path, made_by), maxlen=0)


def read_later(path: Path, layout: Layout) -> dict[str, xr.Variable]:
    """Give the bands of a written file, to be read when they are used."""
    reads = {
        name: (partial(_read, path.absolute(), band), np.float32)
        for band, name in enumerate(layout.units, start=1)
    }
    return layers_by_window(reads, (layout.height, layout.width), (_BLOCK, _BLOCK))


def _read(path: Path, band: int, rows: slice, cols: slice) -> np.ndarray:
    with rasterio.open(path) as raster:
        return raster.read(band, window=((rows.start, rows.stop), (cols.start, cols.stop)))


def _checksum(strip: np.ndarray, so_far: int) -> int:
    by_row = np.where(np.isnan(strip), 0, strip).astype(np.float32, copy=False).swapaxes(0, 1)
    return zlib.crc32(by_row.tobytes(), so_far)
