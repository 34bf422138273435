"""Finding a table's times, and reading them however they are spelled."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from geomir.errors import InputError, listing
from geomir.labels.numbers import MISSING, numbers
from geomir.labels.tables import Table, find_column, simplified

_PARTS = {
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mo", "mon"),
    "day": ("day", "dy", "dd", "dayofmonth"),
    "hour": ("hour", "hr", "hh", "hourutc"),
    "minute": ("minute",),
    "second": ("second",),
}
_DAY_OF_YEAR = ("doy", "dayofyear", "julianday", "jday", "yday")
_TIME_WORD = re.compile(r"date|time(?! ?zone)|\b(utc|gmt|day|doy|month|hour|datum|fecha|when)\b")
_LOCAL = re.compile(
    r"local|(utc|gmt) ?[+-] ?0?[1-9]|\b(([pmceahljikb]|a[kecw]|nz|sa)[sd]t|[ce]es?t|[pmcel]t)\b",
    re.IGNORECASE,
)
_NOT_OF_A_READING = re.compile(r"change|update|modif|process|creat|install|offset")
_NUMERIC_DATE = r"^(\d{1,4})([-/.:]) ?(\d{1,2})[-/.:] ?(\d{1,4})(?:[T_, ]+(.*))?$"
_NAMED_MONTH = r"(?i)\d\d?\W*[a-z]{3,9}\W*\d{2,4}|[a-z]{3,9}\W*\d\d?(?:st|nd|rd|th)?\W+\d{4}"
_MONTH = r"(19|20)\d\d-(0[1-9]|1[0-2])"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ANY_DATE = "(?i)" + "|".join(
    [
        r"(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d?/){2}\d\d)(\D|$)",
        r"\d{8}T\d",
        _MONTH + "$",
        r"(\w+,? )?\d\d?\W*" + _MONTH_NAME + r"\W*\d{2,4}",
        r"(\w+,? )?" + _MONTH_NAME + r"\W*\d\d?(st|nd|rd|th)?\W+\d{4}",
    ]
)
_CLOCK = r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?"
_ZONED = r"(?i)(?:z|utc|gmt|:\d\d(?:\.\d+)? ?[+-]\d\d:?(?:\d\d)?)$"


def time_columns(table: Table) -> list[str]:
    """Find the column of times, or those of the date and the clock, or of year, month and so on."""
    named = {column: simplified(column) for column in table.frame.columns}
    usable = [
        column
        for column, name in named.items()
        if not _NOT_OF_A_READING.search(name) and not table.head(1000).texts(column).eq("").all()
    ]
    dates = [column for column in usable if _look_like_dates(table, column)]
    clocks = [column for column in usable if _look_like_clocks(table, column)]
    parts = {part: find_column(usable, usual) for part, usual in _PARTS.items()}
    if dates:
        date = _choose(table, dates)
        cells = _first_cells(table, date)
        if cells.str.contains(r"\d:\d\d").any() and not cells.str.endswith("00:00:00").all():
            return [date]
        clock = _choose(table, clocks) if clocks else parts["hour"]
        return [date, *filter(None, [clock or find_column(usable, ["time", "timeutc"])])]
    if year := parts["year"]:
        ordinal = None if parts["day"] else find_column(usable, _DAY_OF_YEAR)
        rest = [*parts.values(), None][3 if ordinal else 1 :]
        return [year, *filter(None, [ordinal, *rest[: rest.index(None)]])]
    # A column that is named like a time and does not read as one is an error, never ignored.
    return [column for column in usable if _TIME_WORD.search(named[column])][:1]


def periods(table: Table, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Give when each row starts and ends, in UTC. Only a bare date, month or year has a length."""
    if find_column(columns[:1], _PARTS["year"]):
        return _from_parts(table, columns)
    cells = table.texts(columns[0])
    if len(columns) > 1:
        clock = _clocks(table, columns[1])
        day = cells.str.replace(r"[ T]00:00:00$", "", regex=True)
        cells = (day + " " + clock).where((day != "") & (clock != ""), "")
    codes, distinct = pd.factorize(cells)
    spelled = pd.Series(distinct)
    ends_day = spelled.str.contains(r"[ T]24:00(?::00)?$").to_numpy()
    try:
        start = _parse(
            spelled.str.replace(r"([ T])24:00(:00)?$", r"\g<1>00:00", regex=True), columns[0]
        )
        start += ends_day * np.timedelta64(1, "D")
    except _Ambiguous as doubt:
        cause = "which could be day first or month first. Write dates like 2019-11-30."
        raise table.fault(columns[0], doubt.cells[codes], cause) from None
    if (wrong := np.isnat(start) & ~spelled.str.lower().isin(MISSING).to_numpy()).any():
        cause = (
            "which is not a date and time. Write it like 2019-11-30 14:30, "
            "or pass --time COL for another column, or --time none."
        )
        raise table.fault(columns[0], wrong[codes], cause)
    # Spreadsheets and Parquet files keep a bare date as midnight.
    known = start[~np.isnat(start)]
    has_clock = spelled.str.contains(r"\d:\d\d|\dT\d\d|^\d{12,}").to_numpy()
    whole_day = ~has_clock | (known == known.astype("datetime64[D]")).all()
    stated = _local_zone(table, columns)
    if stated and (local := ~whole_day & ~spelled.str.contains(_ZONED).to_numpy()).any():
        cause = (
            f"a local time, going by {stated}. "
            "Give times in UTC, or with their zone: 2019-11-30 14:30-08:00."
        )
        raise table.fault(columns[-1], local[codes], cause)
    months = start.astype("datetime64[M]") + np.timedelta64(1, "M")
    whole_month = spelled.str.fullmatch(_MONTH).to_numpy()
    end = np.where(whole_month, months, start + whole_day * np.timedelta64(1, "D"))
    return start[codes], end[codes]


