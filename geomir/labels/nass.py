"""USDA NASS Quick Stats tables, as downloaded or as a spreadsheet has saved them again."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from geomir.bags import Quantity, Tally
from geomir.labels.numbers import numbers
from geomir.labels.tables import Table, find_column

_STATE, _COUNTY = ("stateansi", "statefipscode"), ("countyansi", "countycode")
_ITEM = ("dataitem", "shortdesc", "commodity", "commoditydesc")
_KINDS = (
    "program",
    "sourcedesc",
    "period",
    "referenceperioddesc",
    "domain",
    "domaindesc",
    "domaincategory",
    "domaincatdesc",
)
_POOLED = 998
_WITHHELD = r"\((?:D|NA|X|S|Z|H|L)\)"


def is_nass(columns: Sequence[str]) -> bool:
    return all(find_column(columns, usual) for usual in (_STATE, ["year"], ["value"]))


def item_column(table: Table) -> str | None:
    return find_column(table.frame.columns, _ITEM)


def kind_columns(table: Table) -> list[str]:
    """List the columns that tell one statistic of a county and year from another."""
    found = (find_column(table.frame.columns, [name]) for name in _KINDS)
    return [column for column in found if column]


def label_of(table: Table) -> Quantity:
    column = item_column(table)
    item = table.texts(column).iloc[0] if column and len(table.frame) else ""
    name, *unit = re.split(r", MEASURED IN ", item, flags=re.IGNORECASE)
    return Quantity(name=name or "Value", unit="".join(unit).lower().replace(" / ", "/"))


def keys(table: Table) -> pd.Series:
    """Give each row's FIPS code: five digits for a county, two for a state, none for a pool."""
    columns = table.frame.columns
    state, county = (
        numbers(table, column) if (column := find_column(columns, usual)) else np.nan
        for usual in (_STATE, _COUNTY)
    )
    codes = pd.Series(np.where(county != _POOLED, state * 1000 + county, np.nan), table.frame.index)
    fips = codes.astype("Int64").astype("str").str.zfill(5)
    if level := find_column(columns, ["geolevel", "aggleveldesc"]):
        whole_state = table.texts(level).str.upper() == "STATE"
        states = pd.Series(state, table.frame.index).astype("Int64").astype("str").str.zfill(2)
        fips = fips.where(~whole_state, states)
    return fips.fillna("")


def published(table: Table, column: str, left_out: Tally) -> Table:
    """Drop rows that pool several counties, and those whose value is a code and not a number."""
    pooled = keys(table) == ""
    withheld = table.texts(column).str.fullmatch(_WITHHELD, case=False) & ~pooled
    left_out.add("label", "pooling several counties", pooled.sum())
    left_out.add("label", "withheld by NASS", withheld.sum())
    return table.rows(~pooled & ~withheld)
