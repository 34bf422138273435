"""Seasons, and the slots into which their dates fall.

A composite must be the same feature in every year. MODIS keeps its day of the year, and a monthly
product its date; leap years move each against the other, so a calendar runs on one of two clocks.
"""

import re
from collections.abc import Collection
from datetime import date, timedelta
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
    def parse(cls, typed: str | None) -> "Season":
        if typed is None:
            return cls()
        try:
            first, last = (map(int, re.split("[-/]", end)) for end in typed.split(":"))
            return cls(*((date(2001, *end) - _PLAIN_YEAR).days for end in (first, last)))
        except (TypeError, ValueError):
            raise UsageError(
                f"--season {typed} is not a season. Write its first and last day, month first, "
                "like 10-01:07-31."
            ) from None

    def __str__(self) -> str:
        return f"{_month_day(self.first)}:{_month_day(self.last)}"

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
        by_day, by_date = (len(np.unique(_days(days, clock)[1])) for clock in ("day", "date"))
        of_month = set(((days - days.astype("datetime64[M]")).astype(int) + 1).tolist())
        monthly = of_month <= _USUAL_DAYS_OF_MONTH or len(of_month) == 1 < by_date
        clock: Clock = "date" if by_date < by_day or (monthly and by_date == by_day) else "day"
        years, offsets, inside = _in_season(days, clock, season)
        if not inside.any():
            return None
        years, offsets = years[inside], offsets[inside]
        slots = np.unique(offsets)
        regular = monthly or np.gcd.reduce(np.diff(slots), initial=0) >= 4
        if regular or len(slots) <= 1.5 * np.bincount(years).max():
            step = np.diff(slots).min(initial=_LONGEST_STEP)
        else:
            # Dates that differ from year to year share bins as wide as their usual gap.
            gaps = np.diff(offsets)[np.diff(years) == 0]
            step = int(min(np.median(gaps) if len(gaps) else _LONGEST_STEP, _LONGEST_STEP)) | 1
            slots = np.unique((offsets - slots[0]) // step) * step + slots[0] + step // 2
        return cls(season=season, clock=clock, slots=tuple(slots.tolist()), reach=step / 2)

    @property
    def names(self) -> list[str]:
        days = [(self.season.first + slot) % YEAR for slot in self.slots]
        return [f"doy{day + 1:03}" if self.clock == "day" else _month_day(day) for day in days]

    def place(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the year in which each time's season ends, and its slot's number, or -1."""
        years, offsets, inside = _in_season(times.astype("datetime64[D]"), self.clock, self.season)
        apart = np.abs(offsets[:, None] - np.array(self.slots))
        return years, np.where(inside & (apart.min(axis=1) < self.reach), apart.argmin(axis=1), -1)

    def shortfall(self, present: Collection[str]) -> str:
        """Say how a season with only these slots falls short, or nothing if it has only gaps."""
        has = np.isin(self.names, list(present))
        spare = len(has) // 10
        if has[: spare + 1].any() and has[-spare - 1 :].any() and has.mean() >= 0.5:
            return ""
        lacking = np.array(self.names)[~has]
        return f"lacks {len(lacking)} of the model's {len(has)} dates ({listing(lacking, 4)})"

    def require(self, present: Collection[str], holder: object) -> None:
        if shortfall := self.shortfall(present):
            raise MismatchError(
                f"{holder} {shortfall}. To forecast from part of a season, train a model on the "
                "same part, with geomir bag --season."
            )


def _days(days: np.ndarray, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Give each date's year, and its day of a 365-day year by the clock."""
    starts = days.astype("datetime64[Y]")
    day = (days - starts).astype(int)
    leap = ((starts + 1).astype("datetime64[D]") - starts).astype(int) > YEAR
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
