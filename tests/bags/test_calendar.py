import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geomir.bags.calendar import Calendar, Season


def days_of(year, days):
    return np.datetime64(f"{year}-01-01") + (np.array(days) - 1)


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


def test_dates_that_differ_between_years_share_bins():
    times = np.concatenate([days_of(2018 + n, range(100 + 3 * n, 250, 10)) for n in range(3)])
    calendar = Calendar.fit(times, Season())
    _, slot = calendar.place(times)
    day = (times - times.astype("M8[Y]")).astype(int)
    assert len(calendar.slots) <= 15
    assert (slot >= 0).all()
    assert np.abs(np.array(calendar.slots)[slot] - day).max() <= 5


@pytest.mark.parametrize(
    ("lacking", "is_short"),
    [([5], False), ([11], False), ([10, 11], True), ([0, 1], True), (range(2, 10), True)],
)
def test_gaps_are_allowed_and_a_missing_end_is_not(lacking, is_short):
    calendar = Calendar.fit(pd.date_range("2019", periods=12, freq="MS").to_numpy(), Season())
    assert bool(calendar.shortfall(np.delete(calendar.names, lacking))) == is_short
