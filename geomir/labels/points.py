"""Any table of points: PM2.5 stations, field plots, a list of sites to predict at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyproj

from geomir import sphere
from geomir.bags import Quantity, Tally
from geomir.errors import InputError, UsageError, listing
from geomir.labels import times
from geomir.labels.choices import label_column, quantity_of, quoted
from geomir.labels.conditions import fixed_columns
from geomir.labels.covariates import Asked
from geomir.labels.numbers import label_numbers, numbers
from geomir.labels.tables import Table, find_column, lacking_nothing, simplified

LON = ("lon", "longitude", "long", "lng", "decimallongitude", "sitelongitude", "londeg", "londd")
LAT = ("lat", "latitude", "decimallatitude", "sitelatitude", "latdeg", "latdd")
_X, _Y = (*LON, "x", "easting", "pointx"), (*LAT, "y", "northing", "pointy")
_NAMES = tuple(
    thing + word
    for thing in ("place", "site", "station", "plot", "location", "")
    for word in ("", "name", "id", "code")
    if thing + word
)


@dataclass(frozen=True)
class Columns:
    """What the user has said about a table. Whatever is None is worked out."""

    label: str | None = None
    x: str | None = None
    y: str | None = None
    time: str | Sequence[str] | None = None
    place: str | None = None
    crs: str | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    covariates: Asked = field(default_factory=Asked)

    def in_header(self, cells: Sequence[str]) -> Sequence[str] | None:
        wanted = ((self.x, _X), (self.y, _Y))
        names = [simplified(cell) for cell in cells]
        found = (simplified(t) in names if t else find_column(cells, usual) for t, usual in wanted)
        return cells if all(found) else None


class Points(NamedTuple):
    """The readings of one file."""

    name: str
    rows: pd.DataFrame
    """``place``, ``lon``, ``lat``, ``start``, ``end``, ``value`` and ``level``."""
    label: Quantity | None
    covariates: pd.DataFrame
    """Beside `rows`, with no columns if none were asked for."""
    min_readings: int = 1


def read_points(table: Table, columns: Columns, left_out: Tally) -> Points:
    lon, lat, used = _positions(table, columns)
    rows = pd.DataFrame({"lon": lon, "lat": lat, "value": np.nan, "level": 0.0})
    rows["start"] = rows["end"] = np.datetime64("NaT", "s")
    if when := _time_columns(table, columns.time):
        rows["start"], rows["end"] = times.periods(table, when)
    name = find_column([c for c in table.frame.columns if c != columns.label], _NAMES)
    place = table.column(columns.place, "--place") if columns.place else name
    rows["place"] = table.texts(place).to_numpy() if place else ""
    filters = fixed_columns(table, columns.where)
    facts = columns.covariates.columns(table)
    label = label_column(table, columns.label, {*used, *when, *filters, *facts, place, name})
    if label:
        rows["value"] = label_numbers(table, label)
    keep = complete(rows, timed=bool(when), labelled=bool(label), left_out=left_out)
    if label:
        _refuse_conflicts(table.rows(keep), rows[keep], label)
    covariates = columns.covariates.read(table.rows(keep), label)
    return Points(table.name, rows[keep], quantity_of(label) if label else None, covariates)


def complete(rows: pd.DataFrame, *, timed: bool, labelled: bool, left_out: Tally) -> np.ndarray:
    """Find the rows that have all they need, and count the others."""
    lacking = {
        "position": rows["lon"].isna() | rows["lat"].isna(),
        "time": rows["start"].isna() & timed,
        "label": rows["value"].isna() & labelled,
    }
    return lacking_nothing(lacking, "reading", left_out)


def _time_columns(table: Table, typed: str | Sequence[str] | None) -> list[str]:
    if typed is None:
        return times.time_columns(table)
    typed = typed if isinstance(typed, str) else ",".join(typed)
    if typed.lower() == "none":
        return []
    names = [typed] if typed in table.frame.columns else typed.split(",")
    return [table.column(name, "--time") for name in names]


def _positions(table: Table, columns: Columns) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Give longitudes and latitudes, and the columns that they took up."""
    names = list(table.frame.columns)
    x = table.column(columns.x, "--x") if columns.x else find_column(names, _X)
    y = table.column(columns.y, "--y") if columns.y else find_column(names, _Y)
    crs = columns.crs
    if (shapes := getattr(table.frame, "active_geometry_name", None)) and not columns.x:
        east, north = _point_coordinates(table)
        crs = crs or table.frame.crs
        if not crs:
            raise InputError(f"{table.name} has no CRS. Give it with --labels-crs, like EPSG:4326.")
    elif x and y:
        east, north = numbers(table, x), numbers(table, y)
    else:
        raise InputError(
            f"{table.name} has no columns of longitude and latitude; it has "
            f"{listing(names, 30) or 'none'}. Name them with --x and --y."
        )
    if crs:
        east, north = _to_degrees(table, crs, east, north)
    check_degrees(table, east, north, x, y)
    return sphere.wrap(east), north, [column for column in (x, y, shapes) if column]


