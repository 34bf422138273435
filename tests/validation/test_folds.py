from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import haversine_m

from geomir import Bags
from geomir.bags import Recipe
from geomir.validation import Folds, compare


def scattered(seed, sites):
    """Give bags around 180 degrees, on two overpasses that take some seconds to cross the sites."""
    rng = np.random.default_rng(seed)
    site = np.tile(np.arange(sites), 2)
    bags = Bags.from_arrays(np.ones((len(site), 1, 1)), site, site)
    seconds = np.repeat([0, 6000], sites) + rng.integers(20, size=len(site))
    table = bags.table.assign(
        bag_lon=(rng.uniform(179, 181, sites)[site] + 180) % 360 - 180,
        bag_lat=rng.uniform(60, 61, sites)[site],
        time=np.datetime64("2020-01-01") + seconds.astype("m8[s]"),
    )
    recipe = Recipe(radius_m=20_000, pixels=1, min_pixels=1, seed=0)
    return replace(bags, table=table, recipe=recipe)[rng.random(len(site)) < 0.9 + (site < 2)]


@given(st.integers(0, 999), st.integers(2, 12), st.integers(2, 7))
def test_folds_hold_out_whole_places_and_drop_exactly_the_overlapping_bags(seed, sites, folds):
    bags = scattered(seed, sites)
    lon, lat, time = (bags.table[name].to_numpy() for name in ("bag_lon", "bag_lat", "time"))
    near = haversine_m(lon[:, None], lat[:, None], lon, lat) < 40_000
    touching = near & (np.abs(time[:, None] - time) < np.timedelta64(60, "s"))
    splits = list(Folds("place", folds, seed).split(bags))
    assert len(splits) == min(folds, len(set(Folds().groups(bags))))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(bags)))
    for train, test in splits:
        assert not set(bags.places[train]) & set(bags.places[test])
        assert train.tolist() == np.flatnonzero(~touching[test].any(axis=0)).tolist()


def test_the_comparison_is_a_paired_t_test_over_groups():
    errors, baseline = np.random.default_rng(0).normal(0, [[1], [1.3]], (2, 60))
    per_group = [(values**2).reshape(6, 10).mean(axis=1) for values in (errors, baseline)]
    expected = stats.ttest_rel(*per_group, alternative="less").pvalue
    assert compare(errors, baseline, np.arange(60) // 10).p_value == pytest.approx(expected)
