import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import sites_at, write_tif

from geomir import bag_sites
from geomir.sampling.sample import lowest, mix, shortlist


@given(st.lists(st.integers(0, 400), min_size=1, max_size=6), st.sampled_from([1, 10, 100]))
def test_the_shortlist_holds_the_lowest_draws(counts, size):
    owner = np.repeat(np.arange(len(counts)), counts)
    draw = mix(np.arange(len(owner), dtype=np.uint64))
    short = shortlist(owner, draw, size)
    picked = draw[short[lowest(owner[short], draw[short], size)]]
    assert picked.tolist() == [
        d for n in range(len(counts)) for d in sorted(draw[owner == n])[:size]
    ]


def test_every_pixel_is_as_likely_to_be_sampled(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.arange(144.0).reshape(12, 12))
    sites = sites_at(*((10.05 + n / 1e5, 49.95) for n in range(600)))
    times_drawn = np.bincount(bag_sites(sites, path, pixels=12).features.ravel().astype(int))
    assert len(times_drawn) == 144
    assert stats.chisquare(times_drawn).pvalue > 0.01
