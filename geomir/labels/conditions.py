"""Choosing rows, as ``--where`` does."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geomir.bags import Tally
from geomir.errors import InputError, UsageError, listing
from geomir.files import as_list
from geomir.labels.numbers import MISSING, numbers
from geomir.labels.tables import Table

Where = Mapping[str, Any]
"""Columns and their values. A column may end in a comparison: ``{"Year >=": 2014}``."""

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TOTAL = r"((grand |sub ?)?totals?|sum|mean|average|median):?"
_DATE = r"\d{4}-\d\d(-\d\d)?"


def conditions(where: Any) -> Where:
    if where is not None and not isinstance(where, Mapping):
        raise UsageError(f'where={where!r} is not a mapping. Write it like {{"gas": "NO2"}}.')
    return where or {}


def chosen_rows(table: Table, where: Where, left_out: Tally, noun: str) -> Table:
    """Keep the rows that meet every condition, but no totals."""
    if len(table.frame.columns):
        totals = table.texts(table.frame.columns[0]).str.fullmatch(_TOTAL, case=False)
        left_out.add(noun, "summing up other rows", totals.sum())
        table = table.rows(~totals)
    for name, sign, values in _each(where):
        column = table.column(name, "--where")
        if sign in _ORDERS:
            met = np.all([_in_order(table, column, sign, own) for own in values], axis=0)
        else:
            met = _among(table.texts(column), values) != (sign == "!=")
        left_out.add(noun, "not chosen by --where", (~met).sum())
        table = table.rows(met)
    return table


def fixed_columns(table: Table, where: Where) -> list[str]:
    """List the columns that are held to some values, and so are neither label nor feature."""
    names = (name for name, sign, _ in _each(where) if not sign and table.has(name))
    return [table.column(name, "--where") for name in names]


def choices_in(table: Table, where: Where) -> Table:
    """Give the little of a table that `require_present` needs."""
    columns = {table.column(name, "--where") for name, *_ in _each(where) if table.has(name)}
    return Table(table.name, table.frame[list(columns)].drop_duplicates())


def require_present(tables: Sequence[Table], where: Where) -> None:
    """Refuse a value that no table has. A slip in one of several would go unnoticed."""
    for name, sign, values in _each(where):
        holders = [own for own in tables if own.has(name) and sign not in _ORDERS]
        if not holders:
            continue
        cells = pd.concat(own.texts(own.column(name, "--where")) for own in holders)
        if sign:  # A code that is dropped just in case need not be there.
            values = values[pd.to_numeric(values, errors="coerce").isna()]
        if absent := list(values[~_among(values, cells.drop_duplicates())]):
            raise InputError(
                f"No row of {listing((own.name for own in holders), 2)} has {absent[0]!r} for "
                f"{name}, only {listing(sorted(set(cells) - {''}), 50) or 'empty cells'}. "
                "Give each value a --where of its own."
            )


def has_comparison(where: Where) -> bool:
    return any(sign for _, sign, _ in _each(where))


def _each(where: Where) -> Iterator[tuple[str, str, pd.Series]]:
    for typed, value in where.items():
        name, sign, _ = re.split(r"\s*(!=|[<>]=?|)=?\s*$", str(typed), maxsplit=1)
        yield name, sign, pd.Series(as_list(value), dtype=object).astype("str").str.strip()


def _among(cells: pd.Series, values: pd.Series) -> np.ndarray:
    folded, wanted = (own.str.normalize("NFC").str.casefold() for own in (cells, values))
    counts, known = (pd.to_numeric(own, errors="coerce") for own in (cells, values))
    return (folded.isin(wanted) | counts.isin(known.dropna())).to_numpy()


def _in_order(table: Table, column: str, sign: str, limit: str) -> np.ndarray:
    cells, limit = table.texts(column), limit.removesuffix(" 00:00:00")
    dated = cells.str.match(_DATE)
    if re.fullmatch(_DATE, limit) or (dated.any() and re.fullmatch(r"\d{4}", limit)):
        if (wrong := ~dated & ~cells.str.lower().isin(MISSING)).any():
            raise table.fault(column, wrong, "and --where compares only dates like 2019-11-30.")
        return (dated & _ORDERS[sign](cells.str[: len(limit)], limit)).to_numpy()
    if pd.isna(number := pd.to_numeric(limit, errors="coerce")):
        raise UsageError(f"--where {column}{sign}{limit} takes a number, or a date like 2019-11.")
    return _ORDERS[sign](numbers(table, column), number)
