"""Zones: polygons with a key each, and their labels by year."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import geopandas
import numpy as np
import pandas as pd
import pyproj
import shapely

from geomir.bags import Quantity, Tally
from geomir.errors import InputError, MismatchError, UsageError, listing
from geomir.files import PathLike, as_list, find_files
from geomir.labels import nass, tables
from geomir.labels.keyed import KEYS, Keyed, matchable, read_keyed
from geomir.labels.tables import Table, find_column, simplified

Tables: TypeAlias = PathLike | pd.DataFrame | list[Any] | tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Zones:
    names: np.ndarray
    shapes: geopandas.GeoSeries
    places: np.ndarray
    """What validation holds out whole: the zone itself, or a group such as its state."""
    labels: pd.DataFrame | None = None
    """``zone`` (a position in `names`), ``year`` (NaN for every year) and ``value``."""
    label: Quantity | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def in_use(self) -> np.ndarray:
        """Tell which zones could make a bag."""
        everything = np.arange(len(self))
        return np.isin(everything, everything if self.labels is None else self.labels["zone"])

    def labels_in(self, year: int | None) -> pd.Series:
        """Give a season's labels by zone. With no labels at all, every zone has NaN."""
        if self.labels is None:
            return pd.Series(np.nan, np.arange(len(self)))
        if year is None and self.labels["year"].nunique() > 1:
            raise MismatchError(
                "The labels are of several years, and the rasters have no date in their tags or "
                "names. Put a date like 2019-07-01 in each name, or choose a year with --where."
            )
        own = self.labels["year"].isna() | (self.labels["year"] == year) | (year is None)
        return self.labels[own].set_index("zone")["value"]

    def count_unmatched(self, years: Sequence[int | None], left_out: Tally) -> None:
        if self.labels is None:
            return
        matched = self.labels["year"].isna() | self.labels["year"].isin(years) | (None in years)
        left_out.add("label", "of years with no raster", (~matched).sum())
        labelled = np.isin(np.arange(len(self)), self.labels["zone"][matched])
        left_out.add_named("zone", "with no label", np.sort(self.names[~labelled]))


def read_zones(
    zones: PathLike | geopandas.GeoDataFrame,
    labels: Tables | None,
    left_out: Tally,
    *,
    key: str | None = None,
    label: str | None = None,
    place: str | None = None,
    where: Mapping[str, Any] | None = None,
    crs: str | None = None,
) -> Zones:
    """Read polygons, and join their labels. `key` may be ``ZONES_COLUMN=LABELS_COLUMN``."""
    labelled = (label or "").lower() != "none"
    own_key, _, their_key = (key or "").partition("=")
    shapes = _polygon_table(zones, crs)
    wanted = [their_key or own_key] if key else [*KEYS, *shapes.frame.columns]
    sheets = _label_tables(labels, wanted) if labelled else []
    # A condition is for the labels if they have its column, and otherwise for the zones.
    theirs = {c: v for c, v in (where or {}).items() if any(_has(sheet, c) for sheet in sheets)}
    shapes = shapes.where(
        {c: v for c, v in (where or {}).items() if c not in theirs}, left_out, "zone"
    )
    column = shapes.column(own_key, "--key") if own_key else _shared_key(shapes, sheets)
    found = _dissolved(shapes, column, place and shapes.column(place, "--place"), left_out)

    files = []
    for sheet in sheets:
        from_nass = nass.is_nass(list(sheet.frame.columns)) and not _has(
            sheet, their_key or own_key
        )
        their_column = None if from_nass else _their_key(sheet, their_key or own_key, column)
        used = [sheet.column(typed, "--where") for typed in theirs]
        files.append(
            read_keyed(sheet.where(theirs, left_out, "label"), their_column, label, used, left_out)
        )
    if not sheets and labelled and (label or _has(shapes, "label")):
        numbered = Table(shapes.name, shapes.frame.assign(**{_ROW: _keys(shapes, column)}))
        files.append(read_keyed(numbered, _ROW, label, [], left_out))
    return _joined(found, files, shapes.name, column, left_out) if files else found


