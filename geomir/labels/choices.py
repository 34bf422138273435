"""Choosing a table's label, and showing a user what there is to choose from."""

import re
import shlex

import numpy as np

from geomir.bags import Quantity
from geomir.errors import InputError, listing
from geomir.labels.numbers import try_numbers
from geomir.labels.tables import Table, find_column, simplified

_NEVER_A_LABEL = re.compile(r"^$|^unnamed|\b(id|fid|objectid|code|index|elev\w*|alt(itude)?)\b")


def quantity_of(column: str) -> Quantity:
    """Split ``pm25 (ug/m3)`` into a name and a unit."""
    unit = re.fullmatch(r"(.+?)\s*[(\[](.+)[)\]]", column)
    return Quantity(name=unit[1], unit=unit[2]) if unit else Quantity(name=column)


def quoted(text: str) -> str:
    """Quote an option's value for a message, so that it is still text when pasted into a shell."""
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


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
        raise InputError(
            f"{table.name} has several columns that could be the label: {listing(choices, 30)}. "
            f"Choose one with --label {quoted(choices[0])}, or pass --label none."
        )
    return choices[0] if choices else None
