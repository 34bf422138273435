"""xarray objects from rioxarray, odc-stac, satpy or a user's own hands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from geomir.bags import Reading
from geomir.errors import InputError
from geomir.readers.dates import TIME_TAGS, UNDATED, When, parse_time
from geomir.readers.scene import Scene, grid_mapping
from geomir.readers.source import Source
from geomir.readers.stored import Band, resolve_crs, stored_scene

_AXES = (("y", "x"), ("lat", "lon"), ("latitude", "longitude"))


def array_sources(data: xr.Dataset | xr.DataArray, name: str, reading: Reading) -> list[Source]:
    """Make one source for each time in an xarray object."""
    steps = (
        [data.isel(time=n) for n in range(data.sizes["time"])] if "time" in data.dims else [data]
    )
    whens = [_when(step) for step in steps]
    # Daily products are stamped with midnight. An hourly one has other hours as well.
    if all(when.time == when.time.astype("datetime64[D]") for when in whens):
        whens = [when._replace(whole_day=bool(data.attrs.get("whole_day", 1))) for when in whens]
    return [
        Source(
            name,
            partial(_as_scene, step, name, when, reading),
            when.time,
            str(data.attrs.get("platform", "")),
            np.timedelta64(int(data.attrs.get("duration_s", 0)), "s"),
        )
        for step, when in zip(steps, whens, strict=True)
    ]


def _as_scene(data: xr.Dataset | xr.DataArray, name: str, when: When, reading: Reading) -> Scene:
    if "mask" in data.coords and isinstance(data, xr.Dataset) and reading == Reading():
        return data  # It came from one of our readers.
    dims, place = _georeference(data, name, reading)
    found = list(_bands(data, dims, name))
    if not found:
        raise InputError(f"{name} has no variable with the dimensions {dims}.")
    planes = [plane for _, plane in found]
    chunks = planes[0].chunks
    scene = stored_scene(
        name,
        partial(_read_window, planes),
        [band for band, _ in found],
        shape=(data.sizes[dims[0]], data.sizes[dims[1]]),
        block=(chunks[0][0], chunks[1][0]) if chunks else (1, 1),
        when=when,
        reading=reading,
    )
    return scene.assign_coords(place)


def _read_window(planes: Sequence[xr.Variable], rows: slice, cols: slice) -> list[np.ndarray]:
    window = xr.Dataset({str(n): plane[rows, cols] for n, plane in enumerate(planes)}).compute()
    return [plane.values for plane in window.variables.values()]


def _when(data: xr.Dataset | xr.DataArray) -> When:
    if "time" in data.coords and data["time"].dtype.kind == "M" and not data["time"].ndim:
        return When(data["time"].values.astype("datetime64[ms]").flat[0])
    found = (parse_time(str(data.attrs[key])) for key in TIME_TAGS if key in data.attrs)
    return next((when for when in found if when), UNDATED)


def _georeference(
    data: xr.Dataset | xr.DataArray, name: str, reading: Reading
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Find the row and column dimensions, and the coordinates that put them on Earth."""
    known = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
    for lat, lon in _AXES[1:]:
        if lat in known and lon in known and known[lat].ndim == 2:
            dims = known[lat].dims
            swath = {"lon": known[lon].transpose(*dims), "lat": known[lat]}
            return dims, {key: (("y", "x"), value.values) for key, value in swath.items()}
    for y, x in _AXES:
        if y in data.dims and x in data.dims and y in known and x in known:
            stated = (variable.attrs.get("crs_wkt") for variable in known.values())
            own = next(filter(None, stated), None if x == "x" else "EPSG:4326")
            mapping = grid_mapping(resolve_crs(name, own, reading))
            return (y, x), {"y": known[y].values, "x": known[x].values, "spatial_ref": mapping}
    raise InputError(
        f"{name} has no place on Earth. Give it x and y coordinates and a CRS, or lon and lat."
    )


def _bands(
    data: xr.Dataset | xr.DataArray, dims: tuple[Any, ...], name: str
) -> Iterator[tuple[Band, xr.Variable]]:
    """Describe each plane. Tags that xarray has already applied are no longer in `attrs`."""
    for array in data.data_vars.values() if isinstance(data, xr.Dataset) else [data]:
        if not set(dims) <= set(array.dims) or any(array.name in axes for axes in _AXES):
            continue
        attrs, extra = array.attrs, [dim for dim in array.dims if dim not in dims]
        band = Band(
            name=str(array.name or attrs.get("long_name", "band_1")),
            nodata=attrs.get("_FillValue", attrs.get("nodata")),
            scale=attrs.get("scale_factor", 1.0),
            offset=attrs.get("add_offset", 0.0),
        )
        if len(extra) > 1:
            raise InputError(f"{name} has the dimensions {extra} beside its grid. Select from one.")
        names = _plane_names(array, extra[0]) if extra else [band.name]
        for n, plane_name in enumerate(names):
            plane = array.variable.isel({extra[0]: n} if extra else {}).transpose(*dims)
            scale = float(_nth(attrs.get("scales", band.scale), n))
            offset = float(_nth(attrs.get("offsets", band.offset), n))
            unit = str(_nth(attrs.get("units", ""), n) or "")
            yield replace(band, name=plane_name, unit=unit, scale=scale, offset=offset), plane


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