_ROW = " key"


def _has(table: Table, typed: str) -> bool:
    return bool(typed) and simplified(typed) in map(simplified, table.frame.columns)


def _polygon_table(zones: PathLike | geopandas.GeoDataFrame, crs: str | None) -> Table:
    if isinstance(zones, pd.DataFrame):
        table = tables.from_frame(zones, "The table of zones")
    else:
        find_files([zones])
        table = tables.read_vector(Path(zones).expanduser())
    if not getattr(table.frame, "active_geometry_name", None):
        raise InputError(
            f"{table.name} holds no shapes. --zones takes polygons, and --labels a table."
        )
    try:
        frame = table.frame.set_crs(crs, allow_override=True) if crs else table.frame
    except pyproj.exceptions.CRSError:
        raise UsageError(f"--labels-crs {crs} is not a CRS. Write it like EPSG:32611.") from None
    if not frame.crs or not (frame.crs.is_geographic or frame.crs.is_projected):
        raise InputError(f"{table.name} has no CRS. Give it with --labels-crs, like EPSG:4326.")
    west, south, east, north = frame.total_bounds
    if frame.crs.is_geographic and max(-south, north, -west / 4, east / 4) > 90.001:
        swapped = max(-west, east, -south / 4, north / 4) <= 90
        remedy = (
            "Longitude and latitude look swapped." if swapped else "Give its CRS with --labels-crs."
        )
        raise InputError(f"{table.name} claims to be in degrees, and lies off the Earth. {remedy}")
    return Table(table.name, frame)


def _label_tables(labels: Tables | None, keys: Sequence[str]) -> list[Table]:
    def choose(cells: Sequence[str]) -> Sequence[str] | None:
        named = set(map(simplified, filter(None, cells)))
        keyed = find_column(cells, keys) or named & set(map(simplified, keys))
        return cells if nass.is_nass(cells) or (keyed and len(named) > 1) else None

    given = [] if labels is None else as_list(labels)
    paths = find_files(item for item in given if not isinstance(item, pd.DataFrame))
    frames = [item for item in given if isinstance(item, pd.DataFrame)]
    read = [tables.read_table(path, choose) for path in paths]
    return read + [tables.from_frame(frame, "The table of labels") for frame in frames]


def _shared_key(shapes: Table, sheets: Sequence[Table]) -> str | None:
    """Find the zones' key: a usual name that the labels have too, or else any column they share."""
    columns = [c for c in shapes.frame.columns if c != shapes.frame.active_geometry_name]
    keyed = [sheet for sheet in sheets if not nass.is_nass(list(sheet.frame.columns))]
    shared = [c for c in columns if keyed and all(_has(sheet, c) for sheet in keyed)]
    distinct = [c for c in shared if shapes.frame[c].is_unique]
    if (
        found := find_column(distinct, KEYS)
        or next(iter(distinct), None)
        or find_column(columns, KEYS)
    ):
        return found
    if sheets:
        raise InputError(
            f"{shapes.name} has no usual key to join the labels on; it has "
            f"{listing(columns, 30) or 'no column'}. Name it with --key."
        )
    return None


def _their_key(sheet: Table, typed: str, zones_key: str | None) -> str:
    if typed or _has(sheet, zones_key or ""):
        return sheet.column(typed or zones_key or "", "--key")
    if not (found := find_column(sheet.frame.columns, KEYS)):
        raise InputError(
            f"{sheet.name} has no column {zones_key}; it has {listing(sheet.frame.columns, 30)}. "
            f"Say which matches it with --key {zones_key}=COLUMN."
        )
    return found


