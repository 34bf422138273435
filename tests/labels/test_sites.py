import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geomir.bags import Tally
from geomir.labels import Columns, read_sites


def matches(columns, overpass, whole_day=False):
    sites = read_sites(pd.DataFrame(columns).assign(lon=1, lat=2), Columns(), Tally())
    number, mean = sites.match(np.array([0]), np.array([overpass], "M8[ms]"), 1800, whole_day)
    return number[0], mean[0]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The time zone cannot be changed here.")
@pytest.mark.parametrize("zone", ["UTC0", "PST8PDT", "NZST-12"])
def test_a_reading_after_midnight_matches_in_any_time_zone(zone, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = matches({"time": ["2020-01-02 00:10"], "label": [3]}, "2020-01-01T23:55")
    time.tzset()
    assert found == (1, 3)


def test_a_bare_date_matches_that_whole_day_and_no_more():
    columns = {"date": ["2020-01-01", "2020-01-02"], "label": [1, 2]}
    assert matches(columns, "2020-01-01T23:59:59") == (1, 1)
    assert matches(columns, "2020-01-02T00:00") == (1, 2)
    assert matches(columns, "2020-01-03T00:00")[0] == 0


def test_a_raster_with_a_bare_date_takes_all_that_days_readings():
    times = ["2019-12-31 23:50", "2020-01-01 09:00", "2020-01-01 23:00"]
    assert matches({"time": times, "label": [9, 1, 2]}, "2020-01-01", whole_day=True) == (2, 1.5)


def test_a_year_matches_that_year():
    assert matches({"year": [2019, 2020], "label": [1, 2]}, "2020-12-31T12:00") == (1, 2)


def test_a_site_without_times_matches_everything():
    assert matches({"label": [3]}, "1999-01-01") == matches({"label": [3]}, "NaT") == (1, 3)


@given(st.sets(st.tuples(st.integers(0, 2), st.integers(1, 200)), min_size=1), st.integers(0, 200))
def test_matching_agrees_with_a_plain_loop(readings, minute):
    start = np.datetime64("2020-01-01T22:00", "ms")
    table = pd.DataFrame(sorted(readings), columns=["lon", "label"]).assign(lat=0)
    table["time"] = start + table["label"].to_numpy("m8[m]")
    if (table["label"] == 120).all():
        return  # Nothing but midnights is a table of dates.
    sites = read_sites(table, Columns(), Tally())
    overpass = np.full(len(sites), start + np.timedelta64(minute, "m"))
    number, mean = sites.match(np.arange(len(sites)), overpass, 1800, False)
    for n, lon in enumerate(sites.lon):
        near = [when for site, when in readings if site == lon and abs(when - minute) <= 30]
        assert number[n] == len(near)
        assert mean[n] == pytest.approx(np.mean(near) if near else np.nan, nan_ok=True)
