import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geomir.bags.calendar import Calendar, Season


def days_of(year, days):
    return np.datetime64(f"{year}-01-01") + (np.array(days) - 1).astype("m8[D]")


def slots(times, season=None):
    calendar = Calendar.fit(times, Season.parse(season))
    return [
        (y, calendar.names[s] if s >= 0 else None)
        for y, s in zip(*calendar.place(times), strict=True)
    ]


@pytest.mark.parametrize("step", [8, 16])
@given(st.data())
def test_a_composite_keeps_its_slot_through_leap_years_and_gaps(step, data):
    some = st.lists(st.sampled_from(range(1, 366, step)), min_size=3, unique=True)
    years = {year: data.draw(some) for year in (2019, 2020, 2021)}
    times = np.concatenate([days_of(year, days) for year, days in years.items()])
    assert slots(times) == [(year, f"doy{day:03}") for year, days in years.items() for day in days]


@pytest.mark.parametrize("stamp", ["MS", "ME", "SMS"])
def test_a_month_keeps_its_slot_through_leap_years(stamp):
    times = pd.date_range("2019-01-01", "2020-12-31", freq=stamp).to_numpy()
    names = [name for _, name in slots(times)]
    assert names[: len(names) // 2] == names[len(names) // 2 :]
    assert len(set(names)) == len(names) // 2


def test_a_season_over_new_year_belongs_to_its_harvest():
    times = np.array(["2019-09-01", "2019-10-01", "2020-07-01", "2020-08-01"], "M8[D]")
    found = slots(times, "10-01:07-31")
    assert [found[1], found[2]] == [(2020, "10-01"), (2020, "07-01")]
    assert found[0][1] is found[3][1] is None


def test_a_composite_at_the_edge_of_a_season_is_in_it_in_every_year_or_in_none():
    times = np.concatenate([days_of(year, range(197, 230, 8)) for year in (2019, 2020)])
    assert [name for _, name in slots(times, "01-01:07-31")] == [
        "doy197",
        "doy205",
        None,
        None,
        None,
    ] * 2


@pytest.mark.parametrize(("step", "shift"), [(10, 3), (16, 4), (32, 3), (5, 2)])
def test_the_nearest_dates_of_different_years_share_a_slot(step, shift):
    years = [days_of(2018 + n, np.arange(100, 250, step) + n * shift) for n in range(2)]
    names = [name for _, name in slots(np.concatenate(years))]
    assert names[: len(years[0])] == names[len(years[0]) :]
    assert len(set(names)) == len(years[0])


def test_a_series_that_runs_on_through_new_year_keeps_every_date_apart():
    found = slots(np.arange("2018-01-03", "2021-01-01", 8, dtype="M8[D]"))
    assert len(set(found)) == len(found)
    assert len({name for _, name in found}) in (46, 47)


def test_a_season_may_end_on_29_february():
    assert Season.parse("10-01:02-29") == Season.parse(("10-01", "02-28"))


@pytest.mark.parametrize(
    ("lacking", "is_short"),
    [([5], False), ([11], False), ([10, 11], True), ([0, 1], True), (range(2, 10), True)],
)
def test_gaps_are_allowed_and_a_missing_end_is_not(lacking, is_short):
    calendar = Calendar.fit(pd.date_range("2019", periods=12, freq="MS").to_numpy(), Season())
    assert bool(calendar.shortfall(np.delete(calendar.names, lacking))) == is_short
