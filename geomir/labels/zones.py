"""Zones: polygons with a key each, and their labels by year."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas
import numpy as np
import pandas as pd

from geomir.bags import Quantity, Tally
from geomir.bags.covariates import matchable
from geomir.errors import InputError, MismatchError, UsageError, listing
from geomir.files import PathLike, as_list, find_files
from geomir.labels import nass, table_files
from geomir.labels.choices import label_column
from geomir.labels.conditions import chosen_rows, fixed_columns, require_present
from geomir.labels.covariates import Asked
from geomir.labels.keyed import FIPS_KEYS, KEYS, Keyed, read_keyed, year_columns
from geomir.labels.polygons import dissolved, keys_of, read_polygons
from geomir.labels.tables import Table, Tables, find_column, simplified
from geomir.labels.zone_facts import Sheet, ZoneFacts

log = logging.getLogger("geomir")

_ROW_NUMBERS = ("objectid", "oid", "fid", "gid", "index", "unnamed0")


@dataclass(frozen=True, eq=False)
class Zones:
    names: np.ndarray
    shapes: geopandas.GeoSeries
    places: np.ndarray
    """What validation holds out whole: the zone itself, or a group such as its state."""
    labels: pd.DataFrame | None = None
    """``zone`` (a position in `names`), ``year`` (NaN for every year) and ``value``."""
    label: Quantity | None = None
    facts: ZoneFacts | None = None
    titles: np.ndarray | None = None
    """What people call them, if that is not their key."""

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def in_use(self) -> np.ndarray:
        """Tell which zones could make a bag."""
        everything = np.arange(len(self))
        return np.isin(everything, everything if self.labels is None else self.labels["zone"])

    @property
    def has_undated_labels(self) -> bool:
        return self.labels is not None and bool(self.labels["year"].isna().any())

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
    time: str | None = None,
    place: str | None = None,
    where: Mapping[str, Any] | None = None,
    crs: str | None = None,
    covariates: Asked = Asked(),  # noqa: B008
) -> Zones:
    """Read polygons, and join their labels. `key` may be ``ZONES_COLUMN=LABELS_COLUMN``."""
    labelled = (label or "").lower() != "none"
    own_key, _, their_key = (key or "").partition("=")
    their_key, shapes = their_key or own_key, read_polygons(zones, crs)
    wanted = [their_key] if key else [*KEYS, *shapes.frame.columns]
    sheets = _label_tables(labels, wanted) if labelled or covariates else []
    # A condition is for the labels if they have its column, and otherwise for the zones.
    theirs = {c: v for c, v in (where or {}).items() if any(sheet.has(c) for sheet in sheets)}
    own = {c: v for c, v in (where or {}).items() if c not in theirs}
    require_present(sheets, theirs)
    require_present([shapes], own)
    shapes = chosen_rows(shapes, own, left_out, "zone")
    column = shapes.column(own_key, "--key") if own_key else _zones_key(shapes, sheets)
    found = Zones(*dissolved(shapes, column, place and shapes.column(place, "--place"), left_out))

    keys = keys_of(shapes, column)
    if (title := find_column(shapes.frame.columns, ["name"])) and title != column:
        by_key = shapes.texts(title).groupby(keys).first()
        found = replace(found, titles=by_key[found.names].to_numpy())

    files, holders = [], []
    for sheet in sheets:
        joined_on, facts = _labels_key(sheet, their_key, column), covariates.held_by(sheet)
        # A table of covariates need not have the columns that choose among the labels.
        own = {c: v for c, v in theirs.items() if sheet.has(c) or not facts}
        used = [*fixed_columns(sheet, own), *facts.columns(sheet)]
        chosen = chosen_rows(sheet, own, left_out, "label")
        named = nass.keys(chosen) if joined_on is None else chosen.texts(joined_on)
        holders.append(
            Sheet(chosen, named, time if time == "none" or sheet.has(time or "") else None)
        )
        if labelled and (not facts or _has_labels(holders[-1], sheets, label, [joined_on, *used])):
            files.append(read_keyed(chosen, joined_on, label, time, used, left_out))
    if not files and labelled and (label or shapes.has("label")):
        keyed = Table(shapes.name, shapes.frame.assign(**{" key": keys}))
        used = covariates.held_by(shapes).columns(shapes)
        files.append(read_keyed(keyed, " key", label, time, used, left_out))
    if both := [
        own.column for own in files if own.column.casefold() in map(str.casefold, covariates.names)
    ]:
        raise UsageError(f"{both[0]} is the label, so it cannot be a covariate too.")
    if covariates:
        # Only polygons that repeat can be of several years.
        own_sheet = Sheet(shapes, keys, "none" if keys.is_unique else None)
        found = replace(found, facts=ZoneFacts.read(found.names, holders, own_sheet, covariates))
    return _joined(found, files, shapes.name, column, left_out) if files else found


def _has_labels(
    sheet: Sheet, every: Sequence[Table], label: str | None, used: Sequence[str | None]
) -> bool:
    """Tell whether a table with covariates has labels as well."""
    table = sheet.table
    if label:
        return table.has(label)
    if any(map(_is_nass, every)):
        return _is_nass(table)
    return bool(label_column(table, None, {*used, *year_columns(table, sheet.time, used)}))


def _label_tables(labels: Tables | None, keys: Sequence[str]) -> list[Table]:
    def choose(cells: Sequence[str]) -> Sequence[str] | None:
        named = set(map(simplified, filter(None, cells)))
        keyed = find_column(cells, keys) or named & set(map(simplified, keys))
        return cells if nass.is_nass(cells) or (keyed and len(named) > 1) else None

    given = [] if labels is None else as_list(labels)
    given = [item.to_frame() if isinstance(item, pd.Series) else item for item in given]
    paths = find_files(item for item in given if not isinstance(item, pd.DataFrame))
    frames = [item for item in given if isinstance(item, pd.DataFrame)]
    read = [table_files.read_table(path, choose) for path in paths]
    return read + [table_files.from_frame(frame, "The table of labels") for frame in frames]


def _zones_key(shapes: Table, sheets: Sequence[Table]) -> str | None:
    """Take a FIPS code that both sides have, or else a column of one name. Never a row number."""
    columns = [c for c in shapes.frame.columns if c != shapes.frame.active_geometry_name]
    if (fips := find_column(columns, FIPS_KEYS)) and all(
        _is_nass(sheet) or find_column(sheet.frame.columns, FIPS_KEYS) for sheet in sheets
    ):
        return fips
    keyed = [sheet for sheet in sheets if not _is_nass(sheet)]
    shared = [
        column
        for column in columns
        if keyed and all(sheet.has(column) for sheet in keyed)
        if shapes.frame[column].is_unique and not find_column([column], _ROW_NUMBERS)
    ]
    if found := find_column(shared, KEYS) or next(iter(shared), None):
        log.warning("Labels are joined to zones on %s. For another column, pass --key.", found)
    elif not (found := find_column(columns, KEYS)) and sheets:
        raise InputError(
            f"{shapes.name} has no usual key to join the labels on; it has "
            f"{listing(columns, 30) or 'no column'}. Name it with --key."
        )
    return found


def _labels_key(sheet: Table, typed: str, zones_key: str | None) -> str | None:
    """Find the column that matches the zones' key, or None for the codes of a NASS table."""
    if _is_nass(sheet) and not sheet.has(typed):
        return None
    if typed or sheet.has(zones_key or ""):
        return sheet.column(typed or zones_key or "", "--key")
    if find_column([zones_key or ""], FIPS_KEYS) and (
        fips := find_column(sheet.frame.columns, FIPS_KEYS)
    ):
        return fips
    raise InputError(
        f"{sheet.name} has no column {zones_key}; it has {listing(sheet.frame.columns, 30)}. "
        f"Say which matches it with --key {zones_key}=COLUMN."
    )


def _is_nass(sheet: Table) -> bool:
    return nass.is_nass(list(sheet.frame.columns))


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
