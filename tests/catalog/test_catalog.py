import numpy as np
import pytest
import xarray as xr
from support import sites_at, write_tif

from geomir import bag_sites, info
from geomir.catalog import Catalog
from geomir.catalog.loading import SHIPPED
from geomir.errors import InputError

SITE = sites_at((10.01, 49.99))
TWO = "a: {driver: geotiff, uri: a/*.tif}\nb: {driver: geotiff, uri: 'b/{year}.tif'}"


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "data_catalog.yaml").write_text


def test_the_shipped_sources_are_known_in_any_folder_and_give_their_terms(catalog):
    sources = info()["sources"]
    assert sources == info(SHIPPED)["sources"]
    assert {"modis_l1b", "misr", "himawari", "aeronet", "nass_yields", "counties"} <= set(sources)
    assert [name for name, own in sources.items() if not own.get("licence")] == ["scenes"]
    assert [name for name, own in sources.items() if not own.get("citation")] == ["scenes"]


def test_an_entry_with_no_driver_changes_a_shipped_one_and_another_replaces_it(catalog):
    catalog("modis_land: {remote: {products: {MOD13Q1: '061'}}}\nmisr: {driver: geotiff, uri: x}")
    entries = Catalog.load().entries
    assert entries["modis_land"].remote.products == {"MOD13Q1": "061"}
    assert (entries["modis_land"].remote.service, entries["misr"].remote) == ("earthdata", None)


def test_one_term_of_a_query_can_be_changed_and_a_field_misspelled(catalog):
    catalog("nass_yields: {remote: {query: {short_desc: RICE}}, metadata: {No_Data: 0}}")
    entry = Catalog.load().entries["nass_yields"]
    assert (entry.remote.query["short_desc"], len(entry.remote.query)) == ("RICE", 3)
    assert entry.reading.nodata == 0


def test_a_sensor_in_netcdf_takes_only_an_entry(catalog, tmp_path):
    catalog("""
lidar:
  driver: cube
  uri: "*.nc"
  metadata: {nodata: -1}
  data_adapter: {rename: {H: height}, unit_mult: 0.5, time_pattern: "%j_%Y"}
""")
    grid = {"lat": [49.99, 49.98], "lon": [10.0, 10.01]}
    xr.Dataset({"H": (("lat", "lon"), [[2, 4], [6, -1]])}, grid).to_netcdf(tmp_path / "032_2020.nc")
    bags = bag_sites(SITE.assign(date="2020-02-01"), min_pixels=1)
    assert (bags.feature_names, sorted(bags[0].ravel())) == (["height"], [1, 2, 3])


def test_the_one_source_with_files_is_used_and_two_need_a_choice(catalog, tmp_path):
    catalog(TWO)
    write_tif(tmp_path / "b/2020.tif", np.full((4, 4), 2.0))
    assert bag_sites(SITE)[0].mean() == 2
    write_tif(tmp_path / "a/2020.tif", np.full((4, 4), 1.0))
    with pytest.raises(InputError, match="--source a"):
        bag_sites(SITE)
    assert bag_sites(SITE, source="a")[0].mean() == 1
    assert [entry["files"] for entry in info()["sources"].values()][:3] == [1, 1, 0]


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
        ("a:\n  driver: geotiff\n  uri: x\n  uri: y", "uri is there twice.* line 4"),
        ("a: [", "not sound YAML"),
        ("a: !!python/name:os.getcwd", "not sound YAML"),
        ("- a", "mapping of source names"),
        ("meta: {version: 3}", "newer geomir"),
        ("modis_land: {remote: {products: {MOD09Q1: 061}}}", r"modis_land\.remote\.products\.MOD"),
        ("nass_yields: {remote: {url: 'http://a.example'}}", r"nass_yields\.remote\.url: Extra"),
        ("counties: {remote: {url: 'file:///etc/a.zip'}}", r"counties\.remote\.url"),
        ("a: {driver: geotiff, uri: x, remote: {service: os}}", r"a\.remote: .*'earthdata'"),
        (
            "k0: &k0 []\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40)),
            "aliases",
        ),
    ],
)
def test_a_faulty_catalog_is_named_with_its_entry_and_field(catalog, text, message):
    catalog(text)
    with pytest.raises(InputError, match=rf"data_catalog\.yaml.*{message}"):
        bag_sites(SITE)
