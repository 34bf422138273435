"""Any table with a key, perhaps a year, and a value."""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from geomir.bags import Quantity, Tally
from geomir.bags.covariates import matchable
from geomir.errors import InputError, counted, listing
from geomir.labels import nass, times
from geomir.labels.choices import label_column, quantity_of, quoted
from geomir.labels.numbers import label_numbers, numbers
from geomir.labels.tables import Table, find_column, lacking_nothing

FIPS_KEYS = ("geoid", "geoid20", "geoid10", "fips", "countyfips", "fipscode")
KEYS = (
    *FIPS_KEYS,
    "key",
    *(thing + word for thing in ("zone", "field", "parcel", "plot", "") for word in ("id", "code")),
    *("zone", "field", "name"),
)
_YEARS = ("year", "harvestyear", "cropyear", "season", "yr")
_YEAR = r"(19[5-9]|20[0-4])\d"


class Keyed(NamedTuple):
    rows: pd.DataFrame
    """``key`` as it was typed, ``year`` (NaN for every year) and ``value``."""
    label: Quantity
    column: str


def read_keyed(
    table: Table,
    key: str | None,
    label: str | None,
    time: str | None,
    used: Sequence[str],
    left_out: Tally,
) -> Keyed:
    """Read labels. Without a `key` column, the table is one from NASS."""
    if key is None:
        column = table.column(label or "Value", "--label")
        table = nass.published(table, column, left_out)
        keys, year = nass.keys(table), [table.column("Year", "NASS")]
        _refuse_several_items(table, keys, year)
        quantity = (
            nass.label_of(table) if not label or column.lower() == "value" else quantity_of(column)
        )
    else:
        taken = {key, label and table.column(label, "--label"), *used}
        keys, year = table.texts(key), year_columns(table, time, taken)
        if not (found := label_column(table, label, {key, *year, *used})):
            own = table.frame.columns.drop(" key", errors="ignore")
            raise InputError(
                f"{table.name} has no column of numbers to be the label; it has "
                f"{listing(own, 30)}. Name it with --label."
            )
        column, quantity = found, quantity_of(found)
    others = [own for own in table.frame.columns if own not in (key, column, *year)]
    kinds = nass.kind_columns(table) if key is None else others
    values = label_numbers(table, column, thousands="," if key is None else None)
    rows = pd.DataFrame({"key": keys, "year": years(table, year), "value": values})
    if not year and not time and (named := re.search(rf"(?<!\d){_YEAR}(?!\d)", column)):
        rows["year"] = float(named[0])  # A wide table: yield_2014.
    lacking = {
        "key": rows["key"] == "",
        "year": rows["year"].isna() & bool(year),
        "value": rows["value"].isna(),
    }
    keep = lacking_nothing(lacking, "label", left_out)
    _refuse_conflicts(table.rows(keep), rows[keep], kinds)
    return Keyed(rows[keep], quantity, column)


def year_columns(table: Table, typed: str | None, taken: Container[str | None]) -> list[str]:
    if typed:
        return [] if typed.lower() == "none" else [table.column(typed, "--time")]
    if named := find_column(table.frame.columns, _YEARS):
        return [named]
    free = [column for column in table.frame.columns if column not in taken]
    found = [column for column in free if _look_like_years(table, column)]
    if len(found) > 1:
        raise InputError(
            f"{table.name} has several columns of years: {listing(found)}. "
            f"Choose the harvest's with --time {quoted(found[0])}."
        )
    return found or times.time_columns(table)


def _look_like_years(table: Table, column: str) -> bool:
    cells = table.head(1000).texts(column)
    return bool(cells.str.fullmatch(rf"({_YEAR}(\.0)?)?").all() and (cells != "").any())


def years(table: Table, columns: Sequence[str]) -> np.ndarray:
    if not columns:
        return np.full(len(table.frame), np.nan)
    if not find_column(columns[:1], _YEARS) and not _look_like_years(table, columns[0]):
        return pd.DatetimeIndex(times.periods(table, columns)[0]).year.to_numpy(dtype=float)
    typed = numbers(table, columns[0])
    if (wrong := ~np.isnan(typed) & ~np.isin(typed, np.arange(1800, 2300))).any():
        raise table.fault(columns[0], wrong, "which is not a year. Write it like 2019.")
    return typed


def _refuse_several_items(table: Table, keys: pd.Series, year: Sequence[str]) -> None:
    if not (column := nass.item_column(table)):
        return
    items = table.texts(column).value_counts()
    if len(items) > 1:
        best = next((item for item in items.index if "YIELD" in item.upper()), items.index[0])
        own = (table.texts(column) == best).to_numpy()
        bags = (keys + " " + table.texts(year[0]))[own]
        where = {column: best} | _narrowed(table.rows(own), bags, nass.kind_columns(table))
        raise InputError(
            f"{table.name} holds {counted(len(items), 'data item')}, and a bag takes one label:\n"
            f"{_choices(items)}\nChoose one with {_options(where)}."
        )


def _refuse_conflicts(table: Table, rows: pd.DataFrame, kinds: Sequence[str]) -> None:
    """Several values for one zone and year are different things measured, and are not averaged."""
    bags = matchable(rows["key"]) + " " + rows["year"].astype("str").fillna("")
    differing = rows.groupby(bags)["value"].transform("nunique") > 1
    if not differing.any():
        return
    clash = rows[bags == bags[differing].iloc[0]]
    where = _narrowed(table, bags, kinds, rows["value"])
    year = clash["year"].iloc[0]
    lines = [
        f"{table.name}, lines {listing(clash.index, 4)}, give {clash['key'].iloc[0]}"
        f"{'' if np.isnan(year) else f' in {year:.0f}'} different labels, and a bag takes one."
    ]
    for column in where:
        lines += [f"{column} is one of:", _choices(table.texts(column).value_counts())]
    lines.append(f"Choose with {_options(where)}." if where else "Keep one of them.")
    raise InputError("\n".join(lines))


def _narrowed(
    table: Table, bags: pd.Series, columns: Sequence[str], values: pd.Series | None = None
) -> dict[str, str]:
    """Find conditions that leave one row, or one of `values`, for each bag."""
    where: dict[str, str] = {}
    for column in sorted(columns, key=lambda column: table.texts(column).nunique()):
        cells = table.texts(column)
        clashing = (
            bags.duplicated(keep=False)
            if values is None
            else values.groupby(bags).transform("nunique") > 1
        )
        if (cells[clashing].groupby(bags[clashing]).nunique() > 1).any():
            counts = cells.value_counts()
            where[column] = "TOTAL" if "TOTAL" in counts else counts.index[0]
            own = (cells == where[column]).to_numpy()
            table, bags, values = (
                table.rows(own),
                bags[own],
                None if values is None else values[own],
            )
    return where


def _choices(counts: pd.Series, limit: int = 60) -> str:
    lines = [f"  {name}   ({counted(rows, 'row')})" for name, rows in counts[:limit].items()]
    return "\n".join(lines + [f"  and {len(counts) - limit:,} more"] * (len(counts) > limit))


def _options(where: dict[str, str]) -> str:
    return " ".join("--where " + quoted(f"{column}={value}") for column, value in where.items())
