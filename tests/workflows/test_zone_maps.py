import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from support import BagMean, write_tif, zones_of

import geomir
from geomir.errors import MismatchError


def unseen(farm, days=slice(None)):
    return sorted((farm.folder / "unseen").iterdir())[days]


def test_zones_are_mapped_as_their_bags_are_predicted(farm, tmp_path):
    table = geomir.predict_map(farm.model, unseen(farm), zones=farm.zones, out=tmp_path / "map.tif")
    expected = geomir.predict(farm.model, geomir.bag_zones(farm.zones, unseen(farm)))
    written = geopandas.read_file(tmp_path / "map.geojson")
    assert list(written) == [
        "bag_id",
        "place",
        "time",
        "prediction",
        "lower",
        "upper",
        "unfamiliar",
        "geometry",
    ]
    assert written["bag_id"].tolist() == table["bag_id"].tolist() == expected["bag_id"].tolist()
    np.testing.assert_allclose(written["prediction"], expected["prediction"], rtol=1e-6)
    with rasterio.open(tmp_path / "map.tif") as raster:
        inner = shapely.get_coordinates(shapely.centroid(written.geometry.to_numpy()))
        np.testing.assert_allclose(
            np.ravel(list(raster.sample(inner, 1))), written["prediction"], rtol=1e-6
        )
        assert raster.units[:1] == ("bu/acre",)


def test_seasons_give_one_map_each_or_a_composite(farm, tmp_path):
    rasters = farm.folder / "modis"
    each = geomir.predict_map(farm.model, rasters, zones=farm.zones, out=tmp_path / "map.tif")
    assert sorted(path.stem for path in tmp_path.glob("*.geojson")) == [
        "map_2015",
        "map_2016",
        "map_2017",
    ]
    mean = geomir.predict_map(farm.model, rasters, zones=farm.zones, composite="mean")
    np.testing.assert_allclose(
        mean["prediction"], each.groupby("place")["prediction"].mean(), rtol=1e-6
    )
    assert set(mean["count"]) == {3}


def test_a_grid_cell_sees_a_window_the_size_of_a_training_zone(tmp_path):
    values = np.random.default_rng(0).random((100, 100))
    path = write_tif(tmp_path / "a.tif", values, 500_000, 4_000_000, 100, "EPSG:32611")
    square = zones_of(shapely.box(501_000, 3_997_000, 503_000, 3_999_000), crs=32611)
    model = BagMean().fit(geomir.bag_zones(square.assign(label=1), path, pixels="all"))
    assert model.recipe_.radius_m == pytest.approx(1000, rel=0.002)
    cells = geomir.predict_map(model, path, resolution="1km")["prediction"]
    windows = np.lib.stride_tricks.sliding_window_view(values, (20, 20))[5::10, 5::10]
    np.testing.assert_allclose(cells[1:-1, 1:-1], windows.mean(axis=(2, 3)), rtol=1e-5)


def test_salience_lies_on_the_rasters_own_pixels(farm, tmp_path):
    geomir.predict_map(
        farm.model, unseen(farm), zones=farm.zones, salience=True, out=tmp_path / "map.tif"
    )
    bags = geomir.bag_zones(farm.zones, unseen(farm), pixels="all")
    with rasterio.open(tmp_path / "map_salience.tif") as raster:
        x, y = rasterio.warp.transform("EPSG:4326", raster.crs, bags.lon, bags.lat)
        weights = raster.read(1)
        assert np.isfinite(weights).sum() == len(x)
        found = weights[*np.array(rasterio.transform.rowcol(raster.transform, x, y), int)]
    np.testing.assert_allclose(
        found, farm.model.salience(bags) * np.repeat(bags.counts, bags.counts), rtol=1e-4
    )


def test_half_a_season_needs_a_model_of_half_a_season(farm):
    so_far, labels = unseen(farm, slice(7)), farm.folder / "nass.csv"
    with pytest.raises(MismatchError, match=r"2018 lacks 7 of 14 dates.*--season"):
        geomir.predict_map(farm.model, so_far, zones=farm.zones)
    with pytest.raises(MismatchError, match="lacks 7 of 14 dates"):
        geomir.predict(farm.model, geomir.bag_zones(farm.zones, so_far))
    early = geomir.bag_zones(farm.zones, farm.folder / "modis", labels=labels, season="04-01:07-15")
    model = geomir.train(early, "gaussian-process")
    forecast, afterwards = (
        geomir.predict_map(model, own, zones=farm.zones) for own in (so_far, unseen(farm))
    )
    assert forecast["prediction"].tolist() == afterwards["prediction"].tolist()


def test_one_missing_composite_is_a_gap_in_maps_and_predictions_alike(farm):
    rasters = np.delete(unseen(farm), 6).tolist()
    mapped = geomir.predict_map(farm.model, rasters, zones=farm.zones)
    predicted = farm.model.predict(geomir.bag_zones(farm.zones, rasters))
    np.testing.assert_allclose(mapped["prediction"], predicted, rtol=1e-6)


def test_a_model_of_masked_pixels_needs_the_mask_and_remembers_the_crop(farm):
    options = {"mask": farm.folder / "cdl", "mask_values": 1}
    bags = geomir.bag_zones(
        farm.zones, farm.folder / "modis", labels=farm.folder / "nass.csv", **options
    )
    assert (farm.simulated.land.cover(2015, bags[:5].lon, bags[:5].lat) == 0).mean() > 0.9
    model = BagMean().fit(bags)
    with pytest.raises(MismatchError, match="Pass --mask"):
        geomir.predict_map(model, unseen(farm), zones=farm.zones)
    mapped = geomir.predict_map(model, unseen(farm), zones=farm.zones, mask=farm.folder / "cdl")
    expected = model.predict(geomir.bag_zones(farm.zones, unseen(farm), **options))
    np.testing.assert_allclose(mapped["prediction"], expected, rtol=1e-6)


def test_a_model_of_sites_cannot_map_zones(study, farm):
    with pytest.raises(MismatchError, match="trained on sites"):
        geomir.predict_map(study.model, study.folder / "unseen", zones=farm.zones)


@pytest.mark.parametrize("factor", [10_000, 1 / 255])
def test_rasters_on_another_scale_are_refused(tmp_path, factor):
    values, zone = (
        np.random.default_rng(0).random((9, 9)),
        zones_of(shapely.box(10, 49.9, 10.1, 50)),
    )
    model = BagMean().fit(
        geomir.bag_zones(zone.assign(label=1), write_tif(tmp_path / "a.tif", values))
    )
    other = write_tif(tmp_path / "b.tif", values * factor)
    with pytest.raises(MismatchError, match=r"band_1 of up to about.*--scale"):
        geomir.predict_map(model, other, zones=zone)
    with pytest.raises(MismatchError, match="--scale"):
        geomir.predict(model, geomir.bag_zones(zone, other))
    assert len(geomir.predict_map(model, other, zones=zone, scale=1 / factor)) == 1