def _local_zone(table: Table, columns: Sequence[str]) -> str | None:
    """Find the header, or the column of zones, that says that times are not in UTC."""
    if named := next(filter(_LOCAL.search, (name.replace("_", " ") for name in columns)), None):
        return f"the name {named!r}"
    zone = find_column(table.frame.columns, ["timezone", "tz", "utcoffset", "gmtoffset"])
    if not zone or any(re.search("(?i)utc|gmt", column) for column in columns):
        return None
    universal = table.texts(zone).str.fullmatch(r"(?i)(etc/)?(utc|gmt|z)?[+-]?[0:.]*")
    return None if universal.all() else f"the column {zone}"


def _clocks(table: Table, column: str) -> pd.Series:
    """Read 14:30, 1430 or a bare hour."""
    cells = table.texts(column)
    if cells.str.fullmatch(r"\d{3,4}").any():
        cells = (
            cells.str.zfill(4)
            .str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
            .where(cells != "", "")
        )
    cells = cells.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    if (wrong := ~cells.str.fullmatch(_CLOCK) & (cells != "")).any():
        raise table.fault(column, wrong, "which is not a time of day. Write it like 14:30.")
    return cells


class _Ambiguous(Exception):
    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells


def _first_cells(table: Table, column: str) -> pd.Series:
    cells = table.head(1000).texts(column)
    return cells[~cells.str.lower().isin(MISSING)].head(50)


def _look_like_dates(table: Table, column: str) -> bool:
    cells = _first_cells(table, column)
    spelled = cells.str.match(_ANY_DATE)
    if _TIME_WORD.search(simplified(column)):
        spelled |= cells.str.match(_NUMERIC_DATE) & ~cells.str.fullmatch(_CLOCK)
        spelled |= cells.str.fullmatch(r"\d{8}")
    return bool(spelled.mean() > 0.5)


def _look_like_clocks(table: Table, column: str) -> bool:
    return bool(_first_cells(table, column).str.fullmatch(_CLOCK).mean() > 0.5)


def _choose(table: Table, columns: Sequence[str]) -> str:
    universal = [column for column in columns if re.search(r"(?i)utc|gmt", column)]
    if len(choices := universal or columns) > 1:
        raise InputError(
            f"{table.name} has several columns of times: {listing(choices)}. "
            f'Choose one with --time "{choices[0]}".'
        )
    return choices[0]


