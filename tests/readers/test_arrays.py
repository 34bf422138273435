import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from support import assert_same_bags, sites_at, write_tif

from geomir import bag_sites, open_scene
from geomir.errors import InputError

SITES = sites_at((10.2, 49.8), (10.3, 49.7))


@pytest.mark.parametrize(
    "how",
    [{}, {"masked": True}, {"mask_and_scale": True}, {"chunks": 16, "band_as_variable": False}],
)
def test_rioxarray_objects_give_the_bags_of_their_file(tmp_path, how):
    values = np.random.default_rng(0).integers(-1, 9, (2, 50, 50)).astype("i2")
    about = {"nodata": -1, "scales": (0.5, 0.5), "descriptions": ("red", "nir")}
    path = write_tif(tmp_path / "a.tif", values, **about)
    with rioxarray.open_rasterio(path, **how) as array:
        bags = bag_sites(SITES, array)
    assert bags.feature_names == ["red", "nir"]
    assert_same_bags(bags, bag_sites(SITES, path))


def test_a_cube_makes_a_bag_for_each_day_with_a_reading():
    days = pd.date_range("2020-01-01", periods=3)
    place = {"lat": 50 - np.arange(50) / 100, "lon": 10 + np.arange(50) / 100}
    cube = xr.DataArray(np.ones((3, 50, 50)).cumsum(axis=0), {"time": days} | place, name="pm")
    bags = bag_sites(SITES.assign(time=["2020-01-02 15:00", "2020-01-03 23:59"]), cube.to_dataset())
    assert [bag.mean() for bag in bags] == [2, 3]


def test_a_swath_is_known_by_its_two_dimensional_positions():
    lon, lat = np.meshgrid(10 + np.arange(50) / 100, 50 - np.arange(50) / 100)
    dims = ("line", "frame")
    swath = xr.Dataset({"b": (dims, lon), "longitude": (dims, lon), "latitude": (dims, lat)})
    bags = bag_sites(SITES, swath)
    assert bags.feature_names == ["b"]
    np.testing.assert_allclose(bags.features[:, 0], bags.lon, rtol=1e-6)


def test_an_opened_granule_gives_the_bags_of_its_file(study):
    path = next((study.folder / "granules").glob("MYD021KM*"))
    labels = study.folder / "aeronet"
    assert_same_bags(bag_sites(labels, open_scene(path)), bag_sites(labels, path))


def test_an_array_with_no_place_is_refused():
    with pytest.raises(InputError, match="no place on Earth"):
        bag_sites(SITES, xr.DataArray(np.ones((5, 5))))
