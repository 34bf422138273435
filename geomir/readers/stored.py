"""From a plain raster's stored numbers to calibrated, masked, lazy bands."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyproj
import xarray as xr

from geomir.bags import Quality, Reading
from geomir.errors import InputError, listing
from geomir.readers.dates import When
from geomir.readers.lazy import lazy_layers
from geomir.readers.scene import RESERVED, Scene, mask_attributes

ReadWindow = Callable[[slice, slice], Sequence[np.ndarray]]
"""Takes rows and columns, and gives each band's stored numbers there, perhaps as masked arrays."""

_SMALLEST_READ = 512


@dataclass(frozen=True)
class Band:
    """What a file says about one band."""

    name: str
    unit: str = ""
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0

    def calibrate(self, stored: np.ndarray) -> np.ndarray:
        values = np.ma.getdata(stored).astype(float) * self.scale + self.offset
        return np.where(self.is_missing(stored), np.nan, values)

    def is_missing(self, stored: np.ndarray) -> np.ndarray:
        numbers = np.ma.getdata(stored)
        missing = np.ma.getmaskarray(stored) | ~np.isfinite(numbers)
        if self.nodata is None:
            return missing
        # A Python float is compared in the array's precision, so -3.4e38 finds its float32 twin.
        with np.errstate(over="ignore"):
            return missing | (numbers == float(self.nodata))


def stored_scene(
    name: str,
    read: ReadWindow,
    bands: Sequence[Band],
    *,
    shape: tuple[int, int],
    block: tuple[int, int],
    when: When,
    reading: Reading,
) -> Scene:
    """Make a Scene, so far without its place on Earth, of bands that are read by windows."""
    bands = _corrected(name, bands, reading)
    quality = reading.quality
    features = [band for band in bands if not quality or band.name != quality.band]
    pixels = _Pixels(read, bands, block, quality)
    layers = lazy_layers(pixels, shape, {b.name: np.float32 for b in features} | {"mask": np.uint8})
    for band in features:
        layers[band.name].attrs = {"units": band.unit} if band.unit else {}
    coords = {"time": xr.Variable((), when.time), "mask": layers.pop("mask")}
    coords["mask"].attrs = mask_attributes(["quality"] if quality else [])
    return xr.Dataset(layers, coords, {"name": name, "whole_day": int(when.whole_day)})


def resolve_crs(name: str, own: object, reading: Reading) -> pyproj.CRS:
    """Take the CRS that the user gave, or else the raster's own."""
    try:
        crs = pyproj.CRS(reading.crs or own) if reading.crs or own else None
    except pyproj.exceptions.CRSError:
        raise InputError(f"{reading.crs or own} is not a CRS. Write it like EPSG:32611.") from None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise InputError(f"{name} has no CRS. Give it with --raster-crs, such as EPSG:32611.")
    return crs


@dataclass(frozen=True)
class _Pixels:
    read: ReadWindow
    bands: Sequence[Band]
    block: tuple[int, int]
    quality: Quality | None

    def __call__(self, rows: np.ndarray, cols: np.ndarray) -> dict[str, np.ndarray]:
        layers = {band.name: np.empty(len(rows), np.float32) for band in self.bands}
        mask = np.zeros(len(rows), np.uint8)
        for members in _by_block(rows, cols, self.block):
            r, c = rows[members], cols[members]
            top, left = r.min(), c.min()
            window = self.read(slice(top, r.max() + 1), slice(left, c.max() + 1))
            inside = (r - top) * (c.max() + 1 - left) + c - left
            for band, plane in zip(self.bands, window, strict=True):
                stored = plane.ravel()[inside]
                if self.quality and band.name == self.quality.band:
                    mask[members] = band.is_missing(stored) | ~_passes(stored, self.quality)
                else:
                    layers[band.name][members] = band.calibrate(stored)
        return layers | {"mask": mask}


def _by_block(rows: np.ndarray, cols: np.ndarray, block: tuple[int, int]) -> Iterator[np.ndarray]:
    """Group pixels by the file's blocks, so that memory follows the pixels and not their span."""
    height, width = (side * -(-_SMALLEST_READ // side) for side in block)
    number = rows // height * (cols.max() // width + 1) + cols // width
    order = np.argsort(number, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(number[order])) + 1)


def _passes(stored: np.ndarray, quality: Quality) -> np.ndarray:
    codes = np.nan_to_num(np.ma.getdata(stored)).astype(np.int64)
    if quality.bits:
        first, last = sorted(quality.bits)
        codes = (codes >> first) & ((1 << (last - first + 1)) - 1)
    return np.isin(codes, quality.keep)


def _corrected(name: str, bands: Sequence[Band], reading: Reading) -> list[Band]:
    """Give bands distinct names, and put the user's values in place of the file's."""
    names: list[str] = []
    for number, band in enumerate(bands, start=1):
        wanted = (reading.rename or {}).get(band.name, band.name)
        names.append(f"{wanted}_{number}" if wanted in (*names, *RESERVED) else wanted)
    mentioned = [
        key for by in (reading.scale, reading.offset) if isinstance(by, dict) for key in by
    ]
    mentioned += [reading.quality.band] if reading.quality else []
    if unknown := [key for key in mentioned if key not in names]:
        raise InputError(
            f"{name} has no band {listing(unknown)}, which its catalog entry names. "
            f"It has {listing(names)}."
        )

    def choose(given: float | dict[str, float] | None, band: str, own: float) -> float:
        return given.get(band, own) if isinstance(given, dict) else own if given is None else given

    return [
        replace(
            band,
            name=new,
            nodata=band.nodata if reading.nodata is None else reading.nodata,
            scale=choose(reading.scale, new, band.scale),
            offset=choose(reading.offset, new, band.offset),
        )
        for band, new in zip(bands, names, strict=True)
    ]