def _keys(shapes: Table, column: str | None) -> pd.Series:
    if column is None:
        return shapes.frame.index.to_series().astype("str")
    return shapes.texts(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _dissolved(table: Table, column: str | None, place: str | None, left_out: Tally) -> Zones:
    """Make one valid shape of each key's rows, which may be its parts, or one for each year."""
    keys, shapes = _keys(table, column), table.frame.geometry.to_numpy().copy()
    if (
        others := np.isin(shapely.get_dimensions(shapes), (0, 1)) & ~shapely.is_empty(shapes)
    ).any():
        kinds = listing(table.frame.geom_type[others].unique())
        raise InputError(
            f"{table.name} holds {kinds} shapes. Zones are polygons; points go with --sites."
        )
    faulty = ~shapely.is_valid(shapes) | ~np.isin(shapely.get_type_id(shapes), (3, 6))
    for n in np.flatnonzero(faulty):
        mended = shapely.get_parts(
            shapely.make_valid(shapes[n], method="structure", keep_collapsed=False)
        )
        shapes[n] = shapely.union_all(mended[shapely.get_dimensions(mended) == 2])
    bare, nameless = ~(shapely.area(shapes) > 0), (keys == "").to_numpy()
    left_out.add_named("zone", "with no area", keys[bare])
    left_out.add("zone", "with no key", (nameless & ~bare).sum())
    table, keys, shapes = (
        table.rows(~bare & ~nameless),
        keys[~bare & ~nameless],
        shapes[~bare & ~nameless],
    )
    if not len(keys):
        raise InputError("\n".join([f"{table.name} holds no zone.", *left_out.lines()]))
    same = matchable(keys).reset_index(drop=True)
    attributes = table.frame.drop(columns=table.frame.active_geometry_name).astype("str")
    for rows in same[same.duplicated(keep=False)].groupby(same).groups.values():
        if not shapely.equals_exact(shapes[rows], shapes[rows[0]]).all():
            if len(attributes.iloc[rows].drop_duplicates()) > 1:
                unique = [c for c in attributes if attributes[c].is_unique]
                raise InputError(
                    f"{table.name} has {len(rows)} different zones whose {column} is "
                    f"{keys.iloc[rows[0]]}. Give --key a column that tells them apart"
                    + (f": {listing(unique)}." if unique else ", or dissolve them into one.")
                )
            shapes[rows[0]] = shapely.union_all(shapes[rows])
    first = ~same.duplicated().to_numpy()
    names, places = (
        own[first].to_numpy(dtype=object) for own in (keys, table.texts(place) if place else keys)
    )
    return Zones(names, geopandas.GeoSeries(shapes[first], crs=table.frame.crs), places)


def _joined(
    zones: Zones, files: Sequence[Keyed], name: str, column: str | None, left_out: Tally
) -> Zones:
    if len(kinds := {str(file.label).casefold(): file.label for file in files}) > 1:
        raise InputError(
            f"The label tables give {listing(kinds.values())}. Name tables of one kind."
        )
    rows = pd.concat([file.rows for file in files], ignore_index=True)
    rows["zone"] = pd.Index(matchable(pd.Series(zones.names, dtype="str"))).get_indexer(
        matchable(rows["key"])
    )
    if not (rows["zone"] >= 0).any():
        message = (
            f"No label belongs to a zone. The labels have the keys "
            f"{listing(rows['key'].unique(), 3) or 'none'}, and {column} in {name} has "
            f"{listing(zones.names, 3)}. Check --key and --where."
        )
        raise MismatchError("\n".join([message, *left_out.lines()]))
    stray = rows[rows["zone"] < 0]
    years = stray["year"].astype("Int64").astype("str").fillna("")
    left_out.add_named("label", "with no zone", sorted((stray["key"] + " " + years).str.strip()))
    rows = rows[rows["zone"] >= 0]
    distinct = rows.drop_duplicates(["zone", "year", "value"])
    left_out.add("label", "repeating another", len(rows) - len(distinct))
    timeless = (
        distinct["zone"].isin(distinct["zone"][distinct["year"].isna()]) & distinct["year"].notna()
    )
    if len(clash := distinct[distinct.duplicated(["zone", "year"]) | timeless]):
        key, year = clash[["key", "year"]].iloc[0]
        raise InputError(
            f"The tables give {key} different labels in {year:.0f}. Name only one of them."
        )
    return replace(zones, labels=distinct[["zone", "year", "value"]], label=files[0].label)
