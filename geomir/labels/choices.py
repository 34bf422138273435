"""Choosing a table's label, and showing a user what there is to choose from."""

import re
import shlex

import numpy as np
import pandas as pd
import pyproj

from geomir.bags import Quantity
from geomir.bags.covariates import NO, YES
from geomir.errors import InputError, UsageError, listing
from geomir.labels.numbers import label_numbers, try_numbers
from geomir.labels.tables import Table, find_column, simplified

_NEVER_A_LABEL = re.compile(r"^$|^unnamed|\b(id|fid|objectid|code|index|elev\w*|alt(itude)?)\b")


def quantity_of(column: str) -> Quantity:
    """Split ``pm25 (ug/m3)`` into a name and a unit."""
    unit = re.fullmatch(r"(.+?)\s*[(\[](.+)[)\]]", column)
    return Quantity(name=unit[1], unit=unit[2]) if unit else Quantity(name=column)


def quoted(text: str) -> str:
    """Quote an option's value for a message, so that it is still text when pasted into a shell."""
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def typed_crs(typed: str) -> pyproj.CRS:
    try:
        return pyproj.CRS(typed)
    except pyproj.exceptions.CRSError:
        raise UsageError(f"--labels-crs {typed} is not a CRS. Write it like EPSG:32611.") from None


def label_values(table: Table, column: str) -> pd.Series:
    """Read labels as numbers. Yes and no, true and false, and 1 and -1 become 1 and 0."""
    words = table.texts(column).str.casefold()
    if words.isin([*YES, *NO, ""]).all():
        return words.isin(YES).astype(float).where(words != "")
    values = pd.Series(label_numbers(table, column), table.frame.index)
    return values.clip(lower=0) if set(values.dropna()) == {-1, 1} else values


def label_column(table: Table, typed: str | None, used: set[str | None]) -> str | None:
    if typed is not None:
        return None if typed.lower() == "none" else table.column(typed, "--label")
    if named := find_column(table.frame.columns, ["label"]):
        return named
    head = table.head(5000)
    choices = [
        column
        for column in table.frame.columns
        if column not in used
        and not _NEVER_A_LABEL.search(simplified(column))
        and np.isfinite(try_numbers(head, column)[0]).any()
    ]
    if len(choices) > 1:
        likeliest = find_column(choices, ["value", "yield"]) or choices[0]
        raise InputError(
            f"{table.name} has several columns that could be the label: {listing(choices, 30)}. "
            f"Choose one with --label {quoted(likeliest)}, or pass --label none."
        )
    return choices[0] if choices else None
