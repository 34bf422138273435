"""xarray objects: from rioxarray, odc-stac or satpy, from a NetCDF file, or a user's own."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyproj
import xarray as xr

from geomir.bags import Reading
from geomir.errors import InputError, blaming
from geomir.readers import wavelengths
from geomir.readers.dates import TIME_TAGS, UNDATED, When, parse_time
from geomir.readers.scene import Scene, grid_mapping
from geomir.readers.source import Source
from geomir.readers.stored import Band, Plane, resolve_crs, stored_scene

Data = xr.Dataset | xr.DataArray

_DEGREES = (("lat", "lon"), ("latitude", "longitude"))
_AXES = (("y", "x"), ("Y", "X"), ("ydim", "xdim"), *_DEGREES)


def array_sources(
    data: Data, name: str, reading: Reading, fallback: When = UNDATED, product: str = ""
) -> list[Source]:
    """Make one source for each time in an xarray object."""
    axis = next((key for key, own in data.coords.items() if own.ndim < 2 and _is_time(own)), None)
    steps, whens = [data], [_tagged_time(data) or fallback]
    if axis is None and "time" in data.dims:
        raise InputError(f"{name} has a time dimension without dates. Give it CF time units.")
    if axis is not None:
        times = data[axis]
        steps = [data.isel({times.dims[0]: n}) for n in range(times.size)] if times.ndim else steps
        # Going by its spelling puts a date of any CF calendar on the ordinary one.
        whens = [parse_time(str(time)[:23]) or UNDATED for time in times.values.flat]
        # Daily products are stamped with midnight. An hourly one has other hours as well.
        if all(when.time == when.time.astype("datetime64[D]") for when in whens):
            whens = [When(when.time, bool(data.attrs.get("whole_day", 1))) for when in whens]
    return [
        Source(
            name,
            partial(_as_scene, step, name, when, reading, product),
            when.time,
            str(data.attrs.get("platform", "")),
            np.timedelta64(1000 * int(data.attrs.get("duration_s", 0)), "ms"),
            coarse=when.coarse,
            product=product,
        )
        for step, when in zip(steps, whens, strict=True)
    ]


def lone_scene(data: Data | np.ndarray, name: str, reading: Reading) -> Scene:
    """Make one scene, which need have no place on Earth. A plain array has its bands last."""
    if isinstance(data, np.ndarray):
        if data.ndim != 3 or not data.size or data.dtype.kind not in "fiu":
            raise InputError(
                f"{name} has the shape {data.shape}. Pass (row, column, band) numbers."
            )
        values = np.ma.filled(data.astype("f4"), np.nan) if np.ma.isMaskedArray(data) else data
        data = xr.DataArray(values, dims=("y", "x", "band"))
    first, *others = array_sources(data, name, reading)
    if others:
        raise InputError(f"{name} holds {len(others) + 1} times. Select one.")
    data = data.squeeze("time") if "time" in data.dims else data
    try:
        dims, place = _georeference(data, name, reading)
    except Unplaced:
        if "xc" in data.coords and "spatial_ref" in data.coords:
            raise InputError(
                f"{name} is on a rotated grid. Pass its path, or open it with geomir.open_scene."
            ) from None
        place = {}
        dims = next((axes for axes in _AXES if set(axes) <= set(data.dims)), tuple(data.dims)[:2])
    if _is_ours(data):
        place = {str(key): own.variable for key, own in data.coords.items()}
    return _unplaced(data, dims, name, When(first.time), reading, "").assign_coords(place)


class Unplaced(InputError):
    """An object says nothing of where its pixels are."""


def _is_time(values: xr.DataArray) -> bool:
    dated = values.dtype.kind == "M" or (values.size and hasattr(values.values.flat[0], "year"))
    return bool(dated) and values.name != "scan_time"


def _tagged_time(data: Data) -> When | None:
    found = (parse_time(str(data.attrs[key])) for key in TIME_TAGS if key in data.attrs)
    return next(filter(None, found), None)


def _is_ours(data: Data) -> bool:
    """Tell whether it came from one of our readers."""
    return "mask" in data.coords and "flag_meanings" in data["mask"].attrs and "name" in data.attrs


def _as_scene(data: Data, name: str, when: When, reading: Reading, product: str) -> Scene:
    if _is_ours(data) and isinstance(data, xr.Dataset) and reading == Reading():
        return data
    dims, place = _georeference(data, name, reading)
    return _unplaced(data, dims, name, when, reading, product).assign_coords(place)


def _unplaced(
    data: Data, dims: tuple[Any, ...], name: str, when: When, reading: Reading, product: str
) -> Scene:
    bands = list(_bands(data, dims, name))
    if not bands:
        raise InputError(f"{name} has no variable with the dimensions {dims}.")
    first = next(iter(_gridded(data, dims)))
    chunks = first.encoding.get("preferred_chunks", {})
    chunks = chunks | {dim: sizes[0] for dim, sizes in first.chunksizes.items()}
    return stored_scene(
        name,
        bands,
        shape=(data.sizes[dims[0]], data.sizes[dims[1]]),
        block=(chunks.get(dims[0], 1), chunks.get(dims[1], 1)),
        when=when,
        reading=reading,
        product=product,
    )


def _georeference(
    data: Data, name: str, reading: Reading
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Find the row and column dimensions, and the coordinates that put them on Earth."""
    known = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
    for y, x in _AXES:
        if y in data.dims and x in data.dims and y in known and x in known:
            in_degrees = (y, x) in _DEGREES or "degree" in known[x].attrs.get("units", "")
            stated = (_stated_crs(variable.attrs) for variable in known.values())
            own = next(filter(None, stated), "EPSG:4326" if in_degrees else None)
            if own or reading.crs or not any(lat in known for lat, _ in _DEGREES):
                if not (own or reading.crs):
                    raise Unplaced(
                        f"{name} has no CRS. Give it with --raster-crs, like EPSG:32611."
                    )
                metres = 1000 if known[x].attrs.get("units") == "km" else 1
                axes = {"y": known[y].values * metres, "x": known[x].values * metres}
                return (y, x), axes | {"spatial_ref": grid_mapping(resolve_crs(name, own, reading))}
    for lat, lon in _DEGREES:
        if lat in known and lon in known and known[lat].ndim == 2:
            dims = known[lat].dims
            swath = {"lon": known[lon].transpose(*dims), "lat": known[lat]}
            return dims, {key: (("y", "x"), value.values) for key, value in swath.items()}
    raise Unplaced(
        f"{name} has no place on Earth. Give it x and y coordinates and a CRS, or lon and lat."
    )


