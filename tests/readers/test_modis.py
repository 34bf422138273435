"""Granules made for one trap each."""

import shutil

import numpy as np
import pytest
from support import haversine_m, sites_at

from geomir import bag_sites, open_scene
from geomir.errors import InputError
from geomir.readers.angles import angle_features
from geomir.readers.modis import cloud_mask
from geomir.simulate import orbit
from geomir.simulate.granules import write_granule, write_hdf
from geomir.simulate.world import World

START = np.datetime64("2019-07-01T19:30")


def tiny(folder, counts, *, sza=0, lon=10.0, mask=None):
    """Write one scan of band 1, ten pixels wide."""
    full = np.ones((10, 10))
    about = {"band_names": "1", "reflectance_scales": 5e-5, "reflectance_offsets": 300.0}
    bands = {"EV_250_Aggr1km_RefSB": ((counts * full)[None].astype("u2"), about)}
    geolocation = {"Longitude": lon * full, "Latitude": 50 + np.arange(100).reshape(10, 10) / 1000}
    geolocation = {name: (values.astype("f4"), {}) for name, values in geolocation.items()}
    angles = {"SolarZenith": sza, "SolarAzimuth": 0, "SensorZenith": 0, "SensorAzimuth": 0}
    geolocation |= {name: ((100 * v * full).astype("i2"), {}) for name, v in angles.items()}
    write_hdf(folder, "MOD03", START, geolocation)
    if mask is not None:
        write_hdf(folder, "MOD35_L2", START, {"Cloud_Mask": ((mask * full)[None].astype("i1"), {})})
    return write_hdf(folder, "MOD021KM", START, bands)


def simulated(folder, lon=-93.5, lat=42.0, start=START, prefix="MYD", **more):
    swath = orbit.swath(lon, lat, start + np.timedelta64(150, "s"), side_km=120, **more)
    reflectance = World(lon, lat).reflectance(0, swath)
    return swath, reflectance, write_granule(folder, swath, reflectance, None, start, prefix=prefix)


def test_the_offset_is_subtracted_before_scaling(tmp_path):
    np.testing.assert_allclose(open_scene(tiny(tmp_path, 2300)).b1, 0.1, rtol=1e-6)


def test_reflectance_is_divided_by_the_cosine_of_the_sun(tmp_path):
    np.testing.assert_allclose(open_scene(tiny(tmp_path, 2300, sza=60)).b1, 0.2, rtol=1e-6)


def test_a_count_below_the_offset_does_not_wrap(tmp_path):
    np.testing.assert_allclose(open_scene(tiny(tmp_path, 100)).b1, -0.01, rtol=1e-6)


def test_every_count_above_32767_is_missing(tmp_path):
    counts = np.array([32767, 32768, 65528, 65531, 65533, 65535, 0, 1, 2, 3])
    missing = open_scene(tiny(tmp_path, counts)).b1.isnull().values[0]
    assert missing.tolist() == (counts > 32767).tolist()


def test_the_cloud_mask_is_read_as_unsigned():
    first_bytes = np.array([-1, -57, 0, -7, -5, -3, -33, -17], np.int8)
    meanings = [
        ("usable", *cloud_mask.MEANINGS)[code] for code in cloud_mask.mask_codes(first_bytes)
    ]
    # -57 is confidently clear, but at night.
    assert meanings == [
        "usable",
        "night",
        "unclassified",
        "cloud",
        "cloud",
        "usable",
        "snow",
        "glint",
    ]


def test_masked_and_dark_pixels_are_left_out_and_counted(tmp_path):
    mask, sza = np.array([-1] * 6 + [-7, -33, -17, -1]), np.array([30] * 9 + [88])
    bags = bag_sites(sites_at((10, 50.05)), tiny(tmp_path, 2300, sza=sza, mask=mask))
    assert bags.counts.tolist() == [60]
    assert bags.left_out.as_dict()["pixel"] == dict.fromkeys(
        ["night", "cloud", "snow", "glint"], 10
    )


def test_the_lack_of_a_cloud_mask_is_said_once(tmp_path, caplog):
    for day in range(3):
        simulated(tmp_path, start=START + np.timedelta64(day, "D"))
    assert len(bag_sites(sites_at((-93.5, 42)), tmp_path)) == 3
    assert caplog.text.count("cloud mask") == 1


def test_fill_geolocation_matches_no_site(tmp_path):
    path = tiny(tmp_path, 2300, lon=np.array([10.0] * 5 + [-999] * 5))
    # -999 degrees, taken round the globe, is 81 east.
    bags = bag_sites(sites_at((10, 50.05), (81, 50.05)), path)
    assert (bags.places.tolist(), bags.counts.tolist()) == (["s0"], [50])


def test_angles_do_not_jump_where_an_azimuth_passes_180():
    before, after = (angle_features(*np.array([40, saa, 30, 80])) for saa in (179.9, -179.9))
    np.testing.assert_allclose(list(before.values()), list(after.values()), atol=0.21)


@pytest.mark.parametrize(("lon", "lat", "hour"), [(-93.5, 42, 19), (180, -17, 1), (20, 88, 12)])
@pytest.mark.parametrize("offset_km", [0, 1000])
def test_tie_points_stand_in_for_a_missing_geolocation_file(tmp_path, lon, lat, hour, offset_km):
    start = np.datetime64("2019-07-01") + np.timedelta64(hour, "h")
    swath, _, (l1b, geolocation) = simulated(tmp_path, lon, lat, start, offset_km=offset_km)
    paired = open_scene(l1b).load()
    geolocation.unlink()
    alone = open_scene(l1b)
    assert haversine_m(alone.lon, alone.lat, swath.lon, swath.lat).max() < 300
    np.testing.assert_allclose(alone.scattering, paired.scattering, atol=0.5)


def test_terra_and_aqua_at_one_time_are_two_overpasses(tmp_path):
    for prefix in ("MOD", "MYD"):
        simulated(tmp_path, prefix=prefix)
    bags = bag_sites(sites_at((-93.5, 42)), tmp_path)
    assert [name.split("_")[-1] for name in bags.table["bag_id"]] == ["Aqua", "Terra"]
    assert [bool(np.isnan(bag[:, 5]).any()) for bag in bags] == [True, False]


def test_a_granule_downloaded_twice_counts_once(tmp_path):
    *_, files = simulated(tmp_path)
    shutil.copy(files[0], files[0].with_stem(files[0].stem + " (1)"))
    once, twice = (bag_sites(sites_at((-93.5, 42)), it, pixels="all") for it in (files, tmp_path))
    np.testing.assert_array_equal(once.features, twice.features)


def test_geolocation_of_another_subset_is_refused(tmp_path):
    (tmp_path / "other").mkdir()
    *_, (l1b, own) = simulated(tmp_path)
    *_, (_, other) = simulated(tmp_path / "other", lon=-90)
    other.replace(own)
    with pytest.raises(InputError, match=r"MYD03.* does not cover the same"):
        open_scene(l1b)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: whole[: len(whole) // 2], "is cut off"),
        (lambda whole: whole[:-200], "is cut off"),
        (lambda whole: b"<!DOCTYPE html><title>Earthdata Login</title>", "is a web page"),
    ],
)
def test_a_bad_download_is_named(tmp_path, which, damage, cause):
    path = simulated(tmp_path)[2][which]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name} {cause}"):
        bag_sites(sites_at((-93.5, 42)), tmp_path)
