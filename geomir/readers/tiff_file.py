"""One GeoTIFF or COG: its grid, its time, and its bands with their scales and nodata."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
import shapely.affinity
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from geomir.bags import Reading
from geomir.errors import InputError
from geomir.readers.dates import When, parse_time, raster_time, without_time
from geomir.readers.stored import Band

MAP_TAG = "geomir_version"


class _Layout(NamedTuple):
    crs: str | None
    transform: tuple[float, ...]
    shape: tuple[int, int]


@dataclass(frozen=True)
class Part:
    """The bands that one file holds for one time."""

    path: Path
    layout: _Layout
    block: tuple[int, int]
    when: When
    bands: tuple[Band, ...]
    is_map: bool

    @property
    def grid(self) -> tuple[object, ...]:
        """Tell grids apart, but not by rounding in the last digits."""
        a, b, c, d, e, f = self.layout.transform
        step = abs(a) + abs(b)
        corner = (round(value / step + 0.123, 2) for value in (c, f))
        return self.layout.shape, *corner, *(f"{value:.6g}" for value in (a, b, d, e)), self.is_map

    @property
    def outline(self) -> shapely.Geometry:
        a, b, c, d, e, f = self.layout.transform
        return shapely.affinity.affine_transform(
            shapely.box(0, 0, *self.layout.shape[::-1]), (a, b, d, e, c, f)
        )

    def as_layer(self, name: str) -> "Part":
        return replace(self, bands=(replace(self.bands[0], name=name),))


def parts_of(path: Path, reading: Reading) -> list[Part]:
    with _opened(path) as raster:
        if raster.transform.is_identity:
            raise InputError(
                f"{path} is not georeferenced, so its pixels have no place on Earth. "
                "Export it again as a GeoTIFF on a map grid."
            )
        layout = _Layout(raster.crs and raster.crs.to_wkt(), raster.transform[:6], raster.shape)
        tags, block = raster.tags(), raster.block_shapes[0]
        alpha = [i for i in raster.indexes if _is_transparency(raster, i)]
        indexes, flags = [i for i in raster.indexes if i not in alpha], raster.mask_flag_enums[0]
        masked = MaskFlags.per_dataset in flags and (bool(alpha) or MaskFlags.alpha not in flags)
        about = raster.descriptions, raster.units, raster.nodatavals, raster.scales, raster.offsets
        described = dict(enumerate(zip(*about, raster.dtypes, strict=True), start=1))
    names = {i: (described[i][0] or "").strip() for i in indexes}
    # Earth Engine's toBands() puts a whole series in one file, with each date in a band's name.
    stack = all(whens := [parse_time(name) for name in names.values()])
    when = None if stack else raster_time(path, tags, reading.time_pattern)
    by_time: dict[When, list[int]] = defaultdict(list)
    for i, own in zip(indexes, whens, strict=True):
        by_time[when or own].append(i)  # type: ignore[index]

    def band(i: int, planes: "_Planes") -> Band:
        _, unit, nodata, scale, offset, dtype = described[i]
        name = without_time(names[i]).strip("_- ") if stack else names[i]
        position = planes.indexes.index(i)
        name = name or f"band_{position + 1 if stack else i}"
        return Band(name, partial(planes, position), unit or "", nodata, scale, offset, dtype=dtype)

    readers = {when: _Planes(path.absolute(), own, masked) for when, own in by_time.items()}
    return [
        Part(path, layout, block, when, tuple(band(i, own) for i in own.indexes), MAP_TAG in tags)
        for when, own in readers.items()
    ]


def _is_transparency(raster: rasterio.DatasetReader, index: int) -> bool:
    """GDAL calls the fourth band of any 8-bit image alpha, though it is often near infrared."""
    if raster.colorinterp[index - 1] != ColorInterp.alpha:
        return False
    rows = np.unique(np.linspace(0, raster.height - 1, 9).astype(int))
    seen = np.concatenate(
        [raster.read(index, window=((r, r + 1), (0, raster.width))) for r in rows]
    )
    return bool(2 * np.isin(seen, (255, 65535)).sum() >= np.count_nonzero(seen))


@dataclass(frozen=True, eq=False)
class _Planes:
    """Reads a file's bands together, as they are often stored, and hands them out one by one."""

    path: Path
    indexes: list[int]
    masked: bool

    def __call__(self, position: int, rows: slice, cols: slice) -> np.ndarray:
        window = (rows.start, rows.stop), (cols.start, cols.stop)
        if getattr(_last, "key", None) != (self, window):
            with _opened(self.path) as raster:
                _last.planes = raster.read(self.indexes, window=window, masked=self.masked)
            _last.key = self, window
        return _last.planes[position]


_last = threading.local()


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
