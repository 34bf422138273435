"""GeoTIFF and COG, with their scales, nodata and band names."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geomir.bags import Reading, Tally
from geomir.errors import InputError
from geomir.readers.dates import raster_time
from geomir.readers.lazy import lazy_layers
from geomir.readers.scene import Scene, grid_mapping, to_lon_lat
from geomir.readers.source import Source
from geomir.readers.stored import Band, resolve_crs, stored_scene

SUFFIXES = (".tif", ".tiff", ".gtif", ".cog")
MAP_TAG = "geomir_version"


def find_sources(paths: Sequence[Path], reading: Reading, left_out: Tally) -> list[Source]:
    """Date each file. Files of one time are tiles of one image, unless they share a grid."""
    grids, maps = {}, set()
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        for path in paths:
            with _opened(path) as raster:
                if raster.transform.is_identity:
                    raise InputError(
                        f"{path} is not georeferenced, so its pixels have no place on Earth. "
                        "Export it again as a GeoTIFF on a map grid."
                    )
                when = raster_time(path, raster.tags(), reading.time_pattern)
                if MAP_TAG in raster.tags():
                    maps.add(path)
                grids[path] = when.time, (str(when.time), raster.transform, raster.shape)
    uses = Counter((path in maps, grid) for path, (_, grid) in grids.items())
    stacked = {grid[0] for (_, grid), number in uses.items() if number > 1}
    stems = Counter(path.stem for path in paths)

    def series(path: Path, time: np.datetime64) -> str:
        if str(time) not in stacked:
            return ""
        return path.stem if stems[path.stem] == 1 else f"{path.parent.name}-{path.stem}"

    return [
        Source(
            str(path),
            partial(open_geotiff, path, reading),
            time,
            series(path, time),
            is_map=path in maps,
        )
        for path, (time, _) in grids.items()
    ]


def open_geotiff(path: Path, reading: Reading) -> Scene:
    with _opened(path) as raster:
        indexes = [i for i in raster.indexes if raster.colorinterp[i - 1] != ColorInterp.alpha]
        bands = [
            Band(
                name=(raster.descriptions[i - 1] or "").strip() or f"band_{i}",
                unit=raster.units[i - 1] or "",
                nodata=raster.nodatavals[i - 1],
                scale=raster.scales[i - 1],
                offset=raster.offsets[i - 1],
            )
            for i in indexes
        ]
        masked = MaskFlags.per_dataset in raster.mask_flag_enums[0]
        scene = stored_scene(
            str(path),
            partial(_read_window, path.absolute(), indexes, masked),
            bands,
            shape=raster.shape,
            block=raster.block_shapes[0],
            when=raster_time(path, raster.tags(), reading.time_pattern),
            reading=reading,
        )
        crs = resolve_crs(str(path), raster.crs and raster.crs.to_wkt(), reading)
        transform, (height, width) = raster.transform, raster.shape
    scene = scene.assign_coords(spatial_ref=grid_mapping(crs))
    if transform.b or transform.d:
        locate = partial(_rotated_positions, transform, crs.to_wkt())
        return scene.assign_coords(
            lazy_layers(locate, (height, width), {"lon": float, "lat": float})
        )
    return scene.assign_coords(
        x=transform.c + transform.a * (np.arange(width) + 0.5),
        y=transform.f + transform.e * (np.arange(height) + 0.5),
    )


def _read_window(
    path: Path, indexes: list[int], masked: bool, rows: slice, cols: slice
) -> list[np.ndarray]:
    with _opened(path) as raster:
        window = (rows.start, rows.stop), (cols.start, cols.stop)
        return list(raster.read(indexes, window=window, masked=masked))


def _rotated_positions(
    t: rasterio.Affine, crs: str, rows: np.ndarray, cols: np.ndarray
) -> dict[str, np.ndarray]:
    r, c = rows + 0.5, cols + 0.5
    lon, lat = to_lon_lat(crs, t.a * c + t.b * r + t.c, t.d * c + t.e * r + t.f)
    return {"lon": lon, "lat": lat}


@contextmanager
def _opened(path: Path) -> Iterator[rasterio.DatasetReader]:
    try:
        # The driver is named, since a VRT that is called .tif could point anywhere.
        with rasterio.open(path, driver="GTiff") as raster:
            yield raster
    except RasterioError as error:
        cause = "is empty" if path.is_file() and not path.stat().st_size else None
        raise InputError(
            f"{path} {cause or 'is cut off, damaged or not a GeoTIFF'}. "
            "Download or export it again."
        ) from error
