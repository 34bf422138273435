"""The rasters and tables that ``detect`` writes."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil

from geomir import __version__
from geomir.outputs.cog import COG_OPTIONS
from geomir.outputs.tables import write_table
from geomir.readers.tiff_file import MAP_TAG
from geomir.sampling.cubes import SceneCube
from geomir.spectral.scanning import Strips

TABLES = "detections.csv", "detections.geojson", "scores.csv"

_CACHE_BYTES = 32 << 20
_BLOCK = 512


def tables_in(folder: Path) -> list[Path]:
    """List an earlier run's tables, none of which may outlive the rest."""
    return [folder / name for name in TABLES if (folder / name).is_file()]


def write_tables(folder: Path, detections: pd.DataFrame, scores: pd.DataFrame | None) -> None:
    write_table(detections, folder / TABLES[0])
    if "lon" in detections:
        placed = detections.dropna(subset="lon")
        write_table(placed, folder / TABLES[1], placed[["lon", "lat"]])
    if scores is not None:
        write_table(scores, folder / TABLES[2])


def write_scores(strips: Strips, cube: SceneCube, path: Path, tags: Mapping[str, str]) -> Strips:
    """Pass strips on while writing them to a COG on the scene's own grid, if it has one."""
    (height, width, _), plain = cube.shape, path.with_suffix(".strips")
    crs, transform = cube.placement or (None, None)
    top = checksum = 0
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        with rasterio.open(
            plain, "w", "GTiff", width, height, 1, crs, transform, "float32", np.nan
        ) as raster:
            raster.set_band_description(1, "score")
            raster.update_tags(**tags, **{MAP_TAG: __version__})
            for strip in strips:
                raster.write(strip, 1, window=((top, top + len(strip)), (0, width)))
                top, checksum = top + len(strip), _checksum(strip, checksum)
                yield strip
        options = COG_OPTIONS | {"level": 1, "num_threads": "all_cpus", "bigtiff": "if_safer"}
        rasterio.shutil.copy(plain, path, **options)
        plain.unlink()
        # GDAL reports some failures to write, such as a full disk, only in its log.
        with rasterio.open(path) as raster:
            read = 0
            for top in range(0, height, _BLOCK):
                rows = top, min(top + _BLOCK, height)
                read = _checksum(raster.read(1, window=(rows, (0, width))), read)
    if read != checksum:
        raise OSError(f"{path.name} does not read back as it was written")


def _checksum(values: np.ndarray, so_far: int) -> int:
    return zlib.crc32(np.where(np.isnan(values), 0, values).tobytes(), so_far)