def _stated_crs(attrs: dict[Any, Any]) -> str | None:
    if wkt := attrs.get("crs_wkt") or attrs.get("spatial_ref"):
        return str(wkt)
    with suppress(pyproj.exceptions.CRSError, KeyError):
        return pyproj.CRS.from_cf(attrs).to_wkt() if "grid_mapping_name" in attrs else None
    return None


def _gridded(data: Data, dims: tuple[Any, ...]) -> list[xr.DataArray]:
    arrays = data.data_vars.values() if isinstance(data, xr.Dataset) else [data]
    positions = [name for axes in _AXES for name in axes]
    return [a for a in arrays if set(dims) <= set(a.dims) and a.name not in positions]


def _bands(data: Data, dims: tuple[Any, ...], name: str) -> Iterator[Band]:
    """Describe each plane. Tags that xarray has already applied are no longer in `attrs`."""
    for array in _gridded(data, dims):
        attrs, extra = array.attrs, [dim for dim in array.dims if dim not in dims]
        if len(extra) > 1:
            raise InputError(f"{name} has the dimensions {extra} beside its grid. Select from one.")
        own = str(array.name or attrs.get("long_name", "band_1"))
        names = _plane_names(array, extra[0]) if extra else [own]
        fills = (attrs[key] for key in ("_FillValue", "missing_value", "nodata") if key in attrs)
        nodata = next(fills, None)
        planes = partial(_read_window, name, array.variable, dims)
        bands = [
            Band(
                plane_name,
                Plane(planes, n),
                unit=str(_nth(attrs.get("units", ""), n) or ""),
                nodata=nodata,
                scale=float(_nth(attrs.get("scales", attrs.get("scale_factor", 1)), n)),
                offset=float(_nth(attrs.get("offsets", attrs.get("add_offset", 0)), n)),
                dtype=array.dtype.name,
                nm=attrs.get("wavelength_nm"),
            )
            for n, plane_name in enumerate(names)
        ]
        yield from wavelengths.at_wavelengths(bands, _wavelengths(array, extra))


def _wavelengths(array: xr.DataArray, extra: list[Any]) -> np.ndarray | None:
    for name, own in array.coords.items():
        if list(own.dims) == extra and extra and str(name).lower().startswith("wavelength"):
            return wavelengths.nanometres(own.values, str(own.attrs.get("units", "")))
    return None


def _read_window(
    name: str, planes: xr.Variable, dims: tuple[Any, ...], rows: slice, cols: slice
) -> np.ndarray:
    with blaming(name):
        window = planes.isel(dict(zip(dims, (rows, cols), strict=True))).compute()
    values = window.transpose(..., *dims).values
    return values.reshape(-1, *values.shape[-2:])


def _plane_names(array: xr.DataArray, dim: Any) -> list[str]:
    size = array.sizes[dim]
    labels = array[dim].values if dim in array.coords else np.arange(1, size + 1)
    if labels.dtype.kind in "OUT":
        return [str(label) for label in labels]
    described = np.atleast_1d(array.attrs.get("long_name", [None] * size))
    if len(described) != size:
        described = np.array([None] * size)
    return [str(text or f"band_{label}") for text, label in zip(described, labels, strict=True)]


def _nth(value: Any, n: int) -> Any:
    return value[n] if np.ndim(value) else value
