"""From a grid's stored numbers to calibrated, masked, lazy bands."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

import numpy as np
import pyproj
import xarray as xr

from geomir.bags import Reading
from geomir.errors import InputError, listing
from geomir.readers import known_layers
from geomir.readers.dates import When
from geomir.readers.known_layers import Rule
from geomir.readers.lazy import ReadWindow, layers_by_window
from geomir.readers.scene import RESERVED, Scene, mask_attributes
from geomir.spectral.scanning import FILLS, LARGEST


@dataclass(frozen=True)
class Band:
    """What a file says about one band, and how to get its stored numbers, perhaps masked."""

    name: str
    read: ReadWindow
    unit: str = ""
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    valid: tuple[float, float] | None = None
    dtype: str = ""
    nm: float | None = None
    """The wavelength at its centre."""
    bad: bool = False
    """Whether the file says not to use it."""

    def calibrated(self, rows: slice, cols: slice) -> np.ndarray:
        return _calibrated([self], self.read(rows, cols)[None])[0]

    def may_be_missing(self, low: float, high: float) -> bool:
        """Tell whether any stored number in a range could mean no data. NaN always could."""
        fills = (
            FILLS
            if self.nodata is None
            else (float(np.float32(np.clip(self.nodata, -3e38, 3e38))),)
        )
        least, most = self.valid or (-LARGEST, LARGEST)
        return not least <= low <= high <= most or any(low <= fill <= high for fill in fills)

    def is_missing(self, stored: np.ndarray) -> np.ndarray:
        numbers, missing = np.ma.getdata(stored), np.asarray(np.ma.getmask(stored))
        if self.nodata is not None:
            # A Python number is compared in the array's precision, so -3.4e38 finds its twin.
            whole = float(self.nodata).is_integer() and numbers.dtype.kind != "f"
            with np.errstate(over="ignore"):
                filled = numbers == (int if whole else float)(self.nodata)
            missing = filled | missing if missing.ndim else filled
        elif numbers.dtype.kind == "f" or (numbers.dtype.kind == "i" and numbers.itemsize > 1):
            missing = missing | (numbers == FILLS[0]) | (numbers == FILLS[1])
        if self.valid:
            missing = missing | (numbers < self.valid[0]) | (numbers > self.valid[1])
        return missing


def read_together(bands: Sequence[Band], rows: slice, cols: slice) -> np.ndarray:
    """Give ``(band, row, column)``, calibrating the bands of one file in one go."""
    parts = []
    for (planes, *_), group in groupby(
        bands, lambda band: (_file_of(band), repr(band.nodata), band.valid)
    ):
        own = list(group)
        if planes is None:
            stored: np.ndarray = np.ma.stack([band.read(rows, cols) for band in own])
        else:
            positions = [band.read.position for band in own if isinstance(band.read, Plane)]
            stored = planes(rows, cols)
            stored = stored if positions == list(range(len(stored))) else stored[positions]
        parts.append(_calibrated(own, stored))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _file_of(band: Band) -> ReadWindow | None:
    return band.read.planes if isinstance(band.read, Plane) else None


def _calibrated(bands: Sequence[Band], stored: np.ndarray) -> np.ndarray:
    """Calibrate the planes of bands that have the same nodata."""
    scales, offsets = np.array([(band.scale, band.offset) for band in bands], np.float32).T
    with np.errstate(over="ignore"):
        values = np.ma.getdata(stored).astype(np.float32, order="C")
        missing = np.ma.getmask(stored)
        if values.size and bands[0].may_be_missing(float(values.min()), float(values.max())):
            missing = bands[0].is_missing(stored) | (np.abs(values) > LARGEST)
        if (scales != 1).any() or offsets.any():
            values *= scales[:, None, None]
            values += offsets[:, None, None]
    if missing.any():
        np.copyto(values, np.nan, where=missing)
    return values


@dataclass(frozen=True, eq=False)
class Plane:
    """Reads one of the bands that a file stores together, keeping the rest for the next call."""

    planes: ReadWindow
    """Gives ``(band, row, column)``."""
    position: int

    def __call__(self, rows: slice, cols: slice) -> np.ndarray:
        if getattr(_last, "planes", None) is not self.planes or _last.window != (rows, cols):
            _last.values, _last.planes, _last.window = (
                self.planes(rows, cols),
                self.planes,
                (rows, cols),
            )
        return _last.values[self.position]


_last = threading.local()


def stored_scene(
    name: str,
    bands: Sequence[Band],
    *,
    shape: tuple[int, int],
    block: tuple[int, int],
    when: When,
    reading: Reading,
    product: str = "",
) -> Scene:
    """Make a Scene, so far without its place on Earth. Quality layers mask, and are no features."""
    renamed = [
        replace(band, name=(reading.rename or {}).get(band.name, band.name)) for band in bands
    ]
    _check_mentioned(name, renamed, reading)
    rules = {band.name: _rules(band.name, reading, product) for band in renamed}
    mask = _Mask([(band, own) for band in renamed if (own := rules[band.name])])
    # MOD13's quality layers show what an index is of, where a file's name does not.
    product = product or ("MOD13" if any(map(known_layers.is_index_quality, rules)) else "")
    measured = [band for band in renamed if rules[band.name] is None]
    every = _named([_corrected(band, reading, product) for band in measured])
    features = [band for band in every if not band.bad]
    if every and not features:
        raise InputError(f"{name} lists every band as bad. Correct its header: in bbl, 1 is good.")
    if not features:
        raise InputError(
            f"{name} holds only quality or bookkeeping layers ({listing(rules)}). "
            "Name the files of the bands too."
        )
    reads = {band.name: (band.calibrated, "f4") for band in features} | {"mask": (mask, "u1")}
    layers = layers_by_window(reads, shape, block)
    for band in features:
        about = {"units": band.unit, "wavelength_nm": band.nm}
        layers[band.name].attrs = {key: value for key, value in about.items() if value}
    coords = {"time": xr.Variable((), when.time), "mask": layers.pop("mask")}
    coords["mask"].attrs = mask_attributes(mask.reasons)
    attrs = {"name": name, "whole_day": int(when.whole_day)}
    attrs["unused_quality"] = " ".join(layer for layer, own in rules.items() if own == ())
    scene = xr.Dataset(layers, coords, attrs)
    scene.encoding |= {"block": block, "bands": {band.name: band for band in every}}
    return scene


def resolve_crs(name: str, own: str | None, reading: Reading) -> str:
    """Give the WKT of the CRS that the user gave, or else of the raster's own."""
    try:
        wkt = _map_wkt(reading.crs or own) if reading.crs or own else None
    except pyproj.exceptions.CRSError:
        raise InputError(f"{reading.crs or own} is not a CRS. Write it like EPSG:32611.") from None
    if wkt is None:
        raise InputError(f"{name} has no CRS. Give it with --raster-crs, such as EPSG:32611.")
    return wkt


