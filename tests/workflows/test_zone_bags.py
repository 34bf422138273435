import dask
import numpy as np
import pandas as pd
import pytest
import shapely
from support import assert_same_bags, write_tif, zones_of

import geomir
from geomir import bag_zones, open_bags
from geomir.errors import InputError, MismatchError
from geomir.validation import overlapping

ZONE = zones_of(shapely.box(10, 49.99, 10.01, 50))


def test_the_real_downloads_give_the_reference_bags(cli, crops):
    zones, labels = (
        crops / "counties/cb_2018_us_county_5m.zip",
        crops / "nass/county_corn_yield.csv",
    )
    assert (
        cli("bag", "--zones", zones, "--labels", labels, crops / "ndvi", "--pixels", "all").code
        == 0
    )
    bags = open_bags("bags.zarr").load()
    reference = pd.read_csv(crops / "reference_corn_bags.csv", dtype={"GEOID": str})
    reference.index = reference["GEOID"] + "_" + reference["year"].astype(str)
    assert sorted(bags.table["bag_id"]) == sorted(reference.index)
    reference = reference.loc[bags.table["bag_id"]]
    assert bags.table["time"].dt.year.tolist() == reference["year"].tolist()
    assert bags.labels.tolist() == reference["corn_bu_acre"].tolist()
    assert (bags.counts - reference["n_valid"]).loc[lambda more: more != 0].to_dict() == {
        "36103_2015": 1
    }
    means = [bag[np.isfinite(bag).all(axis=1)].mean(axis=0, dtype=float) for bag in bags]
    np.testing.assert_allclose(means, reference.filter(like="mean_"), atol=1e-4)
    assert len(bags.left_out.names["zone with no label"]) == 3233 - 1726

    quick = "--model", "attention", "--set", "epochs=6", "--set", "intervals=none"
    assert cli("evaluate", "bags.zarr", *quick, "--folds", "2").code == 0
    rmse = pd.read_csv("evaluation/metrics.csv").set_index(["model", "cv"])["rmse"]
    assert rmse["attention", "place"] < 0.85 * rmse["mean", "place"]
    assert cli("train", "bags.zarr", *quick).code == 0
    assert cli("map", "model.safetensors", crops / "ndvi/*2014*", "--zones", zones).code == 0
    corn = geomir.open_scene("map.tif")["prediction"]
    illinois, texas = (corn.sel(x=x, y=y, method="nearest") for x, y in ((-89, 40.5), (-97.5, 31)))
    assert illinois > texas + 30


def test_a_missing_composite_is_a_gap_and_never_a_shift(tmp_path, caplog):
    for year, days in {2019: (1, 9, 25), 2020: (1, 9, 17, 25)}.items():
        for day in days:
            write_tif(tmp_path / f"lai_doy{year}{day:03}.tif", [[float(day)]])
    bags = bag_zones(ZONE, tmp_path)
    np.testing.assert_array_equal(bags.features, [[1, 9, np.nan, 25], [1, 9, 17, 25]])
    assert "2019 (doy017)" in caplog.text


def test_a_season_over_new_year_takes_the_label_of_its_harvest(tmp_path):
    for month in pd.date_range("2019-01", "2020-12", freq="MS"):
        write_tif(tmp_path / f"{month:%F}.tif", [[month.year + month.month / 100]])
    labels = pd.DataFrame({"key": "z0", "year": [2020, 2030], "wheat": [50, 60]})
    bags = bag_zones(ZONE, tmp_path, labels=labels, season="11-01:02-28")
    np.testing.assert_allclose(bags.features, [[2019.11, 2019.12, 2020.01, 2020.02]])
    assert bags.table[["bag_id", "label"]].values.tolist() == [["z0_2020", 50]]
    assert bags.left_out.as_dict()["label"] == {"of years with no raster": 1}


def test_no_overlap_gives_the_time_and_place_of_each_side(tmp_path):
    path = write_tif(tmp_path / "2020-07-01.tif", [[1.0]])
    with pytest.raises(MismatchError, match=r"1 zone: 2015; longitude 10\.00.*\n.*2020-07-01"):
        bag_zones(ZONE.assign(year=2015, label=1), path, out=tmp_path / "bags.zarr")
    assert list(tmp_path.iterdir()) == [path]


def test_an_undated_raster_among_dated_ones_is_named(tmp_path):
    for name in ("2020-07-01", "elevation_2020"):
        write_tif(tmp_path / f"{name}.tif", [[1.0]])
    with pytest.raises(InputError, match=r"elevation_2020\.tif has no date"):
        bag_zones(ZONE, tmp_path)


@pytest.mark.parametrize("config", [{"scheduler": "sync"}, {"num_workers": 4}])
def test_workers_and_file_order_change_nothing(farm, config):
    files = sorted((farm.folder / "modis").iterdir(), reverse=True)
    with dask.config.set(config):
        assert_same_bags(bag_zones(farm.zones, files, labels=farm.folder / "nass.csv"), farm.bags)


def test_appending_year_by_year_gives_the_whole_store(farm, tmp_path):
    for pattern in ("*A2015*", "*A201[56]*", "*A2017*"):
        rasters, labels = farm.folder / "modis" / pattern, farm.folder / "nass.csv"
        bags = bag_zones(farm.zones, rasters, labels=labels, out=tmp_path / "a.zarr", append=True)
    assert_same_bags(bags, farm.bags)


def test_zones_that_share_pixels_do_not_train_for_each_other(tmp_path):
    for year in (2019, 2020):
        write_tif(tmp_path / f"{year}-07-01.tif", np.ones((4, 9)), 0, 4, 1)
    zones = zones_of(shapely.box(0, 0, 3, 4), shapely.box(2, 0, 5, 4), shapely.box(5, 0, 9, 4))
    bags = bag_zones(zones.assign(state=["a", "a", "b"]), tmp_path, place="state")
    shared = overlapping(bags, (bags.table["bag_id"] == "z0_2019").to_numpy())
    assert bags.table["bag_id"][shared].tolist() == ["z1_2019"]
    assert bags.places.tolist() == ["a", "a", "b"] * 2


@pytest.mark.parametrize("names", [("lai_2019", "lai_2020"), ("lai_2019-07", "lai_202007")])
def test_a_name_may_give_only_a_year_or_a_month(tmp_path, names):
    for number, name in enumerate(names):
        write_tif(tmp_path / f"{name}.tif", [[float(number)]])
    bags = bag_zones(ZONE, tmp_path)
    assert (bags.table["bag_id"].tolist(), bags.features.tolist()) == (
        ["z0_2019", "z0_2020"],
        [[0], [1]],
    )
    with pytest.raises(InputError, match="has no date"):
        geomir.bag_sites(pd.DataFrame({"lon": [10], "lat": 50, "date": "2019-07-01"}), tmp_path)


def test_scraps_of_seasons_and_zones_whose_tiles_are_missing_make_no_bags(tmp_path):
    for month in pd.date_range("2018-12", "2019-12", freq="MS"):
        write_tif(tmp_path / f"west_{month:%F}.tif", np.ones((2, 2)))
    write_tif(tmp_path / "east_2019-04-01.tif", np.ones((2, 2)), west=11)
    bags = bag_zones(zones_of(ZONE.geometry[0], shapely.box(11, 49.98, 11.02, 50)), tmp_path)
    assert bags.table["bag_id"].tolist() == ["z0_2019"]
    assert "1 in 2018, which lacks 11 of 12 dates" in repr(bags)
    assert bags.left_out.names["bag whose tiles lack too many dates"] == ["z1_2019"]
