"""The places and the period that a job needs data for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from geomir import sphere
from geomir.errors import UsageError
from geomir.labels import Sites

Box = tuple[float, float, float, float]
"""West, south, east and north. West is the greater if it crosses 180 degrees."""

_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True)
class Wanted:
    start: np.datetime64 | None = None
    end: np.datetime64 | None = None
    """The last second."""
    box: Box | None = None
    sites: Sites | None = None
    names: tuple[str, ...] = ()
    """Of AERONET sites."""
    radius_m: float = 0
    window_s: float = 0
    min_readings: int = 1
    where: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, start: Any, end: Any, bbox: str | Sequence[float] | None = None) -> "Wanted":
        """A year, a month or a day counts whole, at either end."""
        first, last = _moment(start, "--start"), _moment(end, "--end")
        if first is not None:
            first = first.astype("datetime64[s]")
        if last is not None:
            unit: Any = np.datetime_data(last.dtype)
            last = (last + np.timedelta64(1, unit)).astype("datetime64[s]") - _SECOND
        if first is not None and last is not None and last < first:
            raise UsageError(f"--end {end} is before --start {start}.")
        return cls(first, last, None if bbox is None else _box(bbox))

    @property
    def has_dates(self) -> bool:
        return self.start is not None or self.end is not None

    def at(self, sites: Sites, radius_m: float, window_s: float, least: int) -> "Wanted":
        """Ask for what lies around some sites, by default over the time of their readings."""
        asked = replace(self, sites=sites, radius_m=radius_m, window_s=window_s, min_readings=least)
        if not sites.timed:
            return asked
        window, readings = int(window_s) * _SECOND, sites.readings
        return asked.by_default(readings["start"].min() - window, readings["end"].max() + window)

    def by_default(self, start: Any, end: Any) -> "Wanted":
        return replace(
            self,
            start=np.datetime64(start, "s") if self.start is None else self.start,
            end=np.datetime64(end, "s") if self.end is None else self.end,
        )

    def within(self, lon: np.ndarray, lat: np.ndarray) -> "Wanted":
        """Ask for the box around some places, unless one was given."""
        west, south, east, north = sphere.bounds(lon, lat)
        return replace(self, box=self.box or (west, south, east - 360 * (east > 180), north))

    @property
    def period(self) -> tuple[np.datetime64, np.datetime64]:
        if self.start is None or self.end is None:
            raise UsageError("Give the period, like --start 2019-06-01 --end 2019-08-31.")
        return self.start, self.end

    @property
    def years(self) -> range:
        first, last = (int(str(own)[:4]) for own in self.period)
        return range(first, last + 1)

    def areas(self) -> list[tuple[int | None, Box]]:
        """Give a box around each site that has a label in the period, or else the one box."""
        if self.sites is None:
            if self.box is None:
                raise UsageError(
                    "Say where, with --sites, --zones or --bbox WEST,SOUTH,EAST,NORTH."
                )
            return [(None, self.box)]
        counts = self.sites.count(*self.period, self.window_s, whole_day=False)
        lon, lat, labelled = self.sites.lon, self.sites.lat, counts >= self.min_readings
        return [(int(n), _around(lon[n], lat[n], self.radius_m)) for n in np.flatnonzero(labelled)]

    def has_label(self, site: int | None, first: np.datetime64, last: np.datetime64) -> bool:
        """Tell whether something that was seen at some moment of a span could make a bag."""
        if site is None or self.sites is None:
            return True
        counts = self.sites.count(first, last, self.window_s, whole_day=False, sites=[site])
        return bool(counts[0] >= self.min_readings)


def _moment(typed: Any, option: str) -> np.datetime64 | None:
    if typed is None:
        return None
    text = str(typed).strip().removesuffix("Z").removesuffix("+00:00")
    try:
        if not re.fullmatch(r"(19|20)\d\d(-[-\d]+)?([T ][\d:.]+)?", text):
            raise ValueError
        return np.datetime64(text[:19])
    except ValueError:
        raise UsageError(f"{option} {typed} is not a date. Write it like 2019-06-30.") from None


def _box(typed: str | Sequence[float]) -> Box:
    try:
        words = re.split(r"[,\s]+", typed.strip()) if isinstance(typed, str) else typed
        west, south, east, north = map(float, words)
    except (TypeError, ValueError):
        west = south = east = north = np.nan
    if not (-90 <= south < north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise UsageError(f"--bbox {typed} is not WEST,SOUTH,EAST,NORTH in degrees, like 5,45,9,48.")
    if east < west and east * west > 0:
        raise UsageError(f"--bbox {typed} has its west east of its east. Swap them.")
    return west, south, east, north


def _around(lon: float, lat: float, radius_m: float) -> Box:
    reach = radius_m / sphere.METRES_PER_DEGREE
    if abs(lat) + reach >= 89:
        return -180, max(lat - reach, -90), 180, min(lat + reach, 90)
    across = min(reach / np.cos(np.radians(abs(lat) + reach)), 179)
    west, east = sphere.wrap(np.array([lon - across, lon + across]))
    return float(west), float(lat - reach), float(east), float(lat + reach)
