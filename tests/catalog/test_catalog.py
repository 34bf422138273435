from pathlib import Path

import numpy as np
import pytest
from support import sites_at, write_tif

from geomir import bag_sites, info
from geomir.errors import InputError

SITE = sites_at((10.01, 49.99))
TWO = "a: {driver: geotiff, uri: a/*.tif}\nb: {driver: geotiff, uri: 'b/{year}.tif'}"


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "data_catalog.yaml").write_text


def test_the_shipped_catalog_is_sound():
    about = info(Path(__file__).parents[2] / "data_catalog.yaml")
    assert {entry["driver"] for entry in about["sources"].values()} == {
        "modis_l1b",
        "modis_land",
        "geotiff",
        "envi",
    }


def test_the_one_source_with_files_is_used_and_two_need_a_choice(catalog, tmp_path):
    catalog(TWO)
    write_tif(tmp_path / "b/2020.tif", np.full((4, 4), 2.0))
    assert bag_sites(SITE)[0].mean() == 2
    write_tif(tmp_path / "a/2020.tif", np.full((4, 4), 1.0))
    with pytest.raises(InputError, match="--source a"):
        bag_sites(SITE)
    assert bag_sites(SITE, source="a")[0].mean() == 1
    assert [entry["files"] for entry in info()["sources"].values()] == [1, 1]


def test_an_entry_declares_times_scales_and_quality_bits_that_are_never_scaled(catalog, tmp_path):
    catalog("""
meta: {roots: [elsewhere, data]}
drone:
  driver: geotiff
  uri: "*.tif"
  metadata: {crs: 4326, nodata: 0, licence: CC0}
  data_adapter:
    rename: {band_1: red, band_2: qa}
    unit_mult: 0.1
    time_pattern: "%d%m%y"
    quality: {band: qa, bits: [1, 2], keep: [1]}
""")
    red, qa = [[10, 20, 30, 0]], [[0b010, 0b1011, 0b110, 0b010]]
    write_tif(tmp_path / "data/flight010220.tif", np.array([red, qa], "u2"), crs=None)
    bags = bag_sites(SITE.assign(date="2020-02-01"), min_pixels=1)
    assert (bags.feature_names, sorted(bags[0].ravel())) == (["red"], [1, 2])
    assert bags.left_out.as_dict()["pixel"] == {"quality": 1, "no data": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO, "matches no file: a "),
        ("a: {driver: geotiff}", r"a\.uri: Field required"),
        ("a: {driver: jpeg, uri: x}", r"a\.driver: .*'geotiff'"),
        ("a: {driver: geotiff, uri: x, data_adapter: {scale: 2}}", r"a\.data_adapter\.scale"),
        ("a: {driver: geotiff, uri: x}\na: {driver: geotiff, uri: y}", "a is there twice"),
        ("a: [", "not sound YAML"),
        ("a: !!python/name:os.getcwd", "not sound YAML"),
        ("- a", "mapping of source names"),
        ("meta: {version: 2}", "newer geomir"),
    ],
)
def test_a_faulty_catalog_is_named_with_its_entry_and_field(catalog, text, message):
    catalog(text)
    with pytest.raises(InputError, match=rf"data_catalog\.yaml.*{message}"):
        bag_sites(SITE)