def _parse(cells: pd.Series, hint: str) -> np.ndarray:
    cells = _year_first(cells.str.replace(r"(?i) ?(utc|gmt)$", "Z", regex=True), hint)
    whole_date = cells.str.match(r"\d{4}-\d\d?-\d\d?|\d{4}-\d\d$|(19|20)\d{6}(\d{4}|\d{6}|T.*)?$")
    times = pd.to_datetime(cells.where(whole_date), format="ISO8601", utc=True, errors="coerce")
    # Only what names a full date is left to guesswork, since pandas fills the rest from today.
    rest = times.isna() & (cells.str.contains(_NAMED_MONTH) | cells.str.contains(r"(?i)\d ?[ap]m"))
    rest &= whole_date | ~cells.str.fullmatch(_CLOCK)
    with warnings.catch_warnings(action="ignore"):
        guessed = pd.to_datetime(cells[rest], format="mixed", utc=True, errors="coerce")
    utc = times.dt.tz_localize(None).to_numpy("datetime64[s]", copy=True)
    utc[rest.to_numpy()] = guessed.dt.tz_localize(None).to_numpy("datetime64[s]")
    return utc


def _year_first(cells: pd.Series, hint: str) -> pd.Series:
    """Respell numeric dates as ISO ones, in the one order that fits the whole column."""
    unusual = cells[~cells.str.match(r"\d{4}-\d\d-\d\d") & ~cells.str.fullmatch(_CLOCK)]
    parts = unusual.str.extract(_NUMERIC_DATE).dropna(subset=0)
    if parts.empty:
        return cells
    first, mark, second, third, clock = (parts[n] for n in range(5))
    year_last = first.str.len() < 4
    a, b = first.astype(int), second.astype(int)
    day_first = (year_last & (a > 12)).any() or bool(re.search(r"(?i)dd\W?mm", hint))
    month_first = (year_last & (b > 12)).any() or bool(re.search(r"(?i)mm\W?dd", hint))
    if not day_first and not month_first:
        day_first = bool((mark[year_last] == ".").all())  # Nobody writes month.day.year.
    if day_first == month_first and (doubtful := year_last & (a != b)).any():
        raise _Ambiguous(doubtful.reindex(cells.index, fill_value=False).to_numpy())
    century = np.where(third.str.len() > 2, "", np.where(third.astype(int) < 69, "20", "19"))
    month, day = (second, first) if day_first else (first, second)
    date = (century + third + "-" + month + "-" + day).where(
        year_last, first + "-" + second + "-" + third
    )
    return (date + " " + clock.fillna("")).str.strip().reindex(cells.index).fillna(cells)


def _from_parts(table: Table, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    ordinal = find_column(columns, _DAY_OF_YEAR)
    names = ["year", "ordinal", *list(_PARTS)[3:]] if ordinal else list(_PARTS)
    given = pd.DataFrame({name: numbers(table, c) for name, c in zip(names, columns, strict=False)})
    parts = given.assign(**{part: 1 for part in ("month", "day") if part not in given})
    year = parts["year"].where(parts["year"].between(1800, 2200))
    parts = parts.where(parts.abs() < 400).assign(year=year)
    days = pd.to_timedelta(parts.pop("ordinal") - 1, "D") if ordinal else pd.Timedelta(0)
    start = (pd.to_datetime(parts, errors="coerce") + days).to_numpy("datetime64[s]")
    wrong = np.isnat(start) & given.notna().all(axis=1).to_numpy()
    if wrong.any():
        raise table.fault(columns[0], wrong, f"and {listing(columns)} make no date. Correct them.")
    if "hour" in given or (ordinal and (given["ordinal"] % 1).any()):
        if stated := _local_zone(table, columns):
            raise InputError(f"{table.name} has local times, going by {stated}. Give them in UTC.")
        return start, start
    unit: Any = "D" if ordinal else "YMD"[len(columns) - 1]
    return start, (start.astype(f"datetime64[{unit}]") + np.timedelta64(1, unit)).astype(
        "datetime64[s]"
    )
