import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
from support import CALTECH, BagMean, contents, haversine_m, sites_at, write_tif

import geomir
from geomir.errors import InputError, MismatchError, OutputError, UsageError
from geomir.sampling import grid


def bag_mean_model(path, site, **options):
    return BagMean().fit(geomir.bag_sites(sites_at(site), path, pixels="all", **options))


def test_a_cell_is_predicted_as_a_site_at_its_centre_would_be(study):
    cells = geomir.predict_map(study.model, study.folder / "unseen", resolution="30km")
    cells = cells["prediction"].to_dataframe().reset_index().round({"x": 9, "y": 9})
    bags = geomir.bag_sites(cells[["x", "y"]], study.folder / "unseen")
    sites = bags.table.assign(expected=study.model.predict(bags))
    both = cells.merge(sites, "outer", left_on=["x", "y"], right_on=["bag_lon", "bag_lat"])
    assert both["prediction"].count() > 40
    np.testing.assert_allclose(both["prediction"], both["expected"], rtol=1e-5)


def test_blocks_change_nothing(study, monkeypatch):
    whole = geomir.predict_map(study.model, study.folder / "unseen")
    monkeypatch.setattr(grid, "_PIXELS_PER_BLOCK", 8000)
    pieces = geomir.predict_map(study.model, study.folder / "unseen")
    np.testing.assert_allclose(pieces["prediction"], whole["prediction"], rtol=1e-5)


