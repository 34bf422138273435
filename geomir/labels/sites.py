"""Sites with their readings, and the matching of readings to the time of an overpass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geomir import ragged, sphere
from geomir.bags import Quantity, Tally, covariates
from geomir.errors import InputError, listing
from geomir.labels.points import Points

# A site's number and a time share one sortable integer. The time part spans 1800 to 2344.
_ERA_START = np.datetime64("1800-01-01", "s")
_ERA_S = 1 << 34
_DAY_S = 86_400


@dataclass(frozen=True, eq=False)
class Sites:
    """Fixed points on the ground, each with readings at instants, over whole days, or timeless."""

    table: pd.DataFrame
    """One row a position: ``lon``, ``lat``, ``place`` and a unique ``name``."""
    readings: pd.DataFrame
    """``site`` (a row of `table`), ``start``, ``end`` and ``value``. Timeless ones have NaT."""
    label: Quantity | None
    min_readings: int
    covariates: pd.DataFrame | None = None
    """Beside `readings`."""

    @classmethod
    def from_points(cls, files: Sequence[Points], left_out: Tally) -> "Sites":
        files = _with_one_label(files, left_out)
        rows = pd.concat([file.rows.assign(file=n) for n, file in enumerate(files)])
        if rows.empty:
            message = f"No usable reading is in {listing(file.name for file in files)}."
            raise InputError("\n".join([message, *left_out.lines()]))
        rows = _without_repeats(
            rows.reset_index(drop=True).round({"lon": 9, "lat": 9}), files, left_out
        )
        positions = rows.groupby(["lon", "lat"])
        table = positions["place"].min().reset_index()
        where = pd.Series(map(_position_text, table["lon"], table["lat"]), dtype="str")
        table["place"] = table["place"].where(table["place"] != "", where)
        shared = table["place"].duplicated(keep=False)
        table["name"] = table["place"].where(~shared, table["place"] + "@" + where)
        readings = rows[["start", "end", "value"]].assign(site=positions.ngroup())
        readings, facts = readings.sort_values(["site", "start"]), None
        if files[0].covariates.shape[1]:
            facts = covariates.joined(file.covariates for file in files).iloc[readings.index]
        least = max(file.min_readings for file in files)
        return cls(table, readings.reset_index(drop=True), files[0].label, least, facts)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def lon(self) -> np.ndarray:
        return self.table["lon"].to_numpy()

    @cached_property
    def lat(self) -> np.ndarray:
        return self.table["lat"].to_numpy()

    @cached_property
    def timed(self) -> bool:
        return bool(self.readings["start"].notna().all())

    @cached_property
    def by_the_day(self) -> bool:
        """Tell whether some reading is of a day or an instant."""
        return min(self._by_length) <= _DAY_S

    def count(
        self,
        first: np.datetime64,
        last: np.datetime64,
        window_s: float,
        whole_day: bool,
        sites: Sequence[int] = (),
    ) -> np.ndarray:
        """Count each site's readings that could match some time from `first` to `last`."""
        runs = self._runs(np.array(sites or range(len(self))), first, last, window_s, whole_day)
        return np.sum([counts for _, _, counts in runs], axis=0)

    def match(
        self, sites: np.ndarray, times: np.ndarray, window_s: float, whole_day: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the number and the mean of the readings that match each site at its time."""
        owners, rows = self._matching(sites, times, window_s, whole_day)
        number = np.bincount(owners, minlength=len(sites))
        total = np.bincount(owners, self.readings["value"].to_numpy()[rows], len(sites))
        return number, total / np.where(number, number, np.nan)

    def covariates_at(
        self, sites: np.ndarray, times: np.ndarray, window_s: float, whole_day: bool
    ) -> pd.DataFrame | None:
        """Over the readings that `match` finds, give the mean number or the first word."""
        if self.covariates is None:
            return None
        owners, rows = self._matching(sites, times, window_s, whole_day)
        found = {}
        for name, column in self.covariates.iloc[rows].items():
            groups = column.mask(covariates.is_empty(column)).groupby(owners)
            found[name] = groups.mean() if column.dtype == float else groups.first()
        return covariates.conformed(pd.DataFrame(found), covariates.described(self.covariates), "")

    def coverage(self) -> str:
        period = period_text(self.readings["start"].to_numpy())
        return f"{period}; {sphere.area_text(self.lon, self.lat)}"

    def _matching(
        self, sites: np.ndarray, times: np.ndarray, window_s: float, whole_day: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give each match as a position in `sites`, and a row of `readings`."""
        runs = self._runs(sites, times, times, window_s, whole_day)
        owners = [np.repeat(np.arange(len(sites)), counts) for _, _, counts in runs]
        rows = [own[ragged.ranges(starts, counts)] for own, starts, counts in runs]
        return np.concatenate(owners), np.concatenate(rows)

    def _runs(
        self,
        sites: np.ndarray,
        first: np.ndarray | np.datetime64,
        last: np.ndarray | np.datetime64,
        window_s: float,
        whole_day: bool,
    ) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For readings of each length, give their rows and each site's run of matching ones."""
        runs = []
        for length_s, (keys, rows) in self._by_length.items():
            if length_s:
                before, after = length_s - 1.0, 0.0
            else:
                before, after = (0.0, _DAY_S - 1.0) if whole_day else (window_s, window_s)
            low, high = np.ceil(_seconds(first) - before), np.floor(_seconds(last) + after)
            starts = np.searchsorted(keys, _key(sites, low), "left")
            runs.append((rows, starts, np.searchsorted(keys, _key(sites, high), "right") - starts))
        return runs

    @cached_property
    def _by_length(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        start, end, site = (self.readings[own].to_numpy() for own in ("start", "end", "site"))
        lengths = np.where(np.isnat(start), _ERA_S, _seconds(end) - _seconds(start))
        keys = _key(site, _seconds(start))
        rows = {int(length): np.flatnonzero(lengths == length) for length in np.unique(lengths)}
        return {length: (keys[own], own) for length, own in rows.items()}


def period_text(times: np.ndarray) -> str:
    """Say what time is covered, for a message."""
    known = times[~np.isnat(times)].astype("datetime64[m]")
    if not len(known):
        return "no time"
    ends = dict.fromkeys(str(time).replace("T", " ") for time in (known.min(), known.max()))
    return " to ".join(ends) + " UTC"


def _position_text(lon: float, lat: float) -> str:
    north, east = (np.format_float_positional(abs(degrees), 9, trim="-") for degrees in (lat, lon))
    return f"{north}{'N' if lat >= 0 else 'S'}_{east}{'E' if lon >= 0 else 'W'}"


def _seconds(times: np.ndarray | np.datetime64) -> np.ndarray:
    return np.asarray(np.nan_to_num((times - _ERA_START) / np.timedelta64(1, "s")))


def _key(sites: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return sites * _ERA_S + np.clip(seconds, 0, _ERA_S - 1).astype(np.int64)


def _with_one_label(files: Sequence[Points], left_out: Tally) -> Sequence[Points]:
    labelled = [file for file in files if file.label]
    for file in labelled:
        if str(file.label).casefold() != str(labelled[0].label).casefold():
            raise InputError(
                f"{labelled[0].name} gives {labelled[0].label} and {file.name} gives {file.label}, "
                "but bags take one kind of label. Name files of one kind, or pass --label."
            )
    if labelled:
        left_out.add_named("file", "with no label", [file.name for file in files if not file.label])
    return labelled or files


def _without_repeats(rows: pd.DataFrame, files: Sequence[Points], left_out: Tally) -> pd.DataFrame:
    """Count each reading once, and let the highest level speak for all the time that it covers.

    A reading that a higher level lacks was screened out of it, most often as cloud.
    """
    if rows["level"].nunique() > 1:
        outranked = np.zeros(len(rows), bool)
        members = rows.groupby("place").indices
        start, level = rows["start"].to_numpy(), rows["level"].to_numpy()
        spans = rows.groupby(["place", "level", "file"])["start"].agg(["min", "max"])
        for (place, higher, _), first, last in spans.itertuples():
            own = members[place]
            days = start[own].astype("datetime64[D]")
            covered = (days >= first.normalize().to_datetime64()) & (days <= last.to_datetime64())
            outranked[own] |= covered & (level[own] < higher)
        left_out.add("reading", "replaced by a higher level", outranked.sum())
        rows = rows[~outranked]
    same = ["lon", "lat", "start", "end"]
    # Two downloads of one level can differ in the last digits, after a new calibration.
    rows = rows.sort_values(["place", "value"], kind="stable")
    repeated = rows.duplicated(same) & (rows["level"] > 0) | rows.duplicated([*same, "value"])
    left_out.add("reading", "repeating another", repeated.sum())
    rows = rows[~repeated]
    if (clash := rows[rows.duplicated(same, keep=False)].sort_values(same)).size:
        first, second = clash.iloc[0], clash.iloc[1]
        raise InputError(
            f"{files[first['file']].name} and {files[second['file']].name} give different labels, "
            f"{first['value']:g} and {second['value']:g}, for one time at longitude "
            f"{first['lon']:g}, latitude {first['lat']:g}. Keep one of them."
        )
    return rows
