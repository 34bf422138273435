"""Seasons, and the slots into which their dates fall.

A composite must be the same feature in every year. MODIS keeps its day of the year, and a monthly
product its date; leap years move each against the other, so a calendar runs on one of two clocks.
"""

import re
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from geomir.bags.record import Record
from geomir.errors import MismatchError, UsageError, listing

Clock = Literal["day", "date"]

YEAR = 365
_PLAIN_YEAR = date(2001, 1, 1)
_LONGEST_STEP = 32
_USUAL_DAYS_OF_MONTH = {1, 11, 15, 16, 21}


class Season(NamedTuple):
    """The first and last day, counted from 0 in a year of 365 days."""

    first: int = 0
    last: int = YEAR - 1

    @classmethod
    def parse(cls, typed: str | Sequence[str] | None) -> "Season":
        if typed is None:
            return cls()
        try:
            ends = typed.split(":") if isinstance(typed, str) else typed
            dates = np.array(
                [date(2000, *map(int, re.split("[-/]", end))) for end in ends], "M8[D]"
            )
            first, last = _days(dates, "date")[1].tolist()
            return cls(first, last)
        except (TypeError, ValueError, OverflowError):
            raise UsageError(
                f"--season {typed} is not a season. Write its first and last day, month first, "
                "like 10-01:07-31."
            ) from None

    def __str__(self) -> str:
        return f"{_month_day(self.first)}:{_month_day(self.last)}"

    def start_in(self, year: int) -> np.datetime64:
        """Give the first day of the season that ends in a year."""
        return np.datetime64(f"{year - (self.first > self.last):04}-{_month_day(self.first)}", "ms")

    def end_in(self, year: int) -> np.datetime64:
        return np.datetime64(f"{year:04}-{_month_day(self.last)}", "ms")


class Calendar(Record):
    """Which dates make a season, and which slot each one fills."""

    season: Season
    clock: Clock
    slots: tuple[int, ...]
    """Days since the season began."""
    reach: float
    """A date fills the nearest slot, if that is nearer than this many days."""

    @classmethod
    def fit(cls, times: np.ndarray, season: Season) -> "Calendar | None":
        """Find the slots of some dates, or None if none of them is in the season."""
        days = np.unique(times.astype("datetime64[D]"))
        clock = _clock_of(days)
        years, offsets, inside = _in_season(days, clock, season)
        if not inside.any():
            return None
        years, offsets = years[inside], offsets[inside]
        groups = [[offset] for offset in np.unique(offsets).tolist()]
        if clock == "day" and not _are_composites(days):
            groups = _paired_across_years(years, offsets)
        slots = [(group[0] + group[-1]) // 2 for group in groups]
        widest = max(group[-1] - slot for group, slot in zip(groups, slots, strict=True))
        reach = max(np.diff(slots).min(initial=_LONGEST_STEP) / 2, widest + 0.5)
        return cls(season=season, clock=clock, slots=tuple(slots), reach=reach)

    @property
    def names(self) -> list[str]:
        days = [(self.season.first + slot) % YEAR for slot in self.slots]
        return [f"doy{day + 1:03}" if self.clock == "day" else _month_day(day) for day in days]

    def place(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the year in which each time's season ends, and its slot's number, or -1."""
        years, offsets, inside = _in_season(times.astype("datetime64[D]"), self.clock, self.season)
        apart = np.abs(offsets[:, None] - np.array(self.slots))
        return years, np.where(inside & (apart.min(axis=1) < self.reach), apart.argmin(axis=1), -1)

    def is_whole(self, has: np.ndarray) -> np.ndarray:
        """Tell from the slots that it `has`, along the last axis, if a season has only gaps."""
        slots = len(self.slots)
        ends = 1 + max(slots // 10, slots >= 4)
        return has[..., :ends].any(-1) & has[..., -ends:].any(-1) & (has.mean(-1) >= 0.5)

    def shortfall(self, present: Collection[str]) -> str:
        """Say how a season with only these slots falls short, or nothing if it is whole."""
        has = np.isin(self.names, list(present))
        if self.is_whole(has):
            return ""
        lacking = np.array(self.names)[~has]
        return f"lacks {len(lacking)} of {len(has)} dates ({listing(lacking, 4)})"

    def require(self, present: Collection[str], holder: object) -> None:
        if shortfall := self.shortfall(present):
            raise MismatchError(
                f"{holder} {shortfall}. A model needs the whole of its season: for part of "
                "one, make its bags with --season."
            )


def _clock_of(days: np.ndarray) -> Clock:
    """Go by the date for products that come once, twice or three times a month."""
    months = days.astype("datetime64[M]")
    of_month = set(((days - months).astype(int) + 1).tolist())
    at_month_ends = ((days + np.timedelta64(1, "D")).astype("datetime64[M]") != months).all()
    on_one_date = len(of_month) == 1 and len(days) > 2
    return "date" if of_month <= _USUAL_DAYS_OF_MONTH or at_month_ends or on_one_date else "day"


def _are_composites(days: np.ndarray) -> bool:
    """Tell whether these are starts of 8-day periods, which begin anew each 1 January."""
    return not ((days - days.astype("datetime64[Y]")).astype(int) % 8).any()


def _paired_across_years(years: np.ndarray, offsets: np.ndarray) -> list[list[int]]:
    """Group the nearest dates of different years, into spans shorter than the usual gap."""
    gaps = np.diff(offsets)[np.diff(years) == 0]
    limit = min(np.median(gaps), _LONGEST_STEP) if len(gaps) else _LONGEST_STEP
    groups = [([day], set(years[offsets == day])) for day in np.unique(offsets).tolist()]
    while True:
        spans = [
            (later[-1] - earlier[0], number)
            for number, ((earlier, some), (later, others)) in enumerate(pairwise(groups))
            if not some & others and later[-1] - earlier[0] < limit
        ]
        if not spans:
            return [days for days, _ in groups]
        number = min(spans)[1]
        (earlier, some), (later, others) = groups[number : number + 2]
        groups[number : number + 2] = [(earlier + later, some | others)]


def _days(days: np.ndarray, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Give each date's year, and its day of a 365-day year by the clock."""
    starts = days.astype("datetime64[Y]")
    day = (days - starts).astype(int)
    leap = (starts + np.timedelta64(YEAR, "D")).astype("datetime64[Y]") == starts
    day -= leap & (day >= (59 if clock == "date" else YEAR))
    return starts.astype(int) + 1970, day


def _in_season(
    days: np.ndarray, clock: Clock, season: Season
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    years, day = _days(days, clock)
    offsets = (day - season.first) % YEAR
    return years + (day > season.last), offsets, offsets <= (season.last - season.first) % YEAR


def _month_day(day: int) -> str:
    return f"{_PLAIN_YEAR + timedelta(day):%m-%d}"
