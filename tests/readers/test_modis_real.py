"""NASA's own files, against values worked out with plain numpy and pyhdf."""

import shutil

import netCDF4
import numpy as np
import pytest
from pyhdf.SD import SD
from support import haversine_m

from geomir import open_scene
from geomir.readers.modis import cloud_mask
from geomir.simulate.granules import write_hdf

STRIP = "modis/MAC021S0.A2007001.{}.002.2017117214710.hdf"


def granule(aerosol, start):
    return next((aerosol / "socal/l1b").glob(f"MYD02HKM.A2019{start}.*"))


@pytest.mark.parametrize(
    ("start", "row", "col", "lat", "lon", "sza", "reflectance"),
    [
        ("305.2050", 265, 182, 34.13161, -118.13067, 52.01, 0.081536),
        ("305.2050", 328, 293, 34.41833, -119.84630, 51.74, 0.120713),
        ("302.2020", 275, 64, 34.14365, -118.12891, 48.97, 0.126877),
        ("299.2125", 248, 88, 34.13577, -118.13226, 53.93, 0.141901),
    ],
)
def test_500_m_granules_are_read_at_their_1_km_points(
    aerosol, start, row, col, lat, lon, sza, reflectance
):
    scene = open_scene(granule(aerosol, start))
    pixel = scene.isel(y=row, x=col)
    assert list(scene.data_vars) == ["b4", "sza", "vza", "raa", "scattering", "glint"]
    assert (float(pixel.lat), float(pixel.lon)) == pytest.approx((lat, lon), abs=1e-5)
    assert float(pixel.sza) == pytest.approx(sza, abs=1e-4)
    assert float(pixel.b4) == pytest.approx(reflectance, abs=1e-6)


def test_a_500_m_granule_alone_works_out_the_sun(aerosol, tmp_path):
    path = granule(aerosol, "305.2050")
    alone, paired = open_scene(shutil.copy(path, tmp_path)), open_scene(path)
    assert list(alone.data_vars) == ["b4", "sza"]
    np.testing.assert_allclose(alone.sza, paired.sza, atol=0.4)
    np.testing.assert_allclose(alone.b4, paired.b4, rtol=0.01)


def test_a_1_km_strip_has_the_reference_values(aerosol):
    scene = open_scene(aerosol / STRIP.format("0140"))
    pixel = scene.isel(y=1002, x=5)
    assert (float(pixel.lat), float(pixel.lon)) == pytest.approx((8.83232, 178.77153), abs=1e-5)
    assert float(pixel.sza) == pytest.approx(39.36, abs=1e-3)
    bands = [float(pixel[f"b{n}"]) for n in range(1, 8)]
    expected = [0.07097, 0.05761, 0.15971, 0.09507, 0.05868, np.nan, 0.05280]
    np.testing.assert_allclose(bands, expected, atol=1e-5)
    assert (int(scene.b6.isnull().sum()), scene.b6.size) == (8932, 22330)


def test_a_strip_across_180_has_no_jump_in_place_or_angles(aerosol):
    scene = open_scene(aerosol / STRIP.format("0140")).load()
    lon, lat = scene.lon.values, scene.lat.values
    assert lon.min() < -179 and lon.max() > 179  # noqa: PT018
    assert haversine_m(lon[1:], lat[1:], lon[:-1], lat[:-1]).max() < 3000
    for angle in ("sza", "vza", "raa", "scattering", "glint"):
        assert np.abs(scene[angle].diff("y")).max() < 5


@pytest.mark.parametrize(
    ("start", "classes"), [("0140", (11762, 819, 881, 8868)), ("0145", (13699, 1380, 1267, 5984))]
)
def test_the_signed_cloud_mask_gives_the_reference_classes(aerosol, start, classes):
    mask = open_scene(aerosol / STRIP.format(start))["mask"].values
    assert (mask == 1 + cloud_mask.MEANINGS.index("cloud")).sum() == classes[0] + classes[1]
    stored = SD(str(aerosol / STRIP.format(start).replace("021S0", "35S0")))
    byte = stored.select("Cloud_Mask")[0].astype(int) % 256
    clear_by_day = (byte // 2 % 4 >= 2) & (byte // 8 % 8 == 7) & (byte % 2 == 1)
    np.testing.assert_array_equal(mask == 0, clear_by_day)


def test_scan_times_lose_their_leap_seconds(aerosol):
    times = open_scene(aerosol / STRIP.format("0145"))["scan_time"].values
    assert times[0] == np.datetime64("2007-01-01T01:45:00.691")


def test_tie_points_give_back_the_positions_that_they_came_from(aerosol, tmp_path):
    def read(name):
        with netCDF4.Dataset(aerosol / f"modis/test_5_to_1_geoloc_{name}.h5") as file:
            file.set_auto_maskandscale(False)
            return [file[axis][:] / 1000 for axis in ("longitude", "latitude")]

    (tie_lon, tie_lat), (lon, lat) = read("5km"), read("full")
    about = {"band_names": "1", "reflectance_scales": 1.0, "reflectance_offsets": 0.0}
    datasets = {
        "EV_250_Aggr1km_RefSB": (np.zeros((1, *lon.shape), "u2"), about),
        "Longitude": (tie_lon.astype("f4"), {}),
        "Latitude": (tie_lat.astype("f4"), {}),
    }
    scene = open_scene(write_hdf(tmp_path, "MOD021KM", np.datetime64("2012-01-01"), datasets))
    error_m = haversine_m(scene.lon, scene.lat, lon, lat)
    # The file is rounded to 0.001 degree, and terrain moves points between the ties.
    assert np.median(error_m) < 100
    assert np.quantile(error_m, 0.99) < 1000


def test_the_scattering_angle_agrees_with_nasas_own(aerosol):
    from geomir.readers.angles import angle_features

    file = SD(str(next((aerosol / "modis").glob("MYD04_L2*"))))
    names = ("Solar_Zenith", "Solar_Azimuth", "Sensor_Zenith", "Sensor_Azimuth", "Scattering_Angle")
    *geometry, expected = (file.select(name)[:] * 0.01 for name in names)
    valid = expected > 0
    ours = angle_features(*geometry)["scattering"]
    np.testing.assert_allclose(ours[valid], expected[valid], atol=0.05)