def _point_coordinates(table: Table) -> tuple[np.ndarray, np.ndarray]:
    shapes = table.frame.geometry
    if (others := shapes.count_coordinates() > 1).any():
        kinds = listing(shapes[others].geom_type.unique())
        raise InputError(f"{table.name} holds {kinds} shapes. Sites must be single points.")
    points = shapes.get_coordinates().reindex(shapes.index)
    return points["x"].to_numpy(), points["y"].to_numpy()


def _to_degrees(table: Table, crs: Any, x: np.ndarray, y: np.ndarray) -> tuple[Any, Any]:
    try:
        lon, lat = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except pyproj.exceptions.ProjError:
        raise UsageError(f"--labels-crs {crs} is not a CRS. Write it like EPSG:32611.") from None
    if (lost := np.isinf(lon) & ~np.isnan(x + y)).any():
        raise InputError(
            f"{table.name}, line {table.frame.index[lost][0]}, is no place on Earth in the CRS "
            "it was given. Check --labels-crs, and the order of --x and --y."
        )
    return np.where(np.isinf(lon), np.nan, lon), np.where(np.isinf(lat), np.nan, lat)


def check_degrees(
    table: Table, lon: np.ndarray, lat: np.ndarray, x: str | None, y: str | None
) -> None:
    if not (wrong := (np.abs(lat) > 90) | (np.abs(lon) > 360)).any():
        return
    if np.nanmax(np.abs(lon)) <= 90 and np.nanmax(np.abs(lat)) <= 360:
        remedy = "Longitude and latitude look swapped" + (
            f": pass --x {quoted(y)} --y {quoted(x)}." if x and y else "."
        )
    else:
        remedy = "If these are map coordinates, give their CRS with --labels-crs."
    first = wrong.argmax()
    raise InputError(
        f"{table.name}, line {table.frame.index[first]}: longitude {lon[first]:g}, "
        f"latitude {lat[first]:g} is no place on Earth. {remedy}"
    )


def _refuse_conflicts(table: Table, rows: pd.DataFrame, label: str) -> None:
    """Several labels for one place and time are different things measured, and are not averaged."""
    groups = rows.groupby(["lon", "lat", "start", "end"], dropna=False)
    differing = (groups["value"].transform("nunique") > 1).to_numpy()
    if not differing.any():
        return
    number = groups.ngroup().to_numpy()
    clash = table.rows(number == number[differing.argmax()])
    others = [c for c in table.frame.columns if c != label and clash.texts(c).nunique() > 1]
    remedy = "Keep one of them."
    if others:
        column = min(others, key=lambda other: table.texts(other).nunique())
        remedy = (
            f"They differ in {column} ({listing(table.texts(column).unique())}). "
            f"Choose one with --where {quoted(f'{column}={clash.texts(column).iloc[0]}')}."
        )
    raise InputError(
        f"{table.name}, lines {listing(clash.frame.index, 4)}, give different values of {label} "
        f"for one place and time. {remedy}"
    )
