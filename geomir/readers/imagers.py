"""Himawari's AHI and other imagers, through satpy, in the units of geomir's own readers."""

import re
import warnings
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray as xr

from geomir import sphere
from geomir.bags import Reading, Tally
from geomir.errors import UsageError, blaming, listing, needing
from geomir.readers import angles
from geomir.readers.lazy import layers_by_pixel
from geomir.readers.scene import Scene, grid_axes, grid_mapping, mask_attributes, positions
from geomir.readers.source import Source

SUFFIXES = ()
HIMAWARI = "ahi_hsd"

_HIMAWARI_NAME = re.compile(r"HS_H\d\d_\d{8}_\d{4}_B\d\d_\w+\.DAT(\.bz2)?")
_SMALL_CHUNKS = {"array.chunk-size": "8MiB"}
"""A site then costs a small part of the disk."""

# satpy averages pixels in space too. Threads cannot each set a filter of their own.
warnings.filterwarnings("ignore", "Mean of empty slice", RuntimeWarning, "satpy")


def claims(path: Path, reading: Reading) -> bool:
    return bool(reading.reader or _HIMAWARI_NAME.fullmatch(path.name))


def find_sources(paths: Sequence[Path], reading: Reading, left_out: Tally) -> list[Source]:
    """Make a source of each scan, from the files' names alone."""
    if not paths:
        return []
    name, given = reading.reader or HIMAWARI, set(paths)
    reading.require_plain(f"{paths[0]} is read by satpy")
    with needing("satpy", paths[0].name):
        from satpy.readers.core import config, grouping, loading
    # satpy would also take the path of a YAML file, which can name code to run.
    if f"{name}.yaml" not in (own.name for own in files("satpy").joinpath("etc/readers").iterdir()):
        raise UsageError(f"{name} is not a reader that comes with satpy, such as abi_l1b.")
    with blaming(f"{paths[0]}, or a file beside it,"):
        reader = loading.load_reader(next(config.configs_for_reader(name)))
        # A file that has been unpacked beside itself counts once.
        names = [str(own.absolute()) for own in paths if own.with_suffix("") not in given]
        known = {
            file: about
            for _, kind in reader.sorted_filetype_items()
            for file, about in reader.filename_items_for_filetype(set(names), kind)
        }
        scans = [own[name] for own in grouping.group_files(list(known), reader=name)]
    others = [Path(own).name for own in names if own not in known]
    left_out.add_named("file", f"that satpy's {name} does not read", others)
    sources = []
    for scan in map(sorted, filter(None, scans)):
        about = known[scan[0]]
        keys = (about.get(key) for key in reader.info.get("group_keys", ()))
        series = "_".join(key for key in keys if isinstance(key, str))
        time = np.datetime64(about.get("start_time", "NaT"), "ms")
        sources.append(
            Source(
                scan[0], partial(_open, name, tuple(scan)), time, series, files=(*map(Path, scan),)
            )
        )
    return sources


