"""Land products, as NASA, AppEEARS and Earth Engine deliver them."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
import xarray as xr
from pyhdf.SD import SD
from support import assert_same_bags, write_tif, zones_of

from geomir import bag_zones, open_scene
from geomir.errors import InputError, MismatchError
from geomir.readers.modis.land import SINUSOIDAL
from geomir.readers.scene import crs_of, positions
from geomir.sampling.grid import Grid
from geomir.simulate.tiles import write_tile

ZONE = zones_of(shapely.box(10, 49.98, 10.02, 50))
TILE = Grid(SINUSOIDAL, 500, 500, range(2), range(-2, 0))
ON_TILE = zones_of(shapely.box(0, 0, 1000, 1000), crs=SINUSOIDAL)


def place_of(scene, row, col):
    return [float(own[0]) for own in positions(scene, np.array([row]), np.array([col]))]


def test_a_real_8_day_tile_has_the_reference_values_and_masks(crops):
    (path,) = (crops / "formats/hdf").iterdir()
    scene = open_scene(path)
    assert place_of(scene, 10, 20) == pytest.approx([9.89572, 46.11042], abs=1e-5)
    assert [float(scene[band][10, 20]) for band in ("red", "nir")] == pytest.approx(
        [0.0143, 0.2839]
    )
    state = SD(str(path)).select("sur_refl_state_500m")[:]
    assert (scene["mask"] == 1).sum() == 27 + 35
    np.testing.assert_array_equal(scene["mask"] == 0, state % 8 == 0)
    everything = zones_of(shapely.box(8, 45, 11, 47))
    bags = bag_zones(everything, path, min_coverage=0, bands="ndvi,sur_refl_b01", pixels="all")
    assert (bags.feature_names, bags.counts[0]) == (
        ["ndvi@doy193", "red@doy193"],
        (state % 8 == 0).sum(),
    )
    (pixel,) = np.flatnonzero(np.hypot(bags.lon - 9.89572, bags.lat - 46.11042) < 1e-4)
    assert bags[0][pixel, 0] == pytest.approx((2839 - 143) / (2839 + 143))


def test_a_real_daily_tile_divides_reflectance_and_multiplies_angles(aerosol):
    (path,) = (aerosol / "modis").glob("MOD09GA*")
    scene = open_scene(path)
    assert (int(scene["red"].count()), float(scene["red"][28, 2295])) == (
        14_643,
        pytest.approx(0.6492),
    )
    assert place_of(scene, 28, 2295) == pytest.approx([-177.35563, -80.11875], abs=1e-5)
    stored = SD(str(path)).select("SolarZenith_1")[:][14, 1147]
    assert float(scene["sza"][28, 2295]) == pytest.approx(stored * 0.01)


def test_the_modis_grid_is_on_a_sphere(crops):
    (path,) = (crops / "formats/hdf").iterdir()
    x, y = pyproj.Transformer.from_crs(4326, crs_of(open_scene(path)), always_xy=True).transform(
        -93, 42
    )
    assert (x, y) == pytest.approx((-7_684_965, 4_670_192), abs=1)


def test_real_appeears_files_have_the_reference_values(crops):
    folder, counties = crops / "formats/appeears", crops / "counties/cb_2018_us_county_5m.zip"
    assert float(open_scene(next(folder.glob("*doy2018182*")))["ndvi"][35, 126]) == pytest.approx(
        0.3755
    )
    bags = bag_zones(counties, folder / "MOD13A3*", where={"GEOID": "09003"}, pixels="all")
    assert bags.feature_names == [f"ndvi@{month:02}-01" for month in range(1, 13)]
    assert (bags.counts[0], bags[0][:, 6].mean(dtype=float)) == (
        3035,
        pytest.approx(0.78762, abs=1e-5),
    )
    with pytest.raises(InputError, match=r"MCD12Q2 \(1 scene\), MOD13A3 \(12 scenes\)"):
        bag_zones(counties, folder)


def test_a_real_quality_layer_masks_even_when_it_is_not_named(crops):
    greenup, quality = sorted((crops / "formats/appeears").glob("MCD12Q2*"))
    scene = open_scene(greenup)
    assert (list(scene.data_vars), float(scene["Greenup_0"][92, 93])) == (["Greenup_0"], 14_677)
    with rasterio.open(quality) as raster:
        np.testing.assert_array_equal(scene["mask"] == 0, raster.read(1) <= 2)


def test_the_real_mistagged_file_is_read_with_its_true_nodata(crops):
    (path,) = (crops / "formats/neo").iterdir()
    ndvi = open_scene(path)["ndvi"]
    assert (float(ndvi[479, 865]), int(ndvi.isnull().sum())) == (234, 4_901_334)
    kansas = crops / "counties/kansas_counties.gpkg"
    assert_same_bags(bag_zones(kansas, path), bag_zones(kansas, crops / "ndvi/*2014-07*"))


def test_a_vegetation_tile_divides_and_drops_snow_and_cloud(tmp_path):
    about = {"scale_factor": 10000.0, "_FillValue": -3000, "valid_range": [-2000, 10000]}
    datasets = {
        "250m 16 days NDVI": (np.array([[2500, 5000], [-3000, 7000]], "i2"), about),
        "250m 16 days pixel reliability": (np.array([[0, 1], [0, 3]], "i1"), {"_FillValue": -1}),
        "250m 16 days composite day of the year": (np.ones((2, 2), "i2"), {}),
    }
    write_tile(tmp_path, "MYD13Q1", np.datetime64("2020-01-09"), TILE, datasets)
    bags = bag_zones(ON_TILE, tmp_path, pixels="all")
    assert (bags.feature_names, bags[0].ravel().tolist()) == (["ndvi@doy009"], [0.25, 0.5])


def test_indices_by_name_and_cloud_as_a_gap_in_every_kind_of_export(tmp_path):
    layers = {
        "sur_refl_b01": 1000,
        "sur_refl_b02": 4000,
        "sur_refl_b03": 500,
        "sur_refl_state_500m": 8,
    }
    dates = {"2020_01_01": "doy2020001", "2020_01_09": "doy2020009"}
    cube = np.array([[np.full((2, 2), value, "i2") for value in layers.values()]] * 2)
    cube[1, 3, 0, 0] = 9
    for (date, doy), image in zip(dates.items(), cube, strict=True):
        write_tif(tmp_path / f"images/{date}.tif", image, descriptions=tuple(layers))
        for layer, plane in zip(layers, image, strict=True):
            write_tif(tmp_path / f"engine/{date}.{layer}.tif", plane)
            write_tif(
                tmp_path / f"appeears/MOD09A1.061_{layer}_{doy}_aid0001.tif", plane, scales=(1e-4,)
            )
    names = tuple(f"{date}_{layer}" for date in dates for layer in layers)
    write_tif(tmp_path / "stack/all.tif", cube.reshape(8, 2, 2), descriptions=names)
    evi = 2.5 * 0.3 / (0.4 + 0.6 - 0.375 + 1)
    for export in ("images", "engine", "appeears", "stack"):
        bags = bag_zones(ZONE, tmp_path / export, bands="NDVI,evi", pixels="all")
        np.testing.assert_allclose(
            bags[0][:2], [[0.6, np.nan, evi, np.nan], [0.6, 0.6, evi, evi]], rtol=1e-6
        )
        assert bag_zones(ZONE, tmp_path / export).recipe.band_names == ["red", "nir", "blue"]
    (tmp_path / "engine/2020_01_09.sur_refl_state_500m.tif").unlink()
    with pytest.raises(MismatchError, match=r"screened for .* not those of .*2020_01_09"):
        bag_zones(ZONE, tmp_path / "engine")


def test_an_index_of_unsigned_integers_does_not_wrap_and_evi_wants_a_scale(tmp_path):
    values = np.array([[[200] * 2], [[100] * 2], [[50] * 2]], "u2")
    path = write_tif(tmp_path / "a.tif", values, descriptions=("Red", "NIR", "Blue"))
    assert bag_zones(ZONE, path, bands="ndvi")[0][0, 0] == pytest.approx(-1 / 3)
    with pytest.raises(InputError, match="--scale"):
        bag_zones(ZONE, path, bands="evi")


@pytest.mark.parametrize("how", ["nc", "julian", "zarr", "object", "dask"])
def test_cubes_give_the_bags_of_dated_geotiffs(tmp_path, how):
    values = np.random.default_rng(0).integers(-1, 9, (3, 30, 30)).astype("i2")
    days = pd.to_datetime(["2020-05-01", "2020-06-01", "2020-07-01"])
    for day, plane in zip(days, values, strict=True):
        write_tif(
            tmp_path / f"tifs/{day:%F}.tif", plane, nodata=-1, scales=(0.5,), descriptions=("lai",)
        )
    place = {"lat": (49.995 - np.arange(30) / 100), "lon": 10.005 + np.arange(30) / 100}
    cube = xr.DataArray(
        np.where(values < 0, np.nan, values / 2), {"time": days} | place, name="lai"
    )
    cube = cube.sortby("lat").transpose("lon", "time", "lat").to_dataset()
    encoding = {"lai": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}}
    given = tmp_path / ("cube.zarr" if how == "zarr" else "cube.nc")
    if how == "zarr":
        cube.to_zarr(given, encoding=encoding, consolidated=False)
    elif how in ("nc", "julian"):
        (cube.convert_calendar(how) if how == "julian" else cube).to_netcdf(
            given, encoding=encoding
        )
    else:
        given = cube.chunk({"lon": 7}) if how == "dask" else cube
    zone = zones_of(shapely.box(10.03, 49.75, 10.2, 49.96))
    assert_same_bags(bag_zones(zone, given), bag_zones(zone, tmp_path / "tifs"))


def test_files_of_a_product_are_not_mixed_with_files_that_name_none(tmp_path):
    stored = np.full((4, 4), 6192, "i2")
    write_tif(tmp_path / "MOD13Q1_ndvi_2015-06-10.tif", stored)
    unnamed = write_tif(tmp_path / "ndvi_2015-06-26.tif", stored)
    with pytest.raises(InputError, match=r"ndvi_2015-06-26\.tif does not name its product"):
        bag_zones(ZONE, tmp_path)
    unnamed.rename(tmp_path / f"MOD13Q1_{unnamed.name}")
    np.testing.assert_allclose(bag_zones(ZONE, tmp_path).features[:], 0.6192, rtol=1e-6)


def test_a_bad_cube_is_named(tmp_path):
    (tmp_path / "a.nc").write_text("<html>Log in</html>")
    with pytest.raises(InputError, match=r"a\.nc is damaged"):
        bag_zones(ZONE, tmp_path)