@pytest.mark.parametrize(
    ("crs", "west", "north", "step", "map_crs"),
    [
        ("EPSG:4326", 10, 50, 0.01, None),
        ("EPSG:4326", 179.6, -17, 0.01, None),
        ("EPSG:4326", 10, 50, 0.01, "EPSG:3035"),
        ("EPSG:32611", 390_000, 3_790_000, 1000, None),
        ("EPSG:2229", 6_400_000, 1_900_000, 3000, None),
        ("EPSG:3413", -40_000, 40_000, 1000, None),
    ],
)
def test_the_written_map_lies_where_brute_force_puts_it(tmp_path, crs, west, north, step, map_crs):
    def centres(raster):
        x, y = raster.xy(*np.indices(raster.shape).reshape(2, -1))
        return np.array(rasterio.warp.transform(raster.crs, "EPSG:4326", x, y))

    values = np.random.default_rng(0).random((80, 80))
    path = write_tif(tmp_path / "a.tif", values, west, north, step, crs)
    with rasterio.open(path) as raster:
        lon, lat = centres(raster)
    model = bag_mean_model(path, (lon[3240], lat[3240]), radius="5km", min_pixels=1)
    geomir.predict_map(model, path, resolution="6km", crs=map_crs, out=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as written:
        assert written.crs == (map_crs or crs)
        near = haversine_m(lon, lat, *centres(written)[..., None]) <= 5000
        assert 80 < near.shape[0] < 400
        assert near.any(axis=0).all()
        with np.errstate(invalid="ignore"):
            expected = near @ values.ravel() / near.sum(axis=1)
        np.testing.assert_allclose(written.read(1).ravel(), expected, rtol=1e-5)


def test_a_map_is_a_float_cog_whatever_its_input_was_stored_as(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.full((40, 40), 5, "i2"), scales=(0.1,), nodata=-1)
    sites = sites_at((10.2, 49.8)).drop(columns="label").assign(**{"pm25 (ug/m3)": 0.537})
    model = geomir.train(geomir.bag_sites(sites, path), "mean")
    geomir.predict_map(model, path, out=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as written:
        assert (written.read(1) == np.float32(0.537)).all()
        assert written.units == ("ug/m3", "ug/m3", "ug/m3", None)
        assert (written.scales, np.isnan(written.nodata)) == ((1,) * 4, True)
        assert written.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_the_recipe_replays_how_the_rasters_were_read(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.tile(np.array([50, 255], "u1"), (40, 20)))
    model = bag_mean_model(path, (10.2, 49.8), scale=0.01, nodata=255)
    np.testing.assert_allclose(geomir.predict_map(model, path)["prediction"], 0.5)


def test_several_overpasses_give_one_map_each_or_a_composite(tmp_path):
    write_tif(tmp_path / "in/2020-01-01.tif", np.full((40, 40), 1.0))
    write_tif(tmp_path / "in/2020-01-02.tif", np.full((40, 40), 3.0), west=10.3)
    model = bag_mean_model(tmp_path / "in", (10.2, 49.8), radius="3km")
    maps = geomir.predict_map(model, tmp_path / "in", out=tmp_path / "map.tif")
    names = sorted(path.name for path in tmp_path.glob("*.tif"))
    assert names == ["map_20200101T000000Z.tif", "map_20200102T000000Z.tif"]
    assert maps["prediction"].mean(["y", "x"]).values.tolist() == [1, 3]
    mean = geomir.predict_map(model, tmp_path / "in", composite="mean", out=tmp_path / "mean.tif")
    assert mean.sizes["x"] == maps.sizes["x"]
    with rasterio.open(tmp_path / "mean.tif") as written:
        assert written.descriptions == ("prediction", "lower", "upper", "unfamiliar", "count")
        assert set(zip(*written.read([1, 5])[:, 10], strict=True)) == {(1, 1), (2, 2), (3, 1)}


def test_a_map_left_among_the_rasters_is_not_taken_for_one(study, tmp_path):
    folder = shutil.copytree(study.folder / "unseen", tmp_path / "unseen")
    geomir.predict_map(study.model, folder, out=folder / "map.tif")
    with pytest.raises(OutputError, match="--overwrite"):
        geomir.predict_map(study.model, folder, out=folder / "map.tif")
    again = geomir.predict_map(study.model, folder, out=folder / "map.tif", overwrite=True)
    assert "1 holding a map made by geomir (map.tif)" in again.attrs["left_out"][0]


def test_what_the_model_was_trained_with_and_now_lacks_is_an_error(study, tmp_path):
    folder = shutil.copytree(study.folder / "unseen", tmp_path / "unseen")
    next(folder.glob("MYD35*")).unlink()
    with pytest.raises(MismatchError, match=r"screened for .*cloud.*MYD35"):
        geomir.predict_map(study.model, folder)
    with pytest.raises(MismatchError, match="lacks b1, b2"):
        geomir.predict_map(study.model, write_tif(tmp_path / "a.tif", [[1.0]]))


def test_too_many_cells_are_refused_at_once(study):
    with pytest.raises(UsageError, match="coarser --resolution"):
        geomir.predict_map(study.model, study.folder / "unseen", resolution=10)


def test_a_failure_in_the_second_map_leaves_no_first(tmp_path):
    first = write_tif(tmp_path / "in/2020-01-01.tif", np.ones((99, 99)))
    model = bag_mean_model(first, (10.2, 49.8))
    rasterio.shutil.copy(first, second := tmp_path / "in/2020-01-02.tif", driver="GTiff")
    second.write_bytes(second.read_bytes()[:30_000])
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"2020-01-02\.tif"):
        geomir.predict_map(model, tmp_path / "in", out=tmp_path / "maps/map.tif")
    assert contents(tmp_path) == before


def test_a_real_swath_maps_sea_as_dark_and_desert_as_bright(aerosol):
    granule = next((aerosol / "socal/l1b").glob("MYD02HKM.A2019305*"))
    green = geomir.predict_map(bag_mean_model(granule, CALTECH), granule)["prediction"]
    assert green.sel(x=-118.8, y=33.6, method="nearest") < 0.08
    assert green.sel(x=-117.6, y=34.7, method="nearest") > 0.15
    assert green["time"] == pd.Timestamp("2019-11-01 20:52:30")


def test_a_map_never_replaces_its_own_input(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.ones((40, 40)))
    with pytest.raises(OutputError, match="one of the inputs"):
        geomir.predict_map(bag_mean_model(path, (10.2, 49.8)), path, out=path, overwrite=True)


def test_salience_over_a_swath_averages_an_equal_share(study, tmp_path):
    geomir.predict_map(
        study.model, study.folder / "unseen", salience=True, out=tmp_path / "map.tif"
    )
    weights = geomir.open_scene(tmp_path / "map_salience.tif")["salience"]
    assert weights.count() > 3000
    assert weights.mean() == pytest.approx(1, abs=0.15)


def test_a_map_has_the_intervals_and_location_of_a_site_at_each_cell(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.random((80, 80)).astype("f4")
    values[:20, :20] += 5
    path = write_tif(tmp_path / "a_20190601.tif", values)
    places = rng.uniform((10.3, 49.25), (10.75, 49.75), (40, 2))
    how = {"radius": "2km", "pixels": "all"}
    bags = geomir.bag_sites(sites_at(*places, label=places[:, 0]), path, **how)
    model = geomir.train(bags, "gaussian-process", settings={"location": True})
    mapped = geomir.predict_map(model, path, resolution="5km", out=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert raster.descriptions == ("prediction", "lower", "upper", "unfamiliar")
    cells = mapped.to_dataframe().dropna().reset_index()
    sites = geomir.bag_sites(sites_at(*cells[["x", "y"]].to_numpy()), path, **how)
    expected = model.assess(sites[np.argsort(sites.labels)]).astype(float)
    np.testing.assert_allclose(cells[list(expected)], expected, rtol=1e-5)
    assert cells.query("x < 10.15 and y > 49.85")["unfamiliar"].all()
    assert f"{int(cells['unfamiliar'].sum())} unfamiliar" in mapped.attrs["summary"]


def test_an_additive_model_maps_every_pixel_on_its_own_grid(tmp_path):
    values = np.random.default_rng(0).random((40, 50)).astype("f4")
    path = write_tif(tmp_path / "a.tif", values)
    bags = geomir.bag_sites(
        sites_at(*[(10.05 + n / 20, 49.8) for n in range(9)]), path, radius="3km"
    )
    model = geomir.train(bags, "additive", settings={"epochs": 2, "intervals": "none"})
    geomir.predict_map(model, path, resolution="pixel", out=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as raster, rasterio.open(path) as source:
        assert raster.transform.almost_equals(source.transform)
        expected = model.pixel_predictions([values.reshape(-1, 1)]).reshape(values.shape)
        np.testing.assert_allclose(raster.read(1), expected, rtol=1e-5)
