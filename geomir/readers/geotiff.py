"""GeoTIFF and COG, with their scales, nodata and band names: whole images, layers or stacks."""

import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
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
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geomir.bags import Reading, Tally
from geomir.errors import InputError
from geomir.readers import filenames, known_layers
from geomir.readers.dates import When, parse_time, raster_time, without_time
from geomir.readers.lazy import layers_by_pixel
from geomir.readers.scene import Scene, grid_axes, grid_mapping, to_lon_lat
from geomir.readers.source import Source
from geomir.readers.stored import Band, resolve_crs, stored_scene

SUFFIXES = (".tif", ".tiff", ".gtif", ".cog")
MAP_TAG = "geomir_version"


class _Layout(NamedTuple):
    crs: str | None
    transform: tuple[float, ...]
    shape: tuple[int, int]


@dataclass(frozen=True)
class _Part:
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

    def as_layer(self, name: str) -> "_Part":
        return replace(self, bands=(replace(self.bands[0], name=name),))


def find_sources(paths: Sequence[Path], reading: Reading, left_out: Tally) -> list[Source]:
    """Make a source of each time and grid. Files of one band each are then its layers."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        parts = [
            part for path in (*paths, *_quality_beside(paths)) for part in _parts(path, reading)
        ]
    images: dict[tuple[object, ...], list[_Part]] = defaultdict(list)
    for part in _with_layer_names(parts):
        images[str(part.when.time), filenames.product_of(part.path), part.grid].append(part)
    scenes: list[tuple[list[_Part], str]] = []
    for together in images.values():
        if len(together) == 1 or all(len(part.bands) == 1 for part in together):
            layers = {part.bands[0].name: part for part in together}
            repeats = [part.path.name for part in together if part not in layers.values()]
            left_out.add_named("file", "repeating another file's layer", repeats)
            scenes.append((list(layers.values()), ""))
        else:
            series = filenames.telling_parts([part.path for part in together], [""] * len(together))
            scenes += [([part], name) for part, name in zip(together, series, strict=True)]
    _refuse_overlaps([own[0] for own, series in scenes if not series])
    return [
        Source(
            str(own[0].path),
            partial(_open, own, reading),
            own[0].when.time,
            series,
            is_map=own[0].is_map,
            coarse=own[0].when.coarse,
            product=filenames.product_of(own[0].path),
        )
        for own, series in scenes
    ]


def _refuse_overlaps(images: Sequence[_Part]) -> None:
    """Files of one time are tiles of one image only if they lie side by side."""
    by_time = defaultdict(list)
    for part in images:
        if not part.is_map and not filenames.image_of(part.path):
            by_time[str(part.when.time), part.layout.crs, filenames.product_of(part.path)].append(
                part
            )
    for parts in (own for own in by_time.values() if len(own) > 1):
        boxes = np.array([part.outline for part in parts])
        first, second = shapely.STRtree(boxes).query(boxes)
        shared = shapely.area(shapely.intersection(boxes[first], boxes[second]))
        for n in np.flatnonzero((first != second) & (shared > shapely.area(boxes[first]) / 2)):
            raise InputError(
                f"{parts[first[n]].path} and {parts[second[n]].path.name} show one place at one "
                "time, on different grids. If they are bands, warp them to one grid. If they are "
                "different images, put the time of day in their names, or bag one at a time."
            )


def _quality_beside(paths: Sequence[Path]) -> list[Path]:
    """Find the quality layers of AppEEARS files that were named without them."""
    images = set(filter(None, map(filenames.image_of, paths)))
    folders = {Path(image[0]) for image in images}
    return [
        path
        for path in sorted({path for folder in folders for path in folder.iterdir()} - set(paths))
        if path.suffix.lower() in SUFFIXES and filenames.image_of(path) in images
        if known_layers.quality_rules(filenames.stated_layer(path) or "")
    ]


def _with_layer_names(parts: Sequence[_Part]) -> list[_Part]:
    """Name lone bands by their files, if several files on one grid share a time."""
    by_grid, named = defaultdict(list), []
    for part in parts:
        if len(part.bands) > 1:
            named.append(part)
        elif layer := filenames.stated_layer(part.path):
            named.append(part.as_layer(layer))
        else:
            by_grid[part.grid].append(part)
    for own in by_grid.values():
        if max(Counter((str(part.when.time), part.bands[0].name) for part in own).values()) > 1:
            times = [str(part.when.time) for part in own]
            named += map(
                _Part.as_layer, own, filenames.telling_parts([part.path for part in own], times)
            )
        else:
            indices = [p.bands[0].name == "band_1" and filenames.index_in(p.path) for p in own]
            named += [
                p.as_layer(index) if index else p for p, index in zip(own, indices, strict=True)
            ]
    return sorted(named, key=lambda part: part.path)


def _parts(path: Path, reading: Reading) -> list[_Part]:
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
        _Part(path, layout, block, when, tuple(band(i, own) for i in own.indexes), MAP_TAG in tags)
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


def _open(parts: Sequence[_Part], reading: Reading) -> Scene:
    first = parts[0]
    crs, transform, shape = first.layout
    scene = stored_scene(
        str(first.path),
        [band for part in parts for band in part.bands],
        shape=shape,
        block=first.block,
        when=first.when,
        reading=reading,
        product=filenames.product_of(first.path),
    )
    wkt = resolve_crs(str(first.path), crs, reading)
    step_x, b, west, d, step_y, north = transform
    if b or d:
        locate = partial(_rotated_positions, transform, wkt)
        place = layers_by_pixel(locate, shape, {"lon": float, "lat": float})
    else:
        place = grid_axes(west, north, step_x, step_y, shape)
    return scene.assign_coords(place | {"spatial_ref": grid_mapping(wkt)})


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


def _rotated_positions(
    transform: tuple[float, ...], crs: str, rows: np.ndarray, cols: np.ndarray
) -> dict[str, np.ndarray]:
    a, b, c, d, e, f = transform
    row, col = rows + 0.5, cols + 0.5
    lon, lat = to_lon_lat(crs, a * col + b * row + c, d * col + e * row + f)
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
