import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyorbital import astronomy, orbital
from support import haversine_m, sites_at
from support_himawari import SIDE, SUB_LON, positions, write_scan

import geomir
from geomir.errors import InputError, UsageError

NOON = datetime(2019, 6, 1, 3)
TOKYO = 139.7, 35.7


def counts(band, lon, lat):
    return np.round(800 + 0 * lat) if band == 13 else np.round(400 + 2 * lat + 10 * band)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return write_scan(tmp_path_factory.mktemp("himawari"), NOON, counts)


def test_a_bag_is_in_the_units_of_modis_and_where_jma_puts_it(scan):
    bags = geomir.bag_sites(sites_at(TOKYO), scan, radius="500km", pixels="all")
    lon, lat = positions(*np.indices((SIDE, SIDE)))
    inside = haversine_m(lon, lat, *TOKYO) <= 500e3
    np.testing.assert_allclose(np.sort(bags.lat), np.sort(lat[inside]), atol=1e-3)
    units = [own.unit for own in bags.recipe.features]
    assert units == ["reflectance", "reflectance", "K", *["degree"] * 5]
    values, time = pd.DataFrame(bags[0], columns=bags.feature_names), bags.table["time"][0]
    assert pd.Timedelta("1min") < time - NOON < pd.Timedelta("3min")
    sunlight = astronomy.cos_zen(time.to_datetime64(), bags.lon, bags.lat)
    distance = astronomy.sun_earth_distance_correction(NOON)
    for name, band in ("B01", 1), ("B03", 3):
        albedo = counts(band, bags.lon, bags.lat) / 2000 * distance**2
        np.testing.assert_allclose(values[name], albedo / sunlight, atol=1e-3)
    planck = 1.4387770e4 / 10.4 / np.log1p(1.1910428e8 / 10.4**5 / 8)
    np.testing.assert_allclose(values["B13"], planck, atol=0.01)
    satellite = np.array([[SUB_LON], [0], [35786]])
    height = orbital.get_observer_look(*satellite, NOON, bags.lon, bags.lat, 0 * bags.lat)[1]
    np.testing.assert_allclose(values["vza"], 90 - height, atol=0.1)


def test_space_is_missing_and_so_is_reflectance_at_night(scan):
    scene, space = geomir.open_scene(scan), np.isnan(positions(*np.indices((SIDE, SIDE)))[0])
    assert np.isnan(scene["B13"].values[space]).all()
    assert np.isnan(scene["B13"].values[~space]).mean() < 0.05
    night = scene["sza"].values >= 85
    assert (night[-10:].any(), night[:50].any()) == (True, False)
    assert np.isnan(scene["B01"].values[night]).all()


def test_some_zipped_segments_give_what_the_whole_disk_does(scan, tmp_path):
    some = write_scan(tmp_path, NOON, counts, segments=[2, 3], zipped=True)
    whole, part = (geomir.bag_sites(sites_at(TOKYO), own, radius="300km") for own in (scan, some))
    np.testing.assert_allclose(np.sort(part[0], axis=0), np.sort(whole[0], axis=0), rtol=1e-5)


def test_a_band_has_the_same_pixels_whatever_lies_beside_it(scan):
    files = scan, sorted(scan.glob("*_B03_*"))
    among, alone = (
        geomir.bag_sites(sites_at(TOKYO), own, radius="300km", bands="B03") for own in files
    )
    np.testing.assert_allclose(np.sort(alone[0], axis=0), np.sort(among[0], axis=0), rtol=1e-5)


def test_a_scan_is_mapped_in_degrees_within_a_box(scan, cli):
    places = np.mgrid[120:160:10, 10:40:10].reshape(2, -1).T
    sites_at(*places, label=places[:, 1]).to_csv("sites.csv", index=False)
    files = sorted(scan.iterdir())
    assert (
        cli("bag", "--sites", "sites.csv", *files, "--radius", "400km", "--bands", "b01,vza").code
        == 0
    )
    assert cli("train", "bags.zarr", "--model", "gaussian-process").code == 0
    assert cli("map", "model.safetensors", scan, "--bbox", "120,10,150,30").code == 0
    with rasterio.open("map.tif") as raster:
        np.testing.assert_allclose(raster.bounds, (120, 10, 150, 30), atol=2)
        assert next(raster.sample([(140, 20)], 1)).item() == pytest.approx(20, abs=3)


def test_a_cut_off_file_is_an_error(tmp_path):
    path = min(write_scan(tmp_path, NOON, counts, segments=[2]).iterdir())
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="or a file of its scan, is damaged"):
        geomir.open_scene(tmp_path)


def test_a_catalog_names_only_readers_that_come_with_satpy(scan, tmp_path):
    (tmp_path / "own.yaml").write_text("reader: !!python/object/apply:os.getcwd []")
    with pytest.raises(UsageError, match="not a reader that comes with satpy"):
        geomir.open_scene(scan, reader=str(tmp_path / "own.yaml"))


def test_without_satpy_the_extra_is_named(scan, monkeypatch):
    monkeypatch.setitem(sys.modules, "satpy.readers.core", None)
    with pytest.raises(UsageError, match=r"geomir\[satpy\]"):
        geomir.open_scene(scan)
