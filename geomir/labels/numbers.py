"""Numbers as people write them: decimal commas, thousands marks, many words for "missing"."""

import numpy as np
import pandas as pd

from geomir.labels.tables import Table

MISSING = ("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nd", "-", "--", ".", "#n/a")
FILL_VALUES = (-999, -999.9, -999.99, -9999, -9999.9, -99999)

_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999)
_SPACE = "[ '\u2019]"
"""Between groups of three digits."""
_OTHER = {".": ",", ",": "."}
_PLAIN = r"-?([0-9]+(\.([0-9]{0,2}|[0-9]{4,}))?|0?\.[0-9]+)([eE][+-]?[0-9]+)?"
"""A number that means the same everywhere, which 1.234 does not."""


def numbers(table: Table, column: str, thousands: str | None = None) -> np.ndarray:
    """Read a column of numbers. A missing one is NaN, and anything else is an error.

    `thousands` is the mark that the format uses, for when the table itself does not show it.
    """
    values, unreadable = try_numbers(table, column, thousands)
    if unreadable.any():
        cause = "which is not a number. Correct it, or leave the cell empty."
        raise table.fault(column, unreadable, cause)
    return values


def label_numbers(table: Table, column: str, thousands: str | None = None) -> np.ndarray:
    """Read labels. A code like -99 or 9999 is missing if the others are nothing like it."""
    values = numbers(table, column, thousands)
    nines = np.isin(np.abs(values), _NINES)
    if len(others := values[~nines & ~np.isnan(values)]) < 3:
        return values
    far = np.abs(values) > 10 * np.abs(others).max()
    alone = np.where(values < 0, far | (others.min() >= 0), far & (values >= 999))
    return np.where(nines & alone, np.nan, values)


def try_numbers(
    table: Table, column: str, thousands: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Give a column's numbers, and which of its cells hold something else."""
    if table.frame[column].dtype.kind in "fiub":
        values = table.frame[column].to_numpy(dtype=float, na_value=np.nan)
        return _without_fill(values), np.isinf(values)
    cells = table.texts(column)
    # Nearly every cell is plain, and only the rest are worth the slow questions.
    plain = cells.str.fullmatch(_PLAIN).to_numpy()
    values, unreadable = _floats(cells.where(plain)), np.zeros(len(cells), bool)
    if (odd := ~plain & (cells != "").to_numpy()).any():
        values[odd], unreadable[odd] = _respelled(table.rows(odd), column, table, thousands)
    return _without_fill(values), unreadable | np.isinf(values)


def _respelled(
    table: Table, column: str, whole: Table, thousands: str | None
) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(table.texts(column))
    cells = _tidy(pd.Series(distinct))
    commas = _in_thousands(cells, ",").to_numpy()
    doubtful = commas | _in_thousands(cells, ".").to_numpy()
    mark = None
    if doubtful.any():
        mark = (
            _decimal_mark(_tidy(whole.texts(column)))
            or _table_mark(whole)
            or _OTHER.get(thousands or "")
        )
    if mark is None and commas.any():
        cause = "where the comma could mark decimals or thousands. Write it without the comma."
        raise table.fault(column, commas[codes], cause)
    if mark is None and doubtful.any() and _may_be_counts(whole.texts(column)):
        cause = "where the point could mark decimals or thousands. Write it with one digit more, "
        raise table.fault(column, doubtful[codes], cause + "or without the point.")
    comma = _shows(cells, ",") | (doubtful & (mark == ","))
    sound = _shows(cells, ".") | comma | doubtful | cells.str.fullmatch(_PLAIN)
    pointed = cells.str.replace(".", "").str.replace(",", ".")
    values = _floats(
        pointed.where(comma, cells.str.replace(",", "")).where(sound & cells.str.isascii())
    )
    missing = cells.str.lower().isin(MISSING).to_numpy()
    return values[codes], (np.isnan(values) & ~missing)[codes]


def _may_be_counts(cells: pd.Series) -> bool:
    """Tell whether a cell like ``1.033`` stands among numbers that would make it 1,033."""
    cells = cells[~cells.str.lower().isin(MISSING)]
    return bool(cells.str.fullmatch(r"[1-9]\d\d").any() or cells.str.isdigit().mean() >= 0.5)


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan, copy=True)


def _without_fill(values: np.ndarray) -> np.ndarray:
    return np.where(np.isin(values, FILL_VALUES), np.nan, values)


def _tidy(cells: pd.Series) -> pd.Series:
    cells = (
        cells.str.normalize("NFKC")
        .str.replace("\N{MINUS SIGN}", "-")
        .str.strip("'\N{DEGREE SIGN}$€£¥ ")
        .str.lstrip("+")
    )
    spaced = cells.str.fullmatch(f"-?\\d{{1,3}}({_SPACE}\\d{{3}})+([.,]\\d*)?")
    return cells.mask(spaced, cells.str.replace(_SPACE, "", regex=True))


def _in_thousands(cells: pd.Series, mark: str) -> pd.Series:
    """Find cells like ``1,234``, which say nothing of what the mark means."""
    return cells.str.fullmatch(rf"-?[1-9]\d{{0,2}}[{mark}]\d{{3}}")


def _shows(cells: pd.Series, mark: str) -> pd.Series:
    """Find cells that make sense only with this decimal mark."""
    group = rf"[{_OTHER[mark]}]\d{{3}}"
    decimals = rf"(\d+[{mark}]\d*|[{mark}]\d+)([eE][+-]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(({group})+[{mark}]\d*|({group}){{2,}})"
    return cells.str.fullmatch(rf"-?({decimals}|{grouped})") & ~_in_thousands(cells, mark)


def _decimal_mark(cells: pd.Series) -> str | None:
    return next((mark for mark in ".," if _shows(cells, mark).any()), None)


def _table_mark(table: Table) -> str | None:
    head = table.frame.head(1000).select_dtypes(["str", "object"])
    return _decimal_mark(_tidy(pd.Series(head.to_numpy().ravel(), dtype="str").fillna("")))