@lru_cache(maxsize=4)
def _open(reader: str, paths: tuple[str, ...]) -> Scene:
    """Open a scan on the imager's coarsest grid. It is kept, since satpy unpacks files first."""
    import satpy

    with blaming(f"{paths[0]}, or a file of its scan,"), dask.config.set(_SMALL_CHUNKS):
        scan = satpy.Scene(list(paths), reader=reader)
        names = sorted({own["name"] for own in scan.available_dataset_ids() if "wavelength" in own})
        scan.load(names)
        if not names or (lacking := [name for name in names if name not in scan]):
            raise ValueError(f"it gives no {listing(lacking) if names else 'band'}")
        scan = scan.resample(_coarsest(scan, names), resampler="native")
        bands = {name: scan[name] for name in names}
        first = bands[names[0]]
        place = xr.Dataset(coords=_place(first.attrs["area"]))
    shape = first.shape
    start, end = (np.datetime64(_naive(own), "ms") for own in (scan.start_time, scan.end_time))
    times = start + (end - start) * ((np.arange(shape[0]) + 0.5) / shape[0])
    satellite = _satellite(first.attrs.get("orbital_parameters", {}))
    angle_names = ("sza",) if satellite is None else angles.NAMES
    dtypes = dict.fromkeys(angle_names, "f4")
    # JMA's albedo takes the sun to be at its mean distance, where MODIS and ABI take the true one.
    dimming = angles.sun_distance(start) ** 2 if reader == HIMAWARI else 1
    geometry = layers_by_pixel(partial(_geometry, place, times, satellite), shape, dtypes)

    layers: dict[str, xr.Variable] = {}
    for name, band in bands.items():
        layers |= layers_by_pixel(
            partial(_band, name, band, dimming, geometry["sza"]), shape, {name: "f4"}
        )
        unit, nm = band.attrs.get("units", ""), round(1000 * band.attrs["wavelength"].central)
        layers[name].attrs = {"units": "reflectance" if unit == "%" else unit, "wavelength_nm": nm}
    for name in angle_names:
        layers[name], geometry[name].attrs = geometry[name], {"units": "degree"}
    coords = {"time": xr.Variable((), start + (end - start) / 2), "scan_time": ("y", times)}
    coords["mask"] = xr.Variable(
        ("y", "x"), np.broadcast_to(np.uint8(0), shape), mask_attributes([])
    )
    attrs = {"name": paths[0], "platform": str(first.attrs.get("platform_name", ""))}
    return xr.Dataset(layers, {**place.coords.variables, **coords}, attrs)


def _coarsest(scan: Any, names: Sequence[str]) -> Any:
    """Give the same grid whichever bands are at hand, so that a model always meets like pixels."""
    area = scan.coarsest_area()
    finest: dict[str, float] = {}
    for own in (own for own in scan.all_dataset_ids() if "wavelength" in own):
        finest[own["name"]] = min(finest.get(own["name"], np.inf), own.get("resolution", 1))
    times = round(max(finest.values()) / max(finest[name] for name in names))
    return area.aggregate(x=times, y=times) if times > 1 else area


def _naive(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def _place(area: Any) -> dict[str, Any]:
    """A geostationary grid needs no positions, and its pixels in space have none."""
    if not hasattr(area, "area_extent"):
        lon, lat = dask.compute(*area.get_lonlats(), scheduler="synchronous")
        return {"lon": (("y", "x"), lon), "lat": (("y", "x"), lat)}
    left, _, _, top = area.area_extent
    axes = grid_axes(left, top, area.pixel_size_x, -area.pixel_size_y, area.shape)
    return axes | {"spatial_ref": grid_mapping(area.crs.to_wkt())}


def _satellite(orbit: dict[str, float]) -> np.ndarray | None:
    """Give a geostationary satellite's place, in Earth radii."""
    if "projection_altitude" not in orbit:
        return None
    radii = 1 + orbit["projection_altitude"] / sphere.EARTH_RADIUS_M
    return radii * sphere.to_vectors(orbit["projection_longitude"], 0)


def _geometry(
    place: Scene, times: np.ndarray, satellite: Any, rows: np.ndarray, cols: np.ndarray
) -> dict[str, np.ndarray]:
    lon, lat = positions(place, rows, cols)
    sun = angles.seen_from(lon, lat, angles.sun_direction(times)[rows])
    if satellite is None:
        return {"sza": sun[0]}
    view = angles.seen_from(lon, lat, satellite - sphere.to_vectors(lon, lat))
    return angles.angle_features(*sun, *view)


def _band(
    name: str,
    band: xr.DataArray,
    dimming: float,
    sza: xr.Variable,
    rows: np.ndarray,
    cols: np.ndarray,
) -> dict[str, np.ndarray]:
    with blaming(f"A file of the band {name}"):
        values = band.data.vindex[rows, cols].compute(scheduler="synchronous")
    zenith = sza[xr.Variable("pixel", rows), xr.Variable("pixel", cols)].values
    if band.attrs.get("units") == "%":
        corrected = any(own.startswith("sunz") for own in band.attrs.get("modifiers", ()))
        sunlight = 1 if corrected else np.cos(np.radians(zenith))
        values = np.where(zenith < angles.NIGHT_SZA, values * dimming / 100 / sunlight, np.nan)
    return {name: np.where(np.isnan(zenith), np.nan, values)}