@lru_cache(maxsize=64)
def _map_wkt(text: str) -> str | None:
    crs = pyproj.CRS(text)
    return crs.to_wkt() if crs.is_geographic or crs.is_projected else None


@dataclass(frozen=True)
class _Mask:
    layers: Sequence[tuple[Band, Sequence[Rule]]]

    @property
    def reasons(self) -> list[str]:
        return sorted({rule.reason for _, rules in self.layers for rule in rules})

    def __call__(self, rows: slice, cols: slice) -> np.ndarray:
        """Give the first reason that applies. Codes are never scaled or interpolated."""
        clear = np.uint8(255)
        first = np.full((rows.stop - rows.start, cols.stop - cols.start), clear)
        for band, rules in self.layers:
            stored = band.read(rows, cols)
            codes, unknown = np.ma.getdata(stored), band.is_missing(stored)
            if codes.dtype.kind == "f":
                codes, unknown = np.nan_to_num(codes).astype(np.int64), unknown | np.isnan(codes)
            for rule in rules:
                field = codes
                if rule.bits:
                    low, high = sorted(rule.bits)
                    field = (codes.astype(f"u{codes.itemsize}") >> low) % (1 << (high - low + 1))
                fails = unknown | ~np.logical_or.reduce([field == code for code in rule.keep])
                np.minimum(first, np.uint8(self.reasons.index(rule.reason)), out=first, where=fails)
        return first + np.uint8(1)


def _rules(layer: str, reading: Reading, product: str) -> tuple[Rule, ...] | None:
    if (own := reading.quality) and own.band in (layer, known_layers.band_name(layer)):
        return (Rule("quality", own.keep, own.bits),)
    return known_layers.quality_rules(layer, product)


def _corrected(band: Band, reading: Reading, product: str) -> Band:
    """Put what is known of the product, and then the user's values, in place of the file's."""
    known = known_layers.band_name(band.name)
    reflectance = known_layers.is_modis_reflectance(band.name)
    if reflectance or (known in ("ndvi", "evi") and product):
        band = replace(band, unit="reflectance" if reflectance else "")
        if band.dtype in ("int16", "uint16", "int32") and band.scale in (1, 10_000):
            # Earth Engine exports the stored integers with no tags, and some tags are divisors.
            fill = known_layers.REFLECTANCE_FILL if band.nodata is None else band.nodata
            band = replace(band, scale=known_layers.REFLECTANCE_SCALE, nodata=fill)

    def choose(given: float | dict[str, float] | None, own: float) -> float:
        if isinstance(given, dict):
            return given.get(band.name, given.get(known or "", own))
        return own if given is None else given

    return replace(
        band,
        name=known or band.name,
        nodata=band.nodata if reading.nodata is None else reading.nodata,
        scale=choose(reading.scale, band.scale),
        offset=choose(reading.offset, band.offset),
    )


def _named(bands: Sequence[Band]) -> list[Band]:
    """Give the features distinct names."""
    named: dict[str, Band] = {}
    for number, band in enumerate(bands, start=1):
        if not known_layers.is_bookkeeping(band.name):
            name = f"{band.name}_{number}" if band.name in (*named, *RESERVED) else band.name
            named[name] = replace(band, name=name)
    return list(named.values())


def _check_mentioned(name: str, bands: Sequence[Band], reading: Reading) -> None:
    names = [band.name for band in bands]
    mentioned = [
        key for by in (reading.scale, reading.offset) if isinstance(by, dict) for key in by
    ]
    mentioned += [reading.quality.band] if reading.quality else []
    if unknown := [k for k in mentioned if k not in (*names, *map(known_layers.band_name, names))]:
        raise InputError(
            f"{name} has no band {listing(unknown)}, which its catalog entry names. "
            f"It has {listing(names)}."
        )
