"""One GeoTIFF or COG: its grid, its time, and its bands with their scales and nodata."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
import shapely.affinity
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geomir.bags import Reading
from geomir.errors import InputError, ServiceError, unreachable
from geomir.readers import known_layers, wavelengths
from geomir.readers.dates import When, parse_time, raster_time, without_time
from geomir.readers.stored import Band, Plane
from geomir.web import File, Url

_BY_RANGES = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
    "GDAL_HTTP_CONNECTTIMEOUT": 5,
    "GDAL_HTTP_MAX_RETRY": 4,
    "GDAL_HTTP_RETRY_DELAY": 1,
}

# Whether a scene needs a grid is for its job to say. Threads cannot each set a filter of their own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class _Layout(NamedTuple):
    crs: str | None
    transform: tuple[float, ...]
    shape: tuple[int, int]


@dataclass(frozen=True)
class Part:
    """The bands that one file holds for one time."""

    path: File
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


def parts_of(path: File, reading: Reading) -> list[Part]:
    with _opened(path) as raster:
        layout = _Layout(raster.crs and raster.crs.to_wkt(), raster.transform[:6], raster.shape)
        tags, block = raster.tags(), raster.block_shapes[0]
        alpha = [i for i in raster.indexes if _is_transparency(raster, i)]
        indexes, flags = [i for i in raster.indexes if i not in alpha], raster.mask_flag_enums[0]
        masked = MaskFlags.per_dataset in flags and (bool(alpha) or MaskFlags.alpha not in flags)
        about = raster.descriptions, raster.units, raster.nodatavals, raster.scales, raster.offsets
        described = dict(enumerate(zip(*about, raster.dtypes, strict=True), start=1))
        centres = _wavelengths(raster, indexes) if len(indexes) > 1 else None
        bad = {i for i in indexes if centres is not None and raster.tags(i).get("bbl") == "0"}
    names = {i: (described[i][0] or "").strip() for i in indexes}
    # Earth Engine's toBands() puts a whole series in one file, with each date in a band's name.
    stack = all(whens := [parse_time(name) for name in names.values()])
    when = None if stack else raster_time(path, tags, reading.time_pattern)
    by_time: dict[When, list[int]] = defaultdict(list)
    for i, own in zip(indexes, whens, strict=True):
        by_time[when or own].append(i)  # type: ignore[index]

    def bands(own: list[int]) -> Iterator[Band]:
        planes = partial(_read, path.absolute(), own, masked)
        for position, i in enumerate(own):
            _, unit, nodata, scale, offset, dtype = described[i]
            name = without_time(names[i]).strip("_- ") if stack else names[i]
            name = name or f"band_{position + 1 if stack else i}"
            read = Plane(planes, position)
            band = Band(name, read, unit or "", nodata, scale, offset, dtype=dtype, bad=i in bad)
            is_bare = len(own) == 1 and scale == 1
            yield replace(band, **known_layers.corrections(path.name, dtype) if is_bare else {})

    return [
        Part(
            path,
            layout,
            block,
            when,
            tuple(wavelengths.at_wavelengths(list(bands(own)), None if stack else centres)),
            "geomir_version" in tags,
        )
        for when, own in by_time.items()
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


def _wavelengths(raster: rasterio.DatasetReader, indexes: list[int]) -> np.ndarray | None:
    """Look where GDAL puts the wavelengths of an ENVI file, and then in the bands' names."""
    for domain, key in ((None, "wavelength"), ("IMAGERY", "CENTRAL_WAVELENGTH_UM")):
        if key in (first := raster.tags(indexes[0], ns=domain)):
            unit = "um" if domain else (raster.tags() | first).get("wavelength_units", "")
            with suppress(KeyError, ValueError):
                stated = [float(raster.tags(i, ns=domain)[key]) for i in indexes]
                return wavelengths.nanometres(stated, unit)
    names = raster.descriptions
    return wavelengths.in_names([names[i - 1] or "" for i in indexes])


def _read(path: File, indexes: list[int], masked: bool, rows: slice, cols: slice) -> np.ndarray:
    with _opened(path) as raster:
        window = (rows.start, rows.stop), (cols.start, cols.stop)
        return raster.read(indexes, window=window, masked=masked)


@contextmanager
def _opened(path: File) -> Iterator[rasterio.DatasetReader]:
    remote = isinstance(path, Url)
    name = path.signed() if isinstance(path, Url) else path
    try:
        # The driver is named, since a VRT that is called .tif could point anywhere.
        with (
            rasterio.Env(**_BY_RANGES) if remote else nullcontext(),
            rasterio.open(name, driver="GTiff") as raster,
        ):
            yield raster
    except RasterioError as error:
        if isinstance(path, Url):
            status = re.search(r"HTTP response code.*: (\d+)", str(error))
            raise ServiceError(
                f"{path} {f'answers {status[1]}' if status else 'cannot be read as a GeoTIFF'}. "
                "Check the address and the network. The server must take range requests."
            ) from None
        if not path.exists():
            raise unreachable(path) from error
        cause = "is empty" if not path.stat().st_size else None
        raise InputError(
            f"{path} {cause or 'is cut off, damaged or not a GeoTIFF'}. "
            "Download or export it again."
        ) from error
